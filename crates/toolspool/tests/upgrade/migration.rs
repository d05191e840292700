//! The migration happens once, and either wholly or not at all.

use std::fs;

use toolspool_testkit::{Sandbox, sandbox};

use crate::{fixture, format_1, ledger, old_store};

/// Asserts that the store has the version and the tables of one that this build creates.
#[track_caller]
fn assert_is_current(sandbox: &Sandbox) {
    let new_store = sandbox!();
    new_store.run_with_input(&["view"], "text").ok();
    let new = ledger::snapshot(&new_store);

    let upgraded = ledger::snapshot(sandbox);
    assert!(upgraded.version > 1);
    assert_eq!(upgraded.version, new.version);
    assert_eq!(upgraded.schema, new.schema);
}

#[test]
fn the_first_open_gives_the_tables_of_a_new_store() {
    let sandbox = old_store();
    assert_eq!(ledger::snapshot(&sandbox).version, 1);
    sandbox.run(&["list"]).ok();
    assert_is_current(&sandbox);
}

#[test]
fn processes_that_open_an_old_store_together_all_succeed() {
    // The processes may happen not to overlap, so there are several rounds.
    for _ in 0..5 {
        let sandbox = old_store();
        fixture::open_concurrently(&sandbox);
        assert_is_current(&sandbox);
    }
}

#[test]
fn a_migration_that_fails_midway_leaves_the_old_format_whole() {
    let sandbox = old_store();
    let execute = |sql| ledger::open(&sandbox).execute_batch(sql).unwrap();
    // The migration creates a table of this name after it has altered two others.
    execute("CREATE TABLE answer_texts (obstacle)");
    let before = ledger::snapshot(&sandbox);

    sandbox.run(&["list"]).fails_with("answer_texts");
    assert_eq!(ledger::snapshot(&sandbox), before);

    execute("DROP TABLE answer_texts");
    format_1().assert_originals(&sandbox);
    assert_is_current(&sandbox);
}

/// A maximum file size stops the commit at a chosen byte of the write-ahead log. That leaves the
/// same torn log as a crash or a full disk at that byte would.
#[test]
fn a_migration_that_is_cut_off_at_any_write_leaves_the_old_format_whole() {
    const MAX_LOG_KIB: u64 = 1024;

    let sandbox = old_store();
    let before = ledger::snapshot(&sandbox);
    let log = sandbox.store().join("ledger.db-wal");
    let log_bytes = || fs::metadata(&log).unwrap().len();
    let old_log_bytes = log_bytes();

    let mut was_torn = false;
    for max_kib in old_log_bytes / 1024..MAX_LOG_KIB {
        let ran = sandbox.script(&format!(r#"ulimit -f {max_kib}; exec "$TOOLSPOOL" list"#));
        if ran.code == Some(0) {
            break;
        }
        was_torn |= log_bytes() > old_log_bytes;
        assert_eq!(ledger::snapshot(&sandbox), before, "at {max_kib} KiB");
    }

    assert!(was_torn, "no attempt was stopped inside its commit");
    assert_is_current(&sandbox);
    format_1().assert_originals(&sandbox);
}

#[test]
fn a_store_of_a_later_format_is_refused_and_left_alone() {
    let sandbox = old_store();
    ledger::open(&sandbox)
        .execute_batch("PRAGMA user_version = 9999")
        .unwrap();
    let before = ledger::snapshot(&sandbox);

    sandbox.run(&["list"]).fails_with("use a newer toolspool");
    assert_eq!(ledger::snapshot(&sandbox), before);
}
