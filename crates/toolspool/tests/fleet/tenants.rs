//! Tokens, tenants, and reading through the gateway.

use std::sync::mpsc::channel;

use serde_json::{Value, json};
use toolspool_testkit::Ran;
use toolspool_testkit::provider::{
    Answered, Api, Caller, Conversation, Outcome, POISON, Reply, build_log, id_in,
};
use toolspool_testkit::relay::{Link, Relay};
use toolspool_testkit::wait::MAX_WAIT;

use crate::{Rig, is_stub, opening, with_result};

const TENANTS: &[&str] = &["--tenants", "acme=acme-old,acme=acme-new,beta=beta-token"];

const TOKEN_HEADER: &str = "x-toolspool-token";

/// Takes a turn with a token, and returns the results as the provider last received them.
fn send_as(rig: &Rig, client: &Caller, token: &str, conversation: &Conversation) -> Vec<String> {
    let request = client.turn(conversation).header(TOKEN_HEADER, token);
    Answered::to(request).outcome(conversation);
    rig.received()
}

/// Sends one MCP request to a gateway. `credential` is a header's name and value.
fn mcp(client: &Caller, credential: (&str, &str), method: &str, params: Value) -> Answered {
    let (name, value) = credential;
    let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
    let request = client
        .post("/mcp", body.to_string())
        .header("accept", "application/json, text/event-stream")
        .header("host", "gateway.test")
        .header(name, value);
    Answered::to(request)
}

/// Returns the `result` of a JSON-RPC response.
fn result_of(answer: &Answered) -> Value {
    let Ok(mut response) = serde_json::from_str::<Value>(answer.text()) else {
        panic!("{answer:?}")
    };
    response["result"].take()
}

fn call_read_result(client: &Caller, token: &str, arguments: Value) -> Answered {
    let call = json!({"name": "read_result", "arguments": arguments});
    mcp(client, (TOKEN_HEADER, token), "tools/call", call)
}

/// Returns the text that `read_result` answers with.
fn read(client: &Caller, token: &str, arguments: Value) -> String {
    let result = result_of(&call_read_result(client, token, arguments));
    result["content"][0]["text"].as_str().unwrap().to_owned()
}

#[test]
#[ignore = "needs .ci/services"]
fn one_tenant_cannot_read_list_or_affect_another() {
    let rig = Rig::s3();
    let first = rig.gateway(TENANTS);
    let second = rig.gateway(TENANTS);
    let log = build_log(1, 100_000);
    let conversation = opening("go").round(&[("call_aB3dE5fG7hI9", &log)]);
    let view = send_as(&rig, &first.client, "acme-old", &conversation).remove(0);
    let id = id_in(&view);

    // The provider refuses the very same batch for beta, and that changes nothing for acme.
    rig.provider.forget_prefixes();
    rig.provider
        .next(Reply::of(Api::Anthropic, false, &Outcome::refusal()));
    let stub = send_as(&rig, &second.client, "beta-token", &conversation).remove(0);
    assert!(is_stub(&stub));
    assert_ne!(id_in(&stub), id);
    let gateway_log = second.log_until("withheld a result");
    assert!(gateway_log.contains("tenant=beta"));
    rig.provider.forget_prefixes();
    let sent_again = send_as(&rig, &second.client, "acme-new", &conversation);
    assert_eq!(sent_again, [view.as_str()]);

    // Only acme's tokens read acme's result.
    let search = json!({"id": id, "pattern": "E0308"});
    assert!(read(&second.client, "acme-new", search).contains("mismatched types"));
    assert!(read(&second.client, "beta-token", json!({"id": id})).contains("unknown id"));
    assert!(!read(&second.client, "beta-token", json!({})).contains(id));

    // An operator's commands see one tenant at a time.
    let run_as = |tenant, arguments: &[&str]| rig.run(&[arguments, &["--tenant", tenant]].concat());
    run_as("beta", &["read", id]).fails_with("unknown id");
    assert!(!run_as("beta", &["list"]).ok().stdout.contains(id));
    for (tenant, batches) in [("acme", 1), ("beta", 1), ("default", 0)] {
        assert_eq!(rig.guard_log(&["--tenant", tenant]).len(), batches);
    }
    let purged = run_as("beta", &["purge", "--all", "--json"]).ok().json();
    assert_eq!(purged["results"], 1);
    assert!(run_as("acme", &["read", id, "--raw"]).ok().stdout == log);
}

