//! The promises that hold for any text: headings, true notes, and an example of every pattern.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use toolspool_view::{Input, View};

use crate::properties::assert_faithful;
use crate::{DEFAULT, assert_shows, lines, name, view, view_of};

/// A way to lay out sections. `{}` stands for a heading's name, and for an item's text.
#[derive(Clone, Copy, Debug)]
struct Layout {
    heading: &'static str,
    item: &'static str,
    between: &'static str,
}

const fn layout(heading: &'static str, item: &'static str, between: &'static str) -> Layout {
    Layout {
        heading,
        item,
        between,
    }
}

const LAYOUTS: [Layout; 9] = [
    layout("/src/{}.js", "  3:14  {}", "\n"),
    layout("./{}:", "{}", "\n"),
    layout("=== {} ===", "{}", ""),
    layout("## {}\n", "{}\n", ""),
    layout(
        "- kind: Pod\n  metadata:\n    name: {}\n  status:",
        "    note: {}",
        "",
    ),
    layout("├── {}", "│   ├── {}", ""),
    layout("[INFO] +- {}", "[INFO] |  +- {}", ""),
    layout("<suite name=\"{}\">", "<case note=\"{}\"/>", "</suite>\n"),
    layout("Package: {}", "Field: {}", "\n"),
];

const MESSAGES: [&str; 6] = [
    "all is as planned",
    "warning: the value is never used",
    "error: the value has no type",
    "the colour was changed",
    "ERROR the disk is full",
    "nobody knows this one",
];

/// For each section, the message of each item. Most are the first.
fn sections() -> impl Strategy<Value = Vec<Vec<usize>>> {
    let message = prop_oneof![40 => Just(0), 3 => Just(1), 1 => 0..MESSAGES.len()];
    prop::collection::vec(prop::collection::vec(message, 2..60), 20..40)
}

/// Names each section `part_N`, and each of its items `of_N`.
fn laid_out(sections: &[Vec<usize>], layout: Layout) -> String {
    let mut text = String::new();
    for (nth, messages) in sections.iter().enumerate() {
        text += &layout.heading.replace("{}", &format!("part_{nth}_"));
        text += "\n";
        for &message in messages {
            text += &layout
                .item
                .replace("{}", &format!("{} of_{nth}_", MESSAGES[message]));
            text += "\n";
        }
        text += layout.between;
    }
    text
}

fn number_after(line: &str, prefix: &str) -> Option<usize> {
    let (_, rest) = line.split_once(prefix)?;
    rest.split(|sign: char| !sign.is_ascii_digit())
        .next()?
        .parse()
        .ok()
}

#[track_caller]
fn assert_true_notes(text: &str, view: &View) {
    let originals: Vec<&str> = text.split_inclusive('\n').collect();
    let mut cut_lines = 0;
    let mut cut_bytes = 0;
    for note in view.text.lines().filter(|line| line.starts_with("[line")) {
        let first = number_after(note, " ").unwrap();
        let last = number_after(note, "-").unwrap_or(first);
        let bytes = originals[first - 1..last].concat().len();
        let (range, _) = note.split_once(" cut").unwrap();
        assert!(
            bytes > range.len() + " cut]\n".len(),
            "{note} replaces {bytes} bytes"
        );
        cut_lines += last + 1 - first;
        cut_bytes += bytes;
    }
    let total = originals.len();
    assert_shows(
        view,
        &[&format!(
            "[{cut_bytes} bytes cut from {cut_lines} of {total} lines"
        )],
    );
}

