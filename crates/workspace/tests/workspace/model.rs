//! Random histories against a reference model.
//!
//! A file is three slots with fixed lines between them, and every value in a slot is new. So the model needs no diff:
//! it merges slot by slot. A crash is a panic in the watcher, which runs no cleanup on disk or in the ledger.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicU32, Ordering};

use fastrand::Rng;
use toolspool_records::drafts::ContentId;
use toolspool_workspace::Materialize;

use crate::site::*;

const SEEDS: u64 = 8;
const ACTS: usize = 90;
const PATHS: [&str; 3] = ["a", "b", "d/c"];

type File = Option<[u32; 3]>;
type Drafts = BTreeMap<&'static str, Draft>;

#[derive(Clone, Copy, Debug, PartialEq)]
struct Draft {
    content: File,
    base: File,
    conflict: bool,
}

/// What a call did to one path. A discard has no change of disk.
struct Step {
    path: &'static str,
    branch: String,
    disk: Option<[File; 2]>,
    draft: [Option<Draft>; 2],
}

struct World {
    site: Site,
    rng: Rng,
    values: u32,
    disk: BTreeMap<&'static str, File>,
    branches: BTreeMap<String, Drafts>,
    branch: String,
    calls: Vec<Vec<Step>>,
    /// All that toolspool has overwritten, deleted or discarded.
    displaced: BTreeSet<File>,
}

fn text(file: File) -> Option<String> {
    file.map(|[one, two, three]| format!("<{one}>\n-\n<{two}>\n=\n<{three}>\n"))
}

fn reconcile(draft: Draft, disk: File) -> Option<Draft> {
    fn pick<T: PartialEq>(base: T, ours: T, theirs: T) -> Option<T> {
        if ours == base {
            Some(theirs)
        } else {
            (theirs == base || theirs == ours).then_some(ours)
        }
    }
    let by_slot = || {
        let [base, ours, theirs] = [draft.base?, draft.content?, disk?];
        let [one, two, three] = [0, 1, 2].map(|slot| pick(base[slot], ours[slot], theirs[slot]));
        Some(Some([one?, two?, three?]))
    };
    let draft = match pick(draft.base, draft.content, disk).or_else(by_slot) {
        Some(content) if !draft.conflict => Draft {
            content,
            base: disk,
            conflict: false,
        },
        _ => Draft {
            conflict: true,
            ..draft
        },
    };
    (draft.content != disk).then_some(draft)
}

impl World {
    fn drafts(&mut self) -> &mut Drafts {
        self.branches.get_mut(&self.branch).unwrap()
    }

    fn set_draft(&mut self, path: &'static str, draft: Option<Draft>) -> Option<Draft> {
        self.drafts().remove(path);
        let draft = draft.and_then(|draft| reconcile(draft, self.disk[path]));
        self.drafts().extend(draft.map(|draft| (path, draft)));
        draft
    }

    fn refresh(&mut self, path: &'static str) -> Option<Draft> {
        let draft = self.drafts().get(path).copied();
        self.set_draft(path, draft)
    }

    /// A file with one slot changed, or a new one.
    fn changed(&mut self, file: File) -> [u32; 3] {
        self.values += 3;
        let mut slots = file.unwrap_or([self.values - 2, self.values - 1, self.values]);
        let slot = self.rng.usize(..3);
        slots[slot] = self.values - 2 + slot as u32;
        slots
    }

    fn shell_edits(&mut self, path: &'static str) {
        let file = (self.rng.u8(..6) > 0).then(|| self.changed(self.disk[path]));
        self.disk.insert(path, file);
        match text(file) {
            Some(text) => self.site.put(path, text),
            None => drop(fs::remove_file(self.site.path(path))),
        }
    }

