//! All that the guard asks of storage.

use toolspool_records::batches::{
    BatchId, BatchRecord, Change, Identity, Known, NewBatch, OwnResult, Selection,
};
use toolspool_records::{Origin, Record, ResultId};
use toolspool_store::Syncing;
use toolspool_store::{Error, Result, Store};
use toolspool_view::{Source, bytes_of};

/// The guard does no I/O but through this, and keeps no state but in it. [`Store`] is one, and documents each method.
pub trait Ledger {
    fn recall(&self, identities: &[Identity]) -> Result<Vec<Known>>;
    fn recall_batch(&self, batch: &BatchId) -> Result<Vec<Known>>;
    fn own_results(&self, ids: &[ResultId]) -> Result<Vec<OwnResult>>;
    fn batches(&self, selection: Selection, most: u32) -> Result<Vec<BatchRecord>>;
    fn write_originals(&self, originals: &[(Origin, &[u8])]) -> Result<(Vec<Record>, Syncing)>;
    fn stage(&self, batch: &NewBatch, originals: Syncing) -> Result<bool>;
    fn advance(&self, batches: &[BatchId], change: Change) -> Result<Vec<BatchId>>;
    /// The whole of an original.
    fn read(&self, id: &ResultId) -> Result<Vec<u8>>;
    /// The plain file that holds an original, where there is one.
    fn file(&self, id: &ResultId) -> Option<String>;
}

impl Ledger for Store {
    fn recall(&self, identities: &[Identity]) -> Result<Vec<Known>> {
        self.recall(identities)
    }

    fn recall_batch(&self, batch: &BatchId) -> Result<Vec<Known>> {
        self.recall_batch(batch)
    }

    fn own_results(&self, ids: &[ResultId]) -> Result<Vec<OwnResult>> {
        self.own_results(ids)
    }

    fn batches(&self, selection: Selection, most: u32) -> Result<Vec<BatchRecord>> {
        self.batches(selection, most)
    }

    fn write_originals(&self, originals: &[(Origin, &[u8])]) -> Result<(Vec<Record>, Syncing)> {
        self.write_originals(originals)
    }

    fn stage(&self, batch: &NewBatch, originals: Syncing) -> Result<bool> {
        self.stage(batch, originals)
    }

    fn advance(&self, batches: &[BatchId], change: Change) -> Result<Vec<BatchId>> {
        self.advance(batches, change)
    }

    fn read(&self, id: &ResultId) -> Result<Vec<u8>> {
        let original = self.original(id)?;
        let reader = original.reader(None);
        bytes_of(&reader, 0..reader.len()).map_err(|cause| Error::Unreadable(id.clone(), cause))
    }

    fn file(&self, id: &ResultId) -> Option<String> {
        self.path_of(id)
            .into_os_string()
            .into_string()
            .ok()
            .filter(|_| !self.is_shared())
    }
}
