//! Carrying out steps on disk so that a crash at any point loses nothing.
//!
//! 1. The old and the new content are stored, and the step is written to the journal.
//! 2. The new content is written beside the file, under a spare name.
//! 3. The file is checked once more while new writers are made to wait, and the two are exchanged.
//! 4. The displaced file is checked. It goes back if it has changed or a writer has opened it.
//! 5. The spare is removed, the directory is synced, and the journal records how the step ended.
//!
//! This file has the first and the last stage, which serve all steps of a call at once. `apply` has
//! the stages between them, and `recover` finishes the work after a crash.

mod apply;
mod recover;

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::{AtomicUsize, Ordering};

pub(crate) use apply::StepError;
use apply::StepRunner;
use rayon::prelude::*;
use toolspool_records::drafts::{Call, Change, Draft, Entry, News, Shift, Step, StepState};

use crate::locked::LockedMount;
use crate::path::RelPath;
use crate::{DiskChanges, PathReason, Progress, Result};

impl LockedMount<'_> {
    /// Journals the planned `entries` in one commit with `changes`, and carries them out.
    ///
    /// Adds each step to `disk_changes`, and returns the steps that happened. An error means that
    /// disk is untouched.
    pub fn apply_steps(
        &self,
        entries: Vec<Entry>,
        changes: Vec<Change>,
        force: bool,
        disk_changes: &mut DiskChanges,
    ) -> Result<Vec<Entry>> {
        let mut rounds = into_rounds(entries).into_iter();
        let first = rounds.next().unwrap_or_default();
        let mut applied = self.apply_round(first, changes, force, disk_changes)?;
        for round in rounds {
            let paths: Vec<_> = round.iter().map(|entry| self.full_path_of(entry)).collect();
            match self.apply_round(round, Vec::new(), force, disk_changes) {
                Ok(entries) => applied.extend(entries),
                Err(error) => {
                    for path in paths {
                        disk_changes.skip(path, &error);
                    }
                }
            }
        }
        Ok(applied)
    }

    /// Journals steps that do not depend on each other, carries them out, and records their ends.
    fn apply_round(
        &self,
        mut entries: Vec<Entry>,
        mut changes: Vec<Change>,
        force: bool,
        disk_changes: &mut DiskChanges,
    ) -> Result<Vec<Entry>> {
        // Such a step must not be journaled, or recovery would take the twin for the new file.
        entries.retain(|entry| {
            let Some(twin) = self.twin_of(&path_of(entry)) else {
                return true;
            };
            disk_changes.skip(self.full_path_of(entry), self.explain_twin(&twin));
            false
        });
        changes.extend(entries.iter().map(journal_change));
        self.commit(&changes)?;
        self.workspace.report_progress(Progress::Journaled);

        let runner = StepRunner::new(self, force);
        let results = self.apply_in_parallel(&runner, &mut entries);
        for (entry, result) in entries.iter_mut().zip(results) {
            set_final_state(entry, result.is_ok());
            let path = self.full_path_of(entry);
            match result {
                Ok(()) => disk_changes.add(path, entry.step.disk),
                Err(error) => disk_changes.skip(path, error),
            }
        }

        if let Err(error) = self.record_finished(&entries) {
            let reason = format!("the next call will settle this one: {error}");
            let fault = PathReason::new(&self.mount.name, reason);
            disk_changes.faults.push(fault);
        }
        entries.retain(|entry| entry.state != StepState::Abandoned);
        Ok(entries)
    }

    /// The change that journals the discarding of a draft, so that an undo can bring it back.
    pub fn discard_change(
        &self,
        call: Call,
        path: &RelPath,
        discarded: Draft,
        replacement: Option<Draft>,
    ) -> Change {
        let step = Step {
            branch: self.branch.clone(),
            disk: Shift::default(),
            draft: Shift {
                before: Some(discarded),
                after: replacement,
            },
            mode: None,
            made_directories: 0,
            reverses: None,
        };
        Change::Journal(Box::new(Entry {
            call,
            path: path.to_vec(),
            state: StepState::Done,
            step,
        }))
    }

    /// The path of a step, as `NAME/relative`.
    pub fn full_path_of(&self, entry: &Entry) -> String {
        self.mount.full_path(&path_of(entry))
    }

    fn apply_in_parallel(
        &self,
        runner: &StepRunner,
        entries: &mut [Entry],
    ) -> Vec<Result<(), StepError>> {
        let total = entries.len();
        let finished = AtomicUsize::new(0);
        let apply = |entry: &mut Entry| {
            let result = runner.apply(entry);
            let done = finished.fetch_add(1, Ordering::Relaxed) + 1;
            self.workspace
                .report_progress(Progress::Landed { done, total });
            result
        };
        // One step is not worth starting the thread pool for.
        if total > 1 {
            entries.par_iter_mut().map(apply).collect()
        } else {
            entries.iter_mut().map(apply).collect()
        }
    }

    /// Records how steps ended. The directories are synced first, so that a draft is removed only
    /// once its file is durable.
    fn record_finished(&self, entries: &[Entry]) -> Result<()> {
        let mut changes = Vec::new();
        let mut directories = BTreeSet::new();
        for entry in entries {
            changes.push(journal_change(entry));
            if entry.state == StepState::Abandoned {
                continue;
            }
            let path = path_of(entry);
            let step = &entry.step;
            if touches_disk(step) {
                directories.extend(path.ancestors().take(1 + step.made_directories));
                changes.push(Change::Track {
                    path: path.to_vec(),
                    news: News::Written(step.disk.after),
                });
            }
            changes.extend(self.draft_changes_of(step, &path)?);
        }

        for directory in &directories {
            self.root
                .sync_directory(directory)
                .map_err(|cause| self.mount.unreadable(directory, cause))?;
        }
        self.commit(&changes)
    }

    /// What a finished step does to the draft of its path. A draft that is no longer the one that
    /// the step expected is left alone.
    fn draft_changes_of(&self, step: &Step, path: &RelPath) -> Result<Vec<Change>> {
        if self.mount.ledger.draft(&step.branch, path)? != step.draft.before {
            return Ok(Vec::new());
        }
        match (step.draft.before, step.draft.after) {
            (None, None) => Ok(Vec::new()),
            (Some(written), None) => self.changes_to_end_draft(&step.branch, path, written),
            (_, Some(restored)) => {
                self.changes_to_set_draft(&step.branch, path, Some(restored), |seen| {
                    if seen.content == restored.content {
                        seen.base = restored.base;
                    }
                })
            }
        }
    }
}

