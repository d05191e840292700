//! The transport to a server that is a child process.
//!
//! Each direction has a thread that blocks on its pipe, which adds the least delay to a message.
//!
//! The wrapper does not start the server itself. It starts the *keeper*: a second toolspool process
//! that starts the server on the same pipes, and ends the server's whole process tree afterwards.
//! The keeper does that even if the wrapper is killed.

mod keeper;

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

pub use keeper::{StartError, keep};
use rustix::process::{Pid, Signal, kill_process};

use toolspool_exec::exit_code;

use crate::relay::Relay;
use crate::{Client, Ending, SHUTDOWN_TIMEOUT, Settings, Signals, lines, lock};

/// A server that has closed its output has this long to exit by itself. Such a server is usually
/// about to exit, and the wrapper wants its exit code.
const EXIT_TIMEOUT: Duration = Duration::from_millis(500);

/// The server's input, which two threads write to. It becomes `None` when it is closed.
type ServerInput = Arc<Mutex<Option<ChildStdin>>>;

/// What the other threads report to the main one.
enum Event {
    /// The server must end within this time.
    StopWithin(Duration),
    /// The wrapper received this signal.
    Signal(i32),
    /// The server's output has ended, and its last message has been passed on.
    OutputEnded,
    /// The keeper has exited.
    Exited(io::Result<ExitStatus>),
}

/// Relays between a client and a server until either ends.
///
/// `keeper` must be a process that calls [`keep`] with the server's command.
pub fn wrap_process(settings: Settings, client: Client, mut keeper: Command) -> io::Result<Ending> {
    let (events, inbox) = mpsc::channel();
    let signal_events = events.clone();
    let signals = Signals::catch(move |signal| {
        let _ = signal_events.send(Event::Signal(signal));
    })?;

    // In a process group of its own, the keeper survives whatever kills the wrapper's group.
    let mut keeper = keeper
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .process_group(0)
        .spawn()?;
    let keeper_pid = Pid::from_child(&keeper);
    let server_input = Arc::new(Mutex::new(keeper.stdin.take()));
    let server_output = keeper.stdout.take().expect("the output is piped");
    toolspool_exec::platform::widen(server_output.as_fd(), lines::READ_BYTES);

    let hang_up_events = events.clone();
    let relay = Relay::new(settings, client.output, move || {
        let _ = hang_up_events.send(Event::StopWithin(Duration::ZERO));
    });

    spawn_hang_up_watcher(client.input.try_clone()?, events.clone());
    spawn_client_reader(client.input, relay.clone(), server_input.clone());
    spawn_server_reader(server_output, relay.clone(), server_input, events.clone());
    thread::spawn(move || {
        let _ = events.send(Event::Exited(keeper.wait()));
    });

    let ending = await_end(&inbox, keeper_pid)?;
    drop(signals);
    if let Ending::Exited(code) = ending {
        let cause = format!("the server ended with exit code {code} before it answered");
        relay.finish(&cause);
    }
    Ok(ending)
}

/// Stops the server some time after the client has closed its end of `client_input`.
///
/// The client reader cannot be relied on for this. If the server has stopped reading, that thread
/// is blocked in a write and never reaches the end of the input.
fn spawn_hang_up_watcher(client_input: File, events: Sender<Event>) {
    thread::spawn(move || {
        if keeper::await_hang_up(client_input.as_fd()).is_ok() {
            let _ = events.send(Event::StopWithin(2 * SHUTDOWN_TIMEOUT));
        }
    });
}

/// Relays the client's lines, and closes the server's input after the last one.
fn spawn_client_reader(client_input: File, relay: Arc<Relay>, server_input: ServerInput) {
    thread::spawn(move || {
        lines::for_each(client_input, |line| {
            if let Some(line) = relay.client_sent(line) {
                send_to_server(&server_input, &line);
            }
        });
        *lock(&server_input) = None;
    });
}

/// Relays the server's lines, and reports the end of its output.
fn spawn_server_reader(
    server_output: ChildStdout,
    relay: Arc<Relay>,
    server_input: ServerInput,
    events: Sender<Event>,
) {
    thread::spawn(move || {
        lines::for_each(server_output, |line| {
            if let Some(errors) = relay.server_sent(line) {
                // A server that is blocked in a write does not read. This thread must therefore go
                // on reading, and another one sends the errors.
                let server_input = server_input.clone();
                thread::spawn(move || send_to_server(&server_input, &errors));
            }
        });
        let _ = events.send(Event::OutputEnded);
    });
}

fn send_to_server(server_input: &ServerInput, line: &[u8]) {
    if let Some(pipe) = lock(server_input).as_mut() {
        // A write fails when the server has gone. Its requests are failed once it has exited.
        let _ = pipe.write_all(line);
    }
}

/// Waits until the server's whole tree has gone and its last message has been passed on.
fn await_end(inbox: &Receiver<Event>, keeper: Pid) -> io::Result<Ending> {
    let mut exit_status: Option<ExitStatus> = None;
    let mut signal = None;
    let mut has_output_ended = false;
    // When this time comes, the keeper is told to end the server.
    let mut deadline: Option<Instant> = None;

    loop {
        if let Some(status) = exit_status {
            if let Some(signal) = signal {
                return Ok(Ending::Signal(signal));
            }
            // A keeper that was killed may have left a process that holds the output open.
            let was_killed = status.code().is_none();
            if has_output_ended || was_killed {
                return Ok(Ending::Exited(exit_code::from_status(status)));
            }
        }

        let timeout = match deadline {
            Some(deadline) => deadline.saturating_duration_since(Instant::now()),
            None => Duration::MAX,
        };
        match inbox.recv_timeout(timeout) {
            Ok(Event::StopWithin(time)) => deadline = Some(deadline_within(time, deadline)),
            Ok(Event::Signal(number)) => {
                signal = Some(number);
                deadline = Some(Instant::now());
            }
            Ok(Event::OutputEnded) => {
                has_output_ended = true;
                deadline = Some(deadline_within(EXIT_TIMEOUT, deadline));
            }
            Ok(Event::Exited(status)) => exit_status = Some(status?),
            Err(RecvTimeoutError::Timeout | RecvTimeoutError::Disconnected) => {
                deadline = None;
                if exit_status.is_none() {
                    let _ = kill_process(keeper, Signal::TERM);
                }
            }
        }
    }
}

/// The deadline that is `time` from now, or the `current` one if that is earlier. An event may
/// bring a stop forward, but must not postpone it.
fn deadline_within(time: Duration, current: Option<Instant>) -> Instant {
    let new = Instant::now() + time;
    match current {
        Some(current) => current.min(new),
        None => new,
    }
}
