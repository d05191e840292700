//! One call's stay in one mount: it has the lock, the root is the right one, and no crash is left unsettled.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::time::SystemTime;

use toolspool_records::Durability;
use toolspool_records::drafts::{Change, Conflict, ContentId, Draft, Seen, Version};
use toolspool_store::MountLock;

use crate::disk::{Found, Meet, Root, Stamp, Walk, Walked};
use crate::mount::Mount;
use crate::path::RelPath;
use crate::plan::{self, MAX_TEXT_BYTES, Merged, Merger};
use crate::{Error, Progress, Result, Workspace};

pub(crate) struct Visit<'a> {
    pub workspace: &'a Workspace,
    pub mount: &'a Mount,
    pub root: Root,
    pub branch: String,
    /// The root is another than before, and was accepted.
    pub new_root: bool,
    lock: Option<MountLock>,
}

/// What a call asks of a mount before it starts.
#[derive(Default)]
pub(crate) struct Terms {
    /// The branch that the call was made for.
    pub branch: Option<String>,
    pub accept_root: bool,
}

/// A file on disk at one moment.
pub(crate) struct Snapshot {
    pub id: ContentId,
    pub file: File,
    /// Absent for a file over [`MAX_TEXT_BYTES`].
    pub bytes: Option<Vec<u8>>,
}

/// One path, with its draft brought up to date with disk.
pub(crate) struct Standing {
    pub path: RelPath,
    pub disk: Found<Snapshot>,
    /// The draft as the ledger has it.
    pub recorded: Option<Draft>,
    pub draft: Option<Draft>,
}

impl Terms {
    /// Fixes the branch now, so that a switch while the call waits cannot redirect it.
    pub fn on_branch(mount: &Mount, named: Option<&str>) -> Result<Self> {
        let branch = named.map_or_else(|| mount.ledger.branch(), |name| Ok(name.to_owned()))?;
        Ok(Self {
            branch: Some(branch),
            accept_root: false,
        })
    }
}

impl<'a> Visit<'a> {
    pub fn start(workspace: &'a Workspace, mount: &'a Mount, terms: Terms) -> Result<Self> {
        let lock = mount.ledger.lock()?;
        let (name, directory) = (mount.name.clone(), mount.directory.clone());
        let (identity, root) =
            match Root::open(&directory).and_then(|root| Ok((root.identity()?, root))) {
                Ok(opened) => opened,
                Err(cause) => {
                    return Err(Error::RootMissing {
                        mount: name,
                        directory,
                        cause,
                    });
                }
            };
        let known = mount.ledger.root()?;
        let new_root = known.as_ref().is_some_and(|known| !identity.matches(known));
        if new_root && !terms.accept_root {
            return Err(Error::RootReplaced {
                mount: name,
                directory,
            });
        }
        let branch = mount.ledger.branch()?;
        if let Some(named) = terms.branch.filter(|named| *named != branch) {
            return Err(Error::LeftBranch {
                mount: name,
                named,
                current: branch,
            });
        }
        if known.is_none() || new_root {
            mount
                .ledger
                .commit(&[Change::Root(identity.record())], Durability::Synced)?;
        }
        let visit = Self {
            workspace,
            mount,
            root,
            branch,
            new_root,
            lock: Some(lock),
        };
        visit.recover()?;
        Ok(visit)
    }

    /// Lets other calls in, for a call that only looks from here on.
    pub fn unlock(&mut self) {
        self.lock = None;
    }

    pub fn resolve(&self, path: &RelPath) -> Result<RelPath> {
        self.root
            .resolve(path)
            .map_err(|reason| self.mount.refuse(path, reason))
    }

    /// The part of the mount that `path` names, and its drafts. They stay within reach when a symlink has come into
    /// their way.
    pub fn scope(&self, path: &RelPath) -> Result<(RelPath, Vec<(RelPath, Draft)>)> {
        let drafts = self.drafts(path)?;
        if !drafts.is_empty() {
            return Ok((path.clone(), drafts));
        }
        let scope = self.resolve(path)?;
        self.drafts(&scope).map(|drafts| (scope, drafts))
    }

