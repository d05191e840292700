//! The exit codes of the command line.

use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};

use toolspool_records::Status;
use toolspool_results::Receipt;

/// The command is still running. This is `EX_TEMPFAIL`, which means "try again later".
const STILL_RUNNING: u8 = 75;

/// The command timed out. The `timeout` program gives the same code.
const TIMED_OUT: u8 = 124;

/// The failure was in toolspool, and not in the command. `timeout` and `env` use this code in the
/// same way.
pub(crate) const RUN_FAILED: u8 = 125;

/// The code that a shell would have seen for the command that `receipt` describes.
pub(crate) fn from_receipt(receipt: &Receipt) -> ExitCode {
    match (receipt.status, receipt.exit_code, receipt.signal) {
        (Some(Status::Running), _, _) => STILL_RUNNING.into(),
        (Some(Status::TimedOut), _, _) => TIMED_OUT.into(),
        (_, Some(code), _) => ExitCode::from(code as u8),
        (_, None, Some(signal)) => from_signal(signal),
        (_, None, None) => RUN_FAILED.into(),
    }
}

/// The code that a shell gives for a process that `signal` has killed.
pub(crate) fn from_signal(signal: i32) -> ExitCode {
    // The wait status of such a process is the number of the signal.
    let status = ExitStatus::from_raw(signal);
    toolspool_exec::exit_code::from_status(status).into()
}

pub(crate) fn success_if(has_succeeded: bool) -> ExitCode {
    if has_succeeded {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
