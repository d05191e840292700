//! Writes the part of a value that is shown, and the notes on what is not.

use std::ops::Range;

use super::document::{Member, Node, Shape};
use super::string::escape;
use crate::route::{digits, note};
use crate::text::clean::whole_characters;

/// The most that a note takes besides its pointer, its counts and its list of items.
const NOTE_WORDS: usize = 44;

/// What emptied values add to a note.
const EMPTIED_WORDS: usize = 26;

/// Some of a value. Its text is valid JSON if the original is.
#[derive(Default)]
pub(super) struct Excerpt {
    pub text: String,
    pub notes: String,
    /// Bytes cut that `notes` does not count. The note of an enclosing value must count them.
    pub unnoted: u64,
    /// All the bytes cut.
    pub cut: u64,
    pub next: Option<Next>,
    pub lossy: bool,
    pub shown: Vec<Range<u64>>,
}

/// A cut that the reader may want to read next. Of two, the greater is the more likely.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Next {
    /// Whether the cut lies in a value that reports a failure.
    pub is_failure: bool,
    bytes: u64,
    pub pointer: String,
}

impl Next {
    fn new(bytes: u64, pointer: String) -> Next {
        Next {
            is_failure: false,
            bytes,
            pointer,
        }
    }
}

impl Excerpt {
    pub fn whole(node: &Node, text: &[u8]) -> Excerpt {
        Excerpt {
            text: printable(text),
            lossy: str::from_utf8(text).is_err(),
            shown: vec![node.span.clone()],
            ..Excerpt::default()
        }
    }

    /// An empty value in the place of `node`, so that its key can be shown.
    pub fn emptied(node: &Node) -> Option<Excerpt> {
        let text = match node.shape {
            Shape::Object => "{}",
            Shape::Array => "[]",
            Shape::String => "\"\"",
            Shape::Atom => return None,
        };
        Some(Excerpt {
            text: text.to_owned(),
            unnoted: node.size(),
            cut: node.size(),
            ..Excerpt::default()
        })
    }

    /// An empty string in the place of one whose text is shown after the document.
    pub fn shown_apart(node: &Node) -> Excerpt {
        let opening_quote = node.span.start..node.span.start + 1;
        Excerpt {
            text: "\"\"".to_owned(),
            shown: vec![opening_quote],
            ..Excerpt::default()
        }
    }

    /// The start of a string within `room`. `start` is at least that much of the string, from its
    /// opening quote on.
    pub fn of_string(node: &Node, pointer: &str, start: &[u8], room: usize) -> Option<Excerpt> {
        let note_for = |cut: u64| {
            let size = node.size() - 2;
            note(format_args!(
                "{}: last {cut} of {size} bytes cut",
                spelled(pointer)
            ))
        };
        let text_room = room.checked_sub(note_for(node.size()).len() + 1)?;
        let mut max_length = text_room.min(start.len().saturating_sub(1));
        loop {
            let length = whole_characters(&start[..whole_escapes(start, max_length)]);
            if length == 0 {
                return None;
            }
            let cut = node.size() - 1 - length as u64;
            let shown = Node {
                span: node.span.start..node.span.start + length as u64,
                ..node.clone()
            };
            let excerpt = Excerpt {
                notes: note_for(cut),
                cut,
                next: Some(Next::new(cut, pointer.to_owned())),
                ..Excerpt::whole(&shown, &[&start[..length], b"\""].concat())
            };
            if excerpt.cost() <= room {
                return Some(excerpt);
            }
            // Invalid bytes have grown into U+FFFD.
            max_length = max_length * room / excerpt.cost();
        }
    }

    pub fn cost(&self) -> usize {
        self.text.len() + self.notes.len()
    }

    pub fn is_emptied(&self) -> bool {
        self.shown.is_empty()
    }

    fn append(&mut self, value: Excerpt) {
        self.text += &value.text;
        self.notes += &value.notes;
        self.unnoted += value.unnoted;
        self.cut += value.cut;
        self.next = self.next.take().max(value.next);
        self.lossy |= value.lossy;
        self.shown.extend(value.shown);
    }
}

/// JSON's text with a carriage return escaped, since a bare one would hide the start of the line.
fn printable(text: &[u8]) -> String {
    String::from_utf8_lossy(text).replace('\r', "\\r")
}

/// The longest prefix of at most `max_length` bytes that does not end inside an escape.
fn whole_escapes(raw: &[u8], max_length: usize) -> usize {
    let mut end = 0;
    while let Some(distance) = memchr::memchr(b'\\', &raw[end..max_length]) {
        let start = end + distance;
        end = start + escape(&raw[start..]).0;
        if end > max_length {
            return start;
        }
    }
    max_length
}

/// An array or an object that is being filled, and never outgrows its room.
pub(super) struct Container<'a> {
    node: &'a Node,
    pointer: &'a str,
    count: u64,
    /// Whether the enclosing value's note counts this one's cuts.
    is_quiet: bool,
    /// The members are in the order of the original.
    shown: Vec<(&'a Member, Excerpt)>,
    left: usize,
}

