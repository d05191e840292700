//! `workspace_write`, `workspace_edit` and `workspace_delete`.

use std::io::Read;

use toolspool_records::ResultId;
use toolspool_records::drafts::{Call, Change, Draft, News, Version};
use toolspool_results::Answer;

use super::Materialize;
use super::materialize::Tally;
use crate::disk::Found;
use crate::mount::{Access, Mount};
use crate::path::RelPath;
use crate::plan::{self, MAX_TEXT_BYTES, Mismatch, Replacement, Rewrite};
use crate::reply::Reply;
use crate::visit::{Standing, Terms, Visit};
use crate::{Error, Result, Workspace};

/// A literal replacement.
#[derive(Clone, Copy, Debug)]
pub struct Edit<'a> {
    pub old: &'a str,
    pub new: &'a str,
    /// Replace every match. Without this, there must be exactly one.
    pub all: bool,
}

/// A new draft before it is reconciled, and what its writer now has in mind.
struct Drafted {
    draft: Draft,
    /// A content, and the version on disk that it comes from.
    in_mind: Option<(Version, Version)>,
    /// What the writer asked for, before any merge.
    given: Version,
}

impl Workspace {
    /// Drafts a whole file, on `branch` or else on the branch that the mount is on now.
    pub fn write(&self, path: &str, content: impl Read, branch: Option<&str>) -> Result<Answer> {
        let (mount, asked, terms) = self.aim(path, branch)?;
        // The content may be slow to come, and must not hold up other calls.
        let hold = self.store.hold_contents()?;
        let content = self.store.put_content_from(content)?;
        let visit = Visit::start(self, mount, terms)?;
        drop(hold);
        let standing = visit.writable(&asked)?;
        visit.check_room_for(&standing.path)?;
        let drafted = visit.rewrite(&standing, Some(content))?;
        visit.draft(
            standing,
            drafted,
            Vec::new(),
            Reply::new(self, "workspace_write", Some(path)),
        )
    }

    /// Drafts a replacement in the file as it is now.
    pub fn edit(
        &self,
        path: &str,
        Edit { old, new, all }: Edit,
        branch: Option<&str>,
    ) -> Result<Answer> {
        let (mount, asked, terms) = self.aim(path, branch)?;
        let visit = Visit::start(self, mount, terms)?;
        let standing = visit.writable(&asked)?;
        let (spelled, disk) = (mount.spell(&standing.path), standing.disk.version());
        let (current, text) = match (standing.draft, standing.disk.snapshot()) {
            (
                Some(Draft {
                    conflict: Some(_), ..
                }),
                _,
            ) => return Err(Error::InConflict(spelled)),
            (Some(Draft { content: None, .. }), _) => return Err(Error::PendingDeletion(spelled)),
            (
                Some(Draft {
                    content: Some(id), ..
                }),
                _,
            ) => {
                self.store.open_content(id)?;
                (id, self.store.content(id, MAX_TEXT_BYTES)?)
            }
            (None, Some(snapshot)) => visit
                .keep_as_base(snapshot)
                .map(|()| (snapshot.id, snapshot.bytes.clone()))?,
            (None, None) => return Err(Error::NotFound(spelled)),
        };
        let replacement = Replacement { old, new, all };
        let edited = text
            .ok_or(Mismatch::TooLarge)
            .and_then(|text| replacement.apply(&text));
        let (edited, count) = edited.map_err(|mismatch| Error::Edit {
            path: spelled,
            mismatch,
        })?;
        let content = Some(self.store.put_content(&edited)?);

        // An edit shows its maker nothing of the file. What they have in mind gains the edit, and not the changes
        // that they have missed, which a later whole write would otherwise erase.
        let in_mind = match visit.seen(&standing.path)? {
            Some(seen) if seen.content == Some(current) => Some((content, disk)),
            Some(seen) if visit.descends_from(&seen) => {
                let known = seen.content.map(|id| visit.text(id)).transpose()?.flatten();
                let edited = known.and_then(|text| replacement.apply(&text).ok());
                edited
                    .map(|(text, _)| self.store.put_content(&text))
                    .transpose()?
                    .map(|id| (Some(id), seen.base))
            }
            _ => None,
        };
        let mut reply = Reply::new(self, "workspace_edit", Some(path));
        reply.fact("replaced", count);
        visit.draft(
            standing,
            Drafted {
                draft: Draft {
                    content,
                    base: disk,
                    conflict: None,
                },
                in_mind,
                given: content,
            },
            Vec::new(),
            reply,
        )
    }

