//! Searching an original. The answer is laid out as grep's: `12:a match`, `13-its context`, `--` between groups.

mod scan;

use std::io;
use std::ops::Range;

use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use toolspool_records::Shown;
use toolspool_view::{Budget, Source, bytes_of, clean, note, page, stored_parts};

use crate::read::Selection;
use crate::{Answer, Error, Receipt, Result};
use scan::{Hit, Scan};

const DEFAULT_CONTEXT: usize = 2;

/// Up to this size, coloured lines are also searched as a view shows them. That is many times slower.
const LARGEST_CLEANED: u64 = 32 << 20;

/// Of a longer line, this much is shown: around the match, or from its start.
const LINE_BYTES: u64 = 400;

/// Room for the closing note, and for the counts in the receipt.
const FRAME_BYTES: usize = 260;

/// Context is looked for this far from a match for each line that is asked for.
const CONTEXT_BYTES_PER_LINE: u64 = 4 << 10;

pub(crate) fn answer(
    selection: &Selection,
    pattern: &str,
    context: Option<usize>,
    receipt: Receipt,
    budget: Budget,
) -> Result<Answer> {
    let (source, range, indexed) = (&*selection.source, &selection.range, selection.indexed);
    let matcher = RegexMatcherBuilder::new()
        .multi_line(true)
        .crlf(true)
        .build(pattern);
    let matcher = matcher.map_err(|error| Error::Pattern(error.to_string()))?;
    let parts = stored_parts(source, range.clone());
    // One more than can be shown, so that the first that is not shown is known.
    let mut scan = Scan::new(
        &matcher,
        budget.lines() + 1,
        source.len() <= LARGEST_CLEANED,
    );
    for part in parts.iter().filter(|part| !part.is_empty()) {
        match indexed {
            Some(reader) => scan.run_in_parallel(reader, part.clone())?,
            None => scan.run(source, part.clone())?,
        }
    }

    let context = context.unwrap_or(DEFAULT_CONTEXT).min(budget.lines());
    let mut layout = Layout {
        source,
        matcher: &matcher,
        last_line: None,
        shown_to: 0,
        lossy: false,
    };
    let mut body = String::new();
    let mut room = budget.after(&receipt.line()).less(FRAME_BYTES, 2);
    let mut shown = 0;
    let mut ranges: Vec<Range<u64>> = Vec::new();
    for (index, hit) in scan.hits.iter().enumerate() {
        let part = &parts[usize::from(hit.line.start >= parts[0].end)];
        let next = scan
            .hits
            .get(index + 1)
            .map_or(part.end, |next| next.line.start.min(part.end));
        let bounds = layout.shown_to.max(part.start)..next;
        // The first hit gives up context until it fits, so that every answer advances.
        let mut contexts = std::iter::successors(Some(context), |&lines| {
            (index == 0 && lines > 0).then_some(lines / 2)
        });
        let fitting = contexts.find_map(|lines| {
            let mut trial = layout;
            let group = trial.group(hit, lines, bounds.clone());
            group
                .map(|group| room.holds(group.text.as_bytes()).then_some((trial, group)))
                .transpose()
        });
        let Some((advanced, group)) = fitting.transpose()? else {
            break;
        };
        layout = advanced;
        room = room.after(&group.text);
        shown += 1;
        body += &group.text;
        for line in group.shown {
            match ranges.last_mut() {
                Some(last) if last.end == line.start => last.end = line.end,
                _ => ranges.push(line),
            }
        }
    }

    let next_offset = scan.hits.get(shown).map(|hit| hit.line.start);
    if let Some(offset) = next_offset {
        body += &note(format_args!(
            "{} more lines match; search again with offset {offset}",
            scan.total - shown as u64
        ));
    }
    let receipt = Receipt {
        from: Some(range.start),
        next_offset,
        lossy: layout.lossy,
        ..receipt
    }
    .with("matches", scan.total)
    .with("shown", shown)
    .with("gap_bytes", source.gap().map(|gap| gap.end - gap.start));
    Ok(Answer::showing(receipt, &body, Shown::of(ranges)))
}

