//! The facts of a result, as JSON and as one line.

use serde::Serialize;
use serde_json::{Map, Value};
use toolspool_records::{Record, ResultId, Status, now_ms};
use toolspool_view::Kind;

/// A field that does not apply is `None`, and is left out of both forms.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Receipt {
    pub id: Option<ResultId>,
    pub status: Option<Status>,
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    pub elapsed_ms: Option<u64>,
    /// Until a running command times out.
    pub time_left_ms: Option<u64>,
    /// What was really produced, whatever is shown.
    pub stdout_bytes: Option<u64>,
    pub stderr_bytes: Option<u64>,
    pub kind: Option<Kind>,
    /// Some of the stretch is not shown.
    pub elided: bool,
    /// Bytes that are not UTF-8 were replaced.
    pub lossy: bool,
    /// The offset at which this answer starts.
    pub from: Option<u64>,
    /// Where the next poll starts.
    pub cursor: Option<u64>,
    /// Where the next page starts. Absent at the end.
    pub next_offset: Option<u64>,
    /// Whether `until` matched.
    pub matched: Option<bool>,
    /// Facts that only some tools have, in order.
    pub more: Map<String, Value>,
}

impl Receipt {
    pub fn of(record: &Record) -> Self {
        let run = record.run.as_ref();
        let running = run.filter(|run| run.status == Status::Running);
        let elapsed_ms = running
            .map(|_| now_ms().saturating_sub(record.created_ms))
            .or(run.map(|run| run.elapsed_ms));
        Self {
            id: Some(record.id.clone()),
            status: run.map(|run| run.status),
            exit_code: run.and_then(|run| run.exit_code),
            signal: run.and_then(|run| run.signal),
            elapsed_ms,
            time_left_ms: running.and_then(|run| Some(run.timeout_ms?.saturating_sub(elapsed_ms?))),
            stdout_bytes: Some(record.totals.stdout_bytes),
            stderr_bytes: run.map(|_| record.totals.stderr_bytes),
            ..Self::default()
        }
        // Output that fits has no note to say so.
        .with("kept", record.totals.unstored.is_some().then_some(false))
    }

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

    /// This receipt with the longest values that a view can give it, for setting its room aside.
    #[must_use]
    pub fn at_its_longest(&self) -> Self {
        Self {
            kind: Some(Kind::Search),
            elided: true,
            lossy: true,
            ..self.clone()
        }
    }

    /// `key=value` pairs and a line end. It is paid for in every response, so it leaves out what says nothing.
    pub fn line(&self) -> String {
        let silent = |key: &str| match key {
            "kind" | "elided" => !self.elided,
            "lossy" => !self.lossy,
            _ => false,
        };
        let pairs = self
            .fields()
            .into_iter()
            .filter(|(key, _)| !silent(key))
            .map(|(key, value)| match value {
                Value::String(word)
                    if !word.is_empty()
                        && word.chars().all(|c| c.is_ascii_graphic() && c != '"') =>
                {
                    format!("{key}={word}")
                }
                other => format!("{key}={other}"),
            });
        pairs.collect::<Vec<_>>().join(" ") + "\n"
    }

    /// The JSON form.
    pub fn fields(&self) -> Map<String, Value> {
        macro_rules! named {
            ($($field:ident),*) => { [$((stringify!($field).to_owned(), serde_json::json!(self.$field))),*] };
        }
        let common = named!(
            id,
            status,
            exit_code,
            signal,
            elapsed_ms,
            time_left_ms,
            stdout_bytes,
            stderr_bytes,
            kind,
            elided,
            lossy,
            from,
            cursor,
            next_offset,
            matched
        );
        common
            .into_iter()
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
