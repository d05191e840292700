//! Ending the loop of a command that copies its own original to its output.
//!
//! `cat` of every file in a tree that holds the store would never reach that file's end, because
//! each byte that it prints is appended there.

use std::fs;

use toolspool_store::{Spool, Store};

use crate::platform::FileId;
use crate::tree::Tree;

/// A look at the tree's open files is slow, so the first comes at this size, and then one each time
/// that the output has doubled.
const FIRST_CHECK_BYTES: u64 = 4 << 20;

/// Watches for a command that has its own original open.
#[derive(Default)]
pub(super) struct FeedbackWatch {
    /// The size of the output at the last check.
    checked_bytes: u64,
}

impl FeedbackWatch {
    /// If a check is due and `tree` is reading the original, this lets it reach the end.
    pub fn check(&mut self, tree: &Tree, store: &Store, spool: &mut Spool) {
        if spool.offset() < FIRST_CHECK_BYTES.max(2 * self.checked_bytes) {
            return;
        }
        self.checked_bytes = spool.offset();

        let original = fs::metadata(store.path_of(spool.id()));
        if original.is_ok_and(|original| tree.holds(FileId::of(&original))) {
            spool.leave_readers_behind();
        }
    }
}