    pub fn drafts(&self, scope: &RelPath) -> Result<Vec<(RelPath, Draft)>> {
        let drafts = self.mount.ledger.drafts(&self.branch, scope)?;
        Ok(drafts
            .into_iter()
            .map(|(path, draft)| (RelPath::known(path), draft))
            .collect())
    }

    /// Meets every file at `scope` that is tracked or is not ignored.
    pub fn walk<T: Send>(
        &self,
        scope: &RelPath,
        tracked: &BTreeSet<RelPath>,
        meet: Meet<T>,
    ) -> Walked<T> {
        let (workspace, never) = (self.workspace, self.mount.store.as_ref());
        let count = &|files| workspace.tell(Progress::Looked { files });
        Walk {
            root: &self.root,
            scope,
            tracked,
            never,
            global_ignores: workspace.global_ignores.as_deref(),
            count,
        }
        .run(meet)
    }

    pub fn look(&self, path: &RelPath) -> Result<Found<Snapshot>> {
        let look = || {
            Ok(match self.root.find(path)? {
                Found::File(file) => Found::File(self.snapshot(file)?),
                Found::Nothing => Found::Nothing,
                Found::Obstacle(what) => Found::Obstacle(what),
            })
        };
        look().map_err(self.mount.unseen(path))
    }

    fn snapshot(&self, mut file: File) -> io::Result<Snapshot> {
        let (moment, stamp) = (SystemTime::now(), Stamp::of(&file)?);
        if stamp.size <= MAX_TEXT_BYTES {
            let mut bytes = Vec::with_capacity(stamp.size as usize);
            file.read_to_end(&mut bytes)?;
            return Ok(Snapshot {
                id: ContentId::of(&bytes),
                file,
                bytes: Some(bytes),
            });
        }
        let hashed = self
            .workspace
            .last_hashed()
            .filter(|(known, _)| *known == stamp);
        let id = hashed.map_or_else(|| ContentId::of_stream(&file), |(_, id)| Ok(id))?;
        *self.workspace.last_hashed() = stamp.if_older_than(moment).map(|stamp| (stamp, id));
        file.rewind()?;
        Ok(Snapshot {
            id,
            file,
            bytes: None,
        })
    }

    pub fn standing(&self, path: RelPath) -> Result<Standing> {
        let recorded = self.mount.ledger.draft(&self.branch, &path)?;
        self.standing_of(path, recorded)
    }

    pub fn standing_of(&self, path: RelPath, recorded: Option<Draft>) -> Result<Standing> {
        let disk = self.look(&path)?;
        let draft = recorded
            .map(|draft| self.reconcile(draft, &disk))
            .transpose()?
            .flatten();
        Ok(Standing {
            path,
            disk,
            recorded,
            draft,
        })
    }

    pub fn reconcile(&self, draft: Draft, disk: &Found<Snapshot>) -> Result<Option<Draft>> {
        match disk {
            Found::Obstacle(_) => {
                return Ok(Some(Draft {
                    conflict: draft.conflict.or(Some(Conflict::Obstructed)),
                    ..draft
                }));
            }
            Found::File(snapshot) if draft.base != disk.version() && draft.conflict.is_none() => {
                self.keep_as_base(snapshot)?
            }
            _ => {}
        }
        plan::reconcile(draft, disk.version(), self)
    }

    /// Stores a file if a merge can make use of it. Of any other, the hash is all that a base needs.
    pub fn keep_as_base(&self, snapshot: &Snapshot) -> Result<()> {
        let text = snapshot
            .bytes
            .as_deref()
            .filter(|bytes| plan::is_text(bytes));
        Ok(text
            .map(|text| self.workspace.store.put_content(text))
            .transpose()
            .map(drop)?)
    }

    /// A stored content, if it can be merged.
    pub fn text(&self, id: ContentId) -> Result<Option<Vec<u8>>> {
        Ok(self
            .workspace
            .store
            .content(id, MAX_TEXT_BYTES)?
            .filter(|bytes| plan::is_text(bytes)))
    }

