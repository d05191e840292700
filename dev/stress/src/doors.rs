//! Every front door, asked to keep the same text.

use std::fs;
use std::io::{Read, Write};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use toolspool_testkit::process::TIMEOUT;
use toolspool_testkit::provider::{
    Answered, Api, Conversation, Gateway, Provider, build_log, id_in,
};
use toolspool_testkit::{Client, Ran, Sandbox};

use crate::check::message_of_panic;

pub const MOUNT: [&str; 2] = ["--mount", "m=project"];

/// An MCP server for the wrapper. It answers request N with N and the JSON string in `$1`, and ignores the end of its
/// input, so only the wrapper can end it.
const SERVER: &str = r#"text=$(< "$1"); n=0
while read -r _; do
  n=$((n + 1))
  printf '{"jsonrpc":"2.0","id":%d,"result":{"content":[{"type":"text","text":"%d %s}]}}\n' $n $n "${text:1}"
done
sleep 600"#;

/// The arguments that wrap a server whose results are [`served`].
pub fn wrap(sandbox: &Sandbox, text: &str) -> [&'static str; 9] {
    sandbox.write("served.json", json!(text).to_string());
    [
        "wrap",
        "--budget",
        "1KiB",
        "--",
        "bash",
        "-c",
        SERVER,
        "server",
        "served.json",
    ]
}

pub fn served(call: u64, text: &str) -> String {
    format!("{call} {text}")
}

/// Writes requests without waiting for answers, to a server that may be dead.
pub fn pipeline(client: &mut Client, messages: &[Value]) {
    let lines = String::from_iter(messages.iter().map(|message| format!("{message}\n")));
    let _ = client
        .server
        .stdin
        .as_mut()
        .unwrap()
        .write_all(lines.as_bytes());
}

pub fn handshake() -> [Value; 2] {
    let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "a", "version": "0"}});
    [
        json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello}),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
    ]
}

pub fn call(id: u64, tool: &str, arguments: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": tool, "arguments": arguments}})
}

/// The responses to calls that arrive whole, until the server's output ends.
pub fn responses(client: &mut Client) -> impl Iterator<Item = Value> {
    let lines = std::iter::from_fn(|| client.read_line().filter(|line| line.ends_with('\n')));
    lines
        .map(|line| serde_json::from_str::<Value>(&line).unwrap())
        .filter(|message| message["id"].as_u64() > Some(0))
}

/// A call id that looks random, so that its result is known in any conversation.
pub fn call_id(number: u64) -> String {
    format!("call_{number:020}")
}

pub fn one_result(api: Api, streamed: bool, number: u64, text: &str) -> Conversation {
    Conversation::new(api, streamed, &format!("task {number}")).round(&[(&call_id(number), text)])
}

/// The results as the provider last got them.
#[track_caller]
pub fn last_sent(provider: &Provider) -> Vec<String> {
    provider
        .take()
        .pop()
        .expect("a request")
        .results
        .into_iter()
        .map(|result| result.text)
        .collect()
}

#[track_caller]
pub fn assert_sound(sandbox: &Sandbox) {
    sandbox.run(&["verify"]).ok();
}

