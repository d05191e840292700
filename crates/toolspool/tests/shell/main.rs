//! Views inside an agent's own shell, with real shells and no client.

mod bound;
mod claude;
mod long_output;
mod output;
mod processes;
mod sandbox_stores;
mod settings;
mod setup;
mod stats;
