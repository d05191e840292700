//! Carrying out steps on disk so that a crash at any point loses nothing.
//!
//! 1. Both contents are stored, and the step is journaled.
//! 2. The new content is written beside the file, under a spare name.
//! 3. The file is checked once more, with new writers kept waiting, and the two are exchanged.
//! 4. The displaced file is checked, and goes back if it is another by now or a writer has come for it.
//! 5. The spare is removed, the directory is synced, and the ledger is told.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;
use toolspool_records::drafts::{Change, ContentId, Entry, News, Shift, StepState, Version};

use crate::disk::{Found, Swap, Writers};
use crate::mount::Access;
use crate::path::RelPath;
use crate::reply::{Remark, Reply};
use crate::visit::Visit;
use crate::{Progress, Result};

pub(crate) const CHANGED: &str = "it changed on disk during the call";
pub(crate) const HELD_OPEN: &str =
    "another process holds it open for writing, and its later writes would be lost";

/// What came of some steps.
#[derive(Default)]
pub(crate) struct Outcome {
    pub deleted: Vec<String>,
    pub overwritten: Vec<String>,
    pub created: Vec<String>,
    /// Those among the overwritten that kept disk's changes.
    pub merged: Vec<String>,
    pub skipped: Vec<Remark>,
    /// What went wrong after disk had changed.
    pub faults: Vec<Remark>,
}

/// Why a step did not happen.
#[derive(Debug, thiserror::Error)]
enum Hindrance {
    #[error("{CHANGED}")]
    Changed,
    #[error("{HELD_OPEN}")]
    HeldOpen,
    #[error("{CHANGED}, and another write missed it by a moment: that one is in {}", .0.display())]
    Crossed(PathBuf),
    #[error(transparent)]
    Disk(#[from] io::Error),
    #[error(transparent)]
    Store(#[from] toolspool_store::Error),
}

/// The steps of one call on their way to disk.
struct Landing<'a> {
    visit: &'a Visit<'a>,
    /// Displace whatever is there, once it is stored.
    force: bool,
    writers: Writers,
}

impl Outcome {
    pub fn count(&mut self, path: String, disk: Shift<Version>) {
        match disk {
            Shift {
                before: Some(_),
                after: None,
            } => self.deleted.push(path),
            Shift {
                before: Some(_),
                after: Some(_),
            } => self.overwritten.push(path),
            Shift {
                before: None,
                after: Some(_),
            } => self.created.push(path),
            Shift {
                before: None,
                after: None,
            } => {}
        }
    }

    /// Losses come first, here and in the kept fields.
    pub fn list(&self, reply: &mut Reply) {
        reply.keep(&["deleted", "overwritten", "created"]);
        reply.list("deleted", &self.deleted);
        reply.list("overwritten", &self.overwritten);
        reply.list("merged", &self.merged);
        reply.list("skipped", &self.skipped);
        reply.list("faults", &self.faults);
        reply.list("created", &self.created);
    }

    pub fn changed_disk(&self) -> bool {
        !(self.deleted.is_empty() && self.overwritten.is_empty() && self.created.is_empty())
    }
}

impl Visit<'_> {
    /// Journals planned steps along with other changes, and carries them out. An error means that disk is untouched.
    /// Returns the steps that happened.
    pub fn land(
        &self,
        mut entries: Vec<Entry>,
        mut changes: Vec<Change>,
        force: bool,
        outcome: &mut Outcome,
    ) -> Result<Vec<Entry>> {
        changes.extend(
            entries
                .iter()
                .cloned()
                .map(|entry| Change::Journal(entry.into())),
        );
        self.commit(&changes)?;
        let landing = Landing {
            visit: self,
            force,
            writers: Writers::default(),
        };
        let (done, total) = (AtomicUsize::new(0), entries.len());
        self.workspace.tell(Progress::Journaled);
        let land = |entry: &mut Entry| {
            let landed = landing.land(entry);
            self.workspace.tell(Progress::Landed {
                done: done.fetch_add(1, Ordering::Relaxed) + 1,
                total,
            });
            landed
        };
        let results: Vec<_> = if total > 1 {
            entries.par_iter_mut().map(land).collect()
        } else {
            entries.iter_mut().map(land).collect()
        };
        for (entry, result) in entries.iter_mut().zip(results) {
            let path = self.mount.spell(&RelPath::known(&*entry.path));
            conclude(entry, result.is_ok());
            match result {
                Ok(()) => outcome.count(path, entry.step.disk),
                Err(hindrance) => outcome.skipped.push(Remark::new(path, hindrance)),
            }
        }
        if let Err(error) = self.settle(&entries) {
            outcome.faults.push(Remark::new(
                &self.mount.name,
                format!("the next call will settle this one: {error}"),
            ));
        }
        entries.retain(|entry| entry.state != StepState::Abandoned);
        Ok(entries)
    }