proptest! {
    #![proptest_config(Config { cases: 48, rng_seed: RngSeed::Fixed(13), failure_persistence: None, max_shrink_iters: 0, ..Config::default() })]

    #[test]
    fn a_line_stands_under_its_own_heading_and_the_notes_are_true(
        sections in sections(),
        layout in prop::sample::select(&LAYOUTS[..]),
        budget in 1024..6000usize,
        failed: bool,
    ) {
        let text = laid_out(&sections, layout);
        let view = view_of(&Input { failed, ..Input::whole(&text.as_bytes()) }, budget);
        let mut heading = None;
        for line in view.text.lines() {
            heading = number_after(line, "part_").or(heading);
            if let Some(section) = number_after(line, "of_") {
                assert_eq!(heading, Some(section), "{line}\n{}", view.text);
            }
        }
        assert_faithful(&text, &view);
        assert_true_notes(&text, &view);
    }

    #[test]
    fn while_there_is_room_only_repeats_are_left_out(
        sections in sections(),
        layout in prop::sample::select(&LAYOUTS[..]),
        failed: bool,
    ) {
        let text = laid_out(&sections, layout);
        let view = view_of(&Input { failed, ..Input::whole(&text.as_bytes()) }, 8192);
        for message in MESSAGES.into_iter().filter(|message| text.contains(message)) {
            assert_shows(&view, &[message]);
        }
    }

    #[test]
    fn a_print_among_passes_is_shown_and_the_view_stays_tiny(
        at in 1..=800usize,
        print in "[a-z]{2,8}( [a-z]{2,8}){1,4} = [0-9]{1,4}",
        pass in prop::sample::select(&["test shop::{} ... ok", "t.py::test_{} PASSED", "  ✓ sorts the {} (3 ms)"][..]),
    ) {
        let line = |nth| if nth == at { print.clone() } else { pass.replace("{}", &name(nth)) };
        let view = view(&(lines(800, line) + "799 passed, 0 failed\n"), 8192);
        assert_shows(&view, &[&print, "799 passed"]);
        assert!(view.text.len() < 1024, "{}", view.text);
    }
}

#[test]
fn each_distinct_error_has_an_example_before_any_has_a_second_and_before_warnings() {
    let line = |nth: usize| match nth % 100 {
        0 => format!("a.c:{nth}:1: error: E{nth} breaks a rule of its own"),
        1..20 => format!("a.c:{nth}:1: error: '{}' is undeclared", name(nth)),
        _ => format!("a.c:{nth}:1: warning: W{:03} is a matter of taste", nth % 7),
    };
    let view = view(&(lines(950, line) + "189 errors\n"), 2048);
    for nth in (100..950).step_by(100) {
        assert_shows(&view, &[&line(nth)]);
    }
    assert_shows(&view, &["is undeclared"]);
}

#[test]
fn a_flood_of_one_error_in_a_failed_step_leaves_room_for_the_others() {
    let flood = lines(200, |nth| {
        format!("a.c:{nth}:1: error: '{}' is undeclared", name(nth))
    });
    let others = lines(20, |nth| {
        let words = [331, 577, 911].map(|factor| name(nth * factor));
        format!("b.c:{nth}:1: error: E{} {}", 100 + nth, words.join(" "))
    });
    let steps = lines(100, |nth| format!("Compiling {}", name(nth)));
    let log = format!("{flood}{others}{steps}The command \"make\" exited with 1.\n");
    assert_shows(&view(&log, 4096), &["is undeclared", &others]);
}

#[test]
fn suites_that_pass_show_their_names_and_not_their_tests() {
    let suite = |nth: usize| {
        let tests = lines(20, |test| {
            format!("  ✔ adds a {} to it (1ms)", name(nth * 20 + test))
        });
        format!("▶ {}\n{tests}", name(nth))
    };
    let view = view(
        &(lines(60, suite) + "ℹ pass 1200\nℹ fail 0\nℹ cancelled 0\n"),
        DEFAULT,
    );
    assert!(view.text.len() < 4096, "{}", view.text);
}

#[test]
fn the_closing_section_is_whole() {
    let durations = lines(25, |nth| {
        format!("0.{nth:02}s call t.py::test_{}", name(nth))
    });
    let closing = format!("==== slowest durations ====\n{durations}==== 2000 passed in 9s ====\n");
    let passes = lines(2000, |nth| format!("t.py::test_{} PASSED", name(nth)));
    assert_shows(&view(&format!("{passes}\n{closing}"), 4096), &[&closing]);
}

#[test]
fn a_table_shows_its_header_its_ends_and_the_rows_that_stand_out() {
    let row = |nth: usize| {
        let state = if nth == 400 { "Pending" } else { "Running" };
        let size = if nth == 600 { 7_000_000 } else { 100 + nth };
        format!("{:20}  {state}  {size:8}  {}", name(nth), name(nth * 7))
    };
    let header = "NAME                  STATE        SIZE  OWNER\n";
    let view = view(&format!("{header}{}", lines(900, row)), 4096);
    assert_shows(
        &view,
        &[
            header,
            &row(1),
            &row(400),
            &row(600),
            &row(900),
            "of 901 lines",
        ],
    );
}

