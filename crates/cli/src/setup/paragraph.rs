//! toolspool's own paragraph in a Markdown file of the user's.

use std::ops::Range;

use anyhow::{Result, bail};

const OPENING_MARKER: &str = "<!-- toolspool -->";
const CLOSING_MARKER: &str = "<!-- /toolspool -->";

/// The text between the markers.
pub(super) fn get(document: &str) -> Result<Option<String>> {
    let Some(range) = find(document)? else {
        return Ok(None);
    };
    let inner = &document[range.start + OPENING_MARKER.len()..range.end - CLOSING_MARKER.len()];
    Ok(Some(inner.trim().replace("\r\n", "\n")))
}

/// Returns `document` with `paragraph` between the markers. A new paragraph goes at the end.
pub(super) fn set(document: &str, paragraph: &str) -> Result<String> {
    let line_end = line_end_of(document);
    let marked = format!("{OPENING_MARKER}\n{paragraph}\n{CLOSING_MARKER}").replace('\n', line_end);
    if let Some(range) = find(document)? {
        return Ok([&document[..range.start], &marked, &document[range.end..]].concat());
    }

    let separator = if document.is_empty() { "" } else { line_end };
    Ok([document, separator, &marked, line_end].concat())
}

/// Returns `document` without the paragraph and the line ends that [`set`] put around it.
pub(super) fn remove(document: &str) -> Result<String> {
    let Some(range) = find(document)? else {
        return Ok(document.to_owned());
    };
    let line_end = line_end_of(document);
    let before = &document[..range.start];
    let after = &document[range.end..];
    let after = after.strip_prefix(line_end).unwrap_or(after);
    if after.is_empty() {
        return Ok(before.strip_suffix(line_end).unwrap_or(before).to_owned());
    }
    Ok([before, after].concat())
}

/// The position of the paragraph, with its markers.
fn find(document: &str) -> Result<Option<Range<usize>>> {
    let Some(start) = document.find(OPENING_MARKER) else {
        return Ok(None);
    };
    let Some(length) = document[start..].find(CLOSING_MARKER) else {
        bail!("it has {OPENING_MARKER} without {CLOSING_MARKER}");
    };
    Ok(Some(start..start + length + CLOSING_MARKER.len()))
}

fn line_end_of(document: &str) -> &'static str {
    if document.contains("\r\n") {
        "\r\n"
    } else {
        "\n"
    }
}
