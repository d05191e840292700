//! The limits of time. A wait of under a minute is sat out; for a longer one the process's clocks are put forward.

use std::net::TcpListener;
use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use toolspool_testkit::process::{self, Signal};
use toolspool_testkit::provider::{
    Answered, Api, Gate, Gateway, Outcome, Provider, RUNTIME, Reply,
};
use toolspool_testkit::{Client, Sandbox, ToolResult};

use super::{FLAT_MIB, GATEWAY, Row, capped, capped_gateway, run_capped, try_rows};
use crate::check::Trial;
use crate::clock::Clock;
use crate::doors::{locked_ledger, one_result};
use crate::tree;

/// How much later than its limit a wait may end on a busy machine.
const SLACK: Duration = Duration::from_secs(5);

/// Time for a process that has woken to end a wait, if it were going to.
const SETTLING: Duration = Duration::from_millis(300);

const LONG: &[Row] = &[
    ("STALL_TIMEOUT before the headers", stall_before_headers),
    ("STALL_TIMEOUT after them", stall_after_headers),
    ("hold_limit for `whole`", whole_hold),
    ("timeout_ms", command_timeout),
];

const BRIEF: &[Row] = &[
    ("wait_ms", |trial| wait(trial, Value::Null, 30)),
    ("MAX_WAIT", |trial| wait(trial, json!(56_000), 55)),
    ("GRACE", grace),
    ("TIMEOUT", frozen_supervisor),
    ("STOP_TIMEOUT", frozen_while_stopping),
    ("LOCK_TIMEOUT, BRIEF_TIMEOUT", lock),
    ("MAX_UNANSWERED", unanswered),
    ("SEND_TIMEOUT", unread_input),
    ("LAST_ANSWERS", last_answers),
    ("hold_limit", hold),
    ("ledger_deadline", ledger_deadline),
    ("shutdown_limit", shutdown),
    ("CONNECT_TIMEOUT", connecting),
    ("LAST_WORDS", last_words),
];

pub fn long(trial: &Trial) -> String {
    try_rows(trial, LONG, &[("SAVE_TIMEOUT", unsaved_outcome)])
}

pub fn brief(trial: &Trial) -> String {
    try_rows(trial, &[("LINE_TIMEOUT", torn_line)], BRIEF)
}

#[track_caller]
fn takes<T>(seconds: u64, work: impl FnOnce() -> T) -> T {
    let (started, limit) = (Instant::now(), Duration::from_secs(seconds));
    let (outcome, took) = (work(), started.elapsed());
    assert!(
        (limit..limit + SLACK).contains(&took),
        "{took:?}, and not {limit:?}"
    );
    outcome
}

/// Sends a request to a silent upstream. `awaited` must go on a minute short of the limit, and end just past it.
fn outwait<T: Send + 'static, F: Future<Output = T> + Send + 'static>(
    trial: &Trial,
    (settings, seconds): (&str, u64),
    silence: impl FnOnce(&Provider) -> (String, Box<dyn FnOnce()>),
    awaited: impl FnOnce(reqwest::RequestBuilder) -> F,
) -> T {
    let (sandbox, provider) = (trial.sandbox(), Provider::start());
    sandbox.write(
        ".config/toolspool/config.toml",
        format!("[gateway]\n{settings}"),
    );
    let (clock, (upstream, until_silent)) = (Clock::new(&sandbox), silence(&provider));
    let gateway = Gateway::spawn(clock.drive(&mut gateway_to(&sandbox, &upstream)));
    let answer = RUNTIME.spawn(awaited(gateway.client.turn(&one_result(
        Api::Chat,
        true,
        0,
        "text",
    ))));
    until_silent();
    let wake = || {
        drop(
            std::net::TcpStream::connect(gateway.client.url.trim_start_matches("http://")).unwrap(),
        )
    };
    std::thread::sleep(SETTLING);
    clock.set(&format!("+{}", seconds - 60));
    wake();
    std::thread::sleep(SETTLING);
    assert!(!answer.is_finished(), "it ended early");
    // On a starved machine the wait may begin after a leap, so the short form keeps leaping.
    let mut offsets = (seconds + 1..).step_by(60).take(trial.pick(usize::MAX, 1));
    let has_ended = || {
        if let Some(offset) = offsets.next() {
            clock.set(&format!("+{offset}"));
            wake();
        }
        std::thread::sleep(SETTLING);
        answer.is_finished()
    };
    assert!(tree::soon(has_ended), "it did not end");
    RUNTIME.block_on(answer).unwrap()
}

