//! Template mining: lines that differ only in their values share a pattern.
//!
//! A token is a value if it looks like one (a number, a path, an id), or if many lines differ only
//! in it. A value that nearly all lines of a pattern agree on is no value after all, so the few
//! lines that disagree get patterns of their own.

use std::ops::Range;

use super::entries::{Entry, Repetition, Table};
use crate::log::signals::marks::{BAD_EXIT, REQUEST, TALLY};
use crate::text::lanes::scatter;

/// Only the start of a line is split into tokens, which bounds time and memory.
const MAX_LINE_BYTES: usize = 200;
const MAX_TOKENS: usize = 24;

/// Lines that differ in plain words share a pattern only if there are this many wordings.
const MIN_WORDINGS: u32 = 12;

/// A word varies if the commonest word of its line is in this many times more wordings.
const VARIABLE_WORD_RATIO: u32 = 6;

/// A value is rare if at most one line in this many departs from the usual value.
const LINES_PER_RARE_VALUE: u32 = 50;

/// Rare values are looked for among this many values of a line.
const MAX_COMPARED_VALUES: usize = 8;

/// The hash of a token. Its lowest bit is set if the token looks like a value.
#[derive(Clone, Copy, Default, PartialEq)]
struct Token(u32);

impl Token {
    const ANY_VALUE: Token = Token(1);
    const ANY_WORD: Token = Token(2);

    fn is_value(self) -> bool {
        self.0 & 1 == 1
    }
}

/// The classes of bytes, as bits. A separator has none.
const LETTER: u8 = 1;
const DIGIT_OR_SLASH: u8 = 2;
const SIGN: u8 = 4;

static CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        classes[byte] = match byte as u8 {
            b'a'..=b'z' | b'A'..=b'Z' | 0x80.. => LETTER,
            b'0'..=b'9' | b'/' | b'\\' => DIGIT_OR_SLASH,
            b'_' | b'-' | b'.' | b':' | b'@' | b'+' | b'%' | b'$' => SIGN,
            _ => 0,
        };
        byte += 1;
    }
    classes
};

/// Collects the tokens of each entry, in order.
#[derive(Default)]
pub struct Miner {
    tokens: Vec<Token>,
    lines: Vec<MinedLine>,
}

struct MinedLine {
    tokens: Range<u32>,
    /// A hash of the words and of where the values are.
    wording: u32,
    /// A hash of the file in `file:12` or `file::test`.
    file: Option<u32>,
}

impl Miner {
    /// Adds the line of the next entry.
    pub fn push(&mut self, line: &[u8]) {
        let line = &line[..line.len().min(MAX_LINE_BYTES)];
        let class_at = |at: usize| line.get(at).map_or(0, |&byte| CLASSES[usize::from(byte)]);
        let first = self.tokens.len();
        let mut wording = Wording::default();
        let mut file = None;
        let mut at = 0;
        while at < line.len() && self.tokens.len() < first + MAX_TOKENS {
            if class_at(at) == 0 {
                at += 1;
                continue;
            }

            let start = at;
            let mut classes = 0;
            let mut inner_classes = 0;
            while let class @ 1.. = class_at(at) {
                inner_classes = classes;
                classes |= class;
                at += 1;
            }
            if classes == SIGN {
                continue;
            }

            let (text, rest) = (&line[start..at], &line[at..]);
            let is_plain = classes == LETTER || inner_classes == LETTER && text.ends_with(b".");
            let is_key = text.ends_with(b":") || matches!(rest, [b'=', ..] | [b' ', b'=', ..]);
            let is_value = !(is_plain || is_key && classes & DIGIT_OR_SLASH == 0);
            if is_value && file.is_none() && classes & LETTER != 0 {
                file = file_of(text);
            }
            // The parameters in `test_name[a b]` are part of the value.
            if is_value && rest.starts_with(b"[") {
                at += memchr::memchr(b']', rest).unwrap_or(0);
            }

            let token = Token(digest(text) & !1 | u32::from(is_value));
            wording.push(token);
            self.tokens.push(token);
        }
        self.lines.push(MinedLine {
            tokens: first as u32..self.tokens.len() as u32,
            wording: wording.hash,
            file,
        });
    }

    /// Sets the pattern of each entry.
    pub fn assign(self, entries: &mut [Entry]) {
        let mut keys = self.merged_wordings();
        for (key, entry) in keys.iter_mut().zip(entries.iter()) {
            // A line that reports trouble never passes for a repeat of one that does not.
            let outcome = entry.signals.marks & (REQUEST | TALLY | BAD_EXIT);
            *key = mix(*key, (scatter(outcome) >> 32) as u32 ^ entry.severity() as u32);
        }

        let mut patterns = Repetition::of_keys(&keys);
        if self.split_rare_values(&patterns, &mut keys) {
            patterns = Repetition::of_keys(&keys);
        }

        let mut files = Table::default();
        for (at, entry) in entries.iter_mut().enumerate() {
            entry.pattern = patterns[at];
            if let Some(file) = self.lines[at].file {
                let message = entry.signals.opening ^ entry.severity() as u32;
                entry.is_first_of_file = files.insert(mix(message, file), 0).is_none();
            }
        }
    }

    fn tokens_of(&self, at: usize) -> &[Token] {
        let Range { start, end } = self.lines[at].tokens;
        &self.tokens[start as usize..end as usize]
    }

