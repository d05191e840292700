//! The bytes that some answers moved, and the saving that follows from them.

use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};
use toolspool_records::Usage;

/// Four bytes to a token is the usual rule of thumb. No tokenizer is run, so a count of tokens is
/// always called an estimate.
const BYTES_PER_TOKEN: i64 = 4;

/// The bytes that some answers moved: those of one tool, of one day, or of the whole store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// How many answers were given.
    pub answers: u64,
    /// The bytes that tools produced.
    pub produced: u64,
    /// The bytes of views, receipts, and results that were passed on whole.
    pub shown: u64,
    /// The bytes of pages and searches.
    pub read_back: u64,
    /// How many results got a view in place of a known cut by the client.
    pub client_cuts: u64,
    /// The bytes that those cuts would have left out.
    pub client_cut_bytes: u64,
    /// How many of those views showed a failure that the cut would have left out.
    pub failures_shown: u64,
}

impl Tally {
    /// All the bytes that reached a reader.
    pub fn received(&self) -> u64 {
        self.shown + self.read_back
    }

    /// The bytes that clients would have passed without toolspool. A result counts whole unless the
    /// client's cut is known.
    pub fn client_alone(&self) -> u64 {
        self.produced.saturating_sub(self.client_cut_bytes)
    }

    /// The net saving in bytes, against [`Self::client_alone`]. It is negative when readers got more.
    pub fn saved(&self) -> i64 {
        self.client_alone() as i64 - self.received() as i64
    }

    /// The net saving in tokens, estimated at four bytes each.
    pub fn estimated_tokens_saved(&self) -> i64 {
        self.saved() / BYTES_PER_TOKEN
    }

    pub(super) fn add(&mut self, usage: &Usage) {
        self.answers += usage.answers;
        self.produced += usage.produced;
        self.shown += usage.shown;
        self.read_back += usage.read_back;
        self.client_cuts += usage.client_cuts;
        self.client_cut_bytes += usage.client_cut_bytes;
        self.failures_shown += usage.failures_shown;
    }
}

impl Serialize for Tally {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Tally", 9)?;
        fields.serialize_field("failures_shown", &self.failures_shown)?;
        fields.serialize_field("client_cuts", &self.client_cuts)?;
        fields.serialize_field("answers", &self.answers)?;
        fields.serialize_field("produced_bytes", &self.produced)?;
        fields.serialize_field("client_alone_bytes", &self.client_alone())?;
        fields.serialize_field("shown_bytes", &self.shown)?;
        fields.serialize_field("read_back_bytes", &self.read_back)?;
        fields.serialize_field("saved_bytes", &self.saved())?;
        fields.serialize_field("estimated_tokens_saved", &self.estimated_tokens_saved())?;
        fields.end()
    }
}
