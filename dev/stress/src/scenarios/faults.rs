//! Faults of the disk, the ledger and the clock. None is simulated inside the product.

use std::fs::{self, File};
use std::time::{Duration, Instant, SystemTime};

use serde_json::json;
use toolspool_testkit::provider::{Api, Gateway, Outcome, POISON, Provider, id_in};
use toolspool_testkit::{Client, Sandbox};

use crate::check::{Check, Need, Trial, at_once};
use crate::clock::{Clock, FAKETIME};
use crate::doors::{self, Door, Heard, Knock, MOUNT, assert_sound, last_sent, one_result};
use crate::tree;

pub const CHECKS: &[Check] = &[
    Check::new("faults/locked_ledger", locked_ledger),
    Check::new("faults/full_disk", full_disk).needing(Need::Mounts),
    Check::new("faults/read_only_store", read_only_store).needing(Need::Mounts),
    Check::new("faults/failing_sync", failing_sync)
        .needing(Need::Tool("strace -f --seccomp-bpf -e trace=fsync true")),
    Check::new("faults/corrupt_ledger", corrupt_ledger),
    Check::new("faults/emptied_ledger", emptied_ledger),
    Check::new("faults/deleted_original", deleted_original),
    Check::new("faults/jumping_clock", jumping_clock).needing(FAKETIME),
];

/// A call may wait for a lock three times. This is well within the minute after which clients give up on a call.
const DEADLINE: Duration = Duration::from_secs(45);

/// A store that has acknowledged something through every door.
struct Site<'a> {
    sandbox: &'a Sandbox,
    acknowledged: Vec<Heard>,
    /// Each opening of a door has a text of its own.
    number: u64,
    is_timed: bool,
}

impl<'a> Site<'a> {
    fn new(trial: &Trial, sandbox: &'a Sandbox) -> Self {
        let mut site = Self {
            sandbox,
            acknowledged: Vec::new(),
            number: trial.random().u32(..).into(),
            is_timed: !trial.short,
        };
        site.assert_serves();
        site
    }

    fn open(&mut self, launcher: &[&str]) -> Vec<Knock<'a>> {
        let open = |door: Door| {
            self.number += 1;
            door.open(self.sandbox, launcher, self.number)
        };
        Door::ALL.map(open).into()
    }

    fn assert_serves(&mut self) {
        let heard = at_once(self.open(&[]), |knock| knock());
        heard
            .iter()
            .for_each(|heard| assert!(heard.was_served(), "{heard:?}"));
        self.acknowledged.extend(heard);
    }

    /// Under a fault a door names one of the `causes` in time, or else it acknowledges and is held to that.
    fn knock(&mut self, doors: Vec<Knock>, causes: &[&str]) -> Knocked {
        let started = Instant::now();
        let (served, refused): (Vec<_>, Vec<_>) = at_once(doors, |knock| knock())
            .into_iter()
            .partition(Heard::was_served);
        let took = started.elapsed();
        assert!(
            !self.is_timed || took < DEADLINE,
            "the last answer took {took:?}"
        );
        for Heard { door, words, .. } in &refused {
            assert!(
                causes.iter().any(|cause| words.contains(cause)),
                "{door:?} does not name the cause: {words}"
            );
            assert!(
                *door != Door::Run || words.contains("E0308"),
                "the command did not run: {words}"
            );
        }
        let knocked = Knocked {
            refused: refused.iter().map(|heard| heard.door).collect(),
            served: served.len(),
            took,
        };
        self.acknowledged.extend(served);
        knocked
    }

    fn assert_nothing_is_lost(&self) {
        for heard in &self.acknowledged {
            heard.assert_reads_back(self.sandbox);
        }
    }

    /// Once the fault has gone.
    fn assert_recovers(mut self) {
        self.assert_serves();
        self.assert_nothing_is_lost();
        self.sandbox
            .run(&["workspace", "materialize", MOUNT[0], MOUNT[1]])
            .ok();
        let project = Vec::from_iter(
            fs::read_dir(self.sandbox.root().join("project"))
                .unwrap()
                .map(Result::unwrap),
        );
        for file in &project {
            let name = file.file_name().into_string().unwrap();
            let input = self
                .sandbox
                .root()
                .join(format!("input-{}", name.rsplit('-').next().unwrap()));
            assert!(
                fs::read(file.path()).ok() == fs::read(input).ok(),
                "{name} is not what was drafted"
            );
        }
        let drafts = self
            .acknowledged
            .iter()
            .filter(|heard| matches!(heard.door, Door::Draft | Door::Materialize));
        assert!(project.len() >= drafts.count(), "a draft is gone");
        assert_sound(self.sandbox);
    }
}

struct Knocked {
    refused: Vec<Door>,
    served: usize,
    took: Duration,
}

impl Knocked {
    /// These doors must not acknowledge under this fault, which also shows that it struck.
    #[track_caller]
    fn refusing(self, doors: &[Door]) -> String {
        assert!(
            doors.iter().all(|door| self.refused.contains(door)),
            "only {:?} refused",
            self.refused
        );
        format!(
            "{} named the cause and {} were served, within {:.1?}",
            self.refused.len(),
            self.served,
            self.took
        )
    }
}

