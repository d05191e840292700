//! The tool list as the client sees it, and the read tool, which the wrapper adds and answers.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Map, Value};
use toolspool_json::{self as json, Change, Child, Json};
use toolspool_mcp::{call_read_result, read_result_definition};
use toolspool_records::ResultId;
use toolspool_results::{Door, READ_RESULT, Results};
use toolspool_view::Budget;

use crate::{lock, message};

/// The read tool's name gets this prefix if the server has a tool of the same name.
const READ_TOOL_PREFIX: &str = "toolspool_";

/// The keys in `_meta` that name a widget: that of MCP Apps, its earlier spelling, and ChatGPT's.
const WIDGET_KEYS: [&str; 3] = ["ui", "ui/resourceUri", "openai/outputTemplate"];

/// The budgets that differ from the usual one, by tool name.
pub type ToolBudgets = HashMap<String, ToolBudget>;

/// How the results of one tool are bounded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ToolBudget {
    /// The tool has this budget in place of the usual one.
    Of(Budget),
    /// The tool's results and its `outputSchema` pass untouched.
    Off,
}

/// What the wrapper knows about the server's tools and its own.
pub(crate) struct Tools {
    results: Results,
    budgets: ToolBudgets,
    /// The server's tool names that could clash with the read tool's. A name is never removed.
    /// Otherwise the read tool would be renamed when the server drops a tool, and earlier notes
    /// would give the wrong name.
    taken_names: Mutex<HashSet<String>>,
    /// The tools that have a widget, as the latest tool list gave them.
    widgets: Mutex<HashMap<String, Widget>>,
    /// Whether a tool list or a note has given the read tool's name to the client.
    is_announced: AtomicBool,
}

/// How a tool of an MCP app shares its results between its widget and the model.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Widget {
    /// The widget gets the structured content, and the model the rest.
    GetsData,
    /// Only the widget calls the tool.
    GetsAll,
}

/// A call of the read tool.
pub(crate) struct ReadCall {
    /// The request's id as the client wrote it.
    id: Vec<u8>,
    arguments: Map<String, Value>,
    /// Whether the request's revision requires a `resultType` in the result.
    needs_result_type: bool,
}

impl Tools {
    pub fn new(results: Results, budgets: ToolBudgets) -> Self {
        Self {
            results,
            budgets,
            taken_names: Mutex::default(),
            widgets: Mutex::default(),
            is_announced: AtomicBool::default(),
        }
    }

    /// The budget of `tool`, or `None` if its results pass untouched.
    pub fn budget(&self, tool: &str) -> Option<Budget> {
        if lock(&self.widgets).get(tool) == Some(&Widget::GetsAll) {
            return None;
        }
        match self.budgets.get(tool) {
            None => Some(self.results.budget()),
            Some(ToolBudget::Of(budget)) => Some(*budget),
            Some(ToolBudget::Off) => None,
        }
    }

    /// Whether the structured content of `result`, which `tool` gave, is for a widget.
    pub fn feeds_widget(&self, tool: &str, result: Json) -> bool {
        lock(&self.widgets).contains_key(tool) || widget_of(result).is_some()
    }

    /// Returns a [`Results`] whose notes name the read tool, and records that the client will
    /// learn that name.
    pub fn announce(&self) -> Results {
        self.is_announced.store(true, Ordering::Relaxed);
        let name = self.read_tool_name();
        self.results.with_door(Door::Tool { name })
    }

    /// Edits one page of `tools/list`, or returns `None` if the page needs no change.
    ///
    /// A bounded tool loses its `outputSchema`, since a view has no structured content to match it,
    /// unless that content feeds a widget. The last page gains the read tool.
    pub fn edit_list(&self, page: Json) -> Option<Vec<u8>> {
        let list = page.get("tools");
        if !list.is_array() {
            return None;
        }

        let mut tools = Vec::new();
        for tool in list.items() {
            let name = tool.get("name").text();
            match widget_of(tool) {
                Some(widget) => lock(&self.widgets).insert(name.to_string(), widget),
                None => lock(&self.widgets).remove(&*name),
            };
            let may_lose_data = self.budget(&name).is_some() && widget_of(tool).is_none();
            if tool.get("outputSchema").exists() && may_lose_data {
                tools.push(Cow::Owned(tool.with(&[Change::Remove("outputSchema")])));
            } else {
                tools.push(Cow::Borrowed(tool.raw()));
            }
            if name.contains(READ_RESULT) {
                lock(&self.taken_names).insert(name.into_owned());
            }
        }

        let is_last_page = !page.get("nextCursor").is_set();
        if is_last_page {
            self.is_announced.store(true, Ordering::Relaxed);
            tools.push(Cow::Owned(self.read_tool_definition()));
        }

        if tools.iter().all(|tool| matches!(tool, Cow::Borrowed(_))) {
            return None;
        }
        Some(page.replace(list, &json::array(&tools)))
    }

