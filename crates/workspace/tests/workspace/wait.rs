//! Waits that panic after [`MAX_WAIT`], so that a test fails with a message instead of hanging.
//!
//! The testkit has such waits too, but it works only on Linux, and these tests do not need Linux.

use std::process::{Command, Output};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

const MAX_WAIT: Duration = Duration::from_secs(60);

/// Makes a blocking call in another thread. `what` names the call in the failure message.
#[track_caller]
pub fn for_call<T: Send + 'static>(what: &str, call: impl FnOnce() -> T + Send + 'static) -> T {
    let (sender, receiver) = channel();
    std::thread::spawn(move || sender.send(call()));
    match receiver.recv_timeout(MAX_WAIT) {
        Ok(value) => value,
        Err(RecvTimeoutError::Timeout) => panic!("{what} did not finish within {MAX_WAIT:?}"),
        Err(RecvTimeoutError::Disconnected) => panic!("{what} panicked"),
    }
}

/// Runs a command to its end, and returns its output.
#[track_caller]
pub fn for_output(mut command: Command) -> Output {
    let what = format!("{command:?}");
    for_call(&what, move || command.output().unwrap())
}
