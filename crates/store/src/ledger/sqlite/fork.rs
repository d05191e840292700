//! Keeping SQLite's connections out of a forked child.
//!
//! A child inherits SQLite's record of the locks that its process holds, but not the locks. Even a
//! new connection in the child would trust that record, and could damage the ledger. So every
//! connection is closed before a fork, and each process connects again at its next call.

use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard, Weak};

use super::link::Link;

type Slot = Mutex<Option<Link>>;

/// Whoever uses a connection holds this for reading.
static IN_USE: RwLock<()> = RwLock::new(());

/// The connection of every ledger that this process has opened.
static SLOTS: Mutex<Vec<Weak<Slot>>> = Mutex::new(Vec::new());

/// While this lives, the process has no connection to an embedded ledger, and may fork. Calls of
/// other threads wait. Both the parent and the child drop it after the fork.
pub struct ForkPause {
    _in_use: RwLockWriteGuard<'static, ()>,
}

impl ForkPause {
    /// Waits for the transactions that are under way, and closes every connection.
    pub fn begin() -> Self {
        let in_use = IN_USE.write().unwrap_or_else(PoisonError::into_inner);
        let slots = SLOTS.lock().unwrap_or_else(PoisonError::into_inner);
        for slot in slots.iter().filter_map(Weak::upgrade) {
            *slot.lock().unwrap_or_else(PoisonError::into_inner) = None;
        }
        Self { _in_use: in_use }
    }
}

/// Keeps a [`ForkPause`] from beginning, for as long as the guard lives.
pub(super) fn hold_off() -> RwLockReadGuard<'static, ()> {
    IN_USE.read().unwrap_or_else(PoisonError::into_inner)
}

/// An empty place for a connection, which a [`ForkPause`] can find.
pub(super) fn new_slot() -> Arc<Slot> {
    let _no_fork = hold_off();
    let slot = Arc::default();
    let mut slots = SLOTS.lock().unwrap_or_else(PoisonError::into_inner);
    slots.retain(|slot| slot.strong_count() > 0);
    slots.push(Arc::downgrade(&slot));
    slot
}
