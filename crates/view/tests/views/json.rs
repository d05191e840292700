use serde_json::{Value, json};
use toolspool_view::{Kind, View, pointed};

use crate::{assert_shows, view};

pub fn document_in(view: &View) -> Value {
    assert_eq!(view.kind, Kind::Json, "{}", view.text);
    serde_json::from_str(view.text.lines().next().unwrap()).unwrap()
}

fn report(odd_at: usize, odd: &Value) -> String {
    let item = |id: usize| {
        let mut item = json!({"id": id, "name": format!("case {id}"), "status": "passed", "ms": id * 37 % 1000});
        if id == odd_at {
            item.as_object_mut()
                .unwrap()
                .extend(odd.as_object().unwrap().clone());
        }
        item
    };
    format!(
        "{:#}",
        json!({"suite": "api", "items": (0..5000).map(item).collect::<Vec<_>>(), "total": 5000})
    )
}

#[test]
fn the_one_odd_item_among_5000_is_shown_wherever_it_is() {
    let oddities = [
        json!({"status": "failed"}),
        json!({"status": "quarantined"}),
        json!({"error": {"code": 7}}),
    ];
    for (odd, at) in oddities.iter().cycle().zip([0, 17, 2500, 4999, 3721]) {
        let report = report(at, odd);
        for bytes in [1024, 24 * 1024] {
            let document = document_in(&view(&report, bytes));
            assert!(
                document["items"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .any(|item| item["id"] == at),
                "{document}"
            );
            assert_eq!(
                (&document["items"][0]["id"], &document["total"]),
                (&json!(0), &json!(5000))
            );
        }
    }
}

#[test]
fn notes_follow_the_document_and_count_the_cuts() {
    insta::assert_snapshot!(
        view(
            report(3721, &json!({"status": "failed", "error": "timed out"})),
            1024
        )
        .text
    );
}

#[test]
fn a_failure_is_found_in_nested_lists_and_in_maps() {
    let test = |fails: bool| json!({"outcome": if fails { "failed" } else { "passed" }, "log": "x".repeat(50)});
    let suite = |at: usize| json!({"name": at, "tests": (0..100).map(|nth| test((at, nth) == (31, 77))).collect::<Vec<_>>()});
    let nested = json!({"suites": (0..50).map(suite).collect::<Vec<_>>()});
    assert_shows(
        &view(nested.to_string(), 2048),
        &[
            r#""outcome":"failed""#,
            r#""name":31"#,
            "[/suites/31/tests: ",
        ],
    );
    let map: Value = (0..3000)
        .map(|at| (format!("t{at}"), test(at == 2345)))
        .collect();
    assert_shows(
        &view(map.to_string(), 2048),
        &[r#""t2345":{"outcome":"failed""#],
    );
}

#[test]
fn every_top_level_key_is_kept() {
    let object: Value = (0..200)
        .map(|at| (format!("key{at}"), json!(["y".repeat(500)])))
        .collect();
    let keys = |value: &Value| {
        value
            .as_object()
            .unwrap()
            .keys()
            .cloned()
            .collect::<Vec<_>>()
    };
    let view = view(object.to_string(), 4096);
    assert_eq!(keys(&document_in(&view)), keys(&object));
    assert_shows(&view, &["values shown as empty"]);
}

#[test]
fn numbers_and_key_order_are_as_they_were() {
    let start = r#"{"z":1.10,"a":123456789012345678901234567890,"z":-0E+400,"s":"\ud800","long":""#;
    let text = format!("{start}{}\"}}", "word ".repeat(1000));
    let view = view(&text, 1024);
    assert!(view.text.starts_with(start), "{}", view.text);
    assert_shows(
        &view,
        &["[/long: last ", " of 5000 bytes cut]", "--pointer /long"],
    );
    assert_eq!(pointed(text.into_bytes(), "/long").unwrap().len(), 5000);
}

#[test]
fn white_space_alone_is_no_cut() {
    let value = json!({"items": (0..200).collect::<Vec<_>>()});
    let view = view(format!("\u{feff}{value:#}\r\n"), 1024);
    assert_eq!((view.text, view.elided), (format!("{value}\n"), false));
}

#[test]
fn broken_or_too_deep_json_is_text() {
    let nested = |depth| {
        format!(
            "{}\"{}\"{}",
            "[".repeat(depth),
            "x".repeat(9000),
            "]".repeat(depth)
        )
    };
    assert_eq!(view(nested(128), 4096).kind, Kind::Json);
    assert_eq!(view(nested(129), 4096).kind, Kind::Text);
    assert_eq!(
        view(&report(0, &json!({}))[..100_000], 4096).kind,
        Kind::Text
    );
}

#[test]
fn a_long_list_of_numbers_is_counted_and_checked_to_its_end() {
    let numbers: Vec<String> = (0..20_000)
        .map(|at| format!("{}", f64::from(at * 7919 % 10_007 - 5000) / 4.0))
        .collect();
    for comma in [",", ", "] {
        let list = numbers.join(comma);
        assert_shows(
            &view(format!(r#"[{list},"FAILED",{list}]"#), 1024),
            &["of 40001 items", r#""FAILED""#, "20000]"],
        );
        assert_ne!(view(format!("[{list},01,{list}]"), 1024).kind, Kind::Json);
    }
}

#[test]
fn a_huge_list_is_counted_and_its_failure_is_found() {
    let item = format!(
        r#"{{"status":"ok","error":null,"text":"a \"],[\\{}"}},"#,
        "x".repeat(4000)
    );
    let half = item.repeat(4500);
    let text = format!(r#"[{half}{{"status":"failed"}},{half}null]"#);
    let view = view(text, 2048);
    assert_shows(&view, &[r#"{"status":"failed"}"#, "of 9002 items", "4500"]);
}
