//! Faults of the ledger, which is the store's SQLite database.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use toolspool_testkit::Sandbox;

use super::tracked_store::TrackedStore;
use crate::check::Options;
use crate::doors::FrontDoor;
use crate::{ledger, tree};

const HEADER_BYTES: usize = 100;
const PAGE_BYTES: usize = 4096;

/// Another process holds the ledger's write lock.
pub fn locked(options: &Options) -> String {
    let sandbox = options.sandbox();
    let mut store = TrackedStore::new(options, &sandbox);
    let calls = store.prepare_calls(&[]);

    let lock = ledger::lock(&sandbox);
    // The gateway's own timeout passes before its wait for the lock ends, so it can name only that timeout.
    let round = store.call_under_fault(calls, &["ledger is locked", "did not answer within"]);
    round.assert_failed(&FrontDoor::ALL);
    drop(lock);

    store.assert_recovers();
    round.summary()
}

/// Writes garbage over the header, over every page after the first, and over single pages. Restoring a backup must
/// then bring back everything that was acknowledged before the backup.
pub fn corrupt(options: &Options) -> String {
    let sandbox = options.sandbox();
    let mut random = options.random();
    let mut store = TrackedStore::new(options, &sandbox);
    let backup = back_up(&sandbox);
    let acknowledged_at_backup = store.acknowledged.len();

    let mut spans = vec![0..HEADER_BYTES, PAGE_BYTES..backup.len()];
    for _ in 0..options.short_or_full(1, 12) {
        let page = random.usize(1..backup.len() / PAGE_BYTES);
        spans.push(page * PAGE_BYTES..(page + 1) * PAGE_BYTES);
    }

    for span in &spans {
        let mut damaged = backup.clone();
        random.fill(&mut damaged[span.clone()]);
        replace(&sandbox, &damaged);

        let verify = sandbox.run(&["verify"]);
        let names_ledger = verify.stdout.contains("ledger") || verify.stderr.contains("ledger");
        assert!(verify.code == Some(1) && names_ledger, "{span:?} passed");

        let calls = store.prepare_calls(&[]);
        store.call_under_fault(calls, &["ledger"]);
    }

    // The backup cannot hold what was acknowledged while the ledger was damaged.
    replace(&sandbox, &backup);
    store.acknowledged.truncate(acknowledged_at_backup);
    store.assert_recovers();
    format!("{} kinds of damage, each found by verify", spans.len())
}

/// An empty ledger looks like that of a new store, whose cleanup would delete every original for having no record.
pub fn emptied(options: &Options) -> String {
    let sandbox = options.sandbox();
    let store = TrackedStore::new(options, &sandbox);
    let backup = back_up(&sandbox);

    // The cleanup spares recent files, so the originals are made to look old.
    let an_hour_ago = SystemTime::now() - Duration::from_hours(1);
    for entry in fs::read_dir(sandbox.store().join("originals")).unwrap() {
        let original = File::open(entry.unwrap().path()).unwrap();
        original.set_modified(an_hour_ago).unwrap();
    }

    replace(&sandbox, &[]);
    assert_eq!(sandbox.run(&["run", "echo", "ran"]).stdout, "ran\n");
    let verify = sandbox.run(&["verify"]);

    replace(&sandbox, &backup);
    store.assert_recovers();
    assert_eq!(verify.code, Some(1), "{verify:?}");
    "verify failed, and every original stayed".into()
}

/// Returns the ledger's bytes, after moving its write-ahead log into them.
fn back_up(sandbox: &Sandbox) -> Vec<u8> {
    tree::assert_no_descendants();
    let path = ledger::path(sandbox);

    let connection = rusqlite::Connection::open(&path).unwrap();
    connection
        .execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")
        .unwrap();
    drop(connection);

    fs::read(path).unwrap()
}

/// Overwrites the ledger, and removes its write-ahead log.
fn replace(sandbox: &Sandbox, bytes: &[u8]) {
    // A supervisor goes on running for as long as it cannot write its command's outcome to the ledger.
    tree::kill_descendants();
    sandbox.script("rm -f store/ledger.db-*").ok();
    fs::write(ledger::path(sandbox), bytes).unwrap();
}
