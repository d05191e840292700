//! `run_command`, `poll_command`, `send_input` and `stop_command`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::{Value, json};
use toolspool_exec::{Cancel, DEFAULT_WAIT, Input, Job, Program, SEND_TIMEOUT, Wait};
use toolspool_facade::Toolspool;
use toolspool_records::Status;
use toolspool_results::Answer;

use super::{Call, Failure, Reply, Toolbox};

const DEFAULT_TIMEOUT_MS: u64 = 600_000;

/// Clients give up on a call after 60 s.
const MAX_WAIT: Duration = Duration::from_secs(55);

/// A REPL that has printed nothing for this long has answered, or is busy with something to be polled for.
const QUIET: Duration = Duration::from_millis(400);

/// The tools that start and follow commands.
pub struct CommandTools;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Run {
    command: Option<String>,
    argv: Option<Vec<String>>,
    cwd: Option<PathBuf>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    timeout_ms: Option<u64>,
    wait_ms: Option<u64>,
    until: Option<String>,
    #[serde(default)]
    stdin: bool,
    #[serde(default)]
    pty: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Poll {
    id: String,
    cursor: Option<u64>,
    wait_ms: Option<u64>,
    until: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Send {
    id: String,
    #[serde(default)]
    text: String,
    #[serde(default)]
    eof: bool,
    wait_ms: Option<u64>,
    until: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Stop {
    id: String,
}

impl Toolbox for CommandTools {
    fn tools(&self) -> Vec<Value> {
        let (string, integer) = (json!({"type": "string"}), json!({"type": "integer"}));
        let acts = json!({"readOnlyHint": false, "destructiveHint": true, "openWorldHint": true});
        vec![
            json!({
                "name": "run_command",
                "description": "Run a command. Returns a receipt line and the output; long output is cut to what \
                    matters, failures first, and kept whole for read_result, so do not pipe to head, tail or grep. \
                    If status=running, go on with poll_command. A REPL needs pty.",
                "inputSchema": {
                    "type": "object",
                    "properties": {
                        "command": {"type": "string", "description": "A bash command line"},
                        "argv": {"type": "array", "items": string, "description": "Instead of command: no shell"},
                        "cwd": string,
                        "env": {"type": "object", "additionalProperties": string},
                        "timeout_ms": {"type": "integer", "description": "Then it is killed (600000; 0 for never)"},
                        "wait_ms": {"type": "integer", "description": "Then the call returns and it runs on (30000, at most 55000)"},
                        "until": {"type": "string", "description": "Regex: return once the output matches"},
                        "stdin": {"type": "boolean", "description": "Keep stdin open for send_input"},
                        "pty": {"type": "boolean", "description": "Run in a terminal"},
                        "budget": {"type": "integer", "description": "A lower limit on the answer, in bytes"},
                    },
                },
                "annotations": acts,
            }),
            json!({
                "name": "poll_command",
                "description": "Wait for a command to end, or for until or wait_ms (30000). \
                    Returns only the output since its last answer, or since cursor.",
                "inputSchema": {
                    "type": "object",
                    "properties": {"id": string, "cursor": integer, "wait_ms": integer, "until": string, "budget": integer},
                    "required": ["id"],
                },
                "annotations": {"readOnlyHint": true, "openWorldHint": false},
            }),
            json!({
                "name": "send_input",
                "description": "Write to a command started with stdin or pty. End a line with \\n; eof closes the input. \
                    Returns the new output once it goes quiet, or matches until.",
                "inputSchema": {
                    "type": "object",
                    "properties": {"id": string, "text": string, "eof": {"type": "boolean"}, "wait_ms": integer, "until": string},
                    "required": ["id"],
                },
                "annotations": acts,
            }),
            json!({
                "name": "stop_command",
                "description": "End a command and all that it started. Returns its last output.",
                "inputSchema": {"type": "object", "properties": {"id": string}, "required": ["id"]},
                "annotations": {"readOnlyHint": false, "destructiveHint": true, "idempotentHint": true, "openWorldHint": false},
            }),
        ]
    }

    fn instructions(&self) -> &str {
        "Use run_command for builds, tests, servers, REPLs and any command that may be slow or print a lot: it shows the \
         failure wherever it is in the output, and keeps all the rest. poll_command, send_input and stop_command follow \
         a command that is still running."
    }

    fn call(&self, mut call: Call) -> Result<Reply, Failure> {
        let toolspool = call.toolspool.clone();
        let answer = match call.name {
            "run_command" => run(&toolspool, call.arguments()?, call.cancel)?,
            "poll_command" => {
                let Poll {
                    id,
                    cursor,
                    wait_ms,
                    until,
                } = call.arguments()?;
                toolspool.poll(&id.parse()?, cursor, &wait(wait_ms, until, call.cancel)?)?
            }
            "send_input" => send(&toolspool, call.arguments()?, call.cancel)?,
            _ => toolspool.stop(&call.arguments::<Stop>()?.id.parse()?)?,
        };
        Ok(Reply {
            failed: answer.receipt.status == Some(Status::FailedToStart),
            ..answer.into()
        })
    }
}

fn run(toolspool: &Toolspool, run: Run, cancel: Option<Cancel>) -> Result<Answer, Failure> {
    let program = match (run.command, run.argv) {
        (Some(line), None) => Program::Shell(line.into()),
        (None, Some(argv)) => Program::Argv(argv.into_iter().map(Into::into).collect()),
        _ => return Err("bad arguments: give either `command` or `argv`".into()),
    };
    let timeout_ms = run.timeout_ms.unwrap_or(DEFAULT_TIMEOUT_MS);
    let job = Job {
        tool: "run_command".into(),
        program,
        directory: PathBuf::new(),
        cwd: run.cwd.filter(|cwd| !cwd.as_os_str().is_empty()),
        env: run.env.into_iter().collect(),
        timeout: (timeout_ms > 0).then(|| Duration::from_millis(timeout_ms)),
        input: if run.stdin {
            Input::Open
        } else {
            Input::Closed
        },
        pty: run.pty,
    };
    Ok(toolspool.run(&job, &wait(run.wait_ms, run.until, cancel)?)?)
}

fn send(toolspool: &Toolspool, send: Send, cancel: Option<Cancel>) -> Result<Answer, Failure> {
    let (id, started) = (send.id.parse()?, Instant::now());
    let mut wait = wait(send.wait_ms, send.until, cancel)?;
    let patience = wait.limit.unwrap_or_default().clamp(QUIET, SEND_TIMEOUT);
    toolspool
        .commands()?
        .send(&id, send.text.as_bytes(), send.eof, patience)?;
    wait.limit = wait
        .limit
        .map(|limit| limit.saturating_sub(started.elapsed()));
    wait.quiet = wait.until.is_none().then_some(QUIET);
    Ok(toolspool.poll(&id, None, &wait)?)
}

fn wait(
    wait_ms: Option<u64>,
    until: Option<String>,
    cancel: Option<Cancel>,
) -> Result<Wait, Failure> {
    let limit = wait_ms
        .map_or(DEFAULT_WAIT, Duration::from_millis)
        .min(MAX_WAIT);
    Ok(Wait {
        limit: Some(limit),
        until: until.map(|until| until.parse()).transpose()?,
        quiet: None,
        cancel,
    })
}
