//! Who may use the gateway, and where their requests go.

use reqwest::Method;
use toolspool_testkit::provider::{Answered, Api, Gateway, Outcome, Provider};
use toolspool_testkit::sandbox;

use crate::{Rig, one_result};

#[test]
fn a_web_page_is_turned_away() {
    let (rig, conversation) = (Rig::start(&[]), one_result(Api::Chat, false, "text"));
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
        assert_eq!(
            Answered::to(rig.gateway.client.turn(&conversation).header(name, value)).status,
            status,
            "{value}"
        );
        assert_eq!(rig.provider.take().len(), usize::from(status == 200));
    }
}

#[test]
fn a_token_is_asked_for_and_goes_no_further() {
    let (rig, conversation) = (
        Rig::start(&["--token", "open-sesame"]),
        one_result(Api::Chat, false, "text"),
    );
    let with = |token| {
        rig.gateway
            .client
            .turn(&conversation)
            .header("x-toolspool-token", token)
            .header("host", "gateway.test")
    };
    assert_eq!(
        [
            rig.send(&conversation).status,
            Answered::to(with("open")).status
        ],
        [401, 401]
    );
    assert_eq!(
        Answered::to(with("open-sesame")).outcome(&conversation),
        Outcome::clean()
    );
    assert!(!rig.only_request().headers.contains_key("x-toolspool-token"));
    let status = |path| Answered::to(rig.gateway.client.request(Method::GET, path)).status;
    assert_eq!(["/healthz", "/metrics"].map(status), [200, 401]);
    rig.sandbox
        .run(&[
            "gateway",
            "--listen",
            "0.0.0.0:0",
            "--upstream",
            &rig.provider.url,
        ])
        .fails_with("needs a token");
}

#[test]
fn each_api_has_its_own_upstream_and_a_shared_path_has_none() {
    let (sandbox, providers) = (sandbox!(), Api::ALL.map(|_| Provider::start()));
    let names = ["anthropic", "chat", "responses", "gemini"]
        .iter()
        .zip(&providers);
    let table =
        String::from_iter(names.map(|(name, provider)| format!("{name} = '{}'\n", provider.url)));
    sandbox.write(
        "settings.toml",
        format!("[gateway]\nlisten = 0\n[gateway.upstreams]\n{table}"),
    );
    let gateway = Gateway::spawn(&mut sandbox.command(&["gateway", "--config", "settings.toml"]));
    assert_eq!(
        Answered::to(gateway.client.request(Method::GET, "/v1/models")).status,
        404
    );
    for (api, provider) in Api::ALL.into_iter().zip(&providers) {
        gateway.client.ask(&one_result(api, false, "text"));
        assert_eq!(provider.take().len(), 1);
    }
}

#[test]
fn a_websocket_upgrade_gets_426() {
    let rig = Rig::start(&[]);
    let request = rig
        .gateway
        .client
        .request(Method::GET, "/v1/responses")
        .header("connection", "upgrade");
    assert_eq!(
        Answered::to(request.header("upgrade", "WebSocket")).status,
        426
    );
    assert!(rig.provider.take().is_empty());
}

#[test]
fn a_wrong_setting_is_named() {
    let (sandbox, provider) = (sandbox!(), Provider::start());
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
        sandbox
            .run(&[
                "gateway",
                "--config",
                "settings.toml",
                "--upstream",
                &provider.url,
            ])
            .fails_with(words);
    }
}
