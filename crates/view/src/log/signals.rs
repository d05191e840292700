//! What one line says by itself: its marks, its shape, and how alarming it is.

use bstr::ByteSlice;

use super::marks::*;
use super::words::{self, scatter};

/// Bytes of a line that are read. What kind of line it is shows at its ends, and offsets then fit in a byte.
const READ: usize = 240;
const READ_AT_END: usize = 80;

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
}

impl Default for Reader {
    fn default() -> Self {
        Self { met: Box::new([false; _]) }
    }
}

impl Reader {
    pub fn read(&mut self, line: &[u8], red: bool) -> Signals {
        let untimed = without_timestamp(line);
        let text = untimed.trim_ascii();
        if text.is_empty() {
            return Signals { marks: BLANK, ..Signals::default() };
        }
        let margin = &untimed[..untimed.len() - untimed.trim_ascii_start().len()];
        let indent = margin.iter().map(|&byte| if byte == b'\t' { 4 } else { 1 }).sum::<usize>().min(255) as u8;
        let mut signals = Signals { indent, marks: punctuation(text, indent > 0), ..Signals::default() };
        signals.marks |= when(red, RED) | when(indent > 0, INDENTED) | when(untimed.len() < line.len(), TIMED);
        if text.len() <= READ {
            self.read_words(text, &mut signals);
        } else {
            let mut ends = [b' '; READ];
            ends[..READ - READ_AT_END - 1].copy_from_slice(&text[..READ - READ_AT_END - 1]);
            ends[READ - READ_AT_END..].copy_from_slice(&text[text.len() - READ_AT_END..]);
            self.read_words(&ends, &mut signals);
        }
        signals.alarm = alarm(signals.marks);
        signals
    }

    fn read_words(&mut self, text: &[u8], signals: &mut Signals) {
        let words = Words::of(text);
        let (mut marks, mut shape, mut previous) =
            (0, u64::from(text[0].is_ascii_punctuation()) * u64::from(text[0]), 0);
        let (mut first, mut last, mut form, mut is_denied) = (0, 0, shape, false);
        for (nth, (start, end)) in words.spans().enumerate() {
            let (before, after) = (words.byte(start.wrapping_sub(1)), words.byte(end));
            let key = words.key(start, end);
            // Letters that touch digits are part of an id, a hash or a quantity.
            let counts = !(before.is_ascii_digit() | after.is_ascii_digit());
            shape = if counts { scatter(shape ^ key).rotate_left(23) } else { shape };
            last = if counts { key } else { last };
            first = if first == 0 { last } else { first };
            let met = &mut self.met[(scatter(key) >> 49) as usize];
            signals.new_words += u8::from(counts & !*met);
            *met = true;
            signals.plain_words += u8::from((before == b' ') & (after == b' '));

            let mut families = words::families(key);
            let in_name = JOINS[usize::from(before)]
                | JOINS[usize::from(after)]
                | (after == b'.') & words.byte(end + 1).is_ascii_alphabetic();
            let is_name = in_name | matches!(before, b'.' | b'`' | b'\'' | 0x80..);
            form = if is_name { form } else { scatter(form ^ key).rotate_left(23) };
            if families & (FAILURE | EXIT | PLACE) != 0 {
                families = in_context(families, text, start, end, nth, in_name);
            } else {
                families &= when(!in_name, Marks::MAX) | ASSERT;
            }
            marks |= families | when((previous & NEGATION != 0) & (families & FOUND != 0), MISSING);
            if nth == 0 {
                marks |= when(families & PASS != 0, PASSED)
                    | when(families & (FETCH | PROGRESS | CHATTER | WARNING) != 0, ROUTINE)
                    | when(families & KEYWORD != 0 && start == 0 && text[0].is_ascii_lowercase(), CODE);
            }
            // "can" and "could" are trouble only before "not".
            if families & CANNOT != 0 && matches!(&text[start + 1..end], b"an" | b"ould") {
                let rest = &text[end..];
                marks &= !when(!rest.starts_with(b" not") && !rest.starts_with(b"'t"), CANNOT);
            }
            if (previous & NEGATION != 0) & (nth == 1) && &text[start..end] == b"ok" {
                marks |= FAIL | LABEL;
                families = 0;
            }
            if matches!(after, b':' | b'(') {
                marks |= location(text, start, end);
            }
            is_denied = previous & NEGATION != 0;
            previous = families;
        }
        marks |= signals.marks;
        if marks & PASSED != 0 && marks & TALLY == 0 && (marks & REPORTED == 0 || marks & SHOUTED == 0) {
            // What follows the verdict is the name of a test, whatever it says.
            marks &= !(LABEL | REPORTED);
        }
        marks |= when(previous & PASS != 0 && marks & (TALLY | CROSS | NUMBERED) == 0 && !is_denied, PASSED);
        signals.marks = marks;
        signals.words = words.count as u8;
        signals.shape = (scatter(shape) >> 32) as u32;
        signals.form = (scatter(form) >> 32) as u32;
        signals.opening = (scatter(first ^ u64::from(signals.indent) << 56) >> 32) as u32;
        signals.closing = (scatter(last) >> 32) as u32;
    }
}

