//! Printing. A broken pipe is not an error here, because its reader has read all that it wants.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use anyhow::{Context as _, Result};

const WARNING_PREFIX: &str = "toolspool: ";

/// The bytes that [`warn`] adds to a message: the prefix and the line end.
pub(crate) const WARNING_FRAME_BYTES: usize = WARNING_PREFIX.len() + 1;

/// Writes `bytes` to stdout, and flushes it.
pub(crate) fn print(bytes: impl AsRef<[u8]>) -> Result<()> {
    write(io::stdout(), bytes.as_ref())
}

/// Writes `bytes` to `stream`, and flushes it.
pub(crate) fn write(mut stream: impl Write, bytes: &[u8]) -> Result<()> {
    let written = stream.write_all(bytes).and_then(|()| stream.flush());
    match written {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        other => other.context("cannot write the output"),
    }
}

/// Prints a message of toolspool's own on stderr.
pub(crate) fn warn(message: impl Display) {
    let line = format!("{WARNING_PREFIX}{message}\n");
    let _ = write(io::stderr(), line.as_bytes());
}
