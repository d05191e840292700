//! The supervisor process: one loop that waits on a command's streams, its children and its peers.

mod command;
mod input;
mod output;
mod peers;
mod spawn;
mod tree;

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::thread::{self, Scope};

use rustix::event::PollFlags;
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::backend::SignalDelivery;
use signal_hook::iterator::exfiltrator::SignalOnly;
use toolspool_records::{Record, Run, Status};
use toolspool_store::{Error, Spool, Store};
pub(crate) use tree::end_abandoned;

use crate::link::{Link, ready};
use crate::platform;
use crate::protocol::{Reply, Request, Start};
use command::Command;
use peers::{Peer, Socket};

/// One read takes all that a pipe holds.
const READ_BYTES: usize = 256 << 10;

/// Runs commands for the process that spawned this one, whose link is standard output, until that lets go.
pub fn supervise() -> io::Result<()> {
    // Out of the owner's group, it survives whatever kills that, and then ends the command.
    rustix::process::setsid()?;
    platform::adopt_orphans()?;
    let (woken, wake) = UnixStream::pair()?;
    let owner = Link::new(io::stdout().as_fd().try_clone_to_owned()?.into())?;
    let mut supervisor = Supervisor {
        signals: SignalDelivery::with_pipe(
            woken,
            wake,
            SignalOnly,
            [SIGCHLD, SIGHUP, SIGINT, SIGTERM],
        )?,
        owner: Some(Peer::new(owner)),
        store: None,
        buffer: vec![0; READ_BYTES],
        last: None,
    };
    while let Some(start) = supervisor.next_start()? {
        supervisor.run(&start)?;
    }
    Ok(())
}

struct Supervisor {
    signals: SignalDelivery<UnixStream, SignalOnly>,
    /// Absent once it has gone.
    owner: Option<Peer>,
    store: Option<Store>,
    buffer: Vec<u8>,
    /// The last word about the last command, for an owner that has not heard it yet.
    last: Option<Reply>,
}

impl Supervisor {
    fn next_start(&mut self) -> io::Result<Option<Box<Start>>> {
        while let Some(owner) = self.owner.as_mut().filter(|owner| owner.detach.is_none()) {
            let ready = ready(
                [owner.link.as_fd(), self.signals.get_read().as_fd()],
                PollFlags::IN,
                None,
            )?;
            if ready[1] && self.signals.pending().any(is_request_to_end) {
                break;
            }
            match ready[0].then(|| owner.link.next_request()) {
                Some(Ok(Request::Start(start))) => return Ok(Some(start)),
                Some(Ok(request)) => {
                    owner.link.reply(
                        self.last
                            .as_ref()
                            .unwrap_or(&Reply::Refused("no command was started".into())),
                    )?;
                    owner.detach = matches!(request, Request::Retire { .. }).then_some(true);
                }
                Some(Err(_)) => break,
                None => {}
            }
        }
        Ok(None)
    }

    fn run(&mut self, start: &Start) -> io::Result<()> {
        let (store, spool, socket) = match self.enter(start) {
            Ok((store, spool, socket)) => (Some(store), spool, socket),
            Err(refusal @ Error::TooManyCommands(_)) => {
                return self.tell_owner(&Reply::Refused(refusal.to_string()));
            }
            Err(cause) => (None, Spool::unstored(cause), None),
        };
        let mut command = Command::start(
            store.clone(),
            running(start, &spool),
            spool,
            &start.launch,
            start.timeout,
        );
        // An owner that has gone is found out by the loop.
        let _ = self.tell_owner(&Reply::State(Box::new(command.state())));
        // A command may end because of its input, and whoever sent that must still hear that it was taken.
        thread::scope(|senders| self.follow(&mut command, socket, senders))?;
        self.last = Some(Reply::State(Box::new(command.state())));
        let _ = store.map(|store| store.tidy(&command.record.id));
        Ok(())
    }

    /// Gives a command its original, its socket and, last, its record.
    fn enter(&mut self, start: &Start) -> Result<(Store, Spool, Option<Socket>), Error> {
        let (directory, retention) = start.store.clone().map_err(Error::Unavailable)?;
        let directory = Path::new(&directory);
        let open = self
            .store
            .take()
            .filter(|store| (store.directory(), store.retention()) == (directory, retention));
        let store = self
            .store
            .insert(open.map_or_else(|| Store::open(directory, retention), Ok)?);
        let spool = store.spool()?;
        // A sandbox may forbid sockets. The owner has its link, and others can still read the store.
        let socket = Socket::bind(store.socket_of(spool.id())).ok();
        store.add(&running(start, &spool))?;
        Ok((store.clone(), spool, socket))
    }

    fn follow<'s>(
        &mut self,
        command: &mut Command,
        socket: Option<Socket>,
        senders: &'s Scope<'s, '_>,
    ) -> io::Result<()> {
        let mut peers: Vec<Peer> = Vec::new();
        while !command.is_done() {
            let links = self
                .owner
                .iter()
                .chain(&peers)
                .map(|peer| peer.link.as_fd());
            let sources = command
                .output
                .sources()
                .chain([self.signals.get_read().as_fd()])
                .chain(links);
            let ready = ready(
                sources.chain(socket.iter().map(AsFd::as_fd)),
                PollFlags::IN,
                command.deadline(),
            )?;
            let (streams, others) = ready.split_at(command.output.sources().len());
            let mut others = others.iter().copied();
            let mut next_is_ready = || others.next().unwrap_or(false);

            command.output.read(streams, &mut self.buffer);
            let signalled = next_is_ready();
            if signalled
                && self
                    .signals
                    .pending()
                    .filter(|&signal| is_request_to_end(signal))
                    .count()
                    > 0
            {
                if command.is_closed() {
                    self.owner = None;
                    break;
                }
                command.end(Status::Stopped);
            }
            command.advance(
                signalled || command.output.sources().len() < streams.len(),
                &mut self.buffer,
            );

            if let Some(owner) = self.owner.take() {
                let detached = owner.detach == Some(true);
                // Once the command is done, what the owner says next may be about another.
                self.owner = owner.serve(next_is_ready() && !command.is_done(), command, senders);
                if self.owner.is_none() && !detached {
                    command.end(Status::Stopped);
                }
            }
            peers = peers
                .into_iter()
                .filter_map(|peer| peer.serve(next_is_ready(), command, senders))
                .collect();
            peers.extend(
                socket
                    .as_ref()
                    .filter(|_| next_is_ready())
                    .and_then(|socket| socket.accept().ok()),
            );
        }
        Ok(())
    }

    fn tell_owner(&mut self, reply: &Reply) -> io::Result<()> {
        self.owner
            .as_mut()
            .map_or(Ok(()), |owner| owner.link.reply(reply))
    }
}

fn is_request_to_end(signal: i32) -> bool {
    signal != SIGCHLD
}

fn running(start: &Start, spool: &Spool) -> Record {
    let timeout_ms = start.timeout.map(|timeout| timeout.as_millis() as u64);
    let run = Run {
        status: Status::Running,
        exit_code: None,
        signal: None,
        elapsed_ms: 0,
        timeout_ms,
        problem: None,
    };
    Record {
        open: true,
        run: Some(run),
        ..Record::new(spool.id().clone(), start.origin.clone(), spool.totals())
    }
}
