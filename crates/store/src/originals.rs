//! Where originals are kept: in the store's directory here, or in an object store.

use std::fs;
use std::thread;
use std::time::Duration;

use crate::error::OnFile;
use crate::layout::{self, Layout, marks_of};
use crate::{Durability, Origin, Original, Record, Result, ResultId, Spool, Unstored};

/// Syncs that run together share one commit of the file system's journal.
const SYNCS_AT_ONCE: usize = 8;

/// A file younger than this may be about to get its record.
const IN_FLIGHT: Duration = Duration::from_secs(60);

/// Ids that are looked up in the ledger at a time, in the search for strays.
pub(crate) const IDS_AT_ONCE: usize = 1024;

/// Keeps those of some ids that have no record.
pub(crate) type Unrecorded<'a> = &'a dyn Fn(Vec<ResultId>) -> Result<Vec<ResultId>>;

/// Originals on their way to being durable.
pub struct Syncing(pub(crate) Vec<Box<dyn FnOnce() -> Result<()> + Send>>);

impl Syncing {
    pub(crate) fn wait(self) -> Result<()> {
        self.0.into_iter().try_for_each(|wait| wait())
    }
}

pub(crate) trait Originals: Send + Sync {
    /// Starts an original that keeps at most `max_bytes`.
    fn spool(&self, max_bytes: u64) -> Result<Spool>;

    /// Puts what a live spool has written where every reader finds it.
    fn publish(&self, record: &Record) -> Result<()>;

    /// Writes an original that is already in memory, whole whatever its size.
    fn write(&self, origin: Origin, bytes: &[u8], durability: Durability) -> Result<Record>;

    /// The same for several, which become durable while the caller goes on.
    fn write_all(&self, originals: &[(Origin, &[u8])]) -> Result<(Vec<Record>, Syncing)>;

    /// `record` asks the ledger.
    fn open(
        &self,
        id: &ResultId,
        record: &dyn Fn() -> Result<Record>,
        unstored: Option<&Unstored>,
    ) -> Result<Original>;

    fn remove_all(&self, ids: &[ResultId]) -> Result<()>;

    /// Removes what a crash left without a record.
    fn remove_strays(&self, unrecorded: Unrecorded) -> Result<()>;
}

impl Originals for Layout {
    fn spool(&self, max_bytes: u64) -> Result<Spool> {
        let (id, reserve) = (ResultId::random(), self.reserve());
        reserve.set_aside();
        let spool = Spool::on_disk(self.original(&id), id, max_bytes)
            .inspect_err(|error| reserve.release_for(error))?;
        Ok(spool.with_reserve(reserve))
    }

    fn publish(&self, _: &Record) -> Result<()> {
        Ok(())
    }

    fn write(&self, origin: Origin, bytes: &[u8], durability: Durability) -> Result<Record> {
        let mut spool = self.spool(u64::MAX)?;
        spool.append(toolspool_view::Stream::Stdout, bytes);
        let record = Record::new(spool.id().clone(), origin, spool.totals());
        spool
            .finish(durability)
            .inspect_err(|_| drop(self.remove(&record.id)))?;
        Ok(record)
    }

    fn write_all(&self, originals: &[(Origin, &[u8])]) -> Result<(Vec<Record>, Syncing)> {
        let write = |(origin, bytes): &(Origin, &[u8])| {
            self.write(origin.clone(), bytes, Durability::Written)
        };
        let records = originals.iter().map(write).collect::<Result<Vec<_>>>()?;
        let mut paths = vec![self.originals()];
        for record in &records {
            let path = self.original(&record.id);
            paths.extend(
                (record.totals.disk_bytes > record.totals.bytes()).then(|| marks_of(&path)),
            );
            paths.push(path);
        }
        let mut syncing = Syncing(Vec::new());
        for paths in paths
            .chunks(paths.len().div_ceil(SYNCS_AT_ONCE))
            .map(<[_]>::to_vec)
        {
            let sync = move || paths.iter().try_for_each(|path| layout::sync(path));
            let thread = thread::Builder::new().spawn(sync).on("sync", self.root())?;
            syncing
                .0
                .push(Box::new(|| thread.join().expect("a sync does not panic")));
        }
        Ok((records, syncing))
    }

    fn open(
        &self,
        id: &ResultId,
        record: &dyn Fn() -> Result<Record>,
        unstored: Option<&Unstored>,
    ) -> Result<Original> {
        // Retention may have come between the caller's look at the record and now.
        Original::open(&self.original(id), unstored).or_else(|error| record().and(Err(error)))
    }

    fn remove_all(&self, ids: &[ResultId]) -> Result<()> {
        ids.iter().try_for_each(|id| self.remove(id))
    }

    fn remove_strays(&self, unrecorded: Unrecorded) -> Result<()> {
        let directory = self.originals();
        let entries = fs::read_dir(&directory)
            .on("list", &directory)?
            .flatten()
            .map(|entry| entry.path());
        let files = entries
            .filter_map(|path| Some((path.file_stem()?.to_str()?.parse::<ResultId>().ok()?, path)));
        for files in Vec::from_iter(files).chunks(IDS_AT_ONCE) {
            let strays = unrecorded(files.iter().map(|(id, _)| id.clone()).collect())?;
            for (id, path) in files.iter().filter(|(id, _)| strays.contains(id)) {
                let modified = path
                    .symlink_metadata()
                    .and_then(|metadata| metadata.modified());
                let old = modified
                    .is_ok_and(|time| time.elapsed().is_ok_and(|elapsed| elapsed >= IN_FLIGHT));
                // A writer enters its record before it lets go, and may just have done both.
                if old && !self.has_writer(id) {
                    self.remove_all(&unrecorded(vec![id.clone()])?)?;
                }
            }
        }
        Ok(())
    }
}
