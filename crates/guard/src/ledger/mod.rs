//! The guard's storage: the [`Ledger`] trait, and the types that an implementation needs.
//!
//! toolspool's store implements the trait. A host implements it to put batches and originals in a
//! database of its own.

mod store;

pub use toolspool_records::batches::{
    BatchId, BatchRecord, BlockNote, Cause, Change, Identity, Known, Member, NewBatch, NewResult,
    NewView, OwnResult, Revision, Selection, Sighting, StandIn, State, Step, StepRecord,
};
pub use toolspool_records::{
    AnswerRecord, Durability, Origin, Record, ResultId, Shown, Totals, now_ms,
};

pub use crate::error::{Error, Result};

/// Where a guard stores batches and originals. The guard has no other state, and does no other I/O.
///
/// Several guards may use one ledger at once. [`stage`](Self::stage), [`advance`](Self::advance)
/// and [`revise`](Self::revise) settle their races, so each of them must be atomic, and every later
/// call must see its effect.
///
/// An implementation reports its own failures with [`Error::ledger`]. A write that fails may still
/// have taken effect: the guard finds that out on the next request.
pub trait Ledger {
    /// What [`write_originals`](Self::write_originals) hands to [`stage`](Self::stage) or
    /// [`revise`](Self::revise), such as a handle to uploads that are under way. A ledger whose
    /// writes finish at once uses `()`.
    ///
    /// The guard drops the value without staging if it fails between the two calls.
    type Syncing;

    /// Stores each of `originals` whole, and returns one record for each, in the same order. There
    /// may be none.
    ///
    /// Make a record with [`Record::new`], from a new [`ResultId::random`], the given origin, and
    /// [`Totals`] whose `stdout_bytes` is the original's length. Equal originals get different ids.
    /// The bytes need not be durable yet, so they can be synced while the guard makes its views.
    fn write_originals(
        &self,
        originals: &[(Origin, &[u8])],
    ) -> Result<(Vec<Record>, Self::Syncing)>;

    /// Waits until the originals are durable, and then records `batch` durably, in the state
    /// [`State::Pending`] and with the step [`Step::Staged`]. Returns `true` if it did. A batch
    /// that has no originals need not be durable at once.
    ///
    /// An [`Identity`] belongs to at most one batch. If any of this batch's identities is on record
    /// already, another request came first: record nothing, discard the new originals, and return
    /// `false`. [`recall`](Self::recall) must then find that identity, or the guard tries for ever.
    fn stage(&self, batch: &NewBatch, syncing: Self::Syncing) -> Result<bool>;

    /// Applies `change` to those of `batches` whose state is one of [`Change::from`], and returns
    /// their ids. The other batches, and unknown ids, are left out.
    ///
    /// Each batch that matches moves to [`Change::to`], which may be its present state, and gains
    /// the steps. Checking the state and writing are one atomic operation: that is how a batch gets
    /// only one retry. Some steps have a further effect:
    ///
    /// - [`Step::KeptDropped`] removes [`StandIn::kept_fields`] from the batch's stubs for good.
    /// - After [`Step::Withheld`], [`Step::Abandoned`] or [`Step::Unstuck`], a ledger that serves
    ///   originals to agents must refuse those of each result that has [`StandIn::declines`].
    ///   [`Step::Restored`] ends that.
    fn advance(&self, batches: &[BatchId], change: Change) -> Result<Vec<BatchId>>;

    /// Waits until the originals are durable, applies the revision's change as
    /// [`advance`](Self::advance) does, and gives the named results their new stand-ins. Returns
    /// `true` if it did.
    ///
    /// Another request came first if the batch is in none of the states [`Change::from`], or if one
    /// of the results has a stand-in with another [`StandIn::original`]. Then change nothing,
    /// discard the new originals, and return `false`.
    fn revise(&self, revision: &Revision, syncing: Self::Syncing) -> Result<bool>;

    /// The staged results that have one of `identities`, in any order. Unknown ones are left out.
    ///
    /// A result's whole stub is [`StandIn::stub`] followed directly by its
    /// [`StandIn::kept_fields`]. The batch's present state decides what [`Known`] holds:
    ///
    /// | State | `replacement` | `placeholder` |
    /// |---|---|---|
    /// | pending, refused, mended, rejected | the view, if there is one | the whole stub |
    /// | accepted, restored | the view, if there is one | `None` |
    /// | withheld | the whole stub | `None` |
    ///
    /// Both are `None` for a result that has no stand-in. Return the texts exactly as they were
    /// given, because a change breaks the prompt cache.
    fn recall(&self, identities: &[Identity]) -> Result<Vec<Known>>;

    /// Like [`recall`](Self::recall), for all results whose [`NewResult::place`] is one of `places`.
    fn recall_at(&self, places: &[&str]) -> Result<Vec<Known>>;

    /// Like [`recall`](Self::recall), for all results of `batch`, in the order in which they were
    /// staged. An unknown batch has none.
    fn recall_batch(&self, batch: &BatchId) -> Result<Vec<Known>>;

    /// The newest `max_batches` of the batches that `selection` selects, oldest first.
    ///
    /// The guard itself asks only for [`Selection::Named`] and [`Selection::LastStuck`], on behalf
    /// of an operator.
    fn batches(&self, selection: Selection, max_batches: u32) -> Result<Vec<BatchRecord>>;

    /// The whole of an original. It is an error if the ledger does not have it.
    fn read(&self, id: &ResultId) -> Result<Vec<u8>>;

    /// The answers that toolspool's own tools gave about each of `ids`, in any order. Unknown ids
    /// are left out. The guard takes kept fields from these answers, and does not bound a page
    /// twice.
    ///
    /// The default finds none, which is right for a ledger that those tools do not write to.
    fn own_results(&self, ids: &[ResultId]) -> Result<Vec<OwnResult>> {
        let _ = ids;
        Ok(Vec::new())
    }

    /// Records `sightings`. Each replaces an earlier one of the same identity. They need not be
    /// durable.
    ///
    /// The default records none. That is enough for a host that names each result's tool, and never
    /// puts an assistant turn between the results of one round.
    fn record_sightings(&self, sightings: &[Sighting]) -> Result<()> {
        let _ = sightings;
        Ok(())
    }

    /// The sightings that have one of `identities`, in any order. Unknown ones are left out.
    fn sightings(&self, identities: &[Identity]) -> Result<Vec<Sighting>> {
        let _ = identities;
        Ok(Vec::new())
    }

    /// The path of a plain file on this machine that holds an original, for
    /// [`Reach::Files`](crate::Reach::Files). The guard asks before the original is staged.
    ///
    /// The default has no files, so such stubs and views say that an operator has the original.
    fn file(&self, id: &ResultId) -> Option<String> {
        let _ = id;
        None
    }
}
