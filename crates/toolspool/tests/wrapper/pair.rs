//! Both ends of a wrapper. The server is a shell that joins its streams to two named pipes.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::process::Command;

use serde_json::{Value, json};
use toolspool_testkit::{Client, Sandbox, Timed, ToolResult, sandbox, wait};

/// The default budget, in bytes.
pub const BUDGET: usize = 24 << 10;

/// Copies its input to the pipe `in`, and the pipe `out` to its output.
const SERVER_SCRIPT: &str = "exec 3<&0; cat <&3 >in & cat out; exit 3";

/// A client and a server that a test plays, with a wrapper between them.
pub struct Pair {
    pub client: Client,
    pub server: Server,
    pub sandbox: Sandbox,
}

/// The test's ends of the wrapped server's input and output.
pub struct Server {
    input: BufReader<Timed<File>>,
    /// Closing this pipe makes the server exit with code 3.
    pub output: Option<Timed<File>>,
}

impl Pair {
    pub fn new(flags: &[&str]) -> Self {
        let sandbox = sandbox!();
        let command = sandbox.command(&[&["wrap"], flags].concat());
        Self::start(sandbox, command)
    }

    /// Starts `wrap`, which is a wrapper's command line up to the server's command.
    pub fn start(sandbox: Sandbox, mut wrap: Command) -> Self {
        sandbox.script("mkfifo in out").ok();
        let client = Client::spawn(wrap.args(["--", "sh", "-c", SERVER_SCRIPT]));

        // Opening a named pipe waits until the server has opened the other end.
        let input_path = sandbox.root().join("in");
        let input = wait::for_call("opening the server's input", || {
            File::open(input_path).unwrap()
        });
        let output_path = sandbox.root().join("out");
        let output = wait::for_call("opening the server's output", || {
            File::options().write(true).open(output_path).unwrap()
        });

        let server = Server {
            input: BufReader::new(Timed::new("the server's input", input)),
            output: Some(Timed::new("the server's output", output)),
        };
        Self {
            client,
            server,
            sandbox,
        }
    }

    /// Makes a request that the server answers with `result`, and returns the result that the client gets.
    pub fn ask(&mut self, method: &str, params: Value, result: &Value) -> Value {
        let id = self.client.send(method, params);
        self.server.answer(result);
        self.client.response(id)["result"].take()
    }

    /// Calls a tool that returns `result`, and returns the result that the client gets.
    pub fn call(&mut self, tool: &str, result: &Value) -> ToolResult {
        let id = self.client.start_call(tool, json!({}));
        self.server.answer(result);
        self.client.finish_call(id)
    }

    /// Asserts that a line from the client reaches the server unchanged.
    #[track_caller]
    pub fn passes_to_server(&mut self, line: &str) {
        self.client.write_line(line);
        assert_eq!(self.server.read_line(), format!("{line}\n"));
    }

    /// Asserts that a line from the server reaches the client unchanged.
    #[track_caller]
    pub fn passes_to_client(&mut self, line: &str) {
        assert_eq!(self.relay_to_client(line), format!("{line}\n"));
    }

    /// Sends a line from the server, and returns the line that the client gets.
    pub fn relay_to_client(&mut self, line: impl AsRef<[u8]>) -> String {
        self.server.write_line(line);
        self.client.read_line().unwrap()
    }

    pub fn original(&self, id: &Value) -> String {
        String::from_utf8(self.sandbox.original(id.as_str().unwrap())).unwrap()
    }
}

impl Server {
    pub fn read_line(&mut self) -> String {
        let mut line = String::new();
        self.input.read_line(&mut line).unwrap();
        line
    }

    pub fn read(&mut self) -> Value {
        parse(&self.read_line())
    }

    pub fn write(&mut self, bytes: impl AsRef<[u8]>) {
        let output = self.output.as_mut().unwrap();
        output.write_all(bytes.as_ref()).unwrap();
    }

    pub fn write_line(&mut self, line: impl AsRef<[u8]>) {
        self.write([line.as_ref(), b"\n"].concat());
    }

    /// Reads one request, and answers it with `result`.
    pub fn answer(&mut self, result: &Value) {
        let id = self.read()["id"].take();
        self.write_line(response(id, result).to_string());
    }
}

#[track_caller]
pub fn parse(line: &str) -> Value {
    serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line}"))
}

pub fn response(id: impl Into<Value>, result: &Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id.into(), "result": result})
}

pub fn block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

/// Returns a tool's result that consists of one text block.
pub fn text(text: &str) -> Value {
    json!({"content": [block(text)]})
}

/// Returns a log whose lines have about 40 bytes each.
pub fn log(lines: usize) -> String {
    (1..=lines)
        .map(|line| format!("step {line:06} \"é\" went as it should go\n"))
        .collect()
}

/// Asserts that a result is one view within the usual budget, and returns its id.
#[track_caller]
pub fn bounded(result: &Value) -> &Value {
    let view = result["content"][0]["text"].as_str().unwrap();
    assert!(view.starts_with("id="), "{view}");
    assert!(view.len() <= BUDGET, "{view}");
    assert_eq!(result["content"].as_array().unwrap().len(), 1);
    assert_eq!(result.get("structuredContent"), None);
    &result["_meta"]["toolspool/receipt"]["id"]
}

/// Asserts that a response is an error whose message contains `words`.
#[track_caller]
pub fn fails_with(response: &Value, words: &str) {
    let Some(message) = response["error"]["message"].as_str() else {
        panic!("this is not an error: {response}");
    };
    assert!(message.contains(words), "{response}");
}
