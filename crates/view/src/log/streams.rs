//! The share of a command's lesser stream, usually stderr, which the other must not crowd out.

use std::io;

use super::model::Model;
use super::select;
use crate::outline::Outline;
use crate::text::{Lines, Piece, line_start};
use crate::{Budget, Stream, Streams, Subject};

/// The stream gets up to one part in this many of the budget.
const PARTS: usize = 4;

/// The lines that the lesser stream would show by itself in its share of the budget.
#[derive(Default)]
pub struct Share {
    /// The lines that the outline of both streams has.
    pub entries: Vec<usize>,
    /// The lines that lie in a part which that outline did not read.
    pub unread: Vec<Piece>,
}

impl Share {
    pub fn of(
        subject: &Subject,
        outline: &Outline,
        budget: Budget,
        model: &Model,
    ) -> io::Result<Share> {
        let mut share = Share::default();
        let Some(streams) = subject.streams else {
            return Ok(share);
        };
        let Outline { rows, entries, .. } = outline;
        for offset in chosen_offsets(subject, streams, budget.share(1, PARTS), model)? {
            let row = rows.partition_point(|row| row.span.end <= offset);
            if rows.get(row).is_some_and(|row| row.span.start <= offset) {
                if let Ok(entry) = entries.binary_search_by_key(&row, |it| it.row as usize) {
                    share.entries.push(entry);
                }
                continue;
            }
            let start = line_start(subject.source, subject.range.start, offset)?;
            let mut lines = Lines::new(subject.source, start..subject.range.end)?;
            if let Some(line) = lines.next()? {
                let width = crate::chooser::SHORT_WIDTH;
                share.unread.push(Piece::of(subject.source, &line, width)?);
            }
        }
        Ok(share)
    }
}

/// Returns the offset in the whole output of each line that the lesser stream shows in `budget`.
fn chosen_offsets(
    subject: &Subject,
    streams: &dyn Streams,
    budget: Budget,
    model: &Model,
) -> io::Result<Vec<u64>> {
    let range_in = |stream| -> io::Result<_> {
        let start = streams.offset_in(stream, subject.range.start)?;
        Ok(start..streams.offset_in(stream, subject.range.end)?)
    };
    let stderr = range_in(Stream::Stderr)?;
    let stream = if stderr.end - stderr.start <= subject.size() / 2 {
        Stream::Stderr
    } else {
        Stream::Stdout
    };
    let source = streams.alone(stream);
    let alone = Subject {
        source: &*source,
        range: range_in(stream)?,
        streams: None,
        failed: false,
        ..subject.clone()
    };
    let outline = Outline::read(alone.source, alone.range.clone())?;

    // At worst, each line needs a note as long as itself.
    let mut shown = vec![alone.range.clone()];
    if alone.size() > budget.bytes() as u64 / 2 {
        shown = select::render(&alone, &outline, budget, model, Share::default())?.shown;
    }
    let mut offsets = Vec::new();
    for row in &outline.rows {
        let span = shown.partition_point(|span| span.end <= row.span.start);
        if shown.get(span).is_some_and(|it| it.start <= row.span.start) {
            offsets.push(streams.offset_in_whole(stream, row.span.start)?);
        }
    }
    Ok(offsets)
}
