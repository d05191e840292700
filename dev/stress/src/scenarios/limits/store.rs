//! The limits of the store, and of the listings and the report that are made from it.

use serde_json::json;
use toolspool_testkit::provider::{Api, POISON, Provider, id_in};
use toolspool_testkit::{Client, Ran, Sandbox};

use super::{BUDGET, FLAT_MIB, Row, capped, capped_gateway, run_capped, try_rows, view};
use crate::check::{MIB, Trial};
use crate::clock::Clock;
use crate::doors::{self, last_sent, one_result};

const MINUTE: u64 = 60;
const HOUR: u64 = 60 * MINUTE;
const DAY: u64 = 24 * HOUR;

pub fn ages(trial: &Trial) -> String {
    const ROWS: &[Row] = &[
        ("keep_for, REMEMBER_REMOVED", age),
        ("keep_pinned_for", pinned_age),
        ("the hour of max_store", spared),
        ("spellings of durations", spellings),
        ("MAX_DAYS", days),
    ];
    try_rows(trial, ROWS, &[])
}

pub fn records(trial: &Trial) -> String {
    const ROWS: &[Row] = &[
        ("RECENT", listing),
        ("LABEL_BYTES", label),
        ("HELD_PART_BYTES, MAX_REASON_BYTES", unstored),
        ("TOOL_BYTES", tool),
        ("RECENT_BATCHES, EVENTS", batches),
        (
            "the report's CONTEXT, SHOWN, VIEW_BYTES, VIEW_LINES",
            excerpts,
        ),
    ];
    try_rows(
        trial,
        ROWS,
        &[
            ("the report's RECENT", chosen),
            ("SEARCH_BYTES", large_report),
        ],
    )
}

fn run(sandbox: &Sandbox, arguments: &[&str]) -> String {
    run_capped(sandbox, FLAT_MIB, arguments).ok().stdout
}

fn run_later(sandbox: &Sandbox, seconds: u64, arguments: &[&str]) -> Ran {
    let clock = Clock::new(sandbox);
    clock.set(&format!("+{seconds}"));
    clock
        .drive(&mut capped(sandbox, FLAT_MIB, arguments))
        .output()
        .unwrap()
        .into()
}

/// The result outlives a prune ten minutes short of `seconds`, and not one just past them. A read would be a use.
#[track_caller]
fn assert_expires(sandbox: &Sandbox, id: &str, seconds: u64, flags: &[&str]) {
    let is_kept = |seconds| {
        run_later(sandbox, seconds, &[&["prune"], flags].concat()).ok();
        sandbox.store().join("originals").join(id).exists()
    };
    assert_eq!(
        [seconds - 10 * MINUTE, seconds + 1].map(is_kept),
        [true, false],
        "{flags:?}"
    );
    sandbox.run(&["read", id]).fails_with("expired");
}

fn stored(sandbox: &Sandbox, bytes: usize) -> String {
    view(sandbox, "x".repeat(bytes)).0["id"]
        .as_str()
        .unwrap()
        .to_owned()
}

fn age(trial: &Trial) {
    let sandbox = trial.sandbox();
    let id = stored(&sandbox, 2 * BUDGET);
    assert_expires(&sandbox, &id, 14 * DAY, &[]);
    for (seconds, words) in [
        (379 * DAY - 10 * MINUTE, "expired"),
        (379 * DAY + 2, "unknown"),
    ] {
        run_later(&sandbox, seconds, &["prune"]).ok();
        sandbox.run(&["read", &id]).fails_with(words);
    }
}

fn pinned_age(trial: &Trial) {
    let (sandbox, provider) = (trial.sandbox(), Provider::start());
    capped_gateway(&sandbox, &provider, 2 * FLAT_MIB)
        .client
        .ask(&one_result(Api::Chat, true, 0, POISON));
    assert_expires(&sandbox, id_in(&last_sent(&provider)[0]), 90 * DAY, &[]);
}

/// The size is that on disk, with the index of its lines.
fn spared(trial: &Trial) {
    let sandbox = trial.sandbox();
    let [small, large] = [MIB - 1024, MIB + 1].map(|bytes| stored(&sandbox, bytes));
    run(&sandbox, &["prune", "--max-store", "1"]);
    sandbox.run(&["read", &large]).fails_with("expired");
    assert_expires(&sandbox, &small, HOUR, &["--max-store", "1"]);
}

fn spellings(trial: &Trial) {
    let a_day = ["86400", "'1d'", "'1 day'", "'24H'", "'23h 60m'", "'1440M'"]
        .map(|spelling| (spelling, DAY));
    for (spelling, seconds) in a_day
        .into_iter()
        .chain([("'1.5 days'", 36 * HOUR), ("'2 weeks'", 14 * DAY)])
    {
        let sandbox = trial.sandbox();
        sandbox.write(spelling, format!("keep_for = {spelling}"));
        assert_expires(
            &sandbox,
            &stored(&sandbox, 2 * BUDGET),
            seconds,
            &["--config", spelling],
        );
    }
}

fn report(sandbox: &Sandbox, arguments: &[&str]) -> String {
    run(sandbox, &[&["report", "--output", "-"], arguments].concat())
}

