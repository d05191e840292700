//! JSON Lines, and also indented values one after another, as `jq '.[]'` prints them.

use std::io;

use bstr::ByteSlice;

use super::Records;
use crate::json::{BYTE_ORDER_MARK, Fault, Reader, Survey, is_json};
use crate::source::{line_near, read};
use crate::text::{Line, Lines, Stretch};
use crate::{Budget, Kind, Subject, View};

/// Room for the spaces and the line end after a record.
const LONGEST_LINE_END: u64 = 256;

pub(crate) fn is_jsonl(sample: &[u8]) -> bool {
    let (mut records, mut others, mut is_open) = (0, 0, false);
    for line in sample
        .strip_prefix(BYTE_ORDER_MARK)
        .unwrap_or(sample)
        .lines()
        .map(<[u8]>::trim_ascii_end)
    {
        match line {
            [] => {}
            b"{" | b"[" if !is_open => (records, is_open) = (records + 1, true),
            b"}" | b"]" if is_open => is_open = false,
            [b' ' | b'\t', ..] if is_open => {}
            [b'{', b'"' | b' ' | b'}', ..] => records += 1,
            [b'[', .., b']'] if is_json(line, true) => records += 1,
            _ => others += 1,
        }
        // A poll may start inside a record, and a program may print a banner.
        if others > 3 + records / 8 {
            return false;
        }
    }
    records >= 2 && records > 2 * others
}

/// `None` if too much of the subject is not JSON.
pub(crate) fn render(subject: &Subject, budget: Budget) -> io::Result<Option<View>> {
    let (mut records, mut survey) = (Records::default(), Survey::of_records());
    let mut reader = Reader::new(subject.source, subject.range.clone())?;
    let text_start = reader.offset();
    let mut lines = Lines::new(subject.source, subject.range.clone())?;
    while let Some(line) = lines.next()? {
        let mut record = Stretch::of(&line);
        if matches!(line.raw, [b'{', .., b'}']) && records.skimmer.skims(subject, &line)? {
            records.push(record);
            continue;
        }
        if line.raw.trim_ascii().is_empty() {
            continue;
        }
        reader.seek(record.span.start.max(text_start));
        let outcome = match reader.peek() {
            // An indented value is part of a broken document.
            Ok(Some(b'{' | b'[')) if line.raw[0] > b' ' => {
                survey.record(&mut reader, record.span.start)
            }
            other => other.and(Err(Fault::Syntax(record.span.start))),
        };
        match outcome {
            Err(Fault::Io(error)) => return Err(error),
            Ok(()) if is_line_end(&reader, &line) => {
                while record.span.end < reader.offset() {
                    record.span.end = lines.next()?.map_or(reader.offset(), |line| line.span.end);
                }
                records.push(record);
            }
            _ => records.strays.push(&line),
        }
        if records.strays.outweigh(records.count) {
            return Ok(None);
        }
    }

    let record_at = |start: u64| {
        reader.seek(start.max(text_start));
        let end = reader.skip(0).map_or(start, |span| span.end);
        let rest = read(
            subject.source,
            end..subject.range.end.min(end + LONGEST_LINE_END),
        )?;
        let end = end + rest.find_byte(b'\n').map_or(rest.len(), |at| at + 1) as u64;
        Ok(Stretch {
            number: line_near(subject.source, start)?,
            span: start..end,
        })
    };
    if records.count < 2 {
        return Ok(None);
    }
    records.render(subject, budget, Kind::Jsonl, &survey.fields, record_at)
}

/// Whether the value just read leaves nothing else in the line that it started in: `[12] done` is no record.
fn is_line_end(reader: &Reader, line: &Line) -> bool {
    line.raw
        .get((reader.offset() - line.span.start) as usize..)
        .is_none_or(|rest| rest.trim_ascii().is_empty())
}
