//! Finding the lines that match, in flat memory however long they are.

use std::io;
use std::ops::Range;
use std::thread;

use grep_matcher::{LineMatchKind, Matcher};
use grep_regex::RegexMatcher;
use memchr::{memchr, memchr_iter, memrchr};
use toolspool_store::Reader;
use toolspool_view::{Source, clean, fill_exactly};

/// Fits a core's cache. A longer line is searched in windows of this size.
const WINDOW_BYTES: usize = 256 << 10;

/// The longest match that is sure to be found across two windows of one line.
const OVERLAP_BYTES: usize = 16 << 10;

/// About a millisecond of searching.
const BYTES_WORTH_A_THREAD: u64 = 4 << 20;

/// More would only wait for memory.
const MAX_THREADS: u64 = 4;

const ESCAPE: u8 = 0x1b;

/// A line that matches.
pub(super) struct Hit {
    pub number: u64,
    /// With its line end.
    pub line: Range<u64>,
    /// Where its first match starts.
    pub at: u64,
}

pub(super) struct Scan<'a> {
    matcher: &'a RegexMatcher,
    /// Whether a line with escape sequences also matches by the text that a view shows of it.
    sees_through_colour: bool,
    /// The first hits, up to `wanted`.
    pub hits: Vec<Hit>,
    wanted: usize,
    pub total: u64,
    /// The number of the next line. It is counted only while hits are wanted.
    number: u64,
}

/// A line that is longer than a window.
struct LongLine {
    start: u64,
    first_match: Option<u64>,
}

impl<'a> Scan<'a> {
    pub fn new(matcher: &'a RegexMatcher, wanted: usize, sees_through_colour: bool) -> Self {
        Self {
            matcher,
            sees_through_colour,
            hits: Vec::new(),
            wanted,
            total: 0,
            number: 0,
        }
    }

    /// [`Self::run`] on several cores, each with its own whole lines.
    pub fn run_in_parallel(&mut self, reader: Reader, range: Range<u64>) -> io::Result<()> {
        let len = range.end - range.start;
        let threads = match len / BYTES_WORTH_A_THREAD {
            0 | 1 => return self.run(&reader, range),
            worthwhile => worthwhile
                .min(MAX_THREADS)
                .min(thread::available_parallelism()?.get() as u64),
        };
        let mut edges = vec![range.start];
        for share in 1..threads {
            let line = reader.line_at(range.start + len / threads * share)?;
            edges.push(reader.offset_of_line(line)?.max(range.start));
        }
        edges.push(range.end);
        let Self {
            matcher,
            wanted,
            sees_through_colour,
            ..
        } = *self;
        thread::scope(|scope| {
            let search = |edges: &[u64]| {
                let share = edges[0]..edges[1];
                scope.spawn(move || {
                    let mut scan = Self::new(matcher, wanted, sees_through_colour);
                    scan.run(&reader, share).map(|()| scan)
                })
            };
            for share in edges.windows(2).map(search).collect::<Vec<_>>() {
                let scan = share
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
                self.total += scan.total;
                self.hits
                    .extend(scan.hits.into_iter().take(wanted - self.hits.len()));
            }
            Ok(())
        })
    }

    /// Searches a range that has no gap.
    pub fn run(&mut self, source: &dyn Source, range: Range<u64>) -> io::Result<()> {
        self.number = source.line_at(range.start)?;
        let mut window = vec![0; WINDOW_BYTES.min((range.end - range.start) as usize)];
        let (mut offset, mut long) = (range.start, None::<LongLine>);
        while offset < range.end {
            let window = &mut window[..WINDOW_BYTES.min((range.end - offset) as usize)];
            fill_exactly(source, offset, window)?;
            let to_the_end = (offset + window.len() as u64 == range.end).then_some(window.len());
            let whole_lines = to_the_end.or_else(|| memrchr(b'\n', window).map(|end| end + 1));
            offset += match whole_lines {
                Some(end) if long.is_none() => {
                    self.lines(&window[..end], offset);
                    end
                }
                _ => {
                    let mut line = long.take().unwrap_or(LongLine {
                        start: offset,
                        first_match: None,
                    });
                    let end = memchr(b'\n', window).map(|end| end + 1).or(to_the_end);
                    self.part_of(
                        &mut line,
                        &window[..end.unwrap_or(window.len())],
                        offset,
                        end.is_some(),
                    );
                    long = end.is_none().then_some(line);
                    end.unwrap_or(WINDOW_BYTES - OVERLAP_BYTES)
                }
            } as u64;
        }
        Ok(())
    }