fn gateway_to(sandbox: &Sandbox, upstream: &str) -> Command {
    capped(sandbox, 2 * FLAT_MIB, &[&GATEWAY[..], &[upstream]].concat())
}

/// An upstream that sends its headers and `start`, and then nothing.
fn after(start: String) -> impl FnOnce(&Provider) -> (String, Box<dyn FnOnce()>) {
    |provider| {
        let gate = Gate::default();
        provider.next(Reply::stream().then(start).wait(&gate));
        (
            provider.url.clone(),
            Box::new(move || gate.until_waiting(1)),
        )
    }
}

fn content() -> String {
    let events = Outcome::clean().events(Api::Chat);
    events.before_content + &events.content
}

/// The kernel takes its connections, and nothing answers them.
fn mute(scheme: &str) -> (String, TcpListener) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    (
        format!("{scheme}://{}", listener.local_addr().unwrap()),
        listener,
    )
}

fn stall_before_headers(trial: &Trial) {
    let ((url, listener), (keep, _connection)) = (mute("http"), std::sync::mpsc::channel());
    let until_connected = Box::new(move || keep.send(listener.accept().unwrap()).unwrap());
    let answer = outwait(
        trial,
        ("", 900),
        |_| (url.clone(), until_connected),
        Answered::receive,
    )
    .unwrap();
    assert!(
        answer.status == 502 && answer.text().contains(&url) && answer.text().contains("timed out"),
        "{answer:?}"
    );
}

fn stall_after_headers(trial: &Trial) {
    let broken = outwait(trial, ("", 900), after(content()), Answered::receive).unwrap_err();
    assert!(!broken.is_timeout(), "the client gave up first");
}

fn whole_hold(trial: &Trial) {
    let head = outwait(
        trial,
        ("hold = 'whole'", 120),
        after(content()),
        async |turn| turn.send().await,
    );
    assert_eq!(head.unwrap().status(), 200);
}

fn command_timeout(trial: &Trial) {
    let sandbox = trial.sandbox();
    let clock = Clock::new(&sandbox);
    let mut client = Client::connect(clock.drive(&mut capped(&sandbox, FLAT_MIB, &["mcp"])));
    // Its output wakes the supervisor, whose sleep the kernel times.
    let ticking = json!({"command": "while sleep 0.05; do echo tick; done", "until": "tick"});
    let id = client.call("run_command", ticking).id().to_owned();
    let runs = || {
        sandbox
            .run(&["list"])
            .ok()
            .stdout
            .contains("status=running")
    };
    clock.set("+540");
    std::thread::sleep(SETTLING);
    assert!(runs());
    clock.set("+601");
    assert!(tree::soon(|| !runs()));
    assert!(
        sandbox
            .run(&["poll", &id])
            .stdout
            .contains("status=timed_out")
    );
}

/// A server, and a command of it that has printed a line.
fn running(sandbox: &Sandbox, line: &str) -> (Client, ToolResult) {
    let mut client = Client::connect(&mut capped(sandbox, FLAT_MIB, &["mcp"]));
    let started = client.call(
        "run_command",
        json!({"command": line, "stdin": true, "until": r"\d\n"}),
    );
    (client, started)
}

fn wait(trial: &Trial, wait_ms: Value, seconds: u64) {
    let sandbox = trial.sandbox();
    let mut client = Client::connect(&mut capped(&sandbox, FLAT_MIB, &["mcp"]));
    let ran = takes(seconds, || {
        client.call(
            "run_command",
            json!({"command": "sleep 600", "wait_ms": wait_ms}),
        )
    });
    assert_eq!(ran.receipt["status"], "running");
}

