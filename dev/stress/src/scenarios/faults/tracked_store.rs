//! Calls every front door of one store, and remembers what each acknowledged.

use std::fs;
use std::time::{Duration, Instant};

use toolspool_testkit::Sandbox;

use crate::check::Options;
use crate::doors::{DoorAnswer, FrontDoor, PreparedCall, call_all, workspace_arguments};
use crate::ledger::assert_verifies;

/// A call may wait for a lock three times. This is still well within the minute after which clients give up on a call.
const MAX_ANSWER_TIME: Duration = Duration::from_secs(45);

/// A store, and the successful answers that its doors have given.
pub struct TrackedStore<'a> {
    sandbox: &'a Sandbox,
    pub acknowledged: Vec<DoorAnswer>,
    /// This increases with every call, so that each call stores a different text.
    call_number: u64,
    asserts_timing: bool,
}

impl<'a> TrackedStore<'a> {
    /// Stores one text through every door, so that a later fault has something to lose.
    pub fn new(options: &Options, sandbox: &'a Sandbox) -> Self {
        let mut store = Self {
            sandbox,
            acknowledged: Vec::new(),
            call_number: options.random().u32(..).into(),
            asserts_timing: !options.short,
        };
        store.assert_every_door_succeeds();
        store
    }

    /// Prepares one call for each door. See [`FrontDoor::prepare`] for `launcher`.
    pub fn prepare_calls(&mut self, launcher: &[&str]) -> Vec<PreparedCall> {
        let mut calls = Vec::new();
        for door in FrontDoor::ALL {
            self.call_number += 1;
            calls.push(door.prepare(self.sandbox, launcher, self.call_number));
        }
        calls
    }

    /// Makes the calls while a fault is present. Each door must answer in time. A door that fails must name one of the
    /// `causes`, and the text of a door that succeeds must not be lost later.
    pub fn call_under_fault(&mut self, calls: Vec<PreparedCall>, causes: &[&str]) -> Round {
        let started = Instant::now();
        let answers = call_all(calls);
        let elapsed = started.elapsed();
        if self.asserts_timing {
            assert!(
                elapsed < MAX_ANSWER_TIME,
                "the last answer took {elapsed:?}"
            );
        }

        let mut round = Round {
            failed: Vec::new(),
            successes: 0,
            elapsed,
        };
        for answer in answers {
            if answer.is_success() {
                round.successes += 1;
                self.acknowledged.push(answer);
            } else {
                assert_fails_well(&answer, causes);
                round.failed.push(answer.door);
            }
        }
        round
    }

    pub fn assert_nothing_is_lost(&self) {
        for answer in &self.acknowledged {
            answer.assert_reads_back(self.sandbox);
        }
    }

    /// Asserts that, now that the fault has gone, every door works again and nothing has been lost.
    pub fn assert_recovers(mut self) {
        self.assert_every_door_succeeds();
        self.assert_nothing_is_lost();
        self.assert_drafts_materialize();
        assert_verifies(self.sandbox);
    }

    fn assert_every_door_succeeds(&mut self) {
        for answer in call_all(self.prepare_calls(&[])) {
            assert!(answer.is_success(), "{answer:?}");
            self.acknowledged.push(answer);
        }
    }

    fn assert_drafts_materialize(&self) {
        let root = self.sandbox.root();
        let materialize = workspace_arguments(&["materialize"]);
        self.sandbox.run(&materialize).ok();

        // A draft named `DOOR-NUMBER` was written from the file `input-NUMBER`.
        let mut files = 0;
        for entry in fs::read_dir(root.join("project")).unwrap() {
            let entry = entry.unwrap();
            let name = entry.file_name().into_string().unwrap();
            let number = name.rsplit('-').next().unwrap();
            let input = root.join(format!("input-{number}"));
            assert!(
                fs::read(entry.path()).ok() == fs::read(input).ok(),
                "{name} is not what was drafted"
            );
            files += 1;
        }

        let answers = self.acknowledged.iter();
        let drafts = answers.filter(|answer| answer.door.is_workspace()).count();
        assert!(files >= drafts, "a draft is gone");
    }
}

/// Asserts that a failure names its cause, and that `run` still showed its command's output.
fn assert_fails_well(answer: &DoorAnswer, causes: &[&str]) {
    let DoorAnswer { door, output, .. } = answer;
    assert!(
        causes.iter().any(|cause| output.contains(cause)),
        "{door:?} does not name the cause: {output}"
    );
    if *door == FrontDoor::Run {
        assert!(
            output.contains("E0308"),
            "the command did not run: {output}"
        );
    }
}

/// The results of one call to each door.
pub struct Round {
    pub failed: Vec<FrontDoor>,
    successes: usize,
    elapsed: Duration,
}

impl Round {
    /// Asserts that these doors failed, which also shows that the fault took effect.
    #[track_caller]
    pub fn assert_failed(&self, doors: &[FrontDoor]) {
        assert!(
            doors.iter().all(|door| self.failed.contains(door)),
            "only {:?} refused",
            self.failed
        );
    }

    pub fn summary(&self) -> String {
        format!(
            "{} named the cause and {} were served, within {:.1?}",
            self.failed.len(),
            self.successes,
            self.elapsed
        )
    }
}
