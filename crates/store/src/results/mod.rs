//! The records of results: adding them, finding them again, and following a running command.

mod add;
mod commands;
mod find;
pub(crate) mod rows;
