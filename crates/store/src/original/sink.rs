//! Where a spool's bytes go: the store's files or, once those fail, a little memory.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::mark::Mark;
use super::part::Part;
use crate::Result;
use crate::error::OnFile;
use crate::layout::{self, marks_of, tail_of};

/// The part being written, and a full one before it.
pub(super) const TAIL_PARTS: usize = 2;

/// Three of these are held when nothing can be written: enough for a view to choose from, and little beside a process.
pub(super) const HELD_PART_BYTES: u64 = 512 << 10;

pub(super) struct Files {
    /// The first part. Its lock tells other processes that the writer lives.
    head: PartFile,
    tail: VecDeque<PartFile>,
}

struct PartFile {
    path: PathBuf,
    data: File,
    marks: Option<File>,
    bytes: u64,
}

impl Files {
    pub fn create(path: PathBuf) -> Result<Self> {
        let head = PartFile::create(path)?;
        head.data.lock().on("lock", &head.path)?;
        Ok(Self {
            head,
            tail: VecDeque::new(),
        })
    }

    pub fn path(&self) -> &std::path::Path {
        &self.head.path
    }

    pub fn start_part(&mut self, offset: u64) -> Result<()> {
        let directory = tail_of(&self.head.path);
        if self.tail.is_empty() {
            layout::create_directory(&directory)?;
        }
        if self.tail.len() == TAIL_PARTS
            && let Some(oldest) = self.tail.pop_front()
        {
            layout::remove_part(&oldest.path)?;
        }
        self.tail
            .push_back(PartFile::create(directory.join(offset.to_string()))?);
        Ok(())
    }

    pub fn write(&mut self, mark: Option<Mark>, bytes: &[u8]) -> Result<()> {
        let part = self.tail.back_mut().unwrap_or(&mut self.head);
        if let Some(mark) = mark {
            let path = marks_of(&part.path);
            let marks = match &mut part.marks {
                Some(marks) => marks,
                absent => absent.insert(layout::create_file(&path)?),
            };
            marks.write_all(&mark.encode()).on("write", &path)?;
            part.bytes += Mark::SIZE as u64;
        }
        part.data.write_all(bytes).on("write", &part.path)?;
        part.bytes += bytes.len() as u64;
        Ok(())
    }

    pub fn bytes(&self) -> u64 {
        self.head.bytes + self.tail.iter().map(|part| part.bytes).sum::<u64>()
    }

    /// Syncs an original that has one part.
    pub fn sync(&self) -> Result<()> {
        let PartFile {
            path, data, marks, ..
        } = &self.head;
        std::iter::once(data)
            .chain(marks)
            .try_for_each(File::sync_data)
            .on("sync", path)?;
        path.parent().map_or(Ok(()), layout::sync)
    }
}

impl PartFile {
    fn create(path: PathBuf) -> Result<Self> {
        Ok(Self {
            data: layout::create_file(&path)?,
            path,
            marks: None,
            bytes: 0,
        })
    }
}

/// The start and the true end of what the store could not take, held so that it can still be viewed once.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unstored {
    pub reason: String,
    parts: Vec<HeldPart>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct HeldPart {
    start: u64,
    data: Vec<u8>,
    marks: Vec<u8>,
}

impl Unstored {
    pub(super) fn new(reason: String) -> Self {
        Self {
            reason,
            parts: Vec::new(),
        }
    }

    pub(super) fn start_part(&mut self, start: u64) {
        if self.parts.len() > TAIL_PARTS {
            self.parts.remove(1);
        }
        self.parts.push(HeldPart {
            start,
            ..HeldPart::default()
        });
    }

    pub(super) fn write(&mut self, mark: Option<Mark>, bytes: &[u8]) {
        let part = self
            .parts
            .last_mut()
            .expect("a part is started before it is written");
        part.marks.extend(mark.iter().flat_map(Mark::encode));
        part.data.extend(bytes);
    }

    pub(super) fn parts(&self) -> io::Result<Vec<Part>> {
        self.parts
            .iter()
            .cloned()
            .map(|held| Part::new(held.start, Box::new(held.data), Box::new(held.marks)))
            .collect()
    }
}
