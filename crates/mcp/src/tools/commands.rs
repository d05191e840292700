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

use crate::toolbox::{Call, Failure, Reply, Toolbox};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

/// Clients give up on a call after 60 s, so a wait ends before that.
const MAX_WAIT: Duration = Duration::from_secs(55);

/// `send_input` returns once the command has printed nothing for this long. By then a REPL has
/// answered, or is busy with work that the model should poll for.
const QUIET_PERIOD: Duration = Duration::from_millis(400);

/// The tools that start and follow commands.
pub(crate) struct CommandTools;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RunArguments {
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
struct PollArguments {
    id: String,
    cursor: Option<u64>,
    wait_ms: Option<u64>,
    until: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SendArguments {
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
struct StopArguments {
    id: String,
}

impl Toolbox for CommandTools {
    fn tools(&self) -> Vec<Value> {
        let string = json!({"type": "string"});
        let integer = json!({"type": "integer"});
        let may_do_anything =
            json!({"readOnlyHint": false, "destructiveHint": true, "openWorldHint": true});
        vec![
            json!({
                "name": "run_command",
                "description": "Run a command. Returns a receipt line and the output; long output is cut to what \
                    matters, failures first, and kept whole for read_result, so do not pipe to head, tail or grep. \
                    Each call is a new shell: cd and export do not carry over, so use cwd and env. \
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
                "annotations": may_do_anything,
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
                    Returns the new output at its prompt, once it goes quiet, or when until matches.",
                "inputSchema": {
                    "type": "object",
                    "properties": {"id": string, "text": string, "eof": {"type": "boolean"}, "wait_ms": integer, "until": string},
                    "required": ["id"],
                },
                "annotations": may_do_anything,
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
        "Use run_command for builds, tests, servers, REPLs and any command that may be slow or \
         print a lot: it shows the failure wherever it is in the output, and keeps all the rest. \
         poll_command, send_input and stop_command follow a command that is still running."
    }

    fn call(&self, call: Call) -> Result<Reply, Failure> {
        let Call {
            name,
            arguments,
            toolspool,
            cancel,
        } = call;
        let answer = match name {
            "run_command" => run(&toolspool, arguments.parse()?, cancel)?,
            "poll_command" => poll(&toolspool, arguments.parse()?, cancel)?,
            "send_input" => send(&toolspool, arguments.parse()?, cancel)?,
            "stop_command" => stop(&toolspool, arguments.parse()?)?,
            other => return Err(format!("there is no tool named {other:?}").into()),
        };

        let failed_to_start = answer.receipt.status == Some(Status::FailedToStart);
        let failed_to_stop = name == "stop_command" && answer.receipt.has_survivors();
        Ok(Reply {
            answer,
            failed: failed_to_start || failed_to_stop,
            image: None,
        })
    }
}

fn run(
    toolspool: &Toolspool,
    arguments: RunArguments,
    cancel: Option<Cancel>,
) -> Result<Answer, Failure> {
    let program = match (arguments.command, arguments.argv) {
        (Some(line), None) => Program::Shell(line.into()),
        (None, Some(argv)) => Program::Argv(argv.into_iter().map(Into::into).collect()),
        _ => return Err("bad arguments: give either `command` or `argv`".into()),
    };
    let timeout = match arguments.timeout_ms {
        None => Some(DEFAULT_TIMEOUT),
        Some(0) => None,
        Some(milliseconds) => Some(Duration::from_millis(milliseconds)),
    };
    let input = if arguments.stdin {
        Input::Open
    } else {
        Input::Closed
    };
    let job = Job {
        tool: "run_command".into(),
        program,
        directory: PathBuf::new(),
        cwd: arguments.cwd.filter(|cwd| !cwd.as_os_str().is_empty()),
        env: arguments.env.into_iter().collect(),
        timeout,
        input,
        pty: arguments.pty,
        merge_streams: false,
    };

    let wait = wait_for(wait_time(arguments.wait_ms), arguments.until, cancel)?;
    Ok(toolspool.run(&job, &wait)?)
}

fn poll(
    toolspool: &Toolspool,
    arguments: PollArguments,
    cancel: Option<Cancel>,
) -> Result<Answer, Failure> {
    let id = toolspool.resolve_for_model(&arguments.id)?;
    let wait = wait_for(wait_time(arguments.wait_ms), arguments.until, cancel)?;
    Ok(toolspool.poll(&id, arguments.cursor, &wait)?)
}

fn send(
    toolspool: &Toolspool,
    arguments: SendArguments,
    cancel: Option<Cancel>,
) -> Result<Answer, Failure> {
    let id = toolspool.resolve_for_model(&arguments.id)?;
    let started = Instant::now();
    let total_time = wait_time(arguments.wait_ms);
    // The pattern is parsed first, so that a call with a wrong one sends nothing.
    let mut wait = wait_for(total_time, arguments.until, cancel)?;

    let send_timeout = total_time.clamp(QUIET_PERIOD, SEND_TIMEOUT);
    let commands = toolspool.commands()?;
    commands.send(&id, arguments.text.as_bytes(), arguments.eof, send_timeout)?;

    wait.limit = Some(total_time.saturating_sub(started.elapsed()));
    if wait.until.is_none() {
        wait.quiet = Some(QUIET_PERIOD);
    }
    Ok(toolspool.poll(&id, None, &wait)?)
}

fn stop(toolspool: &Toolspool, arguments: StopArguments) -> Result<Answer, Failure> {
    let id = toolspool.resolve_for_model(&arguments.id)?;
    Ok(toolspool.stop(&id)?)
}

/// How long a call with this `wait_ms` waits for its command.
fn wait_time(wait_ms: Option<u64>) -> Duration {
    let requested = wait_ms.map_or(DEFAULT_WAIT, Duration::from_millis);
    requested.min(MAX_WAIT)
}

/// A wait that ends after `time`, when the output matches `until`, or when the call is cancelled.
/// Without `until`, it also ends at a prompt.
fn wait_for(
    time: Duration,
    until: Option<String>,
    cancel: Option<Cancel>,
) -> Result<Wait, Failure> {
    let until = match until {
        Some(pattern) => Some(pattern.parse()?),
        None => None,
    };
    Ok(Wait {
        limit: Some(time),
        prompt: until.is_none(),
        until,
        quiet: None,
        cancel,
    })
}
