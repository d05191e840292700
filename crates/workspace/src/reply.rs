//! Storing a call's whole data, and answering with as much of it as the budget holds.

use std::fmt::Display;
use std::io;

use serde::Serialize;
use serde_json::{Map, Value, json};
use toolspool_records::drafts::Call;
use toolspool_records::{Origin, Record, Role, now_ms};
use toolspool_results::show::Frame;
use toolspool_results::{Answer, Content, NewResult, Receipt, Results};
use toolspool_store::Spool;
use toolspool_view::{Input, Stream, note};

use crate::PathReason;
use crate::listing::{List, Listing, bounded};

/// The notes above a page name this many interrupted files. The page needs the rest of the budget.
const MAX_INTERRUPTED_NAMED: usize = 20;

/// An answer that is being put together. It has its id from the start, so that the journal and the
/// receipt name the call by the same id.
///
/// Finishing a reply may run retention, which waits for every mount's lock. So the caller must
/// hold no lock when it calls one of the `answer_with_*` methods.
pub(crate) struct Reply<'a> {
    results: &'a Results,
    origin: Origin,
    spool: Spool,
    receipt: Receipt,
    /// The JSON object that [`Self::answer_with_lists`] stores.
    data: Map<String, Value>,
    /// The keys in `data` of the fields that survive withholding, in order.
    kept_fields: Vec<&'static str>,
    notes: String,
    lists: Vec<List>,
}

impl<'a> Reply<'a> {
    pub fn new(results: &'a Results, tool: &str, label: Option<&str>) -> Self {
        Self {
            results,
            origin: Origin {
                tool: tool.to_owned(),
                label: label.unwrap_or_default().to_owned(),
                ..Origin::default()
            },
            spool: results.spool(),
            receipt: Receipt::default(),
            data: Map::new(),
            kept_fields: Vec::new(),
            notes: String::new(),
            lists: Vec::new(),
        }
    }

    /// Describes this call for the journal.
    pub fn call(&self) -> Call {
        Call {
            id: self.spool.id().clone(),
            verb: self.origin.tool.clone(),
            at_ms: now_ms(),
        }
    }

    /// Sets a field of the stored data.
    pub fn field(&mut self, key: &str, value: impl Serialize) {
        self.data.insert(key.to_owned(), json!(value));
    }

    /// Sets a short field in both the stored data and the receipt. The receipt leaves out a zero or
    /// a `false`.
    pub fn fact(&mut self, key: &str, value: impl Serialize) {
        let value = json!(value);
        if value != 0 && value != false {
            self.receipt.more.insert(key.to_owned(), value.clone());
        }
        self.data.insert(key.to_owned(), value);
    }

    /// Sets a count that the receipt shows even if it is zero.
    pub fn count(&mut self, key: &str, count: usize) {
        self.receipt.more.insert(key.to_owned(), count.into());
    }

    /// Adds a list. The stored data has all of it, the receipt counts it, and the text shows it.
    pub fn list<T: Display + Serialize>(&mut self, key: &'static str, items: &[T]) {
        self.fact(key, items.len());
        self.field(key, items);
        if !items.is_empty() {
            let lines = items.iter().map(|item| format!("  {item}\n")).collect();
            self.lists.push(List::new(key, lines));
        }
    }

    /// Marks the fields that survive withholding, in order.
    pub fn mark_kept_fields(&mut self, keys: &[&'static str]) {
        self.kept_fields.extend(keys);
    }

    /// Adds a note to the text.
    pub fn note(&mut self, words: impl Display) {
        self.notes += &note(words);
    }

    /// The receipt with the facts that have been set so far.
    pub fn receipt(&self) -> Receipt {
        Receipt {
            id: Some(self.spool.id().clone()),
            ..self.receipt.clone()
        }
    }

    /// Takes the notes for an answer that has no lists, and names the interrupted files in them.
    pub fn take_notes(&mut self, interrupted: &[PathReason]) -> String {
        for file in interrupted.iter().take(MAX_INTERRUPTED_NAMED) {
            self.note(file);
        }
        if interrupted.len() > MAX_INTERRUPTED_NAMED {
            self.note(format_args!(
                "{} files in all: `toolspool workspace log` has them",
                interrupted.len()
            ));
        }
        let notes = std::mem::take(&mut self.notes);
        bounded(&notes, self.results.budget().share(1, 2))
    }

    /// Stores the fields as JSON, and answers with the notes and the lists. This cannot fail,
    /// because the call may have changed disk and its caller must learn of that.
    pub fn answer_with_lists(mut self, interrupted: &[PathReason]) -> Answer {
        if !interrupted.is_empty() {
            self.list("interrupted", interrupted);
            self.mark_kept_fields(&["interrupted"]);
        }
        let data = serde_json::to_vec_pretty(&self.data).expect("the data is JSON already");
        let kept_fields = self.take_kept_fields();
        let listing = Listing {
            receipt: self.receipt(),
            notes: std::mem::take(&mut self.notes),
            lists: std::mem::take(&mut self.lists),
        };
        let results = self.results;
        let role = Role::View {
            produced: data.len() as u64,
        };
        self.answer(&data, role, kept_fields.as_deref(), |record| {
            listing.show(&data, &results.route(record), results.budget())
        })
    }

    /// Stores lines of text, and answers with a view of them and then the notes.
    pub fn answer_with_view(mut self, text: &[u8], interrupted: &[PathReason]) -> Answer {
        let notes = self.take_notes(interrupted);
        let frame = Frame {
            receipt: self.receipt(),
            lead: "",
            notes: &notes,
        };
        let results = self.results;
        let role = Role::View {
            produced: text.len() as u64,
        };
        self.answer(text, role, None, |record| {
            results.view_of(record, &Input::whole(&text), frame)
        })
    }

    /// Stores `data`, and answers with a page of it that the caller has made.
    pub fn answer_with_page(self, data: &[u8], page: Answer) -> Answer {
        self.answer(data, Role::Page, None, |_| Ok(page))
    }

    /// Moves the marked fields out of the data into a JSON object, if there are any.
    fn take_kept_fields(&mut self) -> Option<String> {
        let fields: Map<String, Value> = self
            .kept_fields
            .iter()
            .filter_map(|&key| self.data.remove_entry(key))
            .collect();
        if fields.is_empty() {
            return None;
        }
        Some(Value::Object(fields).to_string())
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
        self.results.answer(result, show)
    }
}
