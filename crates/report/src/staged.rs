//! Looking up a result that went through the guard.

use toolspool_records::Record;
use toolspool_records::batches::{Known, Selection};
use toolspool_store::Store;

use crate::Result;

/// The part of a tool's result that an original holds, with the guard's record of that result.
pub(crate) enum Staged {
    Text(Known),
    /// The images and other blocks, which are stored as an original of their own.
    Attachments(Known),
}

impl Staged {
    /// Returns `None` if the original belongs to no batch.
    pub fn find(store: &Store, record: &Record) -> Result<Option<Self>> {
        // The guard records no directory. This spares other results the search for attachments.
        if !record.origin.directory.is_empty() {
            return Ok(None);
        }
        let id = &record.id;
        let Some(batch) = store.batches(Selection::Holding(id), 1)?.pop() else {
            return Ok(store.recall_by_attachments(id)?.map(Self::Attachments));
        };
        let mut results = store.recall_batch(&batch.id)?.into_iter();
        let result = results.find(|result| result.original.as_ref() == Some(id));
        Ok(result.map(Self::Text))
    }
}
