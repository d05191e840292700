//! Originals in an object store. `ID` holds the bytes, and `ID.index` its parts and marks if it has any.

mod bucket;
mod reading;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bucket::Bucket;
pub(super) use bucket::Settings;
use futures_util::{StreamExt, TryStreamExt, future, stream};
use object_store::buffered::BufWriter;
use object_store::path::Path;
use object_store::{ObjectStoreExt, PutPayload};
use reading::{Object, Slice};
use tokio::io::AsyncWriteExt;

use super::{RUNTIME, wait};
use crate::error::OnFile;
use crate::ledger::{Ledger, params};
use crate::original::packed;
use crate::originals::{IDS_AT_ONCE, Originals, Syncing, Unrecorded};
use crate::{
    Durability, Error, Origin, Original, Record, Result, ResultId, Spool, Tenant, Unstored, now_ms,
};

/// It proves that a bucket is the one that its ledger was first given.
const MARKER: &str = "toolspool-store";

const INDEX: &str = "index";

/// An object younger than this may be about to get its record. Uploads are slow, and clocks differ.
const IN_FLIGHT: Duration = Duration::from_secs(60 * 60);

/// Of one batch's objects, and of one large object's pieces.
const UPLOADS_AT_ONCE: usize = 32;
const PIECES_AT_ONCE: usize = 3;

pub(super) struct Objects {
    settings: Arc<Settings>,
    ledger: Arc<Ledger>,
    tenant: Tenant,
    bucket: OnceLock<Bucket>,
}

impl Objects {
    pub fn new(settings: Arc<Settings>, ledger: Arc<Ledger>, tenant: Tenant) -> Self {
        Self {
            settings,
            ledger,
            tenant,
            bucket: OnceLock::new(),
        }
    }

    pub fn bucket(&self) -> Result<&Bucket> {
        match self.bucket.get() {
            // A write would make the directory anew under an empty mount point, where no other replica finds it.
            Some(bucket) if bucket.is_directory() => wait(bucket.client.head(&bucket.key(MARKER)))
                .map(|_| bucket)
                .map_err(|error| bucket.failure(error)),
            Some(bucket) => Ok(bucket),
            None => self
                .find_bucket()
                .map(|bucket| self.bucket.get_or_init(|| bucket)),
        }
    }

    /// A replica that wrote to another bucket than the rest would lose their originals, and they its.
    fn find_bucket(&self) -> Result<Bucket> {
        let mut row = self
            .ledger
            .session(|session| session.query("SELECT id, objects FROM format", &[]))?
            .remove(0);
        let (id, recorded): (String, Option<String>) = (row.take()?, row.take()?);
        let url = match (self.settings.url.clone(), &recorded) {
            (Some(url), _) => url,
            (None, Some(recorded)) => bucket::parse(recorded)?,
            (None, None) => {
                return Err(Error::Setting(
                    "a new store or tenant needs --objects URL for its originals".into(),
                ));
            }
        };
        let bucket = self.settings.bucket(url, &self.tenant, &id)?;
        let marker = bucket.key(MARKER);
        let Some(recorded) = recorded else {
            let first = self.ledger.transaction(Durability::Synced, |session| {
                let claim = "UPDATE format SET objects = ?1 WHERE objects IS NULL";
                let first = session.execute(claim, params![bucket.url.as_str()])? > 0;
                if first {
                    bucket.make_private()?;
                    wait(bucket.client.put(&marker, id.into()))
                        .map_err(|error| bucket.failure(error))?;
                }
                Ok(first)
            })?;
            return if first {
                Ok(bucket)
            } else {
                self.find_bucket()
            };
        };
        // Unlike a HEAD, this says why it is refused.
        match wait(bucket.client.get(&marker)) {
            Ok(_) => Ok(bucket),
            Err(object_store::Error::NotFound { .. }) => Err(Error::Setting(format!(
                "{} does not hold this store's originals: it has no {marker}. They were first put in {recorded}",
                bucket.url
            ))),
            Err(error) => Err(bucket.failure(error)),
        }
    }

    /// Whether an upload of this original got to its end.
    pub fn holds(&self, record: &Record) -> Result<bool> {
        let (bucket, id) = (self.bucket()?, &record.id);
        let last = if packed::has_index(&record.totals) {
            index_key(bucket, id)
        } else {
            bucket.key(id.as_str())
        };
        match wait(bucket.client.head(&last)) {
            Ok(_) => Ok(true),
            Err(object_store::Error::NotFound { .. }) => Ok(false),
            Err(error) => Err(bucket.failure(error)),
        }
    }

    /// Copies an original of any size, in flat memory.
    pub fn upload(&self, record: &Record, original: &Original) -> Result<()> {
        let bucket = self.bucket()?;
        let failure = |error: std::io::Error| match error.downcast::<object_store::Error>() {
            Ok(error) => bucket.failure(error),
            Err(error) => Error::Objects(error.to_string()),
        };
        let unreadable = |cause| Error::Unreadable(record.id.clone(), cause);
        let writer = BufWriter::new(bucket.client.clone(), bucket.key(record.id.as_str()));
        let mut writer = writer.with_max_concurrency(PIECES_AT_ONCE);
        wait(async {
            let write = async {
                for piece in packed::pieces(original) {
                    writer
                        .put(piece.map_err(unreadable)?.into())
                        .await
                        .map_err(|error| bucket.failure(error))?;
                }
                Ok(())
            };
            if let Err(error) = write.await {
                let _ = writer.abort().await;
                return Err(error);
            }
            writer.shutdown().await.map_err(failure)?;
            if packed::has_index(&record.totals) {
                let index = packed::index(original).map_err(unreadable)?;
                let put = bucket
                    .client
                    .put(&index_key(bucket, &record.id), index.into())
                    .await;
                put.map_err(|error| bucket.failure(error))?;
            }
            Ok(())
        })
    }
}

