//! Reads a unified diff into files and hunks, in bounded memory.

use std::collections::HashMap;
use std::io;
use std::ops::RangeInclusive;

use bstr::ByteSlice;

use crate::Subject;
use crate::strays::Strays;
use crate::text::{Cleaner, Line, Lines, Stretch};

/// More than any budget has lines for. Files, patches and commits past this are only counted.
const MOST_REMEMBERED: usize = 4096;

/// Bounds memory. Past this, a patch is remembered by its first hunk.
const MOST_HUNKS: usize = 32 * 1024;

/// No path is longer.
const LONGEST_NAME: usize = 1024;

#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    pub added: u64,
    pub removed: u64,
}

pub(super) struct File {
    pub name: String,
    /// Such as "new" or "binary".
    pub change: Option<String>,
    pub counts: Counts,
    /// Of its first patch.
    pub lines: RangeInclusive<u64>,
    /// With `git log -p`, one for each commit that touched it.
    pub patches: u64,
}

/// The changes to one file in one commit.
pub(super) struct Patch {
    pub file: usize,
    pub commit: Option<usize>,
    /// The `---` and `+++` lines.
    pub header: Stretch,
    pub hunks: Vec<Stretch>,
}

#[derive(Default)]
pub(super) struct Diff {
    pub files: Vec<File>,
    pub patches: Vec<Patch>,
    /// What precedes each commit's first patch.
    pub commits: Vec<Stretch>,
    pub commit_count: u64,
    /// Patches of files that were too many to remember.
    pub further_patches: u64,
    pub counts: Counts,
    pub strays: Strays,
}

/// The patch being read.
struct Open {
    name: String,
    change: Option<String>,
    counts: Counts,
    lines: RangeInclusive<u64>,
    header: Option<Stretch>,
    hunks: Vec<Stretch>,
    has_hunks: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Between,
    /// Before a commit's first patch. Only a mailed one has its message at the margin.
    Commit {
        is_mailed: bool,
    },
    Header,
    /// In the encoded body of a binary patch, or the signature of a mailed one.
    Filler,
    /// With how many more lines of the old and the new file it has, and the columns of signs: two for a merge.
    Hunk {
        old: u64,
        new: u64,
        columns: usize,
    },
}

#[derive(Default)]
struct Parser {
    diff: Diff,
    state: State,
    open: Option<Open>,
    by_name: HashMap<String, usize>,
    hunks: usize,
    /// The latest hunk is remembered, as the last of `open`.
    is_hunk_kept: bool,
}

/// `None` if too much of the subject is something else.
pub(super) fn parse(subject: &Subject) -> io::Result<Option<Diff>> {
    let (mut parser, mut cleaner, mut count) = (Parser::default(), Cleaner::default(), 0);
    let mut lines = Lines::new(subject.source, subject.range.clone())?;
    while let Some(line) = lines.next()? {
        let text = cleaner.undressed(line.raw);
        count += 1;
        if !parser.hunk_line(&line, text) {
            parser.other_line(&line, text);
            if parser.diff.strays.outweigh(count) {
                return Ok(None);
            }
        }
    }
    parser.close();
    Ok(Some(parser.diff).filter(|diff| !diff.files.is_empty()))
}

/// `commit 1a2b3c4…` from `git log`, `From 1a2b3c4…` from `format-patch`, or `1a2b3c4 subject` from `--oneline`.
pub(super) fn starts_commit(text: &[u8]) -> bool {
    let id = text
        .strip_prefix(b"commit ")
        .or_else(|| text.strip_prefix(b"From "))
        .unwrap_or(text);
    let digits = id
        .iter()
        .take_while(|byte| byte.is_ascii_hexdigit())
        .count();
    digits >= 7 && id.get(digits).is_none_or(|&byte| byte == b' ')
}

/// ` src/a.rs | 12 ++--` from `--stat`, which says nothing that the list of files does not.
pub(super) fn is_statistic(text: &[u8]) -> bool {
    text.starts_with(b" ") && text.contains_str(" | ")
}

/// A header, an indented line of the message, or a line of `--stat`, `--numstat` or `--raw`.
fn describes_commit(text: &[u8]) -> bool {
    const STARTS: [&str; 10] = [
        " ", ":", "---", "Author", "Commit", "Date:", "Merge:", "Notes", "Reflog", "gpg:",
    ];
    text.is_empty()
        || text.contains(&b'\t')
        || STARTS
            .iter()
            .any(|start| text.starts_with(start.as_bytes()))
}

