//! Exchanges MCP messages with a server that may die at any moment, and supplies a server for the wrapper to wrap.

use std::io::Write;

use serde_json::{Value, json};
use toolspool_testkit::{Client, Sandbox};

/// This MCP server answers its Nth request with N and the text in the file `$1`, which holds a JSON string. It goes on
/// running when its input ends, so only the wrapper can end it.
const SERVER_SCRIPT: &str = r#"text=$(< "$1"); n=0
while read -r _; do
  n=$((n + 1))
  printf '{"jsonrpc":"2.0","id":%d,"result":{"content":[{"type":"text","text":"%d %s}]}}\n' $n $n "${text:1}"
done
sleep 600"#;

/// Returns the arguments of `toolspool wrap` for a server that answers every call with [`wrapped_result`].
pub fn wrap_arguments(sandbox: &Sandbox, text: &str) -> Vec<&'static str> {
    wrap_arguments_with_file(sandbox, "served.json", text)
}

/// Does what [`wrap_arguments`] does, but passes the text in the named file, so that several servers can run at once.
pub fn wrap_arguments_with_file<'a>(sandbox: &Sandbox, file: &'a str, text: &str) -> Vec<&'a str> {
    sandbox.write(file, json!(text).to_string());
    let mut arguments = vec!["wrap", "--budget", "1KiB", "--"];
    arguments.extend(["bash", "-c", SERVER_SCRIPT, "server", file]);
    arguments
}

/// Returns the text with which the wrapped server answers a call. Calls are counted from 1.
pub fn wrapped_result(call_number: u64, text: &str) -> String {
    format!("{call_number} {text}")
}

/// Returns the two messages that open a session. The request among them has the id 0.
pub fn handshake() -> [Value; 2] {
    let params = json!({
        "protocolVersion": "2025-11-25",
        "capabilities": {},
        "clientInfo": {"name": "a", "version": "0"},
    });
    [
        json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params}),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
    ]
}

pub fn tool_call(id: u64, tool: &str, arguments: Value) -> Value {
    let params = json!({"name": tool, "arguments": arguments});
    json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params})
}

/// Writes messages without waiting for their responses.
pub fn send_all(client: &mut Client, messages: &[Value]) {
    let lines: String = messages
        .iter()
        .map(|message| format!("{message}\n"))
        .collect();
    let input = client.server.stdin.as_mut().unwrap();
    // The write fails if the server has died, which the caller expects.
    let _ = input.write_all(lines.as_bytes());
}

/// Returns the next response to a tool call, or `None` if the server's output ends or breaks off within a line.
pub fn next_response(client: &mut Client) -> Option<Value> {
    loop {
        let line = client.read_line()?;
        if !line.ends_with('\n') {
            return None;
        }

        let message: Value = serde_json::from_str(&line).unwrap();
        let answers_call = message["id"].as_u64().is_some_and(|id| id > 0);
        if answers_call {
            return Some(message);
        }
    }
}

/// Returns the receipt in a response to a tool call. It is null if there is none.
pub fn receipt_in(response: &Value) -> &Value {
    &response["result"]["_meta"]["toolspool/receipt"]
}

/// Returns the text of the first content block in a response to a tool call.
pub fn text_in(response: &Value) -> Option<&str> {
    response["result"]["content"][0]["text"].as_str()
}
