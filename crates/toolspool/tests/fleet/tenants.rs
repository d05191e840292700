//! Tokens, tenants, and reading through the gateway.

use serde_json::{Value, json};
use toolspool_testkit::provider::{
    Answered, Api, Caller, Conversation, Outcome, POISON, Reply, build_log, id_in,
};
use toolspool_testkit::relay::{Link, Relay};

use crate::{Rig, is_stub, opening};

const TENANTS: &[&str] = &["--tenants", "acme=acme-old,acme=acme-new,beta=beta-token"];

fn turn(rig: &Rig, client: &Caller, token: &str, conversation: &Conversation) -> Vec<String> {
    Answered::to(client.turn(conversation).header("x-toolspool-token", token))
        .outcome(conversation);
    rig.received()
}

fn mcp(client: &Caller, (header, value): (&str, &str), method: &str, params: Value) -> Answered {
    let body = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string();
    let request = client
        .post("/mcp", body)
        .header("accept", "application/json, text/event-stream");
    Answered::to(request.header("host", "gateway.test").header(header, value))
}

fn result(answer: &Answered) -> Value {
    serde_json::from_str::<Value>(answer.text()).unwrap_or_else(|_| panic!("{answer:?}"))["result"]
        .take()
}

fn read(client: &Caller, token: &str, arguments: Value) -> String {
    let call = json!({"name": "read_result", "arguments": arguments});
    result(&mcp(
        client,
        ("x-toolspool-token", token),
        "tools/call",
        call,
    ))["content"][0]["text"]
        .as_str()
        .unwrap()
        .into()
}

#[test]
#[ignore = "needs .ci/services"]
fn one_tenant_cannot_read_list_or_affect_another() {
    let rig = Rig::s3();
    let (first, second) = (rig.gateway(TENANTS), rig.gateway(TENANTS));
    let (log, same_for_both) = (build_log(1, 100_000), |text| {
        opening("go").round(&[("call_aB3dE5fG7hI9", text)])
    });
    let view = turn(&rig, &first.client, "acme-old", &same_for_both(&log)).remove(0);
    let id = id_in(&view);

    // The other tenant's refusal of the very same batch changes nothing for the first.
    rig.provider.forget_prefixes();
    rig.provider
        .next(Reply::of(Api::Anthropic, false, &Outcome::refusal()));
    let stub = turn(&rig, &second.client, "beta-token", &same_for_both(&log)).remove(0);
    assert!(is_stub(&stub) && id_in(&stub) != id);
    assert!(
        second
            .log_until("withheld a result")
            .contains("tenant=beta")
    );
    rig.provider.forget_prefixes();
    assert_eq!(
        turn(&rig, &second.client, "acme-new", &same_for_both(&log)),
        [view.as_str()]
    );

    assert!(
        read(
            &second.client,
            "acme-new",
            json!({"id": id, "pattern": "E0308"})
        )
        .contains("mismatched types")
    );
    assert!(read(&second.client, "beta-token", json!({"id": id})).contains("unknown id"));
    assert!(!read(&second.client, "beta-token", json!({})).contains(id));
    rig.run(&["read", id, "--tenant", "beta"])
        .fails_with("unknown id");
    assert!(
        !rig.run(&["list", "--tenant", "beta"])
            .ok()
            .stdout
            .contains(id)
    );
    assert_eq!(
        ["acme", "beta", "default"].map(|tenant| rig.log(&["--tenant", tenant]).len()),
        [1, 1, 0]
    );
    assert_eq!(
        rig.run(&["purge", "--all", "--json", "--tenant", "beta"])
            .ok()
            .json()["results"],
        1
    );
    assert!(
        rig.run(&["read", id, "--raw", "--tenant", "acme"])
            .ok()
            .stdout
            == log
    );
}

