//! Catching signals in a loop that waits on descriptors.

use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

use rustix::io::ioctl_fionbio;
use signal_hook::low_level;

use crate::platform;

/// Signals that this process catches from now on. The descriptor is readable while one is pending.
///
/// Each signal writes its number to a pipe. The iterators of `signal_hook` use a socket, which a
/// sandbox may not let them send on.
pub struct Signals(PipeReader);

impl Signals {
    /// Starts to catch `signals`, even if this process has inherited them as blocked or ignored.
    pub fn catch(signals: &[i32]) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        ioctl_fionbio(&reader, true)?;
        ioctl_fionbio(&writer, true)?;

        // The handlers outlive this value. They keep the reading end open too, so that a late
        // signal does not write to a broken pipe.
        let ends = Arc::new((reader.try_clone()?, writer));
        for &signal in signals {
            let ends = ends.clone();
            let report = move || {
                let (_, writer) = &*ends;
                let _ = rustix::io::write(writer, &[signal as u8]);
            };
            // SAFETY: the handler makes one system call, and neither allocates nor takes a lock.
            unsafe { low_level::register(signal, report) }?;
        }
        platform::unblock_signals();
        Ok(Self(reader))
    }

    /// Takes the signals that have arrived, oldest first. The call does not block.
    pub fn take_pending(&mut self) -> Vec<i32> {
        let mut numbers = Vec::new();
        // The read ends with an error once the pipe is empty.
        let _ = self.0.read_to_end(&mut numbers);
        numbers.into_iter().map(i32::from).collect()
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
