//! The process between the wrapper and its server, which leaves nothing of the server behind.
//!
//! A wrapper that is killed cannot clean up, so this does. It hands its own pipes to the server and carries no message.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use rustix::process::{
    Pid, Signal, WaitOptions, getpgid, kill_process, kill_process_group, test_kill_process_group,
    wait,
};
use toolspool_exec::platform;

use crate::{LAST_WORDS, Signals};

/// From TERM to KILL. Clients wait two seconds for the wrapper after their own TERM.
const GRACE: Duration = Duration::from_secs(1);

/// What survives KILL for this long is stuck in the kernel, or belongs to another user.
const KILL_TIMEOUT: Duration = Duration::from_secs(2);

/// An orphan is adopted without any notice, so a tree that is ending is looked at this often.
const LOOK_EVERY: Duration = Duration::from_millis(20);

#[derive(Debug, thiserror::Error)]
#[error("cannot start the server {program:?}: {cause}")]
pub struct StartError {
    program: String,
    cause: io::Error,
}

impl StartError {
    /// As a shell would give it.
    pub fn code(&self) -> u8 {
        if self.cause.kind() == io::ErrorKind::NotFound {
            127
        } else {
            126
        }
    }
}

enum Event {
    InputClosed,
    Stop,
    Exited(ExitStatus),
    Childless,
}

/// Runs the server on this process's standard streams, and returns its exit code, or 0 if it had to be ended.
pub fn keep(mut server: Command) -> Result<u8, StartError> {
    let program = server.get_program().to_string_lossy().into_owned();
    let (leader, inbox, _signals) =
        start(&mut server).map_err(|cause| StartError { program, cause })?;
    let exit = match inbox.recv() {
        Ok(Event::InputClosed) => inbox.recv_timeout(LAST_WORDS).ok(),
        event => event.ok(),
    };
    end_tree(leader, &inbox);
    Ok(if let Some(Event::Exited(status)) = exit {
        exit_code(status)
    } else {
        0
    })
}

fn start(server: &mut Command) -> io::Result<(Pid, Receiver<Event>, Signals)> {
    let (events, inbox) = mpsc::channel();
    let (stops, closes) = (events.clone(), events.clone());
    let signals = Signals::catch(move |_| drop(stops.send(Event::Stop)))?;
    platform::adopt_orphans()?;
    platform::end_with_parent()?;
    platform::end_with_caller(server);
    let leader = Pid::from_child(&server.process_group(0).spawn()?);
    // The wrapper must see the end of the output when the server closes it.
    rustix::stdio::dup2_stdout(File::open("/dev/null")?)?;
    thread::spawn(move || {
        await_hang_up(io::stdin().as_fd()).map(|()| closes.send(Event::InputClosed))
    });
    thread::spawn(move || {
        while let Ok(Some((pid, status))) = retry_on_intr(|| wait(WaitOptions::empty())) {
            if pid == leader {
                let _ = events.send(Event::Exited(ExitStatus::from_raw(status.as_raw())));
            }
        }
        let _ = events.send(Event::Childless);
    });
    Ok((leader, inbox, signals))
}

/// TERM once for each group, and after the grace KILL until nothing is left.
fn end_tree(leader: Pid, inbox: &Receiver<Event>) {
    let (started, mut warned, mut childless) = (Instant::now(), Vec::new(), false);
    // Where orphans are not adopted, the group may outlast the last child.
    while !(childless && test_kill_process_group(leader).is_err())
        && started.elapsed() < GRACE + KILL_TIMEOUT
    {
        let children = platform::children();
        let groups = children
            .iter()
            .filter_map(|&child| getpgid(Some(child)).ok());
        for group in groups
            .chain([leader])
            .filter(|&group| Ok(group) != getpgid(None))
        {
            if !warned.contains(&group) {
                warned.push(group);
                let _ = kill_process_group(group, Signal::TERM);
            }
        }
        if started.elapsed() > GRACE {
            let _ = kill_process_group(leader, Signal::KILL);
            for child in children {
                let _ = kill_process(child, Signal::KILL);
            }
        }
        childless |= matches!(inbox.recv_timeout(LOOK_EVERY), Ok(Event::Childless));
    }
}

/// Waits until nobody can write to `input` any more, and reads none of it.
pub(super) fn await_hang_up(input: BorrowedFd) -> io::Result<()> {
    retry_on_intr(|| poll(&mut [PollFd::new(&input, PollFlags::HUP)], None))?;
    Ok(())
}

/// As a shell would give it.
pub fn exit_code(status: ExitStatus) -> u8 {
    status
        .code()
        .or(status.signal().map(|signal| 128 + signal))
        .unwrap_or(1) as u8
}
