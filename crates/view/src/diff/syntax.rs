//! The kinds of line in a unified diff, and in what git prints around one.

use bstr::ByteSlice;

/// No path is longer.
const MAX_NAME_BYTES: usize = 1024;

/// The names of files that a tool writes end in one of these.
const GENERATED: &str =
    ".lock .lockb .lockfile -lock.json .lock.json -lock.yaml shrinkwrap.json go.sum .min.js";

/// Whether `sample`, which is cleaned, starts a diff. A log that quotes one further on does not.
pub(crate) fn is_diff(sample: &[u8]) -> bool {
    let first = sample
        .lines()
        .find(|line| !line.is_empty())
        .unwrap_or_default();
    let starts = starts_with_any(first, "diff |--- |Index: |Only in ")
        || starts_commit(first)
        || is_statistic(first);
    starts && (sample.contains_str("\n@@ -") || sample.contains_str("\ndiff --"))
}

fn starts_with_any(text: &[u8], starts: &str) -> bool {
    starts
        .split('|')
        .any(|start| text.starts_with(start.as_bytes()))
}

pub(super) fn is_generated(name: &[u8]) -> bool {
    GENERATED
        .split(' ')
        .any(|end| name.ends_with(end.as_bytes()))
}

/// `commit ID` from `git log`, `From ID` from `format-patch`, or `ID subject` from `--oneline`.
pub(super) fn starts_commit(text: &[u8]) -> bool {
    let id = text
        .strip_prefix(b"commit ")
        .or(text.strip_prefix(b"From "))
        .unwrap_or(text);
    let digits = id.iter().take_while(|it| it.is_ascii_hexdigit()).count();
    digits >= 7 && id.get(digits).is_none_or(|&byte| byte == b' ')
}

/// ` src/a.rs | 12 ++--` from `--stat`, which says nothing that the list of files does not.
pub(super) fn is_statistic(text: &[u8]) -> bool {
    text.starts_with(b" ") && text.contains_str(" | ")
}

/// What Subversion puts before a patch, or a blank line.
pub(super) fn is_preface(text: &[u8]) -> bool {
    text.is_empty() || starts_with_any(text, "Index: |=====")
}

/// A header, an indented line of the message, or a line of `--stat`, `--numstat` or `--raw`.
pub(super) fn describes_commit(text: &[u8]) -> bool {
    let starts = " |:|---|Author|Commit|Date:|Merge:|Notes|Reflog|gpg:";
    text.is_empty() || text.contains(&b'\t') || starts_with_any(text, starts)
}

/// Encoded bytes, their heading, or the version of git that signs a mail.
pub(super) fn is_filler(text: &[u8]) -> bool {
    !text.contains(&b' ') || text[0].is_ascii_digit() || starts_with_any(text, "literal |delta ")
}

/// Reads a line between `diff` and `---`. Returns the words for what it changes, if there are any.
pub(super) fn change_in_header(text: &[u8]) -> Option<String> {
    if let Some(old) = text
        .strip_prefix(b"rename from ")
        .or(text.strip_prefix(b"copy from "))
    {
        return Some(format!(", from {}", name(old).as_bstr()));
    }
    let words = match text.fields().next()? {
        _ if text.starts_with(b"new mode") => return Some(format!(", {}", name(text).as_bstr())),
        b"new" => ", new",
        b"deleted" => ", deleted",
        b"Binary" | b"GIT" => ", binary",
        b"index" | b"old" | b"mode" | b"similarity" | b"dissimilarity" | b"rename" | b"copy" => "",
        _ => return None,
    };
    Some(words.to_owned())
}

/// How many more lines of the old and of the new file a hunk has.
#[derive(Clone, Copy)]
pub(super) struct Lengths {
    pub old: u64,
    pub new: u64,
    /// A merge has two columns of signs.
    pub columns: usize,
}

/// Reads `@@ -12,7 +12,9 @@`, or a merge's `@@@ -1,2 -1,2 +1,3 @@@`.
pub(super) fn hunk_start(text: &[u8]) -> Option<Lengths> {
    let length = |range: &[u8], sign: &[u8]| match range.strip_prefix(sign)?.split_once_str(",") {
        Some((_, length)) => length.to_str().ok()?.parse().ok(),
        None => Some(1),
    };
    let mut words = text.strip_prefix(b"@@")?.split(|&byte| byte == b' ');
    let columns = words.next()?.len() + 1;
    Some(Lengths {
        old: length(words.next()?, b"-")?,
        new: length(words.nth(columns - 1)?, b"+")?,
        columns,
    })
}

/// The second path of `diff --git a/x b/x` or `diff -ru old/x new/x`.
pub(super) fn name_in_command(names: &[u8]) -> &[u8] {
    let mut starts = [" b/", " \"b/", " "].into_iter();
    let second = starts.find_map(|start| names.rsplit_once_str(start));
    name(second.map_or(names, |(_, path)| path))
}

/// The path after `---` or `+++`, without its `prefix` and the date after a tab.
pub(super) fn name_in_header<'a>(text: &'a [u8], prefix: &[u8]) -> &'a [u8] {
    let path = text.split_once_str("\t").map_or(text, |(path, _)| path);
    let path = path.strip_prefix(b"\"").unwrap_or(path);
    name(path.strip_prefix(prefix).unwrap_or(path))
}

fn name(text: &[u8]) -> &[u8] {
    let text = text.strip_suffix(b"\"").unwrap_or(text);
    &text[..text.len().min(MAX_NAME_BYTES)]
}
