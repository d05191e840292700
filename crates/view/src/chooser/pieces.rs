//! Reads the chosen lines from the source.

use std::collections::BTreeMap;
use std::io;

use super::{CLIP_NOTE_BYTES, Chooser, FULL_WIDTH, SHORT_WIDTH};
use crate::Source;
use crate::outline::Row;
use crate::source::read;
use crate::text::clean::without_line_end;
use crate::text::{Extent, Line, Piece, neighbours};

/// Neighbouring rows of at most this size are read from the source together.
const MAX_BATCHED_ROW_BYTES: u64 = 4096;

impl Chooser<'_> {
    /// Returns the width of each row. Those that are shorter than their note would be are shown.
    fn row_widths(&self) -> Vec<usize> {
        let mut widths = vec![0; self.outline.rows.len()];
        for (before, after) in neighbours(self.shown.iter().copied()) {
            widths[self.gap(before, after).shown_rows].fill(FULL_WIDTH);
            if let Some(entry) = after {
                widths[self.outline.entries[entry].row as usize] = self.widths[entry];
            }
        }
        widths
    }

    pub(super) fn pieces(&self) -> io::Result<Vec<Piece>> {
        let source = self.subject.source;
        let rows = &self.outline.rows;
        let widths = self.row_widths();
        let mut remarks = BTreeMap::new();
        if self.counts_repeats {
            remarks = crate::log::count_repeats(self.outline, |row| widths[row] > 0);
        }

        let is_short = |row: &Row| row.span.end - row.span.start <= MAX_BATCHED_ROW_BYTES;
        let shown: Vec<usize> = (0..rows.len()).filter(|&row| widths[row] > 0).collect();
        let batches = shown.chunk_by(|&one, &next| {
            let (one, next) = (&rows[one], &rows[next]);
            one.span.end == next.span.start && is_short(one) && is_short(next)
        });
        let mut pieces = self.unread.clone();
        for batch in batches {
            let first = &rows[batch[0]];
            let mut bytes = Vec::new();
            if is_short(first) {
                let end = rows[batch[batch.len() - 1]].span.end;
                bytes = read(source, first.span.start..end)?;
            }
            for &at in batch {
                let span = &rows[at].span;
                let start = (span.start - first.span.start) as usize;
                let raw = bytes.get(start..(span.end - first.span.start) as usize);
                add_pieces(&mut pieces, source, &rows[at], raw, widths[at])?;
                if let Some(last) = pieces.last_mut() {
                    last.remark = remarks.remove(&at);
                }
            }
        }
        Ok(pieces)
    }
}

/// Adds a row in about `width` bytes: whole, or its start and, if there is room, its end.
fn add_pieces(
    pieces: &mut Vec<Piece>,
    source: &dyn Source,
    row: &Row,
    raw: Option<&[u8]>,
    width: usize,
) -> io::Result<()> {
    let mut end_width = 0;
    let mut start_width = row.bytes as usize;
    if start_width > width + CLIP_NOTE_BYTES {
        if width > SHORT_WIDTH + CLIP_NOTE_BYTES {
            end_width = (width / 3).min(width - SHORT_WIDTH);
        }
        start_width = width - end_width;
    }

    let mut start = match raw {
        Some(raw) => {
            let line = Line {
                number: row.number,
                span: row.span.clone(),
                raw: without_line_end(raw),
            };
            Piece::of(source, &line, start_width)?
        }
        None => Piece::read(source, row.number, row.span.clone(), start_width)?,
    };
    let rest = start.span.end..row.span.end;
    let ends_line = rest.is_empty() && row.extent.ends_line();
    start.extent = Extent::between(row.extent.starts_line(), ends_line);
    pieces.push(start);

    if end_width > 0 && !rest.is_empty() {
        let mut end = Piece::read_end(source, row.number, rest, end_width)?;
        end.extent = Extent::between(false, row.extent.ends_line());
        pieces.push(end);
    }
    Ok(())
}
