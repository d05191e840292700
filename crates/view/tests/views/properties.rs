use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;
use toolspool_view::{Budget, Input, Kind, page, pointed};

use crate::json::document_in;
use crate::streams::Command;
use crate::{Stored, view, view_of};

/// Fragments of every kind, which a view must survive in any order.
const FRAGMENTS: [&[u8]; 32] = [
    b"\0",
    b"\xff\xfe",
    b"\x1b[2A",
    b"\x1b[J",
    b"<html><h1>a &amp; b",
    b"     1\t[\n     2\t1,\n     3\t2,\n     4\t3]\n",
    b"\n",
    b"\r\n",
    b"\r",
    b"\x08",
    b"\x1b[31m",
    b"\x1b[K",
    b"\x1b[1K",
    b"\x1b[9C",
    b"\x1b]0;",
    b"\xff",
    b"\xe2\x82",
    "é😀".as_bytes(),
    b"some words ",
    b"\"",
    b"{\"status\":\"ok\"}\n",
    b"{\"error\":[\n",
    b"id,state\n1,a\n2,b\n3,b\n",
    b"7,\"x\n",
    b"src/a.rs:12:hit\n",
    b"src/a.rs\n12:hit\n13-near\n",
    b"dir/file.txt\n",
    b"diff --git a/x b/x\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n",
    b"@@@ -1,2 -1,2 +1,3 @@@\n",
    b"commit 0123456789\n",
    b"--- y\n",
    b"error: it broke\n",
];

fn output() -> impl Strategy<Value = Vec<u8>> {
    let repeats = prop_oneof![8 => 1..4_usize, 4 => 1..300_usize];
    let run = prop_oneof![
        30 => (prop::sample::select(&FRAGMENTS[..]), repeats).prop_map(|(fragment, count)| fragment.repeat(count)),
        3 => prop::collection::vec(any::<u8>(), 0..40),
        1 => (60_000..140_000_usize).prop_map(|length| vec![b'x'; length]),
    ];
    prop::collection::vec(run, 0..10).prop_map(|runs| runs.concat())
}

fn any_budget(least: usize) -> impl Strategy<Value = Budget> {
    let lines = prop_oneof![Just(0), 0..1999_usize];
    (least..6000, lines).prop_map(|(bytes, lines)| Budget::default().less(24 * 1024 - bytes, lines))
}

fn json() -> impl Strategy<Value = Value> {
    let text = || {
        (
            "[a-c /~\"\\\\\n\u{1}é😀]{0,6}|failed|error",
            prop_oneof![6 => Just(1), 1 => 1..400_usize],
        )
            .prop_map(|(text, count)| text.repeat(count))
    };
    let leaf = prop_oneof![
        any::<i64>().prop_map(Value::from),
        any::<bool>().prop_map(Value::from),
        text().prop_map(Value::from)
    ];
    leaf.prop_recursive(4, 60, 8, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..8).prop_map(Value::from),
            (prop::collection::vec(inner.clone(), 1..3), 1..12_usize)
                .prop_map(|(items, count)| Value::from(vec![items; count].concat())),
            prop::collection::vec(("[a-c /~\né]{0,4}|status|error", inner), 0..8)
                .prop_map(Value::from_iter),
        ]
    })
}

