//! Reading an original from an object store at any offset, in few requests.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use object_store::ObjectStoreExt;
use object_store::path::Path;
use toolspool_records::{ResultId, Totals};
use toolspool_view::Source;

use super::bucket::Bucket;
use crate::error::{FileContext, Result};
use crate::network::runtime::block_on;
use crate::original::packed::{self, Index};
use crate::original::snapshot::Original;
use crate::original::unstored::Unstored;

/// Most originals fit in one block of this size. So does any stretch between two marks.
const MIN_BLOCK_BYTES: u64 = 512 << 10;

/// A read that continues where a block ends fetches a block twice as large, up to this size.
const MAX_BLOCK_BYTES: u64 = 4 << 20;

/// This is enough for each thread of a search, or each end of a view, to have a block of its own.
const MAX_CACHED_BLOCKS: usize = 8;

/// Opens an original. Its index is fetched now, and its bytes are fetched when they are read.
pub(super) fn open(
    bucket: &Bucket,
    id: &ResultId,
    totals: &Totals,
    unstored: Option<&Unstored>,
) -> Result<Original> {
    let name = std::path::Path::new(id.as_str());
    let index = if packed::has_index(totals) {
        let bytes = block_on(fetch_index(bucket, id)).map_err(|error| bucket.error(error))?;
        Index::decode(&bytes, totals).context("read the original", name)?
    } else {
        Index::implied_by(totals)
    };

    let object = Arc::new(Object {
        bucket: bucket.clone(),
        key: bucket.original_key(id),
        len: index.packed_bytes(),
        cache: Mutex::default(),
    });
    let original = index.into_original(
        |start, len| {
            let object = object.clone();
            Box::new(Slice { object, start, len })
        },
        unstored,
    );
    original.context("read the original", name)
}

async fn fetch_index(bucket: &Bucket, id: &ResultId) -> object_store::Result<Bytes> {
    let response = bucket.client.get(&bucket.index_key(id)).await?;
    response.bytes().await
}

/// An object, with a cache of the blocks that were fetched last.
struct Object {
    bucket: Bucket,
    key: Path,
    len: u64,
    /// The newest block is first.
    cache: Mutex<VecDeque<Block>>,
}

/// The bytes that one request fetched.
struct Block {
    /// The block's offset in its object.
    start: u64,
    bytes: Bytes,
}

/// The range of an object that holds one part of an original.
struct Slice {
    object: Arc<Object>,
    start: u64,
    len: u64,
}

impl Object {
    /// The bytes from `offset` to the end of the block that holds it.
    fn bytes_at(&self, offset: u64) -> io::Result<Bytes> {
        let mut fetch_start = offset - offset % MIN_BLOCK_BYTES;
        let mut fetch_len = MIN_BLOCK_BYTES;
        for block in self.cache().iter() {
            let block_len = block.bytes.len() as u64;
            let block_end = block.start + block_len;
            if (block.start..block_end).contains(&offset) {
                return Ok(block.bytes_from(offset));
            }
            if block_end == offset {
                fetch_start = offset;
                fetch_len = (2 * block_len).clamp(MIN_BLOCK_BYTES, MAX_BLOCK_BYTES);
            }
        }

        // The cache is not locked during the request, so that other threads can read meanwhile.
        let block = self.fetch(fetch_start, fetch_len)?;
        let bytes = block.bytes_from(offset);
        let mut cache = self.cache();
        cache.truncate(MAX_CACHED_BLOCKS - 1);
        cache.push_front(block);
        Ok(bytes)
    }

    fn fetch(&self, start: u64, len: u64) -> io::Result<Block> {
        let end = self.len.min(start + len);
        match block_on(self.bucket.client.get_range(&self.key, start..end)) {
            Ok(bytes) => Ok(Block { start, bytes }),
            Err(error) => {
                let kind = match error {
                    object_store::Error::NotFound { .. } => io::ErrorKind::NotFound,
                    _ => io::ErrorKind::Other,
                };
                Err(io::Error::new(kind, self.bucket.error(error)))
            }
        }
    }

    fn cache(&self) -> MutexGuard<'_, VecDeque<Block>> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Block {
    /// The bytes from an offset in the object on. They are empty if the block ends before it.
    fn bytes_from(&self, offset: u64) -> Bytes {
        let skipped = self.bytes.len().min((offset - self.start) as usize);
        self.bytes.slice(skipped..)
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
