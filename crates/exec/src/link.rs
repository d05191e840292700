//! Numbered messages over a Unix socket. A reply carries the number of its request.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::platform;
use crate::protocol::{Reply, Request};

/// A message is written at once, and the slowest reply waits for the ledger's lock. A longer silence is a stuck peer.
const TIMEOUT: Duration = Duration::from_secs(25);

pub(crate) struct Link {
    socket: UnixStream,
    /// Of the last request, sent or received.
    number: u32,
}

impl Link {
    pub fn new(socket: UnixStream) -> io::Result<Self> {
        socket.set_nonblocking(false)?;
        socket.set_read_timeout(Some(TIMEOUT))?;
        socket.set_write_timeout(Some(TIMEOUT))?;
        Ok(Self { socket, number: 0 })
    }

    pub fn connect(path: &Path) -> io::Result<Self> {
        Self::new(platform::with_short_path(path, |path| {
            UnixStream::connect(path)
        })?)
    }

    pub fn ask(&mut self, request: &Request) -> io::Result<Reply> {
        self.ask_until(request, Instant::now().checked_add(TIMEOUT), None)?
            .ok_or(io::ErrorKind::TimedOut.into())
    }

    /// Gives up at `deadline`, or once `cancel` is readable.
    pub fn ask_until(
        &mut self,
        request: &Request,
        deadline: Option<Instant>,
        cancel: Option<BorrowedFd>,
    ) -> io::Result<Option<Reply>> {
        self.number = self.number.wrapping_add(1);
        self.write(request)?;
        loop {
            let sources = [Some(self.socket.as_fd()), cancel].into_iter().flatten();
            if !ready(sources, PollFlags::IN, deadline)?[0] {
                return Ok(None);
            }
            let (number, reply) = self.read()?;
            if number == self.number {
                return Ok(Some(reply));
            }
        }
    }

    pub fn next_request(&mut self) -> io::Result<Request> {
        let request;
        (self.number, request) = self.read()?;
        Ok(request)
    }

    pub fn reply(&mut self, reply: &Reply) -> io::Result<()> {
        self.write(reply)
    }

    fn write(&mut self, message: &impl Serialize) -> io::Result<()> {
        let mut frame =
            postcard::to_extend(&(self.number, message), vec![0; 4]).map_err(io::Error::other)?;
        let len = u32::try_from(frame.len() - 4).map_err(io::Error::other)?;
        frame[..4].copy_from_slice(&len.to_le_bytes());
        self.socket.write_all(&frame)
    }

    fn read<T: DeserializeOwned>(&mut self) -> io::Result<(u32, T)> {
        let mut len = [0; 4];
        self.socket.read_exact(&mut len)?;
        let mut frame = vec![0; u32::from_le_bytes(len) as usize];
        self.socket.read_exact(&mut frame)?;
        postcard::from_bytes(&frame).map_err(io::Error::other)
    }
}

impl AsFd for Link {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

/// Waits until one of `sources` is ready or has hung up, and says which are. At the deadline, none is.
pub(crate) fn ready<'a>(
    sources: impl IntoIterator<Item = BorrowedFd<'a>>,
    flags: PollFlags,
    deadline: Option<Instant>,
) -> io::Result<Vec<bool>> {
    let mut sources: Vec<_> = sources
        .into_iter()
        .map(|source| PollFd::from_borrowed_fd(source, flags))
        .collect();
    rustix::io::retry_on_intr(|| {
        let left = deadline.and_then(|deadline| {
            Timespec::try_from(deadline.saturating_duration_since(Instant::now())).ok()
        });
        poll(&mut sources, left.as_ref())
    })?;
    Ok(sources
        .iter()
        .map(|source| !source.revents().is_empty())
        .collect())
}
