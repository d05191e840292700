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

const SERVE: &str = "--serve";
const SMALL: &str = "a small result";
const SMALL_TARGET: Duration = Duration::from_micros(100);
const LARGE_TARGET: Duration = Duration::from_micros(1500);

fn main() {
    if env::args().any(|argument| argument == SERVE) {
        return serve();
    }
    let sandbox = sandbox!();
    let text = |text: &str| json!({"content": [{"type": "text", "text": text}]});
    let mut both = text(&format!("{:#}", rows(1800)));
    both["structuredContent"] = rows(1800);
    let prose = "It was the best of results, it was the worst. ".repeat(5000);
    measure(&sandbox, SMALL, &text("ok"), 5000, SMALL_TARGET);
    measure(
        &sandbox,
        "20 KB of log, within the budget",
        &text(&log(20_000)),
        1000,
        SMALL_TARGET,
    );
    measure(
        &sandbox,
        "230 KB of prose",
        &text(&prose),
        200,
        LARGE_TARGET,
    );
    measure(
        &sandbox,
        "230 KB of JSON, and its structured copy",
        &both,
        200,
        LARGE_TARGET,
    );
    measure(
        &sandbox,
        "230 KB of log",
        &text(&log(230_000)),
        200,
        LARGE_TARGET,
    );
    let (bytes, route) = (
        log(230_000).into_bytes(),
        Route::Operator { id: "id".into() },
    );
    let choosing = median_of(200, || {
        time(|| render(&Input::whole(&bytes), Budget::default(), &route))
    });
    println!("  of which choosing the view: {choosing:.2?}");
    let huge = measure(
        &sandbox,
        "100 MB of log",
        &text(&log(100_000_000)),
        3,
        Duration::from_secs(1),
    );
    memory(
        "  and the wrapper's memory",
        process::peak_bytes(huge.server.id()),
        256,
    );

    let start = |wrapped| {
        let mut client = None;
        time(|| call(client.insert(connect(&sandbox, wrapped)), SMALL))
    };
    added(
        "starting, up to the first result",
        side_by_side(30, || start(true), || start(false)),
        Duration::from_millis(20),
    );
    over_http(&sandbox);
}

/// Returns the client that has the wrapper.
fn measure(sandbox: &Sandbox, what: &str, result: &Value, runs: usize, most: Duration) -> Client {
    sandbox.write(what, result.to_string());
    let (mut wrapped, mut direct) = (connect(sandbox, true), connect(sandbox, false));
    added(
        what,
        side_by_side(
            runs,
            || call(&mut wrapped, what),
            || call(&mut direct, what),
        ),
        most,
    );
    wrapped
}

fn connect(sandbox: &Sandbox, wrapped: bool) -> Client {
    let server = env::current_exe().unwrap();
    let mut command = if wrapped {
        sandbox.command(&["wrap", "--", server.to_str().unwrap()])
    } else {
        sandbox.program(server)
    };
    Client::spawn(command.arg(SERVE))
}

/// The client parses nothing, so the floor is no more than moving the bytes.
fn call(client: &mut Client, tool: &str) -> Duration {
    let request = request(tool);
    time(|| {
        client.write_line(&request);
        client
            .read_line()
            .filter(|line| line.contains("\"result\""))
            .unwrap()
    })
}

fn request(tool: &str) -> String {
    json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": {}}}).to_string()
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
            response(&fs::read_to_string(request["params"]["name"].as_str().unwrap()).unwrap())
        });
        io::stdout().write_all(response.as_bytes()).unwrap();
    }
}

/// The floor is a bare socket, so the wrapper's figure includes all the work of an HTTP client.
fn over_http(sandbox: &Sandbox) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let framed = |start: &str, body: &str| {
        format!("{start}\r\ncontent-length: {}\r\n\r\n{body}", body.len())
    };
    let reply = framed(
        "HTTP/1.1 200 OK",
        &response(r#"{"content":[{"type":"text","text":"ok"}]}"#),
    );
    std::thread::spawn(move || {
        for connection in listener.incoming() {
            let (mut connection, reply) = (BufReader::new(connection.unwrap()), reply.clone());
            std::thread::spawn(move || {
                while read_http(&mut connection).is_some() {
                    connection.get_mut().write_all(reply.as_bytes()).unwrap();
                }
            });
        }
    });
    let mut wrapped =
        Client::spawn(&mut sandbox.command(&["wrap", "--url", &format!("http://{address}/")]));
    let (mut socket, post) = (
        BufReader::new(TcpStream::connect(address).unwrap()),
        framed("POST / HTTP/1.1", &request("t")),
    );
    let direct = || {
        time(|| {
            socket
                .get_mut()
                .write_all(post.as_bytes())
                .map(|()| read_http(&mut socket))
        })
    };
    added(
        "a small result over HTTP",
        side_by_side(3000, || call(&mut wrapped, "t"), direct),
        SMALL_TARGET,
    );
}

fn read_http(connection: &mut BufReader<TcpStream>) -> Option<()> {
    let head = connection
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty());
    let length = head
        .filter_map(|line| line.strip_prefix("content-length: ")?.parse().ok())
        .last()?;
    connection.read_exact(&mut vec![0; length]).ok()
}

fn log(bytes: usize) -> String {
    let (mut random, mut log) = (fastrand::Rng::with_seed(1), String::new());
    let words = [
        "request", "cache", "worker", "opened", "closed", "session", "queue", "retry", "\"user\"",
        "index",
    ];
    while log.len() < bytes {
        let level = if random.u32(..500) == 0 {
            "ERROR"
        } else {
            "INFO"
        };
        let words: Vec<_> = (0..random.usize(3..9))
            .map(|_| words[random.usize(..words.len())])
            .collect();
        log += &format!(
            "2026-01-02T10:{:02}:00Z {level} {} in {} ms\n",
            random.u8(..60),
            words.join(" "),
            random.u16(..)
        );
    }
    log
}

fn rows(count: usize) -> Value {
    let row = |id| json!({"id": id, "name": format!("customer number {id}"), "state": "active", "balance": id * 37 % 1000});
    json!({"rows": (0..count).map(row).collect::<Vec<_>>()})
}
