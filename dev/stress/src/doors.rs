//! Asks each of toolspool's front doors to store a text, through one interface.
//!
//! A call has two steps, so that a check can start the servers, then plant a fault, and only then make the calls.

use std::fs;
use std::io::read_to_string;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use toolspool_testkit::provider::{
    Answered, Api, Conversation, Gateway, Provider, build_log, id_in,
};
use toolspool_testkit::{Client, Ran, Sandbox};

use crate::rpc;
use crate::threads::{catch_panic, in_parallel};
use crate::turns::{GATEWAY_ARGUMENTS, last_sent, one_result};

/// The arguments that mount the sandbox's `project` directory as `m`.
pub const MOUNT: [&str; 2] = ["--mount", "m=project"];

/// The text is larger than any door's budget, so every door has to store it.
const TEXT_BYTES: usize = 80_000;

/// Returns the arguments of a `toolspool workspace` subcommand that uses [`MOUNT`].
pub fn workspace_arguments<'a>(arguments: &[&'a str]) -> Vec<&'a str> {
    [&["workspace"], arguments, &MOUNT].concat()
}

/// A way in which bytes enter the store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrontDoor {
    Run,
    View,
    Server,
    Wrapper,
    Gateway,
    Draft,
    Materialize,
}

impl FrontDoor {
    pub const ALL: [Self; 7] = [
        Self::Run,
        Self::View,
        Self::Server,
        Self::Wrapper,
        Self::Gateway,
        Self::Draft,
        Self::Materialize,
    ];

    /// Prepares a call, and starts the door's server if it has one.
    ///
    /// `launcher` holds arguments for `env` that go before the binary, such as variables or a tracer. Each `number`
    /// gives a different text, which is also written to the file `input-NUMBER`.
    pub fn prepare(self, sandbox: &Sandbox, launcher: &[&str], number: u64) -> PreparedCall {
        let mut text = build_log(number, TEXT_BYTES);
        let input = format!("input-{number}");
        sandbox.write(&input, &text);
        fs::create_dir_all(sandbox.root().join("project")).unwrap();

        let mut command = sandbox.program("env");
        command.args(launcher).arg(sandbox.binary());

        let draft_path = format!("m/{self:?}-{number}");
        let write_draft = workspace_arguments(&["write", &draft_path, "--from", &input]);
        let action = match self {
            Self::Run => Action::command(command, &["run", "cat", &input]),
            Self::View => Action::command(command, &["view", &input]),
            Self::Draft => Action::command(command, &write_draft),
            Self::Materialize => {
                let drafted = sandbox.run(&write_draft);
                if drafted.code == Some(0) {
                    Action::command(command, &workspace_arguments(&["materialize", &draft_path]))
                } else {
                    Action::AlreadyFailed(drafted.stderr)
                }
            }
            Self::Server => Action::start_server(command, &input),
            Self::Wrapper => {
                let served = build_log(0, TEXT_BYTES);
                text = rpc::wrapped_result(1, &served);
                command.args(rpc::wrap_arguments_with_file(sandbox, &input, &served));
                Action::start_wrapper(command)
            }
            Self::Gateway => {
                Action::start_gateway(command, one_result(Api::Chat, true, number, &text))
            }
        };
        PreparedCall {
            door: self,
            text,
            action,
        }
    }

    pub fn is_workspace(self) -> bool {
        matches!(self, Self::Draft | Self::Materialize)
    }
}

/// A call that is ready to be made.
pub struct PreparedCall {
    door: FrontDoor,
    /// The text that the door should store.
    text: String,
    action: Action,
}

enum Action {
    Command(Command),
    ToolCall {
        client: Client,
        request: Value,
    },
    GatewayTurn {
        gateway: Gateway,
        provider: Provider,
        conversation: Conversation,
    },
    /// The preparation failed with this message, which stands for the door's answer.
    AlreadyFailed(String),
}

impl Action {
    fn command(mut command: Command, arguments: &[&str]) -> Self {
        command.args(arguments);
        Self::Command(command)
    }

