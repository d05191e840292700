//! One result that the page can put beside its view.

use toolspool_records::Record;
use toolspool_results::Results;

use crate::comparison::{Comparison, Detail};
use crate::secrets::Masker;
use crate::withheld::Withheld;
use crate::{Options, Result};

pub(crate) struct Entry {
    pub record: Record,
    /// The command line with its secrets masked, or else what names the result.
    pub title: String,
    pub is_withheld: bool,
    /// This is `None` if the text is withheld and was not asked for, or if it cannot be read.
    pub comparison: Option<Comparison>,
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
            entry.comparison = Some(self.compare(&mut entry.record, Detail::FULL)?);
        }
        Ok(entry)
    }

    /// Makes the entry of one of the largest results.
    pub fn listed(&self, record: Record) -> Result<Entry> {
        let mut entry = self.without_text(record)?;
        if !entry.is_withheld {
            // The page says that this one cannot be read, and the report on it gives the cause.
            entry.comparison = self.compare(&mut entry.record, Detail::BRIEF).ok();
        }
        Ok(entry)
    }

    fn without_text(&self, record: Record) -> Result<Entry> {
        let origin = &record.origin;
        let title = if origin.label.is_empty() {
            format!("{} {}", origin.tool, record.id)
        } else {
            self.masker().label(&origin.label)
        };
        Ok(Entry {
            title,
            is_withheld: self.withheld.covers(&record)?,
            comparison: None,
            record,
        })
    }

    fn compare(&self, record: &mut Record, detail: Detail) -> Result<Comparison> {
        Comparison::of(self.results, record, detail, self.masker())
    }

    fn masker(&self) -> Masker {
        Masker::new(!self.options.include_secrets)
    }
}
