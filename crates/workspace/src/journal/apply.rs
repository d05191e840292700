//! Carrying out one journaled step on its file, while other programs may be writing to that file.

use std::fs::File;
use std::io::{self, Seek};
use std::path::PathBuf;

use toolspool_records::Durability;
use toolspool_records::drafts::{ContentId, Entry, Shift, Step, Version};

use super::{journal_change, path_of};
use crate::Progress;
use crate::disk::{Found, Swap, Writers};
use crate::locked::LockedMount;

const CHANGED: &str = "it changed on disk during the call";

/// Why a step did not happen.
#[derive(Debug, thiserror::Error)]
pub(crate) enum StepError {
    #[error("{CHANGED}")]
    Changed,
    #[error("another process holds it open for writing, and its later writes would be lost")]
    HeldOpen,
    /// Someone wrote to the new file before it was swapped back. This file of the store has what
    /// they wrote.
    #[error("{CHANGED}, and another write missed it by a moment: that one is in {}", .0.display())]
    MissedWrite(PathBuf),
    #[error(transparent)]
    Disk(#[from] io::Error),
    #[error(transparent)]
    Store(#[from] toolspool_store::Error),
}

/// Carries out the steps of one call in one mount.
pub(super) struct StepRunner<'a> {
    locked: &'a LockedMount<'a>,
    /// Whether to replace a file even if it has changed or is held open. It is still stored first.
    force: bool,
    writers: Writers,
}

/// Which of a step's two contents the spare is supposed to hold.
#[derive(Clone, Copy)]
pub(super) enum SpareHolds {
    OldContent,
    NewContent,
}

impl<'a> StepRunner<'a> {
    pub fn new(locked: &'a LockedMount<'a>, force: bool) -> Self {
        Self {
            locked,
            force,
            writers: Writers::default(),
        }
    }

    /// Carries out a step, and corrects `entry` where disk turns out to differ from the plan.
    pub fn apply(&self, entry: &mut Entry) -> Result<(), StepError> {
        let Shift { before, after } = entry.step.disk;
        if before == after {
            return Ok(());
        }
        let is_new_file = before.is_none();
        let swap = self.locked.open_swap(entry, is_new_file)?;
        entry.step.made_directories = swap.made_directories;

        let leased_file = match self.stage_and_swap(&swap, &entry.step) {
            Ok(leased_file) => leased_file,
            Err(error) => {
                let _ = swap.remove_spare();
                return Err(error);
            }
        };
        if let Err(error) = self.check_displaced(&swap, entry) {
            return self.swap_back(&swap, entry, leased_file, error);
        }
        // The step has happened, even if its spare cannot be removed.
        let _ = swap.remove_spare();
        Ok(())
    }

    /// Puts the new content in the file's place. Returns the old file, whose lease makes new
    /// writers wait for as long as it stays open.
    fn stage_and_swap(&self, swap: &Swap, step: &Step) -> Result<Option<File>, StepError> {
        let workspace = self.locked.workspace;
        if let Some(id) = step.disk.after {
            let content = workspace.store.open_content(id)?;
            swap.stage(content, id, step.mode)?;
        }
        workspace.report_progress(Progress::Staged);

        let leased_file = self.check_and_lease(swap.file()?, step.disk.before)?;
        workspace.report_progress(Progress::Checked);

        match (step.disk.before, step.disk.after) {
            (None, _) => swap.move_in()?,
            (_, None) => swap.move_out()?,
            _ => swap.exchange()?,
        }
        workspace.report_progress(Progress::Swapped);
        Ok(leased_file)
    }

    /// Checks that the file is the `expected` version and has no writer. Returns the file if it was
    /// leased for that check.
    fn check_and_lease(&self, found: Found, expected: Version) -> Result<Option<File>, StepError> {
        let (file, expected) = match (found, expected) {
            (Found::Nothing, None) => return Ok(None),
            (Found::File(file), Some(expected)) => (file, expected),
            _ => return Err(StepError::Changed),
        };
        if self.force {
            return Ok(None);
        }
        if self.writers.hold_open(&file) {
            return Err(StepError::HeldOpen);
        }
        if ContentId::of_stream(&file)? != expected {
            return Err(StepError::Changed);
        }
        Ok(Some(file))
    }

    /// Checks that the displaced file is still the one that was stored.
    ///
    /// This must fail quickly. Until the displaced file is swapped back, a writer that opens the
    /// path gets the new file.
    fn check_displaced(&self, swap: &Swap, entry: &mut Entry) -> Result<(), StepError> {
        let displaced = match swap.spare()? {
            Found::Nothing => return Ok(()),
            Found::Obstacle(_) => return Err(StepError::Changed),
            Found::File(file) => file,
        };
        if self.force {
            return self.locked.store_spare(swap, entry, SpareHolds::OldContent);
        }
        if self.writers.block_lease(&displaced) {
            return Err(StepError::Changed);
        }
        if Some(ContentId::of_stream(&displaced)?) != entry.step.disk.before {
            return Err(StepError::Changed);
        }
        Ok(())
    }

    /// Gives the displaced file its name back, after its check has failed with `error`. If that is
    /// impossible, the step counts as done.
    fn swap_back(
        &self,
        swap: &Swap,
        entry: &mut Entry,
        leased_file: Option<File>,
        error: StepError,
    ) -> Result<(), StepError> {
        let planned = entry.step.disk.after;
        let swapped_back = match planned {
            Some(_) => swap.exchange(),
            None => swap.move_in(),
        };
        if swapped_back.is_err() {
            self.store_and_remove_spare(swap, entry, SpareHolds::OldContent);
            return Ok(());
        }
        drop(leased_file);

        // Someone may have written to the new file in the moment when it had the real name.
        self.store_and_remove_spare(swap, entry, SpareHolds::NewContent);
        if let Some(written) = entry.step.disk.after
            && Some(written) != planned
        {
            let stored_at = self.locked.workspace.store.path_of_content(written);
            return Err(StepError::MissedWrite(stored_at));
        }
        Err(error)
    }

    /// Removes the spare, unless its content cannot be stored first.
    fn store_and_remove_spare(&self, swap: &Swap, entry: &mut Entry, holds: SpareHolds) {
        if self.locked.store_spare(swap, entry, holds).is_ok() {
            let _ = swap.remove_spare();
        }
    }
}

impl LockedMount<'_> {
    pub(super) fn open_swap(&self, entry: &Entry, make_directories: bool) -> io::Result<Swap> {
        let path = path_of(entry);
        Swap::open(&self.root, &path, &entry.call.id, make_directories)
    }

    /// Stores the spare and corrects the journal, if the spare has another content than the step
    /// says.
    pub(super) fn store_spare(
        &self,
        swap: &Swap,
        entry: &mut Entry,
        holds: SpareHolds,
    ) -> Result<(), StepError> {
        let Found::File(mut spare) = swap.spare()? else {
            return Ok(());
        };
        let journaled = match holds {
            SpareHolds::OldContent => &mut entry.step.disk.before,
            SpareHolds::NewContent => &mut entry.step.disk.after,
        };
        if Some(ContentId::of_stream(&spare)?) == *journaled {
            return Ok(());
        }
        spare.rewind()?;
        *journaled = Some(self.workspace.store.put_content_from(spare)?);
        let change = journal_change(entry);
        Ok(self.mount.ledger.commit(&[change], Durability::Synced)?)
    }
}