fn when(condition: bool, marks: Marks) -> Marks {
    Marks::from(condition) * marks
}

/// Bytes that make a word beside them part of a name or a path.
static JOINS: [bool; 256] = {
    let (mut joins, mut byte) = ([false; 256], 0);
    while byte < 256 {
        joins[byte] = matches!(byte as u8, b'_' | b'/' | b'\\' | b'-') || (byte as u8).is_ascii_alphanumeric();
        byte += 1;
    }
    joins
};

/// The runs of letters in a line, split also where camel case starts a new word.
struct Words {
    /// The text, then spaces, so that any offset of one byte can start a read of eight.
    padded: [u8; 264],
    starts: [u8; 256],
    ends: [u8; 256],
    count: usize,
}

impl Words {
    /// There is no branch on the text here: mispredicted word ends would cost more than all else in a view.
    fn of(text: &[u8]) -> Self {
        let mut words = Self { padded: [b' '; _], starts: [0; _], ends: [0; _], count: 0 };
        words.padded[..text.len()].copy_from_slice(text);
        let case = |byte: u8| usize::from(CASES[usize::from(byte)]);
        let (mut started, mut ended, mut window) = (0u8, 0u8, case(words.padded[0]));
        for (at, &next) in words.padded[1..text.len() + 2].iter().enumerate() {
            window = (window << 2 | case(next)) & 63;
            words.starts[usize::from(started)] = at as u8;
            words.ends[usize::from(ended)] = at as u8;
            started = started.wrapping_add(EDGES[window].0);
            ended = ended.wrapping_add(EDGES[window].1);
        }
        words.count = usize::from(ended);
        words
    }

    fn spans(&self) -> impl Iterator<Item = (usize, usize)> {
        self.starts.iter().zip(&self.ends).take(self.count).map(|(&start, &end)| (start.into(), end.into()))
    }

    /// A space outside the text.
    fn byte(&self, at: usize) -> u8 {
        self.padded[at & 255]
    }

    fn key(&self, start: usize, end: usize) -> u64 {
        words::key(std::array::from_fn(|nth| self.padded[(start & 255) + nth]), end - start)
    }
}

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
        edges[window] = ((hump || before == 0 && this != 0) as u8, (hump || before != 0 && this == 0) as u8);
        window += 1;
    }
    edges
};

