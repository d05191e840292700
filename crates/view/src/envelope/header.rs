//! Finds where an output starts behind a client's header lines, a banner or HTTP headers.

use std::io;

use bstr::ByteSlice;

use crate::Source;
use crate::kind::{SAMPLE, Structure};
use crate::source::read;

/// A header has at most this many bytes and lines.
pub(super) const MAX_HEADER_BYTES: usize = 4096;
const MAX_HEADER_LINES: usize = 48;

/// Each candidate costs a test of every kind, so only this many are tried.
const MAX_CANDIDATES: usize = 8;

/// Returns the offset and the structure of the body, if the first `end` bytes have a header.
pub(crate) fn find(source: &dyn Source, end: u64) -> io::Result<Option<(u64, Structure)>> {
    let start = read(source, 0..end.min((MAX_HEADER_BYTES + SAMPLE) as u64))?;
    let structure_at = |at: usize| Structure::of(&start[at..start.len().min(at + SAMPLE)]);
    let own = structure_at(0);
    if own.is_some_and(|own| is_data(own) || own == Structure::Binary) {
        return Ok(None);
    }

    for at in starts(&start).skip(1) {
        // A header is the lesser part of an output.
        if at as u64 * 4 > end {
            break;
        }
        if let Some(structure) = structure_at(at)
            && (is_data(structure) || own.is_none() && structure != Structure::Binary)
        {
            return Ok(Some((at as u64, structure)));
        }
    }
    Ok(None)
}

/// Whether the structure has a strict syntax, which makes it surer than any other guess.
pub(super) fn is_data(structure: Structure) -> bool {
    matches!(
        structure,
        Structure::Json | Structure::Jsonl | Structure::Csv { .. } | Structure::Diff
    )
}

/// Where the output proper may start: at 0, or at a line that may follow a header.
pub(super) fn starts(sample: &[u8]) -> impl Iterator<Item = usize> {
    let mut candidates = vec![0];
    let mut at = 0;
    for (index, line) in sample.lines_with_terminator().enumerate() {
        at += line.len();
        if index == MAX_HEADER_LINES || at > MAX_HEADER_BYTES || at == sample.len() {
            break;
        }
        let next = &sample[at..];
        let is_last_comment = line.starts_with(b"#") && !next.starts_with(b"#");
        let introduces = matches!(line.trim_ascii_end(), [] | [.., b':' | b'>' | b'=' | b'`']);
        let opens_list = matches!(next, [b'[', b'{' | b'[' | b'"' | ..=b' ', ..]);
        let opens = opens_list || matches!(next[0], b'{' | b'<') || next.starts_with(b"diff ");
        let is_blank = matches!(next[0], b'\n' | b'\r');
        if (index == 0 || is_last_comment || introduces || opens) && !is_blank {
            candidates.push(at);
        }
    }
    candidates.into_iter().take(MAX_CANDIDATES)
}