/// Gives the store a file system of its own, in this check's private mount namespace.
fn on_tmpfs(trial: &Trial) -> Sandbox {
    let sandbox = trial.sandbox();
    sandbox
        .script("mkdir store && mount -t tmpfs -o size=16m,mode=700 tmpfs store")
        .ok();
    sandbox
}

/// The disk is filled to within a random number of pages, so that each round fails at other writes.
fn full_disk(trial: &Trial) -> String {
    let (mut random, mut figure) = (trial.random(), String::new());
    let rounds = trial.pick(2, 12);
    for round in (0..rounds).rev() {
        let sandbox = on_tmpfs(trial);
        let mut site = Site::new(trial, &sandbox);
        let (doors, room) = (
            site.open(&[]),
            if round == 0 {
                0
            } else {
                random.usize(1..150) * 4096
            },
        );
        sandbox
            .script(&format!(
                "head -c 16M /dev/zero > store/ballast; truncate -s -{room} store/ballast"
            ))
            .ok();
        // SQLite hides the cause of an I/O error, so each says "the disk is full or failing".
        let causes = ["No space left", "disk is full"];
        let knocked = site.knock(doors, &causes);
        if room == 0 {
            // A door that closes can free a few pages for another.
            assert!(!knocked.refused.is_empty(), "the disk was not full");
            figure = knocked.refusing(&[]);
            sandbox.script("head -c 16M /dev/zero >> store/ballast");
            let late = site.open(&[]);
            // With its reserve spent too, the ledger may not open even for reading, so losses are looked for below.
            site.knock(late, &causes);
        }
        fs::remove_file(sandbox.store().join("ballast")).unwrap();
        site.assert_recovers();
    }
    format!("{rounds} rounds; with no room, {figure}")
}

fn read_only_store(trial: &Trial) -> String {
    let sandbox = on_tmpfs(trial);
    let mut site = Site::new(trial, &sandbox);
    tree::assert_nothing_is_left();
    sandbox.script("mount -o remount,ro store").ok();
    let doors = site.open(&[]);
    let figure = site
        .knock(doors, &["Read-only", "readonly", "read-only"])
        .refusing(&Door::ALL);
    sandbox.script("mount -o remount,rw store").ok();
    site.assert_recovers();
    figure
}

/// Every sync fails, and then only those from a later one on. Command output is never synced, so it is served.
fn failing_sync(trial: &Trial) -> String {
    let sandbox = trial.sandbox();
    let (mut site, mut figure) = (Site::new(trial, &sandbox), String::new());
    for first in (1..=trial.pick(2, 6)).rev() {
        let inject = format!("inject=fsync,fdatasync:error=EIO:when={first}+");
        let strace = [
            "strace",
            "-Df",
            "--seccomp-bpf",
            "-o/dev/null",
            "-etrace=fsync,fdatasync",
            "-e",
            &inject,
        ];
        let doors = site.open(&strace);
        let knocked = site.knock(doors, &["Input/output error", "I/O error"]);
        figure = knocked.refusing(if first == 1 {
            &[Door::Gateway, Door::Draft, Door::Materialize]
        } else {
            &[]
        });
    }
    site.assert_recovers();
    figure
}

fn locked_ledger(trial: &Trial) -> String {
    let sandbox = trial.sandbox();
    let mut site = Site::new(trial, &sandbox);
    let doors = site.open(&[]);
    let holder = doors::locked_ledger(&sandbox);
    // The gateway's deadline comes before the wait for the lock ends, so it can name only that.
    let figure = site
        .knock(doors, &["ledger is locked", "did not answer within"])
        .refusing(&Door::ALL);
    drop(holder);
    site.assert_recovers();
    figure
}

/// Returns the ledger's bytes, with its log folded in.
fn settled_ledger(sandbox: &Sandbox) -> Vec<u8> {
    tree::assert_nothing_is_left();
    let ledger = sandbox.store().join("ledger.db");
    rusqlite::Connection::open(&ledger)
        .unwrap()
        .execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")
        .unwrap();
    fs::read(ledger).unwrap()
}

fn put_ledger(sandbox: &Sandbox, bytes: &[u8]) {
    // A supervisor stays for as long as the ledger refuses its command's outcome.
    tree::kill_descendants();
    sandbox.script("rm -f store/ledger.db-*").ok();
    fs::write(sandbox.store().join("ledger.db"), bytes).unwrap();
}

