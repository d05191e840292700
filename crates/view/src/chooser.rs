//! Spends a budget on the entries of an outline. A line is never shown without its headings.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::Range;

use crate::outline::{Outline, Row};
use crate::source::read;
use crate::text::clean::without_line_end;
use crate::text::{Cost, Extent, Line, Piece, Sheet};
use crate::{Budget, Kind, Source, Subject, View};

/// The bytes that are shown of a long line, unless more are asked for.
pub const SHORT_WIDTH: usize = 256;

/// The width at which no line is cut.
pub const FULL_WIDTH: usize = u32::MAX as usize;

/// About what the note for a cut inside a line takes. A line is not cut to save less.
const CLIP_NOTE_BYTES: usize = 44;

/// About what the words that count repeats take.
const COUNT_NOTE_BYTES: usize = 32;

/// Blank lines between two shown lines are shown up to this size, even if a note would be shorter.
const MAX_BLANK_BYTES: usize = 64;
const MAX_NUMBERED_BLANK_BYTES: usize = 512;

/// A cut of this many lines saves too little to be worth the break.
const MAX_BRIDGED_LINES: usize = 3;

/// Neighbouring rows of at most this size are read from the source together.
const MAX_BATCHED_ROW_BYTES: u64 = 4096;

pub struct Chooser<'a> {
    subject: &'a Subject<'a>,
    outline: &'a Outline,
    budget: Budget,
    /// What the lines and the notes between them may take.
    room: Budget,
    used: Cost,
    /// The bytes of `room` that offers may not use for now.
    reserved: usize,
    shown: BTreeSet<usize>,
    /// For each entry, the bytes that are shown of it at most. A hidden entry has 0.
    widths: Vec<usize>,
    /// Each change of a width, as the entry and its width before, so that it can be undone.
    history: Vec<(usize, usize)>,
    /// For each row, the bytes of all rows before it.
    bytes_before: Vec<u64>,
    counts_repeats: bool,
    /// Lines that are shown although the outline does not have them.
    unread: Vec<Piece>,
}

impl<'a> Chooser<'a> {
    pub fn new(subject: &'a Subject, outline: &'a Outline, budget: Budget) -> io::Result<Self> {
        let mut bytes_before = vec![0];
        let mut total = 0;
        for row in &outline.rows {
            total += u64::from(row.bytes) + 1;
            bytes_before.push(total);
        }
        let mut chooser = Chooser {
            subject,
            outline,
            budget,
            room: Sheet::new(subject, budget)?.room(),
            used: Cost::default(),
            reserved: 0,
            shown: BTreeSet::new(),
            widths: vec![0; outline.entries.len()],
            history: Vec::new(),
            bytes_before,
            counts_repeats: false,
            unread: Vec::new(),
        };
        chooser.used = chooser.gap(None, None).cost;
        Ok(chooser)
    }

    /// Makes the notes count the repeats of each message that is shown.
    pub fn counting_repeats(mut self) -> Self {
        self.counts_repeats = true;
        self
    }

    pub fn room(&self) -> usize {
        self.room.bytes()
    }

    /// The bytes that further offers may take.
    pub fn left(&self) -> usize {
        self.room().saturating_sub(self.used.bytes + self.reserved)
    }

    /// Keeps `bytes` of the room from the offers that follow.
    pub fn reserve(&mut self, bytes: usize) {
        self.reserved = bytes;
    }

    pub fn is_shown(&self, entry: usize) -> bool {
        self.widths.get(entry).is_some_and(|&width| width > 0)
    }

    /// The width at which lines are first shown.
    pub fn short_width(&self) -> usize {
        SHORT_WIDTH.min(self.room() / 5).max(1)
    }

