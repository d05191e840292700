//! The list of failures above an original.

use toolspool_testkit::sandbox;

use crate::support::{between, chosen, log, page};

fn noise(lines: usize) -> String {
    let line = |number| format!("error: retry {number} failed\n");
    (0..lines).map(line).collect()
}

fn failure_list(page: &str) -> &str {
    between(page, r#"<ul class="failures">"#, "</ul>")
}

#[test]
fn a_noisy_line_does_not_crowd_out_the_other_failures() {
    let sandbox = sandbox!();
    let frames: String = (0..4000)
        .map(|number| format!("\r{number}/4000, 3 failed"))
        .collect();
    let output = format!("{frames}\nerror: disk full\n{}", noise(9000));
    sandbox.run_with_input(&["view"], output).ok();

    let page = page(&sandbox, &["last"]);
    let list = failure_list(chosen(&page));
    assert!(list.contains("error: disk full"), "{list}");
}

#[test]
fn a_search_that_stops_early_says_so_and_still_reads_the_end() {
    let sandbox = sandbox!();
    let frames: String = (0..9000)
        .map(|number| format!("\r{number}/9000, 3 failed"))
        .collect();
    let output = format!("{frames}\nerror: disk full\n");
    let noisy = sandbox.run_with_input(&["view"], output).ok().id();
    sandbox.run_with_input(&["view"], log(9)).ok();

    // Less is searched of a result that is only among the largest.
    let page = page(&sandbox, &["last"]);
    let listed = between(&page, &format!(r#"<article id="{noisy}""#), "</article>");
    assert!(failure_list(listed).contains("error: disk full"));
    assert!(listed.contains("Not all of it was searched"));
}
