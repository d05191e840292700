//! `sync`.

use std::collections::{BTreeSet, HashSet};

use toolspool_records::drafts::{Call, Change, Draft, Entry, Shift, Step, StepState};
use toolspool_results::Answer;

use crate::disk::Found;
use crate::path::RelPath;
use crate::reply::{Remark, Reply};
use crate::visit::{Terms, Visit};
use crate::{Error, Result, Workspace, plan};

#[derive(Clone, Copy, Debug, Default)]
pub struct SyncOptions<'a> {
    /// A file or a directory. Without it, every mount.
    pub path: Option<&'a str>,
    /// Disk wins: over every draft at `path`, or without a path over the drafts that are in conflict.
    pub discard: bool,
    /// Go on with a mount whose directory was replaced.
    pub accept_root: bool,
}

/// What a sync found, over all of its mounts.
#[derive(Default)]
struct Findings {
    roots_accepted: Vec<String>,
    discarded: Vec<String>,
    conflicts: Vec<Remark>,
    merged: Vec<String>,
    incomplete: Vec<Remark>,
    added: Vec<String>,
    changed: Vec<String>,
    removed: Vec<String>,
    /// The files of mounts that had no sync before.
    indexed: Vec<String>,
    /// The path that was asked for names nothing, which may be a slip.
    missing: Option<Error>,
    ignored: usize,
    special: usize,
}

impl Workspace {
    /// Reports what changed on disk since the last sync, and brings drafts up to date with it.
    pub fn sync(&self, options: &SyncOptions) -> Result<Answer> {
        let scopes = self.scopes(options.path)?;
        let (mut reply, mut found) = (Reply::new(self, "sync", options.path), Findings::default());
        for (mount, path) in scopes {
            let visit = Visit::start(
                self,
                mount,
                Terms {
                    accept_root: options.accept_root,
                    branch: None,
                },
            );
            match visit.and_then(|visit| visit.sync(&path, options, &reply.call(), &mut found)) {
                Err(error @ Error::Refused { .. }) if found.roots_accepted.is_empty() => {
                    return Err(error);
                }
                Err(error) => found.incomplete.push(Remark::new(&mount.name, error)),
                Ok(()) => {}
            }
        }
        found.tell(&mut reply);
        Ok(reply.report())
    }
}

impl Visit<'_> {
    fn sync(
        &self,
        path: &RelPath,
        options: &SyncOptions,
        call: &Call,
        found: &mut Findings,
    ) -> Result<()> {
        found
            .roots_accepted
            .extend(self.new_root.then(|| self.mount.name.clone()));
        let (scope, drafts) = self.scope(path)?;
        let has_drafts = !drafts.is_empty();
        let (mut changes, mut drafted, mut unseen) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
        let (is_aimed, mut discarded) = (
            !options.path.is_none_or(Workspace::names_everything),
            Vec::new(),
        );
        for (path, recorded) in drafts {
            let spelled = self.mount.spell(&path);
            let draft = match self.standing_of(path.clone(), Some(recorded)) {
                Err(Error::Unseen { cause, .. }) => {
                    found.incomplete.push(Remark::new(&spelled, cause));
                    unseen.insert(path.clone());
                    recorded
                }
                standing => {
                    let standing = standing?;
                    changes.extend(self.record(&standing)?);
                    found
                        .merged
                        .extend(standing.is_merged().then(|| spelled.clone()));
                    let Some(draft) = standing.draft else {
                        continue;
                    };
                    draft
                }
            };
            if options.discard && (is_aimed || draft.conflict.is_some()) && !unseen.contains(&path)
            {
                changes.push(self.discard_step(call.clone(), &path, draft, None));
                changes.extend(self.replace_draft(&self.branch, &path, None, |seen| {
                    if seen.branch == self.branch {
                        seen.content = seen.base;
                    }
                })?);
                found.merged.pop_if(|merged| *merged == spelled);
                discarded.push(spelled);
                continue;
            }
            found.conflicts.extend(
                draft
                    .conflict
                    .map(|conflict| Remark::new(spelled, plan::explain(conflict))),
            );
            drafted.insert(path);
        }
        self.commit(&changes)?;
        found.discarded.extend(discarded);

        let scan = self.scan(&scope, &drafted)?;
        if !has_drafts
            && scan.removed.is_empty()
            && matches!(self.root.find(&scope), Ok(Found::Nothing))
        {
            found.missing = Some(Error::NotFound(self.mount.spell(&scope)));
        }
        let spell = |path| self.mount.spell(path);
        (if scan.is_first {
            &mut found.indexed
        } else {
            &mut found.added
        })
        .extend(scan.added.iter().map(spell));
        found.changed.extend(scan.changed.iter().map(spell));
        found.removed.extend(scan.removed.iter().map(spell));
        let unseen = scan
            .unseen
            .iter()
            .filter(|(path, _)| !unseen.contains(path));
        found
            .incomplete
            .extend(unseen.map(|(path, cause)| Remark::new(spell(path), cause)));
        found.ignored += scan.ignored;
        found.special += scan.special;
        Ok(())
    }

    /// Journals that a draft gives way to another, or to none, so that it can be brought back.
    pub(super) fn discard_step(
        &self,
        call: Call,
        path: &RelPath,
        dropped: Draft,
        kept: Option<Draft>,
    ) -> Change {
        let step = Step {
            branch: self.branch.clone(),
            disk: Shift::default(),
            draft: Shift {
                before: Some(dropped),
                after: kept,
            },
            mode: None,
            made_directories: 0,
            reverses: None,
        };
        Change::Journal(
            Entry {
                call,
                path: path.to_vec(),
                state: StepState::Done,
                step,
            }
            .into(),
        )
    }
}

impl Findings {
    fn tell(self, reply: &mut Reply) {
        // A draft can take in a change that an earlier sync reported, on another branch.
        let mut listed = HashSet::new();
        let synced = [
            &self.removed,
            &self.changed,
            &self.merged,
            &self.added,
            &self.indexed,
        ]
        .into_iter()
        .flatten();
        let synced: Vec<_> = synced.filter(|&path| listed.insert(path)).collect();
        if let Some(missing) = &self.missing {
            reply.say(missing);
        } else if !self.indexed.is_empty() {
            reply.say(format_args!(
                "first sync: {} files are indexed, and later syncs report what changes",
                self.indexed.len()
            ));
        } else if synced.is_empty() && self.incomplete.is_empty() {
            reply.say("nothing changed on disk");
        }
        if !self.discarded.is_empty() {
            reply.say(
                "what was discarded was stored first; `toolspool workspace undo` brings it back",
            );
        }
        reply.keep(&["roots_accepted", "discarded", "conflicts", "synced"]);
        reply.list("roots_accepted", &self.roots_accepted);
        reply.list("discarded", &self.discarded);
        reply.list("conflicts", &self.conflicts);
        reply.field(
            "conflicts",
            self.conflicts
                .iter()
                .map(|conflict| &conflict.path)
                .collect::<Vec<_>>(),
        );
        reply.field("conflict_reasons", &self.conflicts);
        reply.list("incomplete", &self.incomplete);
        reply.fact("synced", synced.len());
        reply.field("synced", synced);
        for (key, paths) in [
            ("merged", &self.merged),
            ("removed", &self.removed),
            ("changed", &self.changed),
            ("added", &self.added),
        ] {
            reply.list(key, paths);
        }
        reply.fact("ignored", self.ignored);
        reply.fact("special", self.special);
    }
}
