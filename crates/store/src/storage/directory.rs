//! Originals as plain files in the directory of an embedded store.

use std::collections::HashSet;
use std::os::unix::fs::DirEntryExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, thread};

use toolspool_records::{Durability, Origin, Record, ResultId};
use toolspool_view::Stream;

use super::{FilterUnrecorded, MAX_IDS_PER_LOOKUP, Storage, Syncing};
use crate::error::{FileContext, Result};
use crate::files::{self, if_present};
use crate::layout::{Layout, Writer, marks_of};
use crate::original::live;
use crate::original::snapshot::Original;
use crate::original::spool::Spool;
use crate::original::unstored::Unstored;

/// Files are synced and removed from several threads, because each mostly waits for the disk. Syncs
/// that run together also share one commit of the file system's journal.
const MAX_THREADS: usize = 8;

/// A younger file is not an orphan, since it may be about to get its record.
const MIN_ORPHAN_AGE: Duration = Duration::from_secs(60);

/// For this many results, listing the directories is quicker than trying each name that a result
/// may have a file under.
const MIN_REMOVALS_BY_LISTING: usize = 4096;

impl Layout {
    fn start_original(&self, max_bytes: u64) -> Result<Spool> {
        self.reserve().set_aside();
        // Somebody may have removed the directory to make room.
        if !self.originals().is_dir() {
            self.create()?;
        }
        let id = ResultId::random();
        Spool::on_disk(self.original(&id), id, max_bytes)
    }
}

impl Storage for Layout {
    fn spool(&self, max_bytes: u64) -> Result<Spool> {
        self.start_original(max_bytes)?.live()
    }

    /// The spool writes to the file that readers open, so that file need only be there still.
    fn publish(&self, record: &Record) -> Result<()> {
        let path = self.original(&record.id);
        if !record.open {
            let _ = live::unmask(&path);
        }
        fs::metadata(&path).context("find the original", &path)?;
        Ok(())
    }

    fn write(&self, origin: Origin, bytes: &[u8], durability: Durability) -> Result<Record> {
        let mut spool = self.start_original(u64::MAX)?;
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
        if ids.len() < MIN_REMOVALS_BY_LISTING {
            return ids.iter().try_for_each(|id| self.remove(id));
        }
        let ids: HashSet<&ResultId> = ids.iter().collect();
        for directory in [self.originals(), self.sockets()] {
            remove_files_of(&ids, &directory)?;
        }
        Ok(())
    }

    fn remove_orphans(&self, _: Duration, filter_unrecorded: FilterUnrecorded) -> Result<()> {
        for files in list_files(&self.originals())?.chunks(MAX_IDS_PER_LOOKUP) {
            let ids = files.iter().map(|(id, _)| id.clone()).collect();
            let unrecorded = filter_unrecorded(ids)?;
            for (id, path) in files {
                let looks_orphaned = unrecorded.contains(id)
                    && is_old_enough(path)
                    && matches!(self.writer(id), Writer::Gone | Writer::WithoutFiles);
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
    for chunk in paths.chunks(paths.len().div_ceil(MAX_THREADS)) {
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

/// Removes the entries of `directory` that belong to one of `ids`.
fn remove_files_of(ids: &HashSet<&ResultId>, directory: &Path) -> Result<()> {
    let mut doomed = Vec::new();
    for entry in fs::read_dir(directory).context("list", directory)? {
        let entry = entry.context("list", directory)?;
        if id_of(entry.file_name().as_ref()).is_some_and(|id| ids.contains(&id)) {
            doomed.push(entry);
        }
    }

    // In this order, files that follow each other change the same blocks of the file system.
    doomed.sort_unstable_by_key(DirEntryExt::ino);
    let per_thread = doomed.len().div_ceil(MAX_THREADS).max(1);
    thread::scope(|scope| {
        let threads: Vec<_> = doomed
            .chunks(per_thread)
            .map(|entries| scope.spawn(|| entries.iter().try_for_each(remove_entry)))
            .collect();
        for thread in threads {
            thread.join().expect("a removal does not panic")?;
        }
        Ok(())
    })
}

fn remove_entry(entry: &fs::DirEntry) -> Result<()> {
    let path = entry.path();
    if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
        if_present(fs::remove_dir_all(&path)).context("remove", &path)?;
        return Ok(());
    }
    files::remove_file(&path)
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
