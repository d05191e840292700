//! Bytes in, bounded text out: views of tool output that keep the evidence.
//!
//! [`render`] chooses what to show of an original, [`page`] and [`pointed`] read it back exactly. Memory is flat in
//! the size of the original, and the same bytes always give the same view.
//!
//! ```
//! use toolspool_view::{Budget, Input, Route, render};
//!
//! let output = "All work and no play.\n".repeat(10_000).into_bytes();
//! let route = Route::Cli { id: "k3x9".into(), store: None };
//! let view = render(&Input::whole(&output), Budget::LEAST, &route)?;
//! assert!(view.elided && view.text.len() <= 1024);
//! assert!(view.text.contains("toolspool read k3x9 --lines"));
//! # Ok::<(), std::io::Error>(())
//! ```

mod binary;
mod budget;
mod chooser;
mod decoded;
mod diff;
mod document;
mod envelope;
mod json;
mod kind;
mod log;
mod outline;
mod page;
mod records;
mod render;
mod route;
mod search;
mod source;
mod standout;
mod text;
mod view;

pub use budget::{Budget, BudgetTooSmall};
pub use decoded::{as_utf8, is_utf16};
pub use envelope::plain_text;
pub use json::{PointerError, pointed};
pub use kind::Kind;
#[doc(hidden)]
pub use log::training;
pub use page::{Page, clean_page, page};
pub use render::render;
pub use route::{Place, Route, note};
pub use source::{
    Source, Stream, Streams, UnknownStream, bytes_of, fill, fill_exactly, lost, stored_parts,
};
#[doc(hidden)]
pub use standout::failures;
pub use text::clean::{clean, whole_prefix};
use view::Subject;
pub use view::{Input, View};
