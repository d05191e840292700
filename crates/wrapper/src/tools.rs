//! The tool list as the client sees it, and the one tool that the wrapper answers itself.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Map, Value};
use toolspool_mcp::tool_result;
use toolspool_mcp::tools::{READ_RESULT, ReadTool, Toolbox};
use toolspool_records::ResultId;
use toolspool_results::{Door, Results};
use toolspool_view::Budget;

use crate::json::{self, Json};
use crate::{lock, message};

/// Budgets by tool name, where they differ from the usual one.
pub type ToolBudgets = HashMap<String, ToolBudget>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ToolBudget {
    Of(Budget),
    /// The tool's results and its `outputSchema` pass untouched.
    Off,
}

pub(crate) struct Tools {
    results: Results,
    budgets: ToolBudgets,
    /// Every name like `read_result`'s that the server has listed. None is forgotten, so that notes stay true.
    taken: Mutex<HashSet<String>>,
    /// The client has been told the read tool's name, by a list or by a note.
    announced: AtomicBool,
}

/// A call of the read tool.
pub(crate) struct ReadCall {
    id: Vec<u8>,
    arguments: Map<String, Value>,
    /// The request's revision wants a `resultType`.
    typed: bool,
}

impl Tools {
    pub fn new(results: Results, budgets: ToolBudgets) -> Self {
        Self {
            results,
            budgets,
            taken: Mutex::default(),
            announced: AtomicBool::default(),
        }
    }

    /// Nothing for a tool that is exempt.
    pub fn budget(&self, tool: &str) -> Option<Budget> {
        match self.budgets.get(tool) {
            None => Some(self.results.budget()),
            Some(ToolBudget::Of(budget)) => Some(*budget),
            Some(ToolBudget::Off) => None,
        }
    }

    /// Results whose notes name the read tool.
    pub fn announce(&self) -> Results {
        self.announced.store(true, Ordering::Relaxed);
        self.results.with_door(Door::Tool {
            name: self.read_name(),
        })
    }

    fn read_name(&self) -> String {
        let taken = lock(&self.taken);
        let numbered = (2_u64..).map(|number| format!("toolspool_{READ_RESULT}_{number}"));
        let mut names = [READ_RESULT.to_owned(), format!("toolspool_{READ_RESULT}")]
            .into_iter()
            .chain(numbered);
        names
            .find(|name| !taken.contains(name))
            .expect("the names do not run out")
    }

    /// A page of `tools/list`, if it has to change.
    pub fn list(&self, page: &Json) -> Option<Vec<u8>> {
        let list = Some(page.get("tools")).filter(Json::is_array)?;
        let tools = list.inside();
        let names = tools
            .iter()
            .map(|tool| tool.get("name").word())
            .filter(|name| name.contains(READ_RESULT));
        lock(&self.taken).extend(names);

        let unschemed = tools.iter().map(|tool| {
            let promises = tool.get("outputSchema").exists()
                && self.budget(&tool.get("name").word()).is_some();
            if promises {
                tool.with(&[("outputSchema", None)]).into()
            } else {
                tool.raw().into()
            }
        });
        let own = (!page.get("nextCursor").is_set()).then(|| {
            self.announced.store(true, Ordering::Relaxed);
            let mut tool = ReadTool.tools().remove(0);
            tool["name"] = self.read_name().into();
            tool.to_string().into_bytes().into()
        });
        let tools: Vec<Cow<[u8]>> = unschemed.chain(own).collect();
        let changed = tools.iter().any(|tool| matches!(tool, Cow::Owned(_)));
        changed.then(|| list.replaced_in(page.raw(), &json::array(tools)))
    }

    /// The call of the read tool that a `tools/call` is, if it is one.
    pub fn read_call(&self, request: &Json, tool: &str) -> Option<ReadCall> {
        if !tool.contains(READ_RESULT) {
            return None;
        }
        let arguments = request.get("params").get("arguments");
        // A client that remembers the list from an earlier run may mean the server's tool, which was never seen here.
        let ours = if self.announced.load(Ordering::Relaxed) {
            tool == self.read_name()
        } else {
            tool.trim_start_matches("toolspool_") == READ_RESULT
                && arguments.get("id").word().parse::<ResultId>().is_ok()
        };
        ours.then(|| ReadCall {
            id: request.get("id").raw().into(),
            arguments: arguments.inside().iter().map(argument).collect(),
            typed: message::revision(request).exists(),
        })
    }

    /// The response to a call of the read tool. It may take a while.
    pub fn read(
        &self,
        ReadCall {
            id,
            arguments,
            typed,
        }: ReadCall,
    ) -> Vec<u8> {
        let name = self.read_name();
        let results = self.results.with_door(Door::Tool { name: name.clone() });
        let results = results.with_budget(self.budget(&name).unwrap_or(results.budget()));
        let result = tool_result(&ReadTool, &results, &name, arguments, None);
        let result = serde_json::to_vec(&result).expect("a tool result is JSON");
        let result = Json::parse(&result).with(&[("resultType", typed.then_some(b"\"complete\""))]);
        message::response(&id, "result", &result)
    }
}

/// A value that is not valid JSON stays text, so that the tool names it in its complaint.
fn argument(member: &Json) -> (String, Value) {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    (
        text(&member.name()),
        serde_json::from_slice(member.raw()).unwrap_or_else(|_| text(member.raw()).into()),
    )
}
