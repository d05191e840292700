//! Writing to a command's standard input.
//!
//! Each writer runs on a thread of its own, so a command that does not read holds up nothing else.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use rustix::termios::{LocalModes, SpecialCodeIndex, Termios, tcgetattr};

use super::prompt::InputMode;
use crate::protocol::Echo;
use crate::readiness::{has_passed, wait_writable};

/// A terminal that edits lines itself drops the bytes of a line beyond this many.
const MAX_TERMINAL_LINE: usize = if cfg!(target_os = "linux") {
    4095
} else {
    1023
};

/// This many lines of input are remembered, so that `until` can pass over their echo.
const MAX_ECHOES: usize = 256;

/// The size of one read from the owner's standard input.
const FORWARD_BYTES: usize = 64 << 10;

const CLOSED_MESSAGE: &str =
    "the command's standard input is closed: start it with stdin or pty to send it input";

/// The supervisor's end of a command's standard input, which all writers share.
#[derive(Clone, Default)]
pub(super) struct InputPort(Arc<Mutex<Shared>>);

#[derive(Default)]
struct Shared {
    /// The pipe or terminal, or `None` if the input is closed. Each writer holds a clone, so the
    /// command sees the end of its input only after the last write.
    sink: Option<Arc<File>>,
    /// The number of bytes in the terminal's unfinished line.
    column: usize,
    echoes: VecDeque<Echo>,
    problem: Option<String>,
}

/// A write that failed part of the way through.
struct WriteError {
    written: usize,
    cause: io::Error,
}

impl InputPort {
    /// Opens the input. Writing to `sink` must not block.
    pub fn connect(&self, sink: File) {
        self.lock().sink = Some(Arc::new(sink));
    }

    pub fn close(&self) {
        self.lock().sink = None;
    }

    /// How the input takes what is sent to it, or `None` if it is closed.
    pub fn mode(&self) -> Option<InputMode> {
        let sink = self.lock().sink.clone()?;
        let usual_modes = LocalModes::ICANON | LocalModes::ECHO;
        match tcgetattr(&sink) {
            Ok(terminal) if !terminal.local_modes.contains(usual_modes) => {
                Some(InputMode::Interactive)
            }
            _ => Some(InputMode::Plain),
        }
    }

    /// The recent lines of input that the terminal may repeat.
    pub fn echoes(&self) -> Vec<Echo> {
        self.lock().echoes.iter().cloned().collect()
    }

    /// Why [`Self::forward`] did not pass on all of the owner's input, if the user must know.
    pub fn problem(&self) -> Option<String> {
        self.lock().problem.clone()
    }

    /// Writes `bytes`, and then ends the input if `eof` is set. `output_len` is the length of the
    /// command's output so far. An error is a message for the sender.
    pub fn send(
        &self,
        bytes: &[u8],
        eof: bool,
        output_len: u64,
        deadline: Option<Instant>,
    ) -> Result<(), String> {
        let sink = self.lock().sink.clone().ok_or(CLOSED_MESSAGE)?;
        let terminal = tcgetattr(&sink).ok();
        if let Some(terminal) = &terminal {
            self.lock().note_typed(bytes, terminal, output_len)?;
        }
        write_all(&sink, bytes, deadline).map_err(|error| error.message(bytes.len()))?;

        if eof {
            match &terminal {
                Some(terminal) => self.type_eof(&sink, terminal, deadline)?,
                None => self.close(),
            }
        }
        Ok(())
    }

    /// Passes all of `source` on, and then ends the input. If `open_if_empty` is set, a source that
    /// held nothing leaves the input open.
    pub fn forward(&self, mut source: File, open_if_empty: bool) {
        let mut buffer = vec![0; FORWARD_BYTES];
        let mut had_input = false;
        while let Ok(len @ 1..) = source.read(&mut buffer) {
            had_input = true;
            if let Err(problem) = self.send(&buffer[..len], false, 0, None) {
                // A command may end without reading all of its input, and that is no problem. But
                // if the input is a terminal that is still open, a line was too long for it, and
                // the user must be told.
                let mut shared = self.lock();
                if shared.is_open_terminal() {
                    shared.problem = Some(problem);
                }
                break;
            }
        }

        let eof = had_input || !open_if_empty;
        let _ = self.send(&[], eof, 0, None);
    }

