//! The hooks for `os.register_at_fork`, and a value that stays with the process that made it.

use std::cell::Cell;
use std::sync::Arc;
use std::{mem, process};

use pyo3::prelude::*;
use toolspool_binding::ForkPause;

thread_local! {
    /// The pause of the fork that this thread is making.
    static PAUSE: Cell<Option<ForkPause>> = const { Cell::new(None) };
}

#[pyfunction]
pub fn before_fork() {
    PAUSE.set(Some(ForkPause::begin()));
}

#[pyfunction]
pub fn after_fork() {
    PAUSE.take();
}

/// A value that a forked child must not use. The child does not drop it either: its threads are
/// gone, its locks may be held for ever, and its supervisors belong to the parent.
pub struct ProcessLocal<T> {
    value: Arc<T>,
    process: u32,
}

impl<T> ProcessLocal<T> {
    pub fn new(value: T) -> Self {
        Self {
            value: Arc::new(value),
            process: process::id(),
        }
    }

    /// The value. In a forked child, `renew` first makes a new one from the parent's.
    pub fn get(&mut self, renew: impl FnOnce(&T) -> T) -> Arc<T> {
        if self.is_inherited() {
            *self = Self::new(renew(&self.value));
        }
        self.value.clone()
    }

    fn is_inherited(&self) -> bool {
        self.process != process::id()
    }
}

impl<T> Drop for ProcessLocal<T> {
    fn drop(&mut self) {
        if self.is_inherited() {
            mem::forget(self.value.clone());
        }
    }
}
