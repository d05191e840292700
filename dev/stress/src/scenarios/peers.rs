//! The faults scenario's other half: an upstream, a server or a client that misbehaves.

use std::io::Write;
use std::time::Duration;

use bytes::Bytes;
use serde_json::json;
use toolspool_testkit::process::peak_bytes;
use toolspool_testkit::provider::{
    Answered, Api, Gate, Gateway, Outcome, POISON, Provider, RUNTIME, Reply, build_log,
};
use toolspool_testkit::{Client, Sandbox};

use crate::check::{Check, MIB, Trial};
use crate::doors::{self, assert_sound, call, last_sent, one_result, pipeline, responses};
use crate::tree;

pub const CHECKS: &[Check] = &[
    Check::new("faults/stalling_upstream", stalling_upstream),
    Check::new("faults/trickling_upstream", trickling_upstream),
    Check::new("faults/dying_upstream", dying_upstream),
    Check::new("faults/deaf_http_client", deaf_http_client),
    Check::new("faults/deaf_mcp_client", deaf_mcp_client),
];

/// What a process may grow by while its client reads nothing.
const MAX_QUEUED: u64 = 48 << 20;

fn gateway(trial: &Trial, settings: &str) -> (Sandbox, Provider, Gateway) {
    let (sandbox, provider) = (trial.sandbox(), Provider::start());
    sandbox.write(
        ".config/toolspool/config.toml",
        format!("[gateway]\n{settings}"),
    );
    let gateway = Gateway::start(&sandbox, &provider, &[]);
    (sandbox, provider, gateway)
}

/// The response, with its body unread.
async fn head(request: reqwest::RequestBuilder) -> reqwest::Response {
    request.send().await.unwrap()
}

/// The hold ends at its limit, others are served, and a client that gives up frees everything.
fn stalling_upstream(trial: &Trial) -> String {
    let (sandbox, provider, gateway) = gateway(trial, "hold_limit = '200ms'");
    let (gate, stalls) = (Gate::default(), trial.pick(8, 200));
    let turns = Vec::from_iter(
        (0..stalls).map(|number| one_result(Api::ALL[number % 4], true, number as u64, POISON)),
    );
    turns
        .iter()
        .for_each(|_| provider.next(Reply::stream().wait(&gate)));
    let heads = Vec::from_iter(
        turns
            .iter()
            .map(|turn| RUNTIME.spawn(head(gateway.client.turn(turn)))),
    );
    let heads = Vec::from_iter(
        heads
            .into_iter()
            .map(|head| RUNTIME.block_on(head).unwrap()),
    );
    gate.until_waiting(stalls);
    assert_eq!(
        gateway
            .client
            .ask(&one_result(Api::Chat, true, u64::MAX, POISON)),
        Outcome::clean()
    );
    drop(heads);
    gate.until_waiting(0);
    turns.iter().for_each(|turn| {
        assert_eq!(
            gateway.client.ask(turn),
            Outcome::clean(),
            "the batch was not pending"
        )
    });
    assert_sound(&sandbox);
    format!("{stalls} stalled streams held up no other, and were cancelled")
}

/// A refusal and the answer to its retry come a byte at a time, with pauses.
fn trickling_upstream(trial: &Trial) -> String {
    let ((_sandbox, provider, gateway), mut random) = (gateway(trial, ""), trial.random());
    for (number, (api, streamed)) in (0..).zip(Api::every_way()) {
        let mut gates = Vec::new();
        for outcome in [Outcome::refusal(), Outcome::clean()] {
            let (reply, body) = match streamed {
                true => (Reply::stream(), outcome.events(api).joined()),
                false => (
                    Reply::new(200).header("content-type", "application/json"),
                    outcome.document(api).to_string(),
                ),
            };
            let drip = |reply: Reply, byte| match random.u8(..50) {
                0 => reply.then(vec![byte]).wait(gates.push_mut(Gate::default())),
                _ => reply.then(vec![byte]),
            };
            provider.next(body.bytes().fold(reply, drip));
        }
        let turn = one_result(api, streamed, number, "a result");
        let answer = RUNTIME.spawn(Answered::receive(gateway.client.turn(&turn)));
        for gate in gates {
            std::thread::sleep(Duration::from_millis(5));
            gate.open();
        }
        assert_eq!(
            RUNTIME.block_on(answer).unwrap().unwrap().outcome(&turn),
            Outcome::clean()
        );
        assert!(last_sent(&provider)[0].contains("was withheld"));
    }
    "each API, streamed and not: the refusal was retried unseen".into()
}

