//! What toolspool's tests and benchmarks share. Everything here panics on a fault, as a test would.

pub mod bench;
mod mcp;
pub mod process;
pub mod provider;
pub mod relay;
mod sandbox;
pub mod services;

pub use mcp::{Client, ToolResult};
pub use sandbox::{Ran, Sandbox};

/// A [`Sandbox`] for the binary that Cargo built for this test or benchmark.
#[macro_export]
macro_rules! sandbox {
    () => {
        $crate::Sandbox::new(env!("CARGO_BIN_EXE_toolspool"))
    };
}
