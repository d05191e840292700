//! `undo` and `log`.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::time::{Duration, SystemTime};

use toolspool_records::ResultId;
use toolspool_records::drafts::{Call, Entry, Shift, Step, StepState, Version};
use toolspool_results::Answer;

use super::materialize::Tally;
use crate::disk::Found;
use crate::path::RelPath;
use crate::reply::Reply;
use crate::visit::{Terms, Visit};
use crate::{Error, Result, Workspace};

impl Workspace {
    /// Reverses a call that changed disk or discarded a draft: the one with this id, or else the last. A file that has
    /// changed again since is left as it is.
    pub fn undo(&self, call: Option<&ResultId>) -> Result<Answer> {
        let mut last = None;
        for mount in self.mounts.iter() {
            // The last call may be one that was interrupted.
            match Visit::start(self, mount, Terms::default()) {
                Err(error) if !error.is_unavailable() => return Err(error),
                _ => last = last.max(mount.ledger.last_undoable()?),
            }
        }
        let target = call
            .cloned()
            .or(last.map(|(_, id)| id))
            .ok_or(Error::NothingToUndo)?;
        let (mut reply, mut tally, mut drafts) = (
            Reply::new(self, "undo", Some(target.as_str())),
            Tally::default(),
            Vec::new(),
        );
        for mount in self.mounts.iter() {
            let mut undo = || {
                let has_steps = mount
                    .ledger
                    .steps_of(&target)?
                    .iter()
                    .any(|entry| entry.state == StepState::Done);
                let visit = has_steps
                    .then(|| Visit::start(self, mount, Terms::default()))
                    .transpose()?;
                visit.map_or(Ok(Vec::new()), |visit| {
                    visit.undo(&target, &reply.call(), &mut tally)
                })
            };
            match undo() {
                Ok(restored) => drafts.extend(restored),
                Err(error) => tally.skip(&mount.name, error),
            }
        }
        if drafts.is_empty() && !tally.done.changed_disk() {
            let reasons: Vec<_> = tally.done.skipped.iter().map(ToString::to_string).collect();
            let reasons = if reasons.is_empty() {
                "it has nothing left to undo in these mounts".into()
            } else {
                reasons.join("; ")
            };
            return Err(Error::NotUndone {
                call: target.to_string(),
                reasons,
            });
        }
        reply.fact("undone", target.as_str());
        if tally.done.changed_disk() && !drafts.is_empty() {
            reply.say(
                "the drafts are back too: materialize writes them again, and sync with a path and discard drops them",
            );
        }
        tally.done.list(&mut reply);
        reply.list("drafts_restored", &drafts);
        Ok(reply.report())
    }

    /// The last calls that changed disk or discarded a draft, newest first, and where what they displaced is kept.
    pub fn log(&self, most: u32) -> Result<Answer> {
        let mut entries = Vec::new();
        for mount in self.mounts.iter() {
            // The journal of an unavailable mount is still worth reading.
            drop(Visit::start(self, mount, Terms::default()));
            entries.extend(
                mount
                    .ledger
                    .recent_steps(most)?
                    .into_iter()
                    .map(|entry| (mount, entry)),
            );
        }
        entries.sort_by_key(|(_, entry)| std::cmp::Reverse(entry.call.at_ms));
        let (mut text, mut calls) = (String::new(), 0);
        for steps in entries
            .chunk_by(|(_, one), (_, other)| one.call.id == other.call.id)
            .take(most as usize)
        {
            let Call { id, verb, at_ms } = &steps[0].1.call;
            let at = humantime::format_rfc3339_seconds(
                SystemTime::UNIX_EPOCH + Duration::from_millis(*at_ms),
            );
            calls += 1;
            let _ = writeln!(
                text,
                "{at} {verb} id={id} branch={}",
                steps[0].1.step.branch
            );
            for (mount, entry) in steps {
                let _ = writeln!(
                    text,
                    "  {}",
                    self.describe(&mount.spell(&RelPath::known(&*entry.path)), entry)
                );
            }
        }
        let mut reply = Reply::new(self, "workspace_log", None);
        reply.receipt.more.insert("calls".into(), calls.into());
        Ok(reply.show(text.as_bytes()))
    }

