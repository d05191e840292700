//! Long and monotonous logs, on both sides of the sizes at which the view stops reading every line.

use toolspool_view::{Input, Kind};

use crate::{DEFAULT, assert_shows, lines, name, view, view_of};

/// Line counts of a log that is read whole, of one whose middle is looked at line by line, and of one that is searched.
const WHOLE: usize = 3_000;
const LOOKED_AT: usize = 30_000;
const SEARCHED: usize = 320_000;

const FAULTS: [&str; 14] = [
    "src/pay.zig:12:9: error: use of undeclared identifier 'totl'",
    "FATAL: password authentication failed for user \"shop\"",
    "panic: runtime error: index out of range [5] with length 3",
    "Segmentation fault (core dumped)",
    "not ok 17 - totals are rounded",
    "ld: undefined reference to `price_of'",
    "! Undefined control sequence.",
    "** (MatchError) no match of right hand side value: nil",
    "npm ERR! code ERESOLVE",
    "/bin/sh: 1: protoc: not found",
    "Killed",
    "pay.qx(88): E4417 operand kinds disagree",
    "?? frobnicator refuses widget 'left'",
    "Fehler in Zeile 7: Ausdruck erwartet",
];

/// Makes the ordinary line of each number.
type Routine = fn(usize) -> String;

fn with_fault(count: usize, at: usize, fault: &str, routine: Routine) -> String {
    lines(count, |nth| {
        if nth == at {
            fault.to_owned()
        } else {
            routine(nth)
        }
    })
}

#[test]
fn a_lone_fault_is_shown_whatever_the_tool_and_the_routine() {
    let routines: [Routine; 5] = [
        |nth| format!("[{nth}/3000] Building object {}", name(nth)),
        |nth| {
            format!(
                "2026-03-01T10:00:00Z INFO served /items/{nth} in {} ms",
                nth % 90
            )
        },
        |nth| format!("line {nth}"),
        |nth| nth.to_string(),
        |nth| format!("unit {nth} lowered to the intermediate form, and all is well with it"),
    ];
    for (routine, fault) in routines
        .into_iter()
        .flat_map(|routine| FAULTS.map(|fault| (routine, fault)))
    {
        let view = view(&with_fault(1200, 700, fault, routine), 2048);
        assert_shows(&view, &[fault, &routine(1), &routine(1200)]);
    }
}

#[test]
fn lone_faults_are_found_at_any_size_and_keep_their_line_numbers() {
    for count in [WHOLE, LOOKED_AT, SEARCHED] {
        let fault_at = |nth: usize| {
            FAULTS
                .get(nth / (count / 16))
                .filter(|_| nth % (count / 16) == 99)
        };
        let log = lines(count, |nth| {
            fault_at(nth).map_or_else(|| format!("step {nth}"), |fault| fault.to_string())
        });
        let view = view(&log, DEFAULT);
        assert_shows(&view, &FAULTS[..12]);
        crate::properties::assert_faithful(&log, &view);
    }
}

#[test]
fn a_fault_with_no_known_word_is_found_in_a_searched_log() {
    let view = view(
        &with_fault(SEARCHED, 200_000, FAULTS[13], |nth| format!("step {nth}")),
        DEFAULT,
    );
    assert_shows(&view, &[FAULTS[13]]);
}

#[test]
fn repeats_fold_into_one_example_and_an_exact_count() {
    for count in [WHOLE, LOOKED_AT, SEARCHED] {
        let line = |nth| {
            if nth % 10 == 5 {
                format!("ERROR no reply {nth}")
            } else {
                format!("INFO job {nth}")
            }
        };
        let view = view(
            &with_fault(count, count / 2, "ERROR disk is full", line),
            DEFAULT,
        );
        assert_shows(&view, &["ERROR no reply 5\n", "ERROR disk is full"]);
        let shown = view.text.matches("ERROR no reply").count();
        assert!(shown <= 2 && view.text.len() < 1024, "{}", view.text);
        assert_shows(
            &view,
            &[&format!(" {} more like this]", count / 10 - shown)],
        );
    }
}

#[test]
fn a_passing_build_of_200_kb_takes_under_2_kib() {
    let builds: [(Routine, &str); 4] = [
        (
            |nth| format!("   Compiling {} v1.{nth}.0", name(nth)),
            "    Finished `dev` profile in 81.20s",
        ),
        (
            |nth| format!("test error_{}::fails_when_bad ... ok", name(nth)),
            "test result: ok. 7000 passed; 0 failed",
        ),
        (
            |nth| format!("cc -c {0}.c\n{0}.c:{nth}:1: warning: unused {0}", name(nth)),
            "Build succeeded.",
        ),
        (
            |nth| format!("ERROR rejected {} as the test expects", name(nth)),
            "7000 tests passed",
        ),
    ];
    for (line, last) in builds {
        let log = lines(7000, line) + last;
        let view = view(&log, DEFAULT);
        assert!(
            log.len() > 190_000 && view.text.len() < 1800,
            "{}",
            view.text
        );
        assert_eq!(view.kind, Kind::Log);
        assert_shows(&view, &[line(1).lines().next().unwrap(), last]);
    }
}

