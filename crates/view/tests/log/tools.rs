//! Real output of real tools, each with faults planted in a small project. Could an agent fix them from the view?

use toolspool_view::Kind;

use crate::{DEFAULT, assert_shows, lines, name, view};

/// The evidence must be there at any budget that can hold it, and the snapshot shows what else is.
#[track_caller]
fn check(tool: &str, evidence: &[&str]) {
    let log = std::fs::read_to_string(format!(
        "{}/tests/log/fixtures/{tool}.txt",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap();
    for budget in [4096, 8192, DEFAULT] {
        let view = view(&log, budget);
        assert_eq!(view.kind, Kind::Log);
        assert_shows(&view, evidence);
    }
    insta::assert_snapshot!(tool, view(&log, 4096).text);
}

#[test]
fn cargo_test() {
    let panic = "panicked at src/lib.rs:807:9:\nassertion `left == right` failed: total of two items\n  left: 202\n right: 203\n";
    check(
        "cargo-test-middle",
        &[
            "   Compiling shop",
            panic,
            "4: shop::tests::quote_batch",
            "399 passed; 1 failed",
        ],
    );
}

#[test]
fn cargo_test_that_passes() {
    check(
        "cargo-test-none",
        &["   Compiling shop", "test result: ok. 400 passed; 0 failed"],
    );
}

#[test]
fn cargo_build_with_one_error_among_warnings() {
    let error = "error[E0308]: mismatched types\n   --> src/lib.rs:669:22\n    |\n669 |     let limit: u32 = \"200\";";
    check(
        "cargo-build-middle",
        &[
            error,
            "expected `u32`, found `&str`",
            "could not compile `shop`",
        ],
    );
    let view = view(include_str!("fixtures/cargo-build-middle.txt"), DEFAULT);
    assert!(view.text.len() < 2048, "{}", view.text);
}

#[test]
fn pytest() {
    let source =
        "        items = [200, 2]\n>       assert total(items) == {\"count\": 2, \"sum\": 203}\n";
    check(
        "pytest-middle",
        &[
            source,
            "{'sum': 202} != {'sum': 203}",
            "test_shop.py:1007",
            "1 failed, 399 passed",
        ],
    );
}

#[test]
fn jest() {
    let diff = "    -   \"sum\": 203,\n    +   \"sum\": 202,\n";
    check(
        "jest-middle",
        &[
            "● joins the cache",
            diff,
            "> 603 |",
            "(shop.test.js:603:27)",
            "1 failed, 399 passed",
        ],
    );
}

#[test]
fn gcc_under_make() {
    let excerpt =
        "did you mean ‘count’?\n    3 |     return cart->cuont;\n      |                  ^~~~~\n";
    check(
        "make-middle",
        &[
            "index_query.c:3:18: error",
            excerpt,
            "index_query.o] Error 1",
            "not remade",
        ],
    );
}

#[test]
fn tsc_with_one_error_unlike_four_hundred() {
    check(
        "tsc-many",
        &[
            "src/clamp_header.ts(1,14): error TS2322",
            "Cannot find module './gone'",
            "more like this]",
        ],
    );
}

#[test]
fn maven_with_long_traces_and_harmless_exceptions() {
    check(
        "maven-middle",
        &[
            "java.lang.AssertionError: total of two items expected:<203> but was:<202>",
            "at shop.MergeHeaderTest.works(MergeHeaderTest.java:4)",
            "cannot price order 7\n\tat shop.LoadPathTest.works(LoadPathTest.java:4)",
            "Caused by: java.lang.NumberFormatException: For input string: \"12,50\"",
            "Tests run: 60, Failures: 1, Errors: 1",
            "BUILD FAILURE",
        ],
    );
}

fn failed_test(nth: usize, message: &str) -> String {
    let name = name(nth);
    format!(
        "---- {name} stdout ----\n\nthread '{name}' panicked at src/lib.rs:{nth}:9:\n{message}\n  left: {nth}\n right: 0\n"
    )
}

#[test]
fn the_first_of_five_hundred_failures_is_whole_and_an_unlike_one_is_not_lost() {
    let message = |nth| {
        if nth == 400 {
            "attempt to divide by zero: lookup failed"
        } else {
            "assertion `left == right` failed"
        }
    };
    let log = lines(500, |nth| format!("test {} ... FAILED", name(nth)))
        + &lines(500, |nth| failed_test(nth, message(nth)))
        + "test result: FAILED. 0 passed; 500 failed\n";
    for budget in [2048, 4096, DEFAULT] {
        let view = view(&log, budget);
        assert_shows(
            &view,
            &[
                &failed_test(1, message(1)),
                &failed_test(400, message(400)),
                "500 failed",
                "more like this]",
            ],
        );
        assert!(!view.text.contains("src/lib.rs:250:9"), "{}", view.text);
    }
}

#[test]
fn each_of_twenty_distinct_failures_is_whole_where_there_is_room() {
    let error = |nth| {
        format!(
            "{0}.c:{nth}:5: error: {0} is not a type\n  {nth} |   {0} x;\n      |   ^~~~\n",
            name(nth)
        )
    };
    let log = lines(4000, |nth| {
        if nth % 200 == 7 {
            error(nth)
        } else {
            format!("Compiling {}", name(nth))
        }
    });
    let view = view(&log, DEFAULT);
    (7..4000)
        .step_by(200)
        .for_each(|nth| assert_shows(&view, &[&error(nth)]));
    assert!(view.text.len() < 8192, "{}", view.text);
}

#[test]
fn a_deep_python_traceback_keeps_the_frame_that_raised() {
    let frames = lines(60, |nth| {
        format!(
            "  File \"app/{0}.py\", line {nth}, in {0}\n    return step_{0}(order)",
            name(nth)
        )
    });
    let work = lines(2000, |nth| format!("INFO priced order {nth}"));
    let view = view(
        &format!("{work}Traceback (most recent call last):\n{frames}KeyError: 'currency'\n{work}"),
        2048,
    );
    assert_shows(
        &view,
        &[
            "Traceback",
            "line 60, in jeba\n    return step_jeba(order)\nKeyError: 'currency'",
        ],
    );
}
