//! The index of an original: which stream each stretch came from, and how many lines precede it.

use toolspool_view::Stream;

/// Everything that precedes one point of an original.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Position {
    pub offset: u64,
    lines: u64,
    stderr_bytes: u64,
    stderr_lines: u64,
}

impl Position {
    /// Bytes of one stream, or of both, before this point.
    pub fn bytes(&self, only: Option<Stream>) -> u64 {
        share(only, self.offset, self.stderr_bytes)
    }

    /// Line ends of one stream, or of both, before this point.
    pub fn lines(&self, only: Option<Stream>) -> u64 {
        share(only, self.lines, self.stderr_lines)
    }

    pub fn advance(&mut self, stream: Stream, bytes: &[u8]) {
        let (len, lines) = (
            bytes.len() as u64,
            memchr::memchr_iter(b'\n', bytes).count() as u64,
        );
        self.offset += len;
        self.lines += lines;
        if stream == Stream::Stderr {
            self.stderr_bytes += len;
            self.stderr_lines += lines;
        }
    }
}

fn share(only: Option<Stream>, both: u64, stderr: u64) -> u64 {
    match only {
        None => both,
        Some(Stream::Stdout) => both.saturating_sub(stderr),
        Some(Stream::Stderr) => stderr,
    }
}

/// From `at` to the next mark, every byte is of `stream`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Mark {
    pub at: Position,
    pub stream: Stream,
}

impl Mark {
    /// On disk, five little-endian 64-bit numbers.
    pub const SIZE: usize = 40;

    /// Every original begins with this mark, unwritten, so a short one from standard output needs no index.
    pub const START: Self = Self {
        at: Position {
            offset: 0,
            lines: 0,
            stderr_bytes: 0,
            stderr_lines: 0,
        },
        stream: Stream::Stdout,
    };

    pub fn encode(&self) -> [u8; Self::SIZE] {
        let Position {
            offset,
            lines,
            stderr_bytes,
            stderr_lines,
        } = self.at;
        let numbers = [
            offset,
            lines,
            stderr_bytes,
            stderr_lines,
            (self.stream == Stream::Stderr).into(),
        ];
        numbers
            .map(u64::to_le_bytes)
            .as_flattened()
            .try_into()
            .expect("five numbers fill a mark")
    }

    pub fn decode(bytes: &[u8; Self::SIZE]) -> Self {
        let [offset, lines, stderr_bytes, stderr_lines, stream] =
            std::array::from_fn(|index| u64::from_le_bytes(bytes.as_chunks().0[index]));
        let stream = if stream == 0 {
            Stream::Stdout
        } else {
            Stream::Stderr
        };
        Self {
            at: Position {
                offset,
                lines,
                stderr_bytes,
                stderr_lines,
            },
            stream,
        }
    }
}
