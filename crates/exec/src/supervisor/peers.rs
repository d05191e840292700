//! Serving a supervisor's peers: its owner, and whoever connects to its command's socket.

use std::fs::{self, Permissions};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use toolspool_records::Status;

use super::command::Command;
use crate::link::Link;
use crate::platform;
use crate::protocol::{Reply, Request, Until};

/// A process that has a link to this supervisor.
pub(super) struct Peer {
    pub link: Link,
    /// The condition of the peer's watch, while the watch is unanswered.
    pending_watch: Option<Until>,
    /// Whether the peer has said that it will start no other command.
    pub has_retired: bool,
    /// Whether the peer has said that the command is to outlive it.
    pub has_detached: bool,
}

impl Peer {
    pub fn new(link: Link) -> Self {
        Self {
            link,
            pending_watch: None,
            has_retired: false,
            has_detached: false,
        }
    }

    /// Handles the peer's request if it has one, and answers a watch whose condition is met.
    /// Returns the peer, unless its link has closed or has passed to an input thread. A peer that
    /// this one connects is added to `newcomers`.
    pub fn serve<'s>(
        mut self,
        has_request: bool,
        command: &mut Command,
        newcomers: &mut Vec<Self>,
        input_threads: &'s Scope<'s, '_>,
    ) -> Option<Self> {
        let mut wants_reply_now = false;
        if has_request {
            let request = self.link.next_request().ok()?;
            wants_reply_now = !matches!(request, Request::Watch(_) | Request::Connect);
            match request {
                Request::Watch(until) => self.pending_watch = Some(until),
                Request::Connect => newcomers.extend(self.link.accept().map(Self::new)),
                Request::Send {
                    bytes,
                    eof,
                    timeout,
                } => {
                    self.send_on_thread(bytes, eof, timeout, command, input_threads);
                    return None;
                }
                Request::Signal(signal) => command.signal(signal),
                Request::Stop => command.end(Status::Stopped),
                Request::Retire { detach } => {
                    self.has_retired = true;
                    self.has_detached = detach;
                }
                Request::State | Request::Start(_) => {}
            }
        }

        let is_watch_met = self
            .pending_watch
            .is_some_and(|until| until.is_met_by(&command.record, command.is_at_prompt()));
        if wants_reply_now || is_watch_met {
            self.pending_watch = None;
            self.link.reply(&command.state_reply()).ok()?;
        }
        Some(self)
    }

    /// Writes the peer's bytes to the command on a new thread, which also sends the reply.
    fn send_on_thread<'s>(
        mut self,
        bytes: Vec<u8>,
        eof: bool,
        timeout: Duration,
        command: &mut Command,
        input_threads: &'s Scope<'s, '_>,
    ) {
        if eof || !bytes.is_empty() {
            command.output.note_input();
        }
        let input = command.input.clone();
        let output_len = command.record.totals.bytes();
        let success = command.state_reply();
        let deadline = Instant::now().checked_add(timeout);

        let _ = thread::Builder::new().spawn_scoped(input_threads, move || {
            let reply = match input.send(&bytes, eof, output_len, deadline) {
                Ok(()) => success,
                Err(reason) => Reply::Refused(reason),
            };
            self.link.reply(&reply)
        });
    }
}

/// A command's socket in the store. Dropping this removes the socket's file.
pub(super) struct Listener {
    socket: UnixListener,
    path: PathBuf,
}

impl Listener {
    pub fn bind(path: PathBuf) -> io::Result<Self> {
        let socket = platform::with_short_path(&path, |path| UnixListener::bind(path))?;
        // The value is made first, so that a failure below removes the file.
        let listener = Self { socket, path };
        fs::set_permissions(&listener.path, Permissions::from_mode(0o600))?;
        listener.socket.set_nonblocking(true)?;
        Ok(listener)
    }

    pub fn accept(&self) -> io::Result<Peer> {
        let (socket, _address) = self.socket.accept()?;
        Ok(Peer::new(Link::new(socket)?))
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
