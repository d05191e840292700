//! One example of each pattern among the records of a list.

use std::collections::HashMap;

use crate::text::lanes::scatter;

/// A larger list is not compared record by record, so its view fills the room.
const MAX_COMPARED_BYTES: u64 = 4 << 20;

/// If every pattern has its example, this many records from the start show the nature of the rest.
pub(crate) const LEADING_RECORDS: usize = 20;

/// Records that have the same [`wording`] share a pattern.
pub(crate) struct Patterns<T> {
    /// The first record of each pattern, and how many records have that pattern.
    examples: Vec<(T, u64)>,
    by_wording: HashMap<u64, usize>,
    /// What more examples may take. It is `None` once they would not all fit.
    room: Option<usize>,
}

impl<T> Patterns<T> {
    /// Starts on a list of `size` bytes, whose view has `room`.
    pub fn new(size: u64, room: usize) -> Patterns<T> {
        Patterns {
            examples: Vec::new(),
            by_wording: HashMap::new(),
            room: (size <= MAX_COMPARED_BYTES).then_some(room),
        }
    }

    /// Whether further records can still make a difference.
    pub fn is_open(&self) -> bool {
        self.room.is_some()
    }

    pub fn push(&mut self, text: &[u8], record: T) {
        let Some(room) = self.room else { return };
        let next = self.examples.len();
        let index = *self.by_wording.entry(wording(text)).or_insert(next);
        if index == next {
            self.examples.push((record, 0));
            self.room = room.checked_sub(text.iter().filter(|&&byte| byte > b' ').count());
        }
        self.examples[index].1 += 1;
    }

    /// The examples, the rarest first. Returns `None` if they are too many to show.
    pub fn examples(mut self) -> Option<Vec<T>> {
        self.room?;
        self.examples.sort_by_key(|&(_, count)| count);
        Some(self.examples.into_iter().map(|(it, _)| it).collect())
    }
}

/// A hash of the words of `text`.
pub(crate) fn wording(text: &[u8]) -> u64 {
    words(text).fold(0, |hash, word| scatter(hash ^ word).rotate_left(29))
}

/// A hash of each word of `text`. A word with a digit in it is a value, and is left out.
pub(crate) fn words(text: &[u8]) -> impl DoubleEndedIterator<Item = u64> {
    let tokens = text.split(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric());
    let words = tokens.filter(|it| !it.is_empty() && !it.iter().any(u8::is_ascii_digit));
    words.map(digest)
}

pub(crate) fn digest<'a>(bytes: impl IntoIterator<Item = &'a u8>) -> u64 {
    let mix = |hash: u64, &byte| hash.rotate_left(7).wrapping_add(u64::from(byte));
    bytes.into_iter().fold(0, mix)
}
