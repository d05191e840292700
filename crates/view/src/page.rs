//! Pages of an original, exact or cleaned.

use std::fmt::Write;
use std::io;
use std::ops::Range;

use crate::source::{at_most, read, stored_parts};
use crate::{Budget, Source, clean, whole_prefix};

/// The longest character, and also the length of `\xNN`.
const MAX_UNIT_BYTES: usize = 4;

/// An unbroken piece of an original.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Page {
    /// The page's bytes as text, with no notes.
    pub text: String,
    /// Where the next page starts.
    pub end: u64,
    /// Whether the page has bytes that are not UTF-8. An exact page spells each as `\xNN`.
    pub lossy: bool,
}

/// The exact text from `range.start`, cut on a line end if there is one, or else between characters.
///
/// A page stops at the gap's start, and one that starts inside the gap is empty and ends where the
/// gap does. Every page advances, so a budget too small for one character still gets one.
pub fn page(source: &dyn Source, range: Range<u64>, budget: Budget) -> io::Result<Page> {
    let end = range.end.min(source.len());
    let [before_gap, after_gap] = stored_parts(source, range.start.min(end)..end);
    if before_gap.is_empty() {
        return Ok(Page {
            end: after_gap.start,
            ..Page::default()
        });
    }
    let room = budget.bytes().max(MAX_UNIT_BYTES);
    // Reading past the budget keeps a character that straddles it from looking invalid.
    let length = at_most(room.saturating_add(MAX_UNIT_BYTES), &before_gap);
    let raw = read(source, range.start..range.start + length as u64)?;
    if raw.is_empty() {
        return Err(io::Error::new(
            io::ErrorKind::UnexpectedEof,
            "the original is shorter than was recorded",
        ));
    }
    let mut taken = fitting(&raw, room);
    let is_cut = (taken as u64) < before_gap.end - before_gap.start;
    if is_cut && let Some(line_end) = memchr::memrchr(b'\n', &raw[..taken]) {
        taken = line_end + 1;
    }
    let mut line_ends = memchr::memchr_iter(b'\n', &raw[..taken]);
    if let Some(line_end) = line_ends.nth(budget.lines().saturating_sub(1)) {
        taken = line_end + 1;
    }

    let mut page = Page {
        text: String::with_capacity(taken),
        end: range.start + taken as u64,
        lossy: false,
    };
    for chunk in raw[..taken].utf8_chunks() {
        page.text.push_str(chunk.valid());
        for byte in chunk.invalid() {
            page.lossy = true;
            write!(page.text, "\\x{byte:02x}").map_err(io::Error::other)?;
        }
    }
    Ok(page)
}

/// Like [`page`], but the text is [cleaned](clean) as in a view, and invalid bytes are U+FFFD.
pub fn clean_page(source: &dyn Source, range: Range<u64>, budget: Budget) -> io::Result<Page> {
    // Colour takes no room once it is dropped, so more than the budget is tried first.
    let mut window = budget.bytes().saturating_mul(2);
    loop {
        let exact = page(source, range.clone(), budget.with_bytes(window))?;
        if exact.text.is_empty() {
            return Ok(exact);
        }
        let mut raw = read(source, range.start..exact.end)?;
        let whole = whole_prefix(&raw);
        if whole > 0 && exact.end < range.end.min(source.len()) {
            raw.truncate(whole);
        }

        let text = clean(&raw);
        if text.len() <= budget.bytes() || window <= MAX_UNIT_BYTES {
            return Ok(Page {
                text,
                end: range.start + raw.len() as u64,
                lossy: exact.lossy,
            });
        }
        window = window.min(exact.text.len()) * budget.bytes() / text.len();
    }
}

/// How many bytes of `raw` can be shown in `room` bytes.
fn fitting(raw: &[u8], mut room: usize) -> usize {
    let mut taken = 0;
    for chunk in raw.utf8_chunks() {
        let valid = chunk.valid().floor_char_boundary(room);
        if valid < chunk.valid().len() {
            return taken + valid;
        }
        let invalid = chunk.invalid().len().min((room - valid) / MAX_UNIT_BYTES);
        taken += valid + invalid;
        room -= valid + invalid * MAX_UNIT_BYTES;
        if invalid < chunk.invalid().len() {
            break;
        }
    }
    taken
}
