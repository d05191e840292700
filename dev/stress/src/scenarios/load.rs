//! Many processes, many results and many calls.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;
use toolspool_testkit::bench::{side_by_side, time};
use toolspool_testkit::process::status;
use toolspool_testkit::provider::{
    Api, Conversation, Gateway, Outcome, POISON, Provider, build_log, id_in,
};
use toolspool_testkit::{Client, Sandbox, ToolResult};

use crate::check::{Check, MIB, Need, Trial, at_once};
use crate::doors::{self, assert_sound, call_id, last_sent, one_result};
use crate::tree;

pub const CHECKS: &[Check] = &[
    Check::new("load/crowd", crowd),
    Check::new("load/server_calls", server_calls),
    Check::new("load/gateway_calls", gateway_calls),
    Check::new("load/wrapper_calls", wrapper_calls),
    Check::new("load/large_store", large_store).needing(Need::Quiet),
];

const SERVERS: usize = 32;

/// Room for the ledger's page cache to fill. Over 100,000 calls, a leak of 50 bytes a call passes it.
const MAX_GROWTH_KIB: u64 = 4 << 10;

/// Connections and supervisors are pooled, so a few come and go.
const SPARE_DESCRIPTORS: usize = 4;

/// Calls between two counts of the descriptors. A prime, so that every kind of call is followed by one.
const SAMPLE_EVERY: u64 = 7;

const MAX_SLOWDOWN: f64 = 1.2;

/// 32 servers keep two commands running each, while a gateway works and retention sweeps without pause.
fn crowd(trial: &Trial) -> String {
    let (sandbox, rounds, done) = (trial.sandbox(), trial.pick(2, 40), AtomicBool::new(false));
    let start = |client: &mut Client| {
        let started = client.call(
            "run_command",
            json!({"argv": ["cat"], "stdin": true, "wait_ms": 0}),
        );
        assert_eq!(started.receipt["status"], "running", "{}", started.text);
        started
    };
    let servers = at_once(0..SERVERS as u64, |number| {
        let mut client = sandbox.mcp(&["--max-store", "1"]);
        ([start(&mut client), start(&mut client)], client, number)
    });
    assert!(
        sandbox
            .run(&["run", "true"])
            .fails_with("64 commands")
            .stderr
            .contains(servers[0].0[0].id())
    );

    let serve = |(mut running, mut client, number): ([ToolResult; 2], Client, u64)| {
        let round = |round: u64| {
            let (text, command) = (
                build_log(trial.seed ^ (number << 32 | round), 5000),
                &mut running[round as usize % 2],
            );
            let id = command.id().to_owned();
            let sent = client.call(
                "send_input",
                json!({"id": id, "text": text, "eof": true, "until": "never"}),
            );
            assert_eq!(sent.receipt["status"], "exited", "{}", sent.text);
            *command = start(&mut client);
            (id, text)
        };
        Vec::from_iter((0..rounds).map(round))
    };
    let (kept, sweeps) = std::thread::scope(|scope| {
        let others = scope.spawn(|| sweep_and_relay(&sandbox, &done));
        let served = scope.spawn(|| at_once(servers, serve).concat()).join();
        done.store(true, Ordering::Relaxed);
        let (served, relayed) = (served.unwrap(), others.join().unwrap());
        let sweeps = relayed.len();
        ([served, relayed].concat(), sweeps)
    });

    tree::assert_nothing_is_left();
    assert_eq!(
        HashSet::<_>::from_iter(kept.iter().map(|(id, _)| id)).len(),
        kept.len()
    );
    kept.iter().for_each(|(id, text)| {
        assert!(sandbox.original(id) == text.as_bytes(), "{id} has changed")
    });
    let verdict = sandbox.run(&["verify", "--json"]).ok().json();
    assert_eq!(
        verdict["results"],
        kept.len() + 2 * SERVERS,
        "records were lost or left"
    );
    format!(
        "{SERVERS} servers, 64 commands at once, {} results and {sweeps} sweeps: no error, no record lost",
        kept.len()
    )
}

/// Each round gives retention a result to remove, and the guard one to withhold. Returns the withheld ones.
fn sweep_and_relay(sandbox: &Sandbox, done: &AtomicBool) -> Vec<(String, String)> {
    let (provider, mut withheld) = (Provider::start(), Vec::new());
    let gateway = Gateway::start(sandbox, &provider, &[]);
    while withheld.is_empty() || !done.load(Ordering::Relaxed) {
        let large = sandbox.run_with_input(&["view", "--json"], vec![0; MIB + 1]);
        let text = format!("{POISON} {}", withheld.len());
        assert_eq!(
            gateway
                .client
                .ask(&one_result(Api::Chat, true, withheld.len() as u64, &text)),
            Outcome::clean()
        );
        withheld.push((id_in(&last_sent(&provider)[0]).to_owned(), text));
        sandbox.run(&["prune", "--max-store", "1"]).ok();
        // Another process's sweep may take it before it has been viewed.
        if !large.stderr.contains("expired") {
            sandbox.run(&["read", &large.id()]).fails_with("expired");
        }
    }
    withheld
}

