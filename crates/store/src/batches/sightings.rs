//! What the guard saw before any result came.

use toolspool_records::batches::{Identity, Sighting};
use toolspool_records::{Durability, now_ms};

use crate::error::Result;
use crate::ledger::value::params;
use crate::store::Store;

#[doc(hidden)]
impl Store {
    /// Records `sightings`. Each replaces an earlier one of the same identity.
    pub fn record_sightings(&self, sightings: &[Sighting]) -> Result<()> {
        let sql =
            "INSERT INTO sightings (identity, tool, for_code, used_ms) VALUES (?1, ?2, ?3, ?4)
            ON CONFLICT (identity) DO UPDATE SET tool = ?2, for_code = ?3, used_ms = ?4";
        // Writers that lock the same rows in the same order cannot deadlock.
        let mut sightings: Vec<&Sighting> = sightings.iter().collect();
        sightings.sort_by_key(|sighting| sighting.identity.0);

        self.ledger.transaction(Durability::Written, |session| {
            for sighting in sightings {
                let tool = sighting.tool.as_str();
                let row = params![&sighting.identity, tool, sighting.for_code, now_ms()];
                session.defer(sql, row)?;
            }
            Ok(())
        })
    }

    /// The sightings among `identities` that are on record, in no order.
    pub fn sightings(&self, identities: &[Identity]) -> Result<Vec<Sighting>> {
        let sql = "SELECT identity, tool, for_code FROM sightings WHERE identity IN ({list})";
        self.ledger.rows_in(sql, identities, |mut row| {
            Ok(Sighting {
                identity: row.take()?,
                tool: row.take()?,
                for_code: row.take()?,
            })
        })
    }
}