/// What a word of failure, of exit or of place means where it stands.
fn in_context(families: Marks, text: &[u8], start: usize, end: usize, nth: usize, in_name: bool) -> Marks {
    let (before, word, after) = (&text[..start], &text[start..end], &text[end..]);
    if families & PLACE != 0 {
        return when(matches!(after, [b' ' | b':', b'0'..=b'9', ..] | [b':', b' ', b'0'..=b'9', ..]), PLACE | LOCATION);
    }
    if families & EXIT != 0 {
        let plain = word.eq_ignore_ascii_case(b"status");
        return when(!plain, when(!in_name, EXIT) | exit_status(after) | when(before.ends_with(b"\" "), STEP));
    }
    let reported = || when(!before.contains(&b'"') && !before.contains(&b'\''), REPORTED);
    let ends_name =
        before.last().is_some_and(u8::is_ascii_alphabetic) && matches!(word, b"Error" | b"Exception" | b"Failure");
    if ends_name && matches!(after, [] | [b':', b' ', ..] | [b':'] | [b' ' | b')' | b']', ..]) {
        return EXCEPTION
            | when(matches!(after, [] | [b':', ..] | [b')', ..]), LABEL)
            | when(after.starts_with(b": "), reported());
    }
    let shouted = word[1].is_ascii_uppercase();
    let labels = matches!(after, [b':'] | [b':', b' ', ..] | [b'[' | b']' | b'!', ..]);
    let qualified = matches!(before, [.., b'.'] if !shouted) || after.starts_with(b"::") || after.starts_with(b"(");
    if (in_name || qualified) && !(shouted && labels) {
        return MENTION;
    }
    let tally = match (count_before(before), count_after(after)) {
        (Some(0), _) | (None, Some(0)) => return NONE_FAILED,
        (None, None) => 0,
        _ => TALLY,
    };
    let is_level = before.ends_with(b"level=") || before.ends_with(b"\":\"") || before.ends_with(b"\": \"");
    if matches!(after, [b'"', b':', ..])
        && matches!(after[2..].trim_ascii_start(), [b'n' | b'f' | b'0', ..] | [b'"', b'"', ..] | [b'[', b']', ..])
    {
        return NONE_FAILED;
    }
    let coded = matches!(after, [b' ', b'A'..=b'Z', ..]) && after.iter().take(4 + 1).any(u8::is_ascii_digit);
    let follows_place = before.ends_with(b": ") || before.ends_with(b"  ") && after.starts_with(b"  ");
    let printed = when(shouted || labels || coded, reported()) | when(is_level, REPORTED);
    families
        | tally
        | printed
        | when(shouted, SHOUTED)
        | when(labels || coded || follows_place || is_level || nth == 0, LABEL)
}

/// The count in "3 failed", "3 tests failed" or "no errors".
fn count_before(before: &[u8]) -> Option<u8> {
    let mut words = before.strip_suffix(b" ")?.rsplit(|byte| b" ([,".contains(byte));
    let word = words.next()?;
    let counted = [&b"test"[..], b"tests", b"specs", b"checks", b"unexpected"].contains(&word);
    match if counted { words.next()? } else { word } {
        b"0" | b"no" | b"No" | b"without" | b"zero" => Some(0),
        word => (!word.is_empty() && word.iter().all(u8::is_ascii_digit)).then_some(1),
    }
}

/// The count in "Failures: 2," or "errors=0".
fn count_after(after: &[u8]) -> Option<u8> {
    let number = after.strip_prefix(b":").or(after.strip_prefix(b"="))?.trim_ascii_start();
    match number.split_at(digits(number)) {
        ([], _) => None,
        (b"0", [] | [b',' | b' ' | b')' | b';', ..]) => Some(0),
        (_, [] | [b',' | b')' | b';', ..]) => Some(1),
        _ => None,
    }
}

/// The verdict of the number that closely follows a word such as "exited".
fn exit_status(after: &[u8]) -> Marks {
    const WITHIN: usize = " with non-zero exit status ".len();
    match after.iter().take(WITHIN).position(u8::is_ascii_digit) {
        Some(at) if at > 0 && b" (=-:".contains(&after[at - 1]) && digits(&after[at..]) <= 3 => {
            let is_http = digits(&after[at..]) == 3 && after[at] > b'1' && !after[at..].starts_with(b"25");
            when(!is_http, if after[at] == b'0' { GOOD_EXIT } else { BAD_EXIT })
        }
        _ => 0,
    }
}

