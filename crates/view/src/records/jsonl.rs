//! JSON Lines, and also indented values one after another, as `jq '.[]'` prints them.

use std::io;

use bstr::ByteSlice;

use super::rows::{self, Format};
use crate::json::{BYTE_ORDER_MARK, Fault, Reader, Survey, is_json};
use crate::standout::Fields;
use crate::text::Line;
use crate::{Budget, Kind, Subject, View};

pub(crate) fn is_jsonl(sample: &[u8]) -> bool {
    let mut records = 0;
    let mut others = 0;
    let mut is_open = false;
    for line in sample.lines().map(<[u8]>::trim_ascii_end) {
        match line {
            [] => {}
            b"{" | b"[" if !is_open => {
                records += 1;
                is_open = true;
            }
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

/// Returns `None` if too much of the subject is not JSON.
pub(crate) fn render(subject: &Subject, budget: Budget) -> io::Result<Option<View>> {
    let reader = Reader::new(subject.source, subject.range.clone())?;
    let format = JsonLines {
        text_start: reader.offset(),
        reader,
        survey: Survey::of_records(),
    };
    rows::render(subject, budget, None, format)
}

struct JsonLines<'a> {
    reader: Reader<'a>,
    survey: Survey,
    /// The offset after any byte order mark.
    text_start: u64,
}

impl Format for JsonLines<'_> {
    const KIND: Kind = Kind::Jsonl;

    #[inline]
    fn record(&mut self, line: &Line, is_surveyed: bool) -> io::Result<Option<u64>> {
        let start = line.span.start;
        let outcome = match line.raw.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line.raw) {
            [b'{', .., b'}'] if !is_surveyed => return Ok(Some(start)),
            [b'{' | b'[', ..] => {
                self.reader.seek(start.max(self.text_start));
                if is_surveyed {
                    self.survey.record(&mut self.reader, start)
                } else {
                    self.reader.skip(0).map(drop)
                }
            }
            _ => return Ok(None),
        };
        let end = self.reader.offset();
        // `[12] done` is no record.
        let rest = line.raw.get((end - start) as usize..).unwrap_or_default();
        match outcome {
            Err(Fault::Io(error)) => Err(error),
            Ok(()) if matches!(rest.trim_ascii(), b"" | b",") => Ok(Some(end - 1)),
            _ => Ok(None),
        }
    }

    fn fields(&self) -> &Fields {
        &self.survey.fields
    }
}
