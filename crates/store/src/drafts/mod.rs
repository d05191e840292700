//! The workspace's records: the branches, drafts, journal and index of each mount, and the file
//! contents that they name.
//!
//! A path here is the bytes of a relative path, with `/` between its names. A content is written
//! to its file and synced before a synced record names it.

mod branches;
mod commit;
pub(crate) mod content;
mod history;
mod journal;
mod json;
mod layers;
pub(crate) mod mount;
mod path_range;
mod upkeep;