    /// Finds out from disk how far an interrupted call came, and has the next answer say so.
    pub fn recover(&self) -> Result<()> {
        let mut entries = if self.mount.access == Access::ReadOnly {
            Vec::new()
        } else {
            self.mount.ledger.unsettled()?
        };
        let landing = Landing {
            visit: self,
            force: false,
            writers: Writers::default(),
        };
        let mut remarks = Vec::new();
        for entry in &mut entries {
            let landed = landing.has_landed(entry);
            conclude(entry, matches!(landed, Ok(true)));
            let fate = match (landed, entry.step.disk) {
                (Ok(true), Shift { after: None, .. }) => "had deleted it".into(),
                (Ok(true), Shift { before: None, .. }) => "had created it".into(),
                (Ok(true), _) => "had overwritten it".into(),
                (Ok(false), _) => "its change is not on disk; call it again".into(),
                (Err(cause), _) => format!("what it did cannot be seen: {cause}"),
            };
            let reason = format!(
                "{} {} was interrupted, and {fate}",
                entry.call.verb, entry.call.id
            );
            remarks.push(Remark::new(
                self.mount.spell(&RelPath::known(&*entry.path)),
                reason,
            ));
        }
        self.settle(&entries)?;
        self.workspace.interrupted().extend(remarks);
        Ok(())
    }

    /// Puts on record how steps ended. A draft is let go only once its file is durable.
    fn settle(&self, entries: &[Entry]) -> Result<()> {
        let (mut changes, mut directories) = (Vec::new(), BTreeSet::new());
        for entry in entries {
            changes.push(Change::Journal(entry.clone().into()));
            if entry.state == StepState::Abandoned {
                continue;
            }
            let (path, step) = (RelPath::known(&*entry.path), &entry.step);
            if step.disk != Shift::default() {
                directories.extend(path.ancestors().take(1 + step.made_directories));
                changes.push(Change::Track {
                    path: path.to_vec(),
                    news: News::Written(step.disk.after),
                });
            }
            if self.mount.ledger.draft(&step.branch, &path)? != step.draft.before {
                continue;
            }
            changes.extend(match (step.draft.before, step.draft.after) {
                (Some(draft), None) => self.draft_reached_disk(&step.branch, &path, draft)?,
                (_, Some(draft)) => {
                    self.replace_draft(&step.branch, &path, Some(draft), |seen| {
                        if seen.content == draft.content {
                            seen.base = draft.base;
                        }
                    })?
                }
                (None, None) => Vec::new(),
            });
        }
        for directory in &directories {
            self.root
                .sync_directory(directory)
                .map_err(self.mount.unseen(directory))?;
        }
        self.commit(&changes)
    }
}

fn conclude(entry: &mut Entry, happened: bool) {
    entry.state = match (happened, &entry.step.reverses) {
        (false, _) => StepState::Abandoned,
        (true, None) => StepState::Done,
        (true, Some(_)) => StepState::Closed,
    };
}