fn grace(trial: &Trial) {
    let sandbox = trial.sandbox();
    let (mut client, started) = running(&sandbox, "trap '' TERM; echo $$; sleep 600");
    takes(2, || {
        client.call("stop_command", json!({"id": started.id()}))
    });
    assert!(process::ends(started.body().trim().parse().unwrap()));
}

fn frozen_supervisor(trial: &Trial) {
    let sandbox = trial.sandbox();
    let (mut client, started) = running(&sandbox, "echo $PPID; sleep 600");
    let supervisor = started.body().trim().parse().unwrap();
    process::signal(supervisor, Signal::STOP);
    let answer = takes(25, || {
        client.call("stop_command", json!({"id": started.id()}))
    });
    process::signal(supervisor, Signal::CONT);
    answer.fails_with("cannot be reached");
}

fn frozen_while_stopping(trial: &Trial) {
    let sandbox = trial.sandbox();
    let (mut client, started) = running(
        &sandbox,
        "trap 'sleep 0.5; kill -STOP $PPID' TERM; echo $PPID; sleep 600 & wait",
    );
    let answer = takes(15, || {
        client.call("stop_command", json!({"id": started.id()}))
    });
    process::signal(started.body().trim().parse().unwrap(), Signal::CONT);
    answer.fails_with("cannot be reached");
}

/// Only the first of its several writes waits long.
fn lock(trial: &Trial) {
    let sandbox = trial.sandbox();
    super::view(&sandbox, "x".repeat(2 * super::BUDGET));
    let _holder = locked_ledger(&sandbox);
    let viewed = takes(10, || {
        run_capped(&sandbox, FLAT_MIB, &["view", "--json", "input"])
    });
    assert!((viewed.stdout + &viewed.stderr).contains("ledger is locked"));
}

/// The ping after the last request that is read gets its turn when the first wait ends.
fn unanswered(trial: &Trial) {
    let sandbox = trial.sandbox();
    let mut client = Client::connect(&mut capped(&sandbox, 1024, &["mcp"]));
    let started = client.call("run_command", json!({"command": "sleep 600", "wait_ms": 0}));
    let poll = json!({"id": started.id(), "wait_ms": 15_000});
    takes(15, || {
        (0..255).for_each(|_| _ = client.start_call("poll_command", poll.clone()));
        takes(0, || client.request("ping", json!({})));
        client.start_call("poll_command", poll);
        client.request("ping", json!({}))
    });
}

/// The command ends while the ledger is locked.
fn unsaved_outcome(trial: &Trial) {
    let sandbox = trial.sandbox();
    let clock = Clock::new(&sandbox);
    let mut client = Client::connect(clock.drive(&mut capped(&sandbox, FLAT_MIB, &["mcp"])));
    let started = client.call(
        "run_command",
        json!({"command": "echo $PPID; read -r", "stdin": true, "until": r"\d\n"}),
    );
    let (supervisor, holder) = (
        tree::Process::of(started.body().trim().parse().unwrap()).unwrap(),
        locked_ledger(&sandbox),
    );
    client.call(
        "send_input",
        json!({"id": started.id(), "text": "\n", "wait_ms": 20_000}),
    );
    drop(client);
    clock.set("+3540");
    assert!(!supervisor.ends_within(SLACK));
    clock.set("+3601");
    assert!(supervisor.ends_within(process::TIMEOUT));
    drop(holder);
    assert!(sandbox.run(&["list"]).stdout.contains("status=lost"));
}

fn unread_input(trial: &Trial) {
    let sandbox = trial.sandbox();
    let (_client, started) = running(&sandbox, "echo 1; sleep 600");
    let mut send = capped(&sandbox, FLAT_MIB, &["send", started.id()]);
    send.stdin(std::fs::File::open(sandbox.write("input", vec![b'x'; 1 << 20])).unwrap());
    toolspool_testkit::Ran::from(takes(10, || send.output().unwrap())).fails_with("bytes");
}

