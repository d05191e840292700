//! Tables with a header, whose cells are parted by commas, semicolons or tabs and may be quoted.

use std::io;
use std::ops::Range;

use bstr::ByteSlice;

use super::rows::{self, Format};
use crate::json::BYTE_ORDER_MARK;
use crate::source::{at_most, read};
use crate::standout::{FieldId, Fields};
use crate::text::{Line, Lines, Stretch};
use crate::{Budget, Kind, Subject, View};

/// This many rows of the start must agree with the header.
const SAMPLED_ROWS: usize = 32;

/// A longer cell in the first line is a sentence, and not the name of a column.
const MAX_NAME_BYTES: usize = 80;

/// A quote that a line leaves open is looked for this far ahead, in turn. After that it is text.
const LOOKAHEADS: [usize; 4] = [1 << 10, 8 << 10, 64 << 10, 1 << 20];

/// Puts the cells of the record that starts `bytes` in `cells`, without their quotes. Returns
/// where the record ends, and whether one of its quotes might close after the end of `bytes`.
///
/// A quote is text unless it opens a cell and its partner ends one, so a stray quote spoils nothing.
#[inline]
fn split(bytes: &[u8], delimiter: u8, cells: &mut Vec<Range<usize>>) -> (usize, bool) {
    let ends_cell = |at: usize| {
        bytes
            .get(at)
            .is_none_or(|&byte| byte == delimiter || byte == b'\n')
    };
    let mut is_open = false;
    let mut at = 0;
    cells.clear();
    loop {
        let start = at;
        let mut quoted = None;
        if bytes.get(start) == Some(&b'"') {
            match closing_quote(bytes, start + 1) {
                Some(end) if ends_cell(end + 1) || bytes[end + 1] == b'\r' => {
                    quoted = Some(start + 1..end);
                    at = end;
                }
                Some(_) => {}
                None => is_open = true,
            }
        }
        while !ends_cell(at) {
            at += 1;
        }
        cells.push(quoted.unwrap_or(start..at));
        if bytes.get(at) != Some(&delimiter) {
            return (at, is_open);
        }
        at += 1;
    }
}

/// The first quote from `at` on that is not doubled.
fn closing_quote(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += memchr::memchr(b'"', &bytes[at..])?;
        if bytes.get(at + 1) != Some(&b'"') {
            return Some(at);
        }
        at += 2;
    }
}

/// Returns the delimiter, if `sample` starts a table.
pub(crate) fn delimiter(sample: &[u8]) -> Option<u8> {
    let sample = sample.trim_start_with(|it| it == '\r' || it == '\n');
    let header = sample.lines().next()?;
    let candidates = b",;\t".iter().filter(|it| header.contains(it));
    let tables = candidates.map(|&delimiter| (delimiter, first_rows(sample, delimiter)));
    let widest = tables
        .filter(|(_, rows)| is_table(rows))
        .max_by_key(|(_, rows)| rows[0].len());
    widest.map(|(delimiter, _)| delimiter)
}

fn first_rows(mut rest: &[u8], delimiter: u8) -> Vec<Vec<&[u8]>> {
    let mut rows = Vec::new();
    let mut cells = Vec::new();
    while rows.len() <= SAMPLED_ROWS
        && let (end, _) = split(rest, delimiter, &mut cells)
        && end < rest.len()
    {
        if !rest[..end].trim_ascii().is_empty() {
            let cells = cells.iter().map(|cell| rest[cell.clone()].trim_ascii_end());
            rows.push(cells.collect());
        }
        rest = &rest[end + 1..];
    }
    rows
}

