//! `materialize`.

use std::fmt::Display;
use std::os::unix::fs::PermissionsExt;

use toolspool_records::drafts::{Call, Draft, Entry, Shift, Step, StepState};
use toolspool_results::Answer;

use crate::disk::{Found, Writers};
use crate::journal::{CHANGED, HELD_OPEN, Outcome};
use crate::path::RelPath;
use crate::reply::{Remark, Reply};
use crate::visit::{Snapshot, Standing, Terms, Visit};
use crate::{Error, Progress, Result, Workspace, plan};

#[derive(Clone, Copy, Debug, Default)]
pub struct Materialize<'a> {
    /// A file or a directory. Without it, every mount.
    pub path: Option<&'a str>,
    pub apply_deletions: bool,
    /// The workspace wins its conflicts, and a file that is held open is replaced too.
    pub force: bool,
    pub dry_run: bool,
    /// The branch that the call is for. Without it, the one that each mount is on now.
    pub branch: Option<&'a str>,
}

/// What a materialize did, over all of its mounts.
#[derive(Default)]
pub(super) struct Tally {
    pub done: Outcome,
    /// What a dry run found to do.
    would: Outcome,
    left_on_disk: Vec<String>,
}

impl Workspace {
    /// Writes drafts to disk. Once disk has changed, whatever goes wrong is in the answer and is no error.
    pub fn materialize(&self, options: &Materialize) -> Result<Answer> {
        let mut targets = Vec::new();
        for (mount, path) in self.scopes(options.path)? {
            targets.push((mount, path, Terms::on_branch(mount, options.branch)?));
        }
        let (mut reply, mut tally) = (
            Reply::new(self, "materialize", options.path),
            Tally::default(),
        );
        let call = reply.call();
        for (mount, path, terms) in targets {
            let done = Visit::start(self, mount, terms).and_then(|visit| {
                let (scope, drafts) = visit.scope(&path)?;
                if drafts.is_empty() && matches!(visit.root.find(&scope), Ok(Found::Nothing)) {
                    return Err(Error::NotFound(mount.spell(&scope)));
                }
                visit.materialize(drafts, options, &call, &mut tally)
            });
            match done {
                Err(error) if error.is_unavailable() || tally.done.changed_disk() => {
                    tally.skip(&mount.name, error)
                }
                other => other?,
            }
        }
        reply.fact("dry_run", options.dry_run);
        if !(tally.done.changed_disk() || options.dry_run) {
            reply.say("nothing on disk was changed");
        }
        tally.tell(&mut reply);
        Ok(reply.report())
    }
}

impl Visit<'_> {
    pub(super) fn materialize(
        &self,
        drafts: impl IntoIterator<Item = (RelPath, Draft)>,
        options: &Materialize,
        call: &Call,
        tally: &mut Tally,
    ) -> Result<()> {
        let (mut entries, mut changes, mut merged) = (Vec::new(), Vec::new(), Vec::new());
        let writers = Writers::default();
        for (path, recorded) in drafts {
            self.workspace.tell(Progress::Looked { files: 1 });
            let spelled = self.mount.spell(&path);
            let standing = match self.standing_of(path, Some(recorded)) {
                Err(Error::Unseen { cause, .. }) => {
                    tally.skip(&spelled, format_args!("it could not be seen: {cause}"));
                    continue;
                }
                other => other?,
            };
            let Some(draft) = standing.draft else {
                changes.extend(self.record(&standing)?);
                continue;
            };
            let is_held = || {
                standing
                    .disk
                    .snapshot()
                    .is_some_and(|snapshot| writers.hold(&snapshot.file))
            };
            if let Some(reason) = self.objection(&standing, options.force) {
                tally.skip(&spelled, reason);
            } else if draft.content.is_none() && !options.apply_deletions {
                tally.left_on_disk.push(spelled);
            } else if options.dry_run && !options.force && is_held() {
                tally.skip(&spelled, HELD_OPEN);
            } else if options.dry_run {
                tally.would.count(
                    spelled,
                    Shift {
                        before: standing.disk.version(),
                        after: draft.content,
                    },
                );
            } else {
                if !self.keep_displaced(&standing)? {
                    tally.skip(&spelled, CHANGED);
                    continue;
                }
                merged.extend(standing.is_merged().then(|| standing.path.to_vec()));
                entries.push(self.step(call, &standing, draft));
                continue;
            }
            changes.extend(self.record(&standing)?);
        }
        if !options.dry_run {
            let landed = self.land(entries, changes, options.force, &mut tally.done)?;
            let merged = landed
                .into_iter()
                .filter(|entry| merged.binary_search(&entry.path).is_ok());
            tally
                .done
                .merged
                .extend(merged.map(|entry| self.mount.spell(&RelPath::known(entry.path))));
        }
        Ok(())
    }

    fn objection(&self, standing: &Standing, force: bool) -> Option<String> {
        match (
            self.mount.protects(&standing.path),
            &standing.disk,
            standing.conflict(),
        ) {
            (Some(reason), ..) => Some(reason.into()),
            (_, Found::Obstacle(what), _) => Some(format!("conflict: on disk, {what}")),
            (.., Some(conflict)) if !force => {
                Some(format!("conflict: {}", plan::explain(conflict)))
            }
            _ => None,
        }
    }

    fn step(&self, call: &Call, standing: &Standing, draft: Draft) -> Entry {
        let metadata = standing
            .disk
            .snapshot()
            .and_then(|snapshot| snapshot.file.metadata().ok());
        let step = Step {
            branch: self.branch.clone(),
            disk: Shift {
                before: standing.disk.version(),
                after: draft.content,
            },
            draft: Shift {
                before: standing.recorded,
                after: None,
            },
            mode: metadata.map(|metadata| metadata.permissions().mode()),
            made_directories: 0,
            reverses: None,
        };
        Entry {
            call: call.clone(),
            path: standing.path.to_vec(),
            state: StepState::Planned,
            step,
        }
    }

    /// Stores the file on disk. A large one is read again for that, so this says whether it is still the same.
    fn keep_displaced(&self, standing: &Standing) -> Result<bool> {
        let Some(Snapshot { id, file, bytes }) = standing.disk.snapshot() else {
            return Ok(true);
        };
        let store = &self.workspace.store;
        Ok(bytes.as_ref().map_or_else(
            || store.put_content_from(file),
            |bytes| store.put_content(bytes),
        )? == *id)
    }
}

impl Tally {
    pub fn skip(&mut self, path: &str, reason: impl Display) {
        self.done.skipped.push(Remark::new(path, reason));
    }

    pub fn tell(&self, reply: &mut Reply) {
        let Self {
            done,
            would,
            left_on_disk,
        } = self;
        if !(done.deleted.is_empty() && done.overwritten.is_empty()) {
            reply.say("what was overwritten or deleted was stored first; `toolspool workspace undo` restores it");
        }
        if !left_on_disk.is_empty() {
            reply.say("deletions need apply_deletions");
        }
        done.list(reply);
        let rest = [
            ("left_on_disk", left_on_disk),
            ("would_delete", &would.deleted),
            ("would_overwrite", &would.overwritten),
            ("would_create", &would.created),
        ];
        rest.into_iter()
            .filter(|(_, paths)| !paths.is_empty())
            .for_each(|(key, paths)| reply.list(key, paths));
    }
}
