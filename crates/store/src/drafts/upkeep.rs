//! Retention and verification of the workspace's records. A shared store has no such records.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};

use serde::de::DeserializeOwned;
use toolspool_records::drafts::{ContentId, Draft, Seen, Step};
use toolspool_records::{Durability, ResultId, now_ms};

use super::json::decode;
use super::{history, journal, layers};
use crate::error::{FileContext, Result};
use crate::files::{self, if_present};
use crate::ledger::value::params;
use crate::store::Store;

/// A routine sweep has a cutoff that is days old. A cutoff that is younger than this comes from
/// someone who wants the history gone now, as in a purge.
const MAX_URGENT_CUTOFF_AGE_MS: u64 = 60_000;

const SELECT_DRAFTS: &str = "SELECT draft FROM drafts WHERE draft IS NOT NULL";
const SELECT_STEPS: &str = "SELECT step FROM steps";
const SELECT_SEEN: &str = "SELECT seen FROM seen";

impl Store {
    /// Forgets the calls and the reads up to `cutoff_ms`, and removes the contents that no record
    /// names any more. Drafts never expire.
    pub(crate) fn expire_workspace_history(&self, cutoff_ms: u64) -> Result<()> {
        if self.is_shared() {
            return Ok(());
        }
        let path = self.layout.contents();
        let Some(directory) = if_present(File::open(&path)).context("open", &path)? else {
            return Ok(());
        };

        // A call in progress holds a shared lock on the directory, because it has contents that no
        // record names yet. A routine sweep runs inside an unrelated call, and must not delay that
        // call, so it leaves the work to the next sweep.
        let is_urgent = cutoff_ms + MAX_URGENT_CUTOFF_AGE_MS > now_ms();
        if is_urgent {
            directory.lock().context("lock", &path)?;
        } else if directory.try_lock().is_err() {
            return Ok(());
        }

        self.ledger.transaction(Durability::Synced, |session| {
            session.defer("DELETE FROM seen WHERE used_ms <= ?1", params![cutoff_ms])?;
            self.release_old_reads(session)?;
            self.join_old_steps(session)?;
            journal::expire(session, cutoff_ms)?;
            layers::flatten(session)
        })?;
        self.remove_unnamed_contents()
    }

    /// Removes the copies of files that the workspace made for the call `id`, unless a draft or
    /// another call needs them too.
    pub(crate) fn purge_workspace_history_of(&self, id: &ResultId) -> Result<()> {
        if self.is_shared()
            || !self
                .ledger
                .session(|session| history::has_call(session, id))?
        {
            return Ok(());
        }
        let path = self.layout.contents();
        let directory = File::open(&path).context("lock", &path)?;
        directory.lock().context("lock", &path)?;
        self.ledger
            .transaction(Durability::Synced, |session| history::purge(session, id))?;
        self.remove_unnamed_contents()
    }

    /// The caller must hold the exclusive lock on the directory of contents.
    fn remove_unnamed_contents(&self) -> Result<()> {
        let mut named = HashSet::new();
        for draft in self.decode_all::<Draft>(SELECT_DRAFTS)? {
            named.extend(draft.contents());
        }
        for step in self.decode_all::<Step>(SELECT_STEPS)? {
            named.extend(step.contents());
        }
        for versions in self.decode_all::<Vec<Seen>>(SELECT_SEEN)? {
            named.extend(versions.iter().flat_map(Seen::contents));
        }

        let directory = self.layout.contents();
        for entry in fs::read_dir(&directory)
            .context("list", &directory)?
            .flatten()
        {
            let id = entry.file_name().to_str().and_then(ContentId::parse);
            let is_named = id.is_some_and(|id| named.contains(&id));
            if !is_named {
                files::remove_file(&entry.path())?;
            }
        }
        Ok(())
    }

    /// One line for each content that a draft or a step needs, and that is missing or damaged.
    pub(crate) fn workspace_problems(&self) -> Result<Vec<String>> {
        if self.is_shared() {
            return Ok(Vec::new());
        }
        let _hold = if self.layout.contents().exists() {
            Some(self.hold_contents()?)
        } else {
            None
        };

        let mut needed = BTreeSet::new();
        for draft in self.decode_all::<Draft>(SELECT_DRAFTS)? {
            needed.extend(draft.content);
        }
        for step in self.decode_all::<Step>(SELECT_STEPS)? {
            needed.extend(step.required_contents());
        }

        let mut problems = Vec::new();
        for id in needed {
            if !self.has_intact_content(id) {
                let path = self.path_of_content(id);
                problems.push(format!(
                    "workspace: {} is missing or damaged",
                    path.display()
                ));
            }
        }
        Ok(problems)
    }

    /// Runs a query whose one column is JSON, and decodes every row.
    fn decode_all<T: DeserializeOwned>(&self, sql: &str) -> Result<Vec<T>> {
        self.ledger.rows(sql, &[], |mut row| decode(row.take()?))
    }
}
