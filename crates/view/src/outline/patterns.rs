//! Template mining: lines that differ only in their values share a pattern.
//!
//! A token is a value if it looks like one, or if many lines differ only in it. Where the lines of
//! a pattern agree on a few values, those that have a rare one get a pattern of their own.

use std::ops::Range;

use super::entries::{Entry, Repetition, Table};
use super::tokens::{self, Layout, Token};
use crate::log::signals::marks::{BAD_EXIT, PASSED, REQUEST, TALLY};
use crate::text::lanes::scatter;

/// Lines that differ in plain words share a pattern only if there are this many wordings.
const MIN_WORDINGS: u32 = 12;

/// A word varies if the commonest word of its line is in this many times more wordings.
const VARIABLE_WORD_RATIO: u32 = 6;

/// A value is rare if at most one line in this many has it.
const LINES_PER_RARE_VALUE: usize = 25;

/// A column with more values than this holds names or quantities, and not states.
const MAX_STATES: usize = 10;

/// Rare values are looked for in this many columns.
const MAX_COLUMNS: usize = 12;

/// The tokens of this many lines are remembered for their copies.
const RECENT_LINES: usize = 512;

/// The tokens in a line, as a guess at how much memory to take at the start.
const USUAL_TOKENS: usize = 4;

/// These stand in a hash for what varies.
const ANY_VALUE: u32 = 1;
const ANY_WORD: u32 = 2;
const ANY_ROW: u32 = 3;
const ANY_PASS: u32 = 4;

/// Collects the tokens of each entry, in order.
pub struct Miner {
    tokens: Vec<Token>,
    lines: Vec<(Range<usize>, Layout)>,
    /// The digests and indices of recent lines, whose copies share their tokens.
    recent: [Option<(u32, u32)>; RECENT_LINES],
}

impl Miner {
    /// Takes memory for about this many lines.
    pub fn with_capacity(lines: usize) -> Miner {
        Miner {
            tokens: Vec::with_capacity(lines * USUAL_TOKENS),
            lines: Vec::with_capacity(lines),
            recent: [None; _],
        }
    }

    /// Adds the line of the next entry.
    pub fn push(&mut self, line: &[u8], digest: u32) {
        let recent = &mut self.recent[digest as usize % RECENT_LINES];
        if let Some((_, original)) = recent.filter(|&(known, _)| known == digest) {
            self.lines.push(self.lines[original as usize].clone());
            return;
        }
        *recent = Some((digest, self.lines.len() as u32));

        let start = self.tokens.len();
        let layout = tokens::split(line, &mut self.tokens);
        self.lines.push((start..self.tokens.len(), layout));
    }

    /// Sets the pattern of each entry.
    pub fn assign(self, entries: &mut [Entry]) {
        let mut keys = self.templates();
        for (at, entry) in entries.iter().enumerate() {
            let (_, layout) = &self.lines[at];
            // The name of a test that passed is a value, even if it is a sentence.
            if entry.has(PASSED) && entry.is_routine() {
                keys[at] = ANY_PASS;
            } else if layout.is_row && !entry.is_message() {
                keys[at] = ANY_ROW;
            }
            // A line that reports trouble never passes for a repeat of one that does not.
            let outcome = scatter(entry.signals.marks & (REQUEST | TALLY | BAD_EXIT)) >> 32;
            keys[at] = mix(keys[at], outcome as u32 ^ entry.severity() as u32);
        }

        for members in large_groups(&keys) {
            if entries[members[0]].has(PASSED) {
                continue;
            }
            for (at, value) in self.rare_values(&members) {
                keys[at] = mix(keys[at], value);
                entries[at].has_rare_value = true;
            }
        }

        let mut files = Table::default();
        for (at, pattern) in Repetition::of_keys(&keys).into_iter().enumerate() {
            let entry = &mut entries[at];
            entry.pattern = pattern;
            if let Some(file) = self.lines[at].1.file {
                let message = entry.signals.opening ^ entry.severity() as u32;
                entry.is_first_of_file = files.insert(mix(message, file), 0).is_none();
            }
        }
    }

    fn tokens_of(&self, at: usize) -> &[Token] {
        &self.tokens[self.lines[at].0.clone()]
    }

