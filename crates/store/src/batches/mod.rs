//! The guard's records: batches, the replacements of their results, and the steps that they took.
//!
//! Every decision is one conditional write, so any number of processes can race on a batch and
//! still agree on the outcome.

mod advance;
mod copies;
pub(crate) mod ids;
mod log;
mod recall;
mod sightings;
mod stage;
pub(crate) mod upkeep;
