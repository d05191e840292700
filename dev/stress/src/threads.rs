//! Runs work in other threads, either for concurrency or to catch a panic.

use std::{panic, thread};

/// The panics of a thread with this name are not printed.
const MAY_PANIC: &str = "may panic";

/// Maps all items at the same time, each in its own thread.
pub fn in_parallel<T: Send, U: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> U + Sync,
) -> Vec<U> {
    thread::scope(|scope| {
        let mut threads = Vec::new();
        for item in items {
            threads.push(scope.spawn(|| work(item)));
        }
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    })
}

/// Returns the message if `work` panics. The test kit reports every failure by a panic, and under a planted fault a
/// failure is an expected result.
pub fn catch_panic<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, String> {
    let builder = thread::Builder::new().name(MAY_PANIC.into());
    let thread = builder.spawn(work).unwrap();
    thread
        .join()
        .map_err(|payload| *payload.downcast::<String>().unwrap())
}

/// Stops the panics that [`catch_panic`] catches from being printed.
pub fn hide_expected_panics() {
    let default_hook = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if thread::current().name() != Some(MAY_PANIC) {
            default_hook(info);
        }
    }));
}
