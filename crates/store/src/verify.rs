//! Checking that the ledger and the files agree.

use serde::Serialize;

use crate::ledger::params;
use crate::{Error, Record, Result, Store, batches, drafts};

/// Records held in memory at a time.
const RECORDS_AT_ONCE: u32 = 1000;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Verdict {
    pub results: u64,
    /// Empty for a sound store.
    pub problems: Vec<String>,
}

impl Store {
    /// Reads every original and checks it against its record.
    pub fn verify(&self) -> Result<Verdict> {
        let mut verdict = Verdict {
            results: 0,
            problems: self.ledger.problems()?,
        };
        #[cfg(feature = "shared-store")]
        self.reach_originals()?;
        let mut after = String::new();
        loop {
            let records = self.select(
                "WHERE id > ?1 ORDER BY id LIMIT ?2",
                params![&*after, RECORDS_AT_ONCE],
            )?;
            let Some(last) = records.last() else { break };
            after = last.id.to_string();
            verdict.results += records.len() as u64;
            let problems = records
                .iter()
                .filter_map(|record| Some(format!("{}: {}", record.id, self.check(record).err()?)));
            verdict.problems.extend(problems);
        }
        verdict.problems.extend(batches::problems(self)?);
        if !self.is_shared() {
            verdict.problems.extend(drafts::problems(self)?);
        }
        Ok(verdict)
    }

    fn check(&self, record: &Record) -> Result<(), String> {
        let original = match self.original(&record.id) {
            Err(Error::Expired(_) | Error::Purged(_)) => return Ok(()),
            opened => opened.map_err(|error| error.to_string())?,
        };
        if record.open || record.totals.unstored.is_some() {
            return Ok(());
        }
        original.check_against(&record.totals)?;
        match record.totals.checksum {
            Some(expected)
                if original.checksum().map_err(|error| error.to_string())? != expected =>
            {
                Err("the original's bytes have changed since it was stored".into())
            }
            _ => Ok(()),
        }
    }
}
