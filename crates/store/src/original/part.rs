//! One contiguous piece of an original, with its marks.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use toolspool_view::Source;

use super::mark::Mark;
use crate::layout::{if_present, marks_of};

/// Bytes that can be read at any offset.
pub(crate) type Bytes = Box<dyn Source + Send + Sync>;

pub(super) struct Part {
    /// Offsets in the whole original.
    pub start: u64,
    pub end: u64,
    data: Bytes,
    marks: Bytes,
    /// The marks at or before `end`, with [`Mark::START`] in a part that starts the original. A mark is written before
    /// the bytes that it describes, so more may follow.
    mark_count: u64,
}

/// The bytes from one mark to the next.
#[derive(Clone, Copy)]
pub(super) struct Stretch {
    pub mark: Mark,
    pub end: u64,
    pub index: u64,
}

impl Part {
    pub fn open(path: &Path, start: u64) -> io::Result<Self> {
        // In this order, every byte that is seen has its mark.
        let data = FileBytes::open(path)?;
        let marks = if_present(FileBytes::open(&marks_of(path)))?;
        Self::new(start, data, marks.unwrap_or_else(|| Box::new(Vec::new())))
    }

    pub fn new(start: u64, data: Bytes, marks: Bytes) -> io::Result<Self> {
        let mark_count = marks.len() / Mark::SIZE as u64 + u64::from(start == 0);
        let mut part = Self {
            start,
            end: start + data.len(),
            data,
            marks,
            mark_count,
        };
        part.end_at(part.end)?;
        Ok(part)
    }

    /// Ignores everything from `end` on.
    pub fn end_at(&mut self, end: u64) -> io::Result<()> {
        self.end = self.end.min(end);
        self.mark_count = self.count_marks(|mark| mark.at.offset <= self.end)?;
        Ok(())
    }

    /// A part that a crash cut short before its first mark says nothing.
    pub fn is_marked(&self) -> bool {
        self.mark_count > 0
    }

    pub fn disk_bytes(&self) -> u64 {
        self.data.len() + self.marks.len()
    }

    /// Its marks, as they are written.
    #[cfg(feature = "shared-store")]
    pub fn marks(&self) -> io::Result<Vec<u8>> {
        let mut marks = vec![0; self.marks.len() as usize];
        read_exactly(&*self.marks, 0, &mut marks).map(|()| marks)
    }

    /// Fills `buffer` from an offset in the whole original.
    pub fn read(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        read_exactly(
            &*self.data,
            offset.checked_sub(self.start).ok_or_else(damaged)?,
            buffer,
        )
    }

    /// The last stretch whose mark is `early`, which must hold for the first marks and no others.
    pub fn last_stretch(&self, early: impl Fn(&Mark) -> bool) -> io::Result<Option<Stretch>> {
        self.count_marks(early)?
            .checked_sub(1)
            .map_or(Ok(None), |index| self.stretch(index))
    }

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
            Err(damaged())
        } else {
            Ok(Some(Stretch { mark, end, index }))
        }
    }

    fn count_marks(&self, early: impl Fn(&Mark) -> bool) -> io::Result<u64> {
        let (mut low, mut high) = (0, self.mark_count);
        while low < high {
            let middle = low.midpoint(high);
            if early(&self.mark(middle)?) {
                low = middle + 1
            } else {
                high = middle
            }
        }
        Ok(low)
    }

    fn mark(&self, index: u64) -> io::Result<Mark> {
        let Some(written) = index.checked_sub(u64::from(self.start == 0)) else {
            return Ok(Mark::START);
        };
        let mut bytes = [0; Mark::SIZE];
        read_exactly(&*self.marks, written * Mark::SIZE as u64, &mut bytes)?;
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
struct FileBytes {
    file: File,
    len: u64,
}

impl FileBytes {
    fn open(path: &Path) -> io::Result<Bytes> {
        let file = File::open(path)?;
        Ok(Box::new(Self {
            len: file.metadata()?.len(),
            file,
        }))
    }
}

impl Source for FileBytes {
    fn len(&self) -> u64 {
        self.len
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, offset)
    }
}