#[test]
#[ignore = "needs .ci/services"]
fn one_tenants_stalled_reads_do_not_stop_anothers_turns() {
    /// A gateway has fewer threads than this.
    const READS: usize = 540;

    let mut rig = Rig::s3();
    let s3 = Relay::to(rig.services().s3_port);
    rig.set("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{}", s3.port));
    let gateway = rig.gateway(TENANTS);
    let client = &gateway.client;

    let refused = opening("other").round(&[("call_1", POISON)]);
    let stub = send_as(&rig, client, "acme-old", &refused).remove(0);
    let arguments = json!({"id": id_in(&stub)});
    let conversation = with_result("fine");
    send_as(&rig, client, "beta-token", &conversation);

    s3.set(Link::Silent);
    let (sender, statuses) = channel();
    std::thread::scope(|scope| {
        for _ in 0..READS {
            scope.spawn(|| {
                let answer = call_read_result(client, "acme-old", arguments.clone());
                sender.send(answer.status).unwrap();
            });
        }
        assert_eq!(statuses.recv_timeout(MAX_WAIT), Ok(503));
        assert_eq!(send_as(&rig, client, "beta-token", &conversation), ["fine"]);
        s3.set(Link::Up);
    });
    assert!(read(client, "acme-old", arguments).ends_with(POISON));
}

#[test]
#[ignore = "needs .ci/services"]
fn agents_elsewhere_read_through_any_replica() {
    let rig = Rig::s3();
    let settings = "[gateway.tenants]\nacme = ['old', 'new']\nbeta = 'other'";
    rig.sandbox.write(".config/toolspool/config.toml", settings);
    let first = rig.gateway(&[]);
    let second = rig.gateway(&["--token", "default's"]);
    let stub = send_as(&rig, &first.client, "old", &with_result(POISON)).remove(0);

    // The handshake starts no session, so another replica can take the next request.
    let bearer = ("authorization", "Bearer new");
    let hello = json!({
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "t", "version": "1"},
    });
    let welcome = mcp(&first.client, bearer, "initialize", hello);
    assert_eq!(result_of(&welcome)["serverInfo"]["name"], "toolspool");
    assert_eq!(welcome.header("mcp-session-id"), None);

    let listing = result_of(&mcp(&second.client, bearer, "tools/list", json!({})));
    let tools = listing["tools"].as_array().unwrap();
    assert_eq!(tools.len(), 1);
    assert_eq!(tools[0]["name"], "read_result");

    let arguments = json!({"id": id_in(&stub)});
    assert!(read(&second.client, "new", arguments.clone()).ends_with(POISON));
    assert!(read(&second.client, "default's", arguments).contains("unknown id"));

    let wrong_bearer = ("authorization", "Bearer wrong");
    let rejected = mcp(&second.client, wrong_bearer, "tools/list", json!({}));
    assert_eq!(rejected.status, 401);

    // On a model API's path, `Authorization` is for the provider and does not name a tenant.
    let turn = first.client.turn(&opening("go")).bearer_auth("new");
    assert_eq!(Answered::to(turn).status, 401);
    assert!(rig.provider.take().is_empty());
    assert_eq!(
        second.log_until("needs its token").lines().count(),
        1,
        "only the gateway's own words are logged"
    );

    Ran::of(&mut rig.gateway_command(&["--token", "old"])).fails_with("given twice");
}

#[test]
#[ignore = "needs .ci/services"]
fn no_note_names_a_path_even_on_the_same_machine() {
    let rig = Rig::files();
    rig.run(&["mcp"])
        .fails_with("stay on their own machine")
        .fails_with("mcp --tools read");

    let gateway = rig.gateway(&[]);
    let long_text = "line\n".repeat(50_000);
    for (name, text) in [("stub", POISON), ("view", &long_text)] {
        let without_tools = opening(name)
            .with("tools", json!([]))
            .round(&[("call_1", text)]);
        let sent = rig.send(&gateway.client, &without_tools).remove(0);
        assert!(sent.contains("operator"), "{sent}");
        assert!(!sent.contains('/'), "{sent}");
    }
}
