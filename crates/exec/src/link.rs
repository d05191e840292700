//! Requests and replies over a Unix socket. A reply carries the number of its request.

use std::io::{self, ErrorKind, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};

use serde::Serialize;

use crate::protocol::frame::{self, Mismatch};
use crate::protocol::{Reply, Request};
use crate::{platform, readiness};

/// A peer that is silent for this long is stuck. A message is written in one piece, and the
/// slowest reply only has to wait for the ledger's lock.
const REPLY_TIMEOUT: Duration = Duration::from_secs(25);

/// One end of a connection between a supervisor and a peer.
pub(crate) struct Link {
    socket: UnixStream,
    /// The number of the last request that was sent or received.
    request_number: u32,
}

impl Link {
    pub fn new(socket: UnixStream) -> io::Result<Self> {
        socket.set_nonblocking(false)?;
        socket.set_read_timeout(Some(REPLY_TIMEOUT))?;
        socket.set_write_timeout(Some(REPLY_TIMEOUT))?;
        Ok(Self {
            socket,
            request_number: 0,
        })
    }

    pub fn connect(path: &Path) -> io::Result<Self> {
        let socket = platform::with_short_path(path, |path| UnixStream::connect(path))?;
        Self::new(socket)
    }

    /// Sends a request that a supervisor answers at once, and returns the reply.
    pub fn ask(&mut self, request: &Request) -> io::Result<Reply> {
        let deadline = Instant::now().checked_add(REPLY_TIMEOUT);
        let reply = self.ask_until(request, deadline, None)?;
        reply.ok_or(ErrorKind::TimedOut.into())
    }

    /// Sends a request, and returns the reply. Returns `None` if `deadline` passes first, or if
    /// `cancel` becomes readable first.
    pub fn ask_until(
        &mut self,
        request: &Request,
        deadline: Option<Instant>,
        cancel: Option<BorrowedFd>,
    ) -> io::Result<Option<Reply>> {
        self.request_number = self.request_number.wrapping_add(1);
        self.write(request)?;
        loop {
            let sources = [self.socket.as_fd()].into_iter().chain(cancel);
            let has_reply = readiness::wait_readable(sources, deadline)?[0];
            if !has_reply {
                return Ok(None);
            }
            // A reply with another number answers an earlier request, which was given up on.
            let (number, reply) = frame::read(&self.socket)?;
            if number == self.request_number {
                return Ok(Some(reply));
            }
        }
    }

    /// Reads the peer's next request. A peer of another version is told so, and the read fails.
    pub fn next_request(&mut self) -> io::Result<Request> {
        match frame::read(&self.socket) {
            Ok((number, request)) => {
                self.request_number = number;
                Ok(request)
            }
            Err(error) => {
                if let Some(mismatch) = Mismatch::behind(&error) {
                    self.socket.write_all(&mismatch.refusal()?)?;
                }
                Err(error)
            }
        }
    }

    /// Answers the last request that was read.
    pub fn reply(&mut self, reply: &Reply) -> io::Result<()> {
        self.write(reply)
    }

    fn write(&mut self, message: &impl Serialize) -> io::Result<()> {
        let frame = frame::encode(self.request_number, message)?;
        self.socket.write_all(&frame)
    }
}

impl AsFd for Link {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
