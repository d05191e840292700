//! Notes, and the way from a note to the original.

use std::fmt::Display;
use std::ops::RangeInclusive;

use serde_json::{Map, Value, json};

use crate::Stream;

/// Writes a note, which is one bracketed line. Control characters in `words` become spaces, so that
/// a quoted path or reason cannot start a line of its own.
pub fn note(words: impl Display) -> String {
    let mut line = format!("[{words}]");
    if line.contains(char::is_control) {
        line = line.replace(char::is_control, " ");
    }
    line + "\n"
}

/// The bytes that `number` takes in a note.
pub(crate) fn digits(number: u64) -> usize {
    number.max(1).ilog10() as usize + 1
}

/// How the front door in use reads an original back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Route {
    /// The reader runs `toolspool read`.
    Cli {
        /// The result's id.
        id: String,
        /// The store's directory, if it is not the default.
        store: Option<String>,
    },
    /// The reader runs another command that takes an id and the selectors of `toolspool read`.
    Shell {
        /// The words before the id, quoted for a shell.
        command: String,
        /// The result's id.
        id: String,
    },
    /// The reader calls a tool that takes the arguments of `read_result`.
    Tool {
        /// The name by which the reader knows that tool.
        name: String,
        /// The result's id.
        id: String,
    },
    /// The original is a plain file that the agent's own tools can read.
    File {
        /// The result's id.
        id: String,
        /// The file's path.
        path: String,
    },
    /// The original is stored, but only an operator can read it.
    Operator {
        /// The result's id.
        id: String,
    },
    /// The original could not be stored, so nobody can read it back.
    NotStored {
        /// Why the store did not take the original.
        reason: String,
    },
}

/// A part of an original, as the arguments that read it. The default is the whole original.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// The stream to read alone.
    pub stream: Option<Stream>,
    /// The lines to read, counted from 1.
    pub lines: Option<RangeInclusive<u64>>,
    /// The byte at which to start.
    pub offset: Option<u64>,
    /// The JSON pointer of the value to read.
    pub pointer: Option<String>,
    /// The regular expression to search for.
    pub pattern: Option<String>,
    /// Whether lines and offsets count in the [plain text](crate::plain_text).
    pub plain: bool,
}

impl Route {
    /// The ready call that reads `place`. A route that has no call says where the original is, or
    /// why it was not stored.
    pub fn call(&self, place: &Place) -> String {
        let mut arguments = place.arguments();
        match self {
            Route::Cli { id, store } => {
                if let Some(store) = store {
                    arguments.shift_insert(0, "store".to_owned(), json!(store));
                }
                shell_call("toolspool read", id, arguments)
            }
            Route::Shell { command, id } => shell_call(command, id, arguments),
            Route::Tool { name, id } => {
                arguments.shift_insert(0, "id".to_owned(), json!(id));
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
            Route::Cli { .. } | Route::Shell { .. } | Route::Tool { .. } => {
                format!("read: {}", self.call(place))
            }
            _ => self.call(place),
        }
    }

    /// The result's id, or `None` if the original was not stored.
    pub fn id(&self) -> Option<&str> {
        match self {
            Route::Cli { id, .. }
            | Route::Shell { id, .. }
            | Route::Tool { id, .. }
            | Route::File { id, .. }
            | Route::Operator { id } => Some(id),
            Route::NotStored { .. } => None,
        }
    }
}

impl Place {
    /// The arguments that have a value, in the order of a call.
    fn arguments(&self) -> Map<String, Value> {
        let spell = |lines: &RangeInclusive<u64>| format!("{}-{}", lines.start(), lines.end());
        let arguments = [
            ("stream", json!(self.stream)),
            ("pointer", json!(self.pointer)),
            ("plain", json!(self.plain)),
            ("pattern", json!(self.pattern)),
            ("lines", json!(self.lines.as_ref().map(spell))),
            ("offset", json!(self.offset)),
        ];
        let mut arguments = Map::from_iter(arguments.map(|(name, value)| (name.to_owned(), value)));
        arguments.retain(|_, value| !matches!(value, Value::Null | Value::Bool(false)));
        arguments
    }
}

/// The command line that gives `id` and `arguments` to `command`.
fn shell_call(command: &str, id: &str, arguments: Map<String, Value>) -> String {
    let mut call = format!("{command} {}", shell_word(id));
    for (name, value) in arguments {
        let name = if name == "pattern" { "grep" } else { &name };
        if value.is_boolean() {
            call += &format!(" --{name}");
            continue;
        }
        let word = match value.as_str() {
            Some(text) => shell_word(text),
            None => value.to_string(),
        };
        // Apart from its flag, a value that starts with a dash would be taken for another flag.
        let starts_with_dash = word.trim_start_matches(['\'', '"']).starts_with('-');
        let joint = if starts_with_dash { '=' } else { ' ' };
        call += &format!(" --{name}{joint}{word}");
    }
    call
}

fn shell_word(word: &str) -> String {
    // Quoting fails only on a NUL, which no shell can pass on.
    shlex::try_quote(&word.replace('\0', ""))
        .unwrap_or_default()
        .into_owned()
}
