//! The maximum sizes of an HTTP body and of an MCP message.

use bytes::Bytes;
use reqwest::RequestBuilder;
use serde_json::json;
use toolspool_testkit::provider::{Answered, Api, Gateway, Outcome, Reply};
use toolspool_testkit::{Client, Sandbox};

use super::capped::{self, MESSAGE_MIB};
use crate::check::{MIB, Options};
use crate::rpc;
use crate::turns::one_result;

const MAX_BODY_BYTES: usize = 128 * MIB;
const MAX_MESSAGE_BYTES: usize = 256 * MIB;

/// The short form tries only a body that is refused without being parsed.
pub fn check(options: &Options) -> String {
    let (sandbox, provider, gateway) = capped::gateway(options, MESSAGE_MIB);
    provider.always(Reply::of(Api::Chat, false, &Outcome::clean()));

    let too_large = post(&gateway, body_of_size(MAX_BODY_BYTES + 1));
    assert_eq!(Answered::to(too_large).status, 413);
    if options.short {
        return "a body over 128 MiB".into();
    }

    let at_maximum = post(&gateway, body_of_size(MAX_BODY_BYTES));
    assert_eq!(Answered::to(at_maximum).status, 200);
    compressed_body(&sandbox, &gateway);
    body_of_tiny_values(&gateway);

    assert!(wrapped_response(&sandbox, MAX_MESSAGE_BYTES).contains("toolspool/receipt"));
    assert!(wrapped_response(&sandbox, MAX_MESSAGE_BYTES + 1).contains("limit of 256 MiB"));
    oversized_mcp_request(&sandbox);

    "bodies of 128 MiB, a bomb of 2 GiB and messages of 256 MiB, within 1 GiB".into()
}

fn post(gateway: &Gateway, body: impl Into<Bytes>) -> RequestBuilder {
    gateway.client.post("/v1/chat/completions", body)
}

/// Returns a valid request of exactly this many bytes, nearly all of which are one tool result.
fn body_of_size(bytes: usize) -> String {
    const PLACEHOLDER: &str = "TEXT";
    let template = one_result(Api::Chat, false, 1, PLACEHOLDER).body();
    let overhead = template.len() - PLACEHOLDER.len();
    template.replace(PLACEHOLDER, &"x".repeat(bytes - overhead))
}

/// The maximum applies to the decoded size. This body is 16 gzip members that expand to 2 GiB together.
fn compressed_body(sandbox: &Sandbox, gateway: &Gateway) {
    let member = sandbox.script("head -c 128M /dev/zero | gzip -1").ok();
    let request = post(gateway, member.bytes.repeat(16)).header("content-encoding", "gzip");
    assert_eq!(Answered::to(request).status, 413);
}

/// A parser that built a tree of these values would exceed the memory cap.
fn body_of_tiny_values(gateway: &Gateway) {
    let body = format!(r#"{{"messages":[],"x":[{}0]}}"#, "0,".repeat(63 * MIB));
    let status = Answered::to(post(gateway, body)).status;
    assert!(matches!(status, 200 | 413), "{status}");
}

/// Returns what the wrapper's client gets when the server's response has exactly this many bytes.
fn wrapped_response(sandbox: &Sandbox, bytes: usize) -> String {
    let start = r#"{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":""#;
    let end = "\"}]}}\n";
    let text_bytes = bytes - start.len() - end.len();
    sandbox.write("answer", [start, &"x".repeat(text_bytes), end].concat());

    let arguments = ["wrap", "--", "sh", "-c", "read -r _; cat answer; read -r _"];
    let mut client = Client::spawn(&mut capped::command(sandbox, MESSAGE_MIB, &arguments));
    let response = client.request("tools/call", json!({"name": "fetch"}));
    response.to_string()
}

/// The MCP server refuses the request by its id, and goes on serving.
fn oversized_mcp_request(sandbox: &Sandbox) {
    let mut client = Client::connect(&mut capped::command(sandbox, MESSAGE_MIB, &["mcp"]));
    let arguments = json!({"id": "a", "text": "x".repeat(MAX_MESSAGE_BYTES)});
    rpc::send_all(&mut client, &[rpc::tool_call(7, "send_input", arguments)]);

    let refusal = client.read_line().unwrap_or_default();
    assert!(
        refusal.contains(r#""id":7,"error":{"code":-32600"#),
        "a request over the limit got {refusal:?}"
    );

    let next = client.call("run_command", json!({"command": "true"}));
    assert!(!next.is_error);
}
