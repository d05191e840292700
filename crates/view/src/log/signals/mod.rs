//! What one line says by itself: its marks, its shape, and how alarming it is.

mod layout;
pub mod marks;
mod meaning;
mod vocabulary;
mod words;

pub use self::layout::without_timestamp;
use self::marks::*;
use self::words::{LONGEST, Words};
use crate::text::lanes::{scatter, skeleton};

/// What kind of line it is shows at its ends. Of a long one, this much is read at the end and the rest at the start.
const READ_AT_END: usize = 80;

/// Lines whose signals are remembered. A power of two.
const RECENT: usize = 256;

#[derive(Clone, Copy, Debug, Default)]
pub struct Signals {
    pub marks: Marks,
    /// A hash of the words. Lines that differ only in numbers, ids and spacing share it.
    pub shape: u32,
    /// The same without names and paths: one message about different files or tests has one form.
    pub form: u32,
    /// Hashes of the first word and of the last, which the lines of one listing tend to share.
    pub opening: u32,
    pub closing: u32,
    /// A hash of how a frame starts, which the frames of one package share.
    pub origin: u16,
    /// Columns of white space after any timestamp.
    pub indent: u8,
    pub words: u8,
    /// Words that stand between spaces, as in a sentence and not in a path.
    pub plain_words: u8,
    /// Words that no earlier line had.
    pub new_words: u8,
    /// From 0 to 1: how surely the line reports a failure, by rule.
    pub alarm: f32,
}

/// Reads the lines of one log in order, remembering which words it has met.
pub struct Reader {
    met: Box<[bool; 1 << 15]>,
    /// By their skeletons, lines that say the same whatever their digits are. Most of a long log is such repeats.
    recent: Vec<(u64, Signals)>,
}

impl Default for Reader {
    fn default() -> Self {
        Self {
            met: Box::new([false; _]),
            recent: vec![<_>::default(); RECENT],
        }
    }
}

impl Reader {
    pub fn read(&mut self, line: &[u8], red: bool) -> Signals {
        let untimed = without_timestamp(line);
        let text = untimed.trim_ascii();
        if text.is_empty() || layout::is_bare_level(text) {
            return Signals {
                marks: BLANK,
                ..Signals::default()
            };
        }
        let margin = &untimed[..untimed.len() - untimed.trim_ascii_start().len()];
        let indent = margin
            .iter()
            .map(|&byte| if byte == b'\t' { 4 } else { 1 })
            .sum::<usize>()
            .min(255) as u8;
        let dress =
            when(red, RED) | when(indent > 0, INDENTED) | when(untimed.len() < line.len(), TIMED);
        let mut ends = None;
        let words = if text.len() <= LONGEST {
            text
        } else {
            ends.insert(ends_of(text))
        };
        let key = scatter(skeleton(text) ^ dress ^ u64::from(indent));
        let slot = (key >> (64 - RECENT.ilog2())) as usize;
        if self.recent[slot].0 == key {
            return Signals {
                new_words: 0,
                ..self.recent[slot].1
            };
        }

        let mut signals = Signals {
            indent,
            marks: layout::punctuation(text, indent > 0) | dress,
            ..Signals::default()
        };
        let families = self.read_words(words, &mut signals);
        signals.alarm = alarm(signals.marks);
        if let Some(&start) = text
            .get(3..)
            .and_then(<[u8]>::first_chunk)
            .filter(|_| signals.marks & FRAME != 0)
        {
            signals.origin = (scatter(u64::from_le_bytes(start)) >> 48) as u16;
        }
        if families & (meaning::TAKE_A_NUMBER | TIMEOUT) == 0 {
            self.recent[slot] = (key, signals);
        }
        signals
    }