/// Encoded bytes, their heading, or the version of git that signs a mail.
fn is_filler(text: &[u8]) -> bool {
    !text.contains(&b' ')
        || text[0].is_ascii_digit()
        || text.starts_with(b"literal ")
        || text.starts_with(b"delta ")
}

impl Parser {
    /// Takes the line if it belongs to the current hunk.
    #[inline]
    fn hunk_line(&mut self, line: &Line, text: &[u8]) -> bool {
        let (State::Hunk { old, new, columns }, Some(open)) = (&mut self.state, &mut self.open)
        else {
            return false;
        };
        let signs = &text[..text.len().min(*columns)];
        let sign = signs.iter().find(|&&sign| sign != b' ');
        let (of_old, of_new) = match sign {
            Some(b'\\') => (0, 0),
            Some(b'+') if *new > 0 => (0, 1),
            Some(b'-') if *old > 0 || *columns > 1 => (1, 0),
            None if *new > 0 => (1, 1),
            _ => return false,
        };
        (*old, *new) = (old.saturating_sub(of_old), *new - of_new);
        if sign.is_some() {
            open.counts.removed += of_old;
            open.counts.added += of_new;
        }
        open.lines = *open.lines.start()..=line.number;
        if let Some(hunk) = open.hunks.last_mut().filter(|_| self.is_hunk_kept) {
            hunk.span.end = line.span.end;
        }
        true
    }

    fn other_line(&mut self, line: &Line, text: &[u8]) {
        let is_in_header = self.state == State::Header;
        if let Some(names) = text.strip_prefix(b"diff ") {
            self.start_patch(line, name_in_command(names));
        } else if let Some(name) = text.strip_prefix(b"--- ") {
            if !is_in_header || self.open.as_ref().is_some_and(|open| open.header.is_some()) {
                self.start_patch(line, name_in_header(name, b"a/"));
            }
            self.edit(line, |open| open.header = Some(Stretch::of(line)));
        } else if let (Some(state), Some(open)) = (hunk_start(text), &mut self.open) {
            self.is_hunk_kept = self.hunks < MOST_HUNKS || !open.has_hunks;
            open.hunks
                .extend(self.is_hunk_kept.then(|| Stretch::of(line)));
            (self.state, self.hunks, open.has_hunks) = (state, self.hunks + 1, true);
        } else if starts_commit(text) {
            self.close();
            self.state = State::Commit {
                is_mailed: text.starts_with(b"From "),
            };
            self.diff.commit_count += 1;
            self.diff
                .commits
                .extend((self.diff.commits.len() < MOST_REMEMBERED).then(|| Stretch::of(line)));
        } else if text == b"-- " || self.state == State::Filler && is_filler(text) {
            self.state = State::Filler;
        } else if is_in_header && !text.is_empty() {
            self.header_line(line, text);
        } else if matches!(self.state, State::Commit { is_mailed } if is_mailed || describes_commit(text))
        {
            if let Some(commit) = self
                .diff
                .commits
                .get_mut(self.diff.commit_count as usize - 1)
            {
                commit.span.end = line.span.end;
            }
        } else {
            self.state = State::Between;
            let is_preface = text.starts_with(b"Index: ")
                || text.starts_with(b"=====")
                || (self.open.is_none() && is_statistic(text));
            if !text.is_empty() && !is_preface {
                self.diff.strays.push(line);
            }
        }
    }

    fn header_line(&mut self, line: &Line, text: &[u8]) {
        let starts = |words: &[&str]| words.iter().any(|word| text.starts_with(word.as_bytes()));
        if let Some(name) = text.strip_prefix(b"+++ ") {
            return self.edit(line, |open| {
                if !name.starts_with(b"/dev/null") {
                    open.name = name_in_header(name, b"b/");
                }
                open.header
                    .get_or_insert_with(|| Stretch::of(line))
                    .span
                    .end = line.span.end;
            });
        }
        let change = match text
            .strip_prefix(b"rename from ")
            .or_else(|| text.strip_prefix(b"copy from "))
        {
            Some(old) => Some(format!("from {}", name(old))),
            None if starts(&["new file"]) => Some("new".to_owned()),
            None if starts(&["deleted file"]) => Some("deleted".to_owned()),
            None if starts(&["Binary files", "GIT binary"]) => Some("binary".to_owned()),
            None if starts(&["new mode"]) => Some(name(text)),
            None if starts(&[
                "index ",
                "old mode",
                "mode ",
                "similarity",
                "dissimilarity",
                "rename to",
                "copy to",
            ]) =>
            {
                None
            }
            None if starts(&["literal ", "delta "]) => return self.state = State::Filler,
            None => {
                self.state = State::Between;
                return self.diff.strays.push(line);
            }
        };
        self.edit(line, |open| open.change = change.or(open.change.take()));
    }

