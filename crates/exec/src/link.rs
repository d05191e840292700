//! Requests and replies over a Unix socket. A reply carries the number of its request.
//!
//! A link only reads, writes and polls its socket. A sandbox without a network forbids nearly every
//! other call on a socket, even on one of a pair.

use std::io::{self, ErrorKind, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use rustix::io::{Errno, FdFlags, fcntl_setfd, ioctl_fionbio};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use serde::Serialize;

use crate::protocol::frame::{self, Mismatch};
use crate::protocol::{Reply, Request};
use crate::{platform, readiness};

/// A peer that is silent for this long is stuck. A message is written in one piece, and the
/// slowest reply only has to wait for the ledger's lock.
const REPLY_TIMEOUT: Duration = Duration::from_secs(25);

/// The room for a control message that carries one descriptor.
const CONTROL_BYTES: usize = rustix::cmsg_space!(ScmRights(1));

/// One end of a connection between a supervisor and a peer.
pub(crate) struct Link {
    socket: Arc<Socket>,
    /// The number of the last request that was sent or received.
    request_number: u32,
}

/// Makes more links to the supervisor at the other end of a link, without a socket in the store.
/// It does not keep that link open.
#[derive(Clone)]
pub(crate) struct Connector(Weak<Socket>);

struct Socket {
    /// This does not block.
    descriptor: OwnedFd,
    /// Whoever writes a frame holds this, because a [`Connector`] writes from other threads.
    write_lock: Mutex<()>,
}

impl Link {
    pub fn new(socket: impl Into<OwnedFd>) -> io::Result<Self> {
        let descriptor = socket.into();
        ioctl_fionbio(&descriptor, true)?;
        Ok(Self {
            socket: Arc::new(Socket {
                descriptor,
                write_lock: Mutex::new(()),
            }),
            request_number: 0,
        })
    }

    pub fn connect(path: &Path) -> io::Result<Self> {
        let socket = platform::with_short_path(path, |path| UnixStream::connect(path))?;
        Self::new(socket)
    }

    pub fn connector(&self) -> Connector {
        Connector(Arc::downgrade(&self.socket))
    }

    /// Sends a request that a supervisor answers at once, and returns the reply.
    pub fn ask(&mut self, request: &Request) -> io::Result<Reply> {
        self.ask_within(request, REPLY_TIMEOUT)
    }

    /// Sends a request, and fails unless its reply comes within `timeout`.
    pub fn ask_within(&mut self, request: &Request, timeout: Duration) -> io::Result<Reply> {
        let deadline = Instant::now().checked_add(timeout);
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
        self.tell(request)?;
        loop {
            let sources = [self.as_fd()].into_iter().chain(cancel);
            let has_reply = readiness::wait_readable(sources, deadline)?[0];
            if !has_reply {
                return Ok(None);
            }
            // A reply with another number answers an earlier request, which was given up on.
            let (number, reply) = frame::read(&*self.socket)?;
            if number == self.request_number {
                return Ok(Some(reply));
            }
        }
    }

    /// Sends a request, and does not wait for its reply.
    pub fn tell(&mut self, request: &Request) -> io::Result<()> {
        self.request_number = self.request_number.wrapping_add(1);
        self.write(request)
    }

    /// Reads the peer's next request. A peer of another version is told so, and the read fails.
    pub fn next_request(&mut self) -> io::Result<Request> {
        match frame::read(&*self.socket) {
            // This one comes between a request and its reply, and has no number.
            Ok((_, Request::Connect)) => Ok(Request::Connect),
            Ok((number, request)) => {
                self.request_number = number;
                Ok(request)
            }
            Err(error) => {
                if let Some(mismatch) = Mismatch::behind(&error) {
                    (&*self.socket).write_all(&mismatch.refusal()?)?;
                }
                Err(error)
            }
        }
    }

    /// Takes the new link that follows a [`Request::Connect`].
    pub fn accept(&mut self) -> io::Result<Self> {
        let descriptor = self.socket.receive_descriptor()?;
        fcntl_setfd(&descriptor, FdFlags::CLOEXEC)?;
        Self::new(descriptor)
    }

    /// Answers the last request that was read.
    pub fn reply(&mut self, reply: &Reply) -> io::Result<()> {
        self.write(reply)
    }

    fn write(&mut self, message: &impl Serialize) -> io::Result<()> {
        let frame = frame::encode(self.request_number, message)?;
        let _writing = self.socket.lock_for_writing();
        (&*self.socket).write_all(&frame)
    }
}

impl AsFd for Link {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.descriptor.as_fd()
    }
}