/// Whether `part` can be had from `whole` by cutting members and the ends of strings.
fn is_cut_from(part: &Value, whole: &Value) -> bool {
    match (part, whole) {
        (Value::String(part), Value::String(whole)) => whole.starts_with(part),
        (Value::Array(part), Value::Array(whole)) => {
            let mut items = whole.iter();
            part.iter()
                .all(|part| items.any(|whole| is_cut_from(part, whole)))
        }
        (Value::Object(part), Value::Object(whole)) => {
            let mut members = whole.iter();
            part.iter().all(|(key, part)| {
                members.any(|(own, whole)| own == key && is_cut_from(part, whole))
            })
        }
        _ => part == whole,
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_view_is_bounded_and_the_same_however_it_is_read(bytes in output(), budget in any_budget(0), chunk in 1..5000_usize) {
        let view = view_of(&Input::whole(&bytes), budget);
        prop_assert_eq!(&view, &view_of(&Input::whole(&Stored { bytes: &bytes, chunk, gap: None }), budget));
        prop_assert!(!view.text.contains(['\x1b', '\x08', '\0']));
    }

    #[test]
    fn a_stretch_with_a_gap_is_bounded(bytes in output(), budget in any_budget(400), edges: [prop::sample::Index; 3]) {
        let [start, a, b] = edges.map(|edge| edge.index(bytes.len() + 1) as u64);
        let stored = Stored { bytes: &bytes, chunk: usize::MAX, gap: Some(a.min(b)..a.max(b) + 1).filter(|gap| gap.end <= bytes.len() as u64) };
        for start in [0, start] {
            let view = view_of(&Input { range: start..bytes.len() as u64, ..Input::whole(&stored) }, budget);
            prop_assert!(view.elided || stored.gap.as_ref().is_none_or(|gap| gap.end <= start), "{}", view.text);
        }
    }

    #[test]
    fn two_streams_are_bounded(stdout in output(), stderr in output(), budget in any_budget(0)) {
        let view = view_of(&Command::new(&stdout, &stderr).input(), budget);
        prop_assert!(view.shown.iter().all(|span| span.end <= (stdout.len() + stderr.len()) as u64));
    }

    #[test]
    fn lines_and_their_notes_tile_the_original(widths in prop::collection::vec(0..150_usize, 1..400), bytes in 1024..6000_usize) {
        let original: Vec<String> = widths.iter().enumerate().map(|(at, &width)| format!("dir{}/f{at}{}.c", width % 5, "x".repeat(width))).collect();
        let view = view(original.join("\n"), bytes);
        let mut next = 0;
        for line in view.text.lines() {
            if let Some(range) = line.strip_prefix("[line").and_then(|note| note.split(' ').nth(1)) {
                let (first, last) = range.split_once('-').unwrap_or((range, range));
                prop_assert_eq!(first.parse::<usize>()?, next + 1);
                next = last.parse()?;
            } else if !line.starts_with('[') {
                prop_assert_eq!(line, &original[next]);
                next += 1;
            }
        }
        prop_assert_eq!(next, original.len());
    }

    #[test]
    fn pages_tile_the_original(bytes in output(), budget in any_budget(400), chunk in 1..5000_usize) {
        let escaped = |bytes: &[u8]| -> String {
            let invalid = |bytes: &[u8]| bytes.iter().map(|byte| format!("\\x{byte:02x}")).collect::<String>();
            bytes.utf8_chunks().map(|chunk| chunk.valid().to_owned() + &invalid(chunk.invalid())).collect()
        };
        let (mut offset, mut text) = (0, String::new());
        while offset < bytes.len() as u64 {
            let page = page(&Stored { bytes: &bytes, chunk, gap: None }, offset..u64::MAX, budget)?;
            prop_assert!(page.end > offset && budget.holds(page.text.as_bytes()));
            (offset, text) = (page.end, text + &page.text);
        }
        prop_assert_eq!(text, escaped(&bytes));
    }

    #[test]
    fn a_json_view_parses_and_its_pointers_read(value in json(), is_indented: bool, bytes in 1024..4000_usize) {
        let value = Value::from_iter([("value", value), ("padding", "p".repeat(bytes).into())]);
        let text = if is_indented { format!("{value:#}") } else { value.to_string() }.into_bytes();
        let view = view(&text, bytes);
        prop_assert!(view.kind == Kind::Json && view.elided && is_cut_from(&document_in(&view), &value), "{}", view.text);
        for (pointer, _) in view.text.lines().skip(1).filter_map(|note| note[1..].rsplit_once(": ")) {
            let pointer = serde_json::from_str(pointer).unwrap_or(pointer.to_owned());
            let is_pointer = pointer.starts_with('/') && !pointer.contains("; shown");
            prop_assert!(!is_pointer || pointed(&text, &pointer).is_ok(), "{}", pointer);
        }
    }
}
