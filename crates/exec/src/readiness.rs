//! Waiting for file descriptors. A descriptor whose other end has hung up counts as ready.

use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// Waits until one of `sources` is readable, and says for each whether it is. If the deadline
/// passes first, none is.
pub(crate) fn wait_readable<'a>(
    sources: impl IntoIterator<Item = BorrowedFd<'a>>,
    deadline: Option<Instant>,
) -> io::Result<Vec<bool>> {
    let mut entries: Vec<_> = sources
        .into_iter()
        .map(|source| PollFd::from_borrowed_fd(source, PollFlags::IN))
        .collect();
    poll_until(&mut entries, deadline)?;
    Ok(entries.iter().map(is_ready).collect())
}

/// Waits until `sink` is writable. Fails if the deadline passes first, or if nobody reads it.
pub(crate) fn wait_writable(sink: impl AsFd, deadline: Option<Instant>) -> io::Result<()> {
    let mut entries = [PollFd::new(&sink, PollFlags::OUT)];
    poll_until(&mut entries, deadline)?;

    let events = entries[0].revents();
    if events.is_empty() {
        return Err(ErrorKind::TimedOut.into());
    }
    if events.intersects(PollFlags::HUP | PollFlags::ERR) {
        return Err(ErrorKind::BrokenPipe.into());
    }
    Ok(())
}

/// Whether `source` is readable right now.
pub(crate) fn is_readable(source: impl AsFd) -> io::Result<bool> {
    let mut entries = [PollFd::new(&source, PollFlags::IN)];
    poll_until(&mut entries, Some(Instant::now()))?;
    Ok(is_ready(&entries[0]))
}

/// Whether there is a deadline, and it has passed.
pub(crate) fn has_passed(deadline: Option<Instant>) -> bool {
    deadline.is_some_and(|deadline| deadline <= Instant::now())
}

/// The first of these deadlines, if there is any.
pub(crate) fn earliest<const N: usize>(deadlines: [Option<Instant>; N]) -> Option<Instant> {
    deadlines.into_iter().flatten().min()
}

fn poll_until(entries: &mut [PollFd], deadline: Option<Instant>) -> io::Result<()> {
    rustix::io::retry_on_intr(|| {
        let timeout = deadline.and_then(time_left);
        poll(entries, timeout.as_ref())
    })?;
    Ok(())
}

/// Returns `None` for a deadline that is too far away to express, which is as good as none.
fn time_left(deadline: Instant) -> Option<Timespec> {
    let left = deadline.saturating_duration_since(Instant::now());
    Timespec::try_from(left).ok()
}

fn is_ready(entry: &PollFd) -> bool {
    !entry.revents().is_empty()
}
