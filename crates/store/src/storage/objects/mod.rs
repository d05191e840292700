//! Originals in an object store.
//!
//! The object `ID` holds an original's bytes. If the original has marks or a gap, the object
//! `ID.index` describes them.

pub(crate) mod bucket;
mod claim;
mod reading;
mod temporary;
mod writing;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, future, stream};
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStoreExt};
use toolspool_records::{Durability, Origin, Record, ResultId, now_ms};

use self::bucket::{Bucket, Settings};
use crate::error::{Error, Result};
use crate::ledger::Ledger;
use crate::network::runtime::block_on;
use crate::original::packed;
use crate::original::snapshot::Original;
use crate::original::spool::Spool;
use crate::original::unstored::Unstored;
use crate::storage::{FilterUnrecorded, MAX_IDS_PER_LOOKUP, Storage, Syncing};
use crate::tenant::Tenant;

/// A younger object is not an orphan, since it may be about to get its record. The margin is wide
/// because uploads can be slow, and the clocks of machines differ.
const MIN_ORPHAN_AGE: Duration = Duration::from_secs(60 * 60);

/// The originals of one tenant.
pub(crate) struct Objects {
    settings: Arc<Settings>,
    ledger: Arc<Ledger>,
    tenant: Tenant,
    /// The bucket is found when it is first needed.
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

    /// The bucket that belongs to the ledger.
    pub fn bucket(&self) -> Result<&Bucket> {
        let Some(bucket) = self.bucket.get() else {
            let bucket = claim::find_bucket(&self.ledger, &self.settings, &self.tenant)?;
            return Ok(self.bucket.get_or_init(|| bucket));
        };
        // A shared file system may have been unmounted. A write would then create the directory
        // again under the empty mount point, where no other replica would find it.
        if bucket.is_directory() {
            let marker = bucket.marker_key();
            block_on(bucket.client.head(&marker)).map_err(|error| bucket.error(error))?;
        }
        Ok(bucket)
    }

    /// Whether an original has been uploaded completely.
    pub fn holds(&self, record: &Record) -> Result<bool> {
        let bucket = self.bucket()?;
        let last_uploaded = if packed::has_index(&record.totals) {
            bucket.index_key(&record.id)
        } else {
            bucket.original_key(&record.id)
        };
        match block_on(bucket.client.head(&last_uploaded)) {
            Ok(_) => Ok(true),
            Err(object_store::Error::NotFound { .. }) => Ok(false),
            Err(error) => Err(bucket.error(error)),
        }
    }

    /// Uploads an original of any size, in a bounded amount of memory.
    pub fn upload(&self, record: &Record, original: &Original) -> Result<()> {
        block_on(writing::upload(self.bucket()?, record, original))
    }
}

impl Storage for Objects {
    /// The original is written to a temporary directory, and is uploaded by [`Self::publish`].
    fn spool(&self, max_bytes: u64) -> Result<Spool> {
        temporary::spool(max_bytes)
    }

    fn publish(&self, record: &Record) -> Result<()> {
        if record.open {
            return Err(Error::NotEmbedded("running commands"));
        }
        let original = Original::open(&temporary::path_of(&record.id), None)?;
        self.upload(record, &original)
    }

    /// An uploaded object is always durable, so the durability makes no difference.
    fn write(&self, origin: Origin, bytes: &[u8], _: Durability) -> Result<Record> {
        let (mut records, syncing) = self.write_all(&[(origin, bytes)])?;
        syncing.wait()?;
        Ok(records.remove(0))
    }

    fn write_all(&self, originals: &[(Origin, &[u8])]) -> Result<(Vec<Record>, Syncing)> {
        let (records, uploads) = writing::start_uploads(self.bucket()?, originals);
        let wait = || match block_on(uploads) {
            Ok(outcome) => outcome,
            Err(task_failure) => Err(Error::Objects(task_failure.to_string())),
        };
        let syncing = Syncing {
            waits: vec![Box::new(wait)],
        };
        Ok((records, syncing))
    }

    fn open(
        &self,
        id: &ResultId,
        find_record: &dyn Fn() -> Result<Record>,
        unstored: Option<&Unstored>,
    ) -> Result<Original> {
        let record = find_record()?;
        let opened = reading::open(self.bucket()?, id, &record.totals, unstored);
        if opened.is_err() {
            // If the result has been removed since its record was read, the ledger's error says so.
            find_record()?;
        }
        opened
    }

    fn remove_all(&self, ids: &[ResultId]) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        let bucket = self.bucket()?;
        let keys: Vec<Path> = ids
            .iter()
            .flat_map(|id| [bucket.original_key(id), bucket.index_key(id)])
            .collect();

        // Every removal is attempted, even after one has failed.
        let mut last_failure = None;
        let removals = bucket
            .client
            .delete_stream(stream::iter(keys).map(Ok).boxed());
        block_on(removals.for_each(|removal| {
            match removal {
                Ok(_) | Err(object_store::Error::NotFound { .. }) => {}
                Err(error) => last_failure = Some(error),
            }
            future::ready(())
        }));
        match last_failure {
            Some(error) => Err(bucket.error(error)),
            None => Ok(()),
        }
    }

    fn remove_orphans(&self, grace: Duration, filter_unrecorded: FilterUnrecorded) -> Result<()> {
        let bucket = self.bucket()?;
        let min_age_ms = grace.max(MIN_ORPHAN_AGE).as_millis();
        let cutoff_ms = u128::from(now_ms()).saturating_sub(min_age_ms);
        let listing = bucket.client.list(Some(&bucket.prefix));
        let mut pages = listing.try_chunks(MAX_IDS_PER_LOOKUP);
        while let Some(page) = block_on(pages.try_next()).map_err(|error| bucket.error(error.1))? {
            let old_ids = page
                .iter()
                .filter(|object| object.last_modified.timestamp_millis() < cutoff_ms as i64)
                .filter_map(id_of)
                .collect();
            let orphans = filter_unrecorded(old_ids)?;
            self.remove_all(&orphans)?;
        }
        Ok(())
    }
}

/// The id of the original that an object belongs to.
fn id_of(object: &ObjectMeta) -> Option<ResultId> {
    let name = object.location.filename()?;
    let stem = name.split('.').next()?;
    stem.parse().ok()
}
