//! What the wrapper adds to a tool call. The floor is the same client and server with nothing between them.

use std::collections::HashMap;
use std::env;
use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use serde_json::{Value, json};
use toolspool_testkit::bench::{added, median_of, memory, side_by_side, time};
use toolspool_testkit::{Client, Sandbox, process, sandbox};
use toolspool_view::{Budget, Input, Route, render};

/// With this argument, the benchmark's own binary is the wrapped server.
const SERVE: &str = "--serve";
const SMALL: &str = "a small result";
const SMALL_TARGET: Duration = Duration::from_micros(100);
const LARGE_TARGET: Duration = Duration::from_micros(1500);

fn main() {
    if env::args().any(|argument| argument == SERVE) {
        return serve();
    }
    let sandbox = sandbox!();
    results_that_pass(&sandbox);
    results_that_are_bounded(&sandbox);
    // This wrapper stays alive until the end, so that its exit disturbs no timing.
    let _wrapper = huge_result(&sandbox);
    starting(&sandbox);
    over_http(&sandbox);
}

fn results_that_pass(sandbox: &Sandbox) {
    measure(sandbox, SMALL, &text("ok"), 5000, SMALL_TARGET);
    let what = "20 KB of log, within the budget";
    measure(sandbox, what, &text(&log(20_000)), 1000, SMALL_TARGET);
}

fn results_that_are_bounded(sandbox: &Sandbox) {
    let prose = "It was the best of results, it was the worst. ".repeat(5000);
    let mut both = text(&format!("{:#}", rows(1800)));
    both["structuredContent"] = rows(1800);
    let log = log(230_000);
    for (what, result) in [
        ("230 KB of prose", text(&prose)),
        ("230 KB of JSON, and its structured copy", both),
        ("230 KB of log", text(&log)),
    ] {
        measure(sandbox, what, &result, 200, LARGE_TARGET);
    }

    let bytes = log.into_bytes();
    let route = Route::Operator { id: "id".into() };
    let choose = || render(&Input::whole(&bytes), Budget::default(), &route);
    let choosing = median_of(200, || time(choose));
    println!("  of which choosing the view: {choosing:.2?}");
}

fn huge_result(sandbox: &Sandbox) -> Client {
    let result = text(&log(100_000_000));
    let wrapped = measure(sandbox, "100 MB of log", &result, 3, Duration::from_secs(1));
    let peak = process::peak_bytes(wrapped.server.id());
    memory("  and the wrapper's memory", peak, 256);
    wrapped
}

fn starting(sandbox: &Sandbox) {
    // The client is returned so that its end is not timed.
    let first_result = |connect: fn(&Sandbox) -> Client| {
        let mut client = connect(sandbox);
        call(&mut client, SMALL);
        client
    };
    let wrapped = || time(|| first_result(connect_wrapped));
    let direct = || time(|| first_result(connect_directly));
    let timings = side_by_side(30, wrapped, direct);
    let target = Duration::from_millis(20);
    added("starting, up to the first result", timings, target);
}

/// Prints what the wrapper adds to a call that returns `result`, and returns the wrapper's client.
fn measure(sandbox: &Sandbox, what: &str, result: &Value, runs: usize, target: Duration) -> Client {
    sandbox.write(what, result.to_string());
    let mut wrapped = connect_wrapped(sandbox);
    let mut direct = connect_directly(sandbox);
    let timings = side_by_side(
        runs,
        || call(&mut wrapped, what),
        || call(&mut direct, what),
    );
    added(what, timings, target);
    wrapped
}

fn connect_wrapped(sandbox: &Sandbox) -> Client {
    let server = env::current_exe().unwrap();
    Client::spawn(&mut sandbox.command(&["wrap", "--", server.to_str().unwrap(), SERVE]))
}

fn connect_directly(sandbox: &Sandbox) -> Client {
    let server = env::current_exe().unwrap();
    Client::spawn(sandbox.program(server).arg(SERVE))
}

