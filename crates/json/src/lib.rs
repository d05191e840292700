//! Reads and edits JSON in place, so that the bytes which are not edited stay as they came.
//!
//! A [`Document`] borrows a JSON text and holds an index of where its values start and end. A
//! [`Json`] is one of those values. Nothing is decoded until a caller asks for it, and nothing
//! recurses, so any depth of nesting is safe.
//!
//! | Constructor | Accepts | Indexes |
//! |---|---|---|
//! | [`Document::strict`] | valid JSON only | every value, for a caller that looks at many |
//! | [`Document::lenient`] | anything shaped like JSON | only an [`Envelope`], to save memory |
//!
//! The index affects only speed and memory. An array or object whose contents are not in the index
//! is scanned each time that a caller looks into it.
//!
//! ```
//! use toolspool_json::{Change, Document};
//!
//! let document = Document::strict(r#"{"seed": 1.0, "tool": {"name": "a", "n": 1e3}}"#).unwrap();
//! let tool = document.root().get("tool");
//! assert_eq!(tool.get("name").text(), "a");
//!
//! let unnamed = tool.with(&[Change::Remove("name")]);
//! assert_eq!(document.replace(tool, &unnamed), br#"{"seed": 1.0, "tool": {"n":1e3}}"#);
//! ```

mod document;
mod edit;
mod index;
pub mod lines;
mod scanner;
mod strict;
mod string;
mod value;
mod window;

pub use document::{Document, Envelope};
pub use edit::{Change, array, object};
pub use string::{ends_in_escape, quoted, without_half_pairs};
pub use value::{Child, Children, Json};