    /// Makes a pending deletion.
    pub fn delete(&self, path: &str, branch: Option<&str>) -> Result<Answer> {
        let (mount, asked, terms) = self.aim(path, branch)?;
        let visit = Visit::start(self, mount, terms)?;
        // Following the last name would delete a link's target in its place.
        let link = visit
            .resolve(&asked.parent().unwrap_or_default())?
            .join(asked.name());
        if !asked.is_empty() && visit.resolve(&link).ok().as_ref() != Some(&link) {
            return Err(mount.refuse(
                &asked,
                "it is a symlink, and the workspace deletes only regular files",
            ));
        }
        let standing = visit.writable(&asked)?;
        if standing.draft.is_none() && standing.disk.version().is_none() {
            return Err(Error::NotFound(mount.spell(&standing.path)));
        }
        let drafted = visit.rewrite(&standing, None)?;
        let mut reply = Reply::new(self, "workspace_delete", Some(path));
        let mut changes = Vec::new();
        if let Some(dropped) = standing.draft.filter(|draft| draft.content.is_some()) {
            let kept = visit.reconcile(drafted.draft, &standing.disk)?;
            // The journal has one step for a call and a path, and an unlinking may follow this one.
            let is_auto = mount.access == Access::AutoMaterialize;
            let call = if is_auto {
                Call {
                    id: ResultId::random(),
                    ..reply.call()
                }
            } else {
                reply.call()
            };
            changes.push(visit.discard_step(call, &standing.path, dropped, kept));
            reply.say("its draft was stored first; `toolspool workspace undo` brings it back");
        }
        if mount.access != Access::AutoMaterialize {
            reply.fact("deleted", true);
        }
        reply.keep(&["path", "deleted"]);
        visit.draft(standing, drafted, changes, reply)
    }

    /// Refuses early what no state of the disk would allow.
    fn aim(&self, path: &str, branch: Option<&str>) -> Result<(&Mount, RelPath, Terms)> {
        let is_directory = path.ends_with('/');
        let (mount, path) = self.locate(path)?;
        match mount
            .protects(&path)
            .or(is_directory.then_some("with a / at its end, it names a directory"))
        {
            Some(reason) => Err(mount.refuse(&path, reason)),
            None => Ok((mount, path, Terms::on_branch(mount, branch)?)),
        }
    }
}

