//! Putting a new batch on record.

use super::advance::record_step;
use crate::answers::count_usage;
use crate::ledger::{Session, params};
use crate::{Durability, Error, Origin, Record, Result, Role, Store, Syncing, now_ms, results};
use toolspool_records::batches::{NewBatch, NewResult, State, Step};

fn originals_of(batch: &NewBatch) -> impl Iterator<Item = &Record> {
    let results = batch.results.iter();
    results.flat_map(|result| std::iter::once(&result.original).chain(&result.attachments))
}

impl Store {
    /// Writes the originals of a batch, which the ledger learns of through [`Self::stage`]. They become durable while
    /// the caller makes its views.
    pub fn write_originals(&self, originals: &[(Origin, &[u8])]) -> Result<(Vec<Record>, Syncing)> {
        self.originals.write_all(originals)
    }

    /// Makes a batch and its originals durable. Says false, and keeps none of it, if another request has staged any of
    /// its results meanwhile.
    pub fn stage(&self, batch: &NewBatch, originals: Syncing) -> Result<bool> {
        originals.wait()?;
        match self
            .ledger
            .transaction(Durability::Synced, |session| insert(session, batch))
        {
            Err(Error::Conflict) => {
                self.originals.remove_all(&Vec::from_iter(
                    originals_of(batch).map(|record| record.id.clone()),
                ))?;
                Ok(false)
            }
            // After an error the write may yet have landed, so the originals stay. Retention removes strays.
            other => other.map(|()| true),
        }
    }
}

/// An identity is a unique key, which settles a race.
fn insert(session: &mut dyn Session, batch: &NewBatch) -> Result<()> {
    session.defer(
        "INSERT INTO batches (id, state, api, previous, created_ms, used_ms) VALUES (?1, ?2, ?3, ?4, ?5, ?5)",
        params![&batch.id, State::Pending, &*batch.api, batch.previous.as_ref(), now_ms()],
    )?;
    // Any result may be withheld until its batch is accepted, so all are pinned.
    originals_of(batch).try_for_each(|record| results::insert(session, record, true))?;
    for (ordinal, result) in (0u64..).zip(&batch.results) {
        let Record {
            id, origin, totals, ..
        } = &result.original;
        let view_bytes = result.view.as_ref().map(|view| view.text.len() as u64);
        session.defer(
            "INSERT INTO batch_results (identity, batch, ordinal, call_id, tool, failed, bytes, view_bytes, original,
                 attachments, subject, declines)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12)",
            params![
                &result.identity,
                &batch.id,
                ordinal,
                &*origin.label,
                &*origin.tool,
                result.failed,
                totals.bytes(),
                view_bytes,
                id,
                result.attachments.as_ref().map(|record| &record.id),
                result.subject.as_ref(),
                result.declines
            ],
        )?;
        session.defer(
            "INSERT INTO replacements (original, stub, kept, view_text, shown)
             VALUES (?1, ?2, ?3, ?4, ?5)",
            params![
                id,
                &*result.stub,
                result.kept_fields.as_deref(),
                result.view.as_ref().map(|view| &*view.text),
                result.view.as_ref().map(|view| &view.shown)
            ],
        )?;
    }
    record_step(session, &batch.id, Step::Staged, None)?;
    // toolspool's own answers were counted when they were given.
    let mut counted = Vec::from_iter(
        batch
            .results
            .iter()
            .filter(|result| result.subject.is_none()),
    );
    // Writers that take the same rows in the same order cannot deadlock.
    counted.sort_by_key(|result| &result.original.origin.tool);
    counted
        .into_iter()
        .try_for_each(|NewResult { original, view, .. }| {
            let produced = original.totals.bytes();
            let shown = view
                .as_ref()
                .map_or(produced, |view| view.text.len() as u64);
            count_usage(
                session,
                &original.origin.tool,
                Role::View { produced },
                shown,
            )
        })
}