/// Times one call. The client parses nothing, so the floor is no more than moving the bytes.
fn call(client: &mut Client, tool: &str) -> Duration {
    let request = request(tool);
    time(|| {
        client.write_line(&request);
        let line = client.read_line().unwrap();
        assert!(line.contains("\"result\""));
        line
    })
}

fn request(tool: &str) -> String {
    let params = json!({"name": tool, "arguments": {}});
    json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).to_string()
}

fn text(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}]})
}

fn response(result: &str) -> String {
    format!("{{\"result\":{result},\"jsonrpc\":\"2.0\",\"id\":1}}\n")
}

/// Answers each call with the file that has its tool's name.
fn serve() {
    let mut responses = HashMap::new();
    for line in io::stdin().lines().map_while(Result::ok) {
        let response = responses.entry(line).or_insert_with_key(|line| {
            let request: Value = serde_json::from_str(line).unwrap();
            let tool = request["params"]["name"].as_str().unwrap();
            response(&fs::read_to_string(tool).unwrap())
        });
        io::stdout().write_all(response.as_bytes()).unwrap();
    }
}

/// The floor is a bare socket, so the wrapper's figure includes all the work of an HTTP client.
fn over_http(sandbox: &Sandbox) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for connection in listener.incoming() {
            std::thread::spawn(|| serve_http(connection.unwrap()));
        }
    });

    let url = format!("http://{address}/");
    let mut wrapped = Client::spawn(&mut sandbox.command(&["wrap", "--url", &url]));
    let mut socket = BufReader::new(TcpStream::connect(address).unwrap());
    let post = http_message("POST / HTTP/1.1", &request("t"));
    let mut direct = || {
        socket.get_mut().write_all(post.as_bytes()).unwrap();
        read_http(&mut socket)
    };

    let timings = side_by_side(3000, || call(&mut wrapped, "t"), || time(&mut direct));
    added("a small result over HTTP", timings, SMALL_TARGET);
}

/// Answers each request on a connection with the same small result.
fn serve_http(connection: TcpStream) {
    let body = response(r#"{"content":[{"type":"text","text":"ok"}]}"#);
    let reply = http_message("HTTP/1.1 200 OK", &body);
    let mut connection = BufReader::new(connection);
    while read_http(&mut connection).is_some() {
        connection.get_mut().write_all(reply.as_bytes()).unwrap();
    }
}

fn http_message(start_line: &str, body: &str) -> String {
    let length = body.len();
    format!("{start_line}\r\ncontent-length: {length}\r\n\r\n{body}")
}

/// Reads and discards one HTTP message. Returns `None` when the connection has ended.
fn read_http(connection: &mut BufReader<TcpStream>) -> Option<()> {
    let mut length = None;
    for line in connection.lines().map_while(Result::ok) {
        if line.is_empty() {
            break;
        }
        if let Some(value) = line.strip_prefix("content-length: ") {
            length = value.parse().ok();
        }
    }
    connection.read_exact(&mut vec![0; length?]).ok()
}

/// Returns a service's log of at least `bytes` bytes, which is the same in every run.
fn log(bytes: usize) -> String {
    const WORDS: [&str; 10] = [
        "request", "cache", "worker", "opened", "closed", "session", "queue", "retry", "\"user\"",
        "index",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let mut log = String::new();
    while log.len() < bytes {
        let is_error = random.u32(..500) == 0;
        let level = if is_error { "ERROR" } else { "INFO" };
        let words: Vec<_> = (0..random.usize(3..9))
            .map(|_| WORDS[random.usize(..WORDS.len())])
            .collect();
        let message = words.join(" ");
        let minute = random.u8(..60);
        let millis = random.u16(..);
        log += &format!("2026-01-02T10:{minute:02}:00Z {level} {message} in {millis} ms\n");
    }
    log
}

fn rows(count: usize) -> Value {
    let mut rows = Vec::new();
    for id in 0..count {
        let name = format!("customer number {id}");
        rows.push(json!({"id": id, "name": name, "state": "active", "balance": id * 37 % 1000}));
    }
    json!({"rows": rows})
}
