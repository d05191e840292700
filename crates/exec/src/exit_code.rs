//! Exit codes as a shell gives them.

use std::io::{self, ErrorKind};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

pub(crate) const CANNOT_EXECUTE: u8 = 126;
const NOT_FOUND: u8 = 127;

/// A shell adds this to the number of the signal that killed a process.
const SIGNAL_BASE: i32 = 128;

/// The exit code that a shell gives for a process that has ended.
pub fn from_status(status: ExitStatus) -> u8 {
    match (status.code(), status.signal()) {
        (Some(code), _) => code as u8,
        (None, Some(signal)) => (SIGNAL_BASE + signal) as u8,
        (None, None) => 1,
    }
}

/// The exit code that a shell gives for a program that could not be started.
pub fn from_spawn_error(error: &io::Error) -> u8 {
    if error.kind() == ErrorKind::NotFound {
        NOT_FOUND
    } else {
        CANNOT_EXECUTE
    }
}
