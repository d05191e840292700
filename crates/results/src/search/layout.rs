//! Laying out hits as grep does: `12:a match`, `13-its context`, and `--` between groups.

use std::io;
use std::ops::Range;

use grep_matcher::Matcher;
use grep_regex::RegexMatcher;
use toolspool_view::{Budget, Source, bytes_of, clean, note, page, stored_parts};

use super::scan::Hit;
use crate::read::Selection;

/// Only this much of a longer line is shown: the part around the match, or else the line's start.
const MAX_LINE_BYTES: u64 = 400;

/// The part of a long line that is shown starts this far before the match.
const BYTES_BEFORE_MATCH: u64 = MAX_LINE_BYTES / 4;

/// For each line of context that is asked for, this much is read on each side of a hit.
const CONTEXT_BYTES_PER_LINE: u64 = 4 << 10;

/// In UTF-8, at most this many bytes follow the first byte of a character.
const MAX_CONTINUATION_BYTES: u64 = 3;

/// The hits that fit in one answer, with their context.
#[derive(Default)]
pub(super) struct HitPage {
    pub text: String,
    /// How many hits `text` holds. They are the first ones.
    pub hit_count: usize,
    /// The bytes of the source that `text` shows, in order. Adjacent ranges are joined.
    pub shown: Vec<Range<u64>>,
    /// Whether `text` spells any invalid byte as `\xNN`.
    pub lossy: bool,
    /// The number of the last line in `text`.
    last_line: Option<u64>,
    /// The offset at which that line ends. The context of the next hit starts no earlier.
    end: u64,
}

/// One hit with its context.
#[derive(Default)]
struct Group {
    text: String,
    /// The bytes that `text` shows of each line.
    shown: Vec<Range<u64>>,
    lossy: bool,
    /// The number of the group's last line.
    last_line: u64,
    /// The offset at which that line ends.
    end: u64,
}

/// What is shown of one line.
struct ShownLine {
    /// The text has no line end.
    text: String,
    range: Range<u64>,
    lossy: bool,
}

/// Lays out hits in order, each with up to `context` lines on each side, until one does not fit.
pub(super) fn lay_out(
    selection: &Selection,
    matcher: &RegexMatcher,
    hits: &[Hit],
    context: usize,
    mut room: Budget,
) -> io::Result<HitPage> {
    let mut layout = Layout {
        source: &*selection.source,
        matcher,
        page: HitPage::default(),
    };
    let [before_gap, after_gap] = stored_parts(layout.source, selection.range.clone());

    for (index, hit) in hits.iter().enumerate() {
        // Context never crosses the gap, repeats a line, or takes in the next hit.
        let mut bounds = if hit.line.start < before_gap.end {
            before_gap.clone()
        } else {
            after_gap.clone()
        };
        bounds.start = bounds.start.max(layout.page.end);
        if let Some(next_hit) = hits.get(index + 1) {
            bounds.end = bounds.end.min(next_hit.line.start);
        }

        let Some(group) = layout.fitting_group(hit, context, &bounds, room)? else {
            break;
        };
        room = room.after(&group.text);
        layout.page.push(group);
    }
    Ok(layout.page)
}

impl HitPage {
    fn push(&mut self, group: Group) {
        self.text += &group.text;
        self.hit_count += 1;
        self.lossy |= group.lossy;
        self.last_line = Some(group.last_line);
        self.end = group.end;

        for range in group.shown {
            match self.shown.last_mut() {
                Some(last) if last.end == range.start => last.end = range.end,
                _ => self.shown.push(range),
            }
        }
    }
}

/// A page of hits that is being filled.
struct Layout<'a> {
    source: &'a dyn Source,
    matcher: &'a RegexMatcher,
    page: HitPage,
}