#[test]
#[ignore = "needs .ci/services"]
fn one_tenants_stalled_reads_do_not_stop_anothers_turns() {
    /// More than a gateway has threads.
    const READS: usize = 540;
    let mut rig = Rig::s3();
    let s3 = Relay::to(rig.services().s3_port);
    rig.set("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{}", s3.port));
    let (gateway, conversation) = (
        rig.gateway(TENANTS),
        opening("go").round(&[("call_1", "fine")]),
    );
    let stub = turn(
        &rig,
        &gateway.client,
        "acme-old",
        &opening("other").round(&[("call_1", POISON)]),
    )
    .remove(0);
    turn(&rig, &gateway.client, "beta-token", &conversation);

    s3.set(Link::Silent);
    let call = json!({"name": "read_result", "arguments": {"id": id_in(&stub)}});
    let (client, (tell, statuses)) = (&gateway.client, std::sync::mpsc::channel());
    std::thread::scope(|scope| {
        for _ in 0..READS {
            scope.spawn(|| {
                tell.send(
                    mcp(
                        client,
                        ("x-toolspool-token", "acme-old"),
                        "tools/call",
                        call.clone(),
                    )
                    .status,
                )
            });
        }
        assert_eq!(statuses.recv(), Ok(503));
        assert_eq!(turn(&rig, client, "beta-token", &conversation), ["fine"]);
        s3.set(Link::Up);
    });
    assert!(read(client, "acme-old", json!({"id": id_in(&stub)})).ends_with(POISON));
}

#[test]
#[ignore = "needs .ci/services"]
fn agents_elsewhere_read_through_any_replica() {
    let rig = Rig::s3();
    rig.sandbox.write(
        ".config/toolspool/config.toml",
        "[gateway.tenants]\nacme = ['old', 'new']\nbeta = 'other'",
    );
    let (first, second) = (rig.gateway(&[]), rig.gateway(&["--token", "default's"]));
    let stub = turn(
        &rig,
        &first.client,
        "old",
        &opening("go").round(&[("call_1", POISON)]),
    )
    .remove(0);
    let bearer = ("authorization", "Bearer new");
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
    let welcome = mcp(&first.client, bearer, "initialize", hello);
    assert!(
        result(&welcome)["serverInfo"]["name"] == "toolspool"
            && welcome.header("mcp-session-id").is_none()
    );
    let tools = &result(&mcp(&second.client, bearer, "tools/list", json!({})))["tools"];
    assert_eq!(
        (tools.as_array().unwrap().len(), &tools[0]["name"]),
        (1, &json!("read_result"))
    );
    assert!(read(&second.client, "new", json!({"id": id_in(&stub)})).ends_with(POISON));
    assert!(read(&second.client, "default's", json!({"id": id_in(&stub)})).contains("unknown id"));
    assert_eq!(
        mcp(
            &second.client,
            ("authorization", "Bearer wrong"),
            "tools/list",
            json!({})
        )
        .status,
        401
    );
    // On a model's path that header is the provider's.
    assert_eq!(
        Answered::to(first.client.turn(&opening("go")).header(bearer.0, bearer.1)).status,
        401
    );
    assert!(rig.provider.take().is_empty());
    assert_eq!(
        second.log_until("needs its token").lines().count(),
        1,
        "only the gateway's own words are logged"
    );
    rig.run(&[
        "gateway",
        "--listen",
        "0",
        "--upstream",
        &rig.provider.url,
        "--token",
        "old",
    ])
    .fails_with("given twice");
}

#[test]
#[ignore = "needs .ci/services"]
fn no_note_names_a_path_even_on_the_same_machine() {
    let rig = Rig::files();
    rig.run(&["mcp"])
        .fails_with("stay on their own machine")
        .fails_with("mcp --tools read");
    let gateway = rig.gateway(&[]);
    let without_tools = |text: &str| {
        opening(&text.len().to_string())
            .with("tools", json!([]))
            .round(&[("call_1", text)])
    };
    for text in [POISON, &"line\n".repeat(50_000)] {
        let sent = rig.sent(&gateway.client, &without_tools(text)).remove(0);
        assert!(sent.contains("operator") && !sent.contains('/'), "{sent}");
    }
}
