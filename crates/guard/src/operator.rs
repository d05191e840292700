//! The changes that only an operator may make.
//!
//! Each of them edits old history, so the next request loses the prompt cache and signed thinking.

use toolspool_records::batches::{BatchRecord, Selection, State, Step};

use crate::transition::{NOT_WITHHELD, WITHHELD, change};
use crate::{Error, Guard, Ledger, Result};

impl<L: Ledger> Guard<L> {
    /// Lets a withheld batch through again, and lets its originals be read. `name` is the batch's
    /// id, or the start of its id.
    pub fn restore(&self, name: &str) -> Result<BatchRecord> {
        let batch = self.batch(name)?;
        let restored = self.move_batch(&batch, WITHHELD, State::Restored, Step::Restored)?;
        restored.ok_or(Error::NotWithheld(batch.id, batch.state))
    }

    /// Withholds a batch or, if it is withheld already, drops its kept fields.
    ///
    /// Without a name, the guard chooses the batch. It finds the conversation in which a refusal or
    /// a rejection last reached the client, and takes that conversation's newest batch that is not
    /// fully withheld.
    pub fn unstick(&self, name: Option<&str>) -> Result<BatchRecord> {
        let batch = match name {
            Some(name) => self.batch(name)?,
            None => self.next_to_unstick()?,
        };
        if is_fully_withheld(&batch) {
            return Err(Error::FullyWithheld(batch.id));
        }
        let changed = if batch.state == State::Withheld {
            self.move_batch(&batch, WITHHELD, State::Withheld, Step::KeptDropped)?
        } else {
            self.move_batch(&batch, NOT_WITHHELD, State::Withheld, Step::Unstuck)?
        };
        changed.ok_or(Error::FullyWithheld(batch.id))
    }

    /// The only batch whose id starts with `name`.
    pub fn batch(&self, name: &str) -> Result<BatchRecord> {
        // Two matches are enough to show that the name is ambiguous.
        let mut found = self.ledger.batches(Selection::Named(name), 2)?;
        if name.is_empty() || found.is_empty() {
            return Err(Error::UnknownBatch(name.into()));
        }
        if found.len() > 1 {
            return Err(Error::AmbiguousBatch(name.into()));
        }
        Ok(found.remove(0))
    }

    fn next_to_unstick(&self) -> Result<BatchRecord> {
        let mut last_stuck = self.ledger.batches(Selection::LastStuck, 1)?;
        let mut batch = last_stuck.pop().ok_or(Error::NothingToUnstick)?;
        while is_fully_withheld(&batch) {
            let previous = batch.previous.ok_or(Error::NothingToUnstick)?;
            batch = self.batch(&previous.to_string())?;
        }
        Ok(batch)
    }

    /// Returns the batch's new record, or `None` if the batch was in none of the states `from`.
    fn move_batch(
        &self,
        batch: &BatchRecord,
        from: &[State],
        to: State,
        step: Step,
    ) -> Result<Option<BatchRecord>> {
        let ids = std::slice::from_ref(&batch.id);
        let moved = self.ledger.advance(ids, change(from, to, &[step], None))?;
        if moved.is_empty() {
            return Ok(None);
        }
        Ok(Some(self.batch(&batch.id.to_string())?))
    }
}

/// Whether no part of the batch's results is sent, not even a kept field.
fn is_fully_withheld(batch: &BatchRecord) -> bool {
    let has_kept_fields = batch.results.iter().any(|result| result.has_kept_fields);
    batch.state == State::Withheld && !has_kept_fields
}
