//! What a sync found, as data and as an answer.

use std::collections::HashSet;

use serde::Serialize;
use toolspool_results::Answer;

use crate::outcome::impl_into_answer;
use crate::reply::Reply;
use crate::{Error, PathReason};

/// The outcome of [`Workspace::sync`](crate::Workspace::sync).
///
/// The answer's `synced` is the union of `removed`, `changed`, `merged`, `added` and `indexed`.
#[derive(Clone, Debug, Serialize)]
pub struct Synced {
    /// The answer for a model.
    pub answer: Answer,
    /// The files that have appeared on disk since the last sync.
    pub added: Vec<String>,
    /// The files that someone else has changed on disk since the last sync.
    pub changed: Vec<String>,
    /// The files that someone else has removed from disk since the last sync.
    pub removed: Vec<String>,
    /// The files of the mounts that had never been synced before.
    pub indexed: Vec<String>,
    /// The drafts into which this sync merged changes from disk.
    pub merged: Vec<String>,
    /// The drafts that are in conflict with disk, including those from before this sync.
    pub conflicts: Vec<PathReason>,
    /// The drafts that were discarded. An undo brings them back.
    pub discarded: Vec<String>,
    /// The names of the mounts whose replaced directory was accepted.
    pub roots_accepted: Vec<String>,
    /// The files, directories and mounts that could not be read. Nothing in them counts as removed.
    pub incomplete: Vec<PathReason>,
    /// The path that was asked for, if there is nothing at that path. It may have been mistyped.
    pub missing: Option<String>,
    /// The number of ignored paths that were passed over. A directory counts once.
    pub ignored: usize,
    /// The number of symlinks, FIFOs, sockets and devices that were passed over.
    pub special: usize,
    /// The files of an earlier call that a crash interrupted, and what became of each.
    pub interrupted: Vec<PathReason>,
}

impl_into_answer!(Synced);

/// The fields of [`Synced`] that are gathered mount by mount, before there is an answer.
#[derive(Default)]
pub(super) struct Findings {
    pub added: Vec<String>,
    pub changed: Vec<String>,
    pub removed: Vec<String>,
    pub indexed: Vec<String>,
    pub merged: Vec<String>,
    pub conflicts: Vec<PathReason>,
    pub discarded: Vec<String>,
    pub roots_accepted: Vec<String>,
    pub incomplete: Vec<PathReason>,
    pub missing: Option<String>,
    pub ignored: usize,
    pub special: usize,
}

impl Findings {
    pub fn into_outcome(self, mut reply: Reply, interrupted: Vec<PathReason>) -> Synced {
        let synced = self.synced_paths();
        self.add_notes(&synced, &mut reply);
        self.add_fields(&synced, &mut reply);
        Synced {
            answer: reply.answer_with_lists(&interrupted),
            added: self.added,
            changed: self.changed,
            removed: self.removed,
            indexed: self.indexed,
            merged: self.merged,
            conflicts: self.conflicts,
            discarded: self.discarded,
            roots_accepted: self.roots_accepted,
            incomplete: self.incomplete,
            missing: self.missing,
            ignored: self.ignored,
            special: self.special,
            interrupted,
        }
    }

    /// Every path whose content in the workspace has changed, each once.
    fn synced_paths(&self) -> Vec<&String> {
        // A merged path need not be among the changed ones: a sync on another branch may have
        // reported the change on disk already.
        let lists = [
            &self.removed,
            &self.changed,
            &self.merged,
            &self.added,
            &self.indexed,
        ];
        let mut listed = HashSet::new();
        let mut synced = Vec::new();
        for path in lists.into_iter().flatten() {
            if listed.insert(path) {
                synced.push(path);
            }
        }
        synced
    }

    fn add_notes(&self, synced: &[&String], reply: &mut Reply) {
        if let Some(path) = &self.missing {
            reply.note(Error::NotFound(path.clone()));
        } else if !self.indexed.is_empty() {
            reply.note(format_args!(
                "first sync: {} files are indexed, and later syncs report what changes",
                self.indexed.len()
            ));
        } else if synced.is_empty() && self.incomplete.is_empty() {
            reply.note("nothing changed on disk");
        }
        if !self.discarded.is_empty() {
            reply.note(
                "what was discarded was stored first; `toolspool workspace undo` brings it back",
            );
        }
    }

    fn add_fields(&self, synced: &[&String], reply: &mut Reply) {
        reply.mark_kept_fields(&["roots_accepted", "discarded", "conflicts", "synced"]);
        reply.list("roots_accepted", &self.roots_accepted);
        reply.list("discarded", &self.discarded);

        // The text shows each conflict with its reason. The stored field `conflicts` is a kept
        // field, so it gets the paths alone, and the reasons get a field of their own.
        reply.list("conflicts", &self.conflicts);
        let conflict_paths: Vec<_> = self.conflicts.iter().map(|item| &item.path).collect();
        reply.field("conflicts", conflict_paths);
        reply.field("conflict_reasons", &self.conflicts);
        reply.list("incomplete", &self.incomplete);

        // The text does not list the synced paths, since the four lists below show what changed.
        reply.fact("synced", synced.len());
        reply.field("synced", synced);
        reply.list("merged", &self.merged);
        reply.list("removed", &self.removed);
        reply.list("changed", &self.changed);
        reply.list("added", &self.added);
        reply.fact("ignored", self.ignored);
        reply.fact("special", self.special);
    }
}
