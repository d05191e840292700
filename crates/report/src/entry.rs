//! One result that the page can put beside its view.

use toolspool_records::Record;
use toolspool_results::Results;

use crate::comparison::{Comparison, Detail};
use crate::secrets::Masker;
use crate::staged::Staged;
use crate::withheld::Withheld;
use crate::words::brief;
use crate::{Options, Result};

/// A title quotes this much of an output.
const MAX_OPENING_CHARACTERS: usize = 60;

pub(crate) struct Entry {
    pub record: Record,
    /// The command line or the file's name, with its secrets masked.
    label: String,
    /// The guard's record, if the result went through it.
    pub staged: Option<Staged>,
    pub is_withheld: bool,
    /// This is `None` if the text is withheld and was not asked for, or if it cannot be read.
    pub comparison: Option<Comparison>,
}

impl Entry {
    /// Names the result for a reader. The guard knows only the id of a call, which tells a reader
    /// nothing, so its results go by their first words, like those that have no label.
    pub fn title(&self) -> String {
        if self.staged.is_none() && !self.label.is_empty() {
            return self.label.clone();
        }
        let tool = match self.record.origin.tool.as_str() {
            "" => "a tool",
            tool => tool,
        };
        match (&self.staged, &self.comparison) {
            (Some(Staged::Attachments(_)), _) => format!("Images or other blocks from {tool}"),
            (_, Some(comparison)) if !comparison.opening.is_empty() => {
                let opening = brief(&comparison.opening, MAX_OPENING_CHARACTERS);
                format!("“{opening}” from {tool}")
            }
            _ => format!("A result from {tool}"),
        }
    }
}

/// Makes the entries of one report.
pub(crate) struct Entries<'a> {
    pub results: &'a Results,
    pub withheld: &'a Withheld<'a>,
    pub options: &'a Options,
}

impl Entries<'_> {
    /// Makes the entry of the result that the page opens with.
    pub fn chosen(&self, record: Record) -> Result<Entry> {
        let mut entry = self.without_text(record)?;
        if !entry.is_withheld || self.options.include_withheld {
            entry.comparison = Some(self.compare(&mut entry, Detail::FULL)?);
        }
        Ok(entry)
    }

    /// Makes the entry of one of the largest results.
    pub fn listed(&self, record: Record) -> Result<Entry> {
        let mut entry = self.without_text(record)?;
        if !entry.is_withheld {
            // The page says that this one cannot be read, and the report on it gives the cause.
            entry.comparison = self.compare(&mut entry, Detail::BRIEF).ok();
        }
        Ok(entry)
    }

    fn without_text(&self, record: Record) -> Result<Entry> {
        Ok(Entry {
            label: self.masker().label(&record.origin.label),
            staged: Staged::find(self.results.store()?, &record)?,
            is_withheld: self.withheld.covers(&record)?,
            comparison: None,
            record,
        })
    }

    fn compare(&self, entry: &mut Entry, detail: Detail) -> Result<Comparison> {
        let Entry { record, staged, .. } = entry;
        Comparison::of(self.results, record, staged.as_ref(), detail, self.masker())
    }

    fn masker(&self) -> Masker {
        Masker::new(!self.options.include_secrets)
    }
}