/// Divides steps so that no round has two paths which a disk might take for the same. A deletion
/// comes first, which makes room for a name that differs only in case.
fn into_rounds(entries: Vec<Entry>) -> Vec<Vec<Entry>> {
    let (deletions, others): (Vec<_>, Vec<_>) = entries
        .into_iter()
        .partition(|entry| entry.step.disk.after.is_none());
    let mut rounds: Vec<Vec<Entry>> = Vec::new();
    let mut next_rounds = HashMap::new();
    for entry in deletions.into_iter().chain(others) {
        let round = next_rounds.entry(path_of(&entry).folded()).or_insert(0);
        if *round == rounds.len() {
            rounds.push(Vec::new());
        }
        rounds[*round].push(entry);
        *round += 1;
    }
    for round in &mut rounds {
        round.sort_by(|one, other| one.path.cmp(&other.path));
    }
    rounds
}

/// Whether a step concerns a file on disk. Any other step only discards or restores a draft.
pub(crate) fn touches_disk(step: &Step) -> bool {
    step.disk != Shift::default()
}

pub(crate) fn path_of(entry: &Entry) -> RelPath {
    RelPath::from_bytes(&*entry.path)
}

fn journal_change(entry: &Entry) -> Change {
    Change::Journal(Box::new(entry.clone()))
}

fn set_final_state(entry: &mut Entry, happened: bool) {
    entry.state = if !happened {
        StepState::Abandoned
    } else if entry.step.reverses.is_some() {
        // An undo cannot itself be undone.
        StepState::Closed
    } else {
        StepState::Done
    };
}
