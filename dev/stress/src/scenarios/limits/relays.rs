//! The counts and sizes that the gateway, the guard, the wrapper and the MCP server keep to.

use std::iter::successors;

use serde_json::{Value, json};
use toolspool_testkit::provider::{
    Answered, Api, Conversation, Outcome, POISON, Provider, Reply, id_in,
};
use toolspool_testkit::{Client, Sandbox};

use super::{FLAT_MIB, Row, capped, capped_gateway, run_capped, try_rows};
use crate::check::{MIB, Trial};
use crate::doors::{self, MOUNT, call_id, last_sent, locked_ledger, one_result};

const ROWS: &[Row] = &[
    ("WITHHELD_HEADER_BYTES", withheld_header),
    ("LONGEST_CATEGORY", category),
    ("CLIENT_TEXT, MAX_RECEIPTS, DEEPEST_ESCAPING", own_pages),
    ("MAX_REDIRECTS", redirects),
    ("MAX_FAILURES", reopening),
    ("REMEMBERED_ANSWERS", task_results),
    ("DEEPEST", marked_header),
    ("STORED_WITH_ANY_PAGE", stored_page),
    ("MAX_HIT_BYTES", hit),
];

pub fn relays(trial: &Trial) -> String {
    try_rows(
        trial,
        ROWS,
        &[
            ("LARGEST_EVENT", large_event),
            ("MAX_RULE_BYTES", rules),
            ("BACKLOG", backlog),
        ],
    )
}

fn withheld_header(trial: &Trial) {
    let (sandbox, provider) = (trial.sandbox(), Provider::start());
    let gateway = capped_gateway(&sandbox, &provider, 2 * FLAT_MIB);
    // With its comma, each name takes 32 bytes.
    let ids = Vec::from_iter((0..65).map(|number| call_id(number) + "abcdef"));
    let round = Vec::from_iter(ids.iter().map(|id| (&**id, POISON)));
    let answer = Answered::to(
        gateway
            .client
            .turn(&Conversation::new(Api::Chat, true, "wide").round(&round)),
    );
    assert_eq!(
        answer.header("x-toolspool-withheld"),
        Some(&*ids[1..].join(","))
    );
}

fn category(trial: &Trial) {
    let (sandbox, provider) = (trial.sandbox(), Provider::start());
    let gateway = capped_gateway(&sandbox, &provider, 2 * FLAT_MIB);
    let mut refusal = Outcome::refusal().document(Api::Anthropic);
    refusal["stop_details"] = json!({"type": "refusal", "category": "c".repeat(65)});
    provider.next(Reply::json(200, &refusal));
    gateway
        .client
        .ask(&one_result(Api::Anthropic, false, 0, "text"));
    let log = sandbox.run(&["guard", "log", "--json"]).ok().stdout;
    assert!(
        log.contains(&"c".repeat(64)) && !log.contains(&"c".repeat(65)),
        "{log}"
    );
}

/// A page that is recognised is not bounded again.
fn own_pages(trial: &Trial) {
    let (sandbox, provider) = (trial.sandbox(), Provider::start());
    let gateway = capped_gateway(&sandbox, &provider, 2 * FLAT_MIB);
    let (receipt, _) = super::view(&sandbox, "x".repeat(MIB / 8));
    let page = sandbox
        .mcp(&["--budget", "60KiB"])
        .call("read_result", json!({"id": receipt["id"]}))
        .text;
    let mut numbers = 0..;
    let mut passes = |text: String| {
        gateway.client.ask(&one_result(
            Api::Chat,
            false,
            numbers.next().unwrap(),
            &text,
        ));
        last_sent(&provider) == [text]
    };
    assert_eq!(
        [16 << 10, (16 << 10) + 1].map(|bytes| passes(page.clone() + &"y".repeat(bytes))),
        [true, false]
    );
    let padded = page + &"y".repeat(8 << 10);
    assert_eq!(
        [63, 64].map(|others| passes("id=aaaaaaaaaaaaaaaa \n".repeat(others) + &padded)),
        [true, false]
    );
    let escaped = |layers| {
        successors(Some(padded.clone()), |text| Some(json!(text).to_string()))
            .nth(layers)
            .unwrap()
    };
    assert_eq!([3, 4].map(escaped).map(passes), [true, false]);
}

/// Calls go on while their counts cannot be written.
fn backlog(trial: &Trial) {
    let sandbox = trial.sandbox();
    let mut client = Client::spawn(&mut capped(
        &sandbox,
        FLAT_MIB,
        &doors::wrap(&sandbox, "small"),
    ));
    sandbox.run(&["list"]).ok();
    let _holder = locked_ledger(&sandbox);
    (1..=2 * 16_384 + 1).for_each(|call| {
        assert_eq!(
            client.call("fetch", json!({})).text,
            doors::served(call, "small")
        )
    });
}

/// A refusal that would be retried comes whole, when it is too large to be held and read.
fn large_event(trial: &Trial) {
    let (sandbox, provider) = (trial.sandbox(), Provider::start());
    let gateway = capped_gateway(&sandbox, &provider, 1024);
    let refusal = Outcome::refusal().document(Api::Chat).to_string();
    let body = [
        "{",
        &" ".repeat(128 * MIB + 1 - refusal.len()),
        &refusal[1..],
    ]
    .concat();
    provider.next(
        Reply::new(200)
            .header("content-type", "application/json")
            .then(body.clone()),
    );
    assert!(
        Answered::to(
            gateway
                .client
                .turn(&one_result(Api::Chat, false, 0, "text"))
        )
        .body
            == body
    );
    assert_eq!(provider.take().len(), 1);
}

