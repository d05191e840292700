//! Splits a line into words.

use super::vocabulary;

/// The longest text that is split, so that offsets fit in a byte.
pub const LONGEST: usize = 240;

/// A run of ASCII letters, or one hump of a run in camel case.
pub struct Word<'a> {
    pub line: &'a [u8],
    pub start: usize,
    pub end: usize,
    /// See [`vocabulary::key`].
    pub key: u64,
    /// It is the first of its line.
    pub opens: bool,
    /// The byte before it and the two after it. There are spaces beyond the line.
    pub around: [u8; 3],
}

impl Word<'_> {
    /// What precedes the word, the word, and what follows it.
    #[inline]
    pub fn parts(&self) -> (&[u8], &[u8], &[u8]) {
        (
            &self.line[..self.start],
            &self.line[self.start..self.end],
            &self.line[self.end..],
        )
    }

    /// It is part of a name or a path.
    #[inline]
    pub fn is_joined(&self) -> bool {
        let [before, after, next] = self.around;
        JOINS[usize::from(before)]
            | JOINS[usize::from(after)]
            | (after == b'.') & next.is_ascii_alphabetic()
    }

    /// It is part of an id, a hash or a quantity.
    #[inline]
    pub fn touches_digit(&self) -> bool {
        self.around[0].is_ascii_digit() | self.around[1].is_ascii_digit()
    }
}

pub struct Words<'a> {
    line: &'a [u8],
    /// The line, then spaces, so that any offset of one byte can start a read of eight.
    padded: [u8; 264],
    starts: [u8; 256],
    ends: [u8; 256],
    pub count: u8,
}

impl<'a> Words<'a> {
    /// There is no branch on the text here: mispredicted word ends would cost more than all else in a view.
    #[inline]
    pub fn of(line: &'a [u8]) -> Self {
        let mut words = Self {
            line,
            padded: [b' '; _],
            starts: [0; _],
            ends: [0; _],
            count: 0,
        };
        words.padded[..line.len()].copy_from_slice(line);
        let case = |byte: u8| usize::from(CASES[usize::from(byte)]);
        let (mut started, mut ended, mut window) = (0u8, 0u8, case(words.padded[0]));
        for (at, &next) in words.padded[1..line.len() + 2].iter().enumerate() {
            window = (window << 2 | case(next)) & 63;
            words.starts[usize::from(started)] = at as u8;
            words.ends[usize::from(ended)] = at as u8;
            started = started.wrapping_add(EDGES[window].0);
            ended = ended.wrapping_add(EDGES[window].1);
        }
        words.count = ended;
        words
    }

    #[inline]
    pub fn get(&self, nth: u8) -> Word<'a> {
        let (start, end) = (
            usize::from(self.starts[usize::from(nth)]),
            usize::from(self.ends[usize::from(nth)]),
        );
        Word {
            line: self.line,
            start,
            end,
            key: vocabulary::key(
                self.padded[start..]
                    .first_chunk()
                    .copied()
                    .unwrap_or_default(),
                end - start,
            ),
            opens: nth == 0,
            around: [
                self.padded[start.wrapping_sub(1) & 255],
                self.padded[end],
                self.padded[end + 1],
            ],
        }
    }
}

/// Bytes that make a word beside them part of a name or a path.
static JOINS: [bool; 256] = {
    let (mut joins, mut byte) = ([false; 256], 0);
    while byte < 256 {
        joins[byte] = matches!(byte as u8, b'_' | b'/' | b'\\' | b'-')
            || (byte as u8).is_ascii_alphanumeric();
        byte += 1;
    }
    joins
};

const LOWER: usize = 1;
const UPPER: usize = 2;

static CASES: [u8; 256] = {
    let (mut cases, mut letter) = ([0; 256], 0);
    while letter < 26 {
        cases[b'a' as usize + letter] = LOWER as u8;
        cases[b'A' as usize + letter] = UPPER as u8;
        letter += 1;
    }
    cases
};

/// For the cases of three bytes in a row: whether a word starts at the middle one, and whether one ends before it.
static EDGES: [(u8, u8); 64] = {
    let (mut edges, mut window) = ([(0, 0); 64], 0);
    while window < 64 {
        let (before, this, next) = (window >> 4, window >> 2 & 3, window & 3);
        let hump = this == UPPER && (before == LOWER || before == UPPER && next == LOWER);
        edges[window] = (
            (hump || before == 0 && this != 0) as u8,
            (hump || before != 0 && this == 0) as u8,
        );
        window += 1;
    }
    edges
};