impl Visit<'_> {
    fn writable(&self, asked: &RelPath) -> Result<Standing> {
        let path = self.resolve(asked)?;
        if let Some(reason) = self.mount.protects(&path) {
            return Err(self.mount.refuse(&path, reason));
        }
        let standing = self.standing(path)?;
        if let Found::Obstacle(what) = standing.disk {
            Err(self.mount.refuse(&standing.path, what))
        } else {
            Ok(standing)
        }
    }

    /// One name cannot be both a file and a directory.
    fn check_room_for(&self, path: &RelPath) -> Result<()> {
        for ancestor in path.ancestors() {
            if self
                .mount
                .ledger
                .draft(&self.branch, &ancestor)?
                .is_some_and(|draft| draft.content.is_some())
            {
                return Err(self
                    .mount
                    .refuse(path, "one of its directories is drafted as a file"));
            }
        }
        if self
            .drafts(path)?
            .iter()
            .any(|(below, draft)| below != path && draft.content.is_some())
        {
            return Err(self.mount.refuse(path, "it is a directory of drafts"));
        }
        Ok(())
    }

    fn rewrite(&self, standing: &Standing, content: Version) -> Result<Drafted> {
        let Standing {
            path, draft, disk, ..
        } = standing;
        let mut seen = self.seen(path)?;
        if let Some(seen) = seen.as_mut().filter(|seen| {
            seen.branch == self.branch && standing.recorded.is_some() && draft.is_none()
        }) {
            // The draft that the writer has in mind has reached disk by another way.
            seen.base = seen.content;
        }
        if let Some(snapshot) = disk.snapshot().filter(|_| content.is_none()) {
            self.keep_as_base(snapshot)?;
        }
        let rewrite = Rewrite {
            content,
            branch: &self.branch,
            seen: seen.as_ref(),
            draft: *draft,
            disk: disk.version(),
        };
        let (draft, base) = rewrite
            .plan(self)?
            .ok_or_else(|| Error::UnreadDraft(self.mount.spell(path)))?;
        Ok(Drafted {
            draft,
            in_mind: Some((content, base)),
            given: content,
        })
    }

    /// Commits a draft, materializes it if the mount does that, and answers.
    fn draft(
        self,
        standing: Standing,
        drafted: Drafted,
        mut changes: Vec<Change>,
        mut reply: Reply,
    ) -> Result<Answer> {
        let Standing { path, disk, .. } = &standing;
        let Drafted {
            draft,
            in_mind,
            given,
        } = drafted;
        let draft = self.reconcile(draft, disk)?;
        changes.extend(self.record(&standing)?);
        changes.push(Change::Draft {
            branch: self.branch.clone(),
            path: path.to_vec(),
            draft,
        });
        changes.push(Change::Track {
            path: path.to_vec(),
            news: News::Found(disk.version()),
        });
        changes.extend(in_mind.map(|(content, base)| {
            self.saw(path, content, draft.map_or(content, |_| base), false)
        }));
        self.commit(&changes)?;

        let spelled = self.mount.spell(path);
        reply.field("path", &spelled);
        reply.fact("branch", &*self.branch);
        if draft.is_some_and(|draft| draft.content != given) {
            reply.say(format_args!(
                "{spelled} changed since you read it; both changes were merged"
            ));
        }
        let is_auto = self.mount.access == Access::AutoMaterialize;
        if is_auto {
            let (mut tally, options) = (
                Tally::default(),
                Materialize {
                    apply_deletions: true,
                    ..Materialize::default()
                },
            );
            if let Err(error) = self.materialize(
                draft.map(|draft| (path.clone(), draft)),
                &options,
                &reply.call(),
                &mut tally,
            ) {
                tally.skip(&spelled, error);
            }
            tally.tell(&mut reply);
        }
        let (state, words) = match draft {
            None if given == disk.version() => (
                "clean",
                "is as on disk; there is nothing to materialize".into(),
            ),
            None => (
                "clean",
                "has no change that disk lacks, and disk has changed since you read it".into(),
            ),
            Some(Draft {
                conflict: Some(conflict),
                ..
            }) => (
                "conflict",
                format!(
                    "is drafted, but in conflict: {}. Read it to see both sides",
                    plan::explain(conflict)
                ),
            ),
            Some(_) if is_auto => return Ok(self.answer(reply)),
            Some(Draft { content: None, .. }) => (
                "pending_deletion",
                "stays on disk until materialize with apply_deletions".into(),
            ),
            Some(_) => (
                "draft",
                "is drafted, and not on disk until materialize".into(),
            ),
        };
        reply.fact("state", state);
        reply.say(format_args!("{spelled} {words}"));
        Ok(self.answer(reply))
    }

    fn answer(self, reply: Reply) -> Answer {
        drop(self);
        reply.report()
    }
}
