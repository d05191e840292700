//! The limits on what the store records, and on the listings and the report that are made from those records.

use std::ops::RangeInclusive;

use serde_json::json;
use toolspool_testkit::provider::{Api, POISON};

use super::capped::{self, GATEWAY_MIB};
use super::{BUDGET, LimitTest, run_tests};
use crate::check::{KIB, MIB, Options};
use crate::rpc;
use crate::turns::one_result;

const ALWAYS: &[LimitTest] = &[
    ("MAX_LISTED_RESULTS", listed_results),
    ("MAX_LABEL_BYTES", label_length),
    ("HELD_PART_BYTES, MAX_REASON_BYTES", unstored_output),
    ("MAX_TOOL_NAME_BYTES", tool_name_length),
    ("MAX_LISTED_BATCHES, MAX_EVENTS", listed_batches),
    ("Detail::FULL", report_excerpts),
];

const FULL_FORM_ONLY: &[LimitTest] = &[
    ("MAX_SEARCHED_RESULTS", result_chosen_for_report),
    ("a report of 256 MiB", report_of_huge_result),
];

/// The size of a result whose content does not matter.
const TINY_BYTES: usize = 9;

pub fn check(options: &Options) -> String {
    run_tests(options, ALWAYS, FULL_FORM_ONLY)
}

/// A listing of 51 results leaves out only the oldest.
fn listed_results(options: &Options) {
    let sandbox = options.sandbox();
    let ids: Vec<String> = (0..51)
        .map(|_| capped::store_bytes(&sandbox, TINY_BYTES))
        .collect();

    let listing = capped::run(&sandbox, &["list"]).ok().stdout;
    let unlisted: Vec<&String> = ids.iter().filter(|id| !listing.contains(*id)).collect();
    assert_eq!(unlisted, [&ids[0]]);
}

/// Of a command line of 401 bytes, the listing shows 100 and the report shows 400.
fn label_length(options: &Options) {
    let sandbox = options.sandbox();
    let script = format!(": {}", "x".repeat(399));
    capped::run(&sandbox, &["run", "--json", "-c", &script]).ok();

    let listing = capped::run(&sandbox, &["list"]).ok().stdout;
    assert!(listing.contains(&format!("label={:?}", &script[..100])));

    let page = capped::report(&sandbox, &["last"]);
    assert!(page.contains(&script[..400]) && !page.contains(&script));
}

/// The store cannot be created, because its long path leads through a file. The view must still show both ends of the
/// output, and give a short reason for the rest.
fn unstored_output(options: &Options) {
    let sandbox = options.sandbox();
    let file = sandbox.write("file", "");
    let store = file.join("s".repeat(250)).join("t".repeat(250));
    let arguments = ["run", "--store", store.to_str().unwrap(), "seq", "999999"];
    let view = capped::run(&sandbox, &arguments).ok().stdout;

    let note = view.lines().find(|line| line.contains("was not kept"));
    let note = note.expect(&view);
    let (_, reason) = note.split_once("kept: ").unwrap();
    assert!(note.contains("Not a directory"), "{note}");
    assert!(reason.len() <= 260 + "]".len(), "{note}");

    for expected in ["bytes 524288-6291456 were not kept", "\n1\n", "\n999999\n"] {
        assert!(view.contains(expected), "{view}");
    }
}

fn tool_name_length(options: &Options) {
    let sandbox = options.sandbox();
    let arguments = rpc::wrap_arguments(&sandbox, &"x".repeat(2000));
    let mut client = capped::wrapper(&sandbox, &arguments);
    client.call(&"t".repeat(1025), json!({}));

    let stats = capped::run(&sandbox, &["stats", "--json"]).ok().json();
    assert_eq!(stats["tools"][0]["tool"], "t".repeat(1024));
}

/// The report tells of 20 withheld batches in full, and `guard log` lists 30 by default.
fn listed_batches(options: &Options) {
    let (sandbox, _provider, gateway) = capped::gateway(options, GATEWAY_MIB);
    let withhold = |numbers: RangeInclusive<u64>| {
        for number in numbers {
            let conversation = one_result(Api::Chat, true, number, POISON);
            gateway.client.ask(&conversation);
        }
    };

    let report_omits_some = || capped::report(&sandbox, &[]).contains("older ones are in");
    withhold(1..=20);
    assert!(!report_omits_some());
    withhold(21..=21);
    assert!(report_omits_some());

    withhold(22..=31);
    let log = |flags: &[&str]| {
        let arguments = [&["guard", "log"], flags].concat();
        capped::run(&sandbox, &arguments).ok().stdout
    };
    let rows = |log: &str| log.matches("withheld").count();
    let by_default = log(&[]);
    assert_eq!(rows(&by_default), rows(&log(&["-n", "30"])), "{by_default}");
    assert!(
        rows(&by_default) < rows(&log(&["-n", "31"])),
        "{by_default}"
    );
}

fn report_excerpts(options: &Options) {
    let is_cut = |budget: &str, input: String| {
        let sandbox = options.sandbox();
        sandbox.write("input", input);
        capped::run(&sandbox, &["view", "--json", "--budget", budget, "input"]).ok();

        let page = capped::report(&sandbox, &["last", "--budget", budget]);
        assert!(page.len() < 2 * MIB, "a page of {} bytes", page.len());
        page.contains("left out of this report")
    };

    // With a small view, the size of the original decides.
    assert!(!is_cut("1KiB", "a line\n".repeat(3000)));
    assert!(is_cut("1KiB", "a line\n".repeat(3001)));
    assert!(!is_cut("1KiB", "x".repeat(192 * KIB)));
    assert!(is_cut("1KiB", "x".repeat(400 * KIB)));

    // With a budget that shows everything, the size of the view decides. The colour makes the view differ from the
    // original, because the report draws no view beside an original that was passed on unchanged.
    let coloured = |bytes| "\x1b[1m".to_owned() + &"x".repeat(bytes);
    assert!(!is_cut("1MiB", coloured(255 * KIB)));
    assert!(is_cut("1MiB", coloured(256 * KIB + 1)));

    // Without a view, the amount of shown text decides.
    assert!(is_cut("1MiB", "x".repeat(512 * KIB + 1)));
}

/// The report shows a cut result from among the newest 200. If none of those was cut, it shows the largest of all.
fn result_chosen_for_report(options: &Options) {
    let sandbox = options.sandbox();
    capped::view(&sandbox, "q".repeat(4 * BUDGET));
    capped::view(&sandbox, "z".repeat(2 * BUDGET));
    for _ in 0..199 {
        capped::store_bytes(&sandbox, TINY_BYTES);
    }
    let chosen_has = |text: &str| {
        let page = capped::report(&sandbox, &[]);
        let first_result = page.split("</article>").next().unwrap();
        first_result.contains(text)
    };
    assert!(chosen_has("zzzzzzzz"));

    capped::store_bytes(&sandbox, TINY_BYTES);
    assert!(chosen_has("qqqqqqqq"));
}

fn report_of_huge_result(options: &Options) {
    let sandbox = options.sandbox();
    // The shell computes the number, so that the report cannot take it from the command line.
    let script = "yes one row | head -c 256M; echo $((6 * 7)) at the end";
    capped::run(&sandbox, &["run", "-c", script]).ok();
    assert!(capped::report(&sandbox, &[]).contains(">42 at the end"));
}