    /// Reads, and then writes, edits or deletes. The shell may come between the read and a write or deletion.
    fn agent_changes(&mut self, path: &'static str) {
        let (name, draft, disk) = (format!("m/{path}"), self.refresh(path), self.disk[path]);
        let (current, conflict) =
            draft.map_or((disk, false), |draft| (draft.content, draft.conflict));
        let read = self
            .site
            .workspace
            .read(&name, None, None)
            .ok()
            .map(|reading| body(&reading.answer));
        if conflict {
            assert!(read.unwrap().contains("\n=======\n"));
        } else {
            assert_eq!(read, text(current));
        }
        let content = self.changed(current);
        let mut next = Draft {
            content: Some(content),
            base: disk,
            conflict: false,
        };
        match (self.rng.u8(..5), current) {
            (0..2, Some(old)) if !conflict => {
                let slot = (0..3).find(|&slot| old[slot] != content[slot]).unwrap();
                self.site.edit(
                    &name,
                    &format!("<{}>", old[slot]),
                    &format!("<{}>", content[slot]),
                );
            }
            (2, Some(_)) => {
                self.site.delete(&name);
                next.content = None;
                if draft.is_some() {
                    let draft = [draft, reconcile(next, disk)];
                    self.displaced.insert(current);
                    self.calls.push(vec![Step {
                        path,
                        branch: self.branch.clone(),
                        disk: None,
                        draft,
                    }]);
                }
            }
            _ => {
                if draft.is_none() && self.rng.bool() {
                    self.shell_edits(path);
                }
                self.site.write(&name, &text(next.content).unwrap());
            }
        }
        self.set_draft(path, Some(next));
    }

    fn syncs(&mut self) {
        let discards = self.rng.u8(..4) == 0;
        let data = if discards {
            self.site.discard(None)
        } else {
            self.site.sync()
        };
        let mut steps = Vec::new();
        for path in PATHS {
            let Some(draft) = self.refresh(path).filter(|draft| draft.conflict) else {
                continue;
            };
            let listed = &data[if discards { "discarded" } else { "conflicts" }];
            assert!(
                listed
                    .as_array()
                    .unwrap()
                    .contains(&format!("m/{path}").into())
            );
            if discards {
                self.drafts().remove(path);
                self.displaced.insert(draft.content);
                steps.push(Step {
                    path,
                    branch: self.branch.clone(),
                    disk: None,
                    draft: [Some(draft), None],
                });
            }
        }
        self.calls.extend((!steps.is_empty()).then_some(steps));
    }

    /// Runs a call, perhaps up to a crash, and says whether it ended.
    fn may_crash(&mut self, call: impl FnOnce(&Agent)) -> bool {
        let lives = if self.rng.bool() {
            self.rng.u32(..9)
        } else {
            u32::MAX
        };
        let events = AtomicU32::new(0);
        let agent = self.site.watched(move |progress| {
            let is_planning = matches!(progress, toolspool_workspace::Progress::Looked { .. });
            if !is_planning && events.fetch_add(1, Ordering::Relaxed) >= lives {
                resume_unwind(Box::new("crash"));
            }
        });
        let ended = catch_unwind(AssertUnwindSafe(|| call(&agent)))
            .map_err(|panic| panic.downcast::<&str>().unwrap());
        self.site.store.prune().unwrap();
        self.site.workspace.log(1).unwrap();
        ended.is_ok()
    }

    /// After a crash a file may be old or new. The check that follows every act finds one that is neither.
    fn has_landed(&mut self, ended: bool, path: &'static str, file: File) -> bool {
        let landed = ended || fs::read_to_string(self.site.path(path)).ok() == text(file);
        if landed {
            self.displaced.extend(self.disk.insert(path, file));
        }
        landed
    }

    fn materializes(&mut self) {
        let options = Materialize {
            force: self.rng.u8(..3) == 0,
            apply_deletions: self.rng.bool(),
            ..PLAIN
        };
        let ended = self.may_crash(|agent| drop(agent.materialize(options)));
        let mut steps = Vec::new();
        for (path, recorded) in self.drafts().clone() {
            let before = self.disk[path];
            let goes = |draft: &Draft| {
                (options.force || !draft.conflict)
                    && (options.apply_deletions || draft.content.is_some())
            };
            let Some(draft) = reconcile(recorded, before).filter(goes) else {
                self.refresh(path);
                continue;
            };
            if self.has_landed(ended, path, draft.content) {
                self.drafts().remove(path);
                let (disk, draft) = (Some([before, draft.content]), [Some(recorded), None]);
                steps.push(Step {
                    path,
                    branch: self.branch.clone(),
                    disk,
                    draft,
                });
            }
        }
        self.calls.extend((!steps.is_empty()).then_some(steps));
    }