    fn coloured_lines(&mut self, text: &[u8], mut offset: u64) {
        for line in text.split_inclusive(|&byte| byte == b'\n') {
            let as_shown =
                || self.first_match(memchr(ESCAPE, line).map(|_| clean(line))?.as_bytes(), 0);
            if let Some(first) = self.first_match(line, 0).or_else(as_shown) {
                let at = first.start.min(line.len() - 1);
                self.found(offset..offset + line.len() as u64, offset + at as u64);
            }
            offset += line.len() as u64;
            self.number += 1;
        }
    }

    fn lines(&mut self, text: &[u8], offset: u64) {
        if self.sees_through_colour && memchr(ESCAPE, text).is_some() {
            return self.coloured_lines(text, offset);
        }
        let (mut searched, mut counted) = (0, 0);
        while searched < text.len()
            && let Ok(Some(found)) = self.matcher.find_candidate_line(&text[searched..])
        {
            let (LineMatchKind::Confirmed(at) | LineMatchKind::Candidate(at)) = found;
            let at = searched + at;
            let start = memrchr(b'\n', &text[..at]).map_or(0, |end| end + 1);
            searched = memchr(b'\n', &text[at..]).map_or(text.len(), |end| at + end + 1);
            let line = &text[start..searched];
            if line.is_empty() {
                break;
            }
            if self.hits.len() == self.wanted && matches!(found, LineMatchKind::Confirmed(_)) {
                self.total += 1;
            } else if let Some(first) = self.first_match(line, 0) {
                self.count_lines(&text[counted..start]);
                counted = start;
                let start = offset + start as u64;
                self.found(start..offset + searched as u64, start + first.start as u64);
            }
        }
        self.count_lines(&text[counted..]);
    }

    fn part_of(&mut self, line: &mut LongLine, text: &[u8], offset: u64, ends: bool) {
        // The edges of a window are not those of the line, so an anchor must not match there.
        line.first_match = line.first_match.or_else(|| {
            let found = self.first_match(text, usize::from(offset > line.start))?;
            (ends || self.holds_without_end(text, &found)).then_some(offset + found.start as u64)
        });
        if ends {
            if let Some(at) = line.first_match {
                self.found(line.start..offset + text.len() as u64, at);
            }
            self.number += 1;
        }
    }

    /// Whether a match that reaches the window's edge, as `x.*` does, is one before that edge too.
    fn holds_without_end(&self, text: &[u8], found: &Range<usize>) -> bool {
        self.matcher
            .shortest_match_at(text, found.start)
            .is_ok_and(|end| end.is_some_and(|end| end < text.len()))
    }

    fn first_match(&self, line: &[u8], from: usize) -> Option<Range<usize>> {
        let line = line
            .strip_suffix(b"\n")
            .map_or(line, |line| line.strip_suffix(b"\r").unwrap_or(line));
        let found = self.matcher.find_at(line, from.min(line.len())).ok()??;
        Some(found.start()..found.end())
    }

    fn count_lines(&mut self, text: &[u8]) {
        if self.hits.len() < self.wanted {
            self.number += memchr_iter(b'\n', text).count() as u64;
        }
    }

    fn found(&mut self, line: Range<u64>, at: u64) {
        self.total += 1;
        if self.hits.len() < self.wanted {
            self.hits.push(Hit {
                number: self.number,
                line,
                at,
            });
        }
    }
}
