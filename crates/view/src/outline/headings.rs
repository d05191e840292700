//! Finds the heading of each line, from indentation, blank lines, titles and repetition.

use bstr::ByteSlice;

use super::entries::Entry;
use super::gather::Row;
use crate::log::signals::marks::{CODE, COMMAND, EXCERPT, INTRODUCES};
use crate::log::signals::Signals;

/// The first line of a longer paragraph is its heading only if it looks like one.
const MAX_PARAGRAPH_LINES: usize = 30;

/// Words that may stand before the keyword of a definition.
const MODIFIERS: [&str; 14] = [
    "pub", "pub(crate)", "pub(super)", "export", "default", "async", "unsafe", "abstract", "final",
    "static", "declare", "data", "sealed", "override",
];

/// Words that open a definition in the common programming languages.
const FUNCTION_KEYWORDS: [&str; 6] = ["def", "defp", "fn", "fun", "func", "function"];
const KEYWORDS: [&str; 16] = [
    "defmodule", "class", "struct", "enum", "trait", "impl", "interface", "type", "module", "mod",
    "namespace", "package", "public", "private", "protected", "CREATE",
];

/// Words that open a definition only at the margin.
const MARGIN_KEYWORDS: [&str; 4] = ["const", "var", "let", "#define"];

/// What a line is for in the outline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Plain,
    /// The heading of a section, whatever the margins in it are.
    Title,
    /// A row of dashes or the like.
    Rule,
    /// A line that opens with `# `, which is a title if it stands alone.
    Hash,
    /// A comment or an attribute, which heads nothing.
    Comment,
    /// The definition of a function, whose body has no headings.
    Function,
    /// Any other definition.
    Definition,
    /// A line that opens with a closing bracket.
    Closer,
    /// An item of a list, such as `- image: shop`.
    Item,
    /// A field that names its parent, such as `name: shop`.
    Name,
    /// A line that a search matched.
    Hit,
}

impl Role {
    pub fn is_definition(self) -> bool {
        matches!(self, Role::Function | Role::Definition)
    }
}

/// An entry's place in the outline.
#[derive(Clone, Copy, Debug, Default)]
pub struct Node {
    pub role: Role,
    /// The column at which the text starts, after any sign of a list.
    pub column: u16,
    /// The entry that this one stands under.
    pub parent: Option<u32>,
    /// The entry further down that gives this one's name.
    pub name: Option<u32>,
    /// The first later entry that does not stand under this one.
    pub end: u32,
}

impl Node {
    /// Reads what a line says by itself. `text` is trimmed, and is not empty.
    pub fn of(text: &[u8], signals: &Signals) -> Node {
        let mut column = u16::from(signals.indent);
        let signs = text.iter().take_while(|it| b"-+~/".contains(it)).count();
        let is_item = text[0] != b'/'
            && (signs == 1 || text.starts_with(b"-/+") || text.starts_with(b"+/-"))
            && text.get(signs) == Some(&b' ');
        let role = if is_item {
            column += (text.len() - text[signs..].trim_ascii_start().len()).min(255) as u16;
            Role::Item
        } else if signals.marks & COMMAND != 0 {
            Role::Title
        } else {
            role_of(text, column == 0)
        };
        Node {
            role,
            column,
            ..Node::default()
        }
    }
}

fn role_of(text: &[u8], is_at_margin: bool) -> Role {
    let is_ruled = match text {
        [sign @ (b'=' | b'-' | b'_' | b'*' | b'#' | b'~'), b, c, ..] => [b, c] == [sign; 2],
        [b'+' | b'|', b'-' | b'=', b'-' | b'=', b'-' | b'=', ..] => !text.contains(&b' '),
        // The same box-drawing character twice.
        [0xe2, b, c, 0xe2, e, f, ..] => (b, c) == (e, f),
        _ => false,
    };
    match text {
        _ if is_ruled && !text.iter().any(u8::is_ascii_alphanumeric) => Role::Rule,
        _ if is_ruled && is_at_margin => Role::Title,
        [b'#', b'#', b' ', ..] | [b'=', b'=', b'>' | b' ', ..] if is_at_margin => Role::Title,
        [b'd', b'i', b'f', b'f', b' ', b'-', ..] if is_at_margin => Role::Title,
        [b'#', b' ', ..] if is_at_margin => Role::Hash,
        [b'/', b'/' | b'*', ..] | [b'*', b' ' | b'/', ..] | [b'@', ..] | [b'#', b'[', ..] => {
            Role::Comment
        }
        [b')' | b']' | b'}', ..] => Role::Closer,
        _ if is_name(text) => Role::Name,
        [b'a'..=b'z' | b'C' | b'#', ..] => definition_role(text, is_at_margin),
        _ => Role::Plain,
    }
}

fn is_name(text: &[u8]) -> bool {
    let text = match text {
        [b'"' | b'<', rest @ ..] => rest,
        _ => text,
    };
    let length = text.iter().take_while(|it| it.is_ascii_alphabetic()).count();
    let (key, rest) = text.split_at(length);
    let is_naming = [&b"name"[..], b"id", b"title"]
        .iter()
        .any(|name| key.eq_ignore_ascii_case(name));
    (is_naming || key.ends_with(b"Id"))
        && matches!(rest.trim_ascii_start(), [b':' | b'=' | b'>' | b'"', _, ..])
}

