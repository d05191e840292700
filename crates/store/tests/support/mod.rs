//! What several of the store's tests need.

// Each test file is a crate of its own, and uses only some of these functions.
#![allow(dead_code)]

use std::fs;

use rusqlite::Connection;
use tempfile::TempDir;
use toolspool_records::now_ms;
use toolspool_store::{Retention, Store};

/// A new store, and the directory that must outlive it.
pub fn new_store(retention: Retention) -> (TempDir, Store) {
    let directory = TempDir::new().unwrap();
    let store = Store::open(directory.path(), retention).unwrap();
    (directory, store)
}

/// A connection of the test's own to the ledger of the store in `directory`.
pub fn open_ledger(directory: &TempDir) -> Connection {
    Connection::open(directory.path().join("ledger.db")).unwrap()
}

/// The number of files that hold originals.
pub fn count_original_files(directory: &TempDir) -> usize {
    let originals = directory.path().join("originals");
    fs::read_dir(originals).unwrap().count()
}

/// Whether `text` occurs in any file of the ledger, including its write-ahead log.
pub fn ledger_files_contain(directory: &TempDir, text: &str) -> bool {
    for entry in fs::read_dir(directory.path()).unwrap() {
        let path = entry.unwrap().path();
        if path.is_file() {
            let bytes = fs::read(path).unwrap();
            if memchr::memmem::find(&bytes, text.as_bytes()).is_some() {
                return true;
            }
        }
    }
    false
}

/// Waits until every existing record is older than an age of zero.
pub fn wait_for_next_millisecond() {
    let start = now_ms();
    while now_ms() == start {
        std::thread::yield_now();
    }
}
