//! Writing an original as it arrives.

use std::path::PathBuf;

use tempfile::TempDir;
use toolspool_records::{Durability, ResultId, Totals};
use toolspool_view::Stream;

use super::mark::{MARK_INTERVAL_BYTES, Mark, Position};
use super::part::MAX_TAIL_PARTS;
use super::part_files::PartFiles;
use super::snapshot::Original;
use super::unstored::{HELD_PART_BYTES, Unstored};
use crate::error::{Error, Result};

/// The maximum size of a part after the first. The stored end of an original that has a gap is
/// between one and two such parts long.
const MAX_TAIL_PART_BYTES: u64 = 16 << 20;

/// The writer of one original. Appending never fails: if the store cannot take some bytes, the
/// spool holds them in memory as [`Unstored`].
pub struct Spool {
    id: ResultId,
    /// This is `None` if the store could not even create the original, or it has been removed.
    files: Option<PartFiles>,
    /// Once this is set, nothing more is written to `files`.
    failure: Option<Failure>,
    /// The end of what has been appended.
    position: Position,
    last_mark: Mark,
    /// The offset at which the next part starts.
    part_end: u64,
    /// The size of each part from the next one on.
    part_bytes: u64,
    /// An original that grows past this size gets a gap.
    max_bytes: u64,
    checksum: crc32fast::Hasher,
    /// The directory of an original that is on its way to an object store. It is deleted when the
    /// spool is dropped.
    _temporary_directory: Option<TempDir>,
}

/// Why the store stopped taking bytes, and the bytes that have come since.
struct Failure {
    cause: Error,
    unstored: Unstored,
}

impl Spool {
    /// A spool that writes to `path`, and stores at most `max_bytes`.
    pub(crate) fn on_disk(path: PathBuf, id: ResultId, max_bytes: u64) -> Result<Self> {
        let part_bytes = (max_bytes / 8).clamp(1, MAX_TAIL_PART_BYTES);
        let tail_bytes = part_bytes * MAX_TAIL_PARTS as u64;
        let head_bytes = max_bytes.saturating_sub(tail_bytes).max(1);
        Ok(Self {
            files: Some(PartFiles::create(path)?),
            part_end: head_bytes,
            part_bytes,
            max_bytes,
            ..Self::without_files(id)
        })
    }

    /// A spool for a store that cannot be written. It holds everything in memory.
    pub fn unstored(cause: Error) -> Self {
        let mut spool = Self::without_files(ResultId::random());
        spool.fall_back_to_memory(cause);
        spool
    }

    fn without_files(id: ResultId) -> Self {
        Self {
            id,
            files: None,
            failure: None,
            position: Position::START,
            last_mark: Mark::START,
            part_end: 0,
            part_bytes: 0,
            max_bytes: 0,
            checksum: crc32fast::Hasher::new(),
            _temporary_directory: None,
        }
    }

    /// Marks the original as one that grows while other programs run. See [`super::live`].
    pub(crate) fn live(mut self) -> Result<Self> {
        if let Some(files) = &mut self.files {
            files.make_live()?;
        }
        Ok(self)
    }

    /// Makes the spool own the directory that holds its files.
    #[cfg(feature = "shared-store")]
    pub(crate) fn with_temporary_directory(self, directory: TempDir) -> Self {
        Self {
            _temporary_directory: Some(directory),
            ..self
        }
    }

    /// The id of the original.
    pub fn id(&self) -> &ResultId {
        &self.id
    }

    /// The number of bytes that have been appended.
    pub fn offset(&self) -> u64 {
        self.position.offset
    }

    /// Adds bytes that came from `stream`.
    pub fn append(&mut self, stream: Stream, mut bytes: &[u8]) {
        self.checksum.update(bytes);
        while !bytes.is_empty() {
            match self.write_piece(stream, bytes) {
                Ok(written) => bytes = &bytes[written..],
                Err(cause) => self.fall_back_to_memory(cause),
            }
        }
    }