/// Holds the ledger's write lock until it is dropped.
pub fn locked_ledger(sandbox: &Sandbox) -> rusqlite::Connection {
    let holder = rusqlite::Connection::open(sandbox.store().join("ledger.db")).unwrap();
    holder
        .busy_timeout(TIMEOUT)
        .and_then(|()| holder.execute_batch("BEGIN IMMEDIATE"))
        .unwrap();
    holder
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Door {
    Run,
    View,
    Server,
    Wrapper,
    Gateway,
    Draft,
    Materialize,
}

/// What came back from a door.
#[derive(Debug)]
pub struct Heard {
    pub door: Door,
    /// All that the caller was told.
    pub words: String,
    /// An id that was given out, and its original.
    pub kept: Option<(String, String)>,
}

/// A door that is open: its server, if it has one, is running.
pub type Knock<'a> = Box<dyn FnOnce() -> Heard + Send + 'a>;

impl Door {
    pub const ALL: [Self; 7] = [
        Self::Run,
        Self::View,
        Self::Server,
        Self::Wrapper,
        Self::Gateway,
        Self::Draft,
        Self::Materialize,
    ];

    /// `launcher` goes in front of the binary, and `number` tells this text from others.
    pub fn open<'a>(self, sandbox: &'a Sandbox, launcher: &[&str], number: u64) -> Knock<'a> {
        let (text, input) = (build_log(number, 80_000), format!("input-{number}"));
        sandbox.write(&input, &text);
        fs::create_dir_all(sandbox.root().join("project")).unwrap();
        let mut command = sandbox.program("env");
        command.args(launcher).arg(sandbox.binary());
        let (path, door) = (format!("m/{self:?}-{number}"), self);
        match self {
            Self::Run => door.command_line(command, &["run", "cat", &input], text),
            Self::View => door.command_line(command, &["view", &input], text),
            Self::Draft => door.workspace(command, &["write", &path, "--from", &input]),
            Self::Materialize => {
                let drafted = sandbox.run(&[
                    "workspace",
                    "write",
                    &path,
                    "--from",
                    &input,
                    MOUNT[0],
                    MOUNT[1],
                ]);
                if drafted.code != Some(0) {
                    return Box::new(move || Heard {
                        door,
                        words: drafted.stderr,
                        kept: None,
                    });
                }
                door.workspace(command, &["materialize", &path])
            }
            Self::Server => {
                let mut client = Client::spawn(command.arg("mcp").stderr(Stdio::piped()));
                pipeline(&mut client, &handshake());
                client.read_line();
                door.tool(
                    client,
                    call(1, "run_command", json!({"argv": ["cat", input]})),
                    text,
                )
            }
            Self::Wrapper => {
                let text = build_log(0, text.len());
                sandbox.write(&input, json!(text).to_string());
                let [arguments @ .., _] = wrap(sandbox, "");
                let client =
                    Client::spawn(command.args(arguments).arg(input).stderr(Stdio::piped()));
                door.tool(client, call(1, "fetch", json!({})), served(1, &text))
            }
            Self::Gateway => {
                door.gateway(command, one_result(Api::Chat, true, number, &text), text)
            }
        }
    }

    fn command_line<'a>(self, mut command: Command, arguments: &[&str], text: String) -> Knock<'a> {
        command.args(arguments);
        Box::new(move || {
            let ran = Ran::from(command.output().unwrap());
            self.heard(ran.stdout + &ran.stderr, text)
        })
    }

    fn workspace<'a>(self, mut command: Command, arguments: &[&str]) -> Knock<'a> {
        command.arg("workspace").args(arguments).args(MOUNT);
        Box::new(move || {
            let ran = Ran::from(command.output().unwrap());
            Heard {
                door: self,
                words: ran.stdout + &ran.stderr,
                kept: None,
            }
        })
    }

    fn tool<'a>(self, mut client: Client, request: Value, text: String) -> Knock<'a> {
        Box::new(move || {
            pipeline(&mut client, &[request]);
            let response = responses(&mut client).next();
            let words = match response {
                Some(response) => response["result"]["content"][0]["text"]
                    .as_str()
                    .map_or(response.to_string(), From::from),
                None => {
                    let mut log = String::new();
                    client
                        .server
                        .stderr
                        .take()
                        .unwrap()
                        .read_to_string(&mut log)
                        .unwrap();
                    log
                }
            };
            self.heard(words, text)
        })
    }

    fn gateway<'a>(
        self,
        mut command: Command,
        conversation: Conversation,
        text: String,
    ) -> Knock<'a> {
        let provider = Provider::start();
        command.args([
            "gateway",
            "--listen",
            "127.0.0.1:0",
            "--upstream",
            &provider.url,
        ]);
        let started = message_of_panic(move || Gateway::spawn(&mut command));
        Box::new(move || {
            let gateway = match started {
                Ok(gateway) => gateway,
                Err(log) => {
                    return Heard {
                        door: self,
                        words: log,
                        kept: None,
                    };
                }
            };
            let answer = Answered::to(gateway.client.turn(&conversation));
            if answer.status == 200 {
                return self.heard(last_sent(&provider).remove(0), text);
            }
            assert!(
                answer.status == 503 && provider.take().is_empty(),
                "sent, or not a 503: {answer:?}"
            );
            Heard {
                door: self,
                words: answer.text().to_owned(),
                kept: None,
            }
        })
    }

    fn heard(self, words: String, text: String) -> Heard {
        let gives_id =
            words.contains("id=") && !words.contains("not kept") && !words.contains("kept=false");
        Heard {
            door: self,
            kept: gives_id.then(|| (id_in(&words).to_owned(), text)),
            words,
        }
    }
}

impl Heard {
    pub fn was_served(&self) -> bool {
        match self.door {
            Door::Draft => self.words.contains("state=draft"),
            Door::Materialize => self.words.contains("created=1"),
            _ => self.kept.is_some(),
        }
    }

    #[track_caller]
    pub fn assert_reads_back(&self, sandbox: &Sandbox) {
        if let Some((id, text)) = &self.kept {
            assert!(
                sandbox.original(id) == text.as_bytes(),
                "{:?}: {id} has changed",
                self.door
            );
        }
    }
}
