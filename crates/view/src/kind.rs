//! Tells the kind of an output from its start.

use std::{fmt, io};

use serde::{Deserialize, Serialize};

use crate::outline::Outline;
use crate::records::{csv, jsonl};
use crate::search::Syntax;
use crate::{Budget, Subject, View, binary, clean, diff, json, log, search};

/// How much of the start decides the kind.
pub(crate) const SAMPLE: usize = 16 * 1024;

/// The kind of an output, which decides how its view is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Source, prose, and anything else.
    Text,
    /// The output of a build, a test run or a service.
    Log,
    /// One JSON document.
    Json,
    /// One JSON value on each line.
    Jsonl,
    /// A table whose columns are separated by commas, tabs or semicolons.
    Csv,
    /// A patch, such as `git diff` prints.
    Diff,
    /// Search hits, or a list of files.
    Search,
    /// Bytes that are not text. A view describes them, and does not show them.
    Binary,
    /// A web page, of which the readable text is shown.
    Html,
    /// A Jupyter notebook, of which the cells are shown.
    Notebook,
}

impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(out)
    }
}

/// What the start of an output suggests. Logs and text have no structure, and their start cannot tell them apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Structure {
    Binary,
    Json,
    Jsonl,
    Csv { delimiter: u8 },
    Diff,
    Search(Syntax),
}

impl Structure {
    /// `sample` is the start of the output, or all of it if it is shorter than [`SAMPLE`].
    pub fn of(sample: &[u8]) -> Option<Structure> {
        if binary::is_binary(sample) {
            return Some(Structure::Binary);
        }
        if json::is_json(sample, sample.len() < SAMPLE) {
            return Some(Structure::Json);
        }
        let sample = sample.strip_prefix(json::BYTE_ORDER_MARK).unwrap_or(sample);
        if jsonl::is_jsonl(sample) {
            return Some(Structure::Jsonl);
        }
        // Git and grep colour their output from its first line on.
        let cleaned = (sample.first() == Some(&0x1b)).then(|| clean(sample));
        let text = cleaned.as_ref().map_or(sample, String::as_bytes);
        if diff::is_diff(text) {
            return Some(Structure::Diff);
        }
        if let Some(syntax) = Syntax::of(text) {
            return Some(Structure::Search(syntax));
        }
        csv::delimiter(sample).map(|delimiter| Structure::Csv { delimiter })
    }

    /// The view of an output that does not fit, or `None` if the guess was wrong.
    pub fn render(self, subject: &Subject, budget: Budget) -> io::Result<Option<View>> {
        match self {
            Structure::Binary => binary::describe(subject),
            // A first record that is longer than the sample looks like a document.
            Structure::Json => json::render(subject, budget)?
                .map_or_else(|| jsonl::render(subject, budget), |view| Ok(Some(view))),
            Structure::Jsonl => jsonl::render(subject, budget),
            Structure::Csv { delimiter } => csv::render(subject, budget, delimiter),
            Structure::Diff => diff::render(subject, budget),
            Structure::Search(syntax) => search::render(subject, budget, syntax),
        }
    }
}

impl Kind {
    /// The kind of an output that is shown whole.
    pub(crate) fn of_whole(
        structure: Option<Structure>,
        sample: &[u8],
        failed: bool,
    ) -> io::Result<Kind> {
        let outline = || Outline::read(&sample, 0..sample.len() as u64);
        Ok(match structure {
            Some(Structure::Binary) => Kind::Binary,
            Some(Structure::Json) => Kind::Json,
            Some(Structure::Jsonl) => Kind::Jsonl,
            Some(Structure::Csv { .. }) => Kind::Csv,
            Some(Structure::Diff) => Kind::Diff,
            Some(Structure::Search(_)) => Kind::Search,
            None if log::is_log(&outline()?, failed) => Kind::Log,
            None => Kind::Text,
        })
    }
}