    fn undoes(&mut self) {
        let ended = self.may_crash(|agent| drop(agent.workspace.undo(None)));
        let mut steps = self.calls.pop().unwrap_or_default();
        steps.retain(
            |Step {
                 path,
                 branch,
                 disk,
                 draft: [before, after],
             }| {
                let is_draft_as_left = self.branches[branch].get(path) == after.as_ref();
                let undone = disk.map_or(is_draft_as_left, |[old, new]| {
                    self.disk[path] == new && self.has_landed(ended, path, old)
                });
                if undone && is_draft_as_left {
                    self.branches
                        .get_mut(branch)
                        .unwrap()
                        .insert(path, before.unwrap());
                }
                !undone
            },
        );
        self.calls.extend((!steps.is_empty()).then_some(steps));
    }

    fn switches(&mut self) {
        let name = self.rng.choice(["main", "one", "two", "three"]).unwrap();
        if !self.branches.contains_key(name) {
            self.site.workspace.branch(name).unwrap();
            let drafts = self.drafts().clone();
            self.branches.insert(name.into(), drafts);
        }
        self.site.workspace.switch(name).unwrap();
        self.branch = name.into();
    }

    fn check(&self, context: &str) {
        for path in PATHS {
            assert_eq!(
                fs::read_to_string(self.site.path(path)).ok(),
                text(self.disk[path]),
                "{context}: {path}"
            );
        }
        assert!(
            self.site
                .names("")
                .iter()
                .chain(&self.site.names("d"))
                .all(|name| name.len() < 5),
            "{context}"
        );
        let ledger = self
            .site
            .store
            .mount(&self.site.path("").canonicalize().unwrap())
            .unwrap();
        for (branch, drafts) in &self.branches {
            let id = |file| text(file).map(|text| ContentId::of(text.as_bytes()));
            let expected = drafts
                .iter()
                .map(|(path, draft)| (path.as_bytes().to_vec(), id(draft.content), draft.conflict));
            let found = ledger.drafts(branch, b"").unwrap();
            let found = found
                .into_iter()
                .map(|(path, draft)| (path, draft.content, draft.conflict.is_some()));
            assert_eq!(
                Vec::from_iter(found),
                Vec::from_iter(expected),
                "{context}: {branch}"
            );
        }
        let drafted = self
            .branches
            .values()
            .flat_map(|drafts| drafts.values().map(|draft| draft.content));
        for text in drafted
            .chain(self.displaced.iter().copied())
            .filter_map(text)
        {
            assert!(self.site.has_stored(&text), "{context}: lost {text:?}");
        }
    }
}

#[test]
fn no_history_loses_a_draft_or_what_was_displaced_or_tears_a_file() {
    for seed in 0..SEEDS {
        let mut world = World {
            site: Site::new(&[("d/keep", "")]),
            rng: Rng::with_seed(seed),
            values: 0,
            disk: PATHS.map(|path| (path, None)).into(),
            branches: [("main".into(), Drafts::new())].into(),
            branch: "main".into(),
            calls: Vec::new(),
            displaced: BTreeSet::new(),
        };
        for turn in 0..ACTS {
            let (path, act) = (world.rng.choice(PATHS).unwrap(), world.rng.u8(..20));
            match act {
                0..8 => world.agent_changes(path),
                8..12 => world.shell_edits(path),
                12..14 => world.syncs(),
                14..17 => world.materializes(),
                17..19 => world.undoes(),
                _ => world.switches(),
            }
            world.check(&format!("seed {seed}, turn {turn}, act {act}"));
        }
        assert_eq!(
            world.site.store.verify().unwrap().problems,
            Vec::<String>::new()
        );
    }
}