    /// Ends a terminal's input as a user would, with the end-of-file key.
    fn type_eof(
        &self,
        sink: &File,
        terminal: &Termios,
        deadline: Option<Instant>,
    ) -> Result<(), String> {
        let column = std::mem::take(&mut self.lock().column);
        let key = terminal.special_codes[SpecialCodeIndex::VEOF];
        // In the middle of a line, the first press only hands that line over.
        let presses: &[u8] = if column > 0 { &[key, key] } else { &[key] };
        write_all(sink, presses, deadline)
            .map_err(|error| format!("cannot send the end of input: {}", error.cause))
    }

    fn lock(&self) -> MutexGuard<'_, Shared> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Shared {
    fn is_open_terminal(&self) -> bool {
        let sink = self.sink.as_ref();
        sink.is_some_and(|sink| tcgetattr(sink).is_ok())
    }

    /// Notes the bytes that are about to go to a terminal. Fails if the terminal would cut them.
    fn note_typed(
        &mut self,
        bytes: &[u8],
        terminal: &Termios,
        output_len: u64,
    ) -> Result<(), String> {
        let edits_lines = terminal.local_modes.contains(LocalModes::ICANON);
        self.column = if edits_lines {
            column_after(self.column, bytes)?
        } else {
            0
        };

        // If the terminal does not edit lines, the command is a line editor and does the echoing.
        let is_echoed = !edits_lines || terminal.local_modes.contains(LocalModes::ECHO);
        if is_echoed {
            self.remember_echoes(bytes, output_len);
        }
        Ok(())
    }

    fn remember_echoes(&mut self, bytes: &[u8], output_len: u64) {
        for line in terminal_lines(bytes) {
            let line = line.trim_ascii();
            if line.is_empty() {
                continue;
            }
            if self.echoes.len() == MAX_ECHOES {
                self.echoes.pop_front();
            }
            self.echoes.push_back(Echo {
                offset: output_len,
                text: String::from_utf8_lossy(line).into_owned(),
            });
        }
    }
}

/// The column after `bytes` are typed from `start_column`. Fails if any line gets too long.
fn column_after(start_column: usize, bytes: &[u8]) -> Result<usize, String> {
    let mut already_typed = start_column;
    let mut length = 0;
    for line in terminal_lines(bytes) {
        length = already_typed + line.len();
        already_typed = 0;
        if length > MAX_TERMINAL_LINE {
            return Err(format!(
                "a line of {length} bytes was not sent: the terminal cuts lines at \
                 {MAX_TERMINAL_LINE}. Use shorter lines, a file, or stdin without pty"
            ));
        }
    }
    Ok(length)
}

/// Splits at every byte that ends a line in a terminal. The last piece is the unfinished line.
fn terminal_lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|byte| matches!(byte, b'\n' | b'\r'))
}

/// Writes all of `bytes` to a non-blocking sink, and waits for room until the deadline.
fn write_all(mut sink: &File, bytes: &[u8], deadline: Option<Instant>) -> Result<(), WriteError> {
    let mut written = 0;
    while written < bytes.len() {
        match sink.write(&bytes[written..]) {
            Ok(len) => written += len,
            Err(cause)
                if matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
            {
                wait_for_room(sink, deadline).map_err(|cause| WriteError { written, cause })?;
            }
            Err(cause) => return Err(WriteError { written, cause }),
        }
    }
    Ok(())
}

fn wait_for_room(sink: &File, deadline: Option<Instant>) -> io::Result<()> {
    wait_writable(sink, deadline)?;
    if has_passed(deadline) {
        return Err(ErrorKind::TimedOut.into());
    }
    Ok(())
}

impl WriteError {
    /// Explains the failure to somebody who tried to send `total` bytes.
    fn message(&self, total: usize) -> String {
        let Self { written, cause } = self;
        let outcome = match cause.kind() {
            ErrorKind::TimedOut => {
                "timed out, because the command is not reading its standard input".into()
            }
            ErrorKind::BrokenPipe => {
                "failed, because the command has closed its standard input".into()
            }
            _ => format!("failed: {cause}"),
        };
        format!("sending {outcome}; {written} of {total} bytes were sent")
    }
}