fn definition_role(text: &[u8], is_at_margin: bool) -> Role {
    let is_among = |words: &[&str], word: &[u8]| words.iter().any(|it| it.as_bytes() == word);
    let mut rest = text;
    while let Some(space) = rest.iter().take(12).position(|it| b" <".contains(it)) {
        let word = &rest[..space];
        rest = &rest[space + 1..];
        let is_function = is_among(&FUNCTION_KEYWORDS, word);
        let is_constant = is_at_margin && is_among(&MARGIN_KEYWORDS, word);
        if is_function || is_constant || is_among(&KEYWORDS, word) {
            // A sentence can start with such a word too, but it goes on in plain words.
            let plain_words = rest
                .split_str(" ")
                .take_while(|word| word.iter().all(u8::is_ascii_lowercase));
            if rest.starts_with(b"=") || plain_words.count() >= 3 {
                break;
            }
            return if is_function { Role::Function } else { Role::Definition };
        }
        if !is_among(&MODIFIERS, word) {
            break;
        }
    }
    Role::Plain
}

/// How far in a line stands. A line is under the nearest earlier line of a lower level.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Title,
    At(u16, Rank),
    /// Quoted source, whose margin says nothing about the outline.
    Excerpt,
}

/// The order of lines that start in the same column.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Item,
    Heading,
    Body,
}

/// Sets the parent, the name and the end of each entry.
pub fn link(entries: &mut [Entry], rows: &[Row], is_xml: bool) {
    let mut open: Vec<(Level, usize)> = Vec::new();
    for at in 0..entries.len() {
        let mut level = Level::At(entries[at].node.column, Rank::Body);
        let mut closes = level;
        if !is_xml {
            if is_title(entries, at) {
                entries[at].node.role = Role::Title;
            }
            Levels { closes, level } = Levels::of(entries, at);
            // Nobody knows which headings lie in a part that was not read.
            if at > 0 && !are_adjacent(rows, &entries[at - 1], &entries[at]) {
                closes = Level::Title;
            }
        }
        while let Some((_, ended)) = open.pop_if(|(level, _)| *level >= closes) {
            entries[ended].node.end = at as u32;
        }

        entries[at].node.parent = open.last().map(|&(_, parent)| parent as u32);
        if entries[at].node.role == Role::Name {
            give_name(entries, &open, at);
        }
        open.push((level, at));
    }
    for (_, ended) in open {
        entries[ended].node.end = entries.len() as u32;
    }
}

fn are_adjacent(rows: &[Row], one: &Entry, next: &Entry) -> bool {
    let between = &rows[one.line as usize..=next.line as usize];
    between.is_sorted_by(|row, next| row.span.end == next.span.start)
}

fn starts_paragraph(entries: &[Entry], at: usize) -> bool {
    at == 0 || entries[at].after_blank || entries[at - 1].node.role == Role::Rule
}

/// Whether the line is underlined, as a table's header is, or is a `# ` line that stands alone.
fn is_title(entries: &[Entry], at: usize) -> bool {
    let Some(next) = entries.get(at + 1) else {
        return false;
    };
    let role = entries[at].node.role;
    let is_underlined = next.node.role == Role::Rule && !next.after_blank && role != Role::Rule;
    starts_paragraph(entries, at) && (is_underlined || role == Role::Hash && next.after_blank)
}

struct Levels {
    /// The entry ends the open entries of this level and above.
    closes: Level,
    level: Level,
}

impl Levels {
    fn of(entries: &[Entry], at: usize) -> Levels {
        let entry = &entries[at];
        let level = |rank| Level::At(entry.node.column, rank);
        let next = entries.get(at + 1).filter(|next| !next.after_blank);
        let introduces = entry.has(INTRODUCES)
            && !entry.has(CODE)
            && next.is_some_and(|next| next.node.column == entry.node.column);
        let (closes, level) = match entry.node.role {
            Role::Title => (Level::Title, Level::Title),
            Role::Item => (level(Rank::Item), level(Rank::Item)),
            Role::Definition | Role::Function => (level(Rank::Item), level(Rank::Body)),
            Role::Rule => (Level::Excerpt, Level::Excerpt),
            _ if entry.has(EXCERPT) && !entry.after_blank => (Level::Excerpt, Level::Excerpt),
            _ if !starts_paragraph(entries, at) && !introduces => {
                (level(Rank::Body), level(Rank::Body))
            }
            _ if heads_paragraph(entries, at) => (level(Rank::Heading), level(Rank::Heading)),
            _ => (level(Rank::Heading), level(Rank::Body)),
        };
        Levels { closes, level }
    }
}

/// Whether the first line of a paragraph names the lines after it.
fn heads_paragraph(entries: &[Entry], at: usize) -> bool {
    let entry = &entries[at];
    let is_short = (at + 1..at + MAX_PARAGRAPH_LINES)
        .any(|later| later == entries.len() || starts_paragraph(entries, later));
    let is_unlike_next = entries
        .get(at + 1)
        .is_some_and(|next| next.pattern.first != entry.pattern.first);
    match entry.node.role {
        Role::Comment => false,
        Role::Name => true,
        _ => entry.has(INTRODUCES) || is_unlike_next && (is_short || entry.pattern.others >= 2),
    }
}

/// Gives the name at `at` to its parent, and to a record whose direct field that parent is.
fn give_name(entries: &mut [Entry], open: &[(Level, usize)], at: usize) {
    let named = match open {
        [
            ..,
            (Level::At(_, Rank::Item | Rank::Heading), _),
            (Level::At(_, Rank::Body), _),
        ] => &open[open.len() - 2..],
        [.., (Level::At(..), _)] => &open[open.len() - 1..],
        _ => return,
    };
    for &(_, owner) in named {
        let node = &mut entries[owner].node;
        if !node.role.is_definition() && node.role != Role::Name {
            node.name.get_or_insert(at as u32);
        }
    }
}
