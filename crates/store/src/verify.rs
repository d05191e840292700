//! Checking that the ledger and the originals agree.

use serde::Serialize;
use toolspool_records::Record;

use crate::error::{Error, Result};
use crate::ledger::value::params;
use crate::store::Store;

/// Records are read a page at a time, so that a large store needs little memory.
const RECORDS_PER_PAGE: u32 = 1000;

/// What [`Store::verify`] found.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Verdict {
    /// How many results were checked.
    pub results: u64,
    /// One line for each problem. A sound store has none.
    pub problems: Vec<String>,
}

impl Store {
    /// Reads every original and checks it against its record. This also checks the database
    /// itself, and the records of the guard and the workspace.
    pub fn verify(&self) -> Result<Verdict> {
        let mut verdict = Verdict {
            results: 0,
            problems: self.ledger.problems()?,
        };
        #[cfg(feature = "shared-store")]
        self.reach_originals()?;

        self.verify_results(&mut verdict)?;
        verdict.problems.extend(self.batch_problems()?);
        verdict.problems.extend(self.workspace_problems()?);
        Ok(verdict)
    }

    fn verify_results(&self, verdict: &mut Verdict) -> Result<()> {
        let mut last_id = String::new();
        loop {
            let records = self.select_records(
                "WHERE id > ?1 ORDER BY id LIMIT ?2",
                params![last_id.as_str(), RECORDS_PER_PAGE],
            )?;
            let Some(last) = records.last() else {
                return Ok(());
            };
            last_id = last.id.to_string();

            for record in &records {
                verdict.results += 1;
                if let Err(problem) = self.verify_original(record) {
                    verdict.problems.push(format!("{}: {problem}", record.id));
                }
            }
        }
    }

    /// The error describes how the original differs from its record.
    fn verify_original(&self, record: &Record) -> Result<(), String> {
        let original = match self.original(&record.id) {
            Ok(original) => original,
            // The result was removed after its record was read.
            Err(Error::Expired(_) | Error::Purged(_)) => return Ok(()),
            Err(error) => return Err(error.to_string()),
        };
        let is_complete = !record.open && record.totals.unstored.is_none();
        if !is_complete {
            return Ok(());
        }
        original.check_against(&record.totals)?;

        let Some(expected) = record.totals.checksum else {
            return Ok(());
        };
        let found = original.checksum().map_err(|error| error.to_string())?;
        if found != expected {
            return Err("the original's bytes have changed since it was stored".into());
        }
        Ok(())
    }
}
