//! toolspool's store as the guard's ledger.

use toolspool_store::Store;
use toolspool_view::{Source, bytes_of};

use super::{
    BatchId, BatchRecord, Change, Identity, Known, Ledger, NewBatch, Origin, OwnResult, Record,
    Result, ResultId, Revision, Selection, Sighting,
};

// Most methods call the store's inherent method of the same name.
impl Ledger for Store {
    type Syncing = toolspool_store::Syncing;

    fn write_originals(
        &self,
        originals: &[(Origin, &[u8])],
    ) -> Result<(Vec<Record>, Self::Syncing)> {
        Ok(self.write_originals(originals)?)
    }

    fn stage(&self, batch: &NewBatch, syncing: Self::Syncing) -> Result<bool> {
        Ok(self.stage(batch, syncing)?)
    }

    fn advance(&self, batches: &[BatchId], change: Change) -> Result<Vec<BatchId>> {
        Ok(self.advance(batches, change)?)
    }

    fn revise(&self, revision: &Revision, syncing: Self::Syncing) -> Result<bool> {
        Ok(self.revise(revision, syncing)?)
    }

    fn recall(&self, identities: &[Identity]) -> Result<Vec<Known>> {
        Ok(self.recall(identities)?)
    }

    fn recall_at(&self, places: &[&str]) -> Result<Vec<Known>> {
        Ok(self.recall_at(places)?)
    }

    fn recall_batch(&self, batch: &BatchId) -> Result<Vec<Known>> {
        Ok(self.recall_batch(batch)?)
    }

    fn batches(&self, selection: Selection, max_batches: u32) -> Result<Vec<BatchRecord>> {
        Ok(self.batches(selection, max_batches)?)
    }

    fn read(&self, id: &ResultId) -> Result<Vec<u8>> {
        let original = self.original(id)?;
        let reader = original.reader(None);
        bytes_of(&reader, 0..reader.len())
            .map_err(|cause| toolspool_store::Error::Unreadable(id.clone(), cause).into())
    }

    fn own_results(&self, ids: &[ResultId]) -> Result<Vec<OwnResult>> {
        Ok(self.own_results(ids)?)
    }

    fn record_sightings(&self, sightings: &[Sighting]) -> Result<()> {
        Ok(self.record_sightings(sightings)?)
    }

    fn sightings(&self, identities: &[Identity]) -> Result<Vec<Sighting>> {
        Ok(self.sightings(identities)?)
    }

    fn file(&self, id: &ResultId) -> Option<String> {
        if self.is_shared() {
            return None;
        }
        self.path_of(id).into_os_string().into_string().ok()
    }
}
