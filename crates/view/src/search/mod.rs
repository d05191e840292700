//! The view of search hits and file lists: every file or directory with its count, and then hits.

mod syntax;

use std::io;

use syntax::Entry;
pub(crate) use syntax::Syntax;

use crate::records::files::{File, Files, directory_of};
use crate::records::patterns::words;
use crate::records::shares::{Record, Shares};
use crate::records::strays::Strays;
use crate::standout::find_failure;
use crate::text::{Cleaner, Cost, Line, Lines, Piece, ReadyCall, Sheet, Stretch};
use crate::{Budget, Kind, Subject, View, note};

/// A longer hit is cut, since it is minified code or data.
const MAX_WIDTH: usize = 300;

/// The context on one side of a hit is remembered up to this size.
const MAX_CONTEXT_BYTES: u64 = 4096;

/// Past this many bytes, only its layout makes a line suspect. A search for words doubles the time.
const MAX_SEARCHED_BYTES: u64 = 4 << 20;

#[derive(Default)]
struct Search {
    files: Files,
    shares: Shares,
    strays: Strays,
    hit_count: u64,
    /// The runs of hits with one path. A search prints each file once.
    file_count: u64,
    /// The latest path, and its index in `files`.
    path: Vec<u8>,
    file: usize,
    heading: Option<Stretch>,
    /// The context that waits for its hit.
    context: Option<Stretch>,
    /// The hit that further context belongs to.
    hit: Option<Record>,
}

/// Returns `None` if too much of the subject is something else.
pub(crate) fn render(
    subject: &Subject,
    budget: Budget,
    syntax: Syntax,
) -> io::Result<Option<View>> {
    // The findings of a linter look like hits. If they made the command fail, they are its log.
    if subject.failed && syntax == Syntax::Findings {
        return Ok(None);
    }
    let mut search = Search::default();
    let mut cleaner = Cleaner::default();
    let mut last_line = None;
    let mut lines = Lines::new(subject.source, subject.range.clone())?;
    while let Some(line) = lines.next()? {
        let entry = syntax.read(cleaner.undressed(line.raw));
        if let Entry::Hit { text, .. } | Entry::Path(text) = entry {
            let is_searched = line.span.start - subject.range.start <= MAX_SEARCHED_BYTES;
            if entry.may_be_message() || is_searched && find_failure(text).is_some() {
                search.strays.examine(&line, text);
            }
            last_line = Some(Stretch::of(&line));
        }
        search.push(&line, entry, syntax);
        if search.strays.outweigh(search.hit_count) {
            return Ok(None);
        }
    }
    search.end_hit();

    let mut list = match syntax {
        Syntax::Paths => note(format_args!("{} paths, by directory", search.hit_count)),
        _ => note(format_args!(
            "{} hits in {} files",
            search.hit_count, search.file_count
        )),
    };
    let describe = |file: &File| file.counts.entries.to_string();
    list += &match search.files.list_all(budget.share(1, 2), describe) {
        Some(all) => all,
        None => search.files.list_top(budget.share(1, 3), describe),
    };

    let mut sheet = Sheet::new(subject, budget.after(&list))?;
    search.strays.add_to(&mut sheet, subject.source)?;
    for Stretch { number, span } in search.heading.into_iter().chain(last_line) {
        if !sheet.add(Piece::read(subject.source, number, span, MAX_WIDTH)?) {
            break;
        }
    }
    search
        .shares
        .add_to(&mut sheet, subject.source, MAX_WIDTH)?;
    search
        .strays
        .add_rest(&mut sheet, subject.source, Cost::default())?;
    sheet.set_ready_call(ReadyCall::Onward);
    let mut view = sheet.finish(Kind::Search);
    view.text.insert_str(0, &list);
    Ok(Some(view))
}

impl Search {
    #[inline]
    fn push(&mut self, line: &Line, entry: Entry, syntax: Syntax) {
        match (entry, &mut self.hit) {
            (Entry::Context, Some(hit)) => {
                if hit.lines.size() <= 2 * MAX_CONTEXT_BYTES {
                    hit.lines.span.end = line.span.end;
                }
            }
            (Entry::Context, None) => {
                self.context.get_or_insert_with(|| Stretch::of(line));
            }
            (Entry::Hit { path, text }, _) => {
                self.start_hit(line, text);
                if !path.is_empty() {
                    self.enter(path);
                }
            }
            (Entry::Path(path), _) if syntax == Syntax::Paths => {
                self.start_hit(line, b"");
                self.enter(directory_of(&path[..path.len() - 1]));
            }
            (Entry::Path(path), _) => {
                self.end_hit();
                self.enter(path);
                self.heading = Some(Stretch::of(line));
            }
            (Entry::Separator, _) => self.end_hit(),
            (Entry::Stray, _) => {
                self.end_hit();
                self.strays.push(line);
            }
        }
    }

    #[inline]
    fn enter(&mut self, path: &[u8]) {
        if path != self.path {
            path.clone_into(&mut self.path);
            self.file = self.files.index_of(path);
            self.file_count += 1;
        }
    }

    #[inline]
    fn start_hit(&mut self, line: &Line, text: &[u8]) {
        // A statement or a message is known by its first word and its last.
        let mut pattern = 0;
        if self.shares.wants_patterns() {
            let mut words = words(text);
            pattern = words.next().unwrap_or(0).rotate_left(32) ^ words.next_back().unwrap_or(0);
        }

        let mut lines = match self.context.take() {
            Some(first) if line.span.start - first.span.start <= MAX_CONTEXT_BYTES => first,
            _ => Stretch::of(line),
        };
        lines.span.end = line.span.end;
        self.end_hit();
        self.hit_count += 1;
        self.hit = Some(Record {
            lines,
            heading: self.heading.clone(),
            commit: None,
            pattern,
            is_generated: false,
        });
    }

    #[inline]
    fn end_hit(&mut self) {
        self.context = None;
        let Some(hit) = self.hit.take() else { return };
        if self.path.is_empty() {
            self.file = self.files.index_of(b"");
        }
        self.files.all[self.file].counts.entries += 1;
        self.shares.push(self.file, hit);
    }
}
