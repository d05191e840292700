//! Spends a budget on the entries of an outline. A line is never shown without its headings.

mod costs;
mod pieces;

use std::io;
use std::ops::Range;

use crate::outline::Outline;
use crate::outline::entries::Severity;
use crate::text::{Cost, Lines, Piece, ReadyCall, Sheet, line_start};
use crate::{Budget, Kind, Subject, View};

/// The bytes that are shown of a long line, unless more are asked for.
pub const SHORT_WIDTH: usize = 256;

/// A run of whole lines ends before a line that does not fit, unless that is longer than this.
const LONG_LINE_BYTES: usize = 1024;

/// The width at which no line is cut.
pub const FULL_WIDTH: usize = u32::MAX as usize;

/// About what the note for a cut inside a line takes. A line is not cut to save less.
const CLIP_NOTE_BYTES: usize = 44;

/// A cut of this many lines saves too little to be worth the break.
const MAX_BRIDGED_LINES: usize = 3;

pub struct Chooser<'a> {
    subject: &'a Subject<'a>,
    outline: &'a Outline,
    budget: Budget,
    /// What the lines and the notes between them may take.
    room: Budget,
    used: Cost,
    /// The part of `room` that offers may not use for now.
    reserved: Cost,
    /// The entries that are shown, in order.
    shown: Vec<usize>,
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
            reserved: Cost::default(),
            shown: Vec::new(),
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
        self.room().saturating_sub(self.taken().bytes)
    }

    fn taken(&self) -> Cost {
        self.used + self.reserved
    }

    /// Makes offers that may take no more than `max_bytes` between them, and a like share of the
    /// lines that are left.
    pub fn within(&mut self, max_bytes: usize, make_offers: impl FnOnce(&mut Self)) {
        let reserved = self.reserved;
        let bytes = self.left().saturating_sub(max_bytes);
        let lines_left = self.room.lines().saturating_sub(self.taken().lines);
        let lines = lines_left.saturating_mul(bytes) / self.left().max(1);
        self.reserved = reserved + Cost { bytes, lines };
        make_offers(self);
        self.reserved = reserved;
    }

    /// Makes offers that leave half of the remaining room to the later ones.
    pub fn within_half(&mut self, make_offers: impl FnOnce(&mut Self)) {
        self.within(self.left() / 2, make_offers);
    }

    pub fn is_shown(&self, entry: usize) -> bool {
        self.widths.get(entry).is_some_and(|&width| width > 0)
    }

    /// The most bytes that the shown lines of any one error take.
    pub fn max_error_bytes(&self) -> usize {
        let mut by_pattern = vec![0; self.widths.len()];
        for &at in &self.shown {
            let entry = &self.outline.entries[at];
            if entry.severity() == Severity::Error {
                by_pattern[entry.pattern.first as usize] +=
                    self.line_cost(at, self.widths[at]).bytes;
            }
        }
        by_pattern.into_iter().max().unwrap_or(0)
    }

    pub fn has_shown_neighbour(&self, entry: usize) -> bool {
        self.is_shown(entry.wrapping_sub(1)) || self.is_shown(entry + 1)
    }

    /// The width at which lines are first shown.
    pub fn short_width(&self) -> usize {
        SHORT_WIDTH.min(self.room() / 5).max(1)
    }

    /// Shows all the entries with their headings, or none. Returns whether they fit.
    pub fn offer(&mut self, entries: impl IntoIterator<Item = usize>, width: usize) -> bool {
        let mark = self.mark();
        for entry in entries {
            // Most offers come when the view is full, so those are refused without the sums.
            let is_hopeless = !self.is_shown(entry)
                && !self.has_shown_neighbour(entry)
                && self.line_cost(entry, width).bytes > self.left();
            if is_hopeless {
                self.undo_to(mark);
                return false;
            }
            self.show(entry, width.max(1));
            // Showing the rest of a cut can win back its note, and no more.
            if self.taken().bytes > self.room() + 2 * CLIP_NOTE_BYTES {
                break;
            }
        }

        let taken = self.taken();
        let fits = taken.bytes <= self.room() && taken.lines <= self.room.lines();
        if fits || self.history.len() == mark {
            return true;
        }
        self.undo_to(mark);
        false
    }

    /// Offers each of the entries by itself, in order.
    pub fn offer_lines(&mut self, entries: &[usize]) {
        for &entry in entries {
            if !self.is_shown(entry) {
                self.offer([entry], self.short_width());
            }
        }
    }

    /// Offers whole lines up to the first that does not fit. If that is long, it gets what is left.
    pub fn offer_run(&mut self, mut entries: impl Iterator<Item = usize>) {
        let Some(misfit) = entries.find(|&entry| !self.offer([entry], FULL_WIDTH)) else {
            return;
        };
        let is_long = self.is_clipped(misfit, LONG_LINE_BYTES.min(self.room() / 2));
        let width = (self.widths[misfit] + self.left()).saturating_sub(2 * CLIP_NOTE_BYTES);
        if is_long && width >= self.short_width() {
            self.offer([misfit], width);
        }
    }

    /// Offers each of the entries whose pattern has no line in the view yet.
    pub fn offer_examples(&mut self, examples: &[usize]) {
        let entries = &self.outline.entries;
        let mut has_example = vec![false; entries.len()];
        for &entry in &self.shown {
            has_example[entries[entry].pattern.first as usize] = true;
        }
        for &entry in examples {
            if !has_example[entries[entry].pattern.first as usize] {
                self.offer([entry], self.short_width());
            }
        }
    }

    /// Offers the line that holds `offset`, even if it lies in a part that the outline did not read.
    pub fn offer_line_at(&mut self, offset: u64) -> io::Result<()> {
        let Outline { rows, entries, .. } = self.outline;
        let row = rows.partition_point(|row| row.span.end <= offset);
        if rows.get(row).is_some_and(|row| row.span.start <= offset) {
            if let Ok(entry) = entries.binary_search_by_key(&row, |it| it.row as usize) {
                self.offer([entry], self.short_width());
            }
            return Ok(());
        }

        let Subject { source, range, .. } = self.subject;
        let start = line_start(*source, range.start, offset)?;
        if let Some(line) = Lines::new(*source, start..range.end)?.next()? {
            let piece = Piece::of(*source, &line, SHORT_WIDTH)?;
            let bytes = piece.text.len() + CLIP_NOTE_BYTES;
            if bytes <= self.left() {
                self.used = self.used + Cost { bytes, lines: 2 };
                self.unread.push(piece);
            }
        }
        Ok(())
    }

    /// Offers the gist of the record of each of the entries that is shown.
    pub fn offer_gists(&mut self, entries: &[usize]) {
        for &entry in entries {
            if self.is_shown(entry) {
                self.offer(self.outline.gist_of(entry), self.short_width());
            }
        }
    }

    /// Offers the whole record of each of the entries that is shown.
    pub fn offer_records(&mut self, entries: &[usize]) {
        for &entry in entries {
            if self.is_shown(entry) {
                self.offer(self.outline.record_of(entry), self.short_width());
            }
        }
    }

    /// Returns the runs of entries that are hidden.
    pub fn cuts(&self) -> Vec<Range<usize>> {
        let mut cuts = Vec::new();
        let mut start = 0;
        for end in self.shown.iter().copied().chain([self.widths.len()]) {
            if start < end {
                cuts.push(start..end);
            }
            start = end + 1;
        }
        cuts
    }

    /// Offers the lines of each cut that has only a few.
    pub fn bridge_cuts(&mut self) {
        for cut in self.cuts() {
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
                self.offer([entry], width);
            }
        }
    }

    /// Makes the view.
    pub fn finish(mut self, kind: Kind, ready_call: ReadyCall) -> io::Result<View> {
        loop {
            let mut sheet = Sheet::new(self.subject, self.budget)?;
            if sheet.fill(self.pieces()?) {
                sheet.set_ready_call(ready_call);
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
        self.show_path(self.outline.parent_of(entry));
        let mut next = self.outline.parent_of(entry);
        while let Some(heading) = next {
            let name = self.outline.entries[heading].node.name;
            self.show_path(name.map(|name| name as usize));
            next = self.outline.parent_of(heading);
        }
    }

    /// Shows `next` and its headings up to the first that is shown, the outermost first.
    fn show_path(&mut self, mut next: Option<usize>) {
        let mut path = Vec::new();
        while let Some(entry) = next
            && !self.is_shown(entry)
        {
            path.push(entry);
            next = self.outline.parent_of(entry);
        }
        for &entry in path.iter().rev() {
            self.record_width(entry, self.short_width());
        }
    }

    fn record_width(&mut self, entry: usize, width: usize) {
        self.history.push((entry, self.widths[entry]));
        self.set_width(entry, width);
        // A trace is never shown without its message.
        self.show_path(self.outline.end_of_trace(entry));
    }

    /// The present state, to which [`Chooser::undo_to`] returns.
    pub fn mark(&self) -> usize {
        self.history.len()
    }

    pub fn undo_to(&mut self, mark: usize) {
        while self.history.len() > mark
            && let Some((entry, width)) = self.history.pop()
        {
            self.set_width(entry, width);
        }
    }

    fn set_width(&mut self, entry: usize, width: usize) {
        let place = self.shown.partition_point(|&shown| shown < entry);
        let was_shown = self.is_shown(entry);
        let before = self.shown[..place].last().copied();
        let after = self.shown.get(place + usize::from(was_shown)).copied();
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
            self.shown.remove(place);
        } else if !was_shown {
            self.shown.insert(place, entry);
        }
    }
}
