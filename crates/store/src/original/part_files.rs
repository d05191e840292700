//! Writing the parts of an original to files.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::live::LiveFile;
use super::mark::Mark;
use super::part::{FileSource, MAX_TAIL_PARTS, Part};
use crate::error::{FileContext, Result};
use crate::files;
use crate::layout::{copy_of, marks_of, remove_part, tail_of};
use crate::room::Allowance;

/// The open files of one original.
pub(super) struct PartFiles {
    /// The first part. It is locked, which tells other processes that the writer is alive.
    head: PartFile,
    /// The latest parts after the first, oldest first.
    tail: VecDeque<PartFile>,
    /// An original that is written at once, from memory, has no such file.
    live: Option<LiveFile>,
    allowance: Allowance,
}

struct PartFile {
    path: PathBuf,
    /// The offset in the whole original at which the part starts.
    start: u64,
    data: File,
    /// The file of marks, which is created when the first mark is written.
    marks: Option<File>,
    /// The size of both files.
    disk_bytes: u64,
}

impl PartFiles {
    pub fn create(path: PathBuf) -> Result<Self> {
        let directory = path.parent().expect("an original is in a directory");
        let allowance = Allowance::new(directory).context("write to", directory)?;
        let head = PartFile::create(path, 0)?;
        head.data.lock().context("lock", &head.path)?;
        Ok(Self {
            head,
            tail: VecDeque::new(),
            live: None,
            allowance,
        })
    }

    /// Marks the original as one that grows while other programs run. See [`super::live`].
    pub fn make_live(&mut self) -> Result<()> {
        self.live = Some(LiveFile::create(&self.head.path)?);
        Ok(())
    }

    /// Goes on in a copy of the first part. Whoever has the old file open then comes to its end.
    pub fn leave_readers_behind(&mut self) -> Result<()> {
        if !self.tail.is_empty() {
            return Ok(());
        }
        let path = &self.head.path;
        let copy_path = copy_of(path);
        let mut copy = files::create_file(&copy_path)?;
        let mut replace = || {
            self.allowance.take(0, self.head.disk_bytes)?;
            io::copy(&mut File::open(path)?, &mut copy)?;
            copy.lock()?;
            fs::rename(&copy_path, path)
        };
        if let Err(cause) = replace() {
            let _ = fs::remove_file(&copy_path);
            return Err(cause).context("copy", path);
        }
        self.head.data = copy;
        Ok(())
    }

    /// The path of the first part.
    pub fn path(&self) -> &Path {
        &self.head.path
    }

    /// Starts a part at `offset`. If the tail is full, its oldest part is removed first.
    pub fn start_part(&mut self, offset: u64) -> Result<()> {
        let directory = tail_of(&self.head.path);
        if self.tail.is_empty() {
            files::create_directory(&directory)?;
        }
        if self.tail.len() == MAX_TAIL_PARTS
            && let Some(oldest) = self.tail.pop_front()
        {
            remove_part(&oldest.path)?;
        }
        let part = PartFile::create(directory.join(offset.to_string()), offset)?;
        self.tail.push_back(part);
        Ok(())
    }

    /// Appends to the newest part: first the mark, if there is one, and then the bytes.
    pub fn write(&mut self, mark: Option<Mark>, bytes: &[u8]) -> Result<()> {
        let size = self.disk_bytes();
        let growth = bytes.len() + mark.map_or(0, |_| Mark::SIZE);
        let allowed = self.allowance.take(size, growth as u64);
        allowed.context("write", &self.head.path)?;

        let masked = match &mut self.live {
            Some(live) if size == 0 => Some(live.mask(bytes)?),
            _ => None,
        };
        let bytes = masked.as_deref().unwrap_or(bytes);

        let part = self.tail.back_mut().unwrap_or(&mut self.head);
        if let Some(mark) = mark {
            part.write_mark(mark)?;
        }
        part.data.write_all(bytes).context("write", &part.path)?;
        part.disk_bytes += bytes.len() as u64;
        Ok(())
    }

    /// The parts, read through the open files, which outlast the removal of their names.
    pub fn open_parts(&self) -> io::Result<Vec<Part>> {
        let mut parts = Vec::new();
        for part in std::iter::once(&self.head).chain(&self.tail) {
            let mut data = FileSource::of(part.data.try_clone()?)?;
            if part.start == 0
                && let Some(live) = &self.live
            {
                data = live.exact_bytes(data)?;
            }
            let marks = match &part.marks {
                Some(marks) => FileSource::of(marks.try_clone()?)?,
                None => Box::new(Vec::new()),
            };
            parts.push(Part::new(part.start, data, marks)?);
        }
        Ok(parts)
    }

    pub fn disk_bytes(&self) -> u64 {
        let tail_bytes: u64 = self.tail.iter().map(|part| part.disk_bytes).sum();
        self.head.disk_bytes + tail_bytes
    }

    /// Makes an original survive a power cut. The original must have only one part.
    pub fn sync(&self) -> Result<()> {
        let head = &self.head;
        head.data.sync_data().context("sync", &head.path)?;
        if let Some(marks) = &head.marks {
            marks.sync_data().context("sync", &head.path)?;
        }
        if let Some(directory) = head.path.parent() {
            files::sync(directory)?;
        }
        Ok(())
    }
}

impl PartFile {
    fn create(path: PathBuf, start: u64) -> Result<Self> {
        Ok(Self {
            data: files::create_file(&path)?,
            path,
            start,
            marks: None,
            disk_bytes: 0,
        })
    }

    fn write_mark(&mut self, mark: Mark) -> Result<()> {
        let path = marks_of(&self.path);
        let marks = match &mut self.marks {
            Some(marks) => marks,
            None => self.marks.insert(files::create_file(&path)?),
        };
        marks.write_all(&mark.encode()).context("write", &path)?;
        self.disk_bytes += Mark::SIZE as u64;
        Ok(())
    }
}
