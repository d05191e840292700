//! The limits on how long the store holds a result. Commands run with their clocks set forward.

use toolspool_testkit::provider::{Api, POISON, id_in};
use toolspool_testkit::{Ran, Sandbox};

use super::capped::{self, FLAT_MIB, GATEWAY_MIB};
use super::{BUDGET, LimitTest, run_tests};
use crate::check::{KIB, MIB, Options};
use crate::clock::FakeClock;
use crate::ledger;
use crate::turns::{last_sent, one_result};

const MINUTE: u64 = 60;
const HOUR: u64 = 60 * MINUTE;
const DAY: u64 = 24 * HOUR;

/// A result must still be there this long before it expires. The margin allows for a slow machine.
const MARGIN: u64 = 10 * MINUTE;

const TESTS: &[LimitTest] = &[
    ("keep_for, REMEMBER_REMOVED", ordinary_result),
    ("keep_pinned_for", withheld_result),
    ("the hour of max_store", small_result_over_cap),
    ("spellings of durations", duration_spellings),
    ("MAX_DAYS", charted_days),
];

pub fn check(options: &Options) -> String {
    run_tests(options, TESTS, &[])
}

/// Runs the binary as if it were this many seconds later, and asserts that it succeeds.
#[track_caller]
fn run_later(sandbox: &Sandbox, seconds: u64, arguments: &[&str]) {
    let clock = FakeClock::new(sandbox);
    clock.set(&format!("+{seconds}"));
    let mut command = capped::command(sandbox, FLAT_MIB, arguments);
    clock.apply_to(&mut command);
    Ran::of(&mut command).ok();
}

/// Asserts that the result survives a prune shortly before `seconds` have passed, but not one just afterwards.
#[track_caller]
fn assert_expires_after(sandbox: &Sandbox, id: &str, seconds: u64, flags: &[&str]) {
    let prune = [&["prune"], flags].concat();
    // The file is inspected directly, because a read would count as a use of the result.
    let original = ledger::original_path(sandbox, id);

    run_later(sandbox, seconds - MARGIN, &prune);
    assert!(original.exists(), "{flags:?}");

    run_later(sandbox, seconds + 1, &prune);
    assert!(!original.exists(), "{flags:?}");
    sandbox.run(&["read", id]).fails_with("expired");
}

fn ordinary_result(options: &Options) {
    let sandbox = options.sandbox();
    let id = capped::store_bytes(&sandbox, 2 * BUDGET);
    assert_expires_after(&sandbox, &id, 14 * DAY, &[]);

    // The store remembers the id for a year after it has removed the result.
    let forgotten_at = (14 + 365) * DAY;
    run_later(&sandbox, forgotten_at - MARGIN, &["prune"]);
    sandbox.run(&["read", &id]).fails_with("expired");
    run_later(&sandbox, forgotten_at + 2, &["prune"]);
    sandbox.run(&["read", &id]).fails_with("unknown");
}

fn withheld_result(options: &Options) {
    let (sandbox, provider, gateway) = capped::gateway(options, GATEWAY_MIB);
    gateway.client.ask(&one_result(Api::Chat, true, 0, POISON));
    drop(gateway);

    let stub = last_sent(&provider).remove(0);
    assert_expires_after(&sandbox, id_in(&stub), 90 * DAY, &[]);
}

/// When the store is over its cap, a large result goes at once, and a small one is spared for an hour.
fn small_result_over_cap(options: &Options) {
    let sandbox = options.sandbox();
    // The size that counts is the size on disk, which includes the index of the result's lines.
    let small = capped::store_bytes(&sandbox, MIB - KIB);
    let large = capped::store_bytes(&sandbox, MIB + 1);

    capped::run(&sandbox, &["prune", "--max-store", "1"]).ok();
    sandbox.run(&["read", &large]).fails_with("expired");
    assert_expires_after(&sandbox, &small, HOUR, &["--max-store", "1"]);
}

fn duration_spellings(options: &Options) {
    for (spelling, seconds) in [
        ("86400", DAY),
        ("'1d'", DAY),
        ("'1 day'", DAY),
        ("'24H'", DAY),
        ("'23h 60m'", DAY),
        ("'1440M'", DAY),
        ("'1.5 days'", 36 * HOUR),
        ("'2 weeks'", 14 * DAY),
    ] {
        let sandbox = options.sandbox();
        // The settings file is named after the spelling, so that a failure message shows the spelling.
        sandbox.write(spelling, format!("keep_for = {spelling}"));
        let id = capped::store_bytes(&sandbox, 2 * BUDGET);
        assert_expires_after(&sandbox, &id, seconds, &["--config", spelling]);
    }
}

/// The report charts only the newest 30 of 31 days.
fn charted_days(options: &Options) {
    let sandbox = options.sandbox();
    sandbox.write("input", "text");
    for day in 0..31 {
        run_later(&sandbox, day * DAY, &["view", "--json", "input"]);
    }

    let stats = capped::run(&sandbox, &["stats", "--json", "--days", "99"]);
    let stats = stats.ok().json();
    let mut days = Vec::new();
    for row in stats["days"].as_array().unwrap() {
        days.push(row["day"].as_str().unwrap());
    }
    days.sort_unstable();

    let page = capped::report(&sandbox, &[]);
    assert!(page.contains("It leaves out 1 earlier day"));
    // The sentence above the totals names the first day, since the totals include it.
    let page = page.replacen(&format!("from <time>{}</time>", days[0]), "", 1);
    let mut charted = days.clone();
    charted.retain(|day| page.contains(&format!(">{day}<")));
    assert_eq!(charted, days[days.len() - 30..]);
}