#[test]
fn a_failed_status_makes_room_for_evidence_with_no_words_of_failure() {
    let log = lines(3000, |nth| format!("Checking {}", name(nth)))
        + &lines(80, |nth| {
            format!("would reformat {} and {}", name(nth), name(nth * 7))
        });
    let (log, failed) = (log.as_bytes(), true);
    let [quiet, hinted] = [false, failed].map(|failed| {
        view_of(
            &Input {
                failed,
                ..Input::whole(&log)
            },
            DEFAULT,
        )
    });
    assert!(quiet.text.len() < 2048);
    assert!(
        hinted.text.matches("would reformat").count()
            > quiet.text.matches("would reformat").count(),
        "{}",
        hinted.text
    );
}

#[test]
fn a_huge_line_does_not_hide_the_failure_after_it() {
    let build = lines(500, |nth| format!("Compiling {}", name(nth)));
    let log = format!(
        "{build}{}\nerror: linker ran out of memory\n{build}",
        "x".repeat(6 << 20)
    );
    assert_shows(&view(&log, 4096), &["error: linker ran out of memory"]);
}

#[test]
fn the_end_of_a_long_line_can_report_the_failure() {
    let line = format!(
        "Running {} with seed 7: FAILED (timeout)",
        "--flag ".repeat(60)
    );
    let log = with_fault(WHOLE, 1500, &line, |nth| format!("Running {}", name(nth)));
    assert_shows(&view(&log, DEFAULT), &[&line]);
}

#[test]
fn a_server_error_stands_out_among_requests_that_differ_only_in_numbers() {
    let formats: [fn(usize, u16) -> String; 3] = [
        |nth, status| {
            format!(
                "10.0.0.7 - - [01/Mar/2026:10:00:00 +0000] \"GET /items/{nth} HTTP/1.1\" {status} 500"
            )
        },
        |nth, status| format!("2026-03-01 10:00:00 INFO POST /items/{nth} {status} 503 ms"),
        |nth, status| format!("level=info msg=served item={nth} status={status} error=nil"),
    ];
    for format in formats {
        let view = view(
            &lines(WHOLE, |nth| {
                format(nth, if nth == 1700 { 502 } else { 200 })
            }),
            DEFAULT,
        );
        assert_shows(&view, &[&format(1700, 502)]);
        // One failure does not make data a log, and only a log leaves its budget unspent.
        assert!(
            view.kind == Kind::Text || view.text.len() < 1024,
            "{}",
            view.text
        );
    }
}

#[test]
fn messages_in_another_script_are_told_apart() {
    let line = |nth| match nth {
        1500 => "ERROR диск заполнен".to_owned(),
        _ => format!("ERROR нет ответа {nth}"),
    };
    assert_shows(
        &view(&lines(WHOLE, line), DEFAULT),
        &[&line(1), &line(1500)],
    );
}

#[test]
fn a_lone_error_is_shown_among_lines_that_end_like_source() {
    let log = with_fault(WHOLE, 1500, FAULTS[1], |nth| {
        format!("served {{item: {nth}}}")
    });
    assert_shows(&view(&log, DEFAULT), &[FAULTS[1]]);
}

#[test]
fn a_failure_after_a_long_row_of_dots_is_shown() {
    let line = format!(
        "tests/dates.py {}Fatal error: Segmentation fault",
        ".".repeat(3000)
    );
    let view = view(
        &with_fault(WHOLE, 1500, &line, |nth| format!("Running {}", name(nth))),
        4096,
    );
    assert_shows(
        &view,
        &[
            "tests/dates.py ...",
            "[line 1500 bytes ",
            "...Fatal error: Segmentation fault\n",
        ],
    );
}

#[test]
fn one_error_does_not_fill_the_budget_with_routine() {
    let routines: [Routine; 2] = [
        |nth| format!("   Compiling {} v0.1.0", name(nth)),
        |nth| format!("handled {} for {}", name(nth), name(nth * 7)),
    ];
    for routine in routines {
        let log = with_fault(8000, 4000, "error: bad", routine).into_bytes();
        let view = view_of(
            &Input {
                failed: true,
                ..Input::whole(&log)
            },
            DEFAULT,
        );
        assert!(
            view.text.contains("error: bad") && view.text.len() < 6000,
            "{}",
            view.text
        );
    }
}

#[test]
fn a_line_that_differs_from_the_routine_only_in_its_digits_is_still_read() {
    for (routine, fault) in [
        ("served status=200", "served status=503"),
        ("checked: 0 failed", "checked: 2 failed"),
    ] {
        let log = lines(2000, |nth| {
            format!(
                "INFO batch {nth:04} {}",
                if nth == 900 { fault } else { routine }
            )
        });
        assert_shows(&view(&log, 2048), &[fault]);
    }
}