impl<'a> Container<'a> {
    /// Returns `None` if `room` cannot hold the brackets and the note.
    pub fn new(
        node: &'a Node,
        pointer: &'a str,
        count: u64,
        is_quiet: bool,
        room: usize,
    ) -> Option<Container<'a>> {
        let mut note_bytes = 0;
        if !is_quiet {
            let counts = digits(node.size()) + 2 * digits(count);
            note_bytes = spelled(pointer).len() + NOTE_WORDS + counts;
        }
        if node.is_root_object() {
            note_bytes += EMPTIED_WORDS + digits(count);
        }
        Some(Container {
            node,
            pointer,
            count,
            is_quiet,
            shown: Vec::new(),
            left: room.checked_sub(2 + note_bytes)?,
        })
    }

    pub fn left(&self) -> usize {
        self.left
    }

    /// What is shown of `member`, which may be an emptied value.
    pub fn get(&self, member: &Member) -> Option<&Excerpt> {
        Some(&self.shown[self.slot(member).ok()?].1)
    }

    /// Whether `member` is there with more than an emptied value.
    pub fn shows(&self, member: &Member) -> bool {
        self.get(member).is_some_and(|value| !value.is_emptied())
    }

    /// The room for the value of `member`, if it may take `allowance` more than it has.
    pub fn room_for(&self, member: &Member, allowance: usize) -> usize {
        let allowance = allowance.min(self.left);
        match self.slot(member) {
            Ok(at) => allowance + self.shown[at].1.cost(),
            Err(at) => allowance.saturating_sub(self.entry_cost(member, at)),
        }
    }

    /// Adds or replaces the value of `member`, if it fits.
    pub fn put(&mut self, member: &'a Member, value: Excerpt) -> bool {
        let Some(left) = self.room_for(member, self.left).checked_sub(value.cost()) else {
            return false;
        };
        self.left = left;
        match self.slot(member) {
            Ok(at) => self.shown[at].1 = value,
            Err(at) => self.shown.insert(at, (member, value)),
        }
        true
    }

    /// Writes the container. The ready call of a list reads about `page_bytes` of it.
    pub fn finish(self, page_bytes: u64) -> Excerpt {
        let mut all = Excerpt::default();
        if self.missing() > 0 {
            let sizes = self.shown.iter().map(|(it, _)| it.span.end - it.span.start);
            all.unnoted = self.node.size() - sizes.sum::<u64>();
            all.cut = all.unnoted;
        }
        let what_is_cut = self.describe_cut();
        let next_pointer = self.next_pointer(page_bytes);

        let is_array = self.node.shape == Shape::Array;
        all.text.push(if is_array { '[' } else { '{' });
        for (index, (member, value)) in self.shown.into_iter().enumerate() {
            if index > 0 {
                all.text.push(',');
            }
            if let Some(key) = &member.key {
                all.lossy |= str::from_utf8(key).is_err();
                all.text.extend([&printable(key), ":"]);
                all.shown.push(member.span.start..member.value.span.start);
            }
            all.append(value);
        }
        all.text.push(if is_array { ']' } else { '}' });

        if all.unnoted > 0 && !self.is_quiet {
            let bytes = std::mem::take(&mut all.unnoted);
            let words = format!("{}: {bytes} bytes cut{what_is_cut}", spelled(self.pointer));
            all.notes.insert_str(0, &note(words));
            all.next = all.next.max(Some(Next::new(bytes, next_pointer)));
        }
        all
    }

    fn missing(&self) -> u64 {
        self.count - self.shown.len() as u64
    }

    /// The words of the note that follow its count of bytes.
    fn describe_cut(&self) -> String {
        let is_array = self.node.shape == Shape::Array;
        let mut words = String::new();
        if self.missing() > 0 {
            let unit = if is_array { "items" } else { "keys" };
            words += &format!(", {} of {} {unit}", self.missing(), self.count);
        }
        let is_emptied = |value: &Excerpt| value.is_emptied() && value.unnoted > 0;
        let emptied = self.shown.iter().filter(|(_, it)| is_emptied(it)).count();
        if emptied > 0 {
            words += &format!(", {emptied} values shown as empty");
        }
        if is_array && self.missing() > 0 && !self.shown.is_empty() {
            words += &format!("; shown: {}", self.runs());
        }
        words
    }

    /// For a list, the items from the first missing one on that fill a page.
    fn next_pointer(&self, page_bytes: u64) -> String {
        if self.node.shape != Shape::Array || self.missing() == 0 {
            return self.pointer.to_owned();
        }
        let indices = self.shown.iter().map(|(member, _)| member.index);
        let first = indices
            .zip(0..)
            .take_while(|(index, nth)| index == nth)
            .count() as u64;
        let item_bytes = self.node.size().div_ceil(self.count);
        let items = (page_bytes * 7 / 8 / item_bytes).clamp(1, self.count - first);
        match items {
            1 => format!("{}/{first}", self.pointer),
            _ => format!("{}/{first}-{}", self.pointer, first + items - 1),
        }
    }

    fn slot(&self, member: &Member) -> Result<usize, usize> {
        self.shown
            .binary_search_by_key(&member.index, |(shown, _)| shown.index)
    }

    /// The comma, and the key or the item's place in the note's list.
    fn entry_cost(&self, member: &Member, at: usize) -> usize {
        let continues_run = at >= 2 && self.shown[at - 2].0.index + 2 == member.index;
        1 + match &member.key {
            Some(key) => printable(key).len() + 1,
            None if continues_run => digits(member.index) - digits(member.index - 1),
            None => digits(member.index) + 2,
        }
    }

    /// The indices shown, as in `0-4, 17`.
    fn runs(&self) -> String {
        let runs = self
            .shown
            .chunk_by(|(member, _), (next, _)| member.index + 1 == next.index)
            .map(|run| match run {
                [(first, _), .., (last, _)] => format!("{}-{}", first.index, last.index),
                _ => run[0].0.index.to_string(),
            });
        runs.collect::<Vec<_>>().join(", ")
    }
}

/// A pointer as a note spells it, which is in JSON's quotes if it could be misread.
pub(super) fn spelled(pointer: &str) -> String {
    match pointer {
        "" => "top level".to_owned(),
        _ if pointer.contains(|it: char| it.is_whitespace() || it.is_control()) => {
            serde_json::Value::from(pointer).to_string()
        }
        _ => pointer.to_owned(),
    }
}
