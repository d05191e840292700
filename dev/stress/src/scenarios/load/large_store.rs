//! Checks that a store with many results is hardly slower than an empty one, and is purged about as
//! fast as its files can be removed.

use std::fs;
use std::process::Command;
use std::time::Duration;

use serde_json::json;
use toolspool_testkit::Sandbox;
use toolspool_testkit::bench::{side_by_side, time};
use toolspool_testkit::provider::{Api, Caller, Conversation, Gateway, Provider, build_log};

use super::storing_wrapper;
use crate::check::Options;
use crate::ledger::assert_verifies;
use crate::turns::{call_id, one_result};

const MAX_SLOWDOWN: f64 = 1.2;

const MAX_PURGE_SLOWDOWN: u32 = 2;

const RESULTS_PER_BATCH: u64 = 20;

pub fn check(options: &Options) -> String {
    let results: u64 = options.short_or_full(400, 100_000);
    let provider = Provider::start();
    let large = options.sandbox();
    let empty = options.sandbox();
    let large_gateway = Gateway::start(&large, &provider, &["--budget", "1KiB"]);
    let empty_gateway = Gateway::start(&empty, &provider, &["--budget", "1KiB"]);
    let log = build_log(options.seed, 1200);

    // A tenth of the results come through the gateway, because it has tables of its own.
    let gateway_results = results / 10;
    std::thread::scope(|scope| {
        scope.spawn(|| fill_through_wrapper(options, &large, results - gateway_results));
        fill_through_gateway(&large_gateway.client, &provider, &log, gateway_results);
    });
    let report = large.run(&["verify", "--json"]).ok().json();
    assert_eq!(report["results"], results);
    flush_to_disk(&large);

    let runs = options.short_or_full(3, 301);
    let run_times = side_by_side(runs, || time_run(&large), || time_run(&empty));
    let request_times = side_by_side(
        runs,
        request_timer(&large_gateway.client, &log, results),
        request_timer(&empty_gateway.client, &log, 2 * results),
    );
    assert_verifies(&large);
    assert_verifies(&empty);
    let (purge_time, removal_time) = time_purge(&large);

    if options.short {
        return format!("{results} results; not timed");
    }
    let summary = format!(
        "{results} results against none: run {}, a gateway request {}; purge and `rm -r`: {}",
        compared(run_times),
        compared(request_times),
        compared((purge_time, removal_time))
    );
    for (large_time, empty_time) in [run_times, request_times] {
        assert!(large_time <= empty_time.mul_f64(MAX_SLOWDOWN), "{summary}");
    }
    assert!(purge_time <= removal_time * MAX_PURGE_SLOWDOWN, "{summary}");
    summary
}

/// Returns the time of `purge --all`, and that of `rm -r` of a copy of the originals.
fn time_purge(sandbox: &Sandbox) -> (Duration, Duration) {
    run_to_end(
        sandbox
            .program("cp")
            .args(["-r", "store/originals", "copy"]),
    );
    flush_to_disk(sandbox);
    let purge_time = time(|| run_to_end(&mut sandbox.command(&["purge", "--all"])));
    flush_to_disk(sandbox);
    let removal_time = time(|| run_to_end(sandbox.program("rm").args(["-r", "copy"])));

    let originals = fs::read_dir(sandbox.store().join("originals")).unwrap();
    assert_eq!(originals.count(), 0);
    assert_verifies(sandbox);
    (purge_time, removal_time)
}

/// On a slow disk a command can outlast the test kit's timeout, so only the check's own timeout applies.
fn run_to_end(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

fn fill_through_wrapper(options: &Options, sandbox: &Sandbox, results: u64) {
    let mut client = storing_wrapper(options, sandbox);
    for _ in 0..results {
        client.call("fetch", json!({})).id();
    }
}

fn fill_through_gateway(gateway: &Caller, provider: &Provider, log: &str, results: u64) {
    for batch in 0..results / RESULTS_PER_BATCH {
        let first = batch * RESULTS_PER_BATCH;
        let ids: Vec<String> = (first..first + RESULTS_PER_BATCH).map(call_id).collect();
        let round: Vec<(&str, &str)> = ids.iter().map(|id| (id.as_str(), log)).collect();
        gateway.ask(&Conversation::new(Api::Chat, false, &ids[0]).round(&round));
        // Otherwise the provider would hold every request in memory.
        provider.take();
    }
}

/// Writes the new files out, so that the timings do not pay for that.
fn flush_to_disk(sandbox: &Sandbox) {
    run_to_end(sandbox.program("sync").args(["-f", "store"]));
}

fn time_run(sandbox: &Sandbox) -> Duration {
    time(|| sandbox.run(&["run", "echo", "hello"]).ok())
}

/// Returns a function that times one request with a new result. Its calls are numbered from just above `last_number`.
fn request_timer(gateway: &Caller, log: &str, mut last_number: u64) -> impl FnMut() -> Duration {
    move || {
        last_number += 1;
        let conversation = one_result(Api::Chat, false, last_number, log);
        time(|| gateway.ask(&conversation))
    }
}

fn compared((large, empty): (Duration, Duration)) -> String {
    format!("{large:.2?} against {empty:.2?}")
}
