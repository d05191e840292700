//! An MCP client over a child's standard streams, which hides nothing of the protocol.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

/// Dropping it kills the server.
pub struct Client {
    pub server: Child,
    output: BufReader<ChildStdout>,
    next_id: u64,
    /// Messages that came while another was awaited.
    pub unread: VecDeque<Value>,
}

/// The result of a tool call.
#[derive(Debug)]
pub struct ToolResult {
    pub text: String,
    pub receipt: Value,
    pub is_error: bool,
    pub whole: Value,
}

impl Client {
    pub fn spawn(command: &mut Command) -> Self {
        let mut server = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let output = BufReader::with_capacity(1 << 16, server.stdout.take().unwrap());
        Self {
            server,
            output,
            next_id: 0,
            unread: VecDeque::new(),
        }
    }

    /// Spawns a server and goes through `initialize`.
    pub fn connect(command: &mut Command) -> Self {
        let mut client = Self::spawn(command);
        let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "0"}});
        client.request("initialize", hello);
        client.notify("notifications/initialized", json!({}));
        client
    }

    pub fn write_line(&mut self, line: &str) {
        self.server
            .stdin
            .as_mut()
            .unwrap()
            .write_all(format!("{line}\n").as_bytes())
            .unwrap();
    }

    /// The next line as it came, or nothing at the end.
    pub fn read_line(&mut self) -> Option<String> {
        let mut line = String::new();
        (self.output.read_line(&mut line).unwrap() > 0).then_some(line)
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.write_line(&json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string());
    }

    /// Sends a request, and returns its id.
    pub fn send(&mut self, method: &str, params: Value) -> u64 {
        self.next_id += 1;
        self.write_line(
            &json!({"jsonrpc": "2.0", "id": self.next_id, "method": method, "params": params})
                .to_string(),
        );
        self.next_id
    }

    /// The first message that is `wanted`.
    pub fn next_where(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(index) = self.unread.iter().position(&wanted) {
                return self.unread.remove(index).unwrap();
            }
            let line = self.read_line().expect("the server is still there");
            self.unread.push_back(serde_json::from_str(&line).unwrap());
        }
    }

    /// The whole response to a request.
    pub fn response(&mut self, id: u64) -> Value {
        self.next_where(|message| message["id"] == id && message.get("method").is_none())
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.response(id)
    }

    pub fn start_call(&mut self, tool: &str, arguments: Value) -> u64 {
        self.send("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    #[track_caller]
    pub fn finish_call(&mut self, id: u64) -> ToolResult {
        let mut response = self.response(id);
        assert!(response.get("result").is_some(), "{response}");
        let whole = response["result"].take();
        ToolResult {
            text: whole["content"][0]["text"]
                .as_str()
                .unwrap_or_default()
                .to_owned(),
            receipt: whole["_meta"]["toolspool/receipt"].clone(),
            is_error: whole["isError"] == true,
            whole,
        }
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> ToolResult {
        let id = self.start_call(tool, arguments);
        self.finish_call(id)
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

impl ToolResult {
    #[track_caller]
    pub fn id(&self) -> &str {
        self.receipt["id"]
            .as_str()
            .unwrap_or_else(|| panic!("no id: {}", self.text))
    }

    /// The text after the receipt line.
    pub fn body(&self) -> &str {
        self.text.split_once('\n').map_or("", |(_, body)| body)
    }

    /// Asserts an error result whose message has these words.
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
