//! Uploading originals.

use std::io;

use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::buffered::BufWriter;
use object_store::path::Path;
use object_store::{ObjectStoreExt, PutPayload};
use tokio::io::AsyncWriteExt;
use tokio::task::JoinHandle;
use toolspool_records::{Origin, Record, ResultId};

use super::bucket::Bucket;
use crate::error::{Error, Result};
use crate::network::runtime::RUNTIME;
use crate::original::packed;
use crate::original::snapshot::Original;

/// How many objects of one batch are uploaded at the same time.
const MAX_CONCURRENT_OBJECTS: usize = 32;

/// How many pieces of one large object are uploaded at the same time.
const MAX_CONCURRENT_PIECES: usize = 3;

/// Uploads an original piece by piece, and then its index if it needs one.
pub(super) async fn upload(bucket: &Bucket, record: &Record, original: &Original) -> Result<()> {
    let id = &record.id;
    let mut writer = BufWriter::new(bucket.client.clone(), bucket.original_key(id))
        .with_max_concurrency(MAX_CONCURRENT_PIECES);
    if let Err(error) = write_pieces(bucket, &mut writer, id, original).await {
        let _ = writer.abort().await;
        return Err(error);
    }
    if let Err(error) = writer.shutdown().await {
        return Err(convert_writer_error(bucket, error));
    }

    if packed::has_index(&record.totals) {
        let index =
            packed::index(original).map_err(|cause| Error::Unreadable(id.clone(), cause))?;
        put(bucket.clone(), bucket.index_key(id), index.into()).await?;
    }
    Ok(())
}

async fn write_pieces(
    bucket: &Bucket,
    writer: &mut BufWriter,
    id: &ResultId,
    original: &Original,
) -> Result<()> {
    for piece in packed::pieces(original) {
        let piece = piece.map_err(|cause| Error::Unreadable(id.clone(), cause))?;
        let written = writer.put(piece.into()).await;
        written.map_err(|error| bucket.error(error))?;
    }
    Ok(())
}

/// The writer wraps the object store's errors in I/O errors, so they are unwrapped here.
fn convert_writer_error(bucket: &Bucket, error: io::Error) -> Error {
    match error.downcast::<object_store::Error>() {
        Ok(error) => bucket.error(error),
        Err(error) => Error::Objects(error.to_string()),
    }
}

/// Gives ids to originals that are in memory, and starts a task that uploads them.
pub(super) fn start_uploads(
    bucket: &Bucket,
    originals: &[(Origin, &[u8])],
) -> (Vec<Record>, JoinHandle<Result<()>>) {
    let mut records = Vec::new();
    let mut objects: Vec<(Path, PutPayload)> = Vec::new();
    for (origin, bytes) in originals {
        let id = ResultId::random();
        let (totals, index) = packed::totals_and_index(bytes);
        objects.push((bucket.original_key(&id), bytes.to_vec().into()));
        if packed::has_index(&totals) {
            objects.push((bucket.index_key(&id), index.into()));
        }
        records.push(Record::new(id, origin.clone(), totals));
    }

    let bucket = bucket.clone();
    let uploads = stream::iter(objects)
        .map(Ok)
        .try_for_each_concurrent(MAX_CONCURRENT_OBJECTS, move |(key, payload)| {
            put(bucket.clone(), key, payload)
        });
    (records, RUNTIME.spawn(uploads))
}

/// Uploads one object in one request. The arguments are owned so that a task can run this.
async fn put(bucket: Bucket, key: Path, payload: PutPayload) -> Result<()> {
    match bucket.client.put(&key, payload).await {
        Ok(_) => Ok(()),
        Err(error) => Err(bucket.error(error)),
    }
}
