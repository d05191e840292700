//! Reading an object at any offset, in few requests.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use object_store::ObjectStoreExt;
use object_store::path::Path;
use toolspool_view::Source;

use super::Bucket;
use crate::shared::wait;

/// Most originals come whole in one of these. It is also the most that lies between two marks.
const FIRST_BLOCK: u64 = 512 << 10;

/// A read that goes on where a block ends fetches twice as much, up to this.
const LARGEST_BLOCK: u64 = 4 << 20;

/// One for each thread of a search, and for each end of a view.
const BLOCKS: usize = 8;

pub(super) struct Object {
    bucket: Bucket,
    key: Path,
    len: u64,
    /// With their offsets, newest first.
    blocks: Mutex<VecDeque<(u64, Bytes)>>,
}

/// A range of an object.
pub(super) struct Slice {
    pub object: Arc<Object>,
    pub start: u64,
    pub len: u64,
}

impl Object {
    pub fn new(bucket: Bucket, key: Path, len: u64) -> Arc<Self> {
        Arc::new(Self {
            bucket,
            key,
            len,
            blocks: Mutex::default(),
        })
    }

    /// Some bytes from `offset` on.
    fn bytes_at(&self, offset: u64) -> io::Result<Bytes> {
        let blocks = || self.blocks.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut start, mut len) = (offset - offset % FIRST_BLOCK, FIRST_BLOCK);
        for (at, block) in blocks().iter() {
            let end = at + block.len() as u64;
            if (*at..end).contains(&offset) {
                return Ok(block.slice((offset - at) as usize..));
            } else if end == offset {
                (start, len) = (
                    end,
                    (2 * block.len() as u64).clamp(FIRST_BLOCK, LARGEST_BLOCK),
                );
            }
        }
        let block = wait(
            self.bucket
                .client
                .get_range(&self.key, start..self.len.min(start + len)),
        );
        let block = block.map_err(|error| match error {
            object_store::Error::NotFound { .. } => {
                io::Error::new(io::ErrorKind::NotFound, self.bucket.failure(error))
            }
            _ => io::Error::other(self.bucket.failure(error)),
        })?;
        let mut blocks = blocks();
        blocks.truncate(BLOCKS - 1);
        blocks.push_front((start, block.clone()));
        Ok(block.slice(block.len().min((offset - start) as usize)..))
    }
}

impl Source for Slice {
    fn len(&self) -> u64 {
        self.len
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = self.len.saturating_sub(offset).min(buffer.len() as u64) as usize;
        if wanted == 0 {
            return Ok(0);
        }
        let bytes = self.object.bytes_at(self.start + offset)?;
        let len = wanted.min(bytes.len());
        buffer[..len].copy_from_slice(&bytes[..len]);
        Ok(len)
    }
}
