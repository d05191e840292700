//! Assembles chosen lines into a view: in the original's order, with a note at each cut and the total at the end.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};
use std::{fmt, io};

use super::piece::{Extent, Piece};
use crate::source::{line_near, lost};
use crate::{Budget, Kind, Place, Subject, View, note};

/// Bytes and lines of a view.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Cost {
    pub bytes: usize,
    pub lines: usize,
}

impl From<Budget> for Cost {
    fn from(budget: Budget) -> Cost {
        Cost {
            bytes: budget.bytes(),
            lines: budget.lines(),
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

    /// What the pieces and the notes between them take.
    pub fn used(&self) -> Cost {
        self.used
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
            added
                .iter()
                .for_each(|start| drop(self.pieces.remove(start)));
            self.used = before;
        }
        fits
    }

    pub fn finish(self, kind: Kind) -> View {
        self.finish_with(kind, "")
    }

    /// Puts `notes` before the closing note. The caller has taken them out of the budget.
    pub fn finish_with(self, kind: Kind, notes: &str) -> View {
        let mut view = View::empty(kind);
        let (mut cut_bytes, mut shown_lines, mut overwritten) = (0, 0, None);
        let mut widest: Option<Cut> = None;
        let mut before = None;
        for after in self.pieces.values().map(Some).chain([None]) {
            view.text.extend(self.note_between(before, after));
            if let Some(cut) = self.cut(before, after) {
                cut_bytes += cut.bytes.end - cut.bytes.start;
                widest = widest
                    .filter(|widest| widest.kept_bytes() >= cut.kept_bytes())
                    .or(Some(cut));
            }
            if let Some(piece) = after {
                view.text.extend([&piece.text, "\n"]);
                view.lossy |= piece.lossy;
                view.show(piece.span.clone());
                shown_lines += u64::from(piece.extent == Extent::Whole);
                overwritten = overwritten.or(piece.overwritten.then_some(piece.number));
            }
            before = after;
        }
        let closing = match widest {
            Some(cut) => Some(self.closing(
                self.line_count().saturating_sub(shown_lines),
                cut_bytes,
                &cut,
            )),
            None => overwritten.map(|line| self.subject.overwritten_note(line)),
        };
        view.elided = closing.is_some();
        view.text += notes;
        view.text.extend(closing);
        view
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
        let (first, second) = (
            self.note_cost(before, Some(&piece)),
            self.note_cost(Some(&piece), after),
        );
        self.used.bytes =
            self.used.bytes + first.bytes + piece.text.len() + 1 + second.bytes - old.bytes;
        self.used.lines = self.used.lines + first.lines + 1 + second.lines - old.lines;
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
        let starts_inside = before.is_some_and(|piece| piece.extent == Extent::Start)
            || lost.as_ref().is_some_and(|lost| lost.start == bytes.start);
        let ends_inside = after.is_some_and(|piece| piece.extent == Extent::End)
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

    /// The total, and the call that reads the widest cut.
    fn closing(&self, cut_lines: u64, cut_bytes: u64, widest: &Cut) -> String {
        let place = match widest.inside_line {
            true => Place {
                offset: Some(widest.bytes.start),
                ..Place::default()
            },
            false => Place {
                lines: Some(widest.lines.clone()),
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

impl Cut {
    fn kept_bytes(&self) -> u64 {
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
        self.lost
            .iter()
            .try_for_each(|lost| write!(out, "; bytes {}-{} were not kept", lost.start, lost.end))
    }
}