/// The connection breaks at a random byte. The client must not take that for an end, and the batch stays pending.
fn dying_upstream(trial: &Trial) -> String {
    let ((sandbox, provider, gateway), mut random) = (gateway(trial, ""), trial.random());
    let deaths = trial.pick(16, 160);
    for (number, (api, streamed)) in
        (0..deaths).zip(Vec::from_iter(Api::every_way()).into_iter().cycle())
    {
        let events = Outcome::clean().events(api);
        let start = if streamed {
            events.before_content + &events.content
        } else {
            Outcome::clean().document(api).to_string()
        };
        let (gate, cut) = (
            Gate::default(),
            start[..random.usize(..start.len() + usize::from(streamed))].to_owned(),
        );
        // The mock breaks a connection whose body falls short of its length.
        provider.next(
            Reply::stream()
                .header("content-length", MIB)
                .then(cut)
                .wait(&gate),
        );
        let turn = one_result(api, streamed, number, POISON);
        let answer = RUNTIME.spawn(Answered::receive(gateway.client.turn(&turn)));
        gate.until_waiting(1);
        gate.open();
        match RUNTIME.block_on(answer).unwrap() {
            Ok(answer) => assert!(
                answer.status == 502 && answer.text().contains(&provider.url),
                "{answer:?}"
            ),
            Err(broken) => assert!(!broken.is_timeout()),
        }
        assert_eq!(
            gateway.client.ask(&turn),
            Outcome::clean(),
            "the batch was not pending"
        );
    }

    let server = r#"read -r _; printf '{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"te'; kill -9 $$"#;
    let mut client = Client::spawn(&mut sandbox.command(&["wrap", "--", "bash", "-c", server]));
    client.start_call("fetch", json!({}));
    let mut messages = std::iter::from_fn(|| client.read_line())
        .flat_map(|line| line.parse::<serde_json::Value>());
    assert!(
        messages.any(|message| message["id"] == 1 && message["error"].is_object()),
        "the call got no error"
    );
    assert_sound(&sandbox);
    format!("{deaths} responses and a wrapped server's message broke off, each with an error")
}

fn deaf_http_client(trial: &Trial) -> String {
    let (_sandbox, provider, gateway) = gateway(trial, "");
    gateway.client.ask(&one_result(Api::Chat, true, 0, "first"));
    let (before, events) = (
        peak_bytes(gateway.process.id()),
        Outcome::clean().events(Api::Chat),
    );
    let (filler, mebibytes) = (
        Bytes::from(format!(": {}\n", "x".repeat(1021)).repeat(1024)),
        trial.pick(96, 1024),
    );
    let start = Reply::stream().then(events.before_content + &events.content);
    provider.next(
        (0..mebibytes)
            .fold(start, |reply, _| reply.then(filler.clone()))
            .then(events.after_content),
    );
    let mut response = RUNTIME.block_on(head(gateway.client.turn(&one_result(
        Api::Chat,
        true,
        1,
        "second",
    ))));
    std::thread::sleep(Duration::from_secs(2));
    assert_eq!(
        gateway.client.ask(&one_result(Api::Chat, true, 2, POISON)),
        Outcome::clean()
    );

    let received: usize = std::iter::from_fn(|| RUNTIME.block_on(response.chunk()).unwrap())
        .map(|chunk| chunk.len())
        .sum();
    let grown = peak_bytes(gateway.process.id()) - before;
    assert!(
        received > mebibytes * MIB && grown < MAX_QUEUED,
        "{received} bytes came, and it grew by {grown}"
    );
    format!(
        "a stream of {mebibytes} MiB waited and then came whole; the gateway grew by {} MiB",
        grown >> 20
    )
}

/// Calls keep coming while no answer is read. The store stays free for others, and every answer comes in the end.
fn deaf_mcp_client(trial: &Trial) -> String {
    let (sandbox, calls) = (trial.sandbox(), trial.pick(200, 5000));
    let text = build_log(trial.seed, 30_000);
    let id = sandbox.run_with_input(&["view", "--json"], &text).id();
    let wrapper = Client::spawn(&mut sandbox.command(&doors::wrap(&sandbox, &text)));
    let grown =
        [(sandbox.mcp(&[]), "read_result"), (wrapper, "fetch")].map(|(mut client, tool)| {
            pipeline(&mut client, &[call(1, tool, json!({"id": id}))]);
            responses(&mut client).next();
            let (before, mut input) = (
                peak_bytes(client.server.id()),
                client.server.stdin.take().unwrap(),
            );
            let lines = String::from_iter(
                (2..2 + calls).map(|number| format!("{}\n", call(number, tool, json!({"id": id})))),
            );
            let writer =
                std::thread::spawn(move || input.write_all(lines.as_bytes()).map(|()| input));
            std::thread::sleep(Duration::from_secs(2));
            assert!(
                sandbox
                    .run(&["run", "seq", "99999"])
                    .ok()
                    .stdout
                    .starts_with("id=")
            );

            let is_answer = |response: &serde_json::Value| {
                response["result"]["_meta"]["toolspool/receipt"]["id"].is_string()
            };
            assert_eq!(
                responses(&mut client)
                    .take(calls as usize)
                    .filter(is_answer)
                    .count() as u64,
                calls,
                "{tool}"
            );
            let grown = peak_bytes(client.server.id()) - before;
            assert!(grown < MAX_QUEUED, "{tool}: it grew by {} MiB", grown >> 20);
            drop(writer.join().unwrap());
            grown >> 20
        });
    // `head` leaves before the view is written.
    let cut_off = sandbox
        .script("$TOOLSPOOL run seq 99999 | head -c 0; $TOOLSPOOL read last --raw | wc -l")
        .ok();
    assert!(
        cut_off.stdout == "99999\n" && !cut_off.stderr.contains("panicked"),
        "{cut_off:?}"
    );
    tree::assert_nothing_is_left();
    format!(
        "{calls} answers waited; the server grew by {} MiB and the wrapper by {} MiB",
        grown[0], grown[1]
    )
}
