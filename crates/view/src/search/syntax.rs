//! The ways that searches and listings print their lines.

use bstr::ByteSlice;

use crate::text::lanes::length_before;

/// No path is longer.
const MAX_PATH_BYTES: usize = 1024;

/// Fewer lines prove nothing.
const MIN_LINES: usize = 3;

/// A client or a shell may put this many lines of its own before the hits.
const MAX_HEADER_LINES: usize = 12;

/// How many lines of the start decide.
const SAMPLED_LINES: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Syntax {
    /// `path:12:text`, with `path-11-text` for context.
    Numbered,
    /// `path:12: message`, with no word such as `error` that would rank the messages.
    Findings,
    /// `path:text`, with `path-text` for context.
    Unnumbered,
    /// A line with the path, then `12:text` and `11-text`.
    Headed,
    /// A path in each line.
    Paths,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Entry<'a> {
    /// Under a heading, the path is empty.
    Hit {
        path: &'a [u8],
        text: &'a [u8],
    },
    Path(&'a [u8]),
    Context,
    Separator,
    Stray,
}

impl Entry<'_> {
    /// Whether the line could as well be a tool's message.
    #[inline]
    pub fn may_be_message(&self) -> bool {
        match *self {
            Entry::Hit { text, .. } => {
                matches!(text, [b'A'..=b'Z', b'A'..=b'Z', ..]) || is_diagnostic(text)
            }
            Entry::Path(path) => {
                path[0].is_ascii_uppercase()
                    || length_before(path, |it| it.equal(b' ') | it.equal(b':')) < path.len()
            }
            _ => false,
        }
    }
}

impl Syntax {
    /// The syntax of `sample`, which is cleaned, if it is a search's or a listing's.
    pub fn of(sample: &[u8]) -> Option<Syntax> {
        use Syntax::*;
        let syntaxes = [Numbered, Findings, Headed, Unnumbered, Paths];
        syntaxes.into_iter().find(|syntax| syntax.explains(sample))
    }

    fn explains(self, sample: &[u8]) -> bool {
        let mut lines = 0;
        let mut strays = 0;
        let mut hits = 0;
        let mut diagnostics = 0;
        let mut paths = Vec::new();
        for line in sample.lines().take(SAMPLED_LINES) {
            // Names under a heading for each directory are no paths by themselves.
            if self == Syntax::Paths
                && line.ends_with(b":")
                && line.contains(&b'/')
                && !line.contains(&b' ')
            {
                return false;
            }
            match self.read(line) {
                Entry::Separator => continue,
                Entry::Context => {}
                Entry::Path(path) => paths.push(path),
                Entry::Hit { path, text } => {
                    hits += 1;
                    diagnostics += usize::from(match self {
                        Syntax::Findings => {
                            starts_with_severity(after_column(text).trim_ascii_start())
                        }
                        _ => is_diagnostic(text),
                    });
                    paths.push(path);
                }
                Entry::Stray => strays += 1,
            }
            lines += 1;
            if strays > MAX_HEADER_LINES + lines / 10 {
                return false;
            }
        }
        paths.retain(|path| !path.is_empty());
        let sure_paths = paths.iter().filter(|it| is_surely_path(it, self)).count();
        let has_paths = sure_paths > 0 && sure_paths * 3 >= paths.len() * 2;
        let has_hits = self == Syntax::Paths || hits >= paths.len() && diagnostics * 2 < hits;
        lines >= MIN_LINES && strays * 4 <= lines && has_paths && has_hits
    }

    #[inline]
    pub(super) fn read(self, line: &[u8]) -> Entry<'_> {
        if line.is_empty() || line == b"--" {
            return Entry::Separator;
        }
        let colon = || memchr::memchr(b':', &line[..line.len().min(MAX_PATH_BYTES)]);
        match self {
            Syntax::Numbered | Syntax::Findings => {
                if let Some(at @ 1..) = colon()
                    && let Some(text) = after_number(&line[at + 1..], b':')
                    && let path = &line[..at]
                    && !is_context_with_time(path)
                {
                    return Entry::Hit { path, text };
                }
                context_path(line).map_or(Entry::Stray, |_| Entry::Context)
            }
            Syntax::Unnumbered => {
                let (path, rest) = line.split_at(colon().unwrap_or(0));
                let text = rest.get(1..).unwrap_or_default();
                // `path::test` is a test runner's.
                let has_colon = !path.is_empty() && !text.starts_with(b":");
                // `error: text` and `grep: path: denied` are messages.
                let is_message = || {
                    matches!(text, [b' ', b'!'..=u8::MAX, ..] | []) && !is_surely_path(path, self)
                };
                let mut dashes = memchr::memchr_iter(b'-', first_word(line));
                if has_colon && has_extension(path) && !path.contains(&b' ') {
                    Entry::Hit { path, text }
                } else if dashes.any(|at| has_extension(&line[..at])) {
                    Entry::Context
                } else if has_colon && !is_message() {
                    Entry::Hit { path, text }
                } else {
                    Entry::Stray
                }
            }
            Syntax::Headed if let Some(text) = after_number(line, b':') => {
                Entry::Hit { path: &[], text }
            }
            Syntax::Headed if after_number(line, b'-').is_some() && !is_dated_path(line) => {
                Entry::Context
            }
            Syntax::Headed | Syntax::Paths => match colon() {
                _ if line.len() > MAX_PATH_BYTES || line[0] <= b' ' => Entry::Stray,
                Some(at) if line[at..].contains_str(": ") || line.ends_with(b":") => Entry::Stray,
                _ => Entry::Path(line),
            },
        }
    }
}

