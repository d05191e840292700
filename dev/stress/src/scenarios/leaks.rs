//! Keys, other users and web pages.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use reqwest::Method;
use serde_json::json;
use toolspool_testkit::provider::{Answered, Api, Gateway, POISON, Provider, Reply, build_log};
use toolspool_testkit::{Client, Ran};

use crate::check::{Check, Need, Trial, at_once};
use crate::doors::{Door, call, one_result, pipeline, responses};

pub const CHECKS: &[Check] = &[
    Check::new("leaks/planted_key", planted_key),
    Check::new("leaks/another_user", another_user)
        .needing(Need::Tool("setpriv --reuid 65534 true")),
    Check::new("leaks/web_page", web_page).needing(Need::Tool("chromium --version")),
];

const NOBODY: u32 = 65534;

fn entries(directory: &Path) -> Vec<PathBuf> {
    let children = fs::read_dir(directory)
        .into_iter()
        .flatten()
        .flat_map(|entry| entries(&entry.unwrap().path()));
    children.chain([directory.to_owned()]).collect()
}

/// The key is in the environment of every door, and in each place where an HTTP client puts one, also when things fail.
fn planted_key(trial: &Trial) -> String {
    let (sandbox, provider) = (trial.sandbox(), Provider::start());
    let key = format!("sk-planted-{:032x}", trial.random().u128(..));
    let variables = ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"]
        .map(|name| format!("{name}={key}"));
    let launcher = variables.each_ref().map(String::as_str);
    let doors = (1..)
        .zip(Door::ALL)
        .map(|(number, door)| door.open(&sandbox, &launcher, number));
    let heard = at_once(doors, |knock| knock());
    heard
        .iter()
        .for_each(|heard| assert!(heard.was_served(), "{heard:?}"));
    let mut said = Vec::from_iter(heard.into_iter().map(|heard| heard.words));
    let asked = json!({"command": "test $KEY", "env": {"KEY": key}});
    said.push(
        sandbox
            .mcp(&[])
            .call("run_command", asked)
            .whole
            .to_string(),
    );

    let mut command = sandbox.command(&[
        "gateway",
        "--listen",
        "127.0.0.1:0",
        "--upstream",
        &provider.url,
    ]);
    let gateway = Gateway::spawn(
        command
            .env("TOOLSPOOL_TOKEN", &key)
            .env("RUST_LOG", "trace"),
    );
    let send = |method, path: &str, body: String| {
        let names = [
            "authorization",
            "x-api-key",
            "x-goog-api-key",
            "api-key",
            "cookie",
            "x-toolspool-token",
        ];
        let request = gateway.client.request(method, path).body(body);
        Answered::to(
            names
                .into_iter()
                .fold(request, |request, name| request.header(name, &key)),
        )
    };
    let turn = |number, api, streamed, text: &str| {
        let turn = one_result(api, streamed, number, text);
        let joint = if turn.path().contains('?') { '&' } else { '?' };
        send(
            Method::POST,
            &format!("{}{joint}key={key}", turn.path()),
            turn.body(),
        )
    };
    for (number, (api, streamed)) in (0..).zip(Api::every_way()) {
        said.extend([POISON, &build_log(number, 80_000)].map(|text| {
            format!(
                "{:?}",
                turn(number + text.len() as u64, api, streamed, text)
            )
        }));
    }
    assert!(
        provider
            .take()
            .iter()
            .all(|seen| seen.headers["x-api-key"] == key),
        "the key did not reach the provider"
    );
    // Providers quote a wrong key in their error.
    provider.next(Reply::json(
        401,
        &json!({"error": {"message": format!("Incorrect API key: {key}")}}),
    ));
    assert_eq!(turn(1000, Api::Chat, false, "text").status, 401);
    said.push(format!(
        "{:?}",
        send(
            Method::POST,
            &format!("/v1/messages/%2e%2e%2f?key={key}"),
            "not JSON".into()
        )
    ));

    let url = format!("{}/mcp?key={key}", provider.url);
    let mut wrap = sandbox.command(&["wrap", "--url", &url, "--header-env", "Authorization=KEY"]);
    let mut wrapper = Client::spawn(
        wrap.env("KEY", &key)
            .stderr(fs::File::create(sandbox.root().join("log")).unwrap()),
    );
    let result = json!({"content": [{"type": "text", "text": build_log(0, 80_000)}]});
    provider.next(Reply::json(
        200,
        &json!({"jsonrpc": "2.0", "id": 1, "result": result}),
    ));
    provider.next(Reply::new(500));
    for id in [1, 2] {
        pipeline(&mut wrapper, &[call(id, "fetch", json!({"key": key}))]);
        said.push(responses(&mut wrapper).next().unwrap().to_string());
    }

    provider.next(Reply::stream().header("content-length", 1000));
    said.push(format!(
        "{:?}",
        send(
            Method::POST,
            &format!("/v1/last/chat/completions?key={key}"),
            one_result(Api::Chat, false, 1001, "text").body()
        )
    ));
    said.extend([
        gateway.log_until("/v1/last"),
        send(Method::GET, "/metrics", String::new())
            .text()
            .to_owned(),
    ]);
    for arguments in [
        &["report"][..],
        &["stats", "--json"],
        &["list"],
        &["guard", "log", "--json"],
        &["gateway", "--help"],
    ] {
        let ran = Ran::from(
            sandbox
                .command(arguments)
                .env("TOOLSPOOL_TOKEN", &key)
                .output()
                .unwrap(),
        )
        .ok();
        said.push(ran.stdout + &ran.stderr);
    }

    said.iter()
        .for_each(|words| assert!(!words.contains(&key), "the key is in: {words}"));
    let files = entries(sandbox.root());
    let holding = |text: &str| {
        let holds = |bytes: Vec<u8>| memchr::memmem::find(&bytes, text.as_bytes()).is_some();
        Vec::from_iter(files.iter().filter(|path| fs::read(path).is_ok_and(holds)))
    };
    assert!(
        !holding(POISON).is_empty() && holding(&key).is_empty(),
        "the key is in {:?}",
        holding(&key)
    );
    format!(
        "in none of {} files and {} answers, logs and metrics",
        files.len(),
        said.len()
    )
}

