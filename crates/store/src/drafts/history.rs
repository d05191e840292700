//! Letting go of the copies of files that only the workspace's history needs.
//!
//! Two kinds of copy can go before they expire, because neither is anybody's work: the text of a
//! read, which serves only to merge a later write, and a version that the workspace wrote and then
//! overwrote itself. What somebody else wrote is never removed to make room.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::fs;

use toolspool_records::ResultId;
use toolspool_records::drafts::{ContentId, Draft, Seen, Step, StepState};

use super::json::{decode, encode};
use crate::error::Result;
use crate::ledger::session::Session;
use crate::ledger::value::{Row, params};
use crate::store::Store;

/// Each kind of copy may take `max_store` divided by this. By default that is 51 MiB, which holds
/// three versions of the largest file that can be merged.
const CAP_DIVISOR: u64 = 200;

/// A smaller copy stays until it expires. Removing it would cost history and free little.
const MIN_RELEASED_BYTES: u64 = 64 << 10;

const SELECT_SEEN: &str = "SELECT mount, path, reader, seen FROM seen";

/// What one reader has seen of one path.
struct SeenRow {
    mount: i64,
    path: Vec<u8>,
    reader: String,
    versions: Vec<Seen>,
}

/// A row of the journal.
struct StepRow {
    mount: i64,
    call: i64,
    path: Vec<u8>,
    state: StepState,
    step: Step,
}

/// The room for one kind of copy. It is given to the newest copies first.
struct Quota<'a> {
    store: &'a Store,
    bytes_left: u64,
    admitted: HashSet<ContentId>,
}

impl Store {
    /// The total size of those `contents` that are large enough to be released.
    pub(super) fn bytes_of_large(&self, contents: &[ContentId]) -> u64 {
        contents
            .iter()
            .filter_map(|&id| fs::metadata(self.path_of_content(id)).ok())
            .map(|metadata| metadata.len())
            .filter(|&bytes| bytes >= MIN_RELEASED_BYTES)
            .sum()
    }

    /// Releases the texts of the oldest reads, until the rest fit their quota.
    pub(super) fn release_old_reads(&self, session: &mut dyn Session) -> Result<()> {
        let rows = session.query(SELECT_SEEN, &[])?.into_iter();
        let mut rows: Vec<_> = rows.map(SeenRow::read).collect::<Result<_>>()?;
        let mut newest_first = Vec::new();
        for (index, row) in rows.iter_mut().enumerate() {
            newest_first.extend(row.versions.iter_mut().map(|seen| (index, seen)));
        }
        newest_first.sort_by_key(|(_, seen)| Reverse(seen.at_ms));

        let mut quota = Quota::new(self);
        let mut changed_rows = HashSet::new();
        for (index, seen) in newest_first {
            if !seen.contents().into_iter().all(|id| quota.admits(id)) {
                seen.is_text_released = true;
                changed_rows.insert(index);
            }
        }
        for index in changed_rows {
            rows[index].save(session)?;
        }
        Ok(())
    }

    /// Joins the oldest steps that follow each other on one file, until the versions between such
    /// steps fit their quota. An undo of a joined step goes back to the start of the first.
    pub(super) fn join_old_steps(&self, session: &mut dyn Session) -> Result<()> {
        let sql = "SELECT mount, call, path, state, step FROM steps ORDER BY call DESC";
        let mut quota = Quota::new(self);
        let mut files_with_last_step = HashSet::new();
        let mut later_steps: HashMap<_, StepRow> = HashMap::new();
        for row in session.query(sql, &[])? {
            let earlier = StepRow::read(row)?;
            let file = (earlier.mount, earlier.path.clone());
            let is_last_step = files_with_last_step.insert(file.clone());
            if is_last_step {
                // It is never joined, so that it can always be undone by itself.
                continue;
            }
            if let Some(later) = later_steps.get_mut(&file)
                && let Some(between) = earlier.version_handed_to(later)
                && !quota.admits(between)
            {
                later.take_in(&earlier, session)?;
            } else {
                later_steps.insert(file, earlier);
            }
        }
        Ok(())
    }
}

