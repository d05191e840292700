//! Running the client, and passing signals on to it.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::process::{Child, Command, ExitStatus};

use anyhow::Result;
use rustix::process::{Pid, Signal, getpgrp, kill_process};
use rustix::termios::tcgetpgrp;
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;
use toolspool_exec::platform;

use super::environment::{proxy_exemptions, variable};
use super::plan::Launch;

/// The client's program does not exist. `launch` reports this as a shell does.
#[derive(Debug, thiserror::Error)]
#[error("command not found")]
pub(super) struct ProgramNotFound(pub io::Error);

/// Converts the error from starting the client's program.
pub(super) fn spawn_error(error: io::Error) -> anyhow::Error {
    if error.kind() == ErrorKind::NotFound {
        ProgramNotFound(error).into()
    } else {
        error.into()
    }
}

/// Starts the client, and waits for it to end.
pub(super) fn run_client(launch: &Launch) -> Result<ExitStatus> {
    let mut command = Command::new(&launch.program);
    command.args(launch.arguments.words());
    command.envs(launch.variables.iter().cloned());
    command.envs(proxy_exemptions(variable));
    platform::end_with_caller(&mut command);

    let mut signals = catch_signals()?;
    let mut client = command.spawn().map_err(spawn_error)?;
    loop {
        if let Some(status) = client.try_wait()? {
            return Ok(status);
        }
        for signal in signals.wait() {
            if signal != SIGCHLD {
                pass_signal_on(signal, &client);
            }
        }
    }
}

/// Catches SIGCHLD, which reports that the client has ended, and the signals that ask a process to
/// end. A signal that this process ignores stays ignored, and so the client ignores it too.
fn catch_signals() -> io::Result<Signals> {
    let mut caught = vec![SIGCHLD];
    for signal in [SIGINT, SIGQUIT, SIGTERM, SIGHUP] {
        if !platform::is_ignored(signal) {
            caught.push(signal);
        }
    }
    Signals::new(caught)
}

fn pass_signal_on(signal: i32, client: &Child) {
    // If the user typed Ctrl-C or Ctrl-\, the terminal has signalled the client already. A second
    // signal would make the client quit.
    let was_typed = matches!(signal, SIGINT | SIGQUIT) && is_in_foreground();
    if !was_typed && let Some(signal) = Signal::from_named_raw(signal) {
        let _ = kill_process(Pid::from_child(client), signal);
    }
}

fn is_in_foreground() -> bool {
    let Ok(terminal) = File::open("/dev/tty") else {
        return false;
    };
    tcgetpgrp(terminal) == Ok(getpgrp())
}
