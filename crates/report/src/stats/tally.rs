//! The bytes that some answers moved, and the saving that follows from them.

use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};
use toolspool_records::Usage;

use crate::words::percent;

/// Four bytes to a token is the usual rule of thumb. No tokenizer is run, so a count of tokens is
/// always called an estimate.
pub(crate) const BYTES_PER_TOKEN: i64 = 4;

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
}

impl Tally {
    /// All the bytes that reached a reader.
    pub fn received(&self) -> u64 {
        self.shown + self.read_back
    }

    /// The net saving in bytes. It is negative when receipts and reading back cost more than views
    /// left out.
    pub fn saved(&self) -> i64 {
        self.produced as i64 - self.received() as i64
    }

    /// The net saving in tokens, estimated at four bytes each.
    pub fn estimated_tokens_saved(&self) -> i64 {
        self.saved() / BYTES_PER_TOKEN
    }

    /// The saving as a percentage of what was produced, or `None` if nothing was produced.
    pub(crate) fn saved_share(&self) -> Option<String> {
        if self.produced == 0 {
            return None;
        }
        let share = percent(self.saved().unsigned_abs(), self.produced);

        // A share that is written as `<0.1%` takes no sign.
        let needs_sign = self.saved() < 0 && !share.starts_with('<');
        if needs_sign {
            Some(format!("-{share}"))
        } else {
            Some(share)
        }
    }

    pub(super) fn add(&mut self, usage: &Usage) {
        self.answers += usage.answers;
        self.produced += usage.produced;
        self.shown += usage.shown;
        self.read_back += usage.read_back;
    }
}

impl Serialize for Tally {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Tally", 6)?;
        fields.serialize_field("answers", &self.answers)?;
        fields.serialize_field("produced_bytes", &self.produced)?;
        fields.serialize_field("shown_bytes", &self.shown)?;
        fields.serialize_field("read_back_bytes", &self.read_back)?;
        fields.serialize_field("saved_bytes", &self.saved())?;
        fields.serialize_field("estimated_tokens_saved", &self.estimated_tokens_saved())?;
        fields.end()
    }
}
