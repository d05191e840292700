//! Originals as plain files in the directory of an embedded store.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, thread};

use toolspool_records::{Durability, Origin, Record, ResultId};
use toolspool_view::Stream;

use super::{FilterUnrecorded, MAX_IDS_PER_LOOKUP, Storage, Syncing};
use crate::error::{FileContext, Result};
use crate::files;
use crate::layout::{Layout, marks_of};
use crate::original::snapshot::Original;
use crate::original::spool::Spool;
use crate::original::unstored::Unstored;

/// Files are synced from several threads, because syncs that run together share one commit of the
/// file system's journal.
const MAX_SYNC_THREADS: usize = 8;

/// A younger file is not an orphan, since it may be about to get its record.
const MIN_ORPHAN_AGE: Duration = Duration::from_secs(60);

impl Storage for Layout {
    fn spool(&self, max_bytes: u64) -> Result<Spool> {
        let reserve = self.reserve();
        reserve.set_aside();

        let id = ResultId::random();
        match Spool::on_disk(self.original(&id), id, max_bytes) {
            Ok(spool) => Ok(spool.with_reserve(reserve)),
            Err(error) => {
                reserve.release_if_full(&error);
                Err(error)
            }
        }
    }

    /// There is nothing to do, because the spool writes to the file that readers open.
    fn publish(&self, _: &Record) -> Result<()> {
        Ok(())
    }

    fn write(&self, origin: Origin, bytes: &[u8], durability: Durability) -> Result<Record> {
        let mut spool = self.spool(u64::MAX)?;
        spool.append(Stream::Stdout, bytes);
        let record = Record::new(spool.id().clone(), origin, spool.totals());
        if let Err(error) = spool.finish(durability) {
            let _ = self.remove(&record.id);
            return Err(error);
        }
        Ok(record)
    }

    fn write_all(&self, originals: &[(Origin, &[u8])]) -> Result<(Vec<Record>, Syncing)> {
        let mut records = Vec::new();
        let mut to_sync = vec![self.originals()];
        for (origin, bytes) in originals {
            let record = self.write(origin.clone(), bytes, Durability::Written)?;
            let path = self.original(&record.id);
            let has_marks = record.totals.disk_bytes > record.totals.bytes();
            if has_marks {
                to_sync.push(marks_of(&path));
            }
            to_sync.push(path);
            records.push(record);
        }
        let syncing = start_syncing(&to_sync).context("sync", self.root())?;
        Ok((records, syncing))
    }

    fn open(
        &self,
        id: &ResultId,
        find_record: &dyn Fn() -> Result<Record>,
        unstored: Option<&Unstored>,
    ) -> Result<Original> {
        let opened = Original::open(&self.original(id), unstored);
        if opened.is_err() {
            // If the result was removed or never existed, the ledger's error says so.
            find_record()?;
        }
        opened
    }

    fn remove_all(&self, ids: &[ResultId]) -> Result<()> {
        for id in ids {
            self.remove(id)?;
        }
        Ok(())
    }

    fn remove_orphans(&self, filter_unrecorded: FilterUnrecorded) -> Result<()> {
        for files in list_files(&self.originals())?.chunks(MAX_IDS_PER_LOOKUP) {
            let ids = files.iter().map(|(id, _)| id.clone()).collect();
            let unrecorded = filter_unrecorded(ids)?;
            for (id, path) in files {
                let looks_orphaned =
                    unrecorded.contains(id) && is_old_enough(path) && !self.has_writer(id);
                if looks_orphaned {
                    // A writer adds its record and then releases its lock. It may have done both
                    // since the ledger was asked, so the ledger is asked again.
                    let orphans = filter_unrecorded(vec![id.clone()])?;
                    self.remove_all(&orphans)?;
                }
            }
        }
        Ok(())
    }
}

/// Syncs `paths`, which must not be empty, on background threads.
fn start_syncing(paths: &[PathBuf]) -> std::io::Result<Syncing> {
    let mut syncing = Syncing { waits: Vec::new() };
    for chunk in paths.chunks(paths.len().div_ceil(MAX_SYNC_THREADS)) {
        let chunk = chunk.to_vec();
        let thread = thread::Builder::new().spawn(move || sync_each(&chunk))?;
        let wait = || thread.join().expect("a sync does not panic");
        syncing.waits.push(Box::new(wait));
    }
    Ok(syncing)
}

fn sync_each(paths: &[PathBuf]) -> Result<()> {
    for path in paths {
        files::sync(path)?;
    }
    Ok(())
}

/// The entries of `directory` that belong to an original, each with the id of that original.
fn list_files(directory: &Path) -> Result<Vec<(ResultId, PathBuf)>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(directory)
        .context("list", directory)?
        .flatten()
    {
        let path = entry.path();
        if let Some(id) = id_of(&path) {
            files.push((id, path));
        }
    }
    Ok(files)
}

fn id_of(path: &Path) -> Option<ResultId> {
    path.file_stem()?.to_str()?.parse().ok()
}

/// Whether a file is known to be at least [`MIN_ORPHAN_AGE`] old.
fn is_old_enough(path: &Path) -> bool {
    let Ok(metadata) = path.symlink_metadata() else {
        return false;
    };
    let Ok(modified) = metadata.modified() else {
        return false;
    };
    modified.elapsed().is_ok_and(|age| age >= MIN_ORPHAN_AGE)
}
