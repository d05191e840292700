//! Long stack traces, laid out as Maven and Surefire print them.

use crate::{assert_shows, lines, name, view};

/// The program's own frame, a framework that calls itself, and the caller.
fn frames(thrower: &str, caller: &str) -> String {
    let framework = lines(60, |nth| {
        format!(
            "\tat io.wire.core.{0}Filter.invoke({0}Filter.java:{nth})",
            name(nth)
        )
    });
    format!(
        "\tat com.acme.App.{thrower}(App.java:4)\n{framework}\tat com.acme.{caller}.works({caller}.java:5)\n"
    )
}

fn passing(nth: usize) -> String {
    let test = format!("{}Test", name(nth));
    format!(
        "[INFO] Running com.acme.{test}\n10:00:{nth:02}.5 [main] WARN  com.acme.App - Probe failed, will retry\n\
         java.net.ConnectException: Connection refused: {}.internal\n{}\
         [INFO] Tests run: 1, Failures: 0, Errors: 0, Skipped: 0, Time elapsed: 0.{nth} s - in com.acme.{test}",
        name(nth),
        frames("ping", &test),
    )
}

const RULE: &str =
    "[INFO] ------------------------------------------------------------------------\n";

#[test]
fn the_root_cause_and_the_test_come_before_traces_that_passing_tests_logged() {
    let gist = [
        "[ERROR] works(com.acme.PayTest)  Time elapsed: 0.02 s  <<< ERROR!",
        "java.lang.IllegalStateException: Could not check out",
        "Caused by: java.lang.RuntimeException: Transaction rolled back",
        "Caused by: java.io.IOException: Table \"LEDGER\" not found",
        "[ERROR] Tests run: 21, Failures: 0, Errors: 1, Skipped: 0",
    ];
    let [heading, thrown, cause, root, summary] = gist;
    let [outer, inner, innermost] =
        ["checkout", "reserve", "query"].map(|thrower| frames(thrower, "PayTest"));
    let log = format!(
        "{}[INFO] Running com.acme.PayTest\n\
         [ERROR] Tests run: 1, Failures: 0, Errors: 1, Skipped: 0, Time elapsed: 0.02 s <<< FAILURE! - in com.acme.PayTest\n\
         {heading}\n{thrown}\n{outer}{cause}\n{inner}{root}\n{innermost}\n{}{summary}\n{RULE}[INFO] BUILD FAILURE\n{RULE}",
        lines(10, passing),
        lines(10, |nth| passing(nth + 10)),
    );
    let view = view(&log, 2048);
    assert_shows(&view, &gist);
    assert_shows(
        &view,
        &["App.query(App.java:4)", "PayTest.works(PayTest.java:5)"],
    );
}

#[test]
fn a_build_that_logs_traces_and_passes_shows_that_it_passed() {
    let end = format!(
        "{RULE}[INFO] BUILD SUCCESS\n{RULE}[INFO] Total time:  9.1 s\n[INFO] Finished at: noon\n{RULE}"
    );
    let view = view(&(lines(20, passing) + &end), 24 * 1024);
    assert_shows(&view, &["BUILD SUCCESS"]);
    assert!(view.text.len() < 1900, "{}", view.text);
}

#[test]
fn a_trace_that_ends_in_its_message_is_never_shown_without_it() {
    let calls = lines(80, |nth| {
        let (file, call) = (name(nth), name(nth * 7));
        format!("  File \"/app/{file}.py\", line {nth}, in {call}\n    return self.{call}(request)")
    });
    let message = "shop.models.DoesNotExist: the query matches nothing";
    let steps = lines(100, |nth| format!("Compiling {}", name(nth)));
    let log = format!(
        "{steps}Traceback (most recent call last):\n{calls}{message}\n{steps}\
         The command \"make test\" exited with 1.\n"
    );
    for budget in [1024, 2048, 4096] {
        assert_shows(&view(&log, budget), &["Traceback", message]);
    }
}