impl Landing<'_> {
    fn land(&self, entry: &mut Entry) -> Result<(), Hindrance> {
        let Shift { before, after } = entry.step.disk;
        if before == after {
            return Ok(());
        }
        let workspace = self.visit.workspace;
        let swap = Swap::at(
            &self.visit.root,
            &RelPath::known(&*entry.path),
            &entry.call.id,
            before.is_none(),
        )?;
        entry.step.made_directories = swap.made_directories;
        let attempt = || {
            if let Some(content) = after {
                swap.stage(
                    workspace.store.open_content(content)?,
                    content,
                    entry.step.mode,
                )?;
            }
            workspace.tell(Progress::Staged);
            let checked = self.check(swap.file()?, before)?;
            workspace.tell(Progress::Checked);
            match (before, after) {
                (None, _) => swap.move_in()?,
                (_, None) => swap.move_out()?,
                _ => swap.exchange()?,
            }
            workspace.tell(Progress::Swapped);
            Ok(checked)
        };
        let checked = attempt().inspect_err(|_: &Hindrance| drop(swap.remove_spare()))?;

        let Err(hindrance) = self.check_displaced(&swap, entry) else {
            // The step has happened, whether or not its spare goes.
            let _ = swap.remove_spare();
            return Ok(());
        };
        if (if after.is_some() {
            swap.exchange()
        } else {
            swap.move_in()
        })
        .is_err()
        {
            // The step stands, then. The spare stays unless its content is safe.
            let _ = self
                .keep_spare(&swap, entry, |disk| &mut disk.before)
                .map(|()| swap.remove_spare());
            return Ok(());
        }
        drop(checked);
        // Someone may have written to the new file in its moment under the real name.
        let _ = self
            .keep_spare(&swap, entry, |disk| &mut disk.after)
            .map(|()| swap.remove_spare());
        let crossed = entry
            .step
            .disk
            .after
            .filter(|_| entry.step.disk.after != after);
        Err(crossed.map_or(hindrance, |content| {
            Hindrance::Crossed(workspace.store.path_of_content(content))
        }))
    }

    /// Returns the file, which keeps writers waiting while it is open.
    fn check(&self, found: Found, expected: Version) -> Result<Option<File>, Hindrance> {
        match (found, expected) {
            (Found::Nothing, None) => Ok(None),
            (Found::File(_), Some(_)) if self.force => Ok(None),
            (Found::File(file), Some(_)) if self.writers.hold(&file) => Err(Hindrance::HeldOpen),
            (Found::File(file), Some(id)) if ContentId::of_stream(&file)? == id => Ok(Some(file)),
            _ => Err(Hindrance::Changed),
        }
    }

    /// This must be quick to object: until the file goes back, a writer finds the new one under its name.
    fn check_displaced(&self, swap: &Swap, entry: &mut Entry) -> Result<(), Hindrance> {
        match swap.spare()? {
            Found::Nothing => Ok(()),
            Found::File(_) if self.force => self.keep_spare(swap, entry, |disk| &mut disk.before),
            Found::File(file) if self.writers.have_come_for(&file) => Err(Hindrance::Changed),
            Found::File(file) if Some(ContentId::of_stream(&file)?) == entry.step.disk.before => {
                Ok(())
            }
            _ => Err(Hindrance::Changed),
        }
    }

    /// If the spare is not what one side of the step says, stores it and corrects the journal.
    fn keep_spare(
        &self,
        swap: &Swap,
        entry: &mut Entry,
        side: fn(&mut Shift<Version>) -> &mut Version,
    ) -> Result<(), Hindrance> {
        let Found::File(mut spare) = swap.spare()? else {
            return Ok(());
        };
        let side = side(&mut entry.step.disk);
        if Some(ContentId::of_stream(&spare)?) != *side {
            spare.rewind()?;
            *side = Some(self.visit.workspace.store.put_content_from(spare)?);
            let change = Change::Journal(entry.clone().into());
            self.visit
                .mount
                .ledger
                .commit(&[change], toolspool_records::Durability::Synced)?;
        }
        Ok(())
    }

    /// Also clears the step's spare away.
    fn has_landed(&self, entry: &mut Entry) -> Result<bool, Hindrance> {
        let Shift { before, after } = entry.step.disk;
        if before == after {
            return Ok(true);
        }
        let swap = match Swap::at(
            &self.visit.root,
            &RelPath::known(&*entry.path),
            &entry.call.id,
            false,
        ) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(after.is_none()),
            opened => opened?,
        };
        let now = match swap.file()? {
            Found::File(file) => Some(ContentId::of_stream(file)?),
            Found::Nothing | Found::Obstacle(_) => None,
        };
        let displaced = match swap.spare()? {
            Found::File(spare) if before.is_some() && now != before => {
                now == after || !self.is_staged(spare, after)?
            }
            _ => false,
        };
        if displaced {
            self.keep_spare(&swap, entry, |disk| &mut disk.before)?;
        }
        swap.remove_spare()?;
        Ok(displaced || now == after)
    }

    /// Whether a spare is the new content, or as much of it as was written.
    fn is_staged(&self, spare: File, after: Version) -> Result<bool, Hindrance> {
        let Some(after) = after else { return Ok(false) };
        let written = self
            .visit
            .workspace
            .store
            .open_content(after)?
            .take(spare.metadata()?.len());
        Ok(ContentId::of_stream(written)? == ContentId::of_stream(spare)?)
    }
}