    fn start_server(mut command: Command, input: &str) -> Self {
        let mut client = Client::spawn(command.arg("mcp").stderr(Stdio::piped()));
        rpc::send_all(&mut client, &rpc::handshake());
        // This returns when the server has answered the handshake, or has failed to start.
        client.read_line();

        let request = rpc::tool_call(1, "run_command", json!({"argv": ["cat", input]}));
        Self::ToolCall { client, request }
    }

    fn start_wrapper(mut command: Command) -> Self {
        Self::ToolCall {
            client: Client::spawn(command.stderr(Stdio::piped())),
            request: rpc::tool_call(1, "fetch", json!({})),
        }
    }

    fn start_gateway(mut command: Command, conversation: Conversation) -> Self {
        let provider = Provider::start();
        command.args(GATEWAY_ARGUMENTS).arg(&provider.url);
        match catch_panic(move || Gateway::spawn(&mut command)) {
            Ok(gateway) => Self::GatewayTurn {
                gateway,
                provider,
                conversation,
            },
            Err(log) => Self::AlreadyFailed(log),
        }
    }
}

/// Makes all the calls at the same time.
pub fn call_all(calls: Vec<PreparedCall>) -> Vec<DoorAnswer> {
    in_parallel(calls, PreparedCall::call)
}

impl PreparedCall {
    pub fn call(self) -> DoorAnswer {
        let result = match self.action {
            Action::Command(mut command) => {
                let ran = Ran::of(&mut command);
                Ok(ran.stdout + &ran.stderr)
            }
            Action::ToolCall { client, request } => Ok(call_tool(client, request)),
            Action::GatewayTurn {
                gateway,
                provider,
                conversation,
            } => take_turn(&gateway, &provider, &conversation),
            Action::AlreadyFailed(message) => Err(message),
        };

        let mut stored = None;
        if let Ok(output) = &result
            && !self.door.is_workspace()
            && names_stored_original(output)
        {
            stored = Some(StoredText {
                id: id_in(output).to_owned(),
                text: self.text,
            });
        }

        let (Ok(output) | Err(output)) = result;
        DoorAnswer {
            door: self.door,
            output,
            stored,
        }
    }
}

/// Returns the result's text, or the error response, or the server's log if the server ended without responding.
fn call_tool(mut client: Client, request: Value) -> String {
    rpc::send_all(&mut client, &[request]);
    let Some(response) = rpc::next_response(&mut client) else {
        return read_to_string(client.server.stderr.take().unwrap()).unwrap();
    };
    match rpc::text_in(&response) {
        Some(text) => text.to_owned(),
        None => response.to_string(),
    }
}

/// Returns the tool result as the provider received it, or else the gateway's error.
fn take_turn(
    gateway: &Gateway,
    provider: &Provider,
    conversation: &Conversation,
) -> Result<String, String> {
    let answer = Answered::to(gateway.client.turn(conversation));
    if answer.status == 200 {
        return Ok(last_sent(provider).remove(0));
    }
    assert!(
        answer.status == 503 && provider.take().is_empty(),
        "sent, or not a 503: {answer:?}"
    );
    Err(answer.text().to_owned())
}

fn names_stored_original(output: &str) -> bool {
    let admits_loss = output.contains("not kept") || output.contains("kept=false");
    output.contains("id=") && !admits_loss
}

/// What a door answered.
#[derive(Debug)]
pub struct DoorAnswer {
    pub door: FrontDoor,
    /// Everything that the door told its caller.
    pub output: String,
    stored: Option<StoredText>,
}

/// An id that a door gave out, and the text that must be stored under it.
#[derive(Debug)]
struct StoredText {
    id: String,
    text: String,
}

impl DoorAnswer {
    /// Returns whether the door claimed to have stored the text.
    pub fn is_success(&self) -> bool {
        match self.door {
            FrontDoor::Draft => self.output.contains("state=draft"),
            FrontDoor::Materialize => self.output.contains("created=1"),
            _ => self.stored.is_some(),
        }
    }

    /// Asserts that the id which the door gave out, if it gave one, leads to the exact text.
    #[track_caller]
    pub fn assert_reads_back(&self, sandbox: &Sandbox) {
        if let Some(StoredText { id, text }) = &self.stored {
            assert!(
                sandbox.original(id) == text.as_bytes(),
                "{:?}: {id} has changed",
                self.door
            );
        }
    }
}