    /// Reads a `tools/call` of `tool`, or returns `None` if the call is for the server.
    pub fn as_read_call(&self, request: Json, tool: &str) -> Option<ReadCall> {
        if !tool.contains(READ_RESULT) {
            return None;
        }
        let arguments = request.get("params").get("arguments");
        if !self.is_read_tool(tool, arguments) {
            return None;
        }
        Some(ReadCall {
            id: request.get("id").raw().into(),
            arguments: arguments.children().map(parse_argument).collect(),
            needs_result_type: message::revision(request).exists(),
        })
    }

    /// The response to a call of the read tool. A search of a large original can take a while.
    pub fn read(&self, call: ReadCall) -> Vec<u8> {
        let name = self.read_tool_name();
        let budget = self.budget(&name).unwrap_or(self.results.budget());
        let results = self.results.with_door(Door::Tool { name });
        let results = results.with_budget(budget);
        let result = call_read_result(&results, call.arguments);

        let result_type = if call.needs_result_type {
            Change::Set("resultType", b"\"complete\"")
        } else {
            Change::Remove("resultType")
        };
        let result = message::parse(&result).root().with(&[result_type]);
        message::result_response(&call.id, &result)
    }

    fn is_read_tool(&self, tool: &str, arguments: Json) -> bool {
        if self.is_announced.load(Ordering::Relaxed) {
            return tool == self.read_tool_name();
        }
        // The client remembers the tool list from an earlier run, so the wrapper cannot tell
        // whether the server has a tool of this name. The call is taken to be for the read tool if
        // its `id` argument has the form of a result's id.
        let has_our_name = tool.trim_start_matches(READ_TOOL_PREFIX) == READ_RESULT;
        has_our_name && arguments.get("id").text().parse::<ResultId>().is_ok()
    }

    /// The first of `read_result`, `toolspool_read_result`, `toolspool_read_result_2` and so on
    /// that the server has not listed.
    fn read_tool_name(&self) -> String {
        let taken_names = lock(&self.taken_names);
        if !taken_names.contains(READ_RESULT) {
            return READ_RESULT.to_owned();
        }

        let mut name = format!("{READ_TOOL_PREFIX}{READ_RESULT}");
        let mut number = 1_u64;
        while taken_names.contains(&name) {
            number += 1;
            name = format!("{READ_TOOL_PREFIX}{READ_RESULT}_{number}");
        }
        name
    }

    fn read_tool_definition(&self) -> Vec<u8> {
        let mut definition = read_result_definition();
        definition["name"] = self.read_tool_name().into();
        definition.to_string().into_bytes()
    }
}

/// The widget that the `_meta` of a tool's definition, or of a result, speaks of.
fn widget_of(owner: Json) -> Option<Widget> {
    let meta = owner.get("_meta");
    let visibility = meta.get("ui").get("visibility");
    if visibility.is_array() && !visibility.items().any(|caller| caller.is("model")) {
        return Some(Widget::GetsAll);
    }
    if WIDGET_KEYS.iter().any(|key| meta.get(key).is_set()) {
        return Some(Widget::GetsData);
    }
    None
}

/// A value that is not valid JSON becomes a string, so that the tool's error message can quote it.
fn parse_argument(argument: Child) -> (String, Value) {
    let name = argument.name.text().into_owned();
    let raw = argument.value.raw();
    match serde_json::from_slice(raw) {
        Ok(value) => (name, value),
        Err(_) => (name, String::from_utf8_lossy(raw).into()),
    }
}
