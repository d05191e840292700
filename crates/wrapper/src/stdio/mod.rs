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

use toolspool_exec::{exit_code, platform};

use crate::message::MAX_BYTES;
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
    platform::widen(server_output.as_fd(), lines::READ_BYTES);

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
        if platform::await_hang_up(client_input.as_fd()).is_ok() {
            let _ = events.send(Event::StopWithin(2 * SHUTDOWN_TIMEOUT));
        }
    });
}

/// Relays the client's lines, and closes the server's input after the last one.
fn spawn_client_reader(client_input: File, relay: Arc<Relay>, server_input: ServerInput) {
    thread::spawn(move || {
        lines::for_each(client_input, MAX_BYTES, |line| {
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
        lines::for_each(server_output, MAX_BYTES, |line| {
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

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    /// Runs [`await_end`] over `events`, with a real process as the keeper. Its exit is reported
    /// after them, if it is told to end.
    fn ending_after(events: Vec<Event>) -> Ending {
        let mut keeper = Command::new("sleep").arg("30").spawn().unwrap();
        let pid = Pid::from_child(&keeper);
        let has_exit = events.iter().any(|event| matches!(event, Event::Exited(_)));
        let (sender, inbox) = mpsc::channel();
        for event in events {
            sender.send(event).unwrap();
        }

        if has_exit {
            let ending = await_end(&inbox, pid).unwrap();
            assert!(keeper.try_wait().unwrap().is_none());
            keeper.kill().unwrap();
            keeper.wait().unwrap();
            return ending;
        }
        thread::spawn(move || {
            let _ = sender.send(Event::Exited(keeper.wait()));
            let _ = sender.send(Event::OutputEnded);
        });
        await_end(&inbox, pid).unwrap()
    }

    fn exited(code: i32) -> Event {
        Event::Exited(Ok(ExitStatus::from_raw(code << 8)))
    }

    #[test]
    fn an_exit_and_the_end_of_output_may_come_in_either_order() {
        for events in [
            vec![exited(3), Event::OutputEnded],
            vec![Event::OutputEnded, exited(3)],
        ] {
            assert!(matches!(ending_after(events), Ending::Exited(3)));
        }
    }

    #[test]
    fn a_killed_keeper_ends_the_wait_although_the_output_is_open() {
        let killed = Event::Exited(Ok(ExitStatus::from_raw(9)));
        assert!(matches!(ending_after(vec![killed]), Ending::Exited(137)));
    }

    #[test]
    fn a_later_event_does_not_postpone_a_stop() {
        let soon = Duration::from_millis(50);
        let events = vec![Event::StopWithin(soon), Event::StopWithin(HOUR)];
        assert!(matches!(ending_after(events), Ending::Exited(143)));
    }

    #[test]
    fn a_server_that_only_closes_its_output_is_ended() {
        let ending = ending_after(vec![Event::OutputEnded]);
        assert!(matches!(ending, Ending::Exited(143)));
    }

    #[test]
    fn a_signal_ends_the_server_and_is_the_outcome() {
        let events = vec![Event::StopWithin(HOUR), Event::Signal(2)];
        assert!(matches!(ending_after(events), Ending::Signal(2)));
    }
}