    fn describe(&self, path: &str, Entry { state, step, .. }: &Entry) -> String {
        let (act, displaced) = match step.disk {
            Shift {
                before: None,
                after: None,
            } if step.reverses.is_some() => ("restored the draft of", None),
            Shift {
                before: None,
                after: None,
            } => (
                "discarded the draft of",
                step.draft.before.and_then(|draft| draft.content),
            ),
            Shift { before: None, .. } => ("created", None),
            Shift {
                before,
                after: None,
            } => ("deleted", before),
            Shift { before, .. } => ("overwrote", before),
        };
        let state = match state {
            StepState::Planned => " (interrupted)",
            StepState::Abandoned => " (not done)",
            StepState::Closed if step.reverses.is_none() => " (undone)",
            StepState::Done | StepState::Closed => "",
        };
        format!("{act} {path}{state}{}", self.kept_as(displaced))
    }

    fn kept_as(&self, displaced: Version) -> String {
        let kept_as = |id| {
            format!(
                "; the earlier content is in {}",
                self.store.path_of_content(id).display()
            )
        };
        displaced.map(kept_as).unwrap_or_default()
    }
}

impl Visit<'_> {
    /// Returns the paths whose drafts are back.
    fn undo(&self, target: &ResultId, call: &Call, tally: &mut Tally) -> Result<Vec<String>> {
        let (mut entries, mut made, mut restored) = (Vec::new(), Vec::new(), Vec::new());
        for Entry { path, step, .. } in self
            .mount
            .ledger
            .steps_of(target)?
            .into_iter()
            .filter(|entry| entry.state == StepState::Done)
        {
            let path = RelPath::known(path);
            let displaced = step
                .disk
                .before
                .or(step.draft.before.and_then(|draft| draft.content));
            let is_draft_as_left =
                self.mount.ledger.draft(&step.branch, &path)? == step.draft.after;
            if let Some(reason) = self.objection_to_undo(&path, &step, is_draft_as_left) {
                tally.skip(
                    &self.mount.spell(&path),
                    reason + &self.workspace.kept_as(displaced),
                );
                continue;
            }
            made.extend(path.ancestors().take(step.made_directories));
            restored.extend(is_draft_as_left.then(|| path.to_vec()));
            let (disk, draft) = (
                Shift {
                    before: step.disk.after,
                    after: step.disk.before,
                },
                step.draft,
            );
            let draft = Shift {
                before: draft.after,
                after: draft.before,
            };
            let step = Step {
                disk,
                draft,
                made_directories: 0,
                reverses: Some(target.clone()),
                ..step
            };
            entries.push(Entry {
                call: call.clone(),
                path: path.to_vec(),
                state: StepState::Planned,
                step,
            });
        }
        let landed = self.land(entries, Vec::new(), false, &mut tally.done)?;
        for directory in made.into_iter().collect::<BTreeSet<_>>().iter().rev() {
            // One that holds something else by now stays.
            let _ = self.root.remove_directory(directory);
        }
        let landed = landed
            .into_iter()
            .filter(|entry| restored.binary_search(&entry.path).is_ok());
        Ok(landed
            .map(|entry| self.mount.spell(&RelPath::known(entry.path)))
            .collect())
    }

    fn objection_to_undo(
        &self,
        path: &RelPath,
        step: &Step,
        is_draft_as_left: bool,
    ) -> Option<String> {
        if step.disk == Shift::default() {
            return (!is_draft_as_left).then(|| "it has another draft by now".into());
        }
        if let Some(reason) = self.mount.protects(path) {
            return Some(reason.into());
        }
        match self.look(path) {
            Err(error) => Some(error.to_string()),
            Ok(found)
                if found.version() == step.disk.after && !matches!(found, Found::Obstacle(_)) =>
            {
                None
            }
            Ok(_) => Some("it has changed again since".into()),
        }
    }
}
