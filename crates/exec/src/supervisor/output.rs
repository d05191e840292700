//! Draining a command's streams into its original, so that neither breaks into a line of the other.
//!
//! An unfinished line is written at once, so a prompt is never late. The other stream's output is
//! then held back for a short time, until that line is finished.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use toolspool_store::Spool;
use toolspool_view::Stream;

use super::prompt::Prompt;
use crate::platform::Arrivals;
use crate::readiness::has_passed;

/// One stream's output is held back for at most this long.
const LINE_TIMEOUT: Duration = Duration::from_millis(100);

/// Output is no longer held back once there is more than this.
const MAX_WAITING_BYTES: usize = 256 << 10;

/// A pipe or a terminal buffers no more than this.
const MAX_BUFFERED_BYTES: usize = 2 << 20;

/// A command's output streams, and the spool that they go to.
pub(super) struct Output {
    pub spool: Spool,
    pub prompt: Prompt,
    /// The streams that have not ended.
    streams: Vec<(Stream, File)>,
    /// This watches stdout and stderr, in that order.
    arrivals: Option<Arrivals>,
    /// The stream whose unfinished line is at the end of the original.
    unfinished: Option<Stream>,
    waiting: Option<Waiting>,
}

/// Output that is held back until the other stream has finished its line.
struct Waiting {
    stream: Stream,
    bytes: Vec<u8>,
    deadline: Instant,
}

impl Output {
    pub fn new(spool: Spool) -> Self {
        Self {
            spool,
            prompt: Prompt::default(),
            streams: Vec::new(),
            arrivals: None,
            unfinished: None,
            waiting: None,
        }
    }

    /// Sets the streams to read from. Reading them must not block.
    pub fn connect(&mut self, streams: Vec<(Stream, File)>, arrivals: Option<Arrivals>) {
        self.streams = streams;
        self.arrivals = arrivals;
    }

    /// The descriptors of the streams that have not ended.
    pub fn sources(&self) -> impl ExactSizeIterator<Item = BorrowedFd<'_>> {
        self.streams.iter().map(|(_, source)| source.as_fd())
    }

    /// When [`Self::read`] must be called to write the output that is held back.
    pub fn deadline(&self) -> Option<Instant> {
        self.waiting.as_ref().map(|waiting| waiting.deadline)
    }

    /// Reads once from each stream that is ready, and returns the number of bytes read. `ready` has
    /// a flag for each of [`Self::sources`].
    pub fn read(&mut self, ready: &[bool], buffer: &mut [u8]) -> usize {
        let mut total = 0;
        let streams = std::mem::take(&mut self.streams);
        let mut streams: Vec<_> = streams.into_iter().zip(ready).collect();
        if let Some(first) = self.first_to_arrive() {
            streams.sort_by_key(|((stream, _), _)| *stream != first);
        }

        for ((stream, mut source), &is_ready) in streams {
            if is_ready {
                let Some(len) = read_available(&mut source, buffer) else {
                    continue;
                };
                self.push(stream, &buffer[..len]);
                total += len;
            }
            self.streams.push((stream, source));
        }

        if has_passed(self.deadline()) {
            self.write_waiting();
        }
        total
    }

    /// The stream that got output first since the last read.
    fn first_to_arrive(&self) -> Option<Stream> {
        let index = self.arrivals.as_ref()?.take_first()?;
        Some([Stream::Stdout, Stream::Stderr][index])
    }

    /// Takes all that has been written so far. The amount is bounded, because a background process
    /// may go on writing.
    pub fn drain(&mut self, buffer: &mut [u8]) {
        let mut total = 0;
        while total < MAX_BUFFERED_BYTES {
            let len = self.read(&[true; 2], buffer);
            if len == 0 {
                break;
            }
            total += len;
        }
        self.write_waiting();
    }

    /// Notes that the command is getting input, which answers any prompt and ends that line.
    pub fn note_input(&mut self) {
        self.write_waiting();
        self.unfinished = None;
        self.prompt.reset();
    }

    /// Writes what is held back if the unfinished line is a prompt, which only input will finish.
    pub fn release_behind_prompt(&mut self) {
        if self.prompt.is_showing() {
            let prompt = std::mem::take(&mut self.prompt);
            self.write_waiting();
            self.prompt = prompt;
        }
    }

    /// Writes bytes of one stream to the spool, or holds them back.
    fn push(&mut self, stream: Stream, bytes: &[u8]) {
        if bytes.is_empty() {
            return;
        }
        let other_is_mid_line = self.unfinished.is_some_and(|other| other != stream);
        if other_is_mid_line {
            self.hold_back(stream, bytes);
        } else if self.waiting.is_some()
            && let Some(newline) = memchr::memchr(b'\n', bytes)
        {
            let (rest_of_line, later_lines) = bytes.split_at(newline + 1);
            self.write(stream, rest_of_line);
            self.write_waiting();
            self.push(stream, later_lines);
        } else {
            self.write(stream, bytes);
        }
    }

    fn hold_back(&mut self, stream: Stream, bytes: &[u8]) {
        let waiting = self.waiting.get_or_insert_with(|| Waiting {
            stream,
            bytes: Vec::new(),
            deadline: Instant::now() + LINE_TIMEOUT,
        });
        waiting.bytes.extend(bytes);
        if waiting.bytes.len() > MAX_WAITING_BYTES {
            self.write_waiting();
        }
    }

    fn write_waiting(&mut self) {
        if let Some(waiting) = self.waiting.take() {
            self.write(waiting.stream, &waiting.bytes);
        }
    }

    fn write(&mut self, stream: Stream, bytes: &[u8]) {
        self.spool.append(stream, bytes);
        self.prompt.note_output(bytes);
        self.unfinished = if bytes.ends_with(b"\n") {
            None
        } else {
            Some(stream)
        };
    }
}

/// Reads what a stream has, which may be no bytes. Returns `None` once the stream has ended.
fn read_available(source: &mut File, buffer: &mut [u8]) -> Option<usize> {
    match source.read(buffer) {
        Ok(0) => None,
        Ok(len) => Some(len),
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
            Some(0)
        }
        // A terminal reports its end as an error.
        Err(_) => None,
    }
}
