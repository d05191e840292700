//! Code that toolspool's tests and benchmarks share. It panics on any fault, as a test would.

pub mod bench;
pub mod confine;
mod mcp;
mod pipe;
mod platform;
pub mod process;
pub mod provider;
pub mod relay;
mod sandbox;
pub mod services;
mod signals;
mod timed;
pub mod wait;

pub use mcp::{Client, ToolResult};
pub use sandbox::{Ran, Sandbox};
pub use timed::Timed;

/// Creates a [`Sandbox`] for the binary that Cargo built for this test or benchmark.
#[macro_export]
macro_rules! sandbox {
    () => {
        $crate::Sandbox::new(env!("CARGO_BIN_EXE_toolspool"))
    };
}
