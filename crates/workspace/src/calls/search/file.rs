//! Searching one file, and writing its hits as lines of text.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkMatch};

use super::Hit;
use crate::Result;
use crate::mount::Mount;
use crate::path::RelPath;

/// A hit shows this much of a longer line, as in minified code, around the line's first match.
const MAX_HIT_BYTES: usize = 400;

/// After this many bytes of hits, further hits are only counted. Nobody pages through so many.
pub(super) const MAX_STORED_HIT_BYTES: usize = 32 << 20;

/// A line is searched in memory. A file with a longer line is reported as incomplete.
const MAX_LINE_BYTES: usize = 64 << 20;

/// This text stands for the part of a long line that a hit leaves out.
const CUT_MARK: &str = "[...]";

thread_local! {
    /// Each thread has one searcher, so that its buffers serve every file that the thread searches.
    static SEARCHER: RefCell<Searcher> = RefCell::new(new_searcher());
}

/// The pattern and the running totals of one search, which all of its threads share.
pub(super) struct Search {
    matcher: RegexMatcher,
    hit_count: AtomicUsize,
    stored_bytes: AtomicUsize,
    binary_files: AtomicUsize,
}

/// A file in which at least one line matched.
pub(super) struct FileHits {
    pub path: RelPath,
    /// A line `path:number:text` for each hit that is stored.
    pub lines: Vec<u8>,
}

/// Receives the hits of one file from the searcher.
struct HitWriter<'a> {
    search: &'a Search,
    mount: &'a Mount,
    path: &'a RelPath,
    lines: Vec<u8>,
    /// Whether any line matched. This can be true while `lines` is empty, once the search is full.
    has_hit: bool,
}

fn new_searcher() -> Searcher {
    SearcherBuilder::new()
        .binary_detection(BinaryDetection::quit(0))
        .heap_limit(Some(MAX_LINE_BYTES))
        .build()
}

impl Search {
    pub fn new(pattern: &str) -> Result<Self> {
        let matcher = RegexMatcherBuilder::new()
            .multi_line(true)
            .crlf(true)
            .line_terminator(Some(b'\n'))
            .build(pattern)
            .map_err(|error| toolspool_results::Error::Pattern(error.to_string()))?;
        Ok(Self {
            matcher,
            hit_count: AtomicUsize::new(0),
            stored_bytes: AtomicUsize::new(0),
            binary_files: AtomicUsize::new(0),
        })
    }

    pub fn hit_count(&self) -> usize {
        self.hit_count.load(Relaxed)
    }

    pub fn binary_files(&self) -> usize {
        self.binary_files.load(Relaxed)
    }

    /// Whether further hits are only counted.
    pub fn is_full(&self) -> bool {
        self.stored_bytes.load(Relaxed) > MAX_STORED_HIT_BYTES
    }

    /// Searches `file`, which holds the content of `path`. Returns `None` if no line matches.
    pub fn search_file(
        &self,
        file: &File,
        mount: &Mount,
        path: RelPath,
    ) -> io::Result<Option<FileHits>> {
        let mut writer = HitWriter {
            search: self,
            mount,
            path: &path,
            lines: Vec::new(),
            has_hit: false,
        };
        let searched = SEARCHER
            .with_borrow_mut(|searcher| searcher.search_file(&self.matcher, file, &mut writer));
        match searched {
            Ok(()) => {}
            // The only error that the searcher makes itself is for its heap limit.
            Err(error) if error.kind() == ErrorKind::Other => {
                let reason = format!("it has a line of over {} MiB", MAX_LINE_BYTES >> 20);
                return Err(io::Error::other(reason));
            }
            Err(error) => return Err(error),
        }
        if !writer.has_hit {
            return Ok(None);
        }
        let lines = writer.lines;
        Ok(Some(FileHits { path, lines }))
    }

    /// The part of a matching line that its hit shows.
    fn shown_part(&self, line: &[u8]) -> Range<usize> {
        if line.len() <= MAX_HIT_BYTES {
            return 0..line.len();
        }
        let match_start = match self.matcher.find(line) {
            Ok(Some(found)) => found.start(),
            _ => 0,
        };
        let start = next_char_boundary(line, match_start.saturating_sub(MAX_HIT_BYTES / 4));
        start..next_char_boundary(line, start + MAX_HIT_BYTES)
    }
}

/// The first offset from `offset` on that does not split a UTF-8 character. If the next four bytes
/// have none, this is `offset` itself, or the end of the line if that comes first.
fn next_char_boundary(line: &[u8], offset: usize) -> usize {
    let is_continuation = |byte: u8| byte & 0xc0 == 0x80;
    (offset..line.len())
        .take(4)
        .find(|&candidate| !is_continuation(line[candidate]))
        .unwrap_or(offset.min(line.len()))
}

impl HitWriter<'_> {
    /// Appends the line for one hit. [`FileHits::hits`] reads this format back.
    fn write_hit(&mut self, hit: &SinkMatch) -> io::Result<()> {
        let line = hit.bytes();
        let line = line
            .strip_suffix(b"\r\n")
            .or(line.strip_suffix(b"\n"))
            .unwrap_or(line);
        let shown = self.search.shown_part(line);
        let number = hit.line_number().unwrap_or(0);

        write!(self.lines, "{}/{}:{number}:", self.mount.name, self.path)?;
        if shown.start > 0 {
            self.lines.extend(CUT_MARK.as_bytes());
        }
        self.lines.extend(&line[shown.clone()]);
        if shown.end < line.len() {
            self.lines.extend(CUT_MARK.as_bytes());
        }
        self.lines.push(b'\n');
        Ok(())
    }
}

impl Sink for HitWriter<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, hit: &SinkMatch) -> io::Result<bool> {
        self.search.hit_count.fetch_add(1, Relaxed);
        self.has_hit = true;
        if !self.search.is_full() {
            let length_before = self.lines.len();
            self.write_hit(hit)?;
            let written = self.lines.len() - length_before;
            self.search.stored_bytes.fetch_add(written, Relaxed);
        }
        Ok(true)
    }

    fn binary_data(&mut self, _: &Searcher, _: u64) -> io::Result<bool> {
        self.search.binary_files.fetch_add(1, Relaxed);
        Ok(false)
    }
}

impl FileHits {
    /// The stored hits as values.
    ///
    /// They are read back from the lines, so that a search makes a value only for the few hits that
    /// it returns. Which hits those are is known only once all files have been searched and sorted.
    pub fn hits(&self, mount: &Mount) -> impl Iterator<Item = Hit> {
        let path = mount.full_path(&self.path);
        let lines = self.lines.split(|&byte| byte == b'\n');
        lines.filter_map(move |line| {
            let after_path = line.get(path.len() + ":".len()..)?;
            let after_path = String::from_utf8_lossy(after_path);
            let (number, text) = after_path.split_once(':')?;
            Some(Hit {
                path: path.clone(),
                line: number.parse().ok()?,
                text: text.to_owned(),
            })
        })
    }
}
