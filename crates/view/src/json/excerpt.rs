//! Writes the part of a value that is shown, and the notes on what is not. The text is always valid JSON.

use std::ops::Range;

use super::document::{Member, Node, Shape};
use super::string::escape;
use crate::note;
use crate::text::clean::whole_characters;

/// The most that a note takes besides its pointer and its list of items: words, and three counts.
const NOTE_WORDS: usize = 44;

/// What an emptied value adds to a note.
const EMPTIED_WORDS: usize = 26;

/// Some of a value.
#[derive(Default)]
pub(super) struct Excerpt {
    pub text: String,
    pub notes: String,
    /// Bytes cut that `notes` does not tell of. The note of an enclosing value must.
    pub untold: u64,
    /// All the bytes cut.
    pub cut: u64,
    /// The most bytes cut at one pointer, and the first thing to read there.
    pub widest: Option<(u64, String)>,
    pub lossy: bool,
    pub shown: Vec<Range<u64>>,
}

impl Excerpt {
    pub fn whole(node: &Node, text: &[u8]) -> Excerpt {
        let lossy = str::from_utf8(text).is_err();
        Excerpt {
            text: String::from_utf8_lossy(text).into_owned(),
            lossy,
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
            untold: node.size(),
            cut: node.size(),
            ..Excerpt::default()
        })
    }

    /// The start of a string within `room`. `start` is at least that much of it, from its opening quote.
    pub fn of_string(node: &Node, pointer: &str, start: &[u8], room: usize) -> Option<Excerpt> {
        let note_for = |cut: u64| {
            note(format_args!(
                "{}: last {cut} of {} bytes cut",
                spelled(pointer),
                node.size() - 2
            ))
        };
        let mut most = room
            .checked_sub(note_for(node.size()).len() + 1)?
            .min(start.len().saturating_sub(1));
        loop {
            let mut end = 0;
            while end < most {
                let length = if start[end] == b'\\' {
                    escape(&start[end..]).0
                } else {
                    1
                };
                if end + length > most {
                    break;
                }
                end += length;
            }
            let text = start
                .get(..whole_characters(&start[..end]))
                .filter(|text| !text.is_empty())?;
            let cut = node.size() - 1 - text.len() as u64;
            let shown = Node {
                span: node.span.start..node.span.start + text.len() as u64,
                ..node.clone()
            };
            let whole = Excerpt::whole(&shown, &[text, b"\""].concat());
            let excerpt = Excerpt {
                notes: note_for(cut),
                cut,
                widest: Some((cut, pointer.to_owned())),
                ..whole
            };
            if excerpt.cost() <= room {
                return Some(excerpt);
            }
            // Invalid bytes have grown.
            most = most * room / excerpt.cost();
        }
    }

    pub fn cost(&self) -> usize {
        self.text.len() + self.notes.len()
    }

    pub fn is_emptied(&self) -> bool {
        self.shown.is_empty()
    }
}

/// An array or an object that is being filled, and never outgrows its room.
pub(super) struct Container<'a> {
    node: &'a Node,
    pointer: &'a str,
    count: u64,
    /// Whether the enclosing value's note tells of this one's cuts.
    is_quiet: bool,
    /// In order.
    shown: Vec<(&'a Member, Excerpt)>,
    left: usize,
}

