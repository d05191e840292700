//! Writing to a command's standard input. Writers run on threads of their own, so a command that does not read
//! holds up nothing else.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use rustix::event::PollFlags;
use rustix::termios::{LocalModes, SpecialCodeIndex, Termios, tcgetattr};

use crate::link::ready;
use crate::protocol::Echo;

/// A terminal that edits lines itself drops whatever comes after this many bytes of one.
const MAX_TERMINAL_LINE: usize = if cfg!(target_os = "linux") {
    4095
} else {
    1023
};

/// How many lines of input are remembered, so that `until` can pass over their echo.
const MAX_ECHOES: usize = 256;

#[derive(Clone)]
pub(super) struct InputPort(Arc<Mutex<Port>>);

struct Port {
    /// A writer holds a clone, so the command sees the end only after the last write.
    sink: Option<Arc<File>>,
    /// Bytes sent since the last line end.
    column: usize,
    echoes: VecDeque<Echo>,
    problem: Option<String>,
}

impl InputPort {
    pub fn new(sink: Option<File>) -> Self {
        Self(Arc::new(Mutex::new(Port {
            sink: sink.map(Arc::new),
            column: 0,
            echoes: VecDeque::new(),
            problem: None,
        })))
    }

    pub fn echoes(&self) -> Vec<Echo> {
        self.port().echoes.iter().cloned().collect()
    }

    /// Why the owner's own input was not all passed on.
    pub fn problem(&self) -> Option<String> {
        self.port().problem.clone()
    }

    pub fn close(&self) {
        self.port().sink = None;
    }

    /// `offset` is the length of the output so far.
    pub fn send(
        &self,
        bytes: &[u8],
        eof: bool,
        offset: u64,
        deadline: Option<Instant>,
    ) -> Result<(), String> {
        let closed =
            "the command's standard input is closed: start it with stdin or pty to send it input";
        let sink = self.port().sink.clone().ok_or(closed)?;
        let terminal = tcgetattr(&sink).ok();
        if let Some(terminal) = &terminal {
            self.port().type_in(bytes, terminal, offset)?;
        }
        write_by(&sink, bytes, deadline).map_err(|(written, cause)| {
            let cause = match cause.kind() {
                ErrorKind::TimedOut => {
                    "timed out, because the command is not reading its standard input".into()
                }
                ErrorKind::BrokenPipe => {
                    "failed, because the command has closed its standard input".into()
                }
                _ => format!("failed: {cause}"),
            };
            format!(
                "sending {cause}; {written} of {} bytes were sent",
                bytes.len()
            )
        })?;
        match terminal.filter(|_| eof) {
            // In the middle of a line, the first end-of-file key only hands that line over.
            Some(terminal) => {
                let presses = 1 + usize::from(std::mem::take(&mut self.port().column) > 0);
                let keys = vec![terminal.special_codes[SpecialCodeIndex::VEOF]; presses];
                write_by(&sink, &keys, deadline)
                    .map_err(|(_, cause)| format!("cannot send the end of input: {cause}"))?;
            }
            None if eof => self.close(),
            None => {}
        }
        Ok(())
    }

    /// Passes `source` on to its end. If `open_if_empty`, a source that held nothing leaves the input open.
    pub fn forward(&self, mut source: File, open_if_empty: bool) {
        let (mut buffer, mut eof) = (vec![0; 64 << 10], !open_if_empty);
        while let Ok(len @ 1..) = source.read(&mut buffer) {
            eof = true;
            if let Err(problem) = self.send(&buffer[..len], false, 0, None) {
                // A command may end without reading all of its input. Only a line that a terminal would cut is news.
                let mut port = self.port();
                port.problem = (port
                    .sink
                    .as_ref()
                    .is_some_and(|sink| tcgetattr(sink).is_ok()))
                .then_some(problem);
                break;
            }
        }
        let _ = self.send(&[], eof, 0, None);
    }

    fn port(&self) -> MutexGuard<'_, Port> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Port {
    /// Refuses input that the terminal would cut, and remembers what it will echo.
    fn type_in(&mut self, bytes: &[u8], terminal: &Termios, offset: u64) -> Result<(), String> {
        let edits_lines = terminal.local_modes.contains(LocalModes::ICANON);
        let lines = || bytes.split(|byte| matches!(byte, b'\n' | b'\r'));
        let mut lengths: Vec<_> = lines().map(<[u8]>::len).collect();
        lengths[0] += self.column;
        if let Some(length) = lengths
            .iter()
            .find(|&&length| edits_lines && length > MAX_TERMINAL_LINE)
        {
            return Err(format!(
                "a line of {length} bytes was not sent: the terminal cuts lines at {MAX_TERMINAL_LINE}. \
                 Use shorter lines, a file, or stdin without pty"
            ));
        }
        self.column = if edits_lines {
            lengths[lengths.len() - 1]
        } else {
            0
        };
        // Without line editing, the command is a line editor, and does the echoing itself.
        if !edits_lines || terminal.local_modes.contains(LocalModes::ECHO) {
            let typed = lines()
                .map(<[u8]>::trim_ascii)
                .filter(|line| !line.is_empty());
            self.echoes.extend(typed.map(|line| Echo {
                offset,
                text: String::from_utf8_lossy(line).into_owned(),
            }));
            self.echoes
                .drain(..self.echoes.len().saturating_sub(MAX_ECHOES));
        }
        Ok(())
    }
}

/// On failure, also says how many bytes were written.
fn write_by(
    mut sink: &File,
    bytes: &[u8],
    deadline: Option<Instant>,
) -> Result<(), (usize, io::Error)> {
    let mut written = 0;
    while written < bytes.len() {
        match sink.write(&bytes[written..]) {
            Ok(len) => written += len,
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
            {
                let writable = ready([sink.as_fd()], PollFlags::OUT, deadline)
                    .map_err(|error| (written, error))?[0];
                if !writable || deadline.is_some_and(|deadline| deadline <= Instant::now()) {
                    return Err((written, ErrorKind::TimedOut.into()));
                }
            }
            Err(error) => return Err((written, error)),
        }
    }
    Ok(())
}
