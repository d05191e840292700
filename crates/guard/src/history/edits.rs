//! Whether a text is still the same result after its client has changed it.
//!
//! Clients put reminders and messages around a result, and take them away again. That leaves the
//! result as it is. They also cut old results short or clear them, and that makes another result.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;

use memchr::memmem;
use toolspool_dialects::without_reminders;

/// Apart from reminders, a client never has more text than this around a result.
const MAX_MARGIN_BYTES: usize = 32 << 10;

/// Text of this size may be a client's own whatever it looks like.
const MAX_REMARK_BYTES: usize = 512;

/// The length of the pieces by which two texts are aligned.
const ANCHOR_BYTES: usize = 64;

/// The text that a client has added before and after a result. It is sent around the result's view
/// or stub, because it may be a message from the user.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Margins {
    before: String,
    after: String,
}

impl Margins {
    pub fn around(&self, mut text: String) -> String {
        if !self.before.trim().is_empty() {
            text = format!("{}\n{text}", self.before.trim_end());
        }
        if !self.after.trim().is_empty() {
            text = format!("{}\n{}", text.trim_end(), self.after.trim_start());
        }
        text
    }
}

/// Whether texts of these sizes can be the same result.
pub(crate) fn may_be_same(original_bytes: usize, text_bytes: usize) -> bool {
    original_bytes.abs_diff(text_bytes) <= MAX_MARGIN_BYTES
}

/// If `text` is `original` with text added or removed around it, returns what was added.
/// `has_same_images` says whether both results have attachments, and the same ones.
pub(crate) fn same_result(original: &[u8], text: &[u8], has_same_images: bool) -> Option<Margins> {
    let original = original.trim_ascii();
    let tool_text = own_words(original);
    let new_tool_text = own_words(text.trim_ascii());
    if !may_be_same(tool_text.len(), new_tool_text.len()) {
        return None;
    }

    // A result that has no text of its own is known by its images.
    if tool_text.is_empty() {
        if !has_same_images && !new_tool_text.is_empty() {
            return None;
        }
        return Some(new_margins(original, text, 0..0));
    }

    if let Some(found) = find_as_words(text, original) {
        return Some(Margins {
            before: String::from_utf8_lossy(&text[..found.start]).into(),
            after: String::from_utf8_lossy(&text[found.end..]).into(),
        });
    }
    let text = text.trim_ascii();
    let found = find_as_words(text, &tool_text).or_else(|| find_core(&tool_text, text))?;
    Some(new_margins(original, text, found))
}

/// `text` without the reminders that a client has put in it.
fn own_words(text: &[u8]) -> Cow<'_, [u8]> {
    without_reminders(text).map_or(Cow::Borrowed(text), Cow::Owned)
}

/// Where `text` has what is left of `original`, if all that is gone was the client's own.
fn find_core(original: &[u8], text: &[u8]) -> Option<Range<usize>> {
    let shared = longest_shared(original, text)?;
    let before = &original[..shared.in_original.start];
    let after = &original[shared.in_original.end..];
    let core = &original[shared.in_original];

    // A few letters in common are chance, and a tagged remark in common is not the result.
    let is_substantial = core.len() * 2 >= own_words(text).len() || core.contains(&b'\n');
    let is_result = !is_tagged(core) || is_tagged(original);
    // A client sets its own text apart by a blank line, and does not cut a result just there.
    let keeps_start = before.ends_with(b"\n\n") || is_remark(before, core);
    let keeps_end = after.starts_with(b"\n\n") || is_remark(after, core);
    if is_substantial && is_result && keeps_start && keeps_end {
        Some(shared.in_text)
    } else {
        None
    }
}

/// What `text` has around `core`. Whatever `original` had too is left out, because that may be what
/// the provider refused.
fn new_margins(original: &[u8], text: &[u8], core: Range<usize>) -> Margins {
    let old_lines: HashSet<&[u8]> = lines(original).collect();
    let new_part = |margin: &[u8]| {
        if memmem::find(original, margin.trim_ascii()).is_some() {
            return String::new();
        }
        let new_lines: Vec<&[u8]> = lines(margin)
            .filter(|line| !old_lines.contains(line))
            .collect();
        String::from_utf8_lossy(&new_lines.join(&b'\n')).into_owned()
    };
    Margins {
        before: new_part(&text[..core.start]),
        after: new_part(&text[core.end..]),
    }
}

/// Where `original` stands in `text`. A short result such as `ok` does not count inside a word.
fn find_as_words(text: &[u8], original: &[u8]) -> Option<Range<usize>> {
    let is_letter = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_alphanumeric);
    let start = memmem::find_iter(text, original).find(|&start| {
        let is_inside_word =
            is_letter(text[..start].last()) || is_letter(text.get(start + original.len()));
        original.len() >= ANCHOR_BYTES || !is_inside_word
    })?;
    Some(start..start + original.len())
}