    fn edit(&mut self, line: &Line, change: impl FnOnce(&mut Open)) {
        if let Some(open) = &mut self.open {
            open.lines = *open.lines.start()..=line.number;
            change(open);
        }
    }

    fn start_patch(&mut self, line: &Line, name: String) {
        self.close();
        let (counts, lines) = (Counts::default(), line.number..=line.number);
        self.open = Some(Open {
            name,
            change: None,
            counts,
            lines,
            header: None,
            hunks: Vec::new(),
            has_hunks: false,
        });
        self.state = State::Header;
    }

    fn close(&mut self) {
        let Some(Open {
            name,
            change,
            counts,
            lines,
            header,
            hunks,
            ..
        }) = self.open.take()
        else {
            return;
        };
        let diff = &mut self.diff;
        diff.counts.add(counts);
        let file = match self.by_name.get(&name) {
            Some(&file) => file,
            None if diff.files.len() == MOST_REMEMBERED => return diff.further_patches += 1,
            None => {
                self.by_name.insert(name.clone(), diff.files.len());
                diff.files.push(File {
                    name,
                    change,
                    counts: Counts::default(),
                    lines,
                    patches: 0,
                });
                diff.files.len() - 1
            }
        };
        diff.files[file].counts.add(counts);
        diff.files[file].patches += 1;
        let commit = (diff.commit_count as usize).checked_sub(1);
        if let Some(header) = header
            .filter(|_| diff.patches.len() < MOST_REMEMBERED && commit < Some(MOST_REMEMBERED))
        {
            diff.patches.push(Patch {
                file,
                commit,
                header,
                hunks,
            });
        }
    }
}

impl Counts {
    pub fn add(&mut self, other: Counts) {
        self.added += other.added;
        self.removed += other.removed;
    }
}

/// Reads `@@ -12,7 +12,9 @@`, or a merge's `@@@ -1,2 -1,2 +1,3 @@@`.
fn hunk_start(text: &[u8]) -> Option<State> {
    let columns = text
        .iter()
        .take_while(|&&byte| byte == b'@')
        .count()
        .checked_sub(1)
        .filter(|&it| it > 0)?;
    let length = |range: &[u8], sign: &[u8]| match range
        .strip_prefix(sign)?
        .split(|&byte| byte == b',')
        .nth(1)
    {
        Some(length) => length.to_str().ok()?.parse().ok(),
        None => Some(1),
    };
    let mut ranges = text.split(|&byte| byte == b' ').skip(1);
    Some(State::Hunk {
        old: length(ranges.next()?, b"-")?,
        new: length(ranges.nth(columns - 1)?, b"+")?,
        columns,
    })
}

/// The second path of `diff --git a/x b/x` or `diff -ru old/x new/x`.
fn name_in_command(names: &[u8]) -> String {
    let mut after_spaces = memchr::memrchr_iter(b' ', names).map(|at| &names[at + 1..]);
    let last_word = memchr::memrchr(b' ', names).map_or(names, |at| &names[at + 1..]);
    name(
        after_spaces
            .find_map(|rest| rest.strip_prefix(b"b/").or(rest.strip_prefix(b"\"b/")))
            .unwrap_or(last_word),
    )
}

/// A tab parts the path from its date.
fn name_in_header(text: &[u8], prefix: &[u8]) -> String {
    let path = text.split(|&byte| byte == b'\t').next().unwrap_or(text);
    let path = path.strip_prefix(b"\"").unwrap_or(path);
    name(path.strip_prefix(prefix).unwrap_or(path))
}

fn name(text: &[u8]) -> String {
    let text = text.strip_suffix(b"\"").unwrap_or(text);
    text[..text.len().min(LONGEST_NAME)]
        .to_str_lossy()
        .into_owned()
}
