//! Storing a call's whole data, and answering with as much of it as the budget holds.

use std::fmt::Display;

use serde::Serialize;
use serde_json::{Map, Value, json};
use toolspool_results::{Answer, Receipt, bounded_message};
use toolspool_store::drafts::Call;
use toolspool_store::{Origin, Record, Role, Spool, now_ms};
use toolspool_view::{Budget, Input, Place, Stream, note};

use crate::{Result, Workspace};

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

struct List {
    key: &'static str,
    lines: Vec<String>,
    shown: usize,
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
            spool: workspace.store.spool().unwrap_or_else(Spool::unstored),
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
        self.lists.extend((!lines.is_empty()).then_some(List {
            key,
            lines,
            shown: 0,
        }));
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
        let record = self.store(&data);
        let results = &self.workspace.results;
        let room = results.budget().after(
            &Receipt {
                elided: true,
                ..self.receipt.clone()
            }
            .line(),
        );
        let mut body = bounded(&self.words, room.share(1, 2));
        let room = room.after(&body);

        let way = |key: &str| {
            let place = Place {
                pointer: Some(format!("/{key}")),
                ..Place::default()
            };
            bounded(
                &note(format_args!(
                    "not all is shown; {}",
                    results.route(&record).way_to(&place)
                )),
                room.share(1, 2),
            )
        };
        if let Some(longest) = share_out(&mut self.lists, room).max_by_key(|key| key.len()) {
            self.receipt.elided = true;
            let cut = share_out(&mut self.lists, room.after(&way(longest)))
                .next()
                .unwrap_or(longest);
            body.extend(self.lists.iter().map(List::text).chain([way(cut)]));
        } else {
            body.extend(self.lists.iter().map(List::text));
        }

        let kept = self
            .kept
            .iter()
            .filter_map(|&key| self.data.remove_entry(key));
        let kept = Some(kept.collect::<Map<_, _>>())
            .filter(|kept| !kept.is_empty())
            .map(|kept| json!(kept).to_string());
        let role = Role::View {
            produced: data.len() as u64,
        };
        results.deliver(
            &record,
            Answer::new(self.receipt, &body),
            role,
            kept.as_deref(),
        )
    }

    /// Answers with a view of lines of text, and then what was said.
    pub fn show(mut self, text: &[u8]) -> Result<Answer> {
        let record = self.store(text);
        let (results, notes) = (&self.workspace.results, self.notes());
        let answer = results.show(&record, &Input::whole(&text), self.receipt, &notes);
        let answer = answer.map_err(toolspool_results::Error::from)?;
        Ok(results.deliver(
            &record,
            answer,
            Role::View {
                produced: text.len() as u64,
            },
            None,
        ))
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

    /// Answers with a page that the caller has fitted to the budget.
    pub fn page(mut self, data: &[u8], body: &str) -> Answer {
        let record = self.store(data);
        self.workspace.results.remember(&record.id);
        self.workspace
            .results
            .deliver(&record, Answer::new(self.receipt, body), Role::Page, None)
    }

    fn store(&mut self, data: &[u8]) -> Record {
        self.spool.append(Stream::Stdout, data);
        let mut record = Record::new(
            self.spool.id().clone(),
            self.origin.clone(),
            self.spool.totals(),
        );
        if let Err(cause) = self.workspace.store.add(&record) {
            record.totals.unstored.get_or_insert(cause.to_string());
        }
        // Retention that fails now is tried again with the next result.
        let _ = self.workspace.store.tidy(&record.id);
        self.receipt = self.receipt_so_far();
        record
    }
}

impl List {
    fn heading(&self, shown: usize) -> String {
        let (key, all) = (self.key, self.lines.len());
        if shown == all {
            format!("{key}:\n")
        } else {
            format!("{key} ({shown} of {all}):\n")
        }
    }

    /// The receipt counts a list that has no room.
    fn text(&self) -> String {
        if self.shown == 0 {
            String::new()
        } else {
            self.heading(self.shown) + &self.lines[..self.shown].concat()
        }
    }
}

/// Lets the lists take a line each in turn, so that a long one cannot hide a short one. Names those that are cut.
fn share_out(lists: &mut [List], mut room: Budget) -> impl Iterator<Item = &'static str> {
    lists.iter_mut().for_each(|list| list.shown = 0);
    let mut take_line = |list: &mut List| {
        let heading = if list.shown == 0 {
            list.heading(list.lines.len() - 1)
        } else {
            String::new()
        };
        let next = heading + list.lines.get(list.shown)?;
        room.holds(next.as_bytes())
            .then(|| (room, list.shown) = (room.after(&next), list.shown + 1))
    };
    while lists.iter_mut().filter_map(&mut take_line).count() > 0 {}
    lists
        .iter()
        .filter(|list| list.shown < list.lines.len())
        .map(|list| list.key)
}

/// Whole lines within `room`, cut in the middle if they must be.
fn bounded(lines: &str, room: Budget) -> String {
    if room.holds(lines.as_bytes()) {
        lines.to_owned()
    } else {
        bounded_message(&lines, room.less(1, 1)) + "\n"
    }
}