fn last_answers(trial: &Trial) {
    let sandbox = trial.sandbox();
    let (mut client, started) = running(&sandbox, "echo 1; sleep 600");
    client.start_call(
        "poll_command",
        json!({"id": started.id(), "wait_ms": 50_000}),
    );
    takes(1, || client.server.wait().unwrap());
}

/// A line that is never ended does not hold the other stream back.
fn torn_line(trial: &Trial) {
    let line =
        "printf start; until $TOOLSPOOL read last --raw | grep -q start; do :; done; echo other >&2
        until $TOOLSPOOL read last --raw | grep -q other; do :; done; echo end";
    let sandbox = trial.sandbox();
    let line = line.replace("$TOOLSPOOL", sandbox.binary().to_str().unwrap());
    let id = run_capped(&sandbox, FLAT_MIB, &["run", "--json", "-c", &line])
        .ok()
        .id();
    assert_eq!(sandbox.original(&id), b"startother\nend\n");
}

fn hold(trial: &Trial) {
    let (sandbox, provider) = (trial.sandbox(), Provider::start());
    let (gateway, gate) = (
        capped_gateway(&sandbox, &provider, 2 * FLAT_MIB),
        Gate::default(),
    );
    provider.next(Reply::stream().wait(&gate));
    let turn = gateway.client.turn(&one_result(Api::Chat, true, 0, "text"));
    assert_eq!(
        takes(15, || RUNTIME.block_on(async { turn.send().await }))
            .unwrap()
            .status(),
        200
    );
}

fn ledger_deadline(trial: &Trial) {
    let (sandbox, provider) = (trial.sandbox(), Provider::start());
    let gateway = capped_gateway(&sandbox, &provider, 2 * FLAT_MIB);
    let _holder = locked_ledger(&sandbox);
    let answer = takes(8, || {
        Answered::to(gateway.client.turn(&one_result(Api::Chat, true, 0, "text")))
    });
    assert!(
        answer.status == 503 && answer.text().contains("within 8s") && provider.take().is_empty(),
        "{answer:?}"
    );
}

fn shutdown(trial: &Trial) {
    let (sandbox, provider) = (trial.sandbox(), Provider::start());
    let (mut gateway, (_, until_silent)) = (
        capped_gateway(&sandbox, &provider, 2 * FLAT_MIB),
        after(content())(&provider),
    );
    let answer = RUNTIME.spawn(Answered::receive(gateway.client.turn(&one_result(
        Api::Chat,
        true,
        0,
        "text",
    ))));
    until_silent();
    takes(30, || {
        process::signal(gateway.process.id(), Signal::TERM);
        gateway.process.wait().unwrap()
    });
    assert!(RUNTIME.block_on(answer).unwrap().is_err());
}

/// The TLS handshake is a part of connecting.
fn connecting(trial: &Trial) {
    let (sandbox, (url, _listener)) = (trial.sandbox(), mute("https"));
    let gateway = Gateway::spawn(&mut gateway_to(&sandbox, &url));
    let answer = takes(10, || {
        Answered::to(gateway.client.turn(&one_result(Api::Chat, true, 0, "text")))
    });
    assert!(
        answer.status == 502 && answer.text().contains(&url),
        "{answer:?}"
    );
    let mut client = Client::spawn(&mut capped(&sandbox, FLAT_MIB, &["wrap", "--url", &url]));
    let answer = takes(10, || {
        client.request("tools/call", json!({"name": "fetch"}))
    });
    assert!(answer["error"].is_object(), "{answer}");
}

/// Two seconds for the last answers, and one from TERM to KILL.
fn last_words(trial: &Trial) {
    takes(3, || {
        run_capped(
            &trial.sandbox(),
            FLAT_MIB,
            &["wrap", "--", "sh", "-c", "trap '' TERM; sleep 600"],
        )
    });
}
