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
            Entry::Hit {
                text: [b'A'..=b'Z', b'A'..=b'Z', ..],
                ..
            } => true,
            Entry::Hit {
                text: [b' ', b' ', ..] | [b'\t', ..],
                ..
            } => false,
            Entry::Hit { text, .. } => is_diagnostic(text),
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
        let syntaxes = [
            Syntax::Numbered,
            Syntax::Headed,
            Syntax::Unnumbered,
            Syntax::Paths,
        ];
        syntaxes.into_iter().find(|syntax| syntax.explains(sample))
    }

    fn explains(self, sample: &[u8]) -> bool {
        // Names under a heading for each directory are no paths by themselves.
        let has_directory_headings = sample.lines().take(SAMPLED_LINES).any(|line| {
            line.strip_suffix(b":").is_some_and(|path| path.contains(&b'/') && !path.contains(&b' '))
        });
        if self == Syntax::Paths && has_directory_headings {
            return false;
        }

        let (mut lines, mut strays, mut paths, mut sure_paths, mut hits, mut diagnostics) =
            (0, 0, 0, 0, 0, 0);
        for line in sample.lines().take(SAMPLED_LINES) {
            let path = match self.read(line) {
                Entry::Separator => continue,
                Entry::Context => &[][..],
                Entry::Path(path) => path,
                Entry::Hit { path, text } => {
                    hits += 1;
                    diagnostics += usize::from(is_diagnostic(text));
                    path
                }
                Entry::Stray => {
                    strays += 1;
                    &[]
                }
            };
            lines += 1;
            paths += usize::from(!path.is_empty());
            sure_paths += usize::from(is_surely_path(path, self));
            if strays > MAX_HEADER_LINES + lines / 10 {
                return false;
            }
        }
        let has_hits = self == Syntax::Paths || (hits >= paths.max(1) && diagnostics * 2 < hits);
        lines >= MIN_LINES
            && strays * 4 <= lines
            && has_hits
            && paths > 0
            && sure_paths * 3 >= paths * 2
    }

    #[inline]
    pub(super) fn read(self, line: &[u8]) -> Entry<'_> {
        if line.is_empty() || line == b"--" {
            return Entry::Separator;
        }
        let colon =
            || memchr::memchr(b':', &line[..line.len().min(MAX_PATH_BYTES)]).filter(|&at| at > 0);
        match self {
            Syntax::Numbered => {
                let hit = colon()
                    .and_then(|at| Some((&line[..at], after_number(&line[at + 1..], b':')?)));
                match hit {
                    Some((path, text)) if !is_context_with_time(path) => Entry::Hit { path, text },
                    _ if context_path(line).is_some() => Entry::Context,
                    _ => Entry::Stray,
                }
            }
            Syntax::Unnumbered => match colon().map(|at| (&line[..at], &line[at + 1..])) {
                Some((path, text)) if is_file_name(path) && !text.starts_with(b":") => {
                    Entry::Hit { path, text }
                }
                _ if memchr::memchr_iter(b'-', first_word(line))
                    .any(|at| has_extension(&line[..at])) =>
                {
                    Entry::Context
                }
                // `error: text` and `grep: path: denied` are messages.
                Some((path, [b' ', b'!'..=u8::MAX, ..] | [])) if !is_surely_path(path, self) => {
                    Entry::Stray
                }
                // `path::test` is a test runner's.
                Some((path, text)) if !text.starts_with(b":") => Entry::Hit { path, text },
                _ => Entry::Stray,
            },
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
    (digits > 0 && text.get(digits) == Some(&mark)).then(|| &text[digits + 1..])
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
    after_number(line, b'-')
        .and_then(|rest| after_number(rest, b'-'))
        .is_some()
        && !line.contains(&b' ')
}

/// A compiler or a linter puts one space between the place and its message. Source has none, or an indent.
fn is_diagnostic(text: &[u8]) -> bool {
    let text = after_number(text, b':').unwrap_or(text);
    let message = after_number(text, b':').unwrap_or(text);
    let message = &message[message
        .iter()
        .take_while(|byte| byte.is_ascii_digit())
        .count()..];
    matches!(message, [b' ', first, ..] if first.is_ascii_alphabetic() || *first == b'[')
        || [&b"error:"[..], b"warning:", b"Error:", b"Warning:"]
            .iter()
            .any(|word| message.starts_with(word))
}

/// It has a directory or an extension, and nothing that marks a timestamp, a command or a sentence.
fn is_surely_path(path: &[u8], syntax: Syntax) -> bool {
    let has_extension = has_extension(path);
    let before_space = first_word(path);
    // In a directory's or a file's name a space is fine. `cc -c x.c`, `Wrote a/b.txt` and `a.py ... ok` are not paths.
    let is_one_name = before_space.len() == path.len()
        || (has_extension
            && starts_name(before_space)
            && !path.contains_str(" -")
            && !path.contains_str(" /"));
    let is_dated = path.first().is_some_and(u8::is_ascii_digit) && !has_extension;
    let has_colon = syntax == Syntax::Paths && path.contains(&b':');
    is_one_name
        && !is_dated
        && !has_colon
        && (has_extension || path.contains(&b'/'))
        && path.find_byteset(b"\t\"<>,;").is_none()
}

/// Whether a name with a space can start with `word`. `[3/40]`, `3/40`, `[main/INFO]` and `src/a.c` are complete.
fn starts_name(word: &[u8]) -> bool {
    let is_count =
        word.first().is_some_and(u8::is_ascii_digit) && !word.iter().any(u8::is_ascii_alphabetic);
    word.contains(&b'/')
        && !is_count
        && !word.starts_with(b"[")
        && !word.starts_with(b"(")
        && !has_extension(word)
}

fn first_word(line: &[u8]) -> &[u8] {
    let start = &line[..line.len().min(MAX_PATH_BYTES)];
    &start[..memchr::memchr(b' ', start).unwrap_or(start.len())]
}

fn is_file_name(path: &[u8]) -> bool {
    has_extension(path) && first_word(path).len() == path.len()
}

fn has_extension(path: &[u8]) -> bool {
    memchr::memrchr(b'.', path)
        .map(|at| &path[at + 1..])
        .is_some_and(|it| {
            it.len() <= 10
                && it.first().is_some_and(u8::is_ascii_alphabetic)
                && it.iter().all(u8::is_ascii_alphanumeric)
        })
}
