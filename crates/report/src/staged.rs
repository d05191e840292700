//! Looking up a result that went through the guard.

use toolspool_records::ResultId;
use toolspool_records::batches::{BatchRecord, Member, Selection, State};
use toolspool_store::Store;

use crate::Result;

/// A result as the guard recorded it, with the batch that it came in.
pub(crate) struct Staged {
    pub batch: BatchRecord,
    pub member: Member,
}

impl Staged {
    /// Returns `None` if the result belongs to no batch.
    pub fn find(store: &Store, id: &ResultId) -> Result<Option<Self>> {
        let Some(batch) = store.batches(Selection::Holding(id), 1)?.pop() else {
            return Ok(None);
        };
        let member = batch
            .results
            .iter()
            .find(|member| member.id.as_ref() == Some(id));
        Ok(member.cloned().map(|member| Self { batch, member }))
    }

    pub fn is_withheld(&self) -> bool {
        self.batch.state == State::Withheld
    }
}