#[test]
fn source_has_an_unbroken_start_then_its_definitions_and_reads_on_from_the_first_cut() {
    let body = lines(20, |nth| format!("    total = add(total, {nth})"));
    let source = lines(90, |nth| format!("def {}(total):\n{body}", name(nth)));
    let view = view(&source, DEFAULT);
    assert!(view.text.starts_with(&source[..DEFAULT / 2]));
    for nth in 1..=90 {
        assert_shows(&view, &[&format!("def {}(total):\n", name(nth))]);
    }
    let first_cut = number_after(&view.text, "\n[lines ").unwrap();
    assert_shows(&view, &[&format!("--lines {first_cut}-")]);
}

#[test]
fn the_ready_call_of_source_tables_and_searches_reads_through_every_cut_and_not_only_the_first() {
    let body = lines(6, |nth| format!("    total = add(total, {nth})"));
    let source = lines(300, |nth| format!("def {}(total):\n{body}", name(nth)));
    let table = |separator: &str| {
        let rows = lines(900, |nth| {
            let state = if nth % 200 == 0 { "failed" } else { "active" };
            [&format!("{:6}", name(nth)), state, "eu-west"].join(separator)
        });
        ["name  ", "state ", "zone\n"].join(separator) + &rows
    };

    let hits = lines(900, |nth| {
        format!("src/{}.rs:{nth}:let total = {nth};", name(nth / 9))
    });

    for text in [source, table("   "), table(","), hits] {
        let view = view(&text, 2048);
        let notes = view
            .text
            .lines()
            .filter_map(|it| it.strip_prefix("[lines "));
        let cuts: Vec<&str> = notes.filter_map(|it| it.split(' ').next()).collect();
        assert!(cuts.len() > 1, "{}", view.text);

        let (first, _) = cuts[0].split_once('-').unwrap();
        let (_, last) = cuts[cuts.len() - 1].split_once('-').unwrap();
        assert_shows(&view, &[&format!("--lines {first}-{last}]")]);
    }
}

#[test]
fn the_ready_call_of_plain_text_starts_at_the_first_cut_even_inside_a_line() {
    let paragraphs = lines(40, |nth| {
        let sentence = format!("The {} walks along the river and rests. ", name(nth));
        sentence.repeat(60)
    });

    let view = view(&paragraphs, 2048);
    let first_cut = number_after(&view.text, " bytes ");
    assert!(first_cut.is_some(), "{}", view.text);
    assert_eq!(
        number_after(&view.text, "--offset "),
        first_cut,
        "{}",
        view.text
    );
}

#[test]
fn the_ready_call_of_a_log_reads_on_in_the_failure_and_not_the_widest_cut() {
    let build = lines(5000, |nth| format!("Compiling {}", name(nth)));
    let errors = lines(200, |nth| {
        format!("a.c:{nth}:1: error: {0} has no {0}_size", name(nth))
    });
    let view = view(&format!("{build}{errors}200 errors\n"), 2048);
    assert!(
        number_after(&view.text, "--lines ") > Some(5000),
        "{}",
        view.text
    );
}

#[test]
fn short_lines_that_reach_the_limit_on_lines_leave_room_for_the_end() {
    let numbers = lines(99_998, |nth| nth.to_string());
    let view = view(&format!("print(x)\n{numbers}END\n"), DEFAULT);
    let end = lines(100, |nth| (99_898 + nth).to_string());
    assert_shows(&view, &["print(x)\n1\n2\n", &format!("{end}END\n")]);
}

#[test]
fn a_heading_that_comes_again_inside_its_paragraph_heads_the_lines_after_it() {
    let suite = |nth: usize| {
        let outcome = match nth {
            205 => "ERROR: the disk is full".to_owned(),
            _ => format!("took {nth} ms"),
        };
        let gap = if nth.is_multiple_of(10) { "\n" } else { "" };
        format!("{gap}Suite shop.{}\n{outcome}", name(nth))
    };
    let view = view(&(lines(400, suite) + "1 failed, 399 passed\n"), 1024);
    let (before, _) = view.text.split_once("ERROR").unwrap();
    let heading = before.lines().rfind(|line| line.starts_with("Suite"));
    assert_eq!(heading, Some(&*format!("Suite shop.{}", name(205))));
}
