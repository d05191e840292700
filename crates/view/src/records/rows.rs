//! The view of JSON Lines and CSV: the records that stand out, the two ends, and the count.

use std::collections::VecDeque;
use std::io;

use super::patterns::{LEADING_RECORDS, Patterns};
use super::strays::Strays;
use crate::source::{line_near, read};
use crate::standout::{Fields, Scout};
use crate::text::{Cost, Line, Lines, ReadyCall, Sheet, Stretch};
use crate::{Budget, Kind, Subject, View, note};

/// This many records are remembered at each end. No budget has more lines.
const END_RECORDS: usize = 2000;

/// A record that is too large to be shown whole gets at least this much, which holds its name.
const RECORD_START_BYTES: usize = 400;

/// Past this many bytes, a record is parsed only if a fast search finds a word of failure in it.
const MAX_SURVEYED_BYTES: u64 = 32 << 20;

/// What JSON Lines and CSV differ in.
pub(super) trait Format {
    const KIND: Kind;

    /// Returns an offset in the last line of the record that `line` starts, or `None` if it starts
    /// none. The record's values are counted if `is_surveyed` is true.
    fn record(&mut self, line: &Line, is_surveyed: bool) -> io::Result<Option<u64>>;

    fn fields(&self) -> &Fields;
}

/// What the pass over the records remembers.
struct Rows {
    count: u64,
    first: Vec<Stretch>,
    last: VecDeque<Stretch>,
    patterns: Patterns<Stretch>,
    strays: Strays,
}

/// Returns `None` if too much of the subject is something else, or if no record fits.
pub(super) fn render<F: Format>(
    subject: &Subject,
    budget: Budget,
    header: Option<Stretch>,
    mut format: F,
) -> io::Result<Option<View>> {
    let mut body = subject.clone();
    if let Some(header) = &header {
        body.range.start = header.span.end;
    }
    let rows = survey(&body, budget, &mut format)?;
    if rows.count < 2 || rows.strays.outweigh(rows.count) {
        return Ok(None);
    }
    let mut notes = note(format_args!("{} records", rows.count));
    if subject.size() <= MAX_SURVEYED_BYTES {
        notes += &format.fields().counts(budget.share(1, 8));
    }
    let mut sheet = Sheet::new(subject, budget.after(&notes))?;
    if let Some(header) = &header
        && !add(&mut sheet, subject, header)?
    {
        return Ok(None);
    }
    rows.strays.add_to(&mut sheet, subject.source)?;

    // The best standout comes first, and then the ends, which show what is usual.
    let mut wanted = Vec::new();
    for standout in format.fields().standouts() {
        wanted.push(record_at(subject, standout.place, &mut format)?);
    }
    let ends = rows.first.first().into_iter().chain(rows.last.back());
    let after_best = wanted.len().min(1);
    wanted.splice(after_best..after_best, ends.cloned());
    let examples = rows.patterns.examples();
    let is_nearly_shown = subject.size() <= 4 * budget.bytes() as u64;
    let max_leading = if examples.is_none() || is_nearly_shown {
        END_RECORDS
    } else {
        LEADING_RECORDS
    };

    let mut is_any_shown = false;
    for record in wanted.iter().chain(examples.iter().flatten()) {
        is_any_shown |= add(&mut sheet, subject, record)?;
    }
    // The start gets two records for each one at the end.
    let mut last = rows.last.iter().rev();
    for (index, record) in rows.first.iter().take(max_leading).enumerate() {
        if !add(&mut sheet, subject, record)? {
            break;
        }
        if index % 2 == 1
            && let Some(record) = last.next()
            && !add(&mut sheet, subject, record)?
        {
            last = Default::default();
        }
    }
    rows.strays
        .add_rest(&mut sheet, subject.source, Cost::default())?;
    sheet.set_ready_call(ReadyCall::Onward);
    Ok(is_any_shown.then(|| sheet.finish_with(F::KIND, &notes)))
}

fn survey(subject: &Subject, budget: Budget, format: &mut impl Format) -> io::Result<Rows> {
    let start = subject.range.start;
    let mut rows = Rows {
        count: 0,
        first: Vec::new(),
        last: VecDeque::new(),
        patterns: Patterns::new(subject.size(), budget.bytes() / 2),
        strays: Strays::default(),
    };
    let mut lines = Lines::new(subject.source, start..subject.range.end)?;
    let mut scout = Scout::default();
    // No word of failure starts between the latest line and this offset.
    let mut clear_to = 0;
    loop {
        let (offset, ahead) = lines.buffered();
        if offset >= clear_to && offset - start > MAX_SURVEYED_BYTES {
            clear_to = offset + scout.quiet_length(ahead) as u64;
        }
        let Some(line) = lines.next()? else { break };
        if line.raw.trim_ascii_start().is_empty() {
            continue;
        }

        let Some(last_byte) = format.record(&line, line.span.end > clear_to)? else {
            rows.strays.push(&line);
            if rows.strays.outweigh(rows.count) {
                break;
            }
            continue;
        };

        let mut record = Stretch::of(&line);
        if last_byte < line.span.end && !line.is_clipped() {
            rows.patterns.push(line.raw, record.clone());
        } else {
            extend(&mut record, &mut lines, last_byte)?;
            if rows.patterns.is_open() {
                let text = read(subject.source, record.span.clone())?;
                rows.patterns.push(&text, record.clone());
            }
        }
        rows.count += 1;
        if rows.first.len() < END_RECORDS {
            rows.first.push(record.clone());
        } else {
            rows.last.pop_front();
        }
        rows.last.push_back(record);
    }
    Ok(rows)
}

/// Reads the record at `start` again.
fn record_at(subject: &Subject, start: u64, format: &mut impl Format) -> io::Result<Stretch> {
    let number = line_near(subject.source, start)?;
    let mut lines = Lines::numbered(subject.source, start..subject.range.end, number);
    let line = lines.next()?.ok_or(io::ErrorKind::UnexpectedEof)?;
    let mut record = Stretch::of(&line);
    let last_byte = format.record(&line, false)?.unwrap_or(start);
    extend(&mut record, &mut lines, last_byte)?;
    Ok(record)
}

/// Adds the next lines to `record` until it holds `last_byte`.
pub(super) fn extend(record: &mut Stretch, lines: &mut Lines, last_byte: u64) -> io::Result<()> {
    while record.span.end <= last_byte
        && let Some(line) = lines.next()?
    {
        record.span.end = line.span.end;
    }
    Ok(())
}

/// Adds the record whole, or its start if it would take most of any view. Returns whether it fit.
fn add(sheet: &mut Sheet, subject: &Subject, record: &Stretch) -> io::Result<bool> {
    let max_bytes = sheet.room().bytes() * 3 / 4;
    let start_bytes = RECORD_START_BYTES.max(max_bytes / 8);
    let pieces = if record.size() <= max_bytes as u64 {
        record.start(subject.source, max_bytes, usize::MAX)?
    } else {
        record.start(subject.source, start_bytes - 1, start_bytes)?
    };
    Ok(!pieces.is_empty() && sheet.add_all(pieces))
}