/// A run of bytes that two texts have in common.
struct Shared {
    in_original: Range<usize>,
    in_text: Range<usize>,
}

/// The longest of the runs that go through the start, the middle or the end of `text`, or through
/// the start of `original`.
fn longest_shared(original: &[u8], text: &[u8]) -> Option<Shared> {
    let anchor_at = |bytes: &[u8], start: usize| start..bytes.len().min(start + ANCHOR_BYTES);

    let mut alignments = vec![(0, 0), (original.len(), text.len())];
    for start in [0, text.len() / 2] {
        if let Some(found) = memmem::find(original, &text[anchor_at(text, start)]) {
            alignments.push((found, start));
        }
    }
    if let Some(found) = memmem::find(text, &original[anchor_at(original, 0)]) {
        alignments.push((0, found));
    }

    let runs = alignments.into_iter().map(|(in_original, in_text)| {
        let (original_before, original_after) = original.split_at(in_original);
        let (text_before, text_after) = text.split_at(in_text);
        let before = common_length(original_before.iter().rev(), text_before.iter().rev());
        let after = common_length(original_after.iter(), text_after.iter());
        Shared {
            in_original: in_original - before..in_original + after,
            in_text: in_text - before..in_text + after,
        }
    });
    let longest = runs.max_by_key(|run| run.in_text.len())?;
    if text[longest.in_text.clone()].trim_ascii().is_empty() {
        return None;
    }
    Some(longest)
}

fn common_length<'a>(
    first: impl Iterator<Item = &'a u8>,
    second: impl Iterator<Item = &'a u8>,
) -> usize {
    let pairs = first.zip(second);
    pairs.take_while(|(first, second)| first == second).count()
}

/// Whether `margin`, which is gone from beside `core`, is small or tagged, as a client's text is.
fn is_remark(margin: &[u8], core: &[u8]) -> bool {
    margin.len() <= MAX_REMARK_BYTES.max(core.len() / 4) || is_tagged(margin)
}

/// Whether `text` stands between tags, as `<system-reminder>` text does.
fn is_tagged(text: &[u8]) -> bool {
    let text = text.trim_ascii();
    text.starts_with(b"<") && text.ends_with(b">")
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|&byte| byte == b'\n')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sent(original: &str, text: &str) -> Option<String> {
        let margins = same_result(original.as_bytes(), text.as_bytes(), false)?;
        Some(margins.around("STUB".into()))
    }

    fn reminder(text: &str) -> String {
        format!("\n\n<system-reminder>\n{text}\n</system-reminder>")
    }

    fn log(line_count: usize) -> String {
        (0..line_count)
            .map(|line| format!("line {line}\n"))
            .collect()
    }

    #[test]
    fn text_around_a_result_may_come_go_or_change() {
        for result in ["ok".to_owned(), log(3), log(30_000), "same\n".repeat(9000)] {
            let with = |text: &str| result.clone() + &reminder(text);
            let long = "Follow the rules of the project. ".repeat(300);
            assert_eq!(sent(&with("a"), &result).unwrap(), "STUB");
            assert_eq!(sent(&with(&long), &result).unwrap(), "STUB");
            assert_eq!(
                sent(&format!("Took 1 s\n{result}"), &result).unwrap(),
                "STUB"
            );

            let added = sent(&result, &format!("Took 1 s\n{}", with("stop"))).unwrap();
            assert_eq!(
                added,
                format!("Took 1 s\nSTUB\n{}", reminder("stop").trim())
            );
            assert_eq!(sent(&with("go"), &with("stop")).unwrap(), "STUB\nstop");

            let other = "Keep the list of tasks up to date. ".repeat(2000);
            let both = with(&other) + &reminder(&long);
            assert_eq!(sent(&both, &with(&long)).unwrap(), "STUB");
            assert_eq!(
                sent(&with(&long), &with(&other)).unwrap(),
                format!("STUB\n{other}")
            );
            let moved = format!("{}{result}", reminder(&long));
            assert_eq!(sent(&with(&long), &moved).unwrap(), "STUB");
            let paragraph = format!("{}\n\n{long}", result.trim_end());
            assert_eq!(sent(&paragraph, &result).unwrap(), "STUB");
        }
    }

    #[test]
    fn a_result_that_was_cut_or_cleared_is_another() {
        let cleared = "[Old tool result content cleared]";
        for result in [log(300), log(30_000)] {
            let start = &result[..result.len() / 2];
            assert_eq!(sent(&result, start), None);
            assert_eq!(sent(&result, &format!("{start}[cut]")), None);
            assert_eq!(sent(&result, cleared), None);
            assert_eq!(sent(&result, ""), None);
        }
        assert_eq!(sent("[ok]", cleared), None);
        assert_eq!(sent("on", cleared), None);
        let tail = reminder("the same");
        assert_eq!(
            sent(&format!("ok{tail}"), &format!("{cleared}{tail}")),
            None
        );
    }
}
