//! Finding the lines that match. Memory use does not grow with the length of a line.

use std::ops::Range;
use std::{io, panic, thread};

use grep_matcher::{LineMatchKind, Matcher};
use grep_regex::RegexMatcher;
use memchr::{memchr, memchr_iter, memrchr};
use toolspool_store::Reader;
use toolspool_view::{Source, clean, fill_exactly, stored_parts};

use crate::read::Selection;

/// The size of one read, which fits a core's cache. A longer line is searched in several windows.
const WINDOW_BYTES: usize = 256 << 10;

/// Two windows of one line overlap by this much, so a match up to this long is always found.
const OVERLAP_BYTES: usize = 16 << 10;

/// In a source up to this size, a coloured line is also searched without its escape sequences, as a
/// view shows it. That search is many times slower.
const MAX_CLEANED_BYTES: u64 = 32 << 20;

/// A thread is worth starting for this many bytes, which take about a millisecond to search.
const MIN_BYTES_PER_THREAD: u64 = 4 << 20;

/// More threads than this would only wait for memory.
const MAX_THREADS: u64 = 4;

const ESCAPE: u8 = 0x1b;

/// A line that matches.
pub(super) struct Hit {
    pub line_number: u64,
    /// The line's bytes, including its line end.
    pub line: Range<u64>,
    /// The offset of the line's first match.
    pub match_start: u64,
}

/// The outcome of a search.
#[derive(Default)]
pub(super) struct Found {
    /// The first lines that match, in order.
    pub hits: Vec<Hit>,
    /// How many lines match in all.
    pub total: u64,
}

/// Counts the lines of a selection that match, and returns the first `max_hits` of them.
pub(super) fn find(
    selection: &Selection,
    matcher: &RegexMatcher,
    max_hits: usize,
) -> io::Result<Found> {
    let source = &*selection.source;
    let mut scan = Scan::new(Query {
        matcher,
        max_hits,
        searches_cleaned_lines: source.len() <= MAX_CLEANED_BYTES,
    });

    for part in stored_parts(source, selection.range.clone()) {
        if part.is_empty() {
            continue;
        }
        match selection.indexed {
            Some(reader) => scan.search_in_parallel(reader, part)?,
            None => scan.search(source, part)?,
        }
    }
    Ok(scan.found)
}

/// What to search for. All the threads of a search have the same query.
#[derive(Clone, Copy)]
struct Query<'a> {
    matcher: &'a RegexMatcher,
    max_hits: usize,
    /// Whether a line with escape sequences also matches by the text that a view shows of it.
    searches_cleaned_lines: bool,
}

/// A search in progress.
struct Scan<'a> {
    query: Query<'a>,
    found: Found,
    /// The number of the next line. It is right only while [`Self::wants_hits`] is true.
    line_number: u64,
}

/// A line that is longer than a window.
struct LongLine {
    start: u64,
    /// The offset of the line's first match, once a window has had one.
    match_start: Option<u64>,
}

impl<'a> Scan<'a> {
    fn new(query: Query<'a>) -> Self {
        Self {
            query,
            found: Found::default(),
            line_number: 0,
        }
    }

    /// Searches a range that has no gap, on several threads if the range is large.
    fn search_in_parallel(&mut self, reader: Reader, range: Range<u64>) -> io::Result<()> {
        let useful_threads = (range.end - range.start) / MIN_BYTES_PER_THREAD;
        if useful_threads <= 1 {
            return self.search(&reader, range);
        }
        let cores = thread::available_parallelism()?.get() as u64;
        let thread_count = useful_threads.min(MAX_THREADS).min(cores);
        let shares = split_between_lines(reader, range, thread_count)?;

        let query = self.query;
        let search_share = |share| -> io::Result<Found> {
            let mut scan = Self::new(query);
            scan.search(&reader, share)?;
            Ok(scan.found)
        };
        thread::scope(|scope| {
            let threads: Vec<_> = shares
                .into_iter()
                .map(|share| scope.spawn(move || search_share(share)))
                .collect();
            for thread in threads {
                match thread.join() {
                    Ok(found) => self.append(found?),
                    Err(payload) => panic::resume_unwind(payload),
                }
            }
            Ok(())
        })
    }

