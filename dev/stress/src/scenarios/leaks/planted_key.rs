//! Plants a made-up API key wherever a real one would be, and then looks for it in everything that toolspool wrote.

use std::fs::{self, File};
use std::path::PathBuf;

use reqwest::Method;
use serde_json::json;
use toolspool_testkit::provider::{Answered, Api, Gateway, POISON, Provider, Reply, build_log};
use toolspool_testkit::{Client, Ran, Sandbox};

use super::paths_below;
use crate::check::Options;
use crate::doors::{FrontDoor, call_all};
use crate::rpc;
use crate::turns::{GATEWAY_ARGUMENTS, one_result};

const KEY_VARIABLES: [&str; 3] = ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"];

const KEY_HEADERS: [&str; 6] = [
    "authorization",
    "x-api-key",
    "x-goog-api-key",
    "api-key",
    "cookie",
    "x-toolspool-token",
];

pub fn check(options: &Options) -> String {
    let sandbox = options.sandbox();
    let provider = Provider::start();
    let key = format!("sk-planted-{:032x}", options.random().u128(..));

    let mut outputs = use_doors(&sandbox, &key);
    let gateway = KeyedGateway::start(&sandbox, &provider, &key);
    outputs.extend(use_gateway(&gateway, &provider));
    let mut wrapper = start_wrapper(&sandbox, &provider, &key);
    outputs.extend(use_wrapper(&mut wrapper, &provider, &key));
    outputs.extend(collect_gateway_log(&gateway, &provider));
    outputs.extend(use_reporting_commands(&sandbox, &key));

    for output in &outputs {
        assert!(!output.contains(&key), "the key is in: {output}");
    }

    let mut files = paths_below(sandbox.root());
    files.push(sandbox.root().to_owned());
    // Finding a withheld result shows that the search can see into the store.
    assert!(!files_containing(&files, POISON).is_empty());
    let leaks = files_containing(&files, &key);
    assert!(leaks.is_empty(), "the key is in {leaks:?}");

    format!(
        "in none of {} files and {} answers, logs and metrics",
        files.len(),
        outputs.len()
    )
}

fn files_containing<'a>(files: &'a [PathBuf], text: &str) -> Vec<&'a PathBuf> {
    let mut found = Vec::new();
    for path in files {
        if let Ok(bytes) = fs::read(path)
            && memchr::memmem::find(&bytes, text.as_bytes()).is_some()
        {
            found.push(path);
        }
    }
    found
}

/// Calls every door with the key in its environment, and passes the key in a command's environment too.
fn use_doors(sandbox: &Sandbox, key: &str) -> Vec<String> {
    let variables = KEY_VARIABLES.map(|name| format!("{name}={key}"));
    let launcher: Vec<&str> = variables.iter().map(String::as_str).collect();

    let mut calls = Vec::new();
    for (number, door) in (1..).zip(FrontDoor::ALL) {
        calls.push(door.prepare(sandbox, &launcher, number));
    }
    let mut outputs = Vec::new();
    for answer in call_all(calls) {
        assert!(answer.is_success(), "{answer:?}");
        outputs.push(answer.output);
    }

    let arguments = json!({"command": "test $KEY", "env": {"KEY": key}});
    let result = sandbox.mcp(&[]).call("run_command", arguments);
    outputs.push(result.whole.to_string());
    outputs
}

/// A gateway that logs everything, and whose client puts the key in every header that might carry one.
struct KeyedGateway<'a> {
    gateway: Gateway,
    key: &'a str,
}

impl<'a> KeyedGateway<'a> {
    fn start(sandbox: &Sandbox, provider: &Provider, key: &'a str) -> Self {
        let mut command = sandbox.command(&GATEWAY_ARGUMENTS);
        command.arg(&provider.url);
        command.env("TOOLSPOOL_TOKEN", key).env("RUST_LOG", "trace");
        Self {
            gateway: Gateway::spawn(&mut command),
            key,
        }
    }

    fn send(&self, method: Method, path: &str, body: String) -> Answered {
        let mut request = self.gateway.client.request(method, path).body(body);
        for name in KEY_HEADERS {
            request = request.header(name, self.key);
        }
        Answered::to(request)
    }