/// One hit with its context.
struct Group {
    text: String,
    /// The bytes that `text` shows of each line.
    shown: Vec<Range<u64>>,
}

#[derive(Clone, Copy)]
struct Layout<'a> {
    source: &'a dyn Source,
    matcher: &'a RegexMatcher,
    last_line: Option<u64>,
    shown_to: u64,
    lossy: bool,
}

impl Layout<'_> {
    /// A hit with up to `context` lines on each side, from within `bounds`.
    fn group(&mut self, hit: &Hit, context: usize, bounds: Range<u64>) -> io::Result<Group> {
        let reach = context as u64 * CONTEXT_BYTES_PER_LINE;
        let before = hit.line.start.saturating_sub(reach).max(bounds.start)..hit.line.start;
        let after = hit.line.end..(hit.line.end + reach).min(bounds.end);
        let starts_mid_line = before.start > bounds.start;
        let before = self.lines_of(before)?;
        let before = &before[before
            .len()
            .saturating_sub(context)
            .max(starts_mid_line.into())
            .min(before.len())..];
        let after = self.lines_of(after)?.into_iter().take(context);

        let first = hit.number - before.len() as u64;
        let apart = context > 0 && self.last_line.is_some_and(|last| last + 1 < first);
        let mut text = String::from(if apart { "--\n" } else { "" });
        let mut shown = Vec::new();
        for (number, line) in (first..).zip(
            before
                .iter()
                .cloned()
                .chain([hit.line.clone()])
                .chain(after),
        ) {
            (self.last_line, self.shown_to) = (Some(number), line.end);
            let (mark, at) = if number == hit.number {
                (':', Some(hit.at))
            } else {
                ('-', None)
            };
            let (line_text, line_shown) = self.line(line, at)?;
            text += &format!("{number}{mark}{line_text}\n");
            shown.push(line_shown);
        }
        Ok(Group { text, shown })
    }

    fn lines_of(&self, range: Range<u64>) -> io::Result<Vec<Range<u64>>> {
        let mut end = range.start;
        let lengths = bytes_of(self.source, range)?
            .split_inclusive(|&byte| byte == b'\n')
            .map(|line| line.len() as u64)
            .collect::<Vec<_>>();
        Ok(lengths
            .into_iter()
            .map(|len| {
                end += len;
                end - len..end
            })
            .collect())
    }

    fn line(
        &mut self,
        line: Range<u64>,
        first_match: Option<u64>,
    ) -> io::Result<(String, Range<u64>)> {
        let mut start = line.start;
        if let Some(at) = first_match.filter(|_| line.end - line.start > LINE_BYTES) {
            start = at.saturating_sub(LINE_BYTES / 4).max(line.start);
            let continuation = |byte: &&u8| (0x80..0xc0).contains(*byte);
            start += bytes_of(self.source, start..at.min(start + 3))?
                .iter()
                .take_while(continuation)
                .count() as u64;
        }
        let room = Budget::exactly(LINE_BYTES as usize);
        let page = page(self.source, start..line.end, room)?;
        self.lossy |= page.lossy;
        let exact = page.text.trim_end_matches(['\n', '\r']);
        let cleaned = clean(exact.as_bytes());
        // What matched may be a colour code, or text that a later frame overwrote.
        let hides_match = first_match.is_some()
            && cleaned != exact
            && !self.matcher.is_match(cleaned.as_bytes()).unwrap_or(false);
        let text = if hides_match { exact } else { &cleaned };
        let shown = start..page.end;
        let text = if shown == line {
            text.to_owned()
        } else {
            format!(
                "{} {text}",
                note(format_args!("bytes {start}-{} of a longer line", page.end)).trim_end()
            )
        };
        Ok((text, shown))
    }
}
