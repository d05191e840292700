//! The actions of a random history. Each is done both to the real workspace and to the model.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicU32, Ordering};

use toolspool_records::drafts::Shift;
use toolspool_workspace::{Materialize, Progress};

use super::reference::{Draft, Drafts, File, Step, merge, outstanding, reconcile, text};
use super::{PATHS, World};
use crate::site::*;

impl World {
    /// Another program changes, creates or deletes a file.
    pub fn change_on_disk(&mut self, path: &'static str) {
        let is_deletion = self.rng.u8(..6) == 0;
        if is_deletion {
            self.disk.insert(path, None);
            // The file may be missing already.
            let _ = fs::remove_file(self.site.path(path));
        } else {
            let file = Some(self.changed(self.disk[path]));
            self.disk.insert(path, file);
            self.site.put(path, text(file).unwrap());
        }
    }

    /// Another program puts one of a draft's values on disk, as a checkout of a branch might.
    pub fn copy_from_draft(&mut self, path: &'static str) {
        let drafted = self.drafts().get(path).and_then(|draft| draft.content);
        if let Some(drafted) = drafted
            && let Some(mut slots) = self.disk[path]
        {
            let slot = self.rng.usize(..3);
            slots[slot] = drafted[slot];
            self.disk.insert(path, Some(slots));
            self.site.put(path, text(Some(slots)).unwrap());
        }
    }

    /// The agent reads a file, and then edits, deletes or writes it. Another program may change the
    /// file between the read and a write.
    pub fn change_in_workspace(&mut self, path: &'static str) {
        let full_path = format!("m/{path}");
        let draft = self.reconcile_draft(path);
        let disk = self.disk[path];
        let current = draft.map_or(disk, |draft| draft.content);
        let conflict = draft.is_some_and(|draft| draft.conflict);
        let earlier = self.drafts().get(path).copied();

        let page = self.site.try_read(&full_path, None, None).ok();
        let shown = page.map(|page| body(&page));
        if conflict {
            assert_contains(&shown.unwrap(), "\n=======\n");
        } else {
            assert_eq!(shown, text(current));
        }

        let slots = self.changed(current);
        let mut next = Draft {
            content: Some(slots),
            base: disk,
            conflict: false,
        };
        match (self.rng.u8(..5), current) {
            (0..2, Some(old_slots)) if !conflict => {
                let slot = (0..3).find(|&slot| old_slots[slot] != slots[slot]).unwrap();
                let old = format!("<{}>", old_slots[slot]);
                let new = format!("<{}>", slots[slot]);
                self.site.edit(&full_path, &old, &new);
            }
            (2, Some(_)) => {
                self.site.delete(&full_path);
                next.content = None;
                if let Some(draft) = draft {
                    let step = self.discard_step(path, draft, outstanding(next, disk));
                    self.add_call(vec![step]);
                }
            }
            _ => {
                if earlier.is_none() && disk.is_some() && self.rng.bool() {
                    self.change_on_disk(path);
                }
                self.site.write(&full_path, &text(next.content).unwrap());
            }
        }

        let disk = self.disk[path];
        next = reconcile(next, disk);
        // Those of the earlier draft's changes that disk has too stay drafted.
        if let Some(earlier) = earlier
            && !earlier.conflict
            && earlier.base != disk
            && merge(earlier.base, next.content, disk) == Some(next.content)
        {
            let content = next.content;
            self.drafts().insert(path, Draft { content, ..earlier });
        } else if let Some(next) = outstanding(next, disk) {
            self.drafts().insert(path, next);
        } else {
            self.drafts().remove(path);
        }
    }

    pub fn sync(&mut self) {
        let discards = self.rng.u8(..4) == 0;
        let listed = if discards {
            self.site.discard(None)["discarded"].take()
        } else {
            self.site.sync()["conflicts"].take()
        };
        let listed = listed.as_array().unwrap();

        let mut steps = Vec::new();
        for path in PATHS {
            let Some(draft) = self.reconcile_draft(path) else {
                continue;
            };
            if !draft.conflict {
                continue;
            }
            assert!(listed.contains(&format!("m/{path}").into()));
            if discards {
                self.drafts().remove(path);
                steps.push(self.discard_step(path, draft, None));
            }
        }
        self.add_call(steps);
    }

    pub fn materialize(&mut self) {
        let options = Materialize {
            force: self.rng.u8(..3) == 0,
            apply_deletions: self.rng.bool(),
            ..PLAIN
        };
        let crashed = self.run_or_crash(|agent| {
            agent.materialize(options);
        });

        let is_written = |draft: &Draft| {
            let is_blocked_by_conflict = draft.conflict && !options.force;
            let is_left_on_disk = draft.content.is_none() && !options.apply_deletions;
            !is_blocked_by_conflict && !is_left_on_disk
        };
        let mut steps = Vec::new();
        for (path, recorded) in self.drafts().clone() {
            let before = self.disk[path];
            let Some(draft) = outstanding(reconcile(recorded, before), before) else {
                self.drafts().remove(path);
                continue;
            };
            if !is_written(&draft) {
                self.reconcile_draft(path);
                continue;
            }
            let after = draft.content;
            if self.write_unless_interrupted(crashed, path, after) {
                self.drafts().remove(path);
                steps.push(Step {
                    path,
                    branch: self.branch.clone(),
                    disk: Some(Shift { before, after }),
                    draft_before: recorded,
                    draft_after: None,
                });
            }
        }
        self.add_call(steps);
    }

