//! Checks with a real browser that a web page cannot send a request through the gateway.

use std::process::{Command, Stdio};

use toolspool_testkit::provider::{Api, Gateway, Provider, Reply};
use toolspool_testkit::{Sandbox, process};

use crate::check::Options;
use crate::tree;
use crate::turns::one_result;

/// This page sends a request in every way that a page can, and then fetches `/done` from its own site. `TARGET` stands
/// for a base URL, and `BODY` for a conversation.
const PAGE: &str = r#"<iframe name=sink></iframe>
<form method=post target=sink enctype=text/plain action="TARGET/v1/messages"><input name=a></form>
<script>
const url = "TARGET/v1/messages", body = JSON.stringify(BODY);
const loaded = (tag) => new Promise((done) => {
  document.body.append(Object.assign(document.createElement(tag), {src: "TARGET/v1/models", onload: done, onerror: done}));
});
Promise.allSettled([
  fetch(url, {method: "POST", body, mode: "no-cors", referrerPolicy: "no-referrer"}),
  fetch(url, {method: "POST", body, headers: {"content-type": "application/json"}}),
  fetch("TARGET/v1/models", {mode: "no-cors"}),
  ...["img", "script", "iframe"].map(loaded),
  new Promise((done) => { document.querySelector("iframe").onload = done; document.forms[0].submit(); }),
  new Promise((done) => { new WebSocket(url.replace("http", "ws")).onerror = done; }),
]).then(() => fetch("/done"));
</script>"#;

/// A browser starts slowly on a busy machine, so the page gets this many times the usual timeout.
const PAGE_TIMEOUT_FACTOR: usize = 4;

pub fn check(options: &Options) -> String {
    let sandbox = options.sandbox();
    let provider = Provider::start();
    let gateway = Gateway::start(&sandbox, &provider, &[]);
    let requests_arriving = |profile: &str, target: &str| {
        load_page(&sandbox, profile, target);
        provider.take().len()
    };

    // Aiming the page straight at the provider shows that the browser does send its requests.
    let direct = requests_arriving("bare", &provider.url);
    let through_gateway = requests_arriving("gateway", &gateway.client.url);
    // A name that resolves to loopback is not a secure origin, so the browser sends fewer headers about the request.
    let rebound_url = gateway.client.url.replace("127.0.0.1", "rebound.test");
    let through_rebound_name = requests_arriving("rebound", &rebound_url);

    assert!(direct >= 6, "only {direct} requests arrived directly");
    assert_eq!(through_gateway, 0, "requests through the gateway");
    assert_eq!(through_rebound_name, 0, "requests through a rebound name");
    assert_eq!(sandbox.run(&["verify", "--json"]).json()["results"], 0);
    format!(
        "{direct} requests of a page in Chromium reach a bare server, and none gets through the gateway"
    )
}

/// Opens [`PAGE`] in a new browser profile, and returns when all its requests to `target` have ended.
fn load_page(sandbox: &Sandbox, profile: &str, target: &str) {
    let body = one_result(Api::Anthropic, false, 1, "text").body();
    let page = PAGE.replace("TARGET", target).replace("BODY", &body);
    let site = Provider::start();
    let html = Reply::new(200).header("content-type", "text/html");
    site.next(html.then(page));

    let mut browser = chromium(sandbox, profile).arg(&site.url).spawn().unwrap();
    let has_fetched_done = || site.take().iter().any(|seen| seen.uri == "/done");
    let is_done = (0..PAGE_TIMEOUT_FACTOR).any(|_| tree::eventually(has_fetched_done));
    process::kill(&mut browser);
    assert!(is_done, "the page did not finish");
}

fn chromium(sandbox: &Sandbox, profile: &str) -> Command {
    let mut command = sandbox.program("chromium");
    command.args([
        "--headless",
        "--no-proxy-server",
        "--disable-background-networking",
        "--disable-component-update",
        // No other name resolves, so the browser reaches nothing but this check's own servers.
        "--host-resolver-rules=MAP rebound.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]);
    if rustix::process::geteuid().is_root() {
        command.arg("--no-sandbox");
    }
    command
        .arg("--remote-debugging-port=0")
        .arg(format!("--user-data-dir={profile}"))
        .stderr(Stdio::null());
    command
}