/// Garbage over the header, over all the rest, and over single pages. A copy of the ledger then restores all that came before it.
fn corrupt_ledger(trial: &Trial) -> String {
    const PAGE: usize = 4096;
    let (sandbox, mut random) = (trial.sandbox(), trial.random());
    let mut site = Site::new(trial, &sandbox);
    let (sound, acknowledged) = (settled_ledger(&sandbox), site.acknowledged.len());
    let pages =
        Vec::from_iter((0..trial.pick(1, 12)).map(|_| random.usize(1..sound.len() / PAGE) * PAGE));
    let spans = Vec::from_iter(
        [0..100, PAGE..sound.len()]
            .into_iter()
            .chain(pages.into_iter().map(|at| at..at + PAGE)),
    );
    for span in &spans {
        let mut corrupt = sound.clone();
        random.fill(&mut corrupt[span.clone()]);
        put_ledger(&sandbox, &corrupt);
        let verdict = sandbox.run(&["verify"]);
        assert!(
            verdict.code == Some(1) && (verdict.stdout + &verdict.stderr).contains("ledger"),
            "{span:?} passed"
        );
        let doors = site.open(&[]);
        site.knock(doors, &["ledger"]);
    }
    put_ledger(&sandbox, &sound);
    // The copy is older than what was acknowledged under the damage.
    site.acknowledged.truncate(acknowledged);
    site.assert_recovers();
    format!("{} kinds of damage, each found by verify", spans.len())
}

/// A ledger of no bytes looks like a new store's, in which every original would be a stray.
fn emptied_ledger(trial: &Trial) -> String {
    let sandbox = trial.sandbox();
    let site = Site::new(trial, &sandbox);
    let sound = settled_ledger(&sandbox);
    for original in fs::read_dir(sandbox.store().join("originals")).unwrap() {
        File::open(original.unwrap().path())
            .unwrap()
            .set_modified(SystemTime::now() - Duration::from_hours(1))
            .unwrap();
    }
    put_ledger(&sandbox, &[]);
    assert_eq!(sandbox.run(&["run", "echo", "ran"]).stdout, "ran\n");
    let verdict = sandbox.run(&["verify"]);
    put_ledger(&sandbox, &sound);
    site.assert_recovers();
    assert_eq!(verdict.code, Some(1), "{verdict:?}");
    "verify failed, and every original stayed".into()
}

fn deleted_original(trial: &Trial) -> String {
    let (sandbox, provider) = (trial.sandbox(), Provider::start());
    let site = Site::new(trial, &sandbox);
    let (gateway, mut client) = (Gateway::start(&sandbox, &provider, &[]), sandbox.mcp(&[]));
    let conversation = one_result(Api::Anthropic, true, 0, POISON);
    gateway.client.ask(&conversation);
    let stub = last_sent(&provider).remove(0);
    let ran = client.call("run_command", json!({"command": "seq 99999"}));
    let ids = [id_in(&stub), ran.id()];
    for id in ids {
        fs::remove_file(sandbox.store().join("originals").join(id)).unwrap();
        sandbox
            .run(&["read", id])
            .fails_with("No such file")
            .fails_with(id);
        client
            .call("read_result", json!({"id": id, "pattern": "1"}))
            .fails_with("No such file");
        assert!(sandbox.run(&["verify"]).stdout.contains(id));
    }
    client
        .call("poll_command", json!({"id": ran.id(), "cursor": 0}))
        .fails_with("No such file");
    assert_eq!(gateway.client.ask(&conversation), Outcome::clean());
    assert_eq!(last_sent(&provider), [&*stub]);
    for arguments in [
        &["list"][..],
        &["stats"],
        &["report"],
        &["prune"],
        &["purge", ids[0]],
        &["purge", ids[1]],
    ] {
        sandbox.run(arguments).ok();
    }
    site.assert_recovers();
    "named by read, poll and verify; the stub stayed".into()
}

/// The wall clock of toolspool's processes jumps, and their steady clock does not.
fn jumping_clock(trial: &Trial) -> String {
    let sandbox = trial.sandbox();
    let mut site = Site::new(trial, &sandbox);
    let clock = Clock::new(&sandbox);
    let launcher = Vec::from_iter(
        clock
            .variables
            .iter()
            .map(String::as_str)
            .chain(["FAKETIME_DONT_FAKE_MONOTONIC=1"]),
    );
    let mut client = Client::connect(
        sandbox
            .program("env")
            .args(&launcher)
            .arg(sandbox.binary())
            .arg("mcp"),
    );
    let patient = client.call(
        "run_command",
        json!({"command": "read -r; date +%s", "stdin": true, "wait_ms": 0}),
    );

    let jumps = ["-1h", "+2d", "-400d", "+30d", "+400d"];
    for jump in jumps {
        let doors = site.open(&launcher);
        let hasty = client.call(
            "run_command",
            json!({"command": "sleep 600", "timeout_ms": 300, "wait_ms": 0}),
        );
        clock.set(jump);
        let ended = client.call("poll_command", json!({"id": hasty.id()}));
        assert_eq!(
            ended.receipt["status"], "timed_out",
            "at {jump}: {}",
            ended.text
        );
        site.knock(doors, &[]);
        site.assert_nothing_is_lost();
    }
    let ended = client.call(
        "send_input",
        json!({"id": patient.id(), "text": "\n", "until": r"\d\n"}),
    );
    let told = SystemTime::UNIX_EPOCH
        + Duration::from_secs(ended.body().trim().parse().expect(&ended.text));
    assert!(
        told > SystemTime::now() + Duration::from_hours(399 * 24),
        "the clock did not jump"
    );
    site.assert_recovers();
    format!(
        "jumps of {}: timeouts held, and nothing expired",
        jumps.join(", ")
    )
}