impl Originals for Objects {
    /// It gathers in a temporary directory.
    fn spool(&self, max_bytes: u64) -> Result<Spool> {
        Spool::temporary(max_bytes)
    }

    fn publish(&self, record: &Record) -> Result<()> {
        if record.open {
            return Err(Error::NotEmbedded("running commands"));
        }
        self.upload(
            record,
            &Original::open(&Spool::temporary_path(&record.id), None)?,
        )
    }

    fn write(&self, origin: Origin, bytes: &[u8], _: Durability) -> Result<Record> {
        let (mut records, syncing) = self.write_all(&[(origin, bytes)])?;
        syncing.wait().map(|()| records.remove(0))
    }

    fn write_all(&self, originals: &[(Origin, &[u8])]) -> Result<(Vec<Record>, Syncing)> {
        let bucket = self.bucket()?.clone();
        let (mut records, mut puts) = (Vec::new(), Vec::<(Path, PutPayload)>::new());
        for (origin, bytes) in originals {
            let (id, (totals, index)) = (ResultId::random(), packed::of_bytes(bytes));
            puts.push((bucket.key(id.as_str()), bytes.to_vec().into()));
            puts.extend(
                packed::has_index(&totals).then(|| (index_key(&bucket, &id), index.into())),
            );
            records.push(Record::new(id, origin.clone(), totals));
        }
        let uploads = RUNTIME.spawn(stream::iter(puts).map(Ok).try_for_each_concurrent(
            UPLOADS_AT_ONCE,
            move |put| {
                let (bucket, (key, payload)) = (bucket.clone(), put);
                async move {
                    bucket
                        .client
                        .put(&key, payload)
                        .await
                        .map(drop)
                        .map_err(|error| bucket.failure(error))
                }
            },
        ));
        let finish =
            || wait(uploads).unwrap_or_else(|failure| Err(Error::Objects(failure.to_string())));
        Ok((records, Syncing(vec![Box::new(finish)])))
    }

    fn open(
        &self,
        id: &ResultId,
        record: &dyn Fn() -> Result<Record>,
        unstored: Option<&Unstored>,
    ) -> Result<Original> {
        let (totals, bucket) = (record()?.totals, self.bucket()?);
        let open = || {
            let index = if packed::has_index(&totals) {
                let get = async {
                    bucket
                        .client
                        .get(&index_key(bucket, id))
                        .await?
                        .bytes()
                        .await
                };
                Some(wait(get).map_err(|error| bucket.failure(error))?)
            } else {
                None
            };
            let unpack = || {
                let parts = packed::Parts::of(index.as_deref(), &totals)?;
                let object = Object::new(bucket.clone(), bucket.key(id.as_str()), parts.bytes());
                parts.join(
                    |start, len| {
                        Box::new(Slice {
                            object: object.clone(),
                            start,
                            len,
                        })
                    },
                    unstored,
                )
            };
            unpack().on("read the original", id.as_str().as_ref())
        };
        // Retention may have come in between.
        open().or_else(|error| record().and(Err(error)))
    }

    fn remove_all(&self, ids: &[ResultId]) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        let bucket = self.bucket()?;
        let keys = Vec::from_iter(
            ids.iter()
                .flat_map(|id| [bucket.key(id.as_str()), index_key(bucket, id)]),
        );
        let removals = bucket
            .client
            .delete_stream(stream::iter(keys).map(Ok).boxed());
        let failures = removals.filter_map(|removal| {
            future::ready(
                removal
                    .err()
                    .filter(|error| !matches!(error, object_store::Error::NotFound { .. })),
            )
        });
        wait(failures.collect::<Vec<_>>())
            .pop()
            .map_or(Ok(()), |error| Err(bucket.failure(error)))
    }

    fn remove_strays(&self, unrecorded: Unrecorded) -> Result<()> {
        let (bucket, settled) = (
            self.bucket()?,
            now_ms().saturating_sub(IN_FLIGHT.as_millis() as u64),
        );
        let mut pages = bucket
            .client
            .list(Some(&bucket.prefix))
            .try_chunks(IDS_AT_ONCE);
        while let Some(page) = wait(pages.try_next()).map_err(|error| bucket.failure(error.1))? {
            let old = page
                .iter()
                .filter(|object| object.last_modified.timestamp_millis() < settled as i64);
            let ids = old
                .filter_map(|object| object.location.filename()?.split('.').next()?.parse().ok());
            self.remove_all(&unrecorded(ids.collect())?)?;
        }
        Ok(())
    }
}

fn index_key(bucket: &Bucket, id: &ResultId) -> Path {
    bucket.key(&format!("{id}.{INDEX}"))
}
