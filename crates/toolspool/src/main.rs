//! The `toolspool` binary.

mod cli;

use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

fn main() -> ExitCode {
    // Caught, a limit on file size fails a write as a full disk does. Uncaught, it kills.
    let _ = signal_hook::flag::register(
        signal_hook::consts::SIGXFSZ,
        Arc::new(AtomicBool::new(false)),
    );
    // Every command waits for a supervisor to start, so that does without the parser and the settings.
    if std::env::args_os().skip(1).eq(["supervise"]) {
        return toolspool::exec::supervise().map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    }
    cli::main()
}