fn days(trial: &Trial) {
    let sandbox = trial.sandbox();
    sandbox.write("input", "text");
    (0..31).for_each(|day| drop(run_later(&sandbox, day * DAY, &["view", "--json", "input"]).ok()));
    let (stats, page) = (
        run_capped(&sandbox, FLAT_MIB, &["stats", "--json", "--days", "99"])
            .ok()
            .json(),
        report(&sandbox, &[]),
    );
    let mut days = Vec::from_iter(
        stats["days"]
            .as_array()
            .unwrap()
            .iter()
            .map(|day| day["day"].as_str().unwrap()),
    );
    days.sort_unstable();
    let charted = Vec::from_iter(
        days.iter()
            .copied()
            .filter(|day| page.contains(&format!(">{day}<"))),
    );
    assert_eq!(charted, days[days.len() - 30..]);
}

fn listing(trial: &Trial) {
    let sandbox = trial.sandbox();
    let ids = Vec::from_iter((0..51).map(|_| stored(&sandbox, 9)));
    let listed = run(&sandbox, &["list"]);
    assert_eq!(
        Vec::from_iter(ids.iter().filter(|id| !listed.contains(*id))),
        [&ids[0]]
    );
}

fn label(trial: &Trial) {
    let sandbox = trial.sandbox();
    let line = format!(": {}", "x".repeat(399));
    run(&sandbox, &["run", "--json", "-c", &line]);
    assert!(run(&sandbox, &["list"]).contains(&format!("label={:?}", &line[..100])));
    let page = report(&sandbox, &["last"]);
    assert!(page.contains(&line[..400]) && !page.contains(&line));
}

/// The store's long path leads through a file.
fn unstored(trial: &Trial) {
    let sandbox = trial.sandbox();
    let store = sandbox
        .write("file", "")
        .join("s".repeat(250))
        .join("t".repeat(250));
    let ran = run_capped(
        &sandbox,
        FLAT_MIB,
        &["run", "--store", store.to_str().unwrap(), "seq", "999999"],
    )
    .ok();
    let note = ran
        .stdout
        .lines()
        .find(|line| line.contains("was not kept"))
        .expect(&ran.stdout);
    assert!(
        note.contains("Not a directory")
            && note.split_once("kept: ").unwrap().1.len() <= 260 + "]".len(),
        "{note}"
    );
    assert!(
        ran.stdout.contains("bytes 524288-6291456 were not kept"),
        "{}",
        ran.stdout
    );
    assert!(
        ran.stdout.contains("\n1\n") && ran.stdout.contains("\n999999\n"),
        "{}",
        ran.stdout
    );
}

fn large_report(trial: &Trial) {
    let sandbox = trial.sandbox();
    run(
        &sandbox,
        &[
            "run",
            "-c",
            "yes one row | head -c 256M; echo $((6 * 7)) at the end",
        ],
    );
    assert!(report(&sandbox, &[]).contains(">42 at the end"));
}

fn tool(trial: &Trial) {
    let sandbox = trial.sandbox();
    let mut client = Client::spawn(&mut capped(
        &sandbox,
        FLAT_MIB,
        &doors::wrap(&sandbox, &"x".repeat(2000)),
    ));
    client.call(&"t".repeat(1025), json!({}));
    let stats = run_capped(&sandbox, FLAT_MIB, &["stats", "--json"])
        .ok()
        .json();
    assert_eq!(stats["tools"][0]["tool"], "t".repeat(1024));
}

fn batches(trial: &Trial) {
    let (sandbox, provider) = (trial.sandbox(), Provider::start());
    let gateway = capped_gateway(&sandbox, &provider, 2 * FLAT_MIB);
    for number in 1..=31 {
        gateway
            .client
            .ask(&one_result(Api::Chat, true, number, POISON));
        if matches!(number, 20 | 21) {
            assert_eq!(
                report(&sandbox, &[]).contains("older ones are in"),
                number == 21
            );
        }
    }
    let log = |flags: &[&str]| run(&sandbox, &[&["guard", "log"], flags].concat());
    let rows = |flags| log(flags).matches("withheld").count();
    assert!(
        rows(&[]) == rows(&["-n", "30"]) && rows(&[]) < rows(&["-n", "31"]),
        "{}",
        log(&[])
    );
}

fn chosen(trial: &Trial) {
    let sandbox = trial.sandbox();
    for (letter, bytes) in [("q", 4 * BUDGET), ("z", 2 * BUDGET)] {
        view(&sandbox, letter.repeat(bytes));
    }
    (0..199).for_each(|_| drop(stored(&sandbox, 9)));
    assert!(report(&sandbox, &[]).contains("zzzzzzzz"));
    stored(&sandbox, 9);
    assert!(report(&sandbox, &[]).contains("qqqqqqqq"));
}

fn excerpts(trial: &Trial) {
    let is_cut = |budget: &str, input: String| {
        let sandbox = trial.sandbox();
        sandbox.write("input", input);
        run(&sandbox, &["view", "--json", "--budget", budget, "input"]);
        let page = report(&sandbox, &["last", "--budget", budget]);
        assert!(page.len() < 2 * MIB, "a page of {} bytes", page.len());
        page.contains("left out of this report")
    };
    assert_eq!(
        [3000, 3001].map(|lines| is_cut("1KiB", "a line\n".repeat(lines))),
        [false, true]
    );
    assert_eq!(
        [192 << 10, 400 << 10].map(|bytes| is_cut("1KiB", "x".repeat(bytes))),
        [false, true]
    );
    assert_eq!(
        [255 << 10, (256 << 10) + 1, (512 << 10) + 1]
            .map(|bytes| is_cut("1MiB", "x".repeat(bytes))),
        [false, true, true]
    );
}
