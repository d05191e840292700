//! The supervisor process: one loop that waits on a command's streams, its children and its peers.

mod command;
mod feedback;
mod input;
mod output;
mod peers;
mod prompt;
mod spawn;

use std::os::fd::AsFd;
use std::path::Path;
use std::thread::{self, Scope};
use std::time::{Duration, Instant};
use std::{env, io};

use rustix::process::{Pid, getppid};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};
use toolspool_records::{Record, ResultId, Run, Status};
use toolspool_store::{Error, Spool, Store};

use crate::link::Link;
use crate::protocol::{Reply, Request, Start};
use crate::tree::NAME_VARIABLE;
use crate::{Signals, platform, readiness};
use command::Command;
use peers::{Listener, Peer};

/// The size of the read buffer and of a command's output pipe, so that one read empties the pipe.
const READ_BYTES: usize = 256 << 10;

/// The owner's link stays open after its death if a child of `fork` holds a copy. So while a
/// command runs, the supervisor checks at this interval that its parent is still the same.
const PARENT_CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// Turns this process into a supervisor, which runs commands for the process that spawned it.
///
/// Standard output must be the socket to that process. The call returns once that process has no
/// more commands to run.
pub fn supervise() -> io::Result<()> {
    // In a session of its own, the supervisor survives a signal to the owner's process group, and
    // can then end the command.
    rustix::process::setsid()?;
    platform::adopt_orphans()?;
    platform::set_name(c"toolspool");

    let mut supervisor = Supervisor::new()?;
    while let Some(start) = supervisor.next_start()? {
        supervisor.run(&start)?;
    }
    Ok(())
}

struct Supervisor {
    /// The name by which a process that has no link to this one finds it.
    name: ResultId,
    signals: Signals,
    /// The process that spawned this one. It is `None` once that process has gone.
    owner: Option<Peer>,
    /// The owner's process id, if the owner is known to be this process's parent.
    parent: Option<Pid>,
    /// The last command's store, which stays open for the next command.
    store: Option<Store>,
    read_buffer: Vec<u8>,
    /// The answer to any request between commands. It has the last command's final state, which
    /// the owner may not have heard yet.
    idle_reply: Reply,
}

/// Where a command's output goes, and how other processes reach its supervisor.
struct Registration {
    id: ResultId,
    /// The store that has the command's record, if any has.
    store: Option<Store>,
    spool: Spool,
    listener: Option<Listener>,
}

/// Which sources of the loop have something to read.
struct Ready<'a> {
    streams: &'a [bool],
    signals: bool,
    owner: bool,
    peers: &'a [bool],
    listener: bool,
}

impl Supervisor {
    fn new() -> io::Result<Self> {
        let signals = Signals::catch(&[SIGCHLD, SIGHUP, SIGINT, SIGTERM])?;
        let given_name = env::var(NAME_VARIABLE).unwrap_or_default();

        let owner_socket = io::stdout().as_fd().try_clone_to_owned()?;
        let owner = Peer::new(Link::new(owner_socket)?);
        let is_parent = |&pid: &Pid| Some(pid) == getppid();
        let parent = platform::peer_pid(&owner.link).filter(is_parent);

        Ok(Self {
            name: given_name.parse().unwrap_or_else(|_| ResultId::random()),
            signals,
            owner: Some(owner),
            parent,
            store: None,
            read_buffer: vec![0; READ_BYTES],
            idle_reply: Reply::Refused("no command was started".into()),
        })
    }

    /// Waits for the owner's next command. Returns `None` when the supervisor is to exit.
    fn next_start(&mut self) -> io::Result<Option<Box<Start>>> {
        let Some(owner) = &mut self.owner else {
            return Ok(None);
        };
        while !owner.has_retired {
            let sources = [owner.link.as_fd(), self.signals.as_fd()];
            let ready = readiness::wait_readable(sources, None)?;
            let has_request = ready[0];
            let has_signal = ready[1];

            if has_signal && take_exit_signals(&mut self.signals) {
                break;
            }
            if !has_request {
                continue;
            }
            match owner.link.next_request() {
                Ok(Request::Start(start)) => return Ok(Some(start)),
                Ok(Request::Connect) => {
                    // The peer is too late for the command, and gets only its last state.
                    if let Ok(mut link) = owner.link.accept()
                        && link.next_request().is_ok()
                    {
                        let _ = link.reply(&self.idle_reply);
                    }
                }
                Ok(request) => {
                    owner.link.reply(&self.idle_reply)?;
                    owner.has_retired = matches!(request, Request::Retire { .. });
                }
                Err(_) => break,
            }
        }
        Ok(None)
    }

    /// Runs one command, from the request to start it until its record is closed.
    fn run(&mut self, start: &Start) -> io::Result<()> {
        let registration = match self.register(start) {
            Ok(registration) => registration,
            // The command runs even without a store, and its owner gets the output from memory.
            Err(cause) => Registration {
                id: self.name.clone(),
                store: None,
                spool: Spool::unstored(cause),
                listener: None,
            },
        };
        let Registration {
            id,
            store,
            spool,
            listener,
        } = registration;

        let record = running_record(id, start, &spool);
        let mut command = Command::start(store.clone(), record, spool, start, &self.name);
        if let Some(owner) = &mut self.owner {
            // If the owner has gone, the loop in `follow` finds that out.
            let _ = owner.link.reply(&command.state_reply());
        }

        // A command may end because of its input, and the sender must still hear that the input
        // was taken. So the scope waits for the threads that write input.
        thread::scope(|input_threads| self.follow(&mut command, listener, input_threads))?;

        self.idle_reply = command.state_reply();
        if let Some(store) = store {
            // Retention that fails now is tried again with the next result.
            let _ = store.tidy(&command.record.id);
        }
        Ok(())
    }

