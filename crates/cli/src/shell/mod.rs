//! The hidden subcommands that serve an agent's own shell tool.

pub(crate) mod bound;
pub(crate) mod claude;
pub(crate) mod filter;
pub(crate) mod gemini;
pub(crate) mod recall;
