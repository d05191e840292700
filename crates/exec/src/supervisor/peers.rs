//! Those who talk to a supervisor: its owner, and whoever connects to its command's socket.

use std::fs::{self, Permissions};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::thread::{self, Scope};
use std::time::Instant;

use toolspool_records::Status;

use super::command::Command;
use crate::link::Link;
use crate::platform;
use crate::protocol::{Reply, Request, Until};

pub(super) struct Peer {
    pub link: Link,
    watching: Option<Until>,
    /// Set once the peer has retired the supervisor: whether the command is to outlive it.
    pub detach: Option<bool>,
}

impl Peer {
    pub fn new(link: Link) -> Self {
        Self {
            link,
            watching: None,
            detach: None,
        }
    }

    /// Handles the request that is waiting, if `ready`, and answers a watch whose time has come. Returns the peer
    /// unless it is done.
    pub fn serve<'s>(
        mut self,
        ready: bool,
        command: &mut Command,
        senders: &'s Scope<'s, '_>,
    ) -> Option<Self> {
        if ready {
            let request = self.link.next_request().ok()?;
            self.watching = None;
            match request {
                Request::Watch(until) => self.watching = Some(until),
                Request::Send {
                    bytes,
                    eof,
                    patience,
                } => {
                    let (input, state, deadline) = (
                        command.input.clone(),
                        command.state(),
                        Instant::now().checked_add(patience),
                    );
                    let send = move || {
                        let sent = input.send(&bytes, eof, state.record.totals.bytes(), deadline);
                        self.link.reply(
                            &sent.map_or_else(Reply::Refused, |()| Reply::State(Box::new(state))),
                        )
                    };
                    let _ = thread::Builder::new().spawn_scoped(senders, send);
                    return None;
                }
                Request::Signal(signal) => command.signal(signal),
                Request::Stop => command.end(Status::Stopped),
                Request::Retire { detach } => self.detach = Some(detach),
                Request::State | Request::Start(_) => {}
            }
        }
        if self
            .watching
            .map_or(ready, |until| until.holds(&command.record))
        {
            self.watching = None;
            self.link
                .reply(&Reply::State(Box::new(command.state())))
                .ok()?;
        }
        Some(self)
    }
}

/// A command's socket, removed when this is dropped.
pub(super) struct Socket {
    listener: UnixListener,
    path: PathBuf,
}

impl Socket {
    pub fn bind(path: PathBuf) -> io::Result<Self> {
        let socket = Self {
            listener: platform::with_short_path(&path, |path| UnixListener::bind(path))?,
            path,
        };
        fs::set_permissions(&socket.path, Permissions::from_mode(0o600))?;
        socket.listener.set_nonblocking(true)?;
        Ok(socket)
    }

    pub fn accept(&self) -> io::Result<Peer> {
        Link::new(self.listener.accept()?.0).map(Peer::new)
    }
}

impl AsFd for Socket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.listener.as_fd()
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
