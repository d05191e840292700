//! Assembles chosen lines into a view: in the original's order, with a note at each cut and the total at the end.

use std::collections::BTreeMap;
use std::ops::{Add, Range, RangeInclusive, Sub};
use std::{fmt, io};

use super::Lines;
use super::piece::Piece;
use crate::source::{line_near, lost};
use crate::{Budget, Kind, Place, Subject, View, note};

/// No note for a cut of whole lines is longer.
const MAX_SMALL_CUT_BYTES: u64 = 64;

/// Bytes and lines of a view.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Cost {
    pub bytes: usize,
    pub lines: usize,
}

impl Cost {
    fn of(piece: &Piece) -> Cost {
        Cost {
            bytes: piece.text.len() + 1,
            lines: 1,
        }
    }
}

impl From<Budget> for Cost {
    fn from(budget: Budget) -> Cost {
        Cost {
            bytes: budget.bytes(),
            lines: budget.lines(),
        }
    }
}

impl Add for Cost {
    type Output = Cost;

    fn add(self, other: Cost) -> Cost {
        Cost {
            bytes: self.bytes + other.bytes,
            lines: self.lines + other.lines,
        }
    }
}

impl Sub for Cost {
    type Output = Cost;

    fn sub(self, other: Cost) -> Cost {
        Cost {
            bytes: self.bytes - other.bytes,
            lines: self.lines - other.lines,
        }
    }
}

/// Pieces go on in any order, and the sheet never outgrows its budget, notes included.
pub(crate) struct Sheet<'a> {
    subject: &'a Subject<'a>,
    lines: RangeInclusive<u64>,
    /// By the start of their spans, which never overlap.
    pieces: BTreeMap<u64, Piece>,
    /// The budget, less the longest that the closing note can be.
    room: Budget,
    /// The pieces and the notes between them.
    used: Cost,
    ready_call: ReadyCall,
}

/// What the call in the closing note reads.
#[derive(Clone, Copy)]
pub(crate) enum ReadyCall {
    WidestCut,
    /// The first cut that reaches this line, from that line on, or the widest if none reaches it.
    CutAt(u64),
    /// Everything from the first cut to the last. The first alone may be only a few lines, and a
    /// reader who goes through in order wants a full page. If the first cut starts inside a line,
    /// the call names its offset, and so reads to the end of the original.
    Onward,
}

/// What lies between two pieces.
struct Cut {
    bytes: Range<u64>,
    lines: RangeInclusive<u64>,
    inside_line: bool,
    lost: Option<Range<u64>>,
}

