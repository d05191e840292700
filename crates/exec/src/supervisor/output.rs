//! Draining a command's streams into its original, without one tearing the other's lines.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use toolspool_store::Spool;
use toolspool_view::Stream;

/// How long one stream waits for the end of the other's line, and how much of it may wait.
const LINE_TIMEOUT: Duration = Duration::from_millis(100);
const MAX_WAITING_BYTES: usize = 256 << 10;

/// The most that a pipe or a terminal can hold when its writers have gone.
const MAX_BUFFERED_BYTES: usize = 2 << 20;

pub(super) struct Output {
    pub spool: Spool,
    /// Those that have not ended.
    streams: Vec<(Stream, File)>,
    /// The stream whose line the original ends inside. That line is written at once, so a prompt is never late.
    unfinished: Option<Stream>,
    waiting: Option<Waiting>,
}

/// What the other stream printed in the meantime.
struct Waiting {
    stream: Stream,
    bytes: Vec<u8>,
    until: Instant,
}

impl Output {
    pub fn new(spool: Spool, streams: Vec<(Stream, File)>) -> Self {
        Self {
            spool,
            streams,
            unfinished: None,
            waiting: None,
        }
    }

    pub fn sources(&self) -> impl ExactSizeIterator<Item = BorrowedFd<'_>> {
        self.streams.iter().map(|(_, source)| source.as_fd())
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.waiting.as_ref().map(|waiting| waiting.until)
    }

    /// Reads once from each of [`Self::sources`] that is ready. Returns the number of bytes.
    pub fn read(&mut self, ready: &[bool], buffer: &mut [u8]) -> usize {
        let mut total = 0;
        for ((stream, mut source), &ready) in
            std::mem::take(&mut self.streams).into_iter().zip(ready)
        {
            match if ready {
                source.read(buffer)
            } else {
                Err(ErrorKind::WouldBlock.into())
            } {
                Ok(len @ 1..) => {
                    self.push(stream, &buffer[..len]);
                    total += len;
                }
                Err(error)
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                // A terminal reports its end as an error.
                Ok(0) | Err(_) => continue,
            }
            self.streams.push((stream, source));
        }
        if self
            .deadline()
            .is_some_and(|deadline| deadline <= Instant::now())
        {
            self.release();
        }
        total
    }

    /// Takes all that has been written so far. Something in the background may go on writing, hence the bound.
    pub fn drain(&mut self, buffer: &mut [u8]) {
        let mut total = 0;
        while total < MAX_BUFFERED_BYTES
            && let len @ 1.. = self.read(&[true; 2], buffer)
        {
            total += len;
        }
        self.release();
    }

    fn push(&mut self, stream: Stream, bytes: &[u8]) {
        if self
            .unfinished
            .is_some_and(|unfinished| unfinished != stream)
        {
            let until = Instant::now() + LINE_TIMEOUT;
            let waiting = self.waiting.get_or_insert(Waiting {
                stream,
                bytes: Vec::new(),
                until,
            });
            waiting.bytes.extend(bytes);
            if waiting.bytes.len() > MAX_WAITING_BYTES {
                self.release();
            }
        } else if let Some(end) = self
            .waiting
            .as_ref()
            .and_then(|_| memchr::memchr(b'\n', bytes))
        {
            self.write(stream, &bytes[..=end]);
            self.release();
            if end + 1 < bytes.len() {
                self.push(stream, &bytes[end + 1..]);
            }
        } else {
            self.write(stream, bytes);
        }
    }

    fn release(&mut self) {
        if let Some(Waiting { stream, bytes, .. }) = self.waiting.take() {
            self.write(stream, &bytes);
        }
    }

    fn write(&mut self, stream: Stream, bytes: &[u8]) {
        self.spool.append(stream, bytes);
        self.unfinished = (!bytes.ends_with(b"\n")).then_some(stream);
    }
}