    /// Sends a POST request that has the key in its query as well.
    fn post(&self, path: &str, body: String) -> Answered {
        let separator = if path.contains('?') { '&' } else { '?' };
        let path = format!("{path}{separator}key={}", self.key);
        self.send(Method::POST, &path, body)
    }
}

/// Sends refused and oversized results through every API, and then requests that fail.
fn use_gateway(gateway: &KeyedGateway, provider: &Provider) -> Vec<String> {
    let mut outputs = Vec::new();
    for (index, (api, streamed)) in (0..).zip(Api::every_way()) {
        for text in [POISON, &build_log(index, 80_000)] {
            let number = index + text.len() as u64;
            let conversation = one_result(api, streamed, number, text);
            let answer = gateway.post(conversation.path(), conversation.body());
            outputs.push(format!("{answer:?}"));
        }
    }
    for seen in provider.take() {
        assert!(
            seen.headers["x-api-key"] == gateway.key,
            "the key did not reach the provider"
        );
    }

    // Providers quote a wrong key in their error. The gateway passes that on, but must not log or store it.
    let message = format!("Incorrect API key: {}", gateway.key);
    provider.next(Reply::json(401, &json!({"error": {"message": message}})));
    let conversation = one_result(Api::Chat, false, 1000, "text");
    let rejected = gateway.post(conversation.path(), conversation.body());
    assert_eq!(rejected.status, 401);

    let malformed = gateway.post("/v1/messages/%2e%2e%2f", "not JSON".into());
    outputs.push(format!("{malformed:?}"));
    outputs
}

/// Starts a wrapper with the key in its URL and in a header. Its log goes to a file in the sandbox.
fn start_wrapper(sandbox: &Sandbox, server: &Provider, key: &str) -> Client {
    let url = format!("{}/mcp?key={key}", server.url);
    let log = File::create(sandbox.root().join("log")).unwrap();
    let mut wrap = sandbox.command(&["wrap", "--url", &url, "--header-env", "Authorization=KEY"]);
    Client::spawn(wrap.env("KEY", key).stderr(log))
}

/// Makes two calls with the key in their arguments. The first gets a large result, and the second a server error.
fn use_wrapper(wrapper: &mut Client, server: &Provider, key: &str) -> Vec<String> {
    let result = json!({"content": [{"type": "text", "text": build_log(0, 80_000)}]});
    let response = json!({"jsonrpc": "2.0", "id": 1, "result": result});
    server.next(Reply::json(200, &response));
    server.next(Reply::new(500));

    let mut outputs = Vec::new();
    for id in [1, 2] {
        rpc::send_all(wrapper, &[rpc::tool_call(id, "fetch", json!({"key": key}))]);
        outputs.push(rpc::next_response(wrapper).unwrap().to_string());
    }
    outputs
}

/// Makes one last request, whose response the upstream breaks off. This returns the answer, the gateway's log up to the
/// line that names that request's path, and the gateway's metrics.
fn collect_gateway_log(gateway: &KeyedGateway, provider: &Provider) -> [String; 3] {
    provider.next(Reply::stream().header("content-length", 1000));
    let body = one_result(Api::Chat, false, 1001, "text").body();
    let answer = gateway.post("/v1/last/chat/completions", body);

    let log = gateway.gateway.log_until("/v1/last");
    let metrics = gateway.send(Method::GET, "/metrics", String::new());
    [format!("{answer:?}"), log, metrics.text().to_owned()]
}

fn use_reporting_commands(sandbox: &Sandbox, key: &str) -> Vec<String> {
    let commands: [&[&str]; 5] = [
        &["report"],
        &["stats", "--json"],
        &["list"],
        &["guard", "log", "--json"],
        &["gateway", "--help"],
    ];

    let mut outputs = Vec::new();
    for arguments in commands {
        let ran = Ran::of(sandbox.command(arguments).env("TOOLSPOOL_TOKEN", key)).ok();
        outputs.push(ran.stdout + &ran.stderr);
    }
    outputs
}
