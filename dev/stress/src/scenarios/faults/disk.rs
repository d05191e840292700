//! Faults of the disk that holds the store.

use std::fs;

use rustix::fs::statvfs;
use serde_json::json;
use toolspool_testkit::Sandbox;
use toolspool_testkit::provider::{Api, Gateway, Outcome, POISON, Provider, id_in};

use super::tracked_store::{Round, TrackedStore};
use crate::check::Options;
use crate::doors::FrontDoor;
use crate::turns::{last_sent, one_result};
use crate::{ledger, tree};

const PAGE_BYTES: usize = 4096;

/// The store leaves this much of the sandbox's disk free.
const MIN_FREE_PAGES: usize = 512;

/// SQLite hides the cause of an I/O error, so for each one toolspool says "the disk is full or failing".
const FULL_DISK_CAUSES: [&str; 2] = ["No space left", "disk is full"];

/// Returns a sandbox whose store is a small file system, mounted in this check's private namespace.
fn sandbox_on_tmpfs(options: &Options) -> Sandbox {
    let sandbox = options.sandbox();
    sandbox
        .script("mkdir store && mount -t tmpfs -o size=16m,mode=700 tmpfs store")
        .ok();
    sandbox
}

/// Each round leaves a random number of pages free, so that different writes fail: in turn a few, and a few more than
/// the store leaves alone. The last round leaves none.
pub fn full(options: &Options) -> String {
    let mut random = options.random();
    let rounds = options.short_or_full(2, 12);
    for round in 1..rounds {
        let free_pages = round % 2 * MIN_FREE_PAGES + random.usize(1..150);
        fill_disk_and_recover(options, free_pages * PAGE_BYTES);
    }

    let last_round = fill_disk_and_recover(options, 0);
    format!("{rounds} rounds; with no room, {}", last_round.summary())
}

fn fill_disk_and_recover(options: &Options, free_bytes: usize) -> Round {
    let sandbox = sandbox_on_tmpfs(options);
    let mut store = TrackedStore::new(options, &sandbox);
    let calls = store.prepare_calls(&[]);

    let ballast =
        format!("head -c 16M /dev/zero > store/ballast; truncate -s -{free_bytes} store/ballast");
    sandbox.script(&ballast).ok();
    let round = store.call_under_fault(calls, &FULL_DISK_CAUSES);
    store.assert_nothing_is_lost();

    if free_bytes == 0 {
        // Not every door has to fail, because a process that exits can free a few pages for another.
        assert!(!round.failed.is_empty(), "the disk was not full");

        // Fill the pages that were freed, and start new processes on the full disk.
        fill(&sandbox);
        let late_calls = store.prepare_calls(&[]);
        store.call_under_fault(late_calls, &FULL_DISK_CAUSES);
        store.assert_nothing_is_lost();

        take_all_room(&sandbox);
        store.assert_nothing_is_lost();
    }

    fs::remove_file(sandbox.store().join("ballast")).unwrap();
    store.assert_recovers();
    round
}

fn fill(sandbox: &Sandbox) {
    sandbox.script("head -c 16M /dev/zero >> store/ballast");
    assert_eq!(free_pages(sandbox), 0);
}

/// Fills the disk, and also takes the room of the files that the store can do without.
fn take_all_room(sandbox: &Sandbox) {
    tree::assert_no_descendants();
    sandbox
        .script("rm -f store/reserve store/ledger.db-shm")
        .ok();
    fill(sandbox);
}

fn free_pages(sandbox: &Sandbox) -> usize {
    statvfs(sandbox.store()).unwrap().f_bavail as usize
}

/// Commands print more than the disk holds. Then others take what the store has left, with and without its reserve.
pub fn overflowing_output(options: &Options) -> String {
    let mut least_free_pages = usize::MAX;
    for take_room in [fill, take_all_room] {
        let sandbox = sandbox_on_tmpfs(options);
        let store_lines = |count: &str| sandbox.run(&["run", "--json", "seq", count]).ok();
        let to_purge = store_lines("20000").id();
        let expected = sandbox.original(&to_purge);

        assert_eq!(store_lines("3000000").json()["receipt"]["kept"], false);
        let after_large = store_lines("20000").id();
        for _ in 0..options.short_or_full(3, 40) {
            store_lines("500000");
        }
        // The ledger's log may take some of what originals leave.
        least_free_pages = least_free_pages.min(free_pages(&sandbox));
        assert!(least_free_pages >= MIN_FREE_PAGES / 2, "{least_free_pages}");

        let on_full_disk = |arguments: &[&str]| {
            take_room(&sandbox);
            sandbox.run(arguments).ok()
        };
        assert!(on_full_disk(&["read", &after_large, "--raw"]).bytes == expected);
        on_full_disk(&["read", &after_large]);
        for subcommand in ["list", "stats", "verify", "prune"] {
            on_full_disk(&[subcommand]);
        }
        on_full_disk(&["purge", &to_purge]);
        sandbox.run(&["read", &to_purge]).fails_with("purged");
        let pruned = on_full_disk(&["prune", "--max-store", "6MiB", "--json"]);
        assert_ne!(pruned.json()["results"], 0);
        on_full_disk(&["purge", "--all"]);

        fs::remove_file(sandbox.store().join("ballast")).unwrap();
        TrackedStore::new(options, &sandbox).assert_recovers();
    }
    let kibibytes = least_free_pages * PAGE_BYTES / 1024;
    format!("{kibibytes} KiB of 16 MiB stayed free; reading, prune and purge worked with none")
}

