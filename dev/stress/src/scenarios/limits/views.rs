//! The limits on a view's size, and on what its parsers accept.

use toolspool_testkit::{Ran, Sandbox};

use super::capped::{self, FLAT_MIB};
use super::{BUDGET, MAX_LINES};
use crate::check::Options;

pub fn check(options: &Options) -> String {
    let sandbox = options.sandbox();
    budget_and_lines(&sandbox);
    json_depth_and_numbers(&sandbox);
    escapes(&sandbox);
    huge_pattern(&sandbox);
    "the budget, lines, JSON depth and numbers, escapes, padding, patterns".into()
}

fn view_with_budget(sandbox: &Sandbox, input: &str, budget: &str) -> Ran {
    sandbox.run_with_input(&["view", "--budget", budget], input)
}

fn budget_and_lines(sandbox: &Sandbox) {
    view_with_budget(sandbox, "text", "1023").fails_with("the least is 1 KiB");
    assert_fits_exactly(sandbox, "x", 1024, 1024);
    assert_fits_exactly(sandbox, "x", BUDGET, BUDGET);
    assert_fits_exactly(sandbox, "x\n", MAX_LINES, BUDGET);
}

/// Asserts that `count` copies of `piece` pass whole, and that one more copy turns them into a view.
fn assert_fits_exactly(sandbox: &Sandbox, piece: &str, count: usize, budget: usize) {
    let budget_argument = budget.to_string();

    let fitting = piece.repeat(count);
    let whole = view_with_budget(sandbox, &fitting, &budget_argument).ok();
    assert!(whole.stdout == fitting);

    let too_long = piece.repeat(count + 1);
    let viewed = view_with_budget(sandbox, &too_long, &budget_argument).ok();
    let view = viewed.stdout;
    let is_bounded = view.len() <= budget && view.lines().count() <= MAX_LINES;
    assert!(view.starts_with("id=") && is_bounded, "{view}");
}

fn json_depth_and_numbers(sandbox: &Sandbox) {
    // This string makes each document too long to pass whole.
    let long_string = format!("\"{}\"", "x".repeat(BUDGET));
    let is_json = |document: String| capped::view(sandbox, document).receipt["kind"] == "json";

    let nested = |depth| format!("{}{long_string}{}", "[".repeat(depth), "]".repeat(depth));
    assert!(is_json(nested(128)));
    assert!(!is_json(nested(129)));

    let with_number = |digits| format!("[{},{long_string}]", "1".repeat(digits));
    assert!(is_json(with_number(4095)));
    assert!(!is_json(with_number(4096)));
}

fn escapes(sandbox: &Sandbox) {
    // Three bytes of the sequence are its opening and its end.
    let shows_title = |sequence_bytes: usize| {
        let title = "t".repeat(sequence_bytes - 3);
        let view = capped::view(sandbox, format!("\x1b]{title}\x07shown"));
        view.text.contains("ttt")
    };
    assert!(!shows_title(4096));
    assert!(shows_title(4097));

    let moved_far_right = view_with_budget(sandbox, "\x1b[999999999Cx", "24KiB");
    assert_eq!(moved_far_right.stdout, " ".repeat(200) + "x");
}

fn huge_pattern(sandbox: &Sandbox) {
    let arguments = ["read", "last", "--grep", r"((\w{100}){100}){100}"];
    capped::run_with_cap(sandbox, 4 * FLAT_MIB, &arguments).fails_with("pattern");
}
