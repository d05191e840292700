//! The plain text of an output that cannot be read as it is, and where each part came from.

use std::ops::Range;
use std::{fmt, io};

use super::header::MAX_HEADER_BYTES;
use super::{html, notebook, repairs, screen};
use crate::Source;
use crate::json::Fault;
use crate::kind::SAMPLE;
use crate::source::{for_each_block, read};

/// An extract is made in memory, so only this much is read for one, and one holds only this much.
/// A notebook of any size is read, since its images are skipped.
pub(super) const MAX_EXTRACT_BYTES: usize = 8 << 20;

/// An extract of more parts than this is given up, which bounds its memory.
const MAX_RUNS: usize = 1 << 17;

/// What an extract lacks. It is displayed as the words of a note.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Removed {
    Redraws,
    Binary { bytes: usize },
    CarriageReturns,
    Gutter { first_number: u64 },
    Tags,
    CellData,
}

/// A part of the text, and the bytes of the parent that it stands for.
struct Run {
    text: Range<u64>,
    raw: Range<u64>,
}

pub(crate) struct Extract {
    pub text: Vec<u8>,
    pub removed: Removed,
    /// Whether invalid bytes were replaced or left out.
    pub lossy: bool,
    /// The runs are in the order of the text. Text that is in no run is toolspool's own.
    runs: Vec<Run>,
}

/// Returns the text that a view shows of `source`: the last frame of a redrawn screen, the text of
/// a web page, and so on. Most sources are their own plain text.
pub fn plain_text<'a>(source: Box<dyn Source + 'a>) -> io::Result<Box<dyn Source + 'a>> {
    match Extract::of(&source)? {
        Some(extract) => Ok(Box::new(Layer { source, extract })),
        None => Ok(source),
    }
}

/// Returns `source` without its gutter of line numbers, if a view would leave that out.
pub(crate) fn without_gutter<'a>(source: Box<dyn Source + 'a>) -> io::Result<Box<dyn Source + 'a>> {
    if is_small(&source)
        && repairs::has_gutter(&sample_of(&source)?)
        && let Some(extract) = repairs::strip_gutter(&read(&source, 0..source.len())?)
    {
        return Ok(Box::new(Layer { source, extract }));
    }
    Ok(source)
}

fn sample_of(source: &dyn Source) -> io::Result<Vec<u8>> {
    let length = (MAX_HEADER_BYTES + SAMPLE) as u64;
    read(source, 0..source.len().min(length))
}

fn is_small(source: &dyn Source) -> bool {
    source.len() <= MAX_EXTRACT_BYTES as u64 && source.gap().is_none()
}

/// Whether `test` holds for any block of `range`.
fn any_block(source: &dyn Source, range: Range<u64>, test: fn(&[u8]) -> bool) -> io::Result<bool> {
    let mut holds = false;
    for_each_block(source, range, |_, block| holds = holds || test(block))?;
    Ok(holds)
}

impl Extract {
    pub(super) fn new(removed: Removed) -> Extract {
        Extract {
            text: Vec::new(),
            removed,
            lossy: false,
            runs: Vec::new(),
        }
    }

    /// The extract of all of `source`, if a view of `range` needs it. A poll views only a part, and
    /// needs it only if that part redraws the screen.
    pub fn of_range(source: &dyn Source, range: Range<u64>) -> io::Result<Option<Extract>> {
        if range == (0..source.len()) {
            return Extract::of(source);
        }
        if !is_small(source) || !any_block(source, range, screen::moves_up)? {
            return Ok(None);
        }
        Ok(Extract::of(source)?.filter(|extract| extract.removed == Removed::Redraws))
    }

    fn of(source: &dyn Source) -> io::Result<Option<Extract>> {
        let sample = sample_of(source)?;
        if let Some(start) = notebook::start(&sample) {
            match notebook::text(source, &sample[..start]) {
                Ok(extract) => return Ok(extract.finish()),
                Err(Fault::Io(error)) => return Err(error),
                Err(_) => {}
            }
        }
        if !is_small(source) {
            return Ok(None);
        }

        let has_nul = any_block(source, 0..source.len(), |it| {
            memchr::memchr(0, it).is_some()
        })?;
        let moves_up = any_block(source, 0..source.len(), screen::moves_up)?;
        type Repair = fn(&[u8]) -> Option<Extract>;
        let repairs: [(bool, Repair); 5] = [
            (html::start(&sample).is_some(), html::text),
            (has_nul, repairs::replace_binary),
            (moves_up, screen::play),
            (repairs::ends_lines_with_cr(&sample), repairs::replace_cr),
            (repairs::has_gutter(&sample), repairs::strip_gutter),
        ];
        for (applies, repair) in repairs {
            if applies && let Some(extract) = repair(&read(source, 0..source.len())?) {
                return Ok(Some(extract));
            }
        }
        Ok(None)
    }

