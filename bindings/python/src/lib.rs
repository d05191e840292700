//! `toolspool._native`, which lets Python make the calls of [`toolspool_binding`].
//!
//! Every call releases the interpreter's lock while it works.

mod fork;
mod host;

use pyo3::prelude::*;

/// The parts of toolspool that are written in Rust.
#[pymodule(name = "_native")]
mod native {
    #[pymodule_export]
    use crate::fork::{after_fork, before_fork};
    #[pymodule_export]
    use crate::host::{Cancellation, Host, Turn};
}