    /// Shows all the entries with their headings, or none. Returns whether they fit.
    pub fn offer(&mut self, entries: Range<usize>, width: usize) -> bool {
        let mark = self.history.len();
        for entry in entries {
            // Most offers come when the view is full, so those are refused without the sums.
            let is_hopeless = !self.is_shown(entry)
                && self.line_cost(entry, width).bytes > self.left() + 2 * CLIP_NOTE_BYTES;
            if is_hopeless {
                self.undo_to(mark);
                return false;
            }
            self.show(entry, width.max(1));
        }

        let reserved_lines = self.room.lines().min(1 << 20) * self.reserved / self.room().max(1);
        let fits = self.used.bytes + self.reserved <= self.room()
            && self.used.lines + reserved_lines <= self.room.lines();
        if fits || self.history.len() == mark {
            return true;
        }
        self.undo_to(mark);
        false
    }

    /// Offers each of the entries by itself, in order.
    pub fn offer_lines(&mut self, entries: &[usize]) {
        for &entry in entries {
            self.offer(entry..entry + 1, self.short_width());
        }
    }

    /// Offers lines from the parts that the outline did not read.
    pub fn offer_unread(&mut self, pieces: Vec<Piece>) {
        for piece in pieces {
            let bytes = piece.text.len() + CLIP_NOTE_BYTES;
            if bytes <= self.left() {
                self.used = self.used + Cost { bytes, lines: 2 };
                self.unread.push(piece);
            }
        }
    }

    /// Offers the whole record of each of the entries that is shown.
    pub fn complete_records(&mut self, entries: &[usize]) {
        for &entry in entries {
            if self.is_shown(entry) {
                self.offer(self.outline.record_of(entry), self.short_width());
            }
        }
    }

    /// Offers the lines of each cut that has only a few.
    pub fn bridge_cuts(&mut self) {
        let shown: Vec<usize> = self.shown.iter().copied().collect();
        for pair in shown.windows(2) {
            let cut = pair[0] + 1..pair[1];
            if cut.len() <= MAX_BRIDGED_LINES {
                self.offer(cut, self.short_width());
            }
        }
    }

    /// Shows up to `width` bytes of each line that is cut, in the order of their offers.
    pub fn widen(&mut self, width: usize) {
        for nth in 0..self.history.len() {
            let (entry, _) = self.history[nth];
            if self.is_clipped(entry, self.widths[entry]) {
                self.offer(entry..entry + 1, width);
            }
        }
    }

    /// Makes the view. Its ready call reads from `next`, or else from the first cut.
    pub fn finish(mut self, kind: Kind, next: Option<usize>) -> io::Result<View> {
        loop {
            let mut sheet = Sheet::new(self.subject, self.budget)?;
            if sheet.add_all(self.pieces()?) {
                let next = next.map(|entry| self.outline.row_of(entry).number);
                sheet.read_next(next.unwrap_or(0));
                return Ok(sheet.finish(kind));
            }
            if self.history.is_empty() {
                return Ok(sheet.finish(kind));
            }
            // The sizes of some notes were estimates. Headings precede their lines in the history,
            // so dropping the latest choices leaves no line without its heading.
            self.undo_to(self.history.len() - 1 - self.history.len() / 64);
        }
    }

    fn show(&mut self, entry: usize, width: usize) {
        let old_width = self.widths[entry];
        if old_width == 0 {
            self.show_headings(entry);
        } else if old_width >= width || !self.is_clipped(entry, old_width) {
            return;
        }
        self.record_width(entry, width);
    }

    /// Shows the entries that `entry` stands under, and the fields that name them.
    fn show_headings(&mut self, entry: usize) {
        let width = self.short_width();
        let mut path = self.hidden_path(self.outline.parent_of(entry));
        let mut next = self.outline.parent_of(entry);
        while let Some(heading) = next {
            let name = self.outline.entries[heading].node.name;
            path.extend(self.hidden_path(name.map(|name| name as usize)));
            next = self.outline.parent_of(heading);
        }
        for heading in path {
            if !self.is_shown(heading) {
                self.record_width(heading, width);
            }
        }
    }

