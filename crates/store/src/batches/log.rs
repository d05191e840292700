//! Batches as an operator sees them. None of this holds a result's text.

use std::collections::HashMap;

use toolspool_records::batches::{
    BatchId, BatchRecord, Cause, Counts, Member, Selection, StepRecord,
};

use crate::ledger::{Row, Session, Value};
use crate::{Result, Store};

const EVENTFUL: &str =
    "WHERE id IN (SELECT batch FROM batch_steps WHERE step NOT IN ('staged', 'accepted'))";

impl Store {
    pub fn count_batches(&self) -> Result<Counts> {
        let sql = format!(
            "SELECT (SELECT count(*) FROM batches), (SELECT count(*) FROM batches {EVENTFUL})"
        );
        let mut row = self
            .ledger
            .session(|session| session.query(&sql, &[]))?
            .remove(0);
        Ok(Counts {
            all: row.take()?,
            eventful: row.take()?,
        })
    }

    /// The newest batches of a selection, oldest first.
    pub fn batches(&self, selection: Selection, most: u32) -> Result<Vec<BatchRecord>> {
        let (condition, value): (_, Option<Value>) = match selection {
            Selection::All => ("", None),
            Selection::In(state) => ("WHERE state = ?2", Some(state.into())),
            Selection::LastStuck => (
                "WHERE id = (SELECT batch FROM batch_steps WHERE step IN ('refused_again', 'passed_on')
                    ORDER BY sequence DESC LIMIT 1)",
                None,
            ),
            Selection::Eventful => (EVENTFUL, None),
            Selection::Holding(id) => {
                ("WHERE id IN (SELECT batch FROM batch_results WHERE original = ?2)", Some(id.into()))
            }
            Selection::Named(start) => ("WHERE id >= ?2 AND id < ?2 || '~'", Some(start.into())),
        };
        let sql = format!(
            "SELECT id, state, api, created_ms, previous FROM batches {condition} ORDER BY sequence DESC LIMIT ?1"
        );
        let values: Vec<Value> = std::iter::once(most.into()).chain(value).collect();
        self.ledger.session(|session| {
            let rows = session.query(&sql, &values)?;
            let mut batches = rows
                .into_iter()
                .rev()
                .map(batch)
                .collect::<Result<Vec<_>>>()?;
            fill(session, &mut batches)?;
            Ok(batches)
        })
    }
}

fn fill(session: &mut dyn Session, batches: &mut [BatchRecord]) -> Result<()> {
    let ids: Vec<BatchId> = batches.iter().map(|batch| batch.id.clone()).collect();
    let place: HashMap<&BatchId, usize> = ids.iter().zip(0..).collect();
    let sql = "SELECT batch, batch_results.original, call_id, tool, bytes, view_bytes, coalesce(length(kept), 0)
        FROM batch_results LEFT JOIN replacements ON replacements.original = batch_results.original
        WHERE batch IN ({list}) ORDER BY ordinal";
    for (batch, member) in session.rows_in(sql, &[], &ids, member)? {
        batches[place[&batch]].results.push(member);
    }
    let sql = "SELECT batch, step, at_ms, category, input_tokens, output_tokens FROM batch_steps
        WHERE batch IN ({list}) ORDER BY sequence";
    for (batch, step) in session.rows_in(sql, &[], &ids, step)? {
        let batch = &mut batches[place[&batch]];
        batch.category = step
            .cause
            .as_ref()
            .map(|cause| cause.category.clone())
            .or(batch.category.take());
        batch.steps.push(step);
    }
    Ok(())
}

fn batch(mut row: Row) -> Result<BatchRecord> {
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

fn member(mut row: Row) -> Result<(BatchId, Member)> {
    let batch = row.take()?;
    let member = Member {
        id: row.take()?,
        call_id: row.take()?,
        tool: row.take()?,
        bytes: row.take()?,
        view_bytes: row.take()?,
        has_kept_fields: row.take()?,
    };
    Ok((batch, member))
}

fn step(mut row: Row) -> Result<(BatchId, StepRecord)> {
    let (batch, step, at_ms) = (row.take()?, row.take()?, row.take()?);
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