    /// Gives a command its original, its socket and its record. The record comes last, so that
    /// whoever finds it also finds the other two.
    fn register(&mut self, start: &Start) -> Result<Registration, Error> {
        let store = self.open_store(start)?;
        let spool = store.spool()?;
        let id = spool.id().clone();
        // A sandbox may forbid sockets. The owner still has its link, and others have the ledger.
        let listener = Listener::bind(store.socket_of(&id)).ok();
        store.add(&running_record(id.clone(), start, &spool))?;
        Ok(Registration {
            id,
            store: Some(store.clone()),
            spool,
            listener,
        })
    }

    /// Opens the store that `start` names, unless it is still open from the last command.
    fn open_store(&mut self, start: &Start) -> Result<&Store, Error> {
        let (directory, retention) = start.store.clone().map_err(Error::Unavailable)?;
        let directory = Path::new(&directory);
        let is_same = |open: &Store| open.directory() == directory && open.retention() == retention;

        let store = match self.store.take().filter(is_same) {
            Some(store) => store,
            None => Store::open(directory, retention)?,
        };
        Ok(self.store.insert(store))
    }

    /// Drains the command's output and serves requests, until the command is done.
    fn follow<'s>(
        &mut self,
        command: &mut Command,
        listener: Option<Listener>,
        input_threads: &'s Scope<'s, '_>,
    ) -> io::Result<()> {
        let mut peers = Vec::new();
        let mut flags = Vec::new();
        while !command.is_done() {
            let ready = self.wait_for_event(command, &peers, listener.as_ref(), &mut flags)?;

            command.output.read(ready.streams, &mut self.read_buffer);
            let stream_ended = command.output.sources().len() < ready.streams.len();

            if ready.signals && take_exit_signals(&mut self.signals) {
                // A closed command is only waiting for the ledger. The signal ends that wait, and
                // without an owner the supervisor exits.
                if command.is_closed() {
                    self.owner = None;
                    break;
                }
                command.end(Status::Stopped);
            }
            command.advance(ready.signals || stream_ended, &mut self.read_buffer);

            let mut newcomers = Vec::new();
            self.serve_owner(ready.owner, command, &mut newcomers, input_threads);
            peers = peers
                .into_iter()
                .zip(ready.peers)
                .filter_map(|(peer, &has_request)| {
                    peer.serve(has_request, command, &mut newcomers, input_threads)
                })
                .collect();
            peers.append(&mut newcomers);
            if ready.listener
                && let Some(listener) = &listener
                && let Ok(peer) = listener.accept()
            {
                peers.push(peer);
            }
        }
        Ok(())
    }

    /// Waits until a source is readable or the command's deadline comes. `flags` is a buffer for
    /// the result, which borrows it.
    fn wait_for_event<'f>(
        &self,
        command: &Command,
        peers: &[Peer],
        listener: Option<&Listener>,
        flags: &'f mut Vec<bool>,
    ) -> io::Result<Ready<'f>> {
        let streams = command.output.sources();
        let stream_count = streams.len();
        let sources = streams
            .chain(peers.iter().map(|peer| peer.link.as_fd()))
            .chain([self.signals.as_fd()])
            .chain(self.owner.iter().map(|owner| owner.link.as_fd()))
            .chain(listener.map(AsFd::as_fd));
        let mut parent_check = None;
        if self.owner.is_some() && self.parent.is_some() {
            parent_check = Some(Instant::now() + PARENT_CHECK_INTERVAL);
        }
        let deadline = readiness::earliest([command.deadline(), parent_check]);
        *flags = readiness::wait_readable(sources, deadline)?;

        // The flags are in the order of the sources, and are taken here from the end. A source that
        // is absent has no flag.
        let listener = listener.is_some() && flags.pop() == Some(true);
        let owner = self.owner.is_some() && flags.pop() == Some(true);
        let signals = flags.pop() == Some(true);
        let (streams, peers) = flags.split_at(stream_count);
        Ok(Ready {
            streams,
            signals,
            owner,
            peers,
            listener,
        })
    }

    /// Serves the owner. If the owner has gone without detaching, this stops the command.
    fn serve_owner<'s>(
        &mut self,
        has_request: bool,
        command: &mut Command,
        newcomers: &mut Vec<Peer>,
        input_threads: &'s Scope<'s, '_>,
    ) {
        let Some(owner) = self.owner.take() else {
            return;
        };
        // An owner exits as soon as its request to detach is answered. So both of these are read
        // before a request is served, or that exit could be taken for a death.
        let has_detached = owner.has_detached;
        let is_orphaned = self.parent.is_some() && self.parent != getppid();

        // Once the command is done, the owner's next request may be about another command, so it
        // is left for `next_start`.
        let reads_request = has_request && !command.is_done();
        self.owner = owner.serve(reads_request, command, newcomers, input_threads);
        if is_orphaned {
            self.owner = None;
        }
        if self.owner.is_none() && !has_detached {
            command.end(Status::Stopped);
        }
    }
}

/// Takes all pending signals, and says whether any of them asks the supervisor to end.
fn take_exit_signals(signals: &mut Signals) -> bool {
    let pending = signals.take_pending();
    pending.iter().any(|&signal| signal != SIGCHLD)
}

/// The record of a command that is about to start.
fn running_record(id: ResultId, start: &Start, spool: &Spool) -> Record {
    let run = Run {
        status: Status::Running,
        exit_code: None,
        signal: None,
        elapsed_ms: 0,
        timeout_ms: start.timeout.map(|timeout| timeout.as_millis() as u64),
        problem: None,
        survivors: 0,
    };
    Record {
        open: true,
        run: Some(run),
        ..Record::new(id, start.origin.clone(), spool.totals())
    }
}
