//! One result's original, and what its reader was given of it.

mod excerpt;
mod failures;
mod given;
mod marks;
mod windows;

pub(crate) use excerpt::{Cut, Line, Piece, Row};
pub(crate) use failures::Failures;
pub(crate) use given::{Answer, Form, Given};
pub(crate) use marks::{Fate, Marks, Span};
use toolspool_records::Record;
use toolspool_results::Results;
use toolspool_view::{Route, Source, clean, stored_parts};
use windows::{Size, windows};

use crate::Result;
use crate::secrets::Masker;
use crate::staged::Staged;

/// This much of an original is read for its first words.
const OPENING_BYTES: u64 = 512;

/// How much of a result the page holds. A browser must lay it all out quickly.
#[derive(Clone, Copy)]
pub(crate) struct Detail {
    /// An original up to this size is in the page whole. Of a larger one, the page holds this much
    /// text around what was sent.
    max_context: Size,
    /// If more than this was sent, the page holds only the ends of each range.
    max_sent: Size,
    /// The page holds this much of the views' text.
    pub max_views: Size,
    /// Only the ends of a longer original are searched for failures.
    max_searched_bytes: u64,
    /// After this many failures, the search skips to the end.
    max_failures: usize,
}

impl Detail {
    /// For the result that the page opens with.
    pub const FULL: Self = Self {
        max_context: Size::new(192 << 10, 3000),
        max_sent: Size::new(512 << 10, 5000),
        max_views: Size::new(256 << 10, 4000),
        max_searched_bytes: u64::MAX,
        max_failures: 100_000,
    };

    /// For each of the largest results.
    pub const BRIEF: Self = Self {
        max_context: Size::new(16 << 10, 200),
        max_sent: Size::new(48 << 10, 1000),
        max_views: Size::new(48 << 10, 2100),
        max_searched_bytes: 8 << 20,
        max_failures: 2000,
    };
}

/// All that the page needs to put an original beside its view. Its secrets are masked.
pub(crate) struct Comparison {
    pub given: Given,
    pub failures: Failures,
    /// The first words of the original, on one line.
    pub opening: String,
    /// The part of the original that the page holds.
    pub rows: Vec<Row>,
    /// The way to the rest of the original.
    pub route: Route,
    pub detail: Detail,
    /// The length of the original.
    pub bytes: u64,
    /// The number of lines in the original.
    pub lines: u64,
    /// How the original differs from what was produced, if it is damaged.
    pub damage: Option<String>,
}

impl Comparison {
    /// Compares the original of `record` with what its reader was given. This also brings `record`
    /// up to date, if its command is still writing.
    pub fn of(
        results: &Results,
        record: &mut Record,
        staged: Option<&Staged>,
        detail: Detail,
        mut masker: Masker,
    ) -> Result<Self> {
        let store = results.store()?;
        let original = store.original(&record.id)?;
        original.refresh(record);
        let source = original.reader(None);

        let mut given = Given::of(store, record, staged, &original)?;
        let marks = &given.marks;
        let failures = Failures::find(&source, marks, detail, &mut masker)?;
        let listed = failures.listed.iter();
        let places: Vec<_> = listed.map(|failure| failure.range.clone()).collect();
        let windows = windows(&source, &marks.sent(), &places, detail)?;
        let rows = excerpt::rows(&source, &windows, marks, &places, &mut masker)?;
        for answer in &mut given.answers {
            if let Answer::Text(text) = answer {
                *text = masker.view(text);
            }
        }

        let lines = if source.is_empty() {
            0
        } else {
            source.line_at(source.len() - 1)?
        };
        Ok(Self {
            given,
            failures,
            opening: opening(&source, &mut masker)?,
            rows,
            route: results.route(record),
            detail,
            bytes: source.len(),
            lines,
            damage: original.check_against(&record.totals).err(),
        })
    }
}

fn opening(source: &dyn Source, masker: &mut Masker) -> Result<String> {
    let [start, _] = stored_parts(source, 0..source.len().min(OPENING_BYTES));
    let text = clean(&masker.read(source, start)?);
    let words: Vec<&str> = text.split_whitespace().collect();
    Ok(words.join(" "))
}