impl Layout<'_> {
    /// Returns the group of a hit, or `None` if the group does not fit in `room`.
    ///
    /// The first hit of a page gives up context until it fits, so that every answer advances.
    fn fitting_group(
        &self,
        hit: &Hit,
        mut context: usize,
        bounds: &Range<u64>,
        room: Budget,
    ) -> io::Result<Option<Group>> {
        let is_first_hit = self.page.hit_count == 0;
        loop {
            let group = self.group(hit, context, bounds)?;
            if room.holds(group.text.as_bytes()) {
                return Ok(Some(group));
            }
            if !is_first_hit || context == 0 {
                return Ok(None);
            }
            context /= 2;
        }
    }

    /// Lays out a hit with up to `context` lines on each side, taken from within `bounds`.
    fn group(&self, hit: &Hit, context: usize, bounds: &Range<u64>) -> io::Result<Group> {
        let mut lines = self.lines_before(hit, context, bounds.start)?;
        let first_line = hit.line_number - lines.len() as u64;
        lines.push(hit.line.clone());
        lines.extend(self.lines_after(hit, context, bounds.end)?);

        let mut group = Group::default();
        let skips_lines = match self.page.last_line {
            Some(last_line) => last_line + 1 < first_line,
            None => false,
        };
        if context > 0 && skips_lines {
            group.text.push_str("--\n");
        }

        for (number, line) in (first_line..).zip(lines) {
            group.last_line = number;
            group.end = line.end;

            let is_hit = number == hit.line_number;
            let shown = if is_hit {
                self.show_line(line, Some(hit.match_start))?
            } else {
                self.show_line(line, None)?
            };
            let separator = if is_hit { ':' } else { '-' };
            group.text += &format!("{number}{separator}{}\n", shown.text);
            group.shown.push(shown.range);
            group.lossy |= shown.lossy;
        }
        Ok(group)
    }

    /// Finds up to `count` lines before a hit. None of them starts before `min_start`.
    fn lines_before(&self, hit: &Hit, count: usize, min_start: u64) -> io::Result<Vec<Range<u64>>> {
        let max_bytes = count as u64 * CONTEXT_BYTES_PER_LINE;
        let start = hit.line.start.saturating_sub(max_bytes).max(min_start);
        let mut lines = self.lines_in(start..hit.line.start)?;

        let mut surplus = lines.len().saturating_sub(count);
        let may_start_mid_line = start > min_start;
        if may_start_mid_line && !lines.is_empty() {
            surplus = surplus.max(1);
        }
        lines.drain(..surplus);
        Ok(lines)
    }

    /// Finds up to `count` lines after a hit. None of them ends after `max_end`.
    fn lines_after(&self, hit: &Hit, count: usize, max_end: u64) -> io::Result<Vec<Range<u64>>> {
        let max_bytes = count as u64 * CONTEXT_BYTES_PER_LINE;
        let end = (hit.line.end + max_bytes).min(max_end);
        let mut lines = self.lines_in(hit.line.end..end)?;
        lines.truncate(count);
        Ok(lines)
    }

    /// Splits a range of the source after each line end.
    fn lines_in(&self, range: Range<u64>) -> io::Result<Vec<Range<u64>>> {
        let mut start = range.start;
        let mut lines = Vec::new();
        for line in bytes_of(self.source, range)?.split_inclusive(|&byte| byte == b'\n') {
            let end = start + line.len() as u64;
            lines.push(start..end);
            start = end;
        }
        Ok(lines)
    }

    /// Shows a line, or a part of a long one. A line of context has no `match_start`.
    fn show_line(&self, line: Range<u64>, match_start: Option<u64>) -> io::Result<ShownLine> {
        let is_long = line.end - line.start > MAX_LINE_BYTES;
        let start = match match_start {
            Some(match_start) if is_long => self.start_before_match(line.start, match_start)?,
            _ => line.start,
        };
        let room = Budget::exactly(MAX_LINE_BYTES as usize);
        let part = page(self.source, start..line.end, room)?;
        let range = start..part.end;

        let exact = part.text.trim_end_matches(['\n', '\r']);
        let mut text = clean(exact.as_bytes());
        // What matched may be a colour code, or text that a carriage return overwrote.
        let cleaning_hid_match = match_start.is_some() && text != exact && !self.matches(&text);
        if cleaning_hid_match {
            text = exact.to_owned();
        }

        if range != line {
            let words = note(format_args!(
                "bytes {}-{} of a longer line",
                range.start, range.end
            ));
            text = format!("{} {text}", words.trim_end());
        }
        Ok(ShownLine {
            text,
            range,
            lossy: part.lossy,
        })
    }

    /// Returns the start of a character that lies a little before a match, on the match's line.
    fn start_before_match(&self, line_start: u64, match_start: u64) -> io::Result<u64> {
        let start = match_start
            .saturating_sub(BYTES_BEFORE_MATCH)
            .max(line_start);
        let end = match_start.min(start + MAX_CONTINUATION_BYTES);

        let first_bytes = bytes_of(self.source, start..end)?;
        let continuation_bytes = first_bytes
            .iter()
            .take_while(|&&byte| continues_character(byte))
            .count();
        Ok(start + continuation_bytes as u64)
    }

    fn matches(&self, text: &str) -> bool {
        self.matcher.is_match(text.as_bytes()).unwrap_or(false)
    }
}

fn continues_character(byte: u8) -> bool {
    (0x80..0xc0).contains(&byte)
}
