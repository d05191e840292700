//! Reads a unified diff into files and hunks, in bounded memory.

use std::io;

use super::syntax::{self, Lengths};
use crate::Subject;
use crate::records::files::{File, Files};
use crate::records::patterns::wording;
use crate::records::shares::{Record, Shares};
use crate::records::strays::Strays;
use crate::text::{Cleaner, Line, Lines, Stretch};

/// No budget has lines for more commits, so further ones are only counted.
const MAX_COMMITS: usize = 2048;

/// The changes in this much of a hunk make its pattern.
const PATTERN_BYTES: u64 = 4096;

/// No real header says this much about its change.
const MAX_CHANGE_BYTES: usize = 2048;

#[derive(Default)]
pub(super) struct Diff {
    pub files: Files,
    pub shares: Shares,
    pub strays: Strays,
    /// What precedes the first patch of each commit.
    pub commits: Vec<Stretch>,
    pub commit_count: u64,
}

#[derive(Default)]
enum State {
    #[default]
    Between,
    /// Before a commit's first patch. Only a mailed one has its message at the margin.
    Commit {
        is_mailed: bool,
    },
    Header,
    /// In the encoded body of a binary patch, or in the signature of a mailed one.
    Filler,
    Hunk(Lengths, Record),
}

/// The changes to one file in one commit.
#[derive(Default)]
struct Patch {
    file: File,
    /// The file's index, and whether it is generated. They are looked up once its name is final.
    place: Option<(usize, bool)>,
    /// The `---` and `+++` lines.
    header: Option<Stretch>,
}

#[derive(Default)]
struct Parser {
    diff: Diff,
    state: State,
    commit: Option<Stretch>,
    patch: Option<Patch>,
}

/// Returns `None` if too much of the subject is something else.
pub(super) fn parse(subject: &Subject) -> io::Result<Option<Diff>> {
    let mut parser = Parser::default();
    let mut cleaner = Cleaner::default();
    let mut count = 0;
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
    parser.end_hunk();
    parser.end_patch();
    parser.end_commit();
    Ok(Some(parser.diff).filter(|diff| !diff.files.all.is_empty()))
}

impl Patch {
    fn place(&mut self, files: &mut Files) -> (usize, bool) {
        let path = &self.file.path;
        *self
            .place
            .get_or_insert_with(|| (files.index_of(path), syntax::is_generated(path)))
    }
}

impl Parser {
    /// Takes the line if it belongs to the current hunk.
    #[inline]
    fn hunk_line(&mut self, line: &Line, text: &[u8]) -> bool {
        let (State::Hunk(left, hunk), Some(patch)) = (&mut self.state, &mut self.patch) else {
            return false;
        };
        let sign = text.iter().take(left.columns).find(|&&sign| sign != b' ');
        let (old, new) = match sign {
            Some(b'\\') => (0, 0),
            Some(b'+') if left.new > 0 => (0, 1),
            Some(b'-') if left.old > 0 || left.columns > 1 => (1, 0),
            None if left.new > 0 => (1, 1),
            _ => return false,
        };
        left.old = left.old.saturating_sub(old);
        left.new -= new;
        if sign.is_some() {
            patch.file.counts.removed += old;
            patch.file.counts.added += new;
            if self.diff.shares.wants_patterns() && hunk.lines.size() < PATTERN_BYTES {
                hunk.pattern = hunk.pattern.rotate_left(1) ^ wording(text);
            }
        }
        patch.file.lines.1 = line.number;
        hunk.lines.span.end = line.span.end;
        true
    }

    fn other_line(&mut self, line: &Line, text: &[u8]) {
        self.end_hunk();
        if let Some(names) = text.strip_prefix(b"diff ") {
            self.start_patch(line, syntax::name_in_command(names));
        } else if let Some(name) = text.strip_prefix(b"--- ") {
            let has_header = self.patch.as_ref().is_some_and(|it| it.header.is_some());
            if has_header || !matches!(self.state, State::Header) {
                self.start_patch(line, syntax::name_in_header(name, b"a/"));
            }
            self.patch.get_or_insert_default().header = Some(Stretch::of(line));
        } else if let (Some(lengths), Some(patch)) = (syntax::hunk_start(text), &mut self.patch) {
            let hunk = Record {
                lines: Stretch::of(line),
                heading: patch.header.clone(),
                commit: self.commit.clone(),
                pattern: 0,
                is_generated: patch.place(&mut self.diff.files).1,
            };
            self.state = State::Hunk(lengths, hunk);
        } else if syntax::starts_commit(text) {
            self.end_patch();
            self.end_commit();
            self.diff.commit_count += 1;
            self.commit = Some(Stretch::of(line));
            self.state = State::Commit {
                is_mailed: text.starts_with(b"From "),
            };
        } else if text == b"-- " {
            self.state = State::Filler;
        } else if !self.continues_state(line, text) {
            self.state = State::Between;
            let is_statistic = self.patch.is_none() && syntax::is_statistic(text);
            if !is_statistic && !syntax::is_preface(text) {
                self.diff.strays.push(line);
            }
        }
    }

    /// Takes the line if it goes on with a commit's description, a patch's header or filler.
    fn continues_state(&mut self, line: &Line, text: &[u8]) -> bool {
        match (&self.state, &mut self.commit, &mut self.patch) {
            (State::Filler, ..) => return syntax::is_filler(text),
            (State::Commit { is_mailed }, Some(commit), _)
                if *is_mailed || syntax::describes_commit(text) =>
            {
                commit.span.end = line.span.end;
            }
            (State::Header, _, Some(patch)) => {
                if let Some(name) = text.strip_prefix(b"+++ ") {
                    if !name.starts_with(b"/dev/null") {
                        patch.file.path = syntax::name_in_header(name, b"b/").to_vec();
                    }
                    patch.header.get_or_insert(Stretch::of(line)).span.end = line.span.end;
                } else if let Some(change) = syntax::change_in_header(text)
                    && patch.file.change.len() < MAX_CHANGE_BYTES
                {
                    patch.file.change += &change;
                } else {
                    return false;
                }
                patch.file.lines.1 = line.number;
                if text.starts_with(b"GIT binary") {
                    self.state = State::Filler;
                }
            }
            _ => return false,
        }
        true
    }

    fn start_patch(&mut self, line: &Line, name: &[u8]) {
        self.end_patch();
        let file = &mut self.patch.insert(Patch::default()).file;
        file.path = name.to_vec();
        file.lines = (line.number, line.number);
        file.counts.entries = 1;
        self.state = State::Header;
    }

    fn end_hunk(&mut self) {
        if let State::Hunk(..) = self.state
            && let State::Hunk(_, hunk) = std::mem::take(&mut self.state)
            && let Some(patch) = &mut self.patch
        {
            let (file, _) = patch.place(&mut self.diff.files);
            self.diff.shares.push(file, hunk);
        }
    }

    fn end_patch(&mut self) {
        if let Some(mut patch) = self.patch.take() {
            let (index, _) = patch.place(&mut self.diff.files);
            let file = &mut self.diff.files.all[index];
            file.counts.add(patch.file.counts);
            file.change = patch.file.change;
            file.lines = patch.file.lines;
        }
    }

    fn end_commit(&mut self) {
        if self.diff.commits.len() < MAX_COMMITS {
            self.diff.commits.extend(self.commit.take());
        }
    }
}