impl<'a> Sheet<'a> {
    pub fn new(subject: &'a Subject<'a>, budget: Budget) -> io::Result<Sheet<'a>> {
        let (source, range) = (subject.source, &subject.range);
        let lines =
            line_near(source, range.start)?..=line_near(source, range.end.saturating_sub(1))?;
        let last = *lines.end();
        let mut sheet = Sheet {
            subject,
            lines,
            pieces: BTreeMap::new(),
            room: budget,
            used: Cost::default(),
            ready_call: ReadyCall::WidestCut,
        };
        let closings = [false, true].map(|inside_line| {
            let widest = Cut {
                bytes: range.end..range.end,
                lines: last..=last,
                inside_line,
                lost: None,
            };
            sheet
                .closing(sheet.line_count(), range.end - range.start, &widest)
                .len()
        });
        sheet.room = budget.less(closings[0].max(closings[1]), 1);
        sheet.used = sheet.note_cost(None, None);
        Ok(sheet)
    }

    /// What the pieces and the notes between them may take.
    pub fn room(&self) -> Budget {
        self.room
    }

    pub fn set_ready_call(&mut self, ready_call: ReadyCall) {
        self.ready_call = ready_call;
    }

    /// What more pieces and their notes may take.
    pub fn left(&self) -> Budget {
        self.room.less(self.used.bytes, self.used.lines)
    }

    /// Adds the piece if it fits. One that is on the sheet already counts as added.
    pub fn add(&mut self, piece: Piece) -> bool {
        self.add_all([piece])
    }

    /// Adds all the pieces, or none if they do not all fit.
    pub fn add_all(&mut self, pieces: impl IntoIterator<Item = Piece>) -> bool {
        self.add_leaving(Cost::default(), pieces)
    }

    /// [`Sheet::add_all`], unless less than `spare` would be left.
    pub fn add_leaving(&mut self, spare: Cost, pieces: impl IntoIterator<Item = Piece>) -> bool {
        let before = self.used;
        let added: Vec<u64> = pieces
            .into_iter()
            .filter_map(|piece| self.insert(piece))
            .collect();
        let room = self.room.less(spare.bytes, spare.lines);
        let fits = added.is_empty()
            || (self.used.bytes <= room.bytes() && self.used.lines <= room.lines());
        if !fits {
            for start in &added {
                self.pieces.remove(start);
            }
            self.used = before;
        }
        fits
    }

    /// [`Sheet::add_all`] for an empty sheet. It is faster, since it writes each note only once.
    pub fn fill(&mut self, mut pieces: Vec<Piece>) -> bool {
        pieces.retain(|piece| !piece.span.is_empty());
        pieces.sort_by_key(|piece| piece.span.start);
        pieces.dedup_by(|piece, before| piece.span.start < before.span.end);

        let mut used = Cost::default();
        for (before, after) in neighbours(pieces.iter()) {
            used = used + self.note_cost(before, after) + after.map(Cost::of).unwrap_or_default();
        }
        let fits = used.bytes <= self.room.bytes() && used.lines <= self.room.lines();
        if fits {
            self.used = used;
            self.pieces = pieces.into_iter().map(|it| (it.span.start, it)).collect();
        }
        fits
    }

    pub fn finish(self, kind: Kind) -> View {
        self.finish_with(kind, "")
    }

    /// Puts `notes` before the closing note. The caller has taken them out of the budget.
    pub fn finish_with(mut self, kind: Kind, notes: &str) -> View {
        self.fill_small_cuts();
        let mut view = View::empty(kind);
        let mut cuts = Vec::new();
        let mut shown_lines = 0;
        let mut is_line_unbroken = false;
        for (before, after) in neighbours(self.pieces.values()) {
            if let Some(note) = self.note_between(before, after) {
                view.text += &note;
            } else if before.is_some_and(|piece| !piece.extent.ends_line()) && after.is_some() {
                view.text.pop();
            }
            if let Some(cut) = self.cut(before, after) {
                cuts.push(cut);
                is_line_unbroken = false;
            }
            if let Some(piece) = after {
                view.text.extend([&piece.text, "\n"]);
                view.lossy |= piece.lossy;
                view.show(piece.shown());
                is_line_unbroken |= piece.extent.starts_line();
                shown_lines += u64::from(is_line_unbroken && piece.extent.ends_line());
            }
        }
        view.text += notes;

        let cut_bytes = cuts.iter().map(|cut| cut.bytes.end - cut.bytes.start).sum();
        if let Some(next) = self.ready_call.part_of(cuts) {
            let cut_lines = self.line_count().saturating_sub(shown_lines);
            view.text += &self.closing(cut_lines, cut_bytes, &next);
            view.elided = true;
        } else if let Some(piece) = self.pieces.values().find(|piece| piece.overwritten) {
            view.text += &self.subject.overwritten_note(piece.number);
            view.elided = true;
        }
        view
    }

    /// Shows the lines of each cut that is no longer than its note.
    fn fill_small_cuts(&mut self) {
        let mut small = Vec::new();
        for (before, after) in neighbours(self.pieces.values()) {
            if let Some(cut) = self.cut(before, after)
                && cut.bytes.end - cut.bytes.start <= MAX_SMALL_CUT_BYTES
                && cut.stored_bytes() <= note(&cut).len() as u64
                && !cut.inside_line
                && cut.lost.is_none()
                && before.is_none_or(|piece| piece.remark.is_none())
            {
                small.push(cut);
            }
        }
        for cut in small {
            // A cut that cannot be read keeps its note, which is still true.
            if let Ok(pieces) = self.pieces_of(&cut) {
                self.add_all(pieces);
            }
        }
    }

    fn pieces_of(&self, cut: &Cut) -> io::Result<Vec<Piece>> {
        let source = self.subject.source;
        let mut lines = Lines::numbered(source, cut.bytes.clone(), *cut.lines.start());
        let mut pieces = Vec::new();
        while let Some(line) = lines.next()? {
            pieces.push(Piece::of(source, &line, usize::MAX)?);
        }
        Ok(pieces)
    }

    /// Returns the piece's key, unless it is empty or overlaps another.
    fn insert(&mut self, piece: Piece) -> Option<u64> {
        let start = piece.span.start;
        let before = self
            .pieces
            .range(..start)
            .next_back()
            .map(|(_, piece)| piece);
        let after = self.pieces.range(start..).next().map(|(_, piece)| piece);
        let overlaps = before.is_some_and(|before| before.span.end > start)
            || after.is_some_and(|after| after.span.start < piece.span.end);
        if overlaps || piece.span.is_empty() {
            return None;
        }
        let old = self.note_cost(before, after);
        let notes = self.note_cost(before, Some(&piece)) + self.note_cost(Some(&piece), after);
        self.used = self.used + Cost::of(&piece) + notes - old;
        self.pieces.insert(start, piece);
        Some(start)
    }

    /// `None` for a piece stands for that edge of the range.
    fn cut(&self, before: Option<&Piece>, after: Option<&Piece>) -> Option<Cut> {
        let range = &self.subject.range;
        let bytes = before.map_or(range.start, |piece| piece.span.end)
            ..after.map_or(range.end, |piece| piece.span.start);
        if bytes.is_empty() {
            return None;
        }
        let lost = lost(self.subject.source, &bytes);
        let starts_inside = before.is_some_and(|piece| !piece.extent.ends_line())
            || lost.as_ref().is_some_and(|lost| lost.start == bytes.start);
        let ends_inside = after.is_some_and(|piece| !piece.extent.starts_line())
            || lost.as_ref().is_some_and(|lost| lost.end == bytes.end);
        let first = before.map_or(*self.lines.start(), |piece| {
            piece.number + u64::from(!starts_inside)
        });
        let last = after.map_or(*self.lines.end(), |piece| {
            piece.number.saturating_sub(u64::from(!ends_inside))
        });
        Some(Cut {
            bytes,
            lines: first.min(last)..=last,
            inside_line: starts_inside || ends_inside,
            lost,
        })
    }

    fn note_between(&self, before: Option<&Piece>, after: Option<&Piece>) -> Option<String> {
        match (
            self.cut(before, after),
            before.and_then(|piece| piece.remark.as_ref()),
        ) {
            (Some(cut), Some(remark)) => Some(note(format_args!("{cut}; {remark}"))),
            (Some(cut), None) => Some(note(cut)),
            (None, remark) => remark.map(note),
        }
    }

    fn note_cost(&self, before: Option<&Piece>, after: Option<&Piece>) -> Cost {
        self.note_between(before, after)
            .map_or(Cost::default(), |note| Cost {
                bytes: note.len(),
                lines: 1,
            })
    }

    fn line_count(&self) -> u64 {
        (self.lines.end() + 1).saturating_sub(*self.lines.start())
    }

    /// The total, and the call that reads `next`.
    fn closing(&self, cut_lines: u64, cut_bytes: u64, next: &Cut) -> String {
        let place = match next.inside_line {
            true => Place {
                offset: Some(next.bytes.start),
                ..Place::default()
            },
            false => Place {
                lines: Some(next.lines.clone()),
                ..Place::default()
            },
        };
        let total = self.line_count();
        self.subject.closing_note(
            format_args!("{cut_bytes} bytes cut from {cut_lines} of {total} lines"),
            place,
        )
    }
}