    pub fn undo(&mut self) {
        let crashed = self.run_or_crash(|agent| {
            // There may be nothing to undo.
            let _ = agent.workspace.undo(None);
        });
        let mut steps = self.undoable_calls.pop().unwrap_or_default();
        steps.retain(|step| !self.undo_step(step, crashed));
        self.add_call(steps);
    }

    pub fn switch(&mut self) {
        let name = self.rng.choice(["main", "one", "two", "three"]).unwrap();
        if !self.branches.contains_key(name) {
            self.site.workspace.branch(name).unwrap();
            let drafts = self.drafts().clone();
            self.branches.insert(name.into(), drafts);
        }
        self.site.workspace.switch(name).unwrap();
        self.branch = name.into();
    }

    /// The model's drafts on the current branch.
    fn drafts(&mut self) -> &mut Drafts {
        self.branches.get_mut(&self.branch).unwrap()
    }

    /// Brings the model's draft of `path` up to date with disk, and returns what is outstanding.
    fn reconcile_draft(&mut self, path: &'static str) -> Option<Draft> {
        let recorded = self.drafts().remove(path)?;
        let draft = reconcile(recorded, self.disk[path]);
        self.drafts().insert(path, draft);
        outstanding(draft, self.disk[path])
    }

    /// The slots of `file` with a new value in one of them, or those of a new file.
    fn changed(&mut self, file: File) -> [u32; 3] {
        let new_values = [1, 2, 3].map(|step| self.last_value + step);
        self.last_value += 3;
        let mut slots = file.unwrap_or(new_values);
        let slot = self.rng.usize(..3);
        slots[slot] = new_values[slot];
        slots
    }

    /// Notes that a draft was displaced, and returns the step that would bring it back.
    fn discard_step(&mut self, path: &'static str, before: Draft, after: Option<Draft>) -> Step {
        self.displaced.insert(before.content);
        Step {
            path,
            branch: self.branch.clone(),
            disk: None,
            draft_before: before,
            draft_after: after,
        }
    }

    fn add_call(&mut self, steps: Vec<Step>) {
        if !steps.is_empty() {
            self.undoable_calls.push(steps);
        }
    }

    /// Undoes a step in the model if that is possible, and says whether it was.
    fn undo_step(&mut self, step: &Step, crashed: bool) -> bool {
        let draft_now = self.branches[&step.branch].get(step.path).copied();
        let is_draft_unchanged = draft_now == step.draft_after;
        let is_undone = match step.disk {
            None => is_draft_unchanged,
            Some(disk) if self.disk[step.path] != disk.after => false,
            Some(disk) => self.write_unless_interrupted(crashed, step.path, disk.before),
        };
        if is_undone && is_draft_unchanged {
            let drafts = self.branches.get_mut(&step.branch).unwrap();
            drafts.insert(step.path, step.draft_before);
        }
        is_undone
    }

    /// Runs a call, which half of the time is set to crash after a few reports of progress. Returns
    /// whether it did crash.
    fn run_or_crash(&mut self, call: impl FnOnce(&Agent)) -> bool {
        let reports_before_crash = if self.rng.bool() {
            self.rng.u32(..9)
        } else {
            u32::MAX
        };
        let reports = AtomicU32::new(0);
        let agent = self.site.watched(move |progress| {
            let is_planning = matches!(progress, Progress::Looked { .. });
            if !is_planning && reports.fetch_add(1, Ordering::Relaxed) >= reports_before_crash {
                resume_unwind(Box::new("crash"));
            }
        });
        let result = catch_unwind(AssertUnwindSafe(|| call(&agent)));
        if let Err(panic) = &result {
            assert_eq!(panic.downcast_ref::<&str>(), Some(&"crash"));
        }

        // Retention must spare what the recovery needs. The next call then recovers.
        self.site.store.prune().unwrap();
        self.site.workspace.log(1).unwrap();
        result.is_err()
    }

    /// Writes a file in the model, unless a crash came before the real file was written. Returns
    /// whether it did.
    ///
    /// After a crash a file may be old or new. The check after each action finds one that is
    /// neither.
    fn write_unless_interrupted(&mut self, crashed: bool, path: &'static str, file: File) -> bool {
        if crashed && self.text_on_disk(path) != text(file) {
            return false;
        }
        self.displaced.insert(self.disk[path]);
        self.disk.insert(path, file);
        true
    }
}
