//! Waiting for SQLite's write lock while another process holds it.
//!
//! SQLite calls a busy handler with the number of earlier attempts, and tries again if the handler
//! returns true.

use std::cell::Cell;
use std::thread;
use std::time::{Duration, Instant};

/// Writes take microseconds, so a lock that is held for this long is stuck.
pub(super) const LOCK_TIMEOUT: Duration = Duration::from_secs(10);

/// The timeout for a lock that has just been found to be stuck.
const BRIEF_TIMEOUT: Duration = Duration::from_millis(100);

/// Most locks are released within microseconds, so the pauses start at this length and grow by it.
const MIN_PAUSE: Duration = Duration::from_micros(20);

/// SQLite's own pauses grow to 100 ms, which starves the process that has waited longest. Short,
/// equal pauses give every waiter the same chance.
pub(super) const MAX_PAUSE: Duration = Duration::from_millis(1);

thread_local! {
    /// When this thread's present wait began. A busy handler is a plain function, with no state.
    static WAITING_SINCE: Cell<Instant> = Cell::new(Instant::now());
}

/// The usual busy handler.
pub(super) fn wait_in_full(attempts: i32) -> bool {
    pause(attempts, LOCK_TIMEOUT)
}

/// The busy handler for a lock that is probably stuck.
pub(super) fn wait_briefly(attempts: i32) -> bool {
    pause(attempts, BRIEF_TIMEOUT)
}

/// Sleeps once, and returns whether there is time for another attempt.
fn pause(attempts: i32, timeout: Duration) -> bool {
    if attempts == 0 {
        WAITING_SINCE.set(Instant::now());
    }
    let pause = MIN_PAUSE * (attempts.unsigned_abs() + 1);
    thread::sleep(pause.min(MAX_PAUSE));
    WAITING_SINCE.get().elapsed() < timeout
}
