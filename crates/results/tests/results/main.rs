//! Views, pages and searches, through the public face of the crate and over a real store.

mod failures;
mod reading;
mod shown;
mod support;