/// Logs and source also have a steady number of commas or tabs, but their first line is like the rest.
fn is_table(rows: &[Vec<&[u8]>]) -> bool {
    let [header, body @ ..] = rows else {
        return false;
    };
    // A data frame's index has no name, and nor has what follows a trailing delimiter.
    let names = header.strip_prefix(&[&b""[..]]).unwrap_or(header);
    let names = names.strip_suffix(&[&b""[..]]).unwrap_or(names);
    let is_name = |cell: &&[u8]| {
        let is_sentence = cell.len() > MAX_NAME_BYTES || cell.contains_str(": ");
        !cell.is_empty() && !is_sentence && cell.find_byteset(b"={}\x1b").is_none()
    };
    if names.len() < 2 || body.len() < 2 || !names.iter().all(is_name) {
        return false;
    }

    let letters = |row: &[&[u8]]| {
        let mut letters = row.concat();
        letters.retain(|byte| !byte.is_ascii_digit());
        letters
    };
    let has_width = |row: &&Vec<&[u8]>| {
        let trimmed = row.strip_suffix(&[&b""[..]]).unwrap_or(row);
        row.len() == header.len() || trimmed.len() == header.len()
    };
    let repeats_name = |row: &&Vec<&[u8]>| {
        row.iter()
            .zip(header)
            .any(|(cell, name)| !name.is_empty() && cell == name)
    };
    let is_prose = names.len() == 2 && names[1].starts_with(b" ");
    let starts_as_log = names[0][0].is_ascii_digit() || names[0].contains(&b':');
    let is_regular = body.iter().filter(has_width).count() * 10 >= body.len() * 9;
    let has_own_header = body.iter().filter(repeats_name).count() * 10 <= body.len()
        && letters(header) != letters(&body[0]);
    is_regular && has_own_header && !is_prose && !starts_as_log
}

pub(crate) fn render(subject: &Subject, budget: Budget, delimiter: u8) -> io::Result<Option<View>> {
    let mut table = Table {
        subject,
        delimiter,
        fields: Fields::new(),
        columns: Vec::new(),
        cells: Vec::new(),
    };
    let mut lines = Lines::new(subject.source, subject.range.clone())?;
    while let Some(line) = lines.next()? {
        if let Some(last_byte) = table.record(&line, true)? {
            let mut header = Stretch::of(&line);
            rows::extend(&mut header, &mut lines, last_byte)?;
            return rows::render(subject, budget, Some(header), table);
        }
    }
    Ok(None)
}

struct Table<'a> {
    subject: &'a Subject<'a>,
    delimiter: u8,
    fields: Fields,
    /// It is empty until the header has been read.
    columns: Vec<FieldId>,
    /// The cells of the latest record.
    cells: Vec<Range<usize>>,
}

impl Format for Table<'_> {
    const KIND: Kind = Kind::Csv;

    #[inline]
    fn record(&mut self, line: &Line, is_surveyed: bool) -> io::Result<Option<u64>> {
        let start = line.span.start;
        // An even number of quotes leaves none open.
        if !is_surveyed
            && !line
                .raw
                .iter()
                .fold(false, |odd, &byte| odd ^ (byte == b'"'))
        {
            return Ok(line.raw.contains(&self.delimiter).then_some(start));
        }

        let mut ahead;
        let mut bytes = line.raw;
        let (mut end, mut is_cut) = split(bytes, self.delimiter, &mut self.cells);
        for length in LOOKAHEADS {
            if !is_cut {
                break;
            }
            let length = at_most(line.raw.len() + length, &(start..self.subject.range.end));
            ahead = read(self.subject.source, start..start + length as u64)?;
            bytes = &ahead;
            (end, is_cut) = split(bytes, self.delimiter, &mut self.cells);
            is_cut |= end == bytes.len();
        }

        let is_ragged = !self.columns.is_empty() && self.cells.len() != self.columns.len();
        if self.cells.len() == 1 || is_ragged && is_message(&bytes[..self.cells[0].end]) {
            return Ok(None);
        }
        let cells = self
            .cells
            .iter()
            .map(|cell| bytes[cell.clone()].trim_ascii());
        if self.columns.is_empty() {
            let names = cells.map(|name| name.strip_prefix(BYTE_ORDER_MARK).unwrap_or(name));
            self.columns = names
                .map(|name| self.fields.key(Fields::ROOT, None, name))
                .collect();
        } else if is_surveyed {
            for (cell, &column) in cells.zip(&self.columns) {
                self.fields.observe(column, cell, start);
            }
        }
        Ok(Some(start + end.saturating_sub(1) as u64))
    }

    fn fields(&self) -> &Fields {
        &self.fields
    }
}

/// Whether the first cell of a line opens as a message does: with a margin, a label or a place.
fn is_message(first: &[u8]) -> bool {
    let is_label = first.contains_str(": ") || first.contains(&b'(') && !first.contains(&b')');
    first.starts_with(b"  ") || is_label && !first.starts_with(b"\"")
}
