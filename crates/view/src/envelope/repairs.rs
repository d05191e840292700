//! Extracts that mend lines: they drop a gutter, end lines at a bare CR, or drop a patch of binary.

use std::ops::Range;

use bstr::ByteSlice;

use super::extract::{Extract, Removed};
use super::header::{self, starts};
use crate::kind::{SAMPLE, Structure};
use crate::outline::{Gutter, Numbered};
use crate::{binary, note};

/// A gutter is known by this many numbered lines in a row.
const MIN_GUTTER_LINES: usize = 4;

/// A shorter patch of binary takes little room, and is shown like any other controls.
const MIN_PATCH_BYTES: usize = 128;

/// A patch of binary ends where this much text follows.
const MIN_TEXT_BYTES: usize = 32;

/// Whether the lines of `sample` are numbered, and hide a kind that the numbers are no help in.
/// Other text keeps its numbers, since its reader cites and edits by them.
pub(super) fn has_gutter(sample: &[u8]) -> bool {
    let counts_up = |at: usize| {
        let lines = sample[at..].lines().take(MIN_GUTTER_LINES);
        let numbered = lines.map_while(|line| Gutter::Numbers.split(line));
        let numbers: Vec<u64> = numbered.map(|line| line.number).collect();
        numbers.len() == MIN_GUTTER_LINES
            && numbers.is_sorted_by(|number, next| next.checked_sub(*number) == Some(1))
    };
    if !starts(sample).any(counts_up) {
        return false;
    }
    let Some(Extract { text, .. }) = strip_gutter(sample) else {
        return false;
    };

    let start = &text[..text.len().min(SAMPLE)];
    // The sample may end in the middle of the output, so JSON that it cuts short counts.
    if crate::json::is_json(start, false) {
        return true;
    }
    match Structure::of(start) {
        // The numbers are the first column of this table.
        Some(Structure::Csv { delimiter: b'\t' }) => sample.starts_with(b" "),
        structure => structure.is_some_and(header::is_data),
    }
}

/// Drops the number of each line that goes on with the count. Other lines stay as they are.
pub(super) fn strip_gutter(raw: &[u8]) -> Option<Extract> {
    let first = raw.lines().find_map(|line| Gutter::Numbers.split(line))?;
    let first_number = first.number;
    let mut extract = Extract::new(Removed::Gutter { first_number });
    let mut expected = first_number;
    let mut end = 0;
    for mut line in raw.lines_with_terminator() {
        end += line.len();
        if let Some(Numbered { number, text, .. }) = Gutter::Numbers.split(line)
            && number == expected
        {
            line = text;
            expected = number.wrapping_add(1);
        }
        extract.push(line, end - line.len()..end);
    }
    extract.finish()
}

/// Whether `sample` is data whose lines end in a bare CR. Progress frames have no such structure.
pub(super) fn ends_lines_with_cr(sample: &[u8]) -> bool {
    let sample = &sample[..sample.len().min(SAMPLE)];
    let count = |byte| memchr::memchr_iter(byte, sample).count();
    let returns = count(b'\r');
    returns > 2
        && returns > 2 * count(b'\n')
        && Structure::of(&sample.replace(b"\r", b"\n")).is_some_and(header::is_data)
}

pub(super) fn replace_cr(raw: &[u8]) -> Option<Extract> {
    let mut extract = Extract::new(Removed::CarriageReturns);
    extract.push(raw, 0..raw.len());
    for at in memchr::memchr_iter(b'\r', &raw[..extract.text.len()]) {
        if raw.get(at + 1) != Some(&b'\n') {
            extract.text[at] = b'\n';
        }
    }
    extract.finish()
}

/// Puts a note in the place of each patch of binary. Returns `None` if there is no patch, or if
/// the output is binary with patches of text.
pub(super) fn replace_binary(raw: &[u8]) -> Option<Extract> {
    // A short output is one sample, so only its patches can show that the rest of it is text.
    let is_long = raw.len() > 2 * SAMPLE;
    let is_binary = is_long && binary::is_binary_throughout(&raw, 0..raw.len() as u64).ok()?;
    if is_binary || binary::format_of(raw).is_some() {
        return None;
    }
    let patches = binary_patches(raw);
    let bytes: usize = patches.iter().map(Range::len).sum();
    if bytes == 0 || bytes * 2 > raw.len() {
        return None;
    }

    let mut extract = Extract::new(Removed::Binary { bytes });
    extract.lossy = true;
    let mut end = 0;
    for patch in patches {
        extract.push(&raw[end..patch.start], end..patch.start);
        extract.end_line();
        let words = note(format_args!("{} bytes of binary", patch.len()));
        extract.text.extend_from_slice(words.as_bytes());
        end = patch.end;
    }
    extract.push(&raw[end..], end..raw.len());
    extract.finish()
}

fn binary_patches(raw: &[u8]) -> Vec<Range<usize>> {
    let is_patch =
        |run: &Range<usize>| run.len() >= MIN_PATCH_BYTES && binary::is_binary(&raw[run.clone()]);
    let mut patches = Vec::new();
    let mut run = 0..0;
    let mut at = 0;
    for chunk in <[u8]>::utf8_chunks(raw) {
        let valid_end = at + chunk.valid().len();
        let end = valid_end + chunk.invalid().len();
        let controls = (at..valid_end).filter(|&at| binary::is_foreign_control(raw[at]));
        for odd in controls.chain(valid_end..end) {
            if run.is_empty() || odd >= run.end + MIN_TEXT_BYTES {
                if is_patch(&run) {
                    patches.push(run.clone());
                }
                run.start = odd;
            }
            run.end = odd + 1;
        }
        at = end;
    }
    if is_patch(&run) {
        patches.push(run);
    }
    patches
}
