//! `read_result`, the tool through which a model reads an original back.
//!
//! The MCP server and the adapters for agent frameworks offer this same tool.

use serde::Deserialize;
use serde_json::{Value, json};
use toolspool_results::{Answer, READ_RESULT, Read};
use toolspool_view::{Budget, Stream};

use crate::{Result, Toolspool};

/// The tool's entry in MCP's `tools/list`.
pub fn definition() -> Value {
    json!({
        "name": READ_RESULT,
        "description": "Read or search the whole original of a result that was cut or withheld. \
            A page is exact; go on with offset=next_offset. Without id, lists recent results.",
        "inputSchema": {
            "type": "object",
            "properties": {
                "id": {"type": "string"},
                "lines": {"type": "string", "description": "e.g. 120-180"},
                "tail": {"type": "integer", "description": "Last N lines"},
                "plain": {"type": "boolean", "description": "No escape codes or markup"},
                "offset": {"type": "integer", "description": "In bytes"},
                "pattern": {"type": "string", "description": "Regex to search for"},
                "context": {"type": "integer", "description": "Lines around a match (2)"},
                "pointer": {"type": "string", "description": "JSON pointer: /items/3 or /items/3-9"},
                "stream": {"type": "string", "enum": ["stdout", "stderr"]},
                "budget": {"type": "integer"},
            },
        },
        "annotations": {"readOnlyHint": true, "openWorldHint": false},
    })
}

/// The tool's arguments. A model that must fill in all of them gives null for the unwanted ones.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    /// The result to read. Without one, the tool lists recent results.
    pub id: Option<String>,
    lines: Option<String>,
    tail: Option<u64>,
    plain: Option<bool>,
    offset: Option<u64>,
    pattern: Option<String>,
    context: Option<usize>,
    pointer: Option<String>,
    stream: Option<Stream>,
    budget: Option<usize>,
}

impl Arguments {
    /// The part of the original that the arguments select.
    pub fn selection(&self) -> Result<Read> {
        let lines = match &self.lines {
            Some(lines) => Some(lines.parse()?),
            None => None,
        };
        Ok(Read {
            stream: self.stream,
            pointer: self.pointer.clone(),
            plain: self.plain.unwrap_or(false),
            lines,
            tail: self.tail,
            offset: self.offset,
            pattern: self.pattern.clone(),
            context: self.context,
        })
    }
}

/// Answers a call of the tool. Its `budget` can lower that of `toolspool`, but cannot raise it.
pub fn call(toolspool: &Toolspool, arguments: &Arguments) -> Result<Answer> {
    let mut budget = toolspool.budget();
    if let Some(bytes) = arguments.budget {
        budget = budget.min(Budget::new(bytes)?);
    }
    let toolspool = toolspool.with_budget(budget);

    match &arguments.id {
        Some(name) => {
            let id = toolspool.resolve_for_model(name)?;
            toolspool.read(&id, &arguments.selection()?)
        }
        None => Ok(toolspool.list_own()?.answer),
    }
}
