//! Tables with a header, whose cells are parted by commas, semicolons or tabs and may be quoted.

use std::io;

use bstr::ByteSlice;

use super::Records;
use crate::json::BYTE_ORDER_MARK;
use crate::source::line_near;
use crate::standout::Fields;
use crate::strays::WIDEST_STRAY;
use crate::text::{Line, Lines, Stretch};
use crate::{Budget, Kind, Subject, View};

/// How many rows of the start must agree with the header.
const SAMPLED_ROWS: usize = 32;

/// A longer cell in the first line is a sentence, not the name of a column.
const LONGEST_NAME: usize = 80;

/// Splits lines into cells.
struct Splitter {
    delimiter: u8,
    /// The last line ended inside a quoted cell, so the next goes on with its record.
    in_quotes: bool,
    column: usize,
}

impl Splitter {
    fn new(delimiter: u8) -> Splitter {
        Splitter {
            delimiter,
            in_quotes: false,
            column: 0,
        }
    }

    /// Visits each cell that starts in `line`, with its column and without its quotes.
    #[inline]
    fn split<'a>(&mut self, mut rest: &'a [u8], mut visit: impl FnMut(usize, &'a [u8])) {
        if !self.in_quotes {
            self.column = 0;
        }
        loop {
            let is_new = !self.in_quotes;
            if is_new && let [b'"', inside @ ..] = rest {
                (rest, self.in_quotes) = (inside, true);
            }
            let quoted = self.in_quotes.then(|| {
                closing_quote(rest)
                    .inspect(|_| self.in_quotes = false)
                    .unwrap_or(rest.len())
            });
            let from = quoted.unwrap_or(0);
            let end = rest[from..]
                .iter()
                .position(|&byte| byte == self.delimiter)
                .map(|at| from + at);
            if is_new {
                visit(self.column, &rest[..quoted.or(end).unwrap_or(rest.len())]);
            }
            let Some(end) = end else { return };
            rest = &rest[end + 1..];
            self.column += 1;
        }
    }

    /// Reads the next record, or what there is of it.
    #[inline]
    fn record(
        &mut self,
        lines: &mut Lines,
        mut visit: impl FnMut(&mut Self, &Line) -> io::Result<()>,
    ) -> io::Result<Option<Stretch>> {
        let mut record: Option<Stretch> = None;
        while let Some(line) = lines.next()? {
            if record.is_none() && line.raw.is_empty() {
                continue;
            }
            visit(self, &line)?;
            record.get_or_insert_with(|| Stretch::of(&line)).span.end = line.span.end;
            // The quote that closes a cell may lie in the part of a huge line that is not read.
            self.in_quotes &= !line.is_clipped();
            if !self.in_quotes {
                break;
            }
        }
        Ok(record)
    }
}

fn closing_quote(inside: &[u8]) -> Option<usize> {
    let mut at = 0;
    loop {
        at += memchr::memchr(b'"', &inside[at..])?;
        if inside.get(at + 1) != Some(&b'"') {
            return Some(at);
        }
        at += 2;
    }
}

/// Whether a line with the wrong number of cells opens as a message does: with a margin, a label or a place.
fn is_message(line: &[u8], delimiter: u8) -> bool {
    let first = line
        .split(|&byte| byte == delimiter)
        .next()
        .unwrap_or_default();
    let is_unquoted = !first.starts_with(b"\"");
    is_unquoted
        && (first.starts_with(b"  ")
            || first.contains_str(": ")
            || first.contains(&b'(') && !first.contains(&b')'))
}

/// The delimiter, if `sample` starts a table.
pub(crate) fn delimiter(sample: &[u8]) -> Option<u8> {
    let sample = sample
        .strip_prefix(BYTE_ORDER_MARK)
        .unwrap_or(sample)
        .trim_start_with(|it| it == '\r' || it == '\n');
    let header = sample.lines().next()?;
    let tables = b",;\t"
        .iter()
        .filter(|delimiter| header.contains(delimiter))
        .map(|&it| (it, rows(sample, it)));
    tables
        .filter(|(_, rows)| is_table(rows))
        .max_by_key(|(_, rows)| rows[0].len())
        .map(|(delimiter, _)| delimiter)
}

/// The first rows that have ended.
fn rows(sample: &[u8], delimiter: u8) -> Vec<Vec<&[u8]>> {
    let (mut splitter, mut rows, mut row) = (Splitter::new(delimiter), Vec::new(), Vec::new());
    for line in sample[..sample.rfind_byte(b'\n').unwrap_or(0)]
        .lines()
        .filter(|line| !line.is_empty())
    {
        splitter.split(line.strip_suffix(b"\r").unwrap_or(line), |_, cell| {
            row.push(cell)
        });
        if !splitter.in_quotes {
            rows.push(std::mem::take(&mut row));
        }
        if rows.len() > SAMPLED_ROWS {
            break;
        }
    }
    rows
}