/// Whether the word at `start..end`, which a colon or a bracket follows, ends a file's name before a line number.
fn location(text: &[u8], start: usize, end: usize) -> Marks {
    let after = &text[end + 1..];
    if after.starts_with(b"//") {
        return URL;
    }
    let number = after.strip_prefix(b"[").unwrap_or(after);
    let length = digits(number);
    let is_version = matches!(number[length..], [b'.', b'0'..=b'9', ..] | [b'/', ..]);
    if length == 0 || is_version || !(text[..start].ends_with(b".") || text[..end].ends_with(b"file")) {
        return 0;
    }
    LOCATION | when(number.len() > length + 8 && !text[..start].contains(&b' '), DIAGNOSTIC)
}

fn digits(text: &[u8]) -> usize {
    text.iter().take_while(|byte| byte.is_ascii_digit()).count()
}

/// The marks that come from how a trimmed line opens and closes.
fn punctuation(text: &[u8], indented: bool) -> Marks {
    let opening = match text {
        [b'$', b' ', ..] if !indented => COMMAND,
        [b'#', b'#', b'[', b'g', ..] => COMMAND,
        [b'a', b't', b' ', ..] | [b'f', b'r', b'o', b'm', b' ', ..] if indented => FRAME,
        [b'F', b'i', b'l', b'e', b' ', b'"', ..] => FRAME,
        [b'#', b'0'..=b'9', ..] if text.contains_str(" 0x") || text.contains_str("): ") => FRAME,
        [b'/', b'/' | b'*', ..] | [b'<', .., b'>'] => CODE,
        [b'E', b' ', b' ', ..] => CROSS,
        [b'!', b' ', ..] | [b'!', b'!', ..] | [b'*', b'*', b' ', b'(', ..] => CROSS,
        [a @ (b'-' | b'=' | b'_' | b'*' | b'#'), b, c, d, ..] if [b, c, d] == [a; 3] => RULE,
        [b'-', b'-', b' ', ..] => 0,
        [b'+' | b'-', ..] | [b'@', b'@', ..] => DIFF,
        [b'^' | b'~' | b'|', ..] | [b'>', b' ', b' ' | b'0'..=b'9', ..] => EXCERPT,
        [b'0'..=b'9', ..] => match text[digits(text)..] {
            [b')'] | [b')', b' ', ..] => NUMBERED,
            [b' ', b'|', ..] | [b'|', ..] => EXCERPT,
            [b':', b' ', ..] if indented => FRAME,
            [b':', b'0'..=b'9', ..] if indented => LOCATION | DIAGNOSTIC,
            _ => 0,
        },
        _ => 0,
    };
    let closing = match text {
        [.., b':'] => INTRODUCES,
        [.., b';' | b'{' | b'}' | b',' | b'(' | b'\\'] => CODE,
        _ => 0,
    };
    let text = &text[..text.len().min(READ)];
    let mut marks = opening | closing | when(memchr::memchr3(b'\'', b'`', b'"', text).is_some(), QUOTED);
    if !text.is_ascii() {
        for sign in text.chars().take(8) {
            marks |= when("✗✘✖✕×❌●⨯💥⛔🚨".contains(sign), CROSS) | when("✓✔√✅".contains(sign), PASS | PASSED);
        }
    }
    marks
}

/// Skips a date or a time of day at the start of a line, bare or in brackets, and the one space after it.
pub fn without_timestamp(line: &[u8]) -> &[u8] {
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    let stamp = line.strip_prefix(b"[").unwrap_or(line);
    let date = match stamp {
        [b'1' | b'2', _, _, b'0'..=b'9', b'-' | b'/', _, _, b'-' | b'/', _, _, b'T' | b' ', ..] => 11,
        _ => 0,
    };
    let [b'0'..=b'2', b'0'..=b'9', b':', _, _, b':', rest @ ..] = &stamp[date..] else { return line };
    let length = rest.iter().take_while(|byte| matches!(byte, b'0'..=b'9' | b'+'..=b'.' | b':' | b'Z' | b']')).count();
    rest[length..].strip_prefix(b" ").unwrap_or(&rest[length..])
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
    } else if has(WARNING | SKIP | CHATTER | CODE) && !(has(FAILURE) && has(LABEL | SHOUTED | TALLY)) {
        0.3
    } else {
        1.0
    };
    (said + placed).min(1.0) * doubt
}