/// Compares a process after a fifth of its calls, when its caches are warm, with the same after all of them.
fn stays_flat(trial: &Trial, pid: u32, mut call: impl FnMut(u64)) -> String {
    let calls = trial.pick(500, 100_000);
    let [warm, last] = [1..=calls / 5, calls / 5 + 1..=calls].map(|numbers| {
        let samples = numbers.filter_map(|number| {
            call(number);
            (number % SAMPLE_EVERY == 0).then(|| tree::descriptors(pid))
        });
        let most_descriptors = samples.max().unwrap();
        (status(pid, "RssAnon:"), most_descriptors)
    });
    let figure = format!(
        "{calls} calls: {} to {} KiB, at most {} and then {} descriptors",
        warm.0, last.0, warm.1, last.1
    );
    // A short run ends before the caches are full.
    let most_growth = MAX_GROWTH_KIB * trial.pick(4, 1);
    assert!(
        last.0 <= warm.0 + most_growth && last.1 <= warm.1 + SPARE_DESCRIPTORS,
        "{figure}"
    );
    figure
}

/// One call in ten runs a command. The others poll it, read it, search it or fail.
fn server_calls(trial: &Trial) -> String {
    let sandbox = trial.sandbox();
    sandbox.write("input", build_log(trial.seed, 3000));
    let (mut client, mut id) = (sandbox.mcp(&["--budget", "1KiB"]), String::new());
    stays_flat(trial, client.server.id(), |number| {
        let (tool, arguments) = match number % 10 {
            1 => ("run_command", json!({"argv": ["cat", "input"]})),
            2 | 3 => ("poll_command", json!({"id": id})),
            4 => (
                "read_result",
                json!({"id": id, "pattern": format!("E0308|{number}")}),
            ),
            5 => {
                return drop(
                    client
                        .call("read_result", json!({"id": "aaaaaaaaaaaaaaaa"}))
                        .fails_with("unknown id"),
                );
            }
            _ => ("read_result", json!({"id": id, "offset": number % 2000})),
        };
        id = client.call(tool, arguments).id().to_owned();
    })
}

/// One request in twenty brings a new batch, half of them refused. The others replay it.
fn gateway_calls(trial: &Trial) -> String {
    let (sandbox, provider) = (trial.sandbox(), Provider::start());
    let gateway = Gateway::start(&sandbox, &provider, &["--budget", "1KiB"]);
    let log = build_log(trial.seed, 1200);
    stays_flat(trial, gateway.process.id(), |number| {
        let batch = number / 20;
        let (api, text) = (
            Api::ALL[batch as usize / 2 % 4],
            if batch % 2 == 0 { &log } else { POISON },
        );
        assert_eq!(
            gateway
                .client
                .ask(&one_result(api, number % 2 == 0, batch, text)),
            Outcome::clean()
        );
        provider.take();
    })
}

fn storing_wrapper(trial: &Trial, sandbox: &Sandbox) -> Client {
    Client::spawn(&mut sandbox.command(&doors::wrap(
        sandbox,
        &"A quiet line of prose.\n".repeat(50 + trial.seed as usize % 9),
    )))
}

/// Every call stores a result.
fn wrapper_calls(trial: &Trial) -> String {
    let sandbox = trial.sandbox();
    let mut client = storing_wrapper(trial, &sandbox);
    stays_flat(trial, client.server.id(), |_| {
        _ = client.call("fetch", json!({})).id()
    })
}

/// Nine tenths of the results come through the wrapper, and the rest through the gateway, which has tables of its own.
fn large_store(trial: &Trial) -> String {
    const BATCH: u64 = 20;
    let (results, provider) = (trial.pick(400, 100_000), Provider::start());
    let stores = [trial.sandbox(), trial.sandbox()];
    let gateways = stores
        .each_ref()
        .map(|sandbox| Gateway::start(sandbox, &provider, &["--budget", "1KiB"]));
    let log = build_log(trial.seed, 1200);
    let caller = &gateways[0].client;
    at_once([true, false], |through_the_wrapper| {
        if through_the_wrapper {
            let mut client = storing_wrapper(trial, &stores[0]);
            return (0..results / 10 * 9).for_each(|_| _ = client.call("fetch", json!({})).id());
        }
        for batch in 0..results / 10 / BATCH {
            let ids = Vec::from_iter((0..BATCH).map(|index| call_id(batch * BATCH + index)));
            let round = Vec::from_iter(ids.iter().map(|id| (&**id, &*log)));
            caller.ask(&Conversation::new(Api::Chat, false, &ids[0]).round(&round));
            provider.take();
        }
    });
    assert_eq!(
        stores[0].run(&["verify", "--json"]).ok().json()["results"],
        results
    );
    // Otherwise the timings would pay for writing the new files out.
    stores[0].script("sync -f store").ok();

    let runs = trial.pick(3, 301);
    let run = |sandbox: &Sandbox| time(|| sandbox.run(&["run", "echo", "hello"]).ok());
    let request = |gateway: usize| {
        let (mut number, gateway, log) = (results * (1 + gateway as u64), &gateways[gateway], &log);
        move || {
            number += 1;
            let turn = one_result(Api::Chat, false, number, log);
            time(|| gateway.client.ask(&turn))
        }
    };
    let timings = [
        (
            "run",
            side_by_side(runs, || run(&stores[0]), || run(&stores[1])),
        ),
        (
            "a gateway request",
            side_by_side(runs, request(0), request(1)),
        ),
    ];
    stores.iter().for_each(assert_sound);
    if trial.short {
        return format!("{results} results; not timed");
    }
    let figures =
        timings.map(|(what, (large, empty))| format!("{what} {large:.2?} against {empty:.2?}"));
    let figure = format!("{results} results against none: {}", figures.join(", "));
    assert!(
        timings
            .iter()
            .all(|(_, (large, empty))| *large <= empty.mul_f64(MAX_SLOWDOWN)),
        "{figure}"
    );
    figure
}
