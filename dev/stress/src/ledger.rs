//! Inspects and locks the ledger of a sandbox's store.

use std::path::PathBuf;

use rusqlite::Connection;
use toolspool_testkit::Sandbox;
use toolspool_testkit::process::TIMEOUT;

pub fn path(sandbox: &Sandbox) -> PathBuf {
    sandbox.store().join("ledger.db")
}

/// Takes the ledger's write lock. Dropping the connection releases it.
pub fn lock(sandbox: &Sandbox) -> Connection {
    let connection = Connection::open(path(sandbox)).unwrap();
    connection.busy_timeout(TIMEOUT).unwrap();
    connection.execute_batch("BEGIN IMMEDIATE").unwrap();
    connection
}

/// Asserts that `toolspool verify` finds no fault in the store.
#[track_caller]
pub fn assert_verifies(sandbox: &Sandbox) {
    sandbox.run(&["verify"]).ok();
}

/// Returns whether `toolspool list` shows a running command.
pub fn has_running_command(sandbox: &Sandbox) -> bool {
    let listing = sandbox.run(&["list"]).ok().stdout;
    listing.contains("status=running")
}

/// Returns the path of the file that holds an original.
pub fn original_path(sandbox: &Sandbox, id: &str) -> PathBuf {
    sandbox.store().join("originals").join(id)
}