    /// Adds what was found in the range that follows everything searched so far.
    fn append(&mut self, later: Found) {
        let room = self.query.max_hits - self.found.hits.len();
        self.found.hits.extend(later.hits.into_iter().take(room));
        self.found.total += later.total;
    }

    /// Searches a range that has no gap, one window at a time.
    fn search(&mut self, source: &dyn Source, range: Range<u64>) -> io::Result<()> {
        self.line_number = source.line_at(range.start)?;
        let mut buffer = vec![0; WINDOW_BYTES.min((range.end - range.start) as usize)];
        let mut offset = range.start;
        let mut long_line: Option<LongLine> = None;

        while offset < range.end {
            let window = &mut buffer[..WINDOW_BYTES.min((range.end - offset) as usize)];
            fill_exactly(source, offset, window)?;
            let is_last_window = offset + window.len() as u64 == range.end;

            if long_line.is_none()
                && let Some(lines) = whole_lines(window, is_last_window)
            {
                self.search_lines(lines, offset);
                offset += lines.len() as u64;
                continue;
            }

            let line = long_line.get_or_insert(LongLine {
                start: offset,
                match_start: None,
            });
            if let Some(rest) = rest_of_line(window, is_last_window) {
                self.finish_long_line(line, rest, offset);
                long_line = None;
                offset += rest.len() as u64;
            } else {
                self.search_inside_long_line(line, window, offset);
                offset += (WINDOW_BYTES - OVERLAP_BYTES) as u64;
            }
        }
        Ok(())
    }

    /// Searches whole lines that start at `offset`.
    ///
    /// The matcher skips to the next line that may match, so most lines are only counted.
    fn search_lines(&mut self, text: &[u8], offset: u64) {
        if self.query.searches_cleaned_lines && memchr(ESCAPE, text).is_some() {
            self.search_coloured_lines(text, offset);
            return;
        }

        let mut searched_to = 0;
        let mut counted_to = 0;
        while searched_to < text.len() {
            let unsearched = &text[searched_to..];
            let Ok(Some(candidate)) = self.query.matcher.find_candidate_line(unsearched) else {
                break;
            };
            let (LineMatchKind::Confirmed(position) | LineMatchKind::Candidate(position)) =
                candidate;
            let line = line_around(text, searched_to + position);
            // A pattern such as `^` also matches after the last line end, where there is no line.
            if line.is_empty() {
                break;
            }
            searched_to = line.end;

            let is_confirmed = matches!(candidate, LineMatchKind::Confirmed(_));
            if is_confirmed && !self.wants_hits() {
                self.found.total += 1;
            } else if let Some(match_start) = self.first_match(&text[line.clone()], 0) {
                self.count_lines(&text[counted_to..line.start]);
                counted_to = line.start;

                let start = offset + line.start as u64;
                let end = offset + line.end as u64;
                self.add_hit(start..end, start + match_start as u64);
            }
        }
        self.count_lines(&text[counted_to..]);
    }

    /// Searches whole lines one by one, first as they are and then without their escape sequences.
    fn search_coloured_lines(&mut self, text: &[u8], mut offset: u64) {
        for line in text.split_inclusive(|&byte| byte == b'\n') {
            let mut match_start = self.first_match(line, 0);
            if match_start.is_none() && memchr(ESCAPE, line).is_some() {
                match_start = self.first_match(clean(line).as_bytes(), 0);
            }

            let end = offset + line.len() as u64;
            if let Some(match_start) = match_start {
                // A position in the cleaned line may lie past the end of the line itself.
                let match_start = match_start.min(line.len() - 1);
                self.add_hit(offset..end, offset + match_start as u64);
            }
            offset = end;
            self.line_number += 1;
        }
    }

    /// Searches a window of a long line that goes on after the window.
    fn search_inside_long_line(&self, line: &mut LongLine, window: &[u8], offset: u64) {
        if line.match_start.is_none()
            && let Some(position) = self.first_match_in_window(line, window, offset)
            && self.can_end_inside(window, position)
        {
            line.match_start = Some(offset + position as u64);
        }
    }

