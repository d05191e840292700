//! Finds the heading of each line, from indentation, blank lines, titles and repetition.

use bstr::ByteSlice;

use super::entries::Entry;
use super::gather::Row;
use super::roles::Role;
use crate::log::signals::Signals;
use crate::log::signals::marks::{CODE, COMMAND, EXCERPT, FRAME, INTRODUCES, TITLE};

/// A heading with more lines under it than this heads a section, and not a record.
pub const MAX_RECORD_LINES: usize = 40;

/// The report of a failure is a record even if it has this many lines.
const MAX_REPORT_LINES: usize = 1000;

/// A table has at least this many rows of one pattern.
const MIN_TABLE_ROWS: u32 = 8;

/// A heading's peer is looked for among this many of the innermost open entries.
const PEER_DEPTH: usize = 4;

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
    /// The entry that opens this one's record.
    pub head: u32,
}

impl Node {
    /// Reads what a line says by itself. `text` is trimmed, and is not empty.
    pub fn of(text: &[u8], signals: &Signals) -> Node {
        let mut column = u16::from(signals.indent);
        let mut role = Role::of(text, column == 0);
        let branches = tree_margin(text);
        if signals.marks & COMMAND != 0 {
            role = Role::Title;
        } else if role == Role::Item {
            let signs = text.iter().take_while(|it| b"-+~/ ".contains(it));
            column += signs.take(u8::MAX.into()).count() as u16;
        } else if branches > 0 && role != Role::Rule {
            role = Role::Item;
            column += branches;
        }
        Node {
            role,
            column,
            ..Node::default()
        }
    }
}

/// Returns the columns that the branches of a drawn tree take, also behind a level such as `[INFO]`.
fn tree_margin(text: &[u8]) -> u16 {
    let text = text.strip_prefix(b"[INFO] ").unwrap_or(text);
    if !matches!(text, [0xe2 | b'|' | b'+' | b'`' | b'\\', ..]) {
        return 0;
    }
    let is_branch = |sign: &char| matches!(sign, '─'..='╿' | '\u{a0}') || " |+`\\-".contains(*sign);
    let margin: String = text
        .chars()
        .take(u8::MAX.into())
        .take_while(is_branch)
        .collect();
    if margin.is_ascii() && !margin.ends_with("- ") {
        return 0;
    }
    margin.chars().count() as u16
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
    /// The first line of a paragraph.
    Heading,
    /// A heading inside a paragraph.
    Subheading,
    Body,
}

/// Sets the parent, the name, the end and the head of each entry.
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
            if let Some(peer) = peer_heading(entries, &open, at) {
                closes = peer;
                level = peer;
            }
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
    form_records(entries);
}

/// Returns the level of the open heading whose pattern and column the line has. The line is then
/// the next such heading, even with no blank line before it.
fn peer_heading(entries: &[Entry], open: &[(Level, usize)], at: usize) -> Option<Level> {
    let likeness = |it: &Entry| (it.pattern.first, it.signals.opening, it.has(INTRODUCES));
    let entry = &entries[at];
    let levels = [Rank::Heading, Rank::Subheading].map(|rank| Level::At(entry.node.column, rank));
    let mut nearest = open.iter().rev().take(PEER_DEPTH);
    let &(level, heading) = nearest.find(|(level, _)| levels.contains(level))?;
    let is_peer = entry.node.role == Role::Plain && likeness(entry) == likeness(&entries[heading]);
    (is_peer && !starts_paragraph(entries, at)).then_some(level)
}

/// Sets the head of each entry, which is its outermost heading that does not head a section.
fn form_records(entries: &mut [Entry]) {
    let mut record = 0..0;
    for (at, entry) in entries.iter_mut().enumerate() {
        if at == record.end {
            let is_report = entry.is_message() || entry.has(TITLE);
            let max_lines = if is_report {
                MAX_REPORT_LINES
            } else {
                MAX_RECORD_LINES
            };
            record = at..entry.node.end as usize;
            if record.len() > max_lines {
                record.end = at + 1;
            }
        }
        entry.node.head = record.start as u32;
    }
}

fn are_adjacent(rows: &[Row], one: &Entry, next: &Entry) -> bool {
    let between = &rows[one.row as usize..=next.row as usize];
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
        let both = |rank| (level(rank), level(rank));
        let is_first = starts_paragraph(entries, at);
        let next = entries.get(at + 1).filter(|next| !next.after_blank);
        let introduces = entry.has(INTRODUCES)
            && !entry.has(CODE)
            && next.is_some_and(|next| next.node.column == entry.node.column);
        let (closes, level) = match entry.node.role {
            Role::Title => (Level::Title, Level::Title),
            Role::Item => both(Rank::Item),
            Role::Definition | Role::Function => (level(Rank::Item), level(Rank::Body)),
            Role::Rule => (Level::Excerpt, Level::Excerpt),
            _ if entry.has(EXCERPT) && !entry.after_blank => (Level::Excerpt, Level::Excerpt),
            _ if is_first && heads_paragraph(entries, at) => both(Rank::Heading),
            _ if is_first => (level(Rank::Heading), level(Rank::Body)),
            _ if introduces || is_recurring_heading(entries, at) => both(Rank::Subheading),
            _ => both(Rank::Body),
        };
        Levels { closes, level }
    }
}

/// Whether the line's pattern comes again and again, each time before lines of a commoner one.
fn is_recurring_heading(entries: &[Entry], at: usize) -> bool {
    let entry = &entries[at];
    let first = entry.pattern.first as usize;
    let (Some(next), Some(after_first)) = (entries.get(at + 1), entries.get(first + 1)) else {
        return false;
    };
    let opens_items = after_first.pattern.earlier == 0
        && after_first.pattern.others > entry.pattern.others
        && next.pattern.first != entry.pattern.first
        && next.node.column == entry.node.column;
    opens_items && entry.pattern.others >= 2 && !entry.is_message() && !entry.has(CODE | FRAME)
}

/// Whether the first line of a paragraph names the lines after it.
fn heads_paragraph(entries: &[Entry], at: usize) -> bool {
    let entry = &entries[at];
    let Some(next) = entries.get(at + 1) else {
        return false;
    };
    let is_short = (at + 1..at + MAX_RECORD_LINES)
        .any(|later| later == entries.len() || starts_paragraph(entries, later));
    let is_regular = entry.pattern.others >= 2 || next.pattern.count() >= MIN_TABLE_ROWS;
    let is_unlike_next = next.pattern.first != entry.pattern.first;
    match entry.node.role {
        Role::Comment => false,
        Role::Name => true,
        _ => entry.has(INTRODUCES) || is_unlike_next && (is_short || is_regular),
    }
}

/// Gives the name at `at` to its parent, and to a record whose direct field that parent is.
fn give_name(entries: &mut [Entry], open: &[(Level, usize)], at: usize) {
    let named = match open {
        [
            ..,
            (Level::At(_, Rank::Item | Rank::Heading | Rank::Subheading), _),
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
