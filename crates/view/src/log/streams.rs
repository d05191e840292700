//! The share of a command's lesser stream, usually stderr, which the other must not crowd out.

use std::io;

use super::Spending;
use super::gather::Log;
use super::model::Model;
use super::select;
use super::worth::{PINNED, Worth, weigh};
use crate::text::{Lines, Piece, line_start};
use crate::{Stream, Streams, Subject};

/// The stream gets up to one part in this many of the room.
const PARTS: usize = 4;

/// Pins the lines that the stream would show by itself in its share, and returns those of them that `log` lacks.
pub fn pin(
    subject: &Subject,
    streams: &dyn Streams,
    model: &Model,
    room: usize,
    log: &Log,
    worths: &mut [Worth],
) -> io::Result<Vec<Piece>> {
    let mut unread = Vec::new();
    for (offset, length) in own_choice(subject, streams, model, room / PARTS)? {
        let row = log.rows.partition_point(|row| row.span.end <= offset);
        if log
            .rows
            .get(row)
            .is_some_and(|row| row.span.start <= offset)
        {
            if let Ok(entry) = log
                .entries
                .binary_search_by_key(&row, |entry| entry.line as usize)
            {
                worths[entry].value += PINNED;
            }
        } else {
            let start = line_start(subject.source, subject.range.start, offset)?;
            if let Some(line) = Lines::new(subject.source, start..subject.range.end)?.next()? {
                unread.push(Piece::of(
                    subject.source,
                    &line,
                    (offset - start) as usize + length,
                )?);
            }
        }
    }
    Ok(unread)
}

/// For each chosen line, where it starts in the whole output, and how many bytes of it are shown.
fn own_choice(
    subject: &Subject,
    streams: &dyn Streams,
    model: &Model,
    room: usize,
) -> io::Result<Vec<(u64, usize)>> {
    let range_in = |stream| -> io::Result<_> {
        Ok(streams.offset_in(stream, subject.range.start)?
            ..streams.offset_in(stream, subject.range.end)?)
    };
    let stderr = range_in(Stream::Stderr)?;
    let (stream, range) = match stderr.end - stderr.start <= subject.size() / 2 {
        true => (Stream::Stderr, stderr),
        false => (Stream::Stdout, range_in(Stream::Stdout)?),
    };
    let source = streams.alone(stream);
    let log = Log::read(&*source, range.clone())?;
    // At worst, each line needs a note as long as itself.
    let lines: Vec<(u64, usize)> = if range.end - range.start <= room as u64 / 2 {
        log.rows
            .iter()
            .map(|row| (row.span.start, row.bytes as usize))
            .collect()
    } else {
        let Spending { room, price } = Spending::on(&log.entries, false, room);
        let pieces = select::pieces(
            &*source,
            &log,
            &weigh(&log.entries, model, price),
            room,
            price,
        )?;
        pieces
            .iter()
            .map(|piece| (piece.span.start, piece.text.len()))
            .collect()
    };
    lines
        .into_iter()
        .map(|(start, length)| Ok((streams.offset_in_whole(stream, start)?, length)))
        .collect()
}