/// Logs and source also have a steady number of commas or tabs, but their first line is like the others.
fn is_table(rows: &[Vec<&[u8]>]) -> bool {
    let [header, body @ ..] = rows else {
        return false;
    };
    let is_name = |cell: &&[u8]| {
        (1..=LONGEST_NAME).contains(&cell.len())
            && !cell.contains_str(": ")
            && cell.find_byteset(b"={}\x1b").is_none()
    };
    let letters = |row: &[&[u8]]| {
        row.concat()
            .into_iter()
            .filter(|byte| !byte.is_ascii_digit())
            .collect::<Vec<u8>>()
    };
    let recurs = |row: &Vec<&[u8]>| {
        row.iter()
            .zip(header)
            .any(|(cell, name)| !name.is_empty() && cell == name)
    };
    let is_prose = header.len() == 2 && header[1].starts_with(b" ");
    // A data frame leaves the name of its index empty.
    let names = &header[usize::from(header[0].is_empty())..];
    names.len() >= 2
        && body.len() >= 2
        && !is_prose
        && names.iter().all(is_name)
        && !names[0][0].is_ascii_digit()
        && !names[0].contains(&b':')
        && body.iter().filter(|row| row.len() == header.len()).count() * 10 >= body.len() * 9
        && body.iter().filter(|row| recurs(row)).count() * 10 <= body.len()
        && letters(header) != letters(&body[0])
}

pub(crate) fn render(subject: &Subject, budget: Budget, delimiter: u8) -> io::Result<Option<View>> {
    let (mut records, mut fields, mut columns) = (Records::default(), Fields::new(), Vec::new());
    let mut splitter = Splitter::new(delimiter);
    let mut lines = Lines::new(subject.source, subject.range.clone())?;
    records.header = splitter.record(&mut lines, |splitter, line| {
        let names = line.raw.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line.raw);
        splitter.split(names, |_, name| {
            columns.push(fields.key(Fields::ROOT, None, name.trim_ascii()))
        });
        Ok(())
    })?;

    let mut is_stray = false;
    loop {
        let mut start = None;
        let record = splitter.record(&mut lines, |splitter, line| {
            let is_first = start.is_none();
            let start = *start.get_or_insert(line.span.start);
            let goes_on = is_stray && line.raw.starts_with(b"  ");
            is_stray = is_first
                && line.raw[0] != b'"'
                && (goes_on || line.raw.iter().all(|&byte| byte != delimiter));
            if is_stray {
                records.strays.push(line);
                return Ok(());
            }
            if records.skimmer.skims(subject, line)? {
                // An even number of quotes leaves none open.
                if splitter.in_quotes
                    || line
                        .raw
                        .iter()
                        .fold(false, |odd, &byte| odd ^ (byte == b'"'))
                {
                    splitter.split(line.raw, |_, _| {});
                }
                return Ok(());
            }
            splitter.split(line.raw, |column, cell| {
                if let Some(&field) = columns.get(column) {
                    fields.observe(field, cell.trim_ascii(), start);
                }
            });
            // A message may hold the delimiter, but seldom as often as a record does.
            if is_first && !splitter.in_quotes && splitter.column + 1 != columns.len() {
                is_stray = is_message(line.raw, delimiter);
                match is_stray {
                    true => records.strays.push(line),
                    false if line.raw.len() <= WIDEST_STRAY => {
                        records.strays.examine(line, line.raw)
                    }
                    false => {}
                }
            }
            Ok(())
        })?;
        match record {
            None => break,
            Some(_) if is_stray && records.strays.outweigh(records.count) => return Ok(None),
            Some(_) if is_stray => {}
            Some(record) => records.push(record),
        }
    }

    records.render(subject, budget, Kind::Csv, &fields, |start| {
        let number = line_near(subject.source, start)?;
        // A record that goes on past this could not be shown anyway.
        let end = subject
            .range
            .end
            .min(start.saturating_add(4 * budget.bytes() as u64));
        let mut lines = Lines::numbered(subject.source, start..end, number);
        let record = Splitter::new(delimiter).record(&mut lines, |splitter, line| {
            splitter.split(line.raw, |_, _| {});
            Ok(())
        })?;
        Ok(record.unwrap_or(Stretch {
            number,
            span: start..start,
        }))
    })
}