/// Returns each item with the one before it. `None` stands before the first and after the last.
pub(crate) fn neighbours<T: Copy>(
    items: impl Iterator<Item = T> + Clone,
) -> impl Iterator<Item = (Option<T>, Option<T>)> {
    let items = items.map(Some);
    let befores = [None].into_iter().chain(items.clone());
    befores.zip(items.chain([None]))
}

impl ReadyCall {
    /// Returns the part of the original that the call reads.
    fn part_of(self, mut cuts: Vec<Cut>) -> Option<Cut> {
        let line = match self {
            ReadyCall::WidestCut => return cuts.into_iter().rev().max_by_key(Cut::stored_bytes),
            ReadyCall::CutAt(line) => line,
            ReadyCall::Onward => 0,
        };
        let reaches_line = |cut: &Cut| *cut.lines.end() >= line && cut.stored_bytes() > 0;
        let Some(at) = cuts.iter().position(reaches_line) else {
            return ReadyCall::WidestCut.part_of(cuts);
        };

        let mut part = cuts.remove(at);
        if part.lost.is_none() && line > *part.lines.start() {
            part.lines = line..=*part.lines.end();
            part.inside_line = false;
        }
        if let (ReadyCall::Onward, Some(last)) = (self, cuts[at..].last()) {
            part.lines = *part.lines.start()..=*last.lines.end();
        }
        Some(part)
    }
}

impl Cut {
    fn stored_bytes(&self) -> u64 {
        self.bytes.end
            - self.bytes.start
            - self.lost.as_ref().map_or(0, |lost| lost.end - lost.start)
    }
}

impl fmt::Display for Cut {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.lines.start(), self.lines.end()) {
            (first, last) if first == last => write!(out, "line {first}")?,
            (first, last) => write!(out, "lines {first}-{last}")?,
        }
        if self.inside_line {
            write!(out, " bytes {}-{}", self.bytes.start, self.bytes.end)?;
        }
        out.write_str(" cut")?;
        if let Some(lost) = &self.lost {
            write!(out, "; bytes {}-{} were not kept", lost.start, lost.end)?;
        }
        Ok(())
    }
}
