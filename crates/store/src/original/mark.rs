//! The index of an original: which stream each stretch came from, and how many lines precede it.

use toolspool_view::Stream;

/// A writer adds a mark after about this many bytes, which bounds the scan that finds a line.
pub(super) const MARK_INTERVAL_BYTES: u64 = 256 << 10;

/// One point of an original, given by the counts of everything before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Position {
    /// The bytes of both streams.
    pub offset: u64,
    /// The line ends of both streams.
    lines: u64,
    stderr_bytes: u64,
    stderr_lines: u64,
}

impl Position {
    pub const START: Self = Self {
        offset: 0,
        lines: 0,
        stderr_bytes: 0,
        stderr_lines: 0,
    };

    /// The bytes of one stream, or of both, before this point.
    pub fn bytes(&self, only: Option<Stream>) -> u64 {
        count_of(only, self.offset, self.stderr_bytes)
    }

    /// The line ends of one stream, or of both, before this point.
    pub fn lines(&self, only: Option<Stream>) -> u64 {
        count_of(only, self.lines, self.stderr_lines)
    }

    /// Moves past `bytes`, which came from `stream`.
    pub fn advance(&mut self, stream: Stream, bytes: &[u8]) {
        let len = bytes.len() as u64;
        let lines = memchr::memchr_iter(b'\n', bytes).count() as u64;
        self.offset += len;
        self.lines += lines;
        if stream == Stream::Stderr {
            self.stderr_bytes += len;
            self.stderr_lines += lines;
        }
    }
}

/// Derives the count for `only` from the counts for both streams and for standard error.
fn count_of(only: Option<Stream>, both: u64, stderr: u64) -> u64 {
    match only {
        None => both,
        Some(Stream::Stdout) => both.saturating_sub(stderr),
        Some(Stream::Stderr) => stderr,
    }
}

/// The start of a stretch. Every byte from `at` to the next mark came from `stream`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Mark {
    pub at: Position,
    pub stream: Stream,
}

impl Mark {
    /// A mark is stored as five little-endian 64-bit numbers.
    pub const SIZE: usize = 40;

    /// Every original begins with this mark. It is never written, so a short original that has
    /// only standard output needs no file of marks.
    pub const START: Self = Self {
        at: Position::START,
        stream: Stream::Stdout,
    };

    pub fn encode(&self) -> [u8; Self::SIZE] {
        let numbers = [
            self.at.offset,
            self.at.lines,
            self.at.stderr_bytes,
            self.at.stderr_lines,
            u64::from(self.stream == Stream::Stderr),
        ];
        let encoded = numbers.map(u64::to_le_bytes);
        let bytes = encoded.as_flattened();
        bytes.try_into().expect("five numbers fill a mark")
    }

    pub fn decode(bytes: &[u8; Self::SIZE]) -> Self {
        let [offset, lines, stderr_bytes, stderr_lines, stream] = decode_numbers(bytes);
        let at = Position {
            offset,
            lines,
            stderr_bytes,
            stderr_lines,
        };
        let stream = match stream {
            0 => Stream::Stdout,
            _ => Stream::Stderr,
        };
        Self { at, stream }
    }
}

/// Reads `N` little-endian 64-bit numbers. The caller supplies enough bytes.
pub(super) fn decode_numbers<const N: usize>(bytes: &[u8]) -> [u64; N] {
    let (numbers, _) = bytes.as_chunks();
    std::array::from_fn(|index| u64::from_le_bytes(numbers[index]))
}
