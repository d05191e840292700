//! Storing a call's whole data, and answering with as much of it as the budget holds.

use std::fmt::Display;
use std::io;

use serde::Serialize;
use serde_json::{Map, Value, json};
use toolspool_records::drafts::Call;
use toolspool_records::{Origin, Record, Role, now_ms};
use toolspool_results::show::Frame;
use toolspool_results::{Answer, Content, NewResult, Receipt};
use toolspool_store::Spool;
use toolspool_view::{Input, Stream, note};

use crate::Workspace;
use crate::listing::{List, Listing, bounded};

/// Enough to show what a crash touched above a page, which needs the rest of the budget.
const INTERRUPTED_NAMED: usize = 20;

/// Something to say about one path.
#[derive(Clone, Serialize)]
pub(crate) struct Remark {
    pub path: String,
    pub reason: String,
}

/// An answer in the making. Its id exists from the start, so that the journal and the receipt have the same one.
/// Giving it may run retention, which waits for every mount's lock, so the caller must hold none by then.
pub(crate) struct Reply<'a> {
    workspace: &'a Workspace,
    origin: Origin,
    spool: Spool,
    pub receipt: Receipt,
    data: Map<String, Value>,
    kept: Vec<&'static str>,
    /// Shown before the lists.
    words: String,
    lists: Vec<List>,
}

impl Remark {
    pub fn new(path: impl Into<String>, reason: impl Display) -> Self {
        Self {
            path: path.into(),
            reason: reason.to_string(),
        }
    }
}

impl Display for Remark {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}: {}", self.path, self.reason)
    }
}

impl<'a> Reply<'a> {
    pub fn new(workspace: &'a Workspace, tool: &str, label: Option<&str>) -> Self {
        Self {
            workspace,
            origin: Origin {
                tool: tool.to_owned(),
                label: label.unwrap_or_default().to_owned(),
                ..Origin::default()
            },
            spool: workspace.results.spool(),
            receipt: Receipt::default(),
            data: Map::new(),
            kept: Vec::new(),
            words: String::new(),
            lists: Vec::new(),
        }
    }

    /// This call, for the journal.
    pub fn call(&self) -> Call {
        Call {
            id: self.spool.id().clone(),
            verb: self.origin.tool.clone(),
            at_ms: now_ms(),
        }
    }

    /// A field of the data.
    pub fn field(&mut self, key: &str, value: impl Serialize) {
        self.data.insert(key.to_owned(), json!(value));
    }

    /// A short field that the receipt has too. A zero or a `false` says nothing there, and is left out.
    pub fn fact(&mut self, key: &str, value: impl Into<Value>) {
        let value = value.into();
        if value != 0 && value != false {
            self.receipt.more.insert(key.to_owned(), value.clone());
        }
        self.field(key, value);
    }

    /// A field that is a list. The receipt counts it and the text shows it.
    pub fn list<T: Display + Serialize>(&mut self, key: &'static str, items: &[T]) {
        self.fact(key, items.len());
        self.field(key, items);
        let lines: Vec<_> = items.iter().map(|item| format!("  {item}\n")).collect();
        if !lines.is_empty() {
            self.lists.push(List::new(key, lines));
        }
    }

    /// Marks the fields that survive withholding, in order.
    pub fn keep(&mut self, keys: &[&'static str]) {
        self.kept.extend(keys);
    }

    pub fn say(&mut self, words: impl Display) {
        self.words += &note(words);
    }

    /// Answers with the fields and lists. This cannot fail, since the call may have changed disk.
    pub fn report(mut self) -> Answer {
        let interrupted = std::mem::take(&mut *self.workspace.interrupted());
        if !interrupted.is_empty() {
            self.list("interrupted", &interrupted);
            self.keep(&["interrupted"]);
        }
        let data = serde_json::to_vec_pretty(&self.data).expect("the data is JSON already");
        let kept_fields = self.kept_fields();
        let listing = Listing {
            receipt: self.receipt_so_far(),
            words: std::mem::take(&mut self.words),
            lists: std::mem::take(&mut self.lists),
        };
        let results = &self.workspace.results;
        let role = Role::View {
            produced: data.len() as u64,
        };
        self.answer(&data, role, kept_fields.as_deref(), |record| {
            listing.show(&data, &results.route(record), results.budget())
        })
    }

    /// The marked fields as a JSON object, if there are any.
    fn kept_fields(&mut self) -> Option<String> {
        let fields: Map<String, Value> = self
            .kept
            .iter()
            .filter_map(|&key| self.data.remove_entry(key))
            .collect();
        if fields.is_empty() {
            return None;
        }
        Some(Value::Object(fields).to_string())
    }

    /// Answers with a view of lines of text, and then what was said.
    pub fn show(mut self, text: &[u8]) -> Answer {
        let notes = self.notes();
        let frame = Frame {
            receipt: self.receipt_so_far(),
            lead: "",
            notes: &notes,
        };
        let results = &self.workspace.results;
        let role = Role::View {
            produced: text.len() as u64,
        };
        self.answer(text, role, None, |record| {
            results.view_of(record, &Input::whole(&text), frame)
        })
    }

    /// What was said, and what a crash left, for an answer that has no lists.
    pub fn notes(&mut self) -> String {
        let interrupted = std::mem::take(&mut *self.workspace.interrupted());
        interrupted
            .iter()
            .take(INTERRUPTED_NAMED)
            .for_each(|remark| self.say(remark));
        if interrupted.len() > INTERRUPTED_NAMED {
            self.say(format_args!(
                "{} files in all: `toolspool workspace log` has them",
                interrupted.len()
            ));
        }
        bounded(
            &std::mem::take(&mut self.words),
            self.workspace.results.budget().share(1, 2),
        )
    }

    /// The receipt as it will be, but for the size of the data.
    pub fn receipt_so_far(&self) -> Receipt {
        Receipt {
            id: Some(self.spool.id().clone()),
            ..self.receipt.clone()
        }
    }

    /// Stores `data`, and answers with a page of it that the caller has made.
    pub fn page(self, data: &[u8], page: Answer) -> Answer {
        self.answer(data, Role::Page, None, |_| Ok(page))
    }

    fn answer(
        mut self,
        data: &[u8],
        role: Role,
        kept_fields: Option<&str>,
        show: impl FnOnce(&Record) -> io::Result<Answer>,
    ) -> Answer {
        self.spool.append(Stream::Stdout, data);
        let result = NewResult {
            origin: self.origin,
            content: Content::Spooled(self.spool.into()),
            role,
            kept_fields,
        };
        self.workspace.results.answer(result, show)
    }
}