/// Whether the call `id` read, wrote or displaced a file.
pub(super) fn has_call(session: &mut dyn Session, id: &ResultId) -> Result<bool> {
    let sql = "SELECT 1 FROM calls WHERE id = ?1
        UNION ALL SELECT 1 FROM seen WHERE instr(seen, ?1) > 0";
    session.exists(sql, params![id])
}

/// Deletes the finished steps of the call `id`, and releases the texts that it showed or wrote.
/// The record of a read stays, or its reader's next write would seem to be built on a later one.
pub(super) fn purge(session: &mut dyn Session, id: &ResultId) -> Result<()> {
    let sql = format!("{SELECT_SEEN} WHERE instr(seen, ?1) > 0");
    for row in session.query(&sql, params![id])? {
        let mut row = SeenRow::read(row)?;
        for seen in &mut row.versions {
            if seen.receipts.contains(id) {
                seen.is_text_released = true;
            }
        }
        row.save(session)?;
    }

    let sql = "DELETE FROM steps
        WHERE state <> ?2 AND call = (SELECT sequence FROM calls WHERE id = ?1)";
    session.defer(sql, params![id, encode(&StepState::Planned)])
}

impl<'a> Quota<'a> {
    fn new(store: &'a Store) -> Self {
        Self {
            store,
            bytes_left: store.retention().max_store / CAP_DIVISOR,
            admitted: HashSet::new(),
        }
    }

    /// Makes room for a content, and says whether there was any.
    fn admits(&mut self, id: ContentId) -> bool {
        if self.admitted.contains(&id) {
            return true;
        }
        let bytes = self.store.bytes_of_large(&[id]);
        if bytes > self.bytes_left {
            return false;
        }
        self.bytes_left -= bytes;
        self.admitted.insert(id);
        true
    }
}

impl SeenRow {
    fn read(mut row: Row) -> Result<Self> {
        Ok(Self {
            mount: row.take()?,
            path: row.take()?,
            reader: row.take()?,
            versions: decode(row.take()?)?,
        })
    }

    fn save(&self, session: &mut dyn Session) -> Result<()> {
        let sql = "UPDATE seen SET seen = ?4 WHERE mount = ?1 AND path = ?2 AND reader = ?3";
        let versions = encode(&self.versions);
        session.defer(
            sql,
            params![self.mount, &self.path[..], &self.reader[..], versions],
        )
    }
}

impl StepRow {
    fn read(mut row: Row) -> Result<Self> {
        Ok(Self {
            mount: row.take()?,
            call: row.take()?,
            path: row.take()?,
            state: decode(row.take()?)?,
            step: decode(row.take()?)?,
        })
    }

    /// The version that this step wrote, if `later` overwrote it with nobody's change in between.
    fn version_handed_to(&self, later: &Self) -> Option<ContentId> {
        let are_done = self.state == StepState::Done && later.state == StepState::Done;
        let is_same_branch = self.step.branch == later.step.branch;
        let is_handed_on = self.step.disk.after == later.step.disk.before;
        let is_overwritten = later.step.disk.after.is_some();
        if are_done && is_same_branch && is_handed_on && is_overwritten {
            self.step.disk.after
        } else {
            None
        }
    }

    /// Makes this step start where `earlier` did, and deletes `earlier`.
    fn take_in(&mut self, earlier: &Self, session: &mut dyn Session) -> Result<()> {
        let step = &mut self.step;
        step.disk.before = earlier.step.disk.before;
        step.made_directories = earlier.step.made_directories;
        step.draft.before = Some(Draft {
            content: step.disk.after,
            base: step.disk.before,
            conflict: None,
        });

        let path = &self.path[..];
        let update = "UPDATE steps SET step = ?4 WHERE mount = ?1 AND call = ?2 AND path = ?3";
        session.defer(update, params![self.mount, self.call, path, encode(step)])?;
        let delete = "DELETE FROM steps WHERE mount = ?1 AND call = ?2 AND path = ?3";
        session.defer(delete, params![self.mount, earlier.call, path])
    }
}
