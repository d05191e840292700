mod cli;

use std::process::ExitCode;

fn main() -> ExitCode {
    // Every command waits for a supervisor to start, so that does without the parser and the settings.
    if std::env::args_os().skip(1).eq(["supervise"]) {
        return toolspool::exec::supervise().map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    }
    cli::main()
}
