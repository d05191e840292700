//! The conditions that end a wait for a command.

use std::io::{self, PipeWriter, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use crate::{Pattern, readiness};

/// How long to wait for a command. A wait ends when the command does, or when any condition that
/// is set here is met. The command runs on in that case.
#[derive(Debug, Default)]
pub struct Wait {
    /// The wait ends after this long.
    pub limit: Option<Duration>,
    /// The wait ends once the new output matches this pattern. Until then it outlasts a command
    /// that leaves a child in the background, since that child may print the match.
    pub until: Option<Pattern>,
    /// The wait ends once the command has printed nothing for this long.
    pub quiet: Option<Duration>,
    /// The wait ends once the command has printed a prompt, and waits for input that can be sent.
    pub prompt: bool,
    /// The wait ends once this is cancelled.
    pub cancel: Option<Cancel>,
}

/// What a wait found.
#[derive(Clone, Copy, Debug, Default)]
pub struct Waited {
    /// Whether the output matched `until`. It is `None` if the wait had no such pattern.
    pub matched: Option<bool>,
}

/// Lets another thread or a signal end a wait early.
#[derive(Clone, Debug)]
pub struct Cancel(Arc<OwnedFd>);

/// Cancels its [`Cancel`] when it is dropped.
pub struct Canceller {
    writer: PipeWriter,
    /// This keeps the pipe from breaking when the [`Cancel`] is dropped first.
    _reader: Arc<OwnedFd>,
}

impl Drop for Canceller {
    fn drop(&mut self) {
        // Closing the pipe would not be enough, since a child of `fork` may hold a copy of it.
        let _ = self.writer.write(&[0]);
    }
}

impl Cancel {
    /// Makes a `Cancel` and the [`Canceller`] that triggers it.
    pub fn pair() -> io::Result<(Self, Canceller)> {
        let (reader, writer) = io::pipe()?;
        let reader = Arc::new(OwnedFd::from(reader));
        let canceller = Canceller {
            writer,
            _reader: reader.clone(),
        };
        Ok((Self(reader), canceller))
    }

    /// Makes a `Cancel` that counts as cancelled whenever `source` is readable.
    pub fn when_readable(source: OwnedFd) -> Self {
        Self(Arc::new(source))
    }

    /// Whether a wait with this `Cancel` would end now. The call does not block.
    pub fn is_cancelled(&self) -> bool {
        readiness::is_readable(&self.0).unwrap_or(false)
    }

    pub(crate) fn descriptor(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