fn wrapping(sandbox: &Sandbox, server: &Provider) -> Client {
    Client::spawn(&mut capped(
        sandbox,
        FLAT_MIB,
        &[
            "wrap",
            "--budget",
            "1KiB",
            "--url",
            &format!("{}/mcp", server.url),
        ],
    ))
}

fn response(id: u64, result: Value) -> Reply {
    Reply::json(200, &json!({"jsonrpc": "2.0", "id": id, "result": result}))
}

/// Whether a call is served when these replies come before the one that has its result.
fn is_served(trial: &Trial, first: impl IntoIterator<Item = Reply>, last: Reply) -> bool {
    let (sandbox, server) = (trial.sandbox(), Provider::start());
    first
        .into_iter()
        .chain([last])
        .for_each(|reply| server.next(reply));
    wrapping(&sandbox, &server).request("tools/call", json!({"name": "fetch"}))["error"].is_null()
}

fn redirects(trial: &Trial) {
    let redirect = |_| Reply::new(307).header("location", "/mcp/");
    let served = |count| {
        is_served(
            trial,
            (0..count).map(redirect),
            response(1, json!({"content": []})),
        )
    };
    assert_eq!([5, 6].map(served), [true, false]);
}

fn reopening(trial: &Trial) {
    let served = |failures| {
        let broken = Reply::stream().then("id: 1\nretry: 1\ndata:\n\n");
        let rest = format!(
            "data: {}\n\n",
            json!({"jsonrpc": "2.0", "id": 1, "result": {"content": []}})
        );
        is_served(
            trial,
            [broken]
                .into_iter()
                .chain((0..failures).map(|_| Reply::new(500))),
            Reply::stream().then(rest),
        )
    };
    assert_eq!([2, 3].map(served), [true, false]);
}

fn task_results(trial: &Trial) {
    let (sandbox, server) = (trial.sandbox(), Provider::start());
    let (mut client, mut requests) = (wrapping(&sandbox, &server), 1..);
    let mut id_of = |task: usize| {
        server.next(response(
            requests.next().unwrap(),
            json!({"content": [{"type": "text", "text": "x".repeat(2000)}]}),
        ));
        let answer = client.request("tasks/result", json!({"taskId": task.to_string()}));
        id_in(answer["result"]["content"][0]["text"].as_str().unwrap()).to_owned()
    };
    let ids = Vec::from_iter((0..65).map(&mut id_of));
    assert!(id_of(1) == ids[1] && id_of(0) != ids[0]);
}

fn marked_header(trial: &Trial) {
    let is_sent = |depth: usize| {
        let (sandbox, server) = (trial.sandbox(), Provider::start());
        let leaf = (
            json!({"type": "string", "x-mcp-header": "Deep"}),
            json!("value"),
        );
        let (schema, arguments) = (0..depth).fold(leaf, |(schema, value), _| {
            (
                json!({"type": "object", "properties": {"a": schema}}),
                json!({"a": value}),
            )
        });
        server.next(response(
            1,
            json!({"tools": [{"name": "fetch", "inputSchema": schema}]}),
        ));
        server.next(response(2, json!({"content": []})));
        let (mut client, meta) = (
            wrapping(&sandbox, &server),
            json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28"}),
        );
        client.request("tools/list", json!({"_meta": meta}));
        client.request(
            "tools/call",
            json!({"name": "fetch", "arguments": arguments, "_meta": meta}),
        );
        server
            .take()
            .pop()
            .unwrap()
            .headers
            .contains_key("mcp-param-deep")
    };
    assert_eq!([32, 33].map(is_sent), [true, false]);
}

fn workspace(trial: &Trial, files: &[(&str, String)], arguments: &[&str]) -> String {
    let sandbox = trial.sandbox();
    files
        .iter()
        .for_each(|(name, text)| drop(sandbox.write(format!("project/{name}"), text)));
    run_capped(&sandbox, 512, &[&["workspace"], arguments, &MOUNT].concat())
        .ok()
        .stdout
}

fn stored_page(trial: &Trial) {
    let read = |bytes| {
        workspace(
            trial,
            &[("f", "x".repeat(bytes))],
            &["read", "m/f", "--offset", "1"],
        )
    };
    assert_eq!(
        [256 << 10, (256 << 10) + 1].map(|bytes| read(bytes).contains("stored=page")),
        [false, true]
    );
}

fn hit(trial: &Trial) {
    let is_whole = |bytes| {
        workspace(trial, &[("f", "x".repeat(bytes))], &["search", "x", "m"])
            .contains(&"x".repeat(bytes))
    };
    assert_eq!([400, 401].map(is_whole), [true, false]);
}

/// The rule that ends at the limit holds, and the one after it does not.
fn rules(trial: &Trial) {
    let rules = format!("#{}\na\nb\n", "x".repeat(100 * MIB - 4));
    let files = [
        (".gitignore", rules),
        (".git/HEAD", String::new()),
        ("a", "needle a".into()),
        ("b", "needle b".into()),
    ];
    let found = workspace(trial, &files, &["search", "needle", "m"]);
    assert!(
        !found.contains("needle a") && found.contains("needle b"),
        "{found}"
    );
}