    /// Returns `next` and its headings up to the first that is shown, the outermost first.
    fn hidden_path(&self, mut next: Option<usize>) -> Vec<usize> {
        let mut path = Vec::new();
        while let Some(entry) = next
            && !self.is_shown(entry)
        {
            path.push(entry);
            next = self.outline.parent_of(entry);
        }
        path.reverse();
        path
    }

    fn record_width(&mut self, entry: usize, width: usize) {
        self.history.push((entry, self.widths[entry]));
        self.set_width(entry, width);
    }

    fn undo_to(&mut self, mark: usize) {
        while self.history.len() > mark
            && let Some((entry, width)) = self.history.pop()
        {
            self.set_width(entry, width);
        }
    }

    fn set_width(&mut self, entry: usize, width: usize) {
        let before = self.shown.range(..entry).next_back().copied();
        let after = self.shown.range(entry + 1..).next().copied();
        let cost_at = |width: usize| match width {
            0 => self.gap(before, after).cost,
            _ => {
                self.gap(before, Some(entry)).cost
                    + self.line_cost(entry, width)
                    + self.gap(Some(entry), after).cost
            }
        };
        self.used = self.used + cost_at(width) - cost_at(self.widths[entry]);
        self.widths[entry] = width;
        if width == 0 {
            self.shown.remove(&entry);
        } else {
            self.shown.insert(entry);
        }
    }

    fn is_clipped(&self, entry: usize, width: usize) -> bool {
        self.outline.row_of(entry).bytes as usize > width + CLIP_NOTE_BYTES
    }

    fn line_cost(&self, entry: usize, width: usize) -> Cost {
        let mut cost = Cost {
            bytes: self.outline.row_of(entry).bytes as usize + 1,
            lines: 1,
        };
        if self.is_clipped(entry, width) {
            cost.bytes = width + CLIP_NOTE_BYTES + 2;
            cost.lines = 3;
        }
        let entry = &self.outline.entries[entry];
        if self.counts_repeats && entry.is_message() && entry.form.earlier == 0 {
            cost.bytes += usize::from(entry.form.others > 2) * COUNT_NOTE_BYTES;
        }
        cost
    }

    /// Describes what lies between two shown entries. `None` stands for an edge of the output.
    fn gap(&self, before: Option<usize>, after: Option<usize>) -> Gap {
        let Outline { rows, entries, .. } = self.outline;
        let start = before.map_or(0, |entry| entries[entry].line as usize + 1);
        let end = after.map_or(rows.len(), |entry| entries[entry].line as usize);
        let before_row = before.map(|entry| self.outline.row_of(entry));
        let after_row = after.map(|entry| self.outline.row_of(entry));
        let start_offset = before_row.map_or(self.subject.range.start, |row| row.span.end);
        let end_offset = after_row.map_or(self.subject.range.end, |row| row.span.start);

        let last_number = rows.last().map_or(0, |row| row.number);
        let mut note = "[lines - cut]\n".len()
            + digits(before_row.map_or(last_number, |row| row.number + 1))
            + digits(after_row.map_or(last_number, |row| row.number));
        if before_row.is_some_and(|row| !row.extent.ends_line())
            || after_row.is_some_and(|row| !row.extent.starts_line())
        {
            note += " bytes -".len() + digits(start_offset) + digits(end_offset);
        }

        let is_blank = before.map_or(0, |entry| entry + 1) == after.unwrap_or(entries.len());
        let max_bytes = match self.outline.gutter {
            _ if !is_blank => note,
            Some(_) => MAX_NUMBERED_BLANK_BYTES,
            None => MAX_BLANK_BYTES,
        };
        let bytes = (self.bytes_before[end] - self.bytes_before[start]) as usize;
        let spans = rows[start..end].iter().map(|row| &row.span);
        if bytes <= max_bytes
            && spans.map(|span| span.end - span.start).sum::<u64>() == end_offset - start_offset
        {
            let lines = end - start;
            return Gap {
                shown_rows: start..end,
                cost: Cost { bytes, lines },
            };
        }
        Gap {
            shown_rows: start..start,
            cost: Cost {
                bytes: note,
                lines: 1,
            },
        }
    }

