//! The limits on counts and sizes in the gateway, the guard and the wrapper.

use serde_json::{Value, json};
use toolspool_testkit::provider::{
    Answered, Api, Conversation, Outcome, POISON, Provider, Reply, id_in,
};
use toolspool_testkit::{Client, Sandbox};

use super::capped::{self, GATEWAY_MIB, MESSAGE_MIB};
use super::{LimitTest, run_tests, workspace};
use crate::check::{KIB, MIB, Options};
use crate::turns::{call_id, last_sent, one_result};
use crate::{ledger, rpc};

const ALWAYS: &[LimitTest] = &[
    ("MAX_WITHHELD_HEADER_BYTES", withheld_header),
    ("MAX_CATEGORY_CHARS", refusal_category),
    (
        "MAX_CLIENT_TEXT_BYTES, MAX_RECEIPTS, MAX_ESCAPE_DEPTH",
        own_pages,
    ),
    ("MAX_REDIRECTS", redirects),
    ("MAX_FAILURES", stream_reopening),
    ("MAX_TASK_ANSWERS", task_results),
    ("MAX_PROPERTY_DEPTH", nested_header_parameter),
    ("MAX_BYTES_STORED_WITH_ANY_PAGE", workspace::stored_page),
    ("MAX_HIT_BYTES", workspace::hit_length),
];

const FULL_FORM_ONLY: &[LimitTest] = &[
    ("MAX_EVENT_BYTES", oversized_refusal),
    ("MAX_RULE_BYTES", workspace::ignore_rules),
    ("MAX_QUEUED_COUNTS", stats_backlog),
];

pub fn check(options: &Options) -> String {
    run_tests(options, ALWAYS, FULL_FORM_ONLY)
}

/// The header has room for 64 of these 65 call ids, and names the newest.
fn withheld_header(options: &Options) {
    let (_sandbox, _provider, gateway) = capped::gateway(options, GATEWAY_MIB);
    // With its comma, each id takes 32 bytes.
    let ids: Vec<String> = (0..65).map(|number| call_id(number) + "abcdef").collect();
    let round: Vec<(&str, &str)> = ids.iter().map(|id| (id.as_str(), POISON)).collect();

    let conversation = Conversation::new(Api::Chat, true, "wide").round(&round);
    let answer = Answered::to(gateway.client.turn(&conversation));
    let newest = ids[1..].join(",");
    assert_eq!(answer.header("x-toolspool-withheld"), Some(newest.as_str()));
}

fn refusal_category(options: &Options) {
    let (sandbox, provider, gateway) = capped::gateway(options, GATEWAY_MIB);
    let category = "c".repeat(65);
    let mut refusal = Outcome::refusal().document(Api::Anthropic);
    refusal["stop_details"] = json!({"type": "refusal", "category": category});
    provider.next(Reply::json(200, &refusal));

    let conversation = one_result(Api::Anthropic, false, 0, "text");
    gateway.client.ask(&conversation);

    let log = sandbox.run(&["guard", "log", "--json"]).ok().stdout;
    assert!(
        log.contains(&category[..64]) && !log.contains(&category),
        "{log}"
    );
}

/// The gateway does not cut one of toolspool's own pages again, as long as it can recognise the page.
fn own_pages(options: &Options) {
    let (sandbox, provider, gateway) = capped::gateway(options, GATEWAY_MIB);
    let id = capped::store_bytes(&sandbox, 128 * KIB);
    let read = sandbox
        .mcp(&["--budget", "60KiB"])
        .call("read_result", json!({"id": id}));
    let page_followed_by = |bytes: usize| read.text.clone() + &"y".repeat(bytes);

    let mut numbers = 0..;
    let mut passes_whole = |text: String| {
        let conversation = one_result(Api::Chat, false, numbers.next().unwrap(), &text);
        gateway.client.ask(&conversation);
        last_sent(&provider) == [text]
    };
    assert!(passes_whole(page_followed_by(16 * KIB)));
    assert!(!passes_whole(page_followed_by(16 * KIB + 1)));

    // This text is over the gateway's budget, so it passes whole only if the page in it is recognised.
    let padded = page_followed_by(8 * KIB);
    let after_receipts = |count| "id=aaaaaaaaaaaaaaaa \n".repeat(count) + &padded;
    assert!(passes_whole(after_receipts(63)));
    assert!(!passes_whole(after_receipts(64)));

    assert!(passes_whole(json_escaped(&padded, 3)));
    assert!(!passes_whole(json_escaped(&padded, 4)));
}

/// Encodes the text as a JSON string, this many times over.
fn json_escaped(text: &str, layers: usize) -> String {
    let mut escaped = text.to_owned();
    for _ in 0..layers {
        escaped = json!(escaped).to_string();
    }
    escaped
}

