//! What holds of every view of records: each has its heading, no pattern is missing while there is
//! room, the counts are true, and `shown` is what the text holds.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use toolspool_view::{Kind, View};

use crate::streams::Command;
use crate::{budget, shown_text, view, view_of};

const WORDS: [&str; 6] = ["routine", "alder", "birch", "cedar", "dogwood", "elm"];

/// For each record, an index into [`WORDS`]. Nearly all are routine.
fn wordings() -> impl Strategy<Value = Vec<usize>> {
    prop::collection::vec(prop_oneof![200 => Just(0), 1 => 1..WORDS.len()], 900..1500)
}

/// An output of this kind with a record for each wording. Record `n` holds `#n` and is in file
/// `n / 200`.
fn output(kind: Kind, wordings: &[usize]) -> String {
    let mut text = String::new();
    for (at, &wording) in wordings.iter().enumerate() {
        let words = format!("took {} #{at}", WORDS[wording]);
        let file = at / 200;
        text += &match (kind, at % 200) {
            (Kind::Diff, 0) => format!("--- a/f{file}.c\n+++ b/f{file}.c\n"),
            (Kind::Search, 0) => format!("src/f{file}.c\n"),
            _ => String::new(),
        };
        text += &match kind {
            Kind::Diff => format!("@@ -{at} +{at} @@\n-old\n+{words}\n"),
            Kind::Search => format!("{}:{words}\n", at + 1),
            Kind::Csv => format!("{at},{words},some more of the same\n"),
            Kind::Jsonl => format!("{{\"id\":{at},\"text\":\"{words}\"}}\n"),
            _ => format!("{{\"id\":{at},\"text\":\"{words}\"}},"),
        };
    }
    match kind {
        Kind::Csv => format!("id,text,rest\n{text}"),
        Kind::Json => format!("[{}]", text.trim_end_matches(',')),
        _ => text,
    }
}

fn any_kind() -> impl Strategy<Value = Kind> {
    prop::sample::select(vec![
        Kind::Json,
        Kind::Jsonl,
        Kind::Csv,
        Kind::Diff,
        Kind::Search,
    ])
}

fn lines_without_notes(view: &View) -> Vec<&str> {
    view.text
        .lines()
        .filter(|line| !line.starts_with('['))
        .collect()
}

proptest! {
    #![proptest_config(Config {
        cases: 40,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn every_pattern_is_shown_and_the_count_is_true(
        kind in any_kind(),
        wordings in wordings(),
        bytes in 3000..9000_usize,
    ) {
        let view = view(output(kind, &wordings), bytes);
        prop_assert_eq!(view.kind, kind);
        for &wording in &wordings {
            prop_assert!(view.text.contains(WORDS[wording]), "{}", view.text);
        }
        let count = wordings.len();
        let words = match kind {
            Kind::Json => format!(" of {count} items"),
            Kind::Diff => format!(": +{count} -{count}]"),
            Kind::Search => format!("[{count} hits in {} files]", count.div_ceil(200)),
            _ => format!("[{count} records]"),
        };
        prop_assert!(view.text.contains(&words), "{}", view.text);
    }

    #[test]
    fn a_record_stands_under_its_own_file(
        kind in prop::sample::select(vec![Kind::Diff, Kind::Search]),
        wordings in wordings(),
        bytes in 1024..9000_usize,
    ) {
        let view = view(output(kind, &wordings), bytes);
        let mut heading = "";
        for line in lines_without_notes(&view) {
            if line.ends_with(".c") {
                heading = line;
            } else if let Some((_, at)) = line.split_once('#') {
                let file = format!("/f{}.c", at.parse::<usize>()? / 200);
                prop_assert!(heading.ends_with(&file), "{}", view.text);
            }
        }
    }

    #[test]
    fn the_shown_ranges_of_two_streams_hold_exactly_the_shown_lines(
        kind in prop::sample::select(vec![Kind::Jsonl, Kind::Csv, Kind::Diff, Kind::Search]),
        wordings in wordings(),
        bytes in 2048..30_000_usize,
    ) {
        let stderr = "a remark\n".repeat(3000);
        let command = Command::new(output(kind, &wordings).as_bytes(), stderr.as_bytes());
        let view = view_of(&command.input(), budget(bytes));
        let shown = shown_text(&view, &command.whole);
        let mut recorded: Vec<&str> = shown.lines().collect();
        let mut held = lines_without_notes(&view);
        recorded.sort_unstable();
        held.sort_unstable();
        prop_assert_eq!(recorded, held);
    }
}

#[test]
fn varied_records_fill_the_room_and_repeats_do_not() {
    let mut random = fastrand::Rng::with_seed(3);
    for kind in [Kind::Json, Kind::Jsonl, Kind::Csv] {
        let alike = output(kind, &[0; 5000]);
        assert!(view(&alike, 8192).text.len() < 2500, "{kind}");

        let mut varied = String::new();
        for part in alike.split_inclusive("took ") {
            varied += part;
            if part.ends_with("took ") {
                varied.extend((0..6).map(|_| random.lowercase()));
            }
        }
        assert!(view(varied, 8192).text.len() > 7500, "{kind}");
    }
}

#[test]
fn the_ready_call_reads_on_from_the_first_records() {
    let mut wordings = [0; 5000];
    wordings[100] = 1;
    for (kind, call) in [
        (Kind::Json, "--pointer /20-"),
        (Kind::Jsonl, "--lines 21-4990]"),
        (Kind::Csv, "--lines 22-4991]"),
    ] {
        crate::assert_shows(&view(output(kind, &wordings), 4096), &[call]);
    }
}