    /// Appends `text`, which stands for the bytes `raw` of the parent.
    pub(super) fn push(&mut self, text: &[u8], raw: Range<usize>) {
        if text.is_empty() || self.is_full() {
            return;
        }
        let start = self.text.len() as u64;
        self.text.extend_from_slice(text);
        let run = Run {
            text: start..self.text.len() as u64,
            raw: raw.start as u64..raw.end as u64,
        };
        match self.runs.last_mut() {
            Some(last) if last.is_continued_by(&run) => {
                last.text.end = run.text.end;
                last.raw.end = run.raw.end;
            }
            _ => self.runs.push(run),
        }
    }

    pub(super) fn end_line(&mut self) {
        if self.text.last().is_some_and(|&byte| byte != b'\n') {
            self.text.push(b'\n');
        }
    }

    /// Whether the extract has outgrown its bounds, and must be given up.
    pub(super) fn is_full(&self) -> bool {
        self.text.len() > MAX_EXTRACT_BYTES || self.runs.len() > MAX_RUNS
    }

    pub(super) fn finish(self) -> Option<Extract> {
        if self.is_full() { None } else { Some(self) }
    }

    /// The bytes of the parent that `range` of the text stands for.
    pub fn in_parent(&self, range: Range<u64>) -> Vec<Range<u64>> {
        let first = self.runs.partition_point(|run| run.text.end <= range.start);
        let runs = self.runs[first..].iter();
        runs.take_while(|run| run.text.start < range.end)
            .map(|run| run.raw_of(&range))
            .collect()
    }

    /// The text from the first to the last part that stands for some of `raw`.
    pub fn range_of(&self, raw: &Range<u64>) -> Range<u64> {
        let end = self.text.len() as u64;
        if raw.start == 0 {
            return 0..end;
        }
        match self.runs.iter().find(|run| run.raw.end > raw.start) {
            Some(run) if run.is_verbatim() => {
                run.text.start + raw.start.saturating_sub(run.raw.start)..end
            }
            Some(run) => run.text.start..end,
            None => end..end,
        }
    }
}

impl Run {
    fn is_verbatim(&self) -> bool {
        self.text.end - self.text.start == self.raw.end - self.raw.start
    }

    fn is_continued_by(&self, next: &Run) -> bool {
        let is_adjacent = self.text.end == next.text.start && self.raw.end == next.raw.start;
        is_adjacent && self.is_verbatim() && next.is_verbatim()
    }

    /// In a run that is not verbatim, each end is right to within the difference in length.
    fn raw_of(&self, text: &Range<u64>) -> Range<u64> {
        let skipped = text.start.saturating_sub(self.text.start);
        let left = self.text.end.saturating_sub(text.end);
        let start = self.raw.end.min(self.raw.start + skipped);
        start..self.raw.end.saturating_sub(left).max(start)
    }
}

impl Removed {
    /// Whether the output would mislead even if all of it were shown.
    pub fn is_unreadable(&self) -> bool {
        matches!(
            self,
            Removed::Redraws | Removed::Binary { .. } | Removed::CarriageReturns
        )
    }
}

impl fmt::Display for Removed {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Removed::Redraws => out.write_str("overwritten text cut"),
            Removed::Binary { bytes } => write!(out, "{bytes} bytes of binary cut"),
            Removed::CarriageReturns => out.write_str("carriage returns shown as line ends"),
            Removed::Gutter { first_number } => {
                write!(out, "line numbers cut, which start at {first_number}")
            }
            Removed::Tags => out.write_str("HTML as text: tags, scripts, styles and comments cut"),
            Removed::CellData => {
                out.write_str("notebook as text: metadata, images and the rest of long outputs cut")
            }
        }
    }
}

/// An extract together with the source that it was made from.
struct Layer<'a> {
    source: Box<dyn Source + 'a>,
    extract: Extract,
}

impl Source for Layer<'_> {
    fn len(&self) -> u64 {
        self.extract.text.len() as u64
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        self.extract.text.read_at(offset, buffer)
    }

    fn line_at(&self, offset: u64) -> io::Result<u64> {
        self.extract.text.line_at(offset)
    }

    fn origin(&self, range: Range<u64>) -> io::Result<Vec<Range<u64>>> {
        let mut spans = Vec::new();
        for span in self.extract.in_parent(range) {
            spans.extend(self.source.origin(span)?);
        }
        Ok(spans)
    }
}
