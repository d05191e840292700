//! Outputs that are made of records. [`rows`] views JSON Lines and CSV. Diffs and searches list
//! their [`files`], and give them [`shares`] of the room.

pub(crate) mod csv;
pub(crate) mod files;
pub(crate) mod jsonl;
pub(crate) mod patterns;
mod rows;
pub(crate) mod shares;
pub(crate) mod strays;
