//! `workspace_search`.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Write};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkMatch};
use toolspool_results::Answer;

use super::list::{Glob, PassedOver, Survey};
use crate::mount::Mount;
use crate::path::RelPath;
use crate::reply::Reply;
use crate::{Result, Workspace};

/// Of a longer line, as in minified code, a hit shows this much around its first match.
const MAX_HIT_BYTES: usize = 400;

/// Past this many bytes of hits, more are only counted. Nobody pages through so many.
const MAX_KEPT_BYTES: usize = 32 << 20;

/// A line is searched in memory. A file with a longer one is reported as not seen.
const MAX_LINE_BYTES: usize = 64 << 20;

thread_local! {
    /// Its buffers serve every file that the thread searches.
    static SEARCHER: RefCell<Searcher> = RefCell::new(
        SearcherBuilder::new().binary_detection(BinaryDetection::quit(0)).heap_limit(Some(MAX_LINE_BYTES)).build()
    );
}

struct Search {
    matcher: RegexMatcher,
    matches: AtomicUsize,
    kept_bytes: AtomicUsize,
    binary: AtomicUsize,
}

/// The hits in one file.
struct Hits<'a> {
    search: &'a Search,
    mount: &'a Mount,
    path: &'a RelPath,
    text: Vec<u8>,
    /// Also when none was kept.
    any: bool,
}

impl Workspace {
    /// The lines that match a regular expression, as `path:line:text`, in drafts and in the files that have none.
    pub fn search(&self, pattern: &str, path: Option<&str>, glob: Option<&str>) -> Result<Answer> {
        let glob = glob
            .filter(|glob| !glob.is_empty())
            .map(Glob::new)
            .transpose()?;
        let matcher = RegexMatcherBuilder::new()
            .multi_line(true)
            .crlf(true)
            .line_terminator(Some(b'\n'))
            .build(pattern);
        let matcher =
            matcher.map_err(|error| toolspool_results::Error::Pattern(error.to_string()))?;
        let search = Search {
            matcher,
            matches: 0.into(),
            kept_bytes: 0.into(),
            binary: 0.into(),
        };
        let (mut text, mut files, mut passed_over) = (Vec::new(), 0, PassedOver::default());
        for (mount, scope) in self.scopes(path)? {
            let survey = match Survey::start(self, mount, &scope, glob.as_ref()) {
                Err(error) if error.is_unavailable() && path.is_none_or(Self::names_everything) => {
                    passed_over.unseen(error);
                    continue;
                }
                survey => survey?,
            };
            let mut found = survey
                .walk(&mut passed_over, &|met| {
                    search.file(&met.open()?, mount, met.path)
                })?
                .found;
            for (path, draft) in survey.drafts.iter().filter(|(path, _)| survey.picks(path)) {
                let Some(content) = draft.content else {
                    continue;
                };
                match search.file(&self.store.open_content(content)?, mount, path.clone()) {
                    Ok(hits) => found.extend(hits),
                    Err(cause) => {
                        passed_over.unseen(format_args!("{}: {cause}", mount.spell(path)))
                    }
                }
            }
            found.sort_unstable();
            files += found.len();
            found.into_iter().for_each(|(_, hits)| text.extend(hits));
        }
        let mut reply = Reply::new(self, "workspace_search", Some(pattern));
        reply
            .receipt
            .more
            .insert("matches".into(), search.matches.into_inner().into());
        reply.fact("files", files);
        reply.fact("binary", search.binary.into_inner());
        if search.kept_bytes.into_inner() > MAX_KEPT_BYTES {
            reply.say(format_args!(
                "only {} MiB of matches were kept: narrow the search",
                MAX_KEPT_BYTES >> 20
            ));
        }
        passed_over.tell(&mut reply);
        Ok(reply.show(&text))
    }
}

impl Search {
    fn file(
        &self,
        file: &File,
        mount: &Mount,
        path: RelPath,
    ) -> io::Result<Option<(RelPath, Vec<u8>)>> {
        let mut hits = Hits {
            search: self,
            mount,
            path: &path,
            text: Vec::new(),
            any: false,
        };
        SEARCHER
            .with_borrow_mut(|searcher| searcher.search_file(&self.matcher, file, &mut hits))
            .map_err(|error| {
                // The searcher's only error of its own is for its heap limit.
                let too_long = || {
                    io::Error::other(format!(
                        "it has a line of over {} MiB",
                        MAX_LINE_BYTES >> 20
                    ))
                };
                if error.kind() == io::ErrorKind::Other {
                    too_long()
                } else {
                    error
                }
            })?;
        let Hits { text, any, .. } = hits;
        Ok(any.then_some((path, text)))
    }
}

impl Sink for Hits<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, hit: &SinkMatch) -> io::Result<bool> {
        self.search.matches.fetch_add(1, Relaxed);
        self.any = true;
        if self.search.kept_bytes.load(Relaxed) > MAX_KEPT_BYTES {
            return Ok(true);
        }
        let (line, before) = (hit.bytes(), self.text.len());
        let line = line
            .strip_suffix(b"\r\n")
            .or(line.strip_suffix(b"\n"))
            .unwrap_or(line);
        let mut shown = 0..line.len();
        if line.len() > MAX_HIT_BYTES {
            let first = self
                .search
                .matcher
                .find(line)
                .ok()
                .flatten()
                .map_or(0, |found| found.start());
            let boundary = |at: usize| {
                (at..line.len())
                    .take(4)
                    .find(|&at| line[at] & 0xc0 != 0x80)
                    .unwrap_or(at.min(line.len()))
            };
            let start = boundary(first.saturating_sub(MAX_HIT_BYTES / 4));
            shown = start..boundary(start + MAX_HIT_BYTES);
        }
        let cut = |is_cut| if is_cut { "[...]" } else { "" };
        write!(
            self.text,
            "{}/{}:{}:{}",
            self.mount.name,
            self.path,
            hit.line_number().unwrap_or(0),
            cut(shown.start > 0)
        )?;
        self.text.extend(&line[shown.clone()]);
        writeln!(self.text, "{}", cut(shown.end < line.len()))?;
        self.search
            .kept_bytes
            .fetch_add(self.text.len() - before, Relaxed);
        Ok(true)
    }

    fn binary_data(&mut self, _: &Searcher, _: u64) -> io::Result<bool> {
        self.search.binary.fetch_add(1, Relaxed);
        Ok(false)
    }
}
