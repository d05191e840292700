//! `read_result`.

use serde::Deserialize;
use serde_json::{Value, json};
use toolspool_results::{READ_RESULT, Read};
use toolspool_view::Stream;

use crate::toolbox::{Call, Failure, Reply, Toolbox};

/// The tool that reads or searches an original.
pub(crate) struct ReadTool;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ReadArguments {
    id: Option<String>,
    lines: Option<String>,
    tail: Option<u64>,
    #[serde(default)]
    plain: bool,
    offset: Option<u64>,
    pattern: Option<String>,
    context: Option<usize>,
    pointer: Option<String>,
    stream: Option<Stream>,
}

impl ReadTool {
    /// The tool's entry in `tools/list`.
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
}

impl Toolbox for ReadTool {
    fn tools(&self) -> Vec<Value> {
        vec![Self::definition()]
    }

    fn instructions(&self) -> &str {
        "When a tool result says that something was cut or withheld and gives an id, \
         read_result reads or searches the original. Do that instead of running the tool again."
    }

    fn call(&self, call: Call) -> Result<Reply, Failure> {
        let arguments: ReadArguments = call.arguments.parse()?;
        let Some(id) = arguments.id else {
            let listing = call.toolspool.list_own()?;
            return Ok(listing.answer.into());
        };

        let lines = match arguments.lines {
            Some(lines) => Some(lines.parse()?),
            None => None,
        };
        let read = Read {
            stream: arguments.stream,
            pointer: arguments.pointer,
            plain: arguments.plain,
            lines,
            tail: arguments.tail,
            offset: arguments.offset,
            pattern: arguments.pattern,
            context: arguments.context,
        };
        let answer = call.toolspool.read(&id.parse()?, &read)?;
        Ok(answer.into())
    }
}
