//! Exact pages of an original.

use std::fmt::Write;
use std::io;
use std::ops::Range;

use crate::source::{at_most, read, stored_parts};
use crate::{Budget, Source};

/// The longest character, and also the length of `\xNN`.
const LONGEST_UNIT: usize = 4;

/// An unbroken piece of an original, exactly as the original has it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Page {
    /// The page's bytes as text, with nothing cleaned and no notes.
    pub text: String,
    /// Where the next page starts.
    pub end: u64,
    /// Whether the page has bytes that are not UTF-8. `text` spells each of them as `\xNN`.
    pub lossy: bool,
}

/// The exact text from `range.start`, cut on a line end where there is one, or else between characters.
///
/// A page stops at the gap's start, and one that starts inside the gap is empty and ends where the gap does. Every
/// page advances, so a budget too small for one character still gets one.
pub fn page(source: &dyn Source, range: Range<u64>, budget: Budget) -> io::Result<Page> {
    let end = range.end.min(source.len());
    let [before_gap, after_gap] = stored_parts(source, range.start.min(end)..end);
    if before_gap.is_empty() {
        return Ok(Page {
            end: after_gap.start,
            ..Page::default()
        });
    }
    let most = budget.bytes().max(LONGEST_UNIT);
    // Reading past the budget keeps a character that straddles it from looking invalid.
    let length = at_most(most.saturating_add(LONGEST_UNIT), &before_gap);
    let raw = read(source, range.start..range.start + length as u64)?;
    if raw.is_empty() {
        return Err(io::Error::new(
            io::ErrorKind::UnexpectedEof,
            "the original is shorter than was recorded",
        ));
    }
    let mut taken = fitting(&raw, most);
    if (taken as u64) < before_gap.end - before_gap.start {
        taken = memchr::memrchr(b'\n', &raw[..taken]).map_or(taken, |at| at + 1);
    }
    taken = memchr::memchr_iter(b'\n', &raw[..taken])
        .nth(budget.lines().saturating_sub(1))
        .map_or(taken, |at| at + 1);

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

/// How many bytes of `raw` can be shown in `room` bytes.
fn fitting(raw: &[u8], mut room: usize) -> usize {
    let mut taken = 0;
    for chunk in raw.utf8_chunks() {
        let valid = chunk.valid().floor_char_boundary(room);
        if valid < chunk.valid().len() {
            return taken + valid;
        }
        let invalid = chunk.invalid().len().min((room - valid) / LONGEST_UNIT);
        taken += valid + invalid;
        room -= valid + invalid * LONGEST_UNIT;
        if invalid < chunk.invalid().len() {
            break;
        }
    }
    taken
}
