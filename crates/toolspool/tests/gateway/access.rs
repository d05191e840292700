//! Who may use the gateway, and where their requests go.

use reqwest::Method;
use toolspool_testkit::provider::{Answered, Api, Gateway, Outcome, Provider};
use toolspool_testkit::sandbox;

use crate::{Rig, one_result};

#[test]
fn a_web_page_is_turned_away() {
    let rig = Rig::start(&[]);
    let conversation = one_result(Api::Chat, false, "text");
    for (name, value, status) in [
        ("origin", "https://page.test", 403),
        ("origin", "null", 403),
        ("sec-fetch-site", "cross-site", 403),
        ("host", "rebound.test:8787", 403),
        ("host", "localhost.page.test", 403),
        ("host", "LOCALHOST:8787", 200),
        ("host", "[::1]:8787", 200),
        ("sec-fetch-mode", "cors", 200),
    ] {
        let answer = Answered::to(rig.turn(&conversation).header(name, value));
        assert_eq!(answer.status, status, "{value}");
        let forwarded = if status == 200 { 1 } else { 0 };
        assert_eq!(rig.provider.take().len(), forwarded);
    }
}

#[test]
fn a_token_is_asked_for_and_goes_no_further() {
    let rig = Rig::start(&["--token", "open-sesame"]);
    let conversation = one_result(Api::Chat, false, "text");
    let send_with = |token| {
        let request = rig.turn(&conversation).header("x-toolspool-token", token);
        Answered::to(request.header("host", "gateway.test"))
    };
    assert_eq!(rig.send(&conversation).status, 401);
    assert_eq!(send_with("open").status, 401);

    let answer = send_with("open-sesame");
    assert_eq!(answer.outcome(&conversation), Outcome::clean());
    assert!(!rig.only_request().headers.contains_key("x-toolspool-token"));

    assert_eq!(rig.get("/healthz").status, 200);
    assert_eq!(rig.get("/metrics").status, 401);

    let url = &rig.provider.url;
    let without_token = ["gateway", "--listen", "0.0.0.0:0", "--upstream", url];
    rig.sandbox.run(&without_token).fails_with("needs a token");
}

#[test]
fn each_api_has_its_own_upstream_and_a_shared_path_has_none() {
    let sandbox = sandbox!();
    let providers = Api::ALL.map(|_| Provider::start());
    let names = ["anthropic", "chat", "responses", "gemini", "interactions"];
    let mut settings = String::from("[gateway]\nlisten = 0\n[gateway.upstreams]\n");
    for (name, provider) in names.iter().zip(&providers) {
        settings += &format!("{name} = '{}'\n", provider.url);
    }
    sandbox.write("settings.toml", settings);
    let gateway = Gateway::spawn(&mut sandbox.command(&["gateway", "--config", "settings.toml"]));

    let models = Answered::to(gateway.client.request(Method::GET, "/v1/models"));
    assert_eq!(models.status, 404);
    for (api, provider) in Api::ALL.into_iter().zip(&providers) {
        gateway.client.ask(&one_result(api, false, "text"));
        assert_eq!(provider.take().len(), 1);
    }
}

#[test]
fn a_websocket_upgrade_gets_426() {
    let rig = Rig::start(&[]);
    let request = rig.gateway.client.request(Method::GET, "/v1/responses");
    let upgrade = request
        .header("connection", "upgrade")
        .header("upgrade", "WebSocket");
    assert_eq!(Answered::to(upgrade).status, 426);
    assert!(rig.provider.take().is_empty());
}

#[test]
fn a_wrong_setting_is_named() {
    let sandbox = sandbox!();
    let provider = Provider::start();
    let url = &provider.url;
    let arguments = ["gateway", "--config", "settings.toml", "--upstream", url];
    for (line, words) in [
        ("hodl = 'whole'", "hodl"),
        (
            "upstreams = { openai = 'http://127.0.0.1:1' }",
            "unknown API \"openai\"",
        ),
        ("batch_budget = 10", "the least is 1 KiB"),
        ("upstream = 'localhost'", "http://"),
    ] {
        sandbox.write("settings.toml", format!("[gateway]\n{line}"));
        sandbox.run(&arguments).fails_with(words);
    }
}