impl<'a> Container<'a> {
    /// `None` if `room` cannot hold the brackets and the note.
    pub fn new(
        node: &'a Node,
        pointer: &'a str,
        count: u64,
        is_quiet: bool,
        room: usize,
    ) -> Option<Container<'a>> {
        let counts = digits(node.size()) + 2 * digits(count);
        let emptied = if pointer.is_empty() && node.shape == Shape::Object {
            EMPTIED_WORDS + digits(count)
        } else {
            0
        };
        let note = if is_quiet {
            0
        } else {
            spelled(pointer).len() + NOTE_WORDS + counts + emptied
        };
        Some(Container {
            node,
            pointer,
            count,
            is_quiet,
            shown: Vec::new(),
            left: room.checked_sub(2 + note)?,
        })
    }

    pub fn left(&self) -> usize {
        self.left
    }

    /// Whether `member` is there with more than an emptied value.
    pub fn shows(&self, member: &Member) -> bool {
        self.slot(member)
            .is_ok_and(|at| !self.shown[at].1.is_emptied())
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

    pub fn finish(self) -> Excerpt {
        let (open, close, unit) = if self.node.shape == Shape::Array {
            ("[", "]", "items")
        } else {
            ("{", "}", "keys")
        };
        let missing = self.count - self.shown.len() as u64;
        let mut all = Excerpt {
            text: open.to_owned(),
            ..Excerpt::default()
        };
        if missing > 0 {
            all.untold = self.node.size()
                - self
                    .shown
                    .iter()
                    .map(|(it, _)| it.span.end - it.span.start)
                    .sum::<u64>();
        }
        all.cut = all.untold;
        let (mut emptied, runs) = (0, self.runs());
        let next = (0..)
            .zip(&self.shown)
            .take_while(|(index, (member, _))| *index == member.index)
            .count();
        for (nth, (member, value)) in self.shown.into_iter().enumerate() {
            all.text += if nth > 0 { "," } else { "" };
            if let Some(key) = &member.key {
                all.lossy |= str::from_utf8(key).is_err();
                all.text.extend([&String::from_utf8_lossy(key), ":"]);
                all.shown.push(member.span.start..member.value.span.start);
            }
            emptied += u64::from(value.is_emptied() && value.untold > 0);
            all.text += &value.text;
            all.notes += &value.notes;
            all.untold += value.untold;
            all.cut += value.cut;
            all.widest = all.widest.max(value.widest);
            all.lossy |= value.lossy;
            all.shown.extend(value.shown);
        }
        all.text += close;
        if all.untold > 0 && !self.is_quiet {
            let mut words = format!("{}: {} bytes cut", spelled(self.pointer), all.untold);
            words.extend((missing > 0).then(|| format!(", {missing} of {} {unit}", self.count)));
            words.extend((emptied > 0).then(|| format!(", {emptied} values shown as empty")));
            let is_list = self.node.shape == Shape::Array && missing > 0;
            words.extend((is_list && !runs.is_empty()).then(|| format!("; shown: {runs}")));
            all.notes.insert_str(0, &note(words));
            let to_read = if is_list {
                format!("{}/{next}", self.pointer)
            } else {
                self.pointer.to_owned()
            };
            all.widest = all
                .widest
                .max(Some((std::mem::take(&mut all.untold), to_read)));
        }
        all
    }

    fn slot(&self, member: &Member) -> Result<usize, usize> {
        self.shown
            .binary_search_by_key(&member.index, |(shown, _)| shown.index)
    }

    /// The comma, and the key or the item's place in the note's list.
    fn entry_cost(&self, member: &Member, at: usize) -> usize {
        let continues_run = at >= 2 && self.shown[at - 2].0.index + 2 == member.index;
        1 + match &member.key {
            Some(key) => String::from_utf8_lossy(key).len() + 1,
            None if continues_run => digits(member.index) - digits(member.index - 1),
            None => digits(member.index) + 2,
        }
    }

    /// The indices shown, as in `0-4, 17`.
    fn runs(&self) -> String {
        let runs = self
            .shown
            .chunk_by(|(a, _), (b, _)| a.index + 1 == b.index)
            .map(|run| match run {
                [(first, _), .., (last, _)] => format!("{}-{}", first.index, last.index),
                _ => run[0].0.index.to_string(),
            });
        runs.collect::<Vec<_>>().join(", ")
    }
}

/// A pointer as a note spells it: in JSON's quotes if it could be misread.
fn spelled(pointer: &str) -> String {
    match pointer {
        "" => "top level".to_owned(),
        _ if pointer.contains(|it: char| it.is_whitespace() || it.is_control()) => {
            serde_json::Value::from(pointer).to_string()
        }
        _ => pointer.to_owned(),
    }
}

fn digits(number: u64) -> usize {
    number.checked_ilog10().unwrap_or(0) as usize + 1
}
