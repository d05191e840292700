//! Views inside an agent's own shell, with real shells and no client.

mod bound;
mod claude;
mod output;
mod processes;
mod settings;
mod setup;
