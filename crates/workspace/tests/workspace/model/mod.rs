//! Random histories, checked against a reference model after every action.
//!
//! A crash is a panic in the watcher, which runs no cleanup on disk or in the ledger.

mod actions;
mod reference;
mod sub_agents;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use fastrand::Rng;
use reference::{Drafts, File, Step, text};
use toolspool_records::drafts::ContentId;

use crate::site::*;

const SEEDS: u64 = 8;
const TURNS: usize = 90;
const PATHS: [&str; 3] = ["a", "b", "d/c"];

/// A real workspace, and beside it what the model says that it holds.
struct World {
    site: Site,
    rng: Rng,
    /// The highest value that any slot has had.
    last_value: u32,
    disk: BTreeMap<&'static str, File>,
    branches: BTreeMap<String, Drafts>,
    branch: String,
    /// The steps of each call that can be undone, with the newest call last.
    undoable_calls: Vec<Vec<Step>>,
    /// Everything that toolspool has overwritten, deleted or discarded.
    displaced: BTreeSet<File>,
}

impl World {
    fn new(seed: u64) -> Self {
        Self {
            site: Site::new(&[("d/keep", "")]),
            rng: Rng::with_seed(seed),
            last_value: 0,
            disk: PATHS.map(|path| (path, None)).into(),
            branches: [("main".into(), Drafts::new())].into(),
            branch: "main".into(),
            undoable_calls: Vec::new(),
            displaced: BTreeSet::new(),
        }
    }

    fn text_on_disk(&self, path: &str) -> Option<String> {
        fs::read_to_string(self.site.path(path)).ok()
    }

    fn check_disk(&self, context: &str) {
        for path in PATHS {
            let expected = text(self.disk[path]);
            assert_eq!(self.text_on_disk(path), expected, "{context}: {path}");
        }
        // The test's own names are short, so a long name is a spare that was left behind.
        for name in [self.site.names(""), self.site.names("d")].concat() {
            assert!(name.len() < 5, "{context}: {name}");
        }
    }

    fn check_drafts(&self, context: &str) {
        let directory = self.site.path("").canonicalize().unwrap();
        let ledger = self.site.store.mount(&directory).unwrap();
        let id_of = |file| text(file).map(|text| ContentId::of(text.as_bytes()));
        for (branch, drafts) in &self.branches {
            let mut expected = Vec::new();
            for (path, draft) in drafts {
                let path = path.as_bytes().to_vec();
                expected.push((path, id_of(draft.content), draft.conflict));
            }
            let mut recorded = Vec::new();
            for (path, draft) in ledger.drafts(branch, b"").unwrap() {
                recorded.push((path, draft.content, draft.conflict.is_some()));
            }
            assert_eq!(recorded, expected, "{context}: {branch}");
        }
    }

    fn check_nothing_is_lost(&self, context: &str) {
        let drafts = self.branches.values().flat_map(Drafts::values);
        let drafted = drafts.map(|draft| draft.content);
        let displaced = self.displaced.iter().copied();
        for text in drafted.chain(displaced).filter_map(text) {
            assert!(self.site.has_stored(&text), "{context}: lost {text:?}");
        }
    }
}

#[test]
fn no_history_loses_a_draft_or_what_was_displaced_or_tears_a_file() {
    for seed in 0..SEEDS {
        let mut world = World::new(seed);
        for turn in 0..TURNS {
            let path = world.rng.choice(PATHS).unwrap();
            let action = world.rng.u8(..23);
            match action {
                0..8 => world.change_in_workspace(path),
                8..12 => world.change_on_disk(path),
                12..14 => world.sync(),
                14..17 => world.materialize(),
                17..19 => world.undo(),
                19..22 => world.copy_from_draft(path),
                _ => world.switch(),
            }
            let context = format!("seed {seed}, turn {turn}, action {action}");
            world.check_disk(&context);
            world.check_drafts(&context);
            world.check_nothing_is_lost(&context);
        }
        let problems = world.site.store.verify().unwrap().problems;
        assert_eq!(problems, Vec::<String>::new());
    }
}
