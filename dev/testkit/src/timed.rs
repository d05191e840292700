//! A pipe or socket that fails the test if the other end stalls.

use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use crate::pipe::{self, TimedReader};
use crate::wait::MAX_WAIT;

/// A pipe or socket whose reads and writes each panic after [`MAX_WAIT`].
///
/// A timeout is a panic instead of an error, so that a test which tolerates a broken connection still notices a hang.
pub struct Timed<S> {
    name: &'static str,
    stream: S,
    timeout: Duration,
}

impl<S> Timed<S> {
    /// Wraps a stream. `name` names the stream in the failure message.
    pub fn new(name: &'static str, stream: S) -> Self {
        Self {
            name,
            stream,
            timeout: MAX_WAIT,
        }
    }

    fn panic_on_timeout<T>(&self, action: &str, result: io::Result<T>) -> io::Result<T> {
        match result {
            Err(error) if error.kind() == ErrorKind::TimedOut => {
                panic!(
                    "{action} {} did not finish within {:?}",
                    self.name, self.timeout
                )
            }
            other => other,
        }
    }
}

impl<S: Read + AsFd> Read for Timed<S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut reader = TimedReader {
            pipe: &mut self.stream,
            deadline: Instant::now() + self.timeout,
        };
        let result = reader.read(buffer);
        self.panic_on_timeout("reading from", result)
    }
}

impl<S: Write + AsFd> Write for Timed<S> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let result = pipe::write_all(&mut self.stream, bytes, Instant::now() + self.timeout);
        self.panic_on_timeout("writing to", result)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixStream;

    use super::*;

    fn with_short_timeout(socket: UnixStream) -> Timed<UnixStream> {
        Timed {
            timeout: Duration::from_millis(50),
            ..Timed::new("the peer", socket)
        }
    }

    #[test]
    #[should_panic(expected = "reading from the peer did not finish within 50ms")]
    fn a_read_from_a_silent_peer_panics() {
        let (near, _far) = UnixStream::pair().unwrap();
        let _ = with_short_timeout(near).read_exact(&mut [0]);
    }

    #[test]
    #[should_panic(expected = "writing to the peer did not finish within 50ms")]
    fn a_write_that_nobody_reads_panics() {
        let (near, _far) = UnixStream::pair().unwrap();
        let _ = with_short_timeout(near).write_all(&vec![0; 1 << 24]);
    }
}
