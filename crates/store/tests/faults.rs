//! An embedded ledger that is lost or locked.

mod support;

use std::fs;
use std::path::Path;

use support::{count_original_files, new_store, open_ledger};
use toolspool_records::{Durability, Origin};
use toolspool_store::{Error, Retention, Store};

#[test]
fn a_lost_ledger_is_not_started_anew_over_originals() {
    let losses: [&[&str]; 3] = [
        &["ledger.db"],
        &["ledger.db-wal"],
        &["ledger.db", "ledger.db-wal"],
    ];
    for names in losses {
        assert_store_is_refused_after(names, |path| fs::remove_file(path).unwrap());
        assert_store_is_refused_after(names, |path| fs::write(path, "").unwrap());
    }
}

/// Applies `damage` to the named files of a store that holds one original.
fn assert_store_is_refused_after(names: &[&str], damage: impl Fn(&Path)) {
    let (directory, store) = new_store(Retention::default());
    store
        .put(Origin::default(), b"precious", Durability::Written)
        .unwrap();
    drop(store);
    for name in names {
        damage(&directory.path().join(name));
    }

    // The first attempt must not leave a ledger that the second one accepts.
    for _ in 0..2 {
        let opened = Store::open(directory.path(), Retention::default());
        let message = opened.err().unwrap().to_string();
        assert!(message.contains("missing or empty"), "{message}");
    }
    assert_eq!(count_original_files(&directory), 1);
}

#[test]
#[ignore = "waits out a lock for 10 s"]
fn a_locked_ledger_is_named_and_works_once_it_is_free() {
    let (directory, store) = new_store(Retention::default());
    let lock_holder = open_ledger(&directory);
    lock_holder.execute_batch("BEGIN IMMEDIATE").unwrap();
    for _ in 0..5 {
        let outcome = store.record_passed("tool", 1);
        assert!(matches!(outcome, Err(Error::Locked(_))));
    }

    drop(lock_holder);
    store.record_passed("tool", 1).unwrap();
}

#[test]
fn purges_that_empty_the_log_at_the_same_time_all_succeed() {
    let (directory, _store) = new_store(Retention::default());
    let add_and_purge = || {
        let store = Store::open(directory.path(), Retention::default()).unwrap();
        for _ in 0..10 {
            let record = store.put(Origin::default(), b"text", Durability::Written);
            store.purge(Some(&record.unwrap().id)).unwrap();
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(add_and_purge);
        }
    });
}