impl Connector {
    /// Makes a pair of sockets, and hands one of them to the supervisor.
    pub fn connect(&self) -> io::Result<Link> {
        let socket = self.0.upgrade().ok_or(ErrorKind::NotConnected)?;
        let (our_end, their_end) = UnixStream::pair()?;
        let request = frame::encode(0, &Request::Connect)?;

        let _writing = socket.lock_for_writing();
        (&*socket).write_all(&request)?;
        if let Err(error) = socket.send_descriptor(their_end.as_fd()) {
            // The supervisor is waiting for the byte that was to carry the descriptor.
            (&*socket).write_all(&[0])?;
            return Err(error);
        }
        Link::new(our_end)
    }
}

impl Socket {
    fn lock_for_writing(&self) -> MutexGuard<'_, ()> {
        self.write_lock
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Sends one byte, with `descriptor` attached.
    fn send_descriptor(&self, descriptor: BorrowedFd) -> io::Result<()> {
        let descriptors = [descriptor];
        let mut space = [MaybeUninit::uninit(); CONTROL_BYTES];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&descriptors));

        let byte = [IoSlice::new(&[0])];
        self.when_writable(|| sendmsg(&self.descriptor, &byte, &mut control, SendFlags::empty()))?;
        Ok(())
    }

    /// Receives one byte, and returns the descriptor that was attached to it.
    fn receive_descriptor(&self) -> io::Result<OwnedFd> {
        let mut space = [MaybeUninit::uninit(); CONTROL_BYTES];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let mut byte = [0];
        let mut buffers = [IoSliceMut::new(&mut byte)];
        self.when_readable(|| {
            recvmsg(
                &self.descriptor,
                &mut buffers,
                &mut control,
                RecvFlags::empty(),
            )
        })?;

        let descriptor = match control.drain().next() {
            Some(RecvAncillaryMessage::ScmRights(mut descriptors)) => descriptors.next(),
            _ => None,
        };
        descriptor.ok_or(ErrorKind::NotConnected.into())
    }

    /// Repeats `read` until it no longer finds the socket empty.
    fn when_readable<T>(&self, mut read: impl FnMut() -> Result<T, Errno>) -> io::Result<T> {
        loop {
            match read() {
                Err(Errno::AGAIN | Errno::INTR) => {}
                outcome => return Ok(outcome?),
            }
            let deadline = Instant::now().checked_add(REPLY_TIMEOUT);
            if !readiness::wait_readable([self.descriptor.as_fd()], deadline)?[0] {
                return Err(ErrorKind::TimedOut.into());
            }
        }
    }

    /// Repeats `write` until it no longer finds the socket full.
    fn when_writable<T>(&self, mut write: impl FnMut() -> Result<T, Errno>) -> io::Result<T> {
        loop {
            // The wait comes first, since it fails on a closed socket. A write to one would raise
            // SIGPIPE, which a host need not ignore.
            let deadline = Instant::now().checked_add(REPLY_TIMEOUT);
            readiness::wait_writable(&self.descriptor, deadline)?;
            match write() {
                Err(Errno::AGAIN | Errno::INTR) => {}
                outcome => return Ok(outcome?),
            }
        }
    }
}

impl Read for &Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.when_readable(|| rustix::io::read(&self.descriptor, &mut *buffer))
    }
}

impl Write for &Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.when_writable(|| rustix::io::write(&self.descriptor, bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
