//! Ending a call's wait from another thread.

use std::io;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;

use toolspool_exec::Cancel;

/// Ends the wait of the call that it was given to.
pub struct Cancellation {
    /// It is shut down and not closed, because a forked child may hold a copy of it.
    trigger: UnixStream,
    /// This end becomes readable when `trigger` is shut down.
    watched: UnixStream,
}

impl Cancellation {
    /// A cancellation that has not happened yet.
    pub fn new() -> io::Result<Self> {
        let (trigger, watched) = UnixStream::pair()?;
        Ok(Self { trigger, watched })
    }

    /// Ends the wait, also one that has yet to start.
    pub fn cancel(&self) {
        // This fails only if it has been done before.
        let _ = self.trigger.shutdown(Shutdown::Write);
    }

    pub(crate) fn for_wait(&self) -> io::Result<Cancel> {
        Ok(Cancel::when_readable(self.watched.try_clone()?.into()))
    }
}