    /// Returns the width of each row that is shown, including those that are shorter than a note.
    fn shown_rows(&self) -> BTreeMap<usize, usize> {
        let mut rows = Vec::new();
        let mut before = None;
        for after in self.shown.iter().copied().map(Some).chain([None]) {
            let filled = self.gap(before, after).shown_rows;
            rows.extend(filled.map(|row| (row, FULL_WIDTH)));
            if let Some(entry) = after {
                let row = self.outline.entries[entry].line as usize;
                rows.push((row, self.widths[entry]));
            }
            before = after;
        }
        rows.into_iter().collect()
    }

    fn pieces(&self) -> io::Result<Vec<Piece>> {
        let source = self.subject.source;
        let rows = &self.outline.rows;
        let widths = self.shown_rows();
        let mut remarks = BTreeMap::new();
        if self.counts_repeats {
            remarks = crate::log::count_repeats(self.outline, |row| widths.contains_key(&row));
        }

        let is_short = |row: &Row| row.span.end - row.span.start <= MAX_BATCHED_ROW_BYTES;
        let shown: Vec<usize> = widths.keys().copied().collect();
        let batches = shown.chunk_by(|&one, &next| {
            let (one, next) = (&rows[one], &rows[next]);
            one.span.end == next.span.start && is_short(one) && is_short(next)
        });
        let mut pieces = self.unread.clone();
        for batch in batches {
            let first = &rows[batch[0]];
            let mut bytes = Vec::new();
            if is_short(first) {
                let end = rows[batch[batch.len() - 1]].span.end;
                bytes = read(source, first.span.start..end)?;
            }
            for &at in batch {
                let span = &rows[at].span;
                let start = (span.start - first.span.start) as usize;
                let raw = bytes.get(start..(span.end - first.span.start) as usize);
                add_pieces(&mut pieces, source, &rows[at], raw, widths[&at])?;
                if let Some(last) = pieces.last_mut() {
                    last.remark = remarks.remove(&at);
                }
            }
        }
        Ok(pieces)
    }
}

/// What lies between two shown entries.
struct Gap {
    /// All of its rows if they take no more than the note would, or else none.
    shown_rows: Range<usize>,
    cost: Cost,
}

/// Adds a row in about `width` bytes: whole, or its start and, if there is room, its end.
fn add_pieces(
    pieces: &mut Vec<Piece>,
    source: &dyn Source,
    row: &Row,
    raw: Option<&[u8]>,
    width: usize,
) -> io::Result<()> {
    let mut end_width = 0;
    let mut start_width = row.bytes as usize;
    if start_width > width + CLIP_NOTE_BYTES {
        if width > SHORT_WIDTH + CLIP_NOTE_BYTES {
            end_width = (width / 3).min(width - SHORT_WIDTH);
        }
        start_width = width - end_width;
    }

    let mut start = match raw {
        Some(raw) => {
            let line = Line {
                number: row.number,
                span: row.span.clone(),
                raw: without_line_end(raw),
            };
            Piece::of(source, &line, start_width)?
        }
        None => Piece::read(source, row.number, row.span.clone(), start_width)?,
    };
    let rest = start.span.end..row.span.end;
    let ends_line = rest.is_empty() && row.extent.ends_line();
    start.extent = Extent::between(row.extent.starts_line(), ends_line);
    pieces.push(start);

    if end_width > 0 && !rest.is_empty() {
        let mut end = Piece::read_end(source, row.number, rest, end_width)?;
        end.extent = Extent::between(false, row.extent.ends_line());
        pieces.push(end);
    }
    Ok(())
}

fn digits(number: u64) -> usize {
    number.max(1).ilog10() as usize + 1
}
