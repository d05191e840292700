//! An MCP client over a child's standard streams. It gives tests the raw messages.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, ErrorKind};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Instant;

use serde_json::{Value, json};

use crate::pipe::{self, TimedReader};
use crate::process;
use crate::wait::MAX_WAIT;

/// A client and the server that it started. Dropping the client kills the server.
///
/// Every method that waits for the server panics after [`MAX_WAIT`].
pub struct Client {
    pub server: Child,
    output: BufReader<TimedReader<ChildStdout>>,
    last_id: u64,
    /// Messages that arrived while the client was waiting for a different one.
    pub unread: VecDeque<Value>,
}

/// The result of a tool call.
#[derive(Debug)]
pub struct ToolResult {
    /// The text of the first content block.
    pub text: String,
    pub receipt: Value,
    pub is_error: bool,
    /// The whole `result` member of the response.
    pub whole: Value,
}

impl Client {
    /// Starts a server, without the handshake.
    pub fn spawn(command: &mut Command) -> Self {
        let mut server = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let output = TimedReader {
            pipe: server.stdout.take().unwrap(),
            deadline: Instant::now(),
        };
        Self {
            server,
            output: BufReader::with_capacity(1 << 16, output),
            last_id: 0,
            unread: VecDeque::new(),
        }
    }

    /// Starts a server and completes the handshake.
    #[track_caller]
    pub fn connect(command: &mut Command) -> Self {
        let mut client = Self::spawn(command);
        let params = json!({
            "protocolVersion": "2025-11-25",
            "capabilities": {},
            "clientInfo": {"name": "test", "version": "0"},
        });
        client.request("initialize", params);
        client.notify("notifications/initialized", json!({}));
        client
    }

    #[track_caller]
    pub fn write_line(&mut self, line: &str) {
        let input = self.server.stdin.as_mut().unwrap();
        let line = format!("{line}\n");
        match pipe::write_all(input, line.as_bytes(), Instant::now() + MAX_WAIT) {
            Ok(()) => {}
            Err(error) if error.kind() == ErrorKind::TimedOut => {
                panic!("the server did not read its input within {MAX_WAIT:?}")
            }
            Err(error) => panic!("cannot write to the server: {error}"),
        }
    }

    /// Returns the next line with its line end, or `None` at the end of the server's output.
    #[track_caller]
    pub fn read_line(&mut self) -> Option<String> {
        self.read_line_until(Instant::now() + MAX_WAIT)
    }

    #[track_caller]
    fn read_line_until(&mut self, deadline: Instant) -> Option<String> {
        self.output.get_mut().deadline = deadline;
        let mut line = String::new();
        match self.output.read_line(&mut line) {
            Ok(0) => None,
            Ok(_) => Some(line),
            Err(error) if error.kind() == ErrorKind::TimedOut => panic!(
                "the server did not send the awaited message within {MAX_WAIT:?}; unread messages: {:?}",
                self.unread
            ),
            Err(error) => panic!("cannot read from the server: {error}"),
        }
    }

    #[track_caller]
    pub fn notify(&mut self, method: &str, params: Value) {
        let notification = json!({"jsonrpc": "2.0", "method": method, "params": params});
        self.write_line(&notification.to_string());
    }

    /// Sends a request, and returns its id.
    #[track_caller]
    pub fn send(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        let id = self.last_id;
        let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        self.write_line(&request.to_string());
        id
    }

    /// Returns the first message that `is_wanted` accepts. Earlier messages stay in `unread`.
    #[track_caller]
    pub fn next_where(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        let deadline = Instant::now() + MAX_WAIT;
        loop {
            if let Some(index) = self.unread.iter().position(&is_wanted) {
                return self.unread.remove(index).unwrap();
            }
            let Some(line) = self.read_line_until(deadline) else {
                panic!("the server's output ended before the awaited message")
            };
            self.unread.push_back(serde_json::from_str(&line).unwrap());
        }
    }

    /// Waits for the response to a request.
    #[track_caller]
    pub fn response(&mut self, id: u64) -> Value {
        self.next_where(|message| message["id"] == id && message.get("method").is_none())
    }

    /// Sends a request and waits for its response.
    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.response(id)
    }

    /// Sends a tool call, and returns the id for [`Self::finish_call`].
    #[track_caller]
    pub fn start_call(&mut self, tool: &str, arguments: Value) -> u64 {
        self.send("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    /// Waits for the result of a tool call. It panics if the response is a protocol error.
    #[track_caller]
    pub fn finish_call(&mut self, id: u64) -> ToolResult {
        let mut response = self.response(id);
        assert!(response.get("result").is_some(), "{response}");

        let whole = response["result"].take();
        let text = whole["content"][0]["text"].as_str().unwrap_or_default();
        ToolResult {
            text: text.to_owned(),
            receipt: whole["_meta"]["toolspool/receipt"].clone(),
            is_error: whole["isError"] == true,
            whole,
        }
    }

    /// Calls a tool and waits for its result.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> ToolResult {
        let id = self.start_call(tool, arguments);
        self.finish_call(id)
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        process::kill(&mut self.server);
    }
}

impl ToolResult {
    /// Returns the id in the receipt.
    #[track_caller]
    pub fn id(&self) -> &str {
        match self.receipt["id"].as_str() {
            Some(id) => id,
            None => panic!("no id: {}", self.text),
        }
    }

    /// Returns the text after the receipt line.
    pub fn body(&self) -> &str {
        match self.text.split_once('\n') {
            Some((_receipt, body)) => body,
            None => "",
        }
    }

    /// Asserts that the result is an error whose text contains `words`.
    #[track_caller]
    pub fn fails_with(self, words: &str) -> Self {
        assert!(
            self.is_error && self.text.contains(words),
            "wanted {words:?}: {}",
            self.text
        );
        self
    }
}