    /// The changes that put a standing's draft on record.
    pub fn record(
        &self,
        Standing {
            path,
            recorded,
            draft,
            ..
        }: &Standing,
    ) -> Result<Vec<Change>> {
        match (*recorded, *draft) {
            _ if recorded == draft => Ok(Vec::new()),
            (Some(recorded), None) => self.draft_reached_disk(&self.branch, path, recorded),
            (_, draft) => Ok(vec![Change::Draft {
                branch: self.branch.clone(),
                path: path.to_vec(),
                draft,
            }]),
        }
    }

    /// Ends a draft whose changes are on disk. What its readers have in mind is now an ancestor of disk, even if disk
    /// has more, so their next write is merged with the rest.
    pub fn draft_reached_disk(
        &self,
        branch: &str,
        path: &RelPath,
        draft: Draft,
    ) -> Result<Vec<Change>> {
        self.replace_draft(branch, path, None, |seen| {
            if seen.branch == branch || seen.content == draft.content {
                seen.base = seen.content;
            }
        })
    }

    /// Sets a draft, and lets `revise` correct what each reader has in mind.
    pub fn replace_draft(
        &self,
        branch: &str,
        path: &RelPath,
        draft: Option<Draft>,
        revise: impl Fn(&mut Seen),
    ) -> Result<Vec<Change>> {
        let mut changes = vec![Change::Draft {
            branch: branch.to_owned(),
            path: path.to_vec(),
            draft,
        }];
        for (reader, before) in self.mount.ledger.seen(path)? {
            let mut seen = Seen {
                both_sides: false,
                ..before.clone()
            };
            revise(&mut seen);
            changes.extend((seen != before).then(|| Change::Seen {
                reader,
                path: path.to_vec(),
                seen,
            }));
        }
        Ok(changes)
    }

    /// What this workspace's reader has in mind for a path.
    pub fn seen(&self, path: &RelPath) -> Result<Option<Seen>> {
        Ok(self
            .mount
            .ledger
            .seen(path)?
            .remove(&self.workspace.reader.name))
    }

    /// Whether this branch's files come from what a reader has in mind, which a draft of another branch is not.
    pub fn descends_from(&self, seen: &Seen) -> bool {
        seen.branch == self.branch || seen.content == seen.base
    }

    pub fn saw(&self, path: &RelPath, content: Version, base: Version, both_sides: bool) -> Change {
        let seen = Seen {
            content,
            base,
            branch: self.branch.clone(),
            both_sides,
        };
        Change::Seen {
            reader: self.workspace.reader.name.clone(),
            path: path.to_vec(),
            seen,
        }
    }

    pub fn commit(&self, changes: &[Change]) -> Result<()> {
        // What was only seen can be lost in a power cut: the next write is then a conflict, which is safe.
        let only_seen = changes
            .iter()
            .all(|change| matches!(change, Change::Seen { .. } | Change::Track { .. }));
        Ok(self.mount.ledger.commit(
            changes,
            if only_seen {
                Durability::Written
            } else {
                Durability::Synced
            },
        )?)
    }
}

impl Merger for Visit<'_> {
    type Error = Error;

    fn merge_texts(
        &self,
        base: ContentId,
        [ours, theirs]: [ContentId; 2],
    ) -> Result<Merged<ContentId>> {
        let (Some(base), Some(ours), Some(theirs)) =
            (self.text(base)?, self.text(ours)?, self.text(theirs)?)
        else {
            return Ok(Err(Conflict::Unmergeable));
        };
        let merged = plan::merge(&base, [&ours, &theirs])
            .map(|text| self.workspace.store.put_content(&text));
        Ok(merged.transpose()?.ok_or(Conflict::SamePlace))
    }
}

impl Found<Snapshot> {
    pub fn version(&self) -> Version {
        self.snapshot().map(|snapshot| snapshot.id)
    }

    pub fn snapshot(&self) -> Option<&Snapshot> {
        if let Self::File(snapshot) = self {
            Some(snapshot)
        } else {
            None
        }
    }
}

impl Standing {
    pub fn conflict(&self) -> Option<Conflict> {
        self.draft?.conflict
    }

    /// The draft took in changes from disk just now.
    pub fn is_merged(&self) -> bool {
        self.recorded
            .zip(self.draft)
            .is_some_and(|(recorded, draft)| recorded.content != draft.content)
    }
}
