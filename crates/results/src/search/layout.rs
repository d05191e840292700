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

/// The ends of context lines are looked for in blocks of this size.
const BLOCK_BYTES: u64 = 4 << 10;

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
    /// The context that the first hit has, if it had to give some up to fit.
    pub reduced_context: Option<usize>,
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
    /// How many lines on each side of the hit the group was allowed.
    context: usize,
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
        start: selection.range.start,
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
        if group.context < context {
            layout.page.reduced_context = Some(group.context);
        }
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
    /// Where the search starts, which may be inside a line.
    start: u64,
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

        let mut group = Group {
            context,
            ..Group::default()
        };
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
        let mut lines = Vec::new();
        let mut line_end = hit.line.start;
        // The last byte before the hit is the line end of the first line that is wanted.
        let mut end = line_end.saturating_sub(1);
        while lines.len() < count && end > min_start {
            let start = end.saturating_sub(BLOCK_BYTES).max(min_start);
            let block = bytes_of(self.source, start..end)?;
            for at in memchr::memrchr_iter(b'\n', &block).take(count - lines.len()) {
                let line_start = start + at as u64 + 1;
                lines.push(line_start..line_end);
                line_end = line_start;
            }
            end = start;
        }
        if lines.len() < count && line_end > min_start {
            lines.push(min_start..line_end);
        }
        lines.reverse();
        Ok(lines)
    }

    /// Finds up to `count` lines after a hit. None of them ends after `max_end`.
    fn lines_after(&self, hit: &Hit, count: usize, max_end: u64) -> io::Result<Vec<Range<u64>>> {
        let mut lines = Vec::new();
        let mut line_start = hit.line.end;
        let mut start = line_start;
        while lines.len() < count && start < max_end {
            let end = max_end.min(start + BLOCK_BYTES);
            let block = bytes_of(self.source, start..end)?;
            for at in memchr::memchr_iter(b'\n', &block).take(count - lines.len()) {
                let line_end = start + at as u64 + 1;
                lines.push(line_start..line_end);
                line_start = line_end;
            }
            start = end;
        }
        if lines.len() < count && line_start < max_end {
            lines.push(line_start..max_end);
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

        let starts_mid_line = match_start.is_none()
            && start == self.start
            && start > 0
            && self.source.gap().is_none_or(|gap| gap.end != start)
            && bytes_of(self.source, start - 1..start)? != b"\n";
        if range != line || starts_mid_line {
            let words = note(format_args!(
                "bytes {}-{} of a longer line",
                range.start, range.end
            ));
            text = format!("{} {text}", words.trim_end());
        }
        if exact.trim_start_matches('\r').contains('\r') && !cleaning_hid_match {
            text = format!("{} {text}", note("last frame of a redrawn line").trim_end());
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