/// What follows the digits and `mark` that start `text`.
#[inline]
fn after_number(text: &[u8], mark: u8) -> Option<&[u8]> {
    let digits = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    if digits == 0 {
        return None;
    }
    text[digits..].strip_prefix(&[mark])
}

/// What precedes the first colon in `a.rs-12-at 10:30:00`, but not in `2024-05-01-a b.md:3:`.
fn is_context_with_time(start: &[u8]) -> bool {
    memchr::memchr(b' ', start).is_some()
        && context_path(start).is_some_and(|path| has_extension(path) || !has_extension(start))
}

/// The path in `path-12-text`, if it has no space.
fn context_path(line: &[u8]) -> Option<&[u8]> {
    let word = first_word(line);
    memchr::memchr_iter(b'-', word)
        .find(|&at| after_number(&word[at + 1..], b'-').is_some())
        .map(|at| &word[..at])
}

/// `2024-05-01-post.md` is a heading, though it starts like a line of context.
fn is_dated_path(line: &[u8]) -> bool {
    let after_date = after_number(line, b'-').and_then(|rest| after_number(rest, b'-'));
    after_date.is_some() && !line.contains(&b' ')
}

/// A compiler or a linter puts one space before its message. Source has none, or an indent.
fn is_diagnostic(text: &[u8]) -> bool {
    let message = after_column(text);
    matches!(message, [b' ', b'a'..=b'z' | b'A'..=b'Z' | b'[', ..]) || starts_with_severity(message)
}

fn starts_with_severity(message: &[u8]) -> bool {
    let labels = ["error:", "note:", "warning:", "Error:", "Warning:"];
    labels.iter().any(|it| message.starts_with(it.as_bytes()))
}

fn after_column(text: &[u8]) -> &[u8] {
    let end = text.iter().position(|it| !matches!(it, b'0'..=b'9' | b':'));
    &text[end.unwrap_or(text.len())..]
}

/// Whether it has a directory or an extension, and no sign of a timestamp, command or sentence.
fn is_surely_path(path: &[u8], syntax: Syntax) -> bool {
    let has_extension = has_extension(path);
    let start = first_word(path);
    // A name may have a space, but `cc -c x.c`, `Wrote a/b.txt` and `a.py ... ok` are not paths.
    let has_arguments = path.contains_str(" -") || path.contains_str(" /");
    let is_one_name = start == path || has_extension && starts_name(start) && !has_arguments;
    let is_dated = path.first().is_some_and(u8::is_ascii_digit) && !has_extension;
    let has_colon = syntax == Syntax::Paths && path.contains(&b':');
    let has_punctuation = has_colon || path.find_byteset(b"\t\"<>,;").is_some();
    is_one_name && !is_dated && !has_punctuation && (has_extension || path.contains(&b'/'))
}

/// Whether a name with a space can start with `word`. `3/40`, `[main/INFO]` and `src/a.c` cannot.
fn starts_name(word: &[u8]) -> bool {
    let is_count = matches!(word, [b'0'..=b'9', ..]) && !word.iter().any(u8::is_ascii_alphabetic);
    let is_bracketed = matches!(word, [b'[' | b'(', ..]);
    word.contains(&b'/') && !is_count && !is_bracketed && !has_extension(word)
}

fn first_word(line: &[u8]) -> &[u8] {
    let start = &line[..line.len().min(MAX_PATH_BYTES)];
    &start[..memchr::memchr(b' ', start).unwrap_or(start.len())]
}

fn has_extension(path: &[u8]) -> bool {
    let start = memchr::memrchr(b'.', path).map_or(path.len(), |dot| dot + 1);
    let extension = &path[start..];
    let is_word = extension.len() <= 10 && extension.iter().all(u8::is_ascii_alphanumeric);
    is_word && extension.first().is_some_and(u8::is_ascii_alphabetic)
}