/// Removes the whole store while its servers run. What they acknowledge afterwards must be in the new one.
pub fn removed_store(options: &Options) -> String {
    for removal in ["rm -r store", "rm -r store; $TOOLSPOOL list"] {
        let sandbox = options.sandbox();
        let mut store = TrackedStore::new(options, &sandbox);
        let calls = store.prepare_calls(&[]);

        sandbox.script(removal).ok();
        store.acknowledged.clear();
        // The draft that was to be materialized went with the store.
        let round = store.call_under_fault(calls, &["does not exist"]);
        assert_eq!(round.failed, [FrontDoor::Materialize]);
        store.assert_recovers();
    }
    "every server went on in a new store".into()
}

pub fn read_only(options: &Options) -> String {
    let sandbox = sandbox_on_tmpfs(options);
    let mut store = TrackedStore::new(options, &sandbox);

    // The remount fails while any process has a file open for writing.
    tree::assert_no_descendants();
    sandbox.script("mount -o remount,ro store").ok();

    let calls = store.prepare_calls(&[]);
    let round = store.call_under_fault(calls, &["Read-only", "readonly", "read-only"]);
    round.assert_failed(&FrontDoor::ALL);
    store.assert_nothing_is_lost();

    sandbox.script("mount -o remount,rw store").ok();
    store.assert_recovers();
    round.summary()
}

/// Each round makes a process's syncs fail from an earlier one on. In the last round, every sync fails.
pub fn failing_sync(options: &Options) -> String {
    let sandbox = options.sandbox();
    let mut store = TrackedStore::new(options, &sandbox);

    let rounds = options.short_or_full(2, 6);
    for first_failure in (2..=rounds).rev() {
        call_with_failing_syncs(&mut store, first_failure);
    }

    // A command's output is never synced, so the other doors may succeed.
    let round = call_with_failing_syncs(&mut store, 1);
    round.assert_failed(&[FrontDoor::Gateway, FrontDoor::Draft, FrontDoor::Materialize]);

    store.assert_recovers();
    round.summary()
}

/// Calls every door under strace, which fails each sync from number `first_failure` on, counted from 1.
fn call_with_failing_syncs(store: &mut TrackedStore, first_failure: usize) -> Round {
    let inject = format!("inject=fsync,fdatasync:error=EIO:when={first_failure}+");
    let strace = [
        "strace",
        "-Df",
        "--seccomp-bpf",
        "-o/dev/null",
        "-etrace=fsync,fdatasync",
        "-e",
        &inject,
    ];
    let calls = store.prepare_calls(&strace);
    store.call_under_fault(calls, &["Input/output error", "I/O error"])
}

/// Deletes the files of a withheld result and of a command's output.
pub fn deleted_original(options: &Options) -> String {
    let sandbox = options.sandbox();
    let provider = Provider::start();
    let store = TrackedStore::new(options, &sandbox);
    let gateway = Gateway::start(&sandbox, &provider, &[]);
    let mut client = sandbox.mcp(&[]);

    let conversation = one_result(Api::Anthropic, true, 0, POISON);
    gateway.client.ask(&conversation);
    let stub = last_sent(&provider).remove(0);
    let withheld_id = id_in(&stub);
    let command = client.call("run_command", json!({"command": "seq 99999"}));
    let command_id = command.id();

    // Every way of reading a deleted original names the cause.
    for id in [withheld_id, command_id] {
        fs::remove_file(ledger::original_path(&sandbox, id)).unwrap();
        let read = sandbox.run(&["read", id]);
        read.fails_with("No such file").fails_with(id);
        let search = client.call("read_result", json!({"id": id, "pattern": "1"}));
        search.fails_with("No such file");
        assert!(sandbox.run(&["verify"]).stdout.contains(id));
    }
    let poll = client.call("poll_command", json!({"id": command_id, "cursor": 0}));
    poll.fails_with("No such file");

    // The conversation goes on with the same stub.
    assert_eq!(gateway.client.ask(&conversation), Outcome::clean());
    assert_eq!(last_sent(&provider), [&*stub]);

    // The commands that do not need the originals still work.
    for subcommand in ["list", "stats", "report", "prune"] {
        sandbox.run(&[subcommand]).ok();
    }
    for id in [withheld_id, command_id] {
        sandbox.run(&["purge", id]).ok();
    }

    store.assert_recovers();
    "named by read, poll and verify; the stub stayed".into()
}