    /// Returns the families of the words, whatever they mean here.
    fn read_words(&mut self, text: &[u8], signals: &mut Signals) -> Marks {
        let mix = |hash: u64, key: u64| scatter(hash ^ key).rotate_left(23);
        let sign = if text[0].is_ascii_punctuation() {
            text[0].into()
        } else {
            0
        };
        // Letters of other scripts are not split into words, but they too tell one message from another.
        let foreign = text.iter().filter(|byte| !byte.is_ascii());
        let mut shape = if text.is_ascii() {
            sign
        } else {
            foreign.fold(sign, |hash, &byte| mix(hash, byte.into()))
        };
        let (mut form, mut first, mut last) = (shape, 0, 0);
        let (mut marks, mut latest, mut all_families) = (signals.marks, 0, 0);
        let words = Words::of(text);
        for nth in 0..words.count {
            let word = words.get(nth);
            let (counts, [before, after, _]) = (!word.touches_digit(), word.around);
            let is_name = word.is_joined() | matches!(before, b'.' | b'`' | b'\'' | 0x80..);
            shape = if counts {
                mix(shape ^ u64::from(text[word.end - 1]) << 56, word.key)
            } else {
                shape
            };
            form = if is_name { form } else { mix(form, word.key) };
            last = if counts { word.key } else { last };
            first = if first == 0 { last } else { first };
            let met = &mut self.met[(scatter(word.key) >> 49) as usize];
            signals.new_words += u8::from(counts & !*met);
            *met = true;
            signals.plain_words += u8::from((before == b' ') & (after == b' '));
            let families = vocabulary::families(word.key);
            latest = meaning::of(&word, families, latest);
            all_families |= families;
            marks |= latest;
        }
        let has = |any: Marks| marks & any != 0;
        // What follows a runner's sign, number or "ok" is the name of a test, whatever it says.
        if has(CROSS | NUMBERED) && !has(TALLY | REPORTED) && (has(NUMBERED) || !text[0].is_ascii())
        {
            form = mix(
                signals.indent.into(),
                if has(NUMBERED) {
                    0
                } else {
                    text.get(2).copied().unwrap_or(0).into()
                },
            );
        }
        let unsaid = when(
            has(PASSED) && !has(TALLY) && !(has(REPORTED) && has(SHOUTED)),
            LABEL | REPORTED,
        );
        signals.marks =
            marks & !unsaid | when(latest & PASS != 0 && !has(TALLY | CROSS | NUMBERED), PASSED);
        signals.words = words.count;
        let short = |hash: u64| (scatter(hash) >> 32) as u32;
        // A number that is a failure by itself makes a line unlike those that have another.
        (signals.shape, signals.form) = (
            short(shape ^ marks & (REQUEST | TALLY | BAD_EXIT)),
            short(form ^ marks & (REQUEST | TALLY | BAD_EXIT)),
        );
        // A tick opens a line as a word would.
        if has(PASSED) && !text[0].is_ascii() {
            first = text[0].into();
        }
        (signals.opening, signals.closing) =
            (short(first ^ u64::from(signals.indent) << 56), short(last));
        all_families
    }
}

fn ends_of(text: &[u8]) -> [u8; LONGEST] {
    let mut ends = [b' '; LONGEST];
    ends[..LONGEST - READ_AT_END - 1].copy_from_slice(&text[..LONGEST - READ_AT_END - 1]);
    ends[LONGEST - READ_AT_END..].copy_from_slice(&text[text.len() - READ_AT_END..]);
    ends
}

fn alarm(marks: Marks) -> f32 {
    let has = |any: Marks| marks & any != 0;
    let said: f32 = if has(CROSS) || has(FAILURE) && has(LABEL | SHOUTED) {
        1.0
    } else if has(FAILURE | NUMBERED) {
        0.6
    } else if has(MISSING | CANNOT) {
        0.5
    } else if has(INVALID | TIMEOUT | ASSERT | EXPECT) {
        0.25
    } else {
        0.0
    };
    let placed = if has(DIAGNOSTIC) { 0.4 } else { 0.0 };
    let doubt = if has(COMMAND | FRAME) || has(PASSED) && !has(LABEL | TALLY) {
        0.0
    } else if has(WARNING | SKIP | CHATTER | CODE)
        && !(has(FAILURE) && has(LABEL | SHOUTED | TALLY))
    {
        0.3
    } else {
        1.0
    };
    (said + placed).min(1.0) * doubt
}
