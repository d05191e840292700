//! Batches as an operator sees them. Nothing here reads the text of a result.

use std::collections::HashMap;

use toolspool_records::batches::{
    BatchId, BatchRecord, Cause, Counts, Member, Selection, State, StepRecord,
};

use super::ids::take_original;
use crate::error::Result;
use crate::ledger::session::Session;
use crate::ledger::value::{Row, Value};
use crate::store::Store;

/// Selects the batches to which something happened besides being staged and accepted. The
/// condition on steps is that of the index `eventful_steps`, so no other batch is read.
const WHERE_EVENTFUL: &str =
    "WHERE id IN (SELECT batch FROM batch_steps WHERE step NOT IN ('staged', 'accepted'))";

impl Store {
    /// The newest batches of a selection, oldest first.
    pub fn batches(&self, selection: Selection, max_batches: u32) -> Result<Vec<BatchRecord>> {
        let mut params = vec![Value::from(max_batches)];
        // A batch is withheld only by an eventful step.
        let where_withheld = format!("{WHERE_EVENTFUL} AND state = 'withheld'");
        let condition = match selection {
            Selection::All => "",
            Selection::Eventful => WHERE_EVENTFUL,
            Selection::LastStuck => {
                "WHERE id = (SELECT batch FROM batch_steps
                    WHERE step IN ('refused_again', 'passed_on') ORDER BY sequence DESC LIMIT 1)"
            }
            Selection::In(State::Withheld) => &where_withheld,
            Selection::In(state) => {
                params.push(state.into());
                "WHERE state = ?2"
            }
            Selection::Holding(id) => {
                params.push(id.into());
                "WHERE id IN (SELECT batch FROM batch_results WHERE original = ?2)"
            }
            Selection::Named(prefix) => {
                params.push(prefix.into());
                // A tilde sorts after every character of an id.
                "WHERE id >= ?2 AND id < ?2 || '~'"
            }
        };
        let sql = format!(
            "SELECT id, state, api, created_ms, previous FROM batches {condition}
             ORDER BY sequence DESC LIMIT ?1"
        );

        self.ledger.session(|session| {
            let mut batches = Vec::new();
            for row in session.query(&sql, &params)?.into_iter().rev() {
                batches.push(read_batch(row)?);
            }
            add_members_and_steps(session, &mut batches)?;
            Ok(batches)
        })
    }
}

#[doc(hidden)]
impl Store {
    /// How many batches there are, and to how many of them something unusual happened.
    pub fn count_batches(&self) -> Result<Counts> {
        let sql = format!(
            "SELECT (SELECT count(*) FROM batches), (SELECT count(*) FROM batches {WHERE_EVENTFUL})"
        );
        let mut row = self.ledger.query(&sql, &[])?.remove(0);
        Ok(Counts {
            all: row.take()?,
            eventful: row.take()?,
        })
    }

    /// How often a conversation went on after a refusal or a rejection, from `since_ms` on. That is
    /// so when a retry with stubs was answered, or when a batch was accepted as it was mended.
    pub fn count_recoveries(&self, since_ms: u64) -> Result<u64> {
        let sql = format!(
            "SELECT count(*) FROM batches {WHERE_EVENTFUL} AND created_ms >= ?1
             AND (SELECT step FROM batch_steps
                  WHERE batch = batches.id AND step IN ('recovered', 'mended', 'reverted')
                  ORDER BY sequence DESC LIMIT 1)
                 IN ('recovered', CASE WHEN state = 'accepted' THEN 'mended' END)"
        );
        self.ledger
            .query(&sql, &[since_ms.into()])?
            .remove(0)
            .take()
    }
}

fn add_members_and_steps(session: &mut dyn Session, batches: &mut [BatchRecord]) -> Result<()> {
    let ids: Vec<BatchId> = batches.iter().map(|batch| batch.id.clone()).collect();
    let index_of: HashMap<&BatchId, usize> = ids.iter().zip(0..).collect();

    let sql = "SELECT batch, batch_results.original, call_id, tool, bytes, view_bytes,
            coalesce(length(kept), 0)
        FROM batch_results
        LEFT JOIN replacements ON replacements.original = batch_results.original
        WHERE batch IN ({list}) ORDER BY ordinal";
    for (id, member) in session.rows_in(sql, &[], &ids, read_member)? {
        batches[index_of[&id]].results.push(member);
    }

    let sql = "SELECT batch, step, at_ms, category, input_tokens, output_tokens FROM batch_steps
        WHERE batch IN ({list}) ORDER BY sequence";
    for (id, step) in session.rows_in(sql, &[], &ids, read_step)? {
        let batch = &mut batches[index_of[&id]];
        if let Some(cause) = &step.cause {
            batch.category = Some(cause.category.clone());
        }
        batch.steps.push(step);
    }
    Ok(())
}

fn read_batch(mut row: Row) -> Result<BatchRecord> {
    Ok(BatchRecord {
        id: row.take()?,
        state: row.take()?,
        api: row.take()?,
        created_ms: row.take()?,
        previous: row.take()?,
        category: None,
        results: Vec::new(),
        steps: Vec::new(),
    })
}

fn read_member(mut row: Row) -> Result<(BatchId, Member)> {
    let batch = row.take()?;
    let member = Member {
        id: take_original(&mut row)?,
        call_id: row.take()?,
        tool: row.take()?,
        bytes: row.take()?,
        view_bytes: row.take()?,
        has_kept_fields: row.take()?,
    };
    Ok((batch, member))
}

fn read_step(mut row: Row) -> Result<(BatchId, StepRecord)> {
    let batch = row.take()?;
    let step = row.take()?;
    let at_ms = row.take()?;
    let cause = match row.take()? {
        Some(category) => Some(Cause {
            category,
            input_tokens: row.take()?,
            output_tokens: row.take()?,
        }),
        None => None,
    };
    Ok((batch, StepRecord { step, at_ms, cause }))
}
