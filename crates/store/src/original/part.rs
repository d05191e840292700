//! Reading one contiguous part of an original, with its marks.

use std::fs::File;
use std::io;
use std::ops::{ControlFlow, Range};
use std::os::unix::fs::FileExt;
use std::path::Path;

use toolspool_view::Source;

use super::live;
use super::mark::Mark;
use crate::files::if_present;
use crate::layout::marks_of;

/// An original that has a gap stores this many parts after it: the part that is being written, and
/// a full one before that.
pub(super) const MAX_TAIL_PARTS: usize = 2;

/// The buffer of a scan is small enough to stay in a core's cache.
const SCAN_BYTES: u64 = 64 << 10;

/// Bytes that can be read at any offset: a file, an object or memory.
pub(crate) type BoxedSource = Box<dyn Source + Send + Sync>;

pub(super) struct Part {
    /// The offset in the whole original at which the part starts.
    pub start: u64,
    /// The offset in the whole original at which the part ends.
    pub end: u64,
    data: BoxedSource,
    marks: BoxedSource,
    /// The number of marks at or before `end`. In the original's first part, this includes
    /// [`Mark::START`]. `marks` may hold more, since a mark is written before its bytes.
    mark_count: u64,
}

/// The bytes from one mark to the next.
#[derive(Clone, Copy)]
pub(super) struct Stretch {
    pub mark: Mark,
    /// The offset in the whole original at which the stretch ends.
    pub end: u64,
    /// The number of stretches before this one in its part.
    pub index: u64,
}

impl Part {
    /// Opens the files of the part that starts at the offset `start`.
    pub fn open(path: &Path, start: u64) -> io::Result<Self> {
        // A writer writes each mark before its bytes. The bytes are measured first here, so every
        // byte that is seen has its mark.
        let mut data = FileSource::open(path)?;
        if start == 0 {
            data = live::exact_bytes(path, data)?;
        }
        let marks = match if_present(FileSource::open(&marks_of(path)))? {
            Some(marks) => marks,
            None => Box::new(Vec::new()),
        };
        Self::new(start, data, marks)
    }

    pub fn new(start: u64, data: BoxedSource, marks: BoxedSource) -> io::Result<Self> {
        let written_marks = marks.len() / Mark::SIZE as u64;
        let implied_marks = u64::from(start == 0);
        let end = start + data.len();
        let mut part = Self {
            start,
            end,
            data,
            marks,
            mark_count: implied_marks + written_marks,
        };
        part.truncate(end)?;
        Ok(part)
    }

    /// Ignores the bytes from `end` on, and the marks past `end`.
    pub fn truncate(&mut self, end: u64) -> io::Result<()> {
        self.end = self.end.min(end);
        self.mark_count = self.count_marks(|mark| mark.at.offset <= self.end)?;
        Ok(())
    }

    /// Whether the part has any mark. A crash can leave a part without one, which is then useless.
    pub fn has_marks(&self) -> bool {
        self.mark_count > 0
    }

    pub fn disk_bytes(&self) -> u64 {
        self.data.len() + self.marks.len()
    }

    /// The part's marks, as they are stored.
    #[cfg(feature = "shared-store")]
    pub fn encoded_marks(&self) -> io::Result<Vec<u8>> {
        let mut marks = vec![0; self.marks.len() as usize];
        read_exactly(&*self.marks, 0, &mut marks)?;
        Ok(marks)
    }

    /// Fills `buffer` from an offset in the whole original.
    pub fn read(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let offset_in_part = offset.checked_sub(self.start).ok_or_else(damaged)?;
        read_exactly(&*self.data, offset_in_part, buffer)
    }

    /// Passes the bytes of `range` to `visit`, piece by piece. If `visit` breaks, the scan stops
    /// and returns the value that it broke with.
    pub fn scan<T>(
        &self,
        range: Range<u64>,
        mut visit: impl FnMut(&[u8]) -> ControlFlow<T>,
    ) -> io::Result<Option<T>> {
        let Range { start, end } = range;
        let mut buffer = vec![0; SCAN_BYTES.min(end.saturating_sub(start)) as usize];
        for offset in (start..end).step_by(SCAN_BYTES as usize) {
            let piece = &mut buffer[..SCAN_BYTES.min(end - offset) as usize];
            self.read(offset, piece)?;
            if let ControlFlow::Break(found) = visit(piece) {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// The last stretch whose mark satisfies `is_before`. See [`Self::count_marks`].
    pub fn last_stretch(&self, is_before: impl Fn(&Mark) -> bool) -> io::Result<Option<Stretch>> {
        match self.count_marks(is_before)? {
            0 => Ok(None),
            count => self.stretch(count - 1),
        }
    }

    /// The stretch with this index, or `None` if the part has fewer.
    pub fn stretch(&self, index: u64) -> io::Result<Option<Stretch>> {
        if index >= self.mark_count {
            return Ok(None);
        }
        let mark = self.mark(index)?;
        let end = if index + 1 < self.mark_count {
            self.mark(index + 1)?.at.offset
        } else {
            self.end
        };
        if mark.at.offset > end {
            return Err(damaged());
        }
        Ok(Some(Stretch { mark, end, index }))
    }

    /// Counts the marks that satisfy `is_before`, by binary search. They must all come before the
    /// marks that do not.
    fn count_marks(&self, is_before: impl Fn(&Mark) -> bool) -> io::Result<u64> {
        let mut low: u64 = 0;
        let mut high = self.mark_count;
        while low < high {
            let middle = low.midpoint(high);
            if is_before(&self.mark(middle)?) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        Ok(low)
    }

    fn mark(&self, index: u64) -> io::Result<Mark> {
        let implied_marks = u64::from(self.start == 0);
        if index < implied_marks {
            return Ok(Mark::START);
        }
        let offset = (index - implied_marks) * Mark::SIZE as u64;
        let mut bytes = [0; Mark::SIZE];
        read_exactly(&*self.marks, offset, &mut bytes)?;
        Ok(Mark::decode(&bytes))
    }
}

/// Fills `buffer`. The index says that these bytes exist, so a short read means damage.
fn read_exactly(source: &dyn Source, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
    if toolspool_view::fill(source, offset, buffer)? < buffer.len() {
        return Err(damaged());
    }
    Ok(())
}

pub(super) fn damaged() -> io::Error {
    io::Error::new(
        io::ErrorKind::InvalidData,
        "the stored original does not match its index",
    )
}

/// A file, with the length that it had when it was opened.
pub(super) struct FileSource {
    file: File,
    len: u64,
}

impl FileSource {
    fn open(path: &Path) -> io::Result<BoxedSource> {
        Self::of(File::open(path)?)
    }

    pub fn of(file: File) -> io::Result<BoxedSource> {
        let len = file.metadata()?.len();
        Ok(Box::new(Self { file, len }))
    }
}

impl Source for FileSource {
    fn len(&self) -> u64 {
        self.len
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, offset)
    }
}