    /// Goes on in a new file of the same name, so that whoever has the original open comes to its
    /// end. A program that copies the original to this spool would otherwise never finish.
    pub fn leave_readers_behind(&mut self) {
        if self.failure.is_none()
            && let Some(files) = &mut self.files
            && let Err(cause) = files.leave_readers_behind()
        {
            self.fall_back_to_memory(cause);
        }
    }

    /// If somebody has removed the original, this takes its start and its end into memory, so that
    /// they can still be viewed.
    pub fn notice_removal(&mut self) {
        let Some(files) = &self.files else { return };
        if !matches!(files.path().try_exists(), Ok(false)) {
            return;
        }
        let cause = Error::Unavailable("its file was removed while it was written".into());
        let rescued = files
            .open_parts()
            .and_then(|parts| Original::join(parts, self.held()))
            .and_then(|original| Unstored::from_ends(&original, cause.to_string()));

        self.files = None;
        self.fall_back_to_memory(cause);
        if let (Ok(unstored), Some(failure)) = (rescued, &mut self.failure) {
            failure.unstored = unstored;
        }
    }

    /// Whether the original, or at least its start, is in the store.
    pub fn has_files(&self) -> bool {
        self.files.is_some()
    }

    /// Writes as much of `bytes` as fits the current part and one mark, and returns that length.
    fn write_piece(&mut self, stream: Stream, bytes: &[u8]) -> Result<usize> {
        let offset = self.position.offset;
        let starts_part = offset == self.part_end;
        if starts_part {
            self.part_end += self.part_bytes;
        }
        let room = MARK_INTERVAL_BYTES.min(self.part_end - offset) as usize;
        let piece = &bytes[..room.min(bytes.len())];

        let changes_stream = stream != self.last_mark.stream;
        let mark_is_due = offset - self.last_mark.at.offset >= MARK_INTERVAL_BYTES;
        let mut mark = None;
        if starts_part || changes_stream || mark_is_due {
            let at = self.position;
            mark = Some(Mark { at, stream });
        }

        if let Some(Failure { unstored, .. }) = &mut self.failure {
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

        if let Some(mark) = mark {
            self.last_mark = mark;
        }
        self.position.advance(stream, piece);
        Ok(piece.len())
    }

    /// Stops writing to files. The next byte starts a part in memory.
    fn fall_back_to_memory(&mut self, cause: Error) {
        let unstored = Unstored::new(cause.to_string());
        self.failure = Some(Failure { cause, unstored });
        self.part_end = self.position.offset;
        self.part_bytes = HELD_PART_BYTES;
    }

    /// The bytes that are held in memory because the store could not take them.
    pub fn held(&self) -> Option<&Unstored> {
        self.failure.as_ref().map(|failure| &failure.unstored)
    }

    /// The sizes and the checksum of what has been appended.
    pub fn totals(&self) -> Totals {
        let is_stored_whole = self.failure.is_none() && self.position.offset <= self.max_bytes;
        let checksum = if is_stored_whole {
            Some(self.checksum.clone().finalize())
        } else {
            None
        };
        Totals {
            stdout_bytes: self.position.bytes(Some(Stream::Stdout)),
            stderr_bytes: self.position.bytes(Some(Stream::Stderr)),
            disk_bytes: self.files.as_ref().map_or(0, PartFiles::disk_bytes),
            checksum,
            unstored: self.held().map(|unstored| unstored.reason.clone()),
        }
    }

    /// Opens what has been appended so far, for reading.
    pub fn original(&self) -> Result<Original> {
        if let Some(files) = &self.files {
            return Original::open(files.path(), self.held());
        }
        let held = self.held().expect("a spool without files holds its bytes");
        Ok(Original::unstored(held))
    }

    /// Ends the original. This fails unless every byte reached the store.
    pub(crate) fn finish(self, durability: Durability) -> Result<()> {
        if let Some(failure) = self.failure {
            return Err(failure.cause);
        }
        if durability == Durability::Synced
            && let Some(files) = &self.files
        {
            files.sync()?;
        }
        Ok(())
    }
}