    /// Returns a key for each line, which is the same for wordings that differ in variable words.
    fn templates(&self) -> Vec<u32> {
        let mut keys: Vec<u32> = (0..self.lines.len())
            .map(|at| wording(self.tokens_of(at), |_| false))
            .collect();
        let wordings = Repetition::of_keys(&keys);
        let distinct: Vec<usize> = (0..keys.len())
            .filter(|&at| wordings[at].earlier == 0)
            .collect();

        // Words are counted by hash alone. A collision only makes a word look a little commoner.
        let slots = (distinct.len() * 16).next_power_of_two();
        let slot = |token: Token| token.hash as usize & (slots - 1);
        let mut counts = vec![0u32; slots];
        for &at in &distinct {
            for &token in self.tokens_of(at) {
                counts[slot(token)] += u32::from(!token.is_value);
            }
        }

        let mut templates = Vec::with_capacity(distinct.len());
        for &at in &distinct {
            let template = template(self.tokens_of(at), |word| counts[slot(word)]);
            templates.push(template.unwrap_or(keys[at]));
        }
        for (nth, group) in Repetition::of_keys(&templates).iter().enumerate() {
            if group.count() >= MIN_WORDINGS {
                keys[distinct[nth]] = templates[nth];
            }
        }
        wordings.iter().map(|it| keys[it.first as usize]).collect()
    }

    /// Returns the members that have a rare state or an unusually large quantity, with that value.
    fn rare_values(&self, members: &[usize]) -> Vec<(usize, u32)> {
        let max_count = members.len() / LINES_PER_RARE_VALUE;
        let columns = self.tokens_of(members[members.len() / 2]).len();
        let mut rare = Vec::new();
        for column in 0..columns.min(MAX_COLUMNS) {
            let token = |at: usize| self.tokens_of(at).get(column).copied().unwrap_or_default();
            let state = |at: usize| token(at).hash;
            let magnitude = |at: usize| u32::from(token(at).magnitude);
            let mut add = |counts: Vec<(u32, usize)>, value_of: &dyn Fn(usize) -> u32| {
                for (value, _) in counts.into_iter().filter(|it| it.1 <= max_count) {
                    let holders = members.iter().filter(|&&at| value_of(at) == value);
                    rare.extend(holders.map(|&at| (at, value)));
                }
            };

            if let Some(counts) = count_few(members.iter().map(|&at| state(at))) {
                add(counts, &state);
            } else if members.iter().all(|&at| magnitude(at) > 0)
                && let Some(counts) = count_few(members.iter().map(|&at| magnitude(at)))
            {
                add(counts.into_iter().max().into_iter().collect(), &magnitude);
            }
        }
        rare
    }
}

/// Returns the indices of each key that is common enough for one of its values to be rare.
fn large_groups(keys: &[u32]) -> Vec<Vec<usize>> {
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for (at, repetition) in Repetition::of_keys(keys).iter().enumerate() {
        let count = repetition.count() as usize;
        if count < 2 * LINES_PER_RARE_VALUE {
            continue;
        }
        match groups.binary_search_by_key(&(repetition.first as usize), |members| members[0]) {
            Ok(nth) => groups[nth].push(at),
            Err(_) => groups.push(vec![at]),
        }
    }
    groups
}

/// Counts each value. Returns `None` if there are more than [`MAX_STATES`].
fn count_few(values: impl Iterator<Item = u32>) -> Option<Vec<(u32, usize)>> {
    let mut counts: Vec<(u32, usize)> = Vec::new();
    for value in values {
        match counts.iter().position(|&(known, _)| known == value) {
            Some(nth) => counts[nth].1 += 1,
            None if counts.len() == MAX_STATES => return None,
            None => counts.push((value, 1)),
        }
    }
    Some(counts)
}

/// Hashes tokens so that all values are alike, as are all variable words. Values in a row count as
/// one.
fn wording(tokens: &[Token], is_variable: impl Fn(Token) -> bool) -> u32 {
    let mut hash = 0;
    let mut follows_value = false;
    for &token in tokens {
        if !token.is_value {
            let word = if is_variable(token) {
                ANY_WORD
            } else {
                token.hash
            };
            hash = mix(hash, word);
        } else if !follows_value {
            hash = mix(hash, ANY_VALUE);
        }
        follows_value = token.is_value;
    }
    hash
}

/// Hashes a line without its variable words. Returns `None` if most of the line would vary.
fn template(tokens: &[Token], count_of: impl Fn(Token) -> u32) -> Option<u32> {
    let words = tokens.iter().copied().filter(|token| !token.is_value);
    let max_count = words.clone().map(&count_of).max()?;
    let is_variable = |word: Token| count_of(word) * VARIABLE_WORD_RATIO < max_count;
    let variables = words.filter(|&word| is_variable(word)).count();
    if variables > tokens.len().div_ceil(2) {
        return None;
    }
    Some(wording(tokens, is_variable))
}

#[inline]
fn mix(hash: u32, value: u32) -> u32 {
    (scatter(u64::from(hash) << 32 ^ u64::from(hash) ^ u64::from(value) ^ 1 << 31) >> 32) as u32
}
