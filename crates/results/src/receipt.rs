//! The facts of a result, as JSON and as one line.

use serde::Serialize;
use serde_json::{Map, Value, json};
use toolspool_records::{Record, ResultId, Run, Status, now_ms};
use toolspool_view::Kind;

/// The facts of a result and of one answer about it.
///
/// A field that does not apply is `None`, and is left out of both the JSON and the line.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Receipt {
    /// The id by which the original is read back.
    pub id: Option<ResultId>,
    /// Whether the command runs, or how it ended.
    pub status: Option<Status>,
    /// The code that the command exited with.
    pub exit_code: Option<i32>,
    /// The signal that killed the command.
    pub signal: Option<i32>,
    /// How long the command ran, or has run so far.
    pub elapsed_ms: Option<u64>,
    /// How long a running command has until its timeout.
    pub time_left_ms: Option<u64>,
    /// How many bytes of standard output were produced, however few of them are shown.
    pub stdout_bytes: Option<u64>,
    /// How many bytes of standard error the command produced.
    pub stderr_bytes: Option<u64>,
    /// The kind of output that the view was made for.
    pub kind: Option<Kind>,
    /// Whether the answer leaves out some of the output that it stands for.
    pub elided: bool,
    /// Whether bytes that are not UTF-8 were replaced.
    pub lossy: bool,
    /// The offset at which this answer starts.
    pub from: Option<u64>,
    /// The offset at which the next poll starts.
    pub cursor: Option<u64>,
    /// The offset at which the next page starts. A page that ends the original has none.
    pub next_offset: Option<u64>,
    /// Whether the pattern that the caller waited for has matched.
    pub matched: Option<bool>,
    /// The facts that only some tools have, in order.
    pub more: Map<String, Value>,
}

impl Receipt {
    /// Returns the facts that a result's record holds.
    pub fn of(record: &Record) -> Self {
        let mut receipt = Self {
            id: Some(record.id.clone()),
            stdout_bytes: Some(record.totals.stdout_bytes),
            ..Self::default()
        };
        if let Some(run) = &record.run {
            receipt.add_command(record, run);
        }

        // Output that fits the budget has no note, so only the receipt can say that it was not
        // stored. A null is left out of both the JSON and the line.
        let stored = match record.totals.unstored {
            Some(_) => Value::Bool(false),
            None => Value::Null,
        };
        receipt.with("kept", stored)
    }

    fn add_command(&mut self, record: &Record, run: &Run) {
        self.status = Some(run.status);
        self.exit_code = run.exit_code;
        self.signal = run.signal;
        self.stderr_bytes = Some(record.totals.stderr_bytes);

        if run.status == Status::Running {
            let elapsed_ms = now_ms().saturating_sub(record.created_ms);
            self.elapsed_ms = Some(elapsed_ms);
            self.time_left_ms = run
                .timeout_ms
                .map(|timeout_ms| timeout_ms.saturating_sub(elapsed_ms));
        } else {
            self.elapsed_ms = Some(run.elapsed_ms);
        }
        if run.survivors > 0 {
            self.more.insert("survivors".into(), run.survivors.into());
        }
    }

    /// Whether a process of the command could not be ended.
    pub fn has_survivors(&self) -> bool {
        self.more.contains_key("survivors")
    }

    /// Adds a fact to [`Self::more`].
    #[must_use]
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.more.insert(key.to_owned(), value.into());
        self
    }

    /// Adds a count to [`Self::more`], unless the count is zero.
    #[must_use]
    pub fn with_count(self, key: &str, count: u64) -> Self {
        if count == 0 {
            self
        } else {
            self.with(key, count)
        }
    }

    /// Returns this receipt with the longest values that a view can give it, so that its room can
    /// be set aside before the view is made.
    #[must_use]
    pub(crate) fn at_its_longest(&self) -> Self {
        Self {
            kind: Some(Kind::Search),
            elided: true,
            lossy: true,
            ..self.clone()
        }
    }

    /// Returns the receipt as `key=value` pairs on one line, with its line end.
    ///
    /// Every answer pays for this line in tokens, so it leaves out the fields that say nothing.
    pub fn line(&self) -> String {
        let pairs: Vec<String> = self
            .fields()
            .iter()
            .filter(|(key, _)| self.belongs_in_line(key))
            .map(|(key, value)| pair(key, value))
            .collect();
        pairs.join(" ") + "\n"
    }

    fn belongs_in_line(&self, key: &str) -> bool {
        match key {
            "kind" | "elided" => self.elided,
            "lossy" => self.lossy,
            _ => true,
        }
    }

    /// Returns the receipt as the members of a JSON object.
    pub fn fields(&self) -> Map<String, Value> {
        let common = [
            ("id", json!(self.id)),
            ("status", json!(self.status)),
            ("exit_code", json!(self.exit_code)),
            ("signal", json!(self.signal)),
            ("elapsed_ms", json!(self.elapsed_ms)),
            ("time_left_ms", json!(self.time_left_ms)),
            ("stdout_bytes", json!(self.stdout_bytes)),
            ("stderr_bytes", json!(self.stderr_bytes)),
            ("kind", json!(self.kind)),
            ("elided", json!(self.elided)),
            ("lossy", json!(self.lossy)),
            ("from", json!(self.from)),
            ("cursor", json!(self.cursor)),
            ("next_offset", json!(self.next_offset)),
            ("matched", json!(self.matched)),
        ];
        common
            .into_iter()
            .map(|(key, value)| (key.to_owned(), value))
            .chain(self.more.clone())
            .filter(|(_, value)| !value.is_null())
            .collect()
    }
}

impl Serialize for Receipt {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.fields().serialize(serializer)
    }
}

/// Writes `key=value`. The value is JSON, except that a plain word needs no quotes.
fn pair(key: &str, value: &Value) -> String {
    match value {
        Value::String(text) if is_plain_word(text) => format!("{key}={text}"),
        _ => format!("{key}={value}"),
    }
}

fn is_plain_word(text: &str) -> bool {
    let is_plain = |character: char| character.is_ascii_graphic() && character != '"';
    !text.is_empty() && text.chars().all(is_plain)
}
