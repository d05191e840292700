//! What only an operator may do. Each edits old history, which costs the prompt cache and signed thinking.

use toolspool_records::batches::{BatchRecord, Selection, State, Step};

use crate::verdict::change;
use crate::{Error, Guard, Ledger, Result};

const NOT_WITHHELD: &[State] = &[
    State::Pending,
    State::Refused,
    State::Accepted,
    State::Restored,
];

impl<L: Ledger> Guard<L> {
    /// Lets a withheld batch through again, and its originals be read. `name` is its id, or the start of that.
    pub fn restore(&self, name: &str) -> Result<BatchRecord> {
        let batch = self.batch(name)?;
        let unchanged = Error::NotWithheld(batch.id.clone(), batch.state);
        self.operate(&batch, &[State::Withheld], State::Restored, Step::Restored)?
            .ok_or(unchanged)
    }

    /// Withholds a batch or, if it is withheld already, drops its kept fields. Without a name it takes the first of
    /// these steps that is left, going back through the conversation that last stayed refused.
    pub fn unstick(&self, name: Option<&str>) -> Result<BatchRecord> {
        let batch = match name {
            Some(name) => self.batch(name)?,
            None => self.next_suspect()?,
        };
        let changed = match batch.state {
            _ if is_bare(&batch) => None,
            State::Withheld => self.operate(
                &batch,
                &[State::Withheld],
                State::Withheld,
                Step::KeptDropped,
            )?,
            _ => self.operate(&batch, NOT_WITHHELD, State::Withheld, Step::Unstuck)?,
        };
        changed.ok_or(Error::AlreadyBare(batch.id))
    }

    /// The only batch whose id starts with `name`.
    pub fn batch(&self, name: &str) -> Result<BatchRecord> {
        let mut found = self.ledger.batches(Selection::Named(name), 2)?;
        match found.pop().filter(|_| !name.is_empty()) {
            Some(batch) if found.is_empty() => Ok(batch),
            Some(_) => Err(Error::AmbiguousBatch(name.into())),
            None => Err(Error::UnknownBatch(name.into())),
        }
    }

    fn next_suspect(&self) -> Result<BatchRecord> {
        let mut batch = self
            .ledger
            .batches(Selection::LastStuck, 1)?
            .pop()
            .ok_or(Error::NoSuspect)?;
        while is_bare(&batch) {
            batch = self.batch(&batch.previous.ok_or(Error::NoSuspect)?.to_string())?;
        }
        Ok(batch)
    }

    fn operate(
        &self,
        batch: &BatchRecord,
        from: &[State],
        to: State,
        step: Step,
    ) -> Result<Option<BatchRecord>> {
        let changed = self.ledger.advance(
            std::slice::from_ref(&batch.id),
            change(from, to, &[step], None),
        )?;
        changed
            .first()
            .map(|id| self.batch(&id.to_string()))
            .transpose()
    }
}

/// Nothing of its results is sent.
fn is_bare(batch: &BatchRecord) -> bool {
    batch.state == State::Withheld && !batch.results.iter().any(|result| result.has_kept_fields)
}