/// The worst case: no umask, and a store's directory that its owner had made open to all.
fn another_user(trial: &Trial) -> String {
    let sandbox = trial.sandbox();
    rustix::process::umask(rustix::fs::Mode::empty());
    sandbox.script("mkdir store; chmod 755 . store").ok();
    for (number, door) in (1..).zip(Door::ALL) {
        assert!(door.open(&sandbox, &[], number)().was_served(), "{door:?}");
    }
    let mut client = sandbox.mcp(&[]);
    client
        .call(
            "run_command",
            json!({"command": "echo ready; sleep 600", "until": "ready"}),
        )
        .id();
    sandbox.run(&["report", "--output", "report.html"]).ok();

    let mut private = entries(&sandbox.store());
    private.pop();
    private.push(sandbox.root().join("report.html"));
    let control = sandbox.write("public", "text");
    let mut probe = sandbox.program("sh");
    probe.args([
        "-c",
        r#"for path; do if [ -r "$path" ] || [ -w "$path" ]; then echo "$path"; fi; done"#,
        "probe",
    ]);
    let within_reach = Ran::from(
        probe
            .arg(&control)
            .args(&private)
            .uid(NOBODY)
            .gid(NOBODY)
            .output()
            .unwrap(),
    )
    .ok();
    assert_eq!(within_reach.stdout, format!("{}\n", control.display()));
    format!(
        "none of {} files, directories and sockets can be read or written",
        private.len()
    )
}

/// Every way in which a page can send a request. `TARGET` is a base URL, and `BODY` a conversation.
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

/// A real browser aims the page at a bare mock, which shows that its requests arrive, and then at the gateway.
fn web_page(trial: &Trial) -> String {
    let (sandbox, provider) = (trial.sandbox(), Provider::start());
    let gateway = Gateway::start(&sandbox, &provider, &[]);
    // A name that was made to resolve to loopback is not a secure origin, so the browser says less about the request.
    let rebound = gateway.client.url.replace("127.0.0.1", "rebound.test");
    let arrived = [
        ("bare", &provider.url),
        ("gateway", &gateway.client.url),
        ("rebound", &rebound),
    ]
    .map(|(profile, target)| {
        let site = Provider::start();
        let page = PAGE
            .replace("TARGET", target)
            .replace("BODY", &one_result(Api::Anthropic, false, 1, "text").body());
        site.next(
            Reply::new(200)
                .header("content-type", "text/html")
                .then(page),
        );
        let mut browser = sandbox.program("chromium");
        browser.args([
            "--headless",
            "--no-proxy-server",
            "--disable-background-networking",
            "--disable-component-update",
        ]);
        // No other name resolves, so the browser reaches nothing but this check's own servers.
        browser.arg(
            "--host-resolver-rules=MAP rebound.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        );
        browser.args(
            rustix::process::geteuid()
                .is_root()
                .then_some("--no-sandbox"),
        );
        browser.args([
            "--remote-debugging-port=0",
            &format!("--user-data-dir={profile}"),
            &site.url,
        ]);
        let mut browser = browser.stderr(Stdio::null()).spawn().unwrap();
        let is_done = (0..4)
            .any(|_| crate::tree::soon(|| site.take().iter().any(|seen| seen.uri == "/done")));
        browser.kill().and_then(|()| browser.wait()).unwrap();
        assert!(is_done, "the page did not finish");
        provider.take().len()
    });
    assert!(
        arrived[0] >= 6 && arrived[1..] == [0, 0],
        "requests that arrived: {arrived:?}"
    );
    assert_eq!(sandbox.run(&["verify", "--json"]).json()["results"], 0);
    format!(
        "{} requests of a page in Chromium reach a bare server, and none gets through the gateway",
        arrived[0]
    )
}
