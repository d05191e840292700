//! Printing. A reader that has closed its pipe has seen all that it wants, so that is no error.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

use anyhow::{Context as _, Result};

const WARNING_PREFIX: &str = "toolspool: ";

/// What [`warn`] adds to its words.
pub const WARNING_FRAME_BYTES: usize = WARNING_PREFIX.len() + 1;

pub fn print(bytes: impl AsRef<[u8]>) -> Result<()> {
    write(io::stdout(), bytes.as_ref())
}

pub fn write(mut stream: impl Write, bytes: &[u8]) -> Result<()> {
    match stream.write_all(bytes).and_then(|()| stream.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write the output"),
    }
}

/// One line of toolspool's own on stderr.
pub fn warn(words: impl Display) {
    let _ = write(
        io::stderr(),
        format!("{WARNING_PREFIX}{words}\n").as_bytes(),
    );
}