    /// Returns a key for each line, which is the same for wordings that differ in variable words.
    fn merged_wordings(&self) -> Vec<u32> {
        let mut keys: Vec<u32> = self.lines.iter().map(|line| line.wording).collect();
        let wordings = Repetition::of_keys(&keys);
        let distinct: Vec<usize> = (0..keys.len())
            .filter(|&at| wordings[at].earlier == 0)
            .collect();

        // Words are counted by hash alone. A collision only makes a word look a little commoner.
        let slots = (distinct.len() * 16).next_power_of_two();
        let slot = |token: Token| (token.0 >> 1) as usize & (slots - 1);
        let mut counts = vec![0u16; slots];
        for &at in &distinct {
            for &token in self.tokens_of(at) {
                let count = &mut counts[slot(token)];
                *count = count.saturating_add(u16::from(!token.is_value()));
            }
        }

        let templates: Vec<u32> = distinct
            .iter()
            .map(|&at| {
                template(self.tokens_of(at), |word| counts[slot(word)].into()).unwrap_or(keys[at])
            })
            .collect();
        for (nth, group) in Repetition::of_keys(&templates).iter().enumerate() {
            if group.count() >= MIN_WORDINGS {
                keys[distinct[nth]] = templates[nth];
            }
        }
        for at in 0..keys.len() {
            keys[at] = keys[wordings[at].first as usize];
        }
        keys
    }

    /// Changes the key of each line that has a rare value, and returns whether there was one.
    fn split_rare_values(&self, patterns: &[Repetition], keys: &mut [u32]) -> bool {
        let mut has_split = false;
        let mut members = Vec::new();
        for (last, pattern) in patterns.iter().enumerate() {
            if pattern.earlier < pattern.others || pattern.count() < LINES_PER_RARE_VALUE {
                continue;
            }
            members.clear();
            let mut at = last;
            for _ in 0..pattern.count() {
                members.push(at);
                at = patterns[at].previous as usize;
            }

            // A value that nearly all lines have is in two of any three, but for rare bad luck.
            let [one, two, three] =
                [1, 2, 3].map(|quarter| self.tokens_of(members[members.len() * quarter / 4]));
            let columns = (0..one.len()).filter(|&column| one[column].is_value());
            for column in columns.take(MAX_COMPARED_VALUES) {
                let usual = match (two.get(column), three.get(column)) {
                    (Some(&second), Some(&third)) if second == third => second,
                    _ => one[column],
                };
                let max_rare = members.len() / LINES_PER_RARE_VALUE as usize;
                let rare: Vec<usize> = members
                    .iter()
                    .copied()
                    .filter(|&at| self.tokens_of(at).get(column) != Some(&usual))
                    .take(max_rare + 1)
                    .collect();
                if rare.len() > max_rare {
                    continue;
                }
                for at in rare {
                    let value = self.tokens_of(at).get(column).copied().unwrap_or_default();
                    keys[at] = mix(keys[at], value.0);
                    has_split = true;
                }
            }
        }
        has_split
    }
}

/// A hash of tokens in which all values are alike, and values in a row count as one.
#[derive(Default)]
struct Wording {
    hash: u32,
    ends_in_value: bool,
}

impl Wording {
    #[inline]
    fn push(&mut self, token: Token) {
        if !token.is_value() {
            self.hash = mix(self.hash, token.0);
        } else if !self.ends_in_value {
            self.hash = mix(self.hash, Token::ANY_VALUE.0);
        }
        self.ends_in_value = token.is_value();
    }
}

/// Hashes a line without its variable words. Returns `None` if most of the line would vary.
fn template(tokens: &[Token], count_of: impl Fn(Token) -> u32) -> Option<u32> {
    let words = tokens.iter().filter(|token| !token.is_value());
    let max_count = words.map(|&word| count_of(word)).max()?;
    let mut wording = Wording::default();
    let mut variables = 0;
    for &token in tokens {
        if !token.is_value() && count_of(token) * VARIABLE_WORD_RATIO < max_count {
            variables += 1;
            wording.push(Token::ANY_WORD);
        } else {
            wording.push(token);
        }
    }
    if variables * 2 > tokens.len() {
        return None;
    }
    Some(wording.hash)
}

fn file_of(token: &[u8]) -> Option<u32> {
    let colon = token.iter().position(|&byte| byte == b':')?;
    let file = &token[..colon];
    if !file.contains(&b'.') {
        return None;
    }
    Some(digest(file))
}

#[inline]
fn mix(hash: u32, value: u32) -> u32 {
    (scatter(u64::from(hash) << 32 ^ u64::from(hash) ^ u64::from(value) ^ 1 << 31) >> 32) as u32
}

/// Hashes a text.
#[inline]
pub fn digest(text: &[u8]) -> u32 {
    let last = match text.last_chunk() {
        Some(&last) => u64::from_le_bytes(last),
        None => text.iter().fold(0, |all, &byte| all << 8 | u64::from(byte)),
    };
    let mut hash = text.len() as u64;
    for &chunk in text.as_chunks::<8>().0 {
        hash = scatter(hash ^ u64::from_le_bytes(chunk)).rotate_left(29);
    }
    (scatter(hash ^ last) >> 32) as u32
}
