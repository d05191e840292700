//! Notes, and the way from a note to the original.

use std::fmt::Display;
use std::ops::RangeInclusive;

use serde_json::{Map, Value};

use crate::Stream;

/// The one way to write a note: one bracketed line. Control characters in `words` become spaces, so that a quoted
/// path or reason cannot start a line of its own.
pub fn note(words: impl Display) -> String {
    let mut line = format!("[{words}]");
    if line.contains(char::is_control) {
        line = line.replace(char::is_control, " ");
    }
    line + "\n"
}

/// How the front door in use reads an original back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Route {
    /// `toolspool read`, with the store's directory when it is not the default.
    Cli {
        id: String,
        store: Option<String>,
    },
    /// A tool that takes `read_result`'s arguments.
    Tool {
        name: String,
        id: String,
    },
    /// A plain file that the agent's own tools can read.
    File {
        id: String,
        path: String,
    },
    /// Kept, but the agent has no route to it.
    Operator {
        id: String,
    },
    NotStored {
        reason: String,
    },
}

/// A part of an original.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub stream: Option<Stream>,
    pub lines: Option<RangeInclusive<u64>>,
    pub offset: Option<u64>,
    pub pointer: Option<String>,
    pub pattern: Option<String>,
}

impl Route {
    /// The ready call that reads `place`; or, where there is none, where the original is or why it is not.
    pub fn call(&self, place: &Place) -> String {
        match self {
            Route::Cli { id, store } => {
                let store = store.as_deref().map(|store| ("store", Value::from(store)));
                let flags = store
                    .into_iter()
                    .chain(place.arguments())
                    .map(|(name, value)| {
                        let name = if name == "pattern" { "grep" } else { name };
                        let word = value.as_str().map_or_else(|| value.to_string(), shell_word);
                        // Apart from its flag, a value that starts with a dash would be taken for another flag.
                        let joint = if word.trim_start_matches(['\'', '"']).starts_with('-') {
                            '='
                        } else {
                            ' '
                        };
                        format!(" --{name}{joint}{word}")
                    });
                format!(
                    "toolspool read {}{}",
                    shell_word(id),
                    flags.collect::<String>()
                )
            }
            Route::Tool { name, id } => {
                let arguments = [("id", Value::from(id.as_str()))]
                    .into_iter()
                    .chain(place.arguments());
                let arguments: Map<_, _> = arguments
                    .map(|(name, value)| (name.to_owned(), value))
                    .collect();
                format!("{name} {}", Value::Object(arguments))
            }
            Route::File { path, .. } => format!("the original is the file {}", shell_word(path)),
            Route::Operator { id } => format!("the operator has the original as {id}"),
            Route::NotStored { reason } => format!("the original was not kept: {reason}"),
        }
    }

    /// [`Route::call`] as the last clause of a note.
    pub fn way_to(&self, place: &Place) -> String {
        match self {
            Route::Cli { .. } | Route::Tool { .. } => format!("read: {}", self.call(place)),
            _ => self.call(place),
        }
    }

    pub fn id(&self) -> Option<&str> {
        match self {
            Route::Cli { id, .. }
            | Route::Tool { id, .. }
            | Route::File { id, .. }
            | Route::Operator { id } => Some(id),
            Route::NotStored { .. } => None,
        }
    }
}

impl Place {
    fn arguments(&self) -> impl Iterator<Item = (&'static str, Value)> {
        [
            (
                "stream",
                self.stream.map(|stream| stream.to_string().into()),
            ),
            ("pointer", self.pointer.clone().map(Value::from)),
            ("pattern", self.pattern.clone().map(Value::from)),
            (
                "lines",
                self.lines
                    .as_ref()
                    .map(|lines| format!("{}-{}", lines.start(), lines.end()).into()),
            ),
            ("offset", self.offset.map(Value::from)),
        ]
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?)))
    }
}

fn shell_word(word: &str) -> String {
    // Quoting fails only on a NUL, which no shell can pass on.
    shlex::try_quote(&word.replace('\0', ""))
        .unwrap_or_default()
        .into_owned()
}
