//! Answering a request to read an original back, with a page, a search or the exact bytes.

mod select;
mod source_range;

use std::io::{self, BufRead, Write};
use std::ops::Range;

pub(crate) use select::Selection;
pub use select::{LineRange, Read, range_of};
use source_range::SourceRange;
use toolspool_records::{Record, ResultId, Role, Shown};
use toolspool_store::Original;
use toolspool_view::{Source, Stream, clean_page, is_utf16, lost, note, page, stored_parts};

use crate::{Answer, Door, Error, Receipt, Result, Results, search, show};

impl Results {
    /// Answers with a page of an original, or with a search of it if `read` has a pattern.
    pub fn read(&self, id: &ResultId, read: &Read) -> Result<Answer> {
        let (record, original) = self.open(id)?;
        // An original that the store gave up on is known to be short, and its receipt says so.
        if record.totals.unstored.is_none() {
            check_intact(&original, &record)?;
        }
        let unstored_bytes = record.totals.bytes().saturating_sub(original.bytes(None));
        let mut receipt = Receipt::of(&record).with_count("unkept_bytes", unstored_bytes);

        let mut stream = read.chosen_stream();
        if stream.is_none() && has_mixed_encodings(&original)? {
            stream = Some(Stream::Stdout);
            receipt = receipt.with("stream", Stream::Stdout.to_string());
        }
        let reader = original.reader(stream);
        let selection = Selection::of(&reader, read)?;
        let mut answer = match &read.pattern {
            Some(pattern) => {
                search::answer(&selection, pattern, read.context, receipt, self.budget)?
            }
            None => {
                let cut_page = if read.plain { clean_page } else { page };
                let range = selection.range.clone();
                let lead = note_on_missing_stderr(&record, stream);
                show::page_by(
                    cut_page,
                    &selection.source,
                    range,
                    receipt,
                    &lead,
                    self.budget,
                )?
            }
        };

        answer.shown = Shown {
            stream,
            ranges: ranges_in_original(&selection.source, answer.shown.ranges)?,
        };
        Ok(self.deliver(&record, answer, Role::Page, None))
    }

    /// Writes the exact bytes that `read` selects, with no budget and no search.
    ///
    /// If some of those bytes were not stored, this returns a sentence that says which.
    pub fn read_raw(
        &self,
        id: &ResultId,
        read: &Read,
        output: &mut dyn Write,
    ) -> Result<Option<String>> {
        let (record, original) = self.open(id)?;
        let reader = original.reader(read.chosen_stream());
        let Selection {
            mut source,
            mut range,
            ..
        } = Selection::of(&reader, read)?;
        if read.pointer.is_none() && !read.plain {
            range = encoded_range(&source, range, reader.len())?;
            source = Box::new(reader);
        }

        for part in stored_parts(&source, range.clone()) {
            copy(&source, part, output)?;
        }
        // The check comes last, so that the caller gets whatever is left of a damaged original.
        check_intact(&original, &record)?;

        let Some(gap) = lost(&source, &range) else {
            return Ok(None);
        };
        Ok(Some(format!(
            "{} bytes at offset {} were past --max-result, and not kept",
            gap.end - gap.start,
            gap.start
        )))
    }

    /// Opens an original, and brings its record up to date with a command that is still writing.
    fn open(&self, id: &ResultId) -> Result<(Record, Original)> {
        let store = self.store()?;
        let mut record = store.record(id)?;
        let is_for_agent = matches!(self.door, Door::Tool { .. });
        if record.declined && is_for_agent {
            return Err(Error::Declined(id.clone()));
        }

        let original = store.original(id)?;
        original.refresh(&mut record);
        Ok((record, original))
    }
}

fn check_intact(original: &Original, record: &Record) -> Result<()> {
    original
        .check_against(&record.totals)
        .map_err(Error::Damaged)
}

/// Whether stdout is UTF-16 and stderr has bytes too. The two cannot then be read as one text.
fn has_mixed_encodings(original: &Original) -> io::Result<bool> {
    let has_stderr = original.bytes(Some(Stream::Stderr)) > 0;
    Ok(has_stderr && is_utf16(&original.reader(Some(Stream::Stdout)))?)
}

/// The bytes of an original that spell `range` of its text. The two differ only for UTF-16, whose
/// byte order mark belongs to the start.
fn encoded_range(text: &dyn Source, range: Range<u64>, length: u64) -> io::Result<Range<u64>> {
    let mut encoded = text.origin(range.clone())?.pop().unwrap_or_default();
    if range.start == 0 {
        encoded.start = 0;
    }
    if range.end == text.len() {
        encoded.end = length;
    }
    Ok(encoded)
}

/// Translates ranges of `source` into sorted ranges of the original that do not overlap.
fn ranges_in_original(source: &dyn Source, ranges: Vec<Range<u64>>) -> io::Result<Vec<Range<u64>>> {
    let mut spans = Vec::new();
    for range in ranges {
        spans.extend(source.origin(range)?);
    }
    // The original may spell a character as an escape. The later bytes of such a character have no
    // offsets of their own in the original, so a range of only those bytes is now empty.
    spans.retain(|span| !span.is_empty());
    spans.sort_by_key(|span| span.start);

    let mut joined: Vec<Range<u64>> = Vec::new();
    for span in spans {
        match joined.last_mut() {
            Some(last) if span.start <= last.end => last.end = last.end.max(span.end),
            _ => joined.push(span),
        }
    }
    Ok(joined)
}

/// Copies a range of `source` to `output`. Unlike [`io::copy`], it reports which side failed.
fn copy(source: &dyn Source, range: Range<u64>, output: &mut dyn Write) -> Result<()> {
    let mut input = SourceRange::buffered(source, range);
    loop {
        let block = input.fill_buf().map_err(Error::Original)?;
        if block.is_empty() {
            return Ok(());
        }
        output.write_all(block).map_err(Error::Output)?;
        let length = block.len();
        input.consume(length);
    }
}

/// An empty page of stderr must not suggest that a command with merged streams printed no error.
fn note_on_missing_stderr(record: &Record, stream: Option<Stream>) -> String {
    let has_only_stdout = record.totals.stderr_bytes == 0 && record.totals.stdout_bytes > 0;
    if stream == Some(Stream::Stderr) && has_only_stdout && record.run.is_some() {
        note(
            "where both streams went to one place, such as a terminal, all output counts as stdout",
        )
    } else {
        String::new()
    }
}
