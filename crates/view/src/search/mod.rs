//! The view of search hits and file lists: every file or directory with its count, before more hits from any one.

mod syntax;
mod tree;

use std::io;

use syntax::Entry;
pub(crate) use syntax::Syntax;
use tree::{Hit, Tree};

use crate::standout::find_failure;
use crate::strays::Strays;
use crate::text::{Cleaner, Lines, Sheet, Stretch};
use crate::{Budget, Kind, Subject, View, note};

/// A longer hit is cut: it is minified code or data.
const WIDEST_HIT: usize = 300;

/// Context is cut short after this many bytes.
const LARGEST_HIT: u64 = 4096;

/// What the list leaves for a hit and the notes that follow it.
const LEAST_SHEET: usize = 400;

/// After this many hits that did not fit, the sheet counts as full.
const MOST_MISSES: usize = 8;

/// Past this many bytes, only the layout of a line makes it suspect: the search for words would double the time.
const SEARCHED_FOR_FAILURE: u64 = 4 << 20;

struct Found {
    tree: Tree,
    strays: Strays,
    last: Option<Hit>,
    hits: u64,
    /// Runs of hits with one path. A search prints each file once.
    files: u64,
}

pub(crate) fn render(
    subject: &Subject,
    budget: Budget,
    syntax: Syntax,
) -> io::Result<Option<View>> {
    let Some(Found {
        tree,
        strays,
        last,
        hits,
        files,
    }) = find(subject, syntax)?
    else {
        return Ok(None);
    };
    let mut list = match syntax {
        Syntax::Paths => note(format_args!("{hits} paths, by directory")),
        _ => note(format_args!("{hits} hits in {files} files")),
    };
    let room = budget.after(&list).less(LEAST_SHEET, 4);
    list += &tree
        .list_all(room)
        .unwrap_or_else(|| tree.list_top(room.share(2, 3)));
    let mut sheet = Sheet::new(subject, budget.after(&list))?;
    strays.add_to(&mut sheet, subject.source)?;

    // The true end and every file's first hit, then every file's second, and so on.
    let mut waiting = vec![last.as_slice()];
    waiting.extend(tree.nodes.iter().map(|node| &node.hits[..]));
    let mut misses = 0;
    while misses < MOST_MISSES && !waiting.is_empty() {
        for hits in std::mem::take(&mut waiting) {
            let Some((hit, later)) = hits.split_first().filter(|_| misses < MOST_MISSES) else {
                continue;
            };
            let mut pieces = Vec::new();
            for stretch in hit.heading.iter().chain([&hit.lines]) {
                pieces.extend(stretch.start(subject.source, WIDEST_HIT, usize::MAX)?);
            }
            if sheet.add_all(pieces) {
                waiting.push(later)
            } else {
                misses += 1
            }
        }
    }
    let mut view = sheet.finish(Kind::Search);
    view.text.insert_str(0, &list);
    Ok(Some(view))
}

/// `None` if too much of the subject is something else.
fn find(subject: &Subject, syntax: Syntax) -> io::Result<Option<Found>> {
    let mut found = Found {
        tree: Tree::new(),
        strays: Strays::default(),
        last: None,
        hits: 0,
        files: 0,
    };
    let (mut cleaner, mut group, mut node) = (Cleaner::default(), Vec::new(), 0);
    let (mut heading, mut context): (Option<Stretch>, Option<Stretch>) = (None, None);
    // Whether context now follows a hit, and if so whether that hit is remembered.
    let mut after_hit: Option<bool> = None;
    let mut lines = Lines::new(subject.source, subject.range.clone())?;
    while let Some(line) = lines.next()? {
        let entry = syntax.read(cleaner.undressed(line.raw));
        let path = match entry {
            Entry::Hit { path, .. } => Some(path).filter(|path| !path.is_empty()),
            Entry::Path(path) if syntax == Syntax::Paths => Some(directory_of(path)),
            Entry::Path(path) => Some(path),
            _ => None,
        };
        if let Entry::Hit { text: words, .. } | Entry::Path(words) = entry {
            let is_searched = line.span.start - subject.range.start <= SEARCHED_FOR_FAILURE;
            if entry.may_be_message() || is_searched && find_failure(words).is_some() {
                found.strays.examine(&line, words);
            }
        }
        if let Some(path) = path.filter(|&path| path != group) {
            path.clone_into(&mut group);
            node = found.tree.node(path);
            found.files += 1;
        }
        match entry {
            Entry::Path(_) if syntax == Syntax::Headed => {
                (heading, context, after_hit) = (Some(Stretch::of(&line)), None, None)
            }
            Entry::Hit { .. } | Entry::Path(_) => {
                let first = context
                    .take()
                    .filter(|first| line.span.start - first.span.start <= LARGEST_HIT);
                let mut lines = first.unwrap_or_else(|| Stretch::of(&line));
                lines.span.end = line.span.end;
                found.hits += 1;
                let hit = found.last.insert(Hit {
                    heading: heading.clone(),
                    lines,
                });
                after_hit = Some(found.tree.count(node, hit));
            }
            Entry::Context if after_hit.is_none() => {
                context.get_or_insert_with(|| Stretch::of(&line));
            }
            Entry::Context => {
                let hit = found.tree.nodes[node]
                    .hits
                    .last_mut()
                    .filter(|_| after_hit == Some(true));
                if let Some(hit) = hit.filter(|hit| hit.lines.size() <= LARGEST_HIT) {
                    hit.lines.span.end = line.span.end;
                }
            }
            Entry::Separator => (context, after_hit) = (None, None),
            Entry::Stray => {
                (context, after_hit) = (None, None);
                found.strays.push(&line);
                if found.strays.outweigh(found.hits) {
                    return Ok(None);
                }
            }
        }
    }
    Ok(Some(found))
}

/// With its slash. A slash that ends `path` is part of its name.
fn directory_of(path: &[u8]) -> &[u8] {
    &path[..memchr::memrchr(b'/', &path[..path.len() - 1]).map_or(0, |at| at + 1)]
}
