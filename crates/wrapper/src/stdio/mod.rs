//! A server that is a child process.
//!
//! Each direction has a thread that blocks on its pipe, which is the shortest way from one to the other.

mod keeper;

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{ChildStdin, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

pub use keeper::{StartError, exit_code, keep};
use rustix::process::{Pid, Signal, kill_process};

use crate::relay::Relay;
use crate::{Client, Ending, LAST_WORDS, Settings, Signals, lines, lock};

/// A server that has closed its output is usually about to exit, and its code is worth having.
const EXIT_TIMEOUT: Duration = Duration::from_millis(500);

enum Event {
    /// The server is to end within this time.
    Stop(Duration),
    Signal(i32),
    OutputEnded,
    Exited(io::Result<ExitStatus>),
}

/// Relays between a client and a server until either ends.
///
/// `keeper` must be a process that calls [`keep`] with the server's command.
pub fn wrap_process(settings: Settings, client: Client, mut keeper: Command) -> io::Result<Ending> {
    let (events, inbox) = mpsc::channel();
    let [on_stop, on_hang_up, on_close, on_output_end, on_exit] = std::array::from_fn(|_| {
        let events = events.clone();
        move |event| drop(events.send(event))
    });
    let signals = Signals::catch(move |signal| on_stop(Event::Signal(signal)))?;
    // In a group of its own, the keeper survives whatever kills the wrapper's.
    let mut keeper = keeper
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .process_group(0)
        .spawn()?;
    let (pid, output) = (
        Pid::from_child(&keeper),
        keeper.stdout.take().expect("it is piped"),
    );
    toolspool_exec::platform::widen(output.as_fd(), crate::lines::READ_BYTES);
    let input = Arc::new(Mutex::new(keeper.stdin.take()));
    let relay = Relay::new(settings, client.output, move || {
        on_hang_up(Event::Stop(Duration::ZERO))
    });

    // A server that has stopped reading hides the end of the client's input behind what is still to be written.
    let watched = client.input.try_clone()?;
    thread::spawn(move || {
        keeper::await_hang_up(watched.as_fd()).map(|()| on_close(Event::Stop(2 * LAST_WORDS)))
    });
    thread::spawn({
        let (relay, input) = (relay.clone(), input.clone());
        move || {
            lines::for_each(client.input, |line| {
                if let Some(line) = relay.client_sent(line) {
                    tell_server(&input, &line);
                }
            });
            lock(&input).take();
        }
    });
    thread::spawn({
        let relay = relay.clone();
        move || {
            lines::for_each(output, |line| {
                if let Some((answer, input)) = relay
                    .server_sent(line)
                    .map(|answer| (answer, input.clone()))
                {
                    // This thread must go on reading, or a server that is writing would never take the answer.
                    thread::spawn(move || tell_server(&input, &answer));
                }
            });
            on_output_end(Event::OutputEnded);
        }
    });
    thread::spawn(move || on_exit(Event::Exited(keeper.wait())));

    let ending = await_end(&inbox, pid)?;
    drop(signals);
    if let Ending::Exited(code) = ending {
        relay.finish(&format!(
            "the server ended with exit code {code} before it answered"
        ));
    }
    Ok(ending)
}

/// A write that fails needs no answer here: the server has gone, and its end fails the calls.
fn tell_server(input: &Mutex<Option<ChildStdin>>, line: &[u8]) {
    let _ = lock(input).as_mut().map(|input| input.write_all(line));
}

/// Waits until the server's whole tree has gone and its last message has been passed on.
fn await_end(inbox: &Receiver<Event>, keeper: Pid) -> io::Result<Ending> {
    let (mut exit, mut signal, mut drained, mut deadline) =
        (None::<ExitStatus>, None, false, None::<Instant>);
    loop {
        match (exit, signal) {
            (Some(_), Some(signal)) => return Ok(Ending::Signal(signal)),
            // A keeper that was killed may have left something that holds the output open.
            (Some(exit), None) if drained || exit.code().is_none() => {
                return Ok(Ending::Exited(exit_code(exit)));
            }
            _ => {}
        }
        let patience = deadline.map_or(Duration::MAX, |deadline| {
            deadline.saturating_duration_since(Instant::now())
        });
        let mut stop_in = |time| deadline = Some(Instant::now() + patience.min(time));
        match inbox.recv_timeout(patience) {
            Ok(Event::Stop(time)) => stop_in(time),
            Ok(Event::Signal(number)) => {
                signal = Some(number);
                stop_in(Duration::ZERO);
            }
            Ok(Event::OutputEnded) => {
                drained = true;
                stop_in(EXIT_TIMEOUT);
            }
            Ok(Event::Exited(status)) => exit = Some(status?),
            Err(RecvTimeoutError::Timeout | RecvTimeoutError::Disconnected) => {
                deadline = None;
                if exit.is_none() {
                    let _ = kill_process(keeper, Signal::TERM);
                }
            }
        }
    }
}