    /// Searches the last window of a long line, and counts the line.
    fn finish_long_line(&mut self, line: &mut LongLine, rest: &[u8], offset: u64) {
        if line.match_start.is_none()
            && let Some(position) = self.first_match_in_window(line, rest, offset)
        {
            line.match_start = Some(offset + position as u64);
        }

        if let Some(match_start) = line.match_start {
            let end = offset + rest.len() as u64;
            self.add_hit(line.start..end, match_start);
        }
        self.line_number += 1;
    }

    fn first_match_in_window(&self, line: &LongLine, window: &[u8], offset: u64) -> Option<usize> {
        // `^` must not match at the start of a later window, so the search skips its first byte.
        // The window before has covered that byte.
        let from = if offset > line.start { 1 } else { 0 };
        self.first_match(window, from)
    }

    /// Whether the match at `position` can end before the window does, as `x.*` can. A match that
    /// needs the window's end, as `x$` does, may be no match in the whole line.
    fn can_end_inside(&self, window: &[u8], position: usize) -> bool {
        match self.query.matcher.shortest_match_at(window, position) {
            Ok(Some(end)) => end < window.len(),
            Ok(None) | Err(_) => false,
        }
    }

    /// Returns where the first match in `line` starts, at or after `from`.
    fn first_match(&self, line: &[u8], from: usize) -> Option<usize> {
        let text = without_line_end(line);
        match self.query.matcher.find_at(text, from.min(text.len())) {
            Ok(Some(found)) => Some(found.start()),
            Ok(None) | Err(_) => None,
        }
    }

    /// Whether there is room for another hit. Once there is none, matching lines are only counted.
    fn wants_hits(&self) -> bool {
        self.found.hits.len() < self.query.max_hits
    }

    fn count_lines(&mut self, text: &[u8]) {
        if self.wants_hits() {
            self.line_number += memchr_iter(b'\n', text).count() as u64;
        }
    }

    fn add_hit(&mut self, line: Range<u64>, match_start: u64) {
        self.found.total += 1;
        if self.wants_hits() {
            self.found.hits.push(Hit {
                line_number: self.line_number,
                line,
                match_start,
            });
        }
    }
}

/// Splits a range into `count` shares of about equal size, without splitting any line.
fn split_between_lines(
    reader: Reader,
    range: Range<u64>,
    count: u64,
) -> io::Result<Vec<Range<u64>>> {
    let share_bytes = (range.end - range.start) / count;
    let mut shares = Vec::new();
    let mut start = range.start;
    for index in 1..count {
        let line_number = reader.line_at(range.start + share_bytes * index)?;
        let end = reader.offset_of_line(line_number)?.max(range.start);
        shares.push(start..end);
        start = end;
    }
    shares.push(start..range.end);
    Ok(shares)
}

/// Returns the whole lines at the start of a window, or `None` if its first line goes on after it.
fn whole_lines(window: &[u8], is_last_window: bool) -> Option<&[u8]> {
    if is_last_window {
        return Some(window);
    }
    let last_line_end = memrchr(b'\n', window)?;
    Some(&window[..=last_line_end])
}

/// Returns a window up to the end of its first line, or `None` if that line goes on after it.
fn rest_of_line(window: &[u8], is_last_window: bool) -> Option<&[u8]> {
    match memchr(b'\n', window) {
        Some(line_end) => Some(&window[..=line_end]),
        None if is_last_window => Some(window),
        None => None,
    }
}

/// Returns the line of `text` that holds `position`, including its line end.
fn line_around(text: &[u8], position: usize) -> Range<usize> {
    let start = match memrchr(b'\n', &text[..position]) {
        Some(line_end) => line_end + 1,
        None => 0,
    };
    let end = match memchr(b'\n', &text[position..]) {
        Some(distance) => position + distance + 1,
        None => text.len(),
    };
    start..end
}

fn without_line_end(line: &[u8]) -> &[u8] {
    match line {
        [text @ .., b'\r', b'\n'] | [text @ .., b'\n'] => text,
        text => text,
    }
}
