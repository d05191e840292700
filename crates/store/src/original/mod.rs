//! The exact bytes that a tool produced: both streams in arrival order, in one plain file.
//!
//! A second file holds *marks*, which say where the stream changes and how many lines came before.
//! The bytes from one mark to the next are a *stretch*.
//!
//! An original that outgrows its maximum size continues in short *parts*, of which only the last
//! two stay. It then has its start, one *gap* and its true end. Offsets and line numbers count the
//! bytes in the gap as if they were still there.

pub(crate) mod live;
mod mark;
#[cfg(feature = "shared-store")]
pub(crate) mod packed;
mod part;
mod part_files;
pub(crate) mod reader;
pub(crate) mod snapshot;
pub(crate) mod spool;
pub(crate) mod unstored;
