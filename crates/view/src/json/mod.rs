//! JSON: reading it in flat memory, and pointers into it.

mod pointer;
mod reader;
mod string;

pub use pointer::{PointerError, pointed};
