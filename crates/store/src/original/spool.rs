//! Writing an original as it arrives.

use std::path::PathBuf;

use toolspool_view::Stream;

use super::Original;
use super::mark::{Mark, Position};
use super::sink::{Files, HELD_PART_BYTES, TAIL_PARTS, Unstored};
use crate::reserve::Reserve;
use crate::{Durability, Error, Result, ResultId, Totals};

/// Marks are about this far apart at most, which bounds the scan that finds a line.
pub(super) const MARK_STRIDE: u64 = 256 << 10;

/// The size of the parts past the limit. The kept end is between one and two of them.
const MAX_TAIL_PART_BYTES: u64 = 16 << 20;

/// The writer of one original. Appending never fails: what the store cannot take becomes [`Unstored`].
pub struct Spool {
    id: ResultId,
    files: Option<Files>,
    /// Once this is set, nothing more goes to `files`.
    unstored: Option<(Error, Unstored)>,
    at: Position,
    last_mark: Mark,
    /// The offset at which the next part starts.
    part_end: u64,
    part_bytes: u64,
    max_bytes: u64,
    checksum: crc32fast::Hasher,
    /// Released if the disk fills.
    reserve: Option<Reserve>,
    /// Holds the files of an original that is on its way to an object store.
    _temporary: Option<tempfile::TempDir>,
}

impl Spool {
    pub(crate) fn on_disk(path: PathBuf, id: ResultId, max_bytes: u64) -> Result<Self> {
        let part_bytes = (max_bytes / 8).clamp(1, MAX_TAIL_PART_BYTES);
        let head_bytes = max_bytes
            .saturating_sub(part_bytes * TAIL_PARTS as u64)
            .max(1);
        Ok(Self {
            files: Some(Files::create(path)?),
            part_end: head_bytes,
            part_bytes,
            max_bytes,
            ..Self::new(id)
        })
    }

    pub(crate) fn with_reserve(self, reserve: Reserve) -> Self {
        Self {
            reserve: Some(reserve),
            ..self
        }
    }

    /// A spool whose files go when it does.
    #[cfg(feature = "shared-store")]
    pub(crate) fn temporary(max_bytes: u64) -> Result<Self> {
        use std::os::unix::fs::PermissionsExt;

        use crate::error::OnFile;

        let id = ResultId::random();
        let (path, private) = (
            Self::temporary_path(&id),
            std::fs::Permissions::from_mode(0o700),
        );
        let name = path
            .parent()
            .and_then(|directory| directory.file_name())
            .unwrap_or_default();
        let directory = tempfile::Builder::new()
            .prefix(name)
            .rand_bytes(0)
            .permissions(private)
            .tempdir();
        Ok(Self {
            _temporary: Some(directory.on("create", &path)?),
            ..Self::on_disk(path, id, max_bytes)?
        })
    }

    /// An id is the right to read, so the name that other users can see does not give it away.
    #[cfg(feature = "shared-store")]
    pub(crate) fn temporary_path(id: &ResultId) -> PathBuf {
        let name = blake3::hash(id.as_str().as_bytes()).to_hex();
        tempfile::env::temp_dir().join(format!("toolspool-{}/original", &name[..ResultId::LEN]))
    }

    /// A spool for a store that cannot be written.
    pub fn unstored(cause: Error) -> Self {
        let mut spool = Self::new(ResultId::random());
        spool.give_up(cause);
        spool
    }

    fn new(id: ResultId) -> Self {
        Self {
            id,
            files: None,
            unstored: None,
            at: Position::default(),
            last_mark: Mark::START,
            part_end: 0,
            part_bytes: 0,
            max_bytes: 0,
            checksum: crc32fast::Hasher::new(),
            reserve: None,
            _temporary: None,
        }
    }

    pub fn id(&self) -> &ResultId {
        &self.id
    }

    /// Bytes appended so far.
    pub fn offset(&self) -> u64 {
        self.at.offset
    }

    pub fn append(&mut self, stream: Stream, mut bytes: &[u8]) {
        self.checksum.update(bytes);
        while !bytes.is_empty() {
            match self.write_some(stream, bytes) {
                Ok(written) => bytes = &bytes[written..],
                Err(cause) => self.give_up(cause),
            }
        }
    }

    fn write_some(&mut self, stream: Stream, bytes: &[u8]) -> Result<usize> {
        let offset = self.at.offset;
        let starts_part = offset == self.part_end;
        if starts_part {
            self.part_end += self.part_bytes;
        }
        let piece = &bytes[..(self.part_end - offset)
            .min(MARK_STRIDE)
            .min(bytes.len() as u64) as usize];
        let needs_mark = starts_part
            || stream != self.last_mark.stream
            || offset - self.last_mark.at.offset >= MARK_STRIDE;
        let mark = needs_mark.then_some(Mark {
            at: self.at,
            stream,
        });
        if let Some((_, unstored)) = &mut self.unstored {
            if starts_part {
                unstored.start_part(offset);
            }
            unstored.write(mark, piece);
        } else if let Some(files) = &mut self.files {
            if starts_part {
                files.start_part(offset)?;
            }
            files.write(mark, piece)?;
        }
        self.last_mark = mark.unwrap_or(self.last_mark);
        self.at.advance(stream, piece);
        Ok(piece.len())
    }

    fn give_up(&mut self, cause: Error) {
        self.reserve
            .iter()
            .for_each(|reserve| reserve.release_for(&cause));
        let unstored = Unstored::new(cause.to_string());
        self.unstored = Some((cause, unstored));
        (self.part_end, self.part_bytes) = (self.at.offset, HELD_PART_BYTES);
    }

    /// What the store could not take.
    pub fn held(&self) -> Option<&Unstored> {
        self.unstored.as_ref().map(|(_, unstored)| unstored)
    }

    pub fn totals(&self) -> Totals {
        let whole = self.unstored.is_none() && self.at.offset <= self.max_bytes;
        Totals {
            stdout_bytes: self.at.bytes(Some(Stream::Stdout)),
            stderr_bytes: self.at.bytes(Some(Stream::Stderr)),
            disk_bytes: self.files.as_ref().map_or(0, Files::bytes),
            checksum: whole.then(|| self.checksum.clone().finalize()),
            unstored: self.held().map(|unstored| unstored.reason.clone()),
        }
    }

    /// What has been appended so far.
    pub fn original(&self) -> Result<Original> {
        match (&self.files, self.held()) {
            (Some(files), held) => Original::open(files.path(), held),
            (None, held) => Ok(Original::unstored(
                held.expect("a spool without files holds its bytes"),
            )),
        }
    }

    /// Fails unless every byte reached the store.
    pub(crate) fn finish(self, durability: Durability) -> Result<()> {
        match (self.unstored, self.files) {
            (Some((cause, _)), _) => Err(cause),
            (None, Some(files)) if durability == Durability::Synced => files.sync(),
            _ => Ok(()),
        }
    }
}
