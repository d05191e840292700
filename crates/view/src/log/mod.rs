//! The view of a log: how it began, how it ended, and the evidence wherever it is.
//!
//! `gather` reads lines, `signals` and `outline` describe them, `worth` weighs them with the `model` and by rule, and
//! `select` spends the budget. docs/evidence.md has the method and the figures.

mod choose;
mod features;
mod gather;
mod marks;
mod model;
mod outline;
mod repeats;
mod search;
mod select;
mod signals;
pub mod training;
mod verdict;
mod words;
mod worth;

use std::io;

use self::gather::Log;
use self::model::{Model, TRAINED};
use crate::text::{Lines, Sheet, line_start};
use crate::{Budget, Kind, Stream, Streams, Subject, View};

/// The lines and notes of a log with no failure. With the closing note and the receipt, that is under 2 KiB.
const QUIET_ROOM: usize = 1500;

/// A byte is shown only if a full budget of such bytes would hold this share of the evidence.
const LEAST_YIELD: f32 = 0.02;

/// Whether an output that is shown whole is a log. `sample` is its uncleaned start. Every short output comes here.
pub(crate) fn is_log(sample: &[u8], failed: bool) -> bool {
    Log::read(&sample, 0..sample.len() as u64).is_ok_and(|log| verdict::is_log(&log.entries, failed))
}

/// Views an output that does not fit and has no other structure. `None` when it is not a log.
pub(crate) fn render(subject: &Subject, budget: Budget) -> io::Result<Option<View>> {
    render_with(subject, budget, &TRAINED)
}

fn render_with(subject: &Subject, budget: Budget, model: &Model) -> io::Result<Option<View>> {
    let log = Log::read(subject.source, subject.range.clone())?;
    if !verdict::is_log(&log.entries, subject.failed) {
        return Ok(None);
    }
    let mut sheet = Sheet::new(subject, budget)?;
    let mut room = sheet.left().bytes() + sheet.used().bytes;
    if !subject.failed && !verdict::holds_failure(&log.entries) {
        room = room.min(QUIET_ROOM);
    }
    let price = LEAST_YIELD / room.max(1) as f32;
    let mut worths = worth::weigh(&log.entries, model, price);
    if let Some(streams) = subject.streams {
        for offset in share_of_lesser_stream(subject, streams, model, room / 4)? {
            let row = log.rows.partition_point(|row| row.span.end <= offset);
            if log.rows.get(row).is_some_and(|row| row.span.start <= offset) {
                let entry = log.entries.binary_search_by_key(&row, |entry| entry.line as usize);
                entry.into_iter().for_each(|entry| worths[entry].value += 1.0);
            } else {
                let before = sheet.used().bytes;
                let start = line_start(subject.source, subject.range.start, offset)?;
                if let Some(line) = Lines::new(subject.source, start..subject.range.end)?.next()? {
                    sheet.add(crate::text::Piece::of(subject.source, &line, room / 8)?);
                }
                room = (room + before).saturating_sub(sheet.used().bytes);
            }
        }
    }
    for piece in select::pieces(subject.source, &log, &worths, room, price)? {
        sheet.add(piece);
    }
    Ok(Some(sheet.finish(Kind::Log)))
}

/// Where the lines start that the stream with less output, usually stderr, would show in `room` by itself.
fn share_of_lesser_stream(
    subject: &Subject,
    streams: &dyn Streams,
    model: &Model,
    room: usize,
) -> io::Result<Vec<u64>> {
    let range_in = |stream| {
        io::Result::Ok(streams.offset_in(stream, subject.range.start)?..streams.offset_in(stream, subject.range.end)?)
    };
    let stderr = range_in(Stream::Stderr)?;
    let (stream, range) = match stderr.end - stderr.start <= subject.size() / 2 {
        true => (Stream::Stderr, stderr),
        false => (Stream::Stdout, range_in(Stream::Stdout)?),
    };
    let source = streams.alone(stream);
    let log = Log::read(&*source, range.clone())?;
    let starts: Vec<u64> = if range.end - range.start <= room as u64 / 2 {
        log.rows.iter().map(|row| row.span.start).collect()
    } else {
        let room = if verdict::holds_failure(&log.entries) { room } else { room.min(QUIET_ROOM / 2) };
        let price = LEAST_YIELD / room.max(1) as f32;
        let pieces = select::pieces(&*source, &log, &worth::weigh(&log.entries, model, price), room, price)?;
        pieces.iter().map(|piece| piece.span.start).collect()
    };
    starts.into_iter().map(|start| streams.offset_in_whole(stream, start)).collect()
}
