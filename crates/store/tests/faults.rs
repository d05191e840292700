//! An embedded ledger that is lost or locked.

use std::fs;

use tempfile::TempDir;
use toolspool_records::{Durability, Origin};
use toolspool_store::{Error, Retention, Store};

#[test]
fn a_lost_ledger_is_not_started_anew_over_originals() {
    for lost in [
        &["ledger.db"][..],
        &["ledger.db-wal"],
        &["ledger.db", "ledger.db-wal"],
    ] {
        for emptied in [false, true] {
            let directory = TempDir::new().unwrap();
            let open = || Store::open(directory.path(), Retention::default());
            open()
                .unwrap()
                .put(Origin::default(), b"precious", Durability::Written)
                .unwrap();
            for path in lost.iter().map(|name| directory.path().join(name)) {
                if emptied {
                    fs::write(path, "")
                } else {
                    fs::remove_file(path)
                }
                .unwrap();
            }
            for _ in 0..2 {
                assert!(
                    open()
                        .err()
                        .unwrap()
                        .to_string()
                        .contains("missing or empty")
                );
            }
            assert_eq!(
                fs::read_dir(directory.path().join("originals"))
                    .unwrap()
                    .count(),
                1
            );
        }
    }
}

#[test]
#[ignore = "waits out a lock for 10 s"]
fn a_locked_ledger_is_named_and_works_once_it_is_free() {
    let directory = TempDir::new().unwrap();
    let store = Store::open(directory.path(), Retention::default()).unwrap();
    let holder = rusqlite::Connection::open(directory.path().join("ledger.db")).unwrap();
    holder.execute_batch("BEGIN IMMEDIATE").unwrap();
    for _ in 0..5 {
        assert!(matches!(
            store.record_passed("tool", 1),
            Err(Error::Locked(_))
        ));
    }
    drop(holder);
    store.record_passed("tool", 1).unwrap();
}
