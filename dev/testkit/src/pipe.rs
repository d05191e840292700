//! Reads and writes on pipes and sockets that fail with `TimedOut` at a deadline.

use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{ioctl_fionbio, retry_on_intr};

/// A pipe whose reads fail once the deadline has passed.
pub(crate) struct TimedReader<R> {
    pub pipe: R,
    pub deadline: Instant,
}

impl<R: Read + AsFd> Read for TimedReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        poll_until(&mut [PollFd::new(&self.pipe, PollFlags::IN)], self.deadline)?;
        self.pipe.read(buffer)
    }
}

/// Writes all of `bytes`. The pipe is blocking again afterwards, because tests also write to it directly.
pub(crate) fn write_all(
    pipe: &mut (impl Write + AsFd),
    bytes: &[u8],
    deadline: Instant,
) -> io::Result<()> {
    ioctl_fionbio(&*pipe, true)?;
    let result = write_all_nonblocking(pipe, bytes, deadline);
    ioctl_fionbio(&*pipe, false)?;
    result
}

fn write_all_nonblocking(
    pipe: &mut (impl Write + AsFd),
    mut bytes: &[u8],
    deadline: Instant,
) -> io::Result<()> {
    while !bytes.is_empty() {
        match pipe.write(bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                poll_until(&mut [PollFd::new(&*pipe, PollFlags::OUT)], deadline)?;
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// A pipe, and the buffer that collects what is read from it.
pub(crate) struct Capture<'a> {
    pub pipe: OwnedFd,
    pub bytes: &'a mut Vec<u8>,
}

/// Reads all the pipes to their ends. They are read together, so that the writer never blocks on one of them.
pub(crate) fn read_all(mut open: Vec<Capture>, deadline: Instant) -> io::Result<()> {
    let mut buffer = [0; 1 << 16];
    while !open.is_empty() {
        let mut polled: Vec<PollFd> = open
            .iter()
            .map(|capture| PollFd::new(&capture.pipe, PollFlags::IN))
            .collect();
        poll_until(&mut polled, deadline)?;
        let ready = polled
            .iter()
            .position(|pipe| !pipe.revents().is_empty())
            .expect("poll reported a ready pipe");

        let capture = &mut open[ready];
        let length = rustix::io::read(&capture.pipe, &mut buffer)?;
        if length == 0 {
            open.remove(ready);
        } else {
            capture.bytes.extend_from_slice(&buffer[..length]);
        }
    }
    Ok(())
}

/// Waits until one of the pipes is ready. It fails after the deadline even if one is, so endless output cannot
/// prolong a wait.
fn poll_until(pipes: &mut [PollFd], deadline: Instant) -> io::Result<()> {
    let Some(remaining) = deadline.checked_duration_since(Instant::now()) else {
        return Err(ErrorKind::TimedOut.into());
    };
    let timeout = Timespec::try_from(remaining).unwrap();
    let ready = retry_on_intr(|| poll(pipes, Some(&timeout)))?;
    if ready == 0 {
        return Err(ErrorKind::TimedOut.into());
    }
    Ok(())
}
