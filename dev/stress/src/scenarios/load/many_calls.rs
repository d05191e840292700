//! Makes many calls to one process, whose memory and descriptors must not go on growing.

use std::ops::RangeInclusive;

use serde_json::json;
use toolspool_testkit::process::status;
use toolspool_testkit::provider::{Api, Gateway, Outcome, POISON, Provider, build_log};

use super::storing_wrapper;
use crate::check::Options;
use crate::tree;
use crate::turns::one_result;

/// This leaves room for the ledger's page cache to fill. Over 100,000 calls, a leak of 50 bytes a call exceeds it.
const MAX_GROWTH_KIB: u64 = 4 << 10;

/// Connections and supervisors are pooled, so the number of descriptors varies a little.
const MAX_EXTRA_DESCRIPTORS: usize = 4;

/// Descriptors are counted once in this many calls. It is a prime, so that every kind of call is followed by a count.
const SAMPLE_INTERVAL: u64 = 7;

/// One call in ten runs a command. The others poll it, search it, read it or fail.
pub fn server(options: &Options) -> String {
    let sandbox = options.sandbox();
    sandbox.write("input", build_log(options.seed, 3000));
    let mut client = sandbox.mcp(&["--budget", "1KiB"]);

    let mut id = String::new();
    assert_usage_stays_flat(options, client.server.id(), |number| {
        let result = match number % 10 {
            1 => client.call("run_command", json!({"argv": ["cat", "input"]})),
            2 | 3 => client.call("poll_command", json!({"id": id})),
            4 => {
                let pattern = format!("E0308|{number}");
                client.call("read_result", json!({"id": id, "pattern": pattern}))
            }
            5 => {
                let unknown = client.call("read_result", json!({"id": "aaaaaaaaaaaaaaaa"}));
                unknown.fails_with("unknown id");
                return;
            }
            _ => client.call("read_result", json!({"id": id, "offset": number % 2000})),
        };
        id = result.id().to_owned();
    })
}

/// One request in twenty brings a new batch, and the others repeat it. The provider refuses every second batch.
pub fn gateway(options: &Options) -> String {
    let sandbox = options.sandbox();
    let provider = Provider::start();
    let gateway = Gateway::start(&sandbox, &provider, &["--budget", "1KiB"]);
    let log = build_log(options.seed, 1200);

    assert_usage_stays_flat(options, gateway.process.id(), |number| {
        let batch = number / 20;
        let api = Api::ALL[batch as usize / 2 % Api::ALL.len()];
        let streamed = number % 2 == 0;
        let text = if batch % 2 == 0 { &log } else { POISON };

        let conversation = one_result(api, streamed, batch, text);
        assert_eq!(gateway.client.ask(&conversation), Outcome::clean());
        // Otherwise the provider would hold every request in memory.
        provider.take();
    })
}

/// Every call stores a result.
pub fn wrapper(options: &Options) -> String {
    let sandbox = options.sandbox();
    let mut client = storing_wrapper(options, &sandbox);
    assert_usage_stays_flat(options, client.server.id(), |_number| {
        client.call("fetch", json!({})).id();
    })
}

/// Compares a process after a fifth of the calls, when its caches are warm, with the same process after all of them.
/// `call` receives the number of each call, counted from 1.
fn assert_usage_stays_flat(options: &Options, pid: u32, mut call: impl FnMut(u64)) -> String {
    let calls = options.short_or_full(500, 100_000);
    let warm_up_calls = calls / 5;
    let warm = Usage::measure(pid, 1..=warm_up_calls, &mut call);
    let last = Usage::measure(pid, warm_up_calls + 1..=calls, &mut call);

    let summary = format!(
        "{calls} calls: {} to {} KiB, at most {} and then {} descriptors",
        warm.memory_kib, last.memory_kib, warm.max_descriptors, last.max_descriptors
    );

    // The short form ends before the caches are full, so it may grow more.
    let max_growth_kib = options.short_or_full(4 * MAX_GROWTH_KIB, MAX_GROWTH_KIB);
    let is_memory_flat = last.memory_kib <= warm.memory_kib + max_growth_kib;
    let are_descriptors_flat = last.max_descriptors <= warm.max_descriptors + MAX_EXTRA_DESCRIPTORS;
    assert!(is_memory_flat && are_descriptors_flat, "{summary}");
    summary
}

/// What a process used during a series of calls.
struct Usage {
    /// The anonymous resident memory after the last call.
    memory_kib: u64,
    max_descriptors: usize,
}

impl Usage {
    fn measure(pid: u32, numbers: RangeInclusive<u64>, call: &mut impl FnMut(u64)) -> Self {
        let mut max_descriptors = 0;
        for number in numbers {
            call(number);
            if number % SAMPLE_INTERVAL == 0 {
                max_descriptors = max_descriptors.max(tree::open_descriptors(pid));
            }
        }
        Self {
            memory_kib: status(pid, "RssAnon:"),
            max_descriptors,
        }
    }
}