/// A refusal that is too large to be parsed reaches the client whole, and the gateway does not retry the request.
fn oversized_refusal(options: &Options) {
    let (_sandbox, provider, gateway) = capped::gateway(options, MESSAGE_MIB);
    let mut body = Outcome::refusal().document(Api::Chat).to_string();
    let padding = " ".repeat(128 * MIB + 1 - body.len());
    body.insert_str("{".len(), &padding);
    let reply = Reply::new(200).header("content-type", "application/json");
    provider.next(reply.then(body.clone()));

    let conversation = one_result(Api::Chat, false, 0, "text");
    let answer = Answered::to(gateway.client.turn(&conversation));
    assert!(answer.body == body);
    assert_eq!(provider.take().len(), 1);
}

/// The wrapper goes on answering calls while the ledger is locked and its counts for `stats` cannot be written.
fn stats_backlog(options: &Options) {
    const MAX_QUEUED_COUNTS: u64 = 16_384;

    let sandbox = options.sandbox();
    let mut client = capped::wrapper(&sandbox, &rpc::wrap_arguments(&sandbox, "small"));
    // Listing creates the ledger, so that it can be locked.
    sandbox.run(&["list"]).ok();
    let _lock = ledger::lock(&sandbox);

    for call in 1..=2 * MAX_QUEUED_COUNTS + 1 {
        let result = client.call("fetch", json!({}));
        assert_eq!(result.text, rpc::wrapped_result(call, "small"));
    }
}

/// Starts a wrapper around an HTTP server. The mock provider plays that server, with scripted replies.
fn wrap_url(sandbox: &Sandbox, server: &Provider) -> Client {
    let url = format!("{}/mcp", server.url);
    capped::wrapper(sandbox, &["wrap", "--budget", "1KiB", "--url", &url])
}

fn response(id: u64, result: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "result": result})
}

fn response_reply(id: u64, result: Value) -> Reply {
    Reply::json(200, &response(id, result))
}

/// Returns whether one tool call succeeds when the server gives these replies in order.
fn call_succeeds(options: &Options, replies: Vec<Reply>) -> bool {
    let sandbox = options.sandbox();
    let server = Provider::start();
    for reply in replies {
        server.next(reply);
    }
    let response = wrap_url(&sandbox, &server).request("tools/call", json!({"name": "fetch"}));
    response["error"].is_null()
}

fn redirects(options: &Options) {
    let succeeds_after = |redirects| {
        let mut replies = vec![Reply::new(307).header("location", "/mcp/"); redirects];
        replies.push(response_reply(1, json!({"content": []})));
        call_succeeds(options, replies)
    };
    assert!(succeeds_after(5));
    assert!(!succeeds_after(6));
}

/// A call's stream ends before its response, and some attempts to reopen the stream fail.
fn stream_reopening(options: &Options) {
    let succeeds_after = |failures| {
        let mut replies = vec![Reply::stream().then("id: 1\nretry: 1\ndata:\n\n")];
        replies.extend(vec![Reply::new(500); failures]);
        let rest = format!("data: {}\n\n", response(1, json!({"content": []})));
        replies.push(Reply::stream().then(rest));
        call_succeeds(options, replies)
    };
    assert!(succeeds_after(2));
    assert!(!succeeds_after(3));
}

/// Of 65 task results, all but the oldest get the same id when they are fetched again.
fn task_results(options: &Options) {
    let sandbox = options.sandbox();
    let server = Provider::start();
    let mut client = wrap_url(&sandbox, &server);

    let result = json!({"content": [{"type": "text", "text": "x".repeat(2000)}]});
    let mut request_ids = 1..;
    let mut fetch_id = |task: usize| {
        server.next(response_reply(request_ids.next().unwrap(), result.clone()));
        let response = client.request("tasks/result", json!({"taskId": task.to_string()}));
        id_in(rpc::text_in(&response).unwrap()).to_owned()
    };

    let ids: Vec<String> = (0..65).map(&mut fetch_id).collect();
    assert_eq!(fetch_id(1), ids[1]);
    assert_ne!(fetch_id(0), ids[0]);
}

fn nested_header_parameter(options: &Options) {
    assert!(sends_header_at_depth(options, 32));
    assert!(!sends_header_at_depth(options, 33));
}

/// Returns whether the wrapper sends the header for an `x-mcp-header` parameter that is nested this deep in a schema.
fn sends_header_at_depth(options: &Options, depth: usize) -> bool {
    let mut schema = json!({"type": "string", "x-mcp-header": "Deep"});
    let mut arguments = json!("value");
    for _ in 0..depth {
        schema = json!({"type": "object", "properties": {"a": schema}});
        arguments = json!({"a": arguments});
    }

    let sandbox = options.sandbox();
    let server = Provider::start();
    let tools = json!({"tools": [{"name": "fetch", "inputSchema": schema}]});
    server.next(response_reply(1, tools));
    server.next(response_reply(2, json!({"content": []})));

    let mut client = wrap_url(&sandbox, &server);
    let meta = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28"});
    client.request("tools/list", json!({"_meta": meta}));
    let call = json!({"name": "fetch", "arguments": arguments, "_meta": meta});
    client.request("tools/call", call);

    let last_request = server.take().pop().unwrap();
    last_request.headers.contains_key("mcp-param-deep")
}
