//! Finding out from disk how far a call came before a crash interrupted it.

use std::fs::File;
use std::io::{ErrorKind, Read};

use toolspool_records::drafts::{ContentId, Entry, Shift, Version};

use super::apply::{SpareHolds, StepError};
use super::set_final_state;
use crate::disk::Found;
use crate::locked::LockedMount;
use crate::{Access, PathReason, Result};

impl LockedMount<'_> {
    /// Records how each step that a crash left open has ended, and queues the steps for the next
    /// answer.
    pub fn recover(&self) -> Result<()> {
        // Recovery removes spares, so a read-only mount leaves it to a workspace that may write.
        if self.mount.access == Access::ReadOnly {
            return Ok(());
        }
        let mut entries = self.mount.ledger.unsettled()?;
        let mut interrupted = Vec::new();
        for entry in &mut entries {
            let happened = self.recover_step(entry);
            set_final_state(entry, matches!(happened, Ok(true)));
            let reason = describe_interruption(entry, happened);
            interrupted.push(PathReason::new(self.full_path_of(entry), reason));
        }
        self.record_finished(&entries)?;
        self.workspace.add_interrupted(interrupted);
        Ok(())
    }

    /// Removes a step's spare, and says whether the step has happened.
    fn recover_step(&self, entry: &mut Entry) -> Result<bool, StepError> {
        let Shift { before, after } = entry.step.disk;
        if before == after {
            return Ok(true);
        }
        let swap = match self.open_swap(entry, false) {
            Ok(swap) => swap,
            // The file's directory is gone, so there is no file.
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(after.is_none()),
            Err(error) => return Err(error.into()),
        };
        let on_disk = match swap.file()? {
            Found::File(file) => Some(ContentId::of_stream(file)?),
            Found::Nothing | Found::Obstacle(_) => None,
        };

        // A spare holds the new content before the swap, and the displaced file after it.
        let may_be_swapped = before.is_some() && on_disk != before;
        let spare_is_displaced = match swap.spare()? {
            Found::File(spare) if may_be_swapped => {
                on_disk == after || !self.is_staged(spare, after)?
            }
            _ => false,
        };
        if spare_is_displaced {
            self.store_spare(&swap, entry, SpareHolds::OldContent)?;
        }
        swap.remove_spare()?;
        Ok(spare_is_displaced || on_disk == after)
    }

    /// Whether a spare holds the new content, or as much of it as was written before the crash.
    fn is_staged(&self, spare: File, new_content: Version) -> Result<bool, StepError> {
        let Some(id) = new_content else {
            return Ok(false);
        };
        let content = self.workspace.store.open_content(id)?;
        let written_part = content.take(spare.metadata()?.len());
        Ok(ContentId::of_stream(written_part)? == ContentId::of_stream(spare)?)
    }
}

fn describe_interruption(entry: &Entry, happened: Result<bool, StepError>) -> String {
    let disk = entry.step.disk;
    let effect = match happened {
        Ok(true) if disk.after.is_none() => "had deleted it".into(),
        Ok(true) if disk.before.is_none() => "had created it".into(),
        Ok(true) => "had overwritten it".into(),
        Ok(false) => "its change is not on disk; call it again".into(),
        Err(cause) => format!("what it did cannot be seen: {cause}"),
    };
    let call = &entry.call;
    format!("{} {} was interrupted, and {effect}", call.verb, call.id)
}
