//! A result over the budget is stored, and becomes one view.

use serde_json::{Value, json};
use toolspool::guard::{self, Form, Guard, Policy, Refusal, Remedy, Request};
use toolspool_store::Store;
use toolspool_testkit::{ToolResult, sandbox};

use crate::pair::{BUDGET, Pair, block, bounded, log, parse, text};

fn rows(count: usize) -> Value {
    json!({"rows": (0..count).map(|row| json!({"row": row, "name": format!("name {row}")})).collect::<Vec<_>>()})
}

#[test]
fn the_original_reads_back_exactly() {
    let (mut pair, large) = (Pair::new(&[]), log(3000));
    let result = pair.call(
        "build",
        &json!({"content": [block(&large)], "_meta": {"a": 1}, "resultType": "complete"}),
    );
    assert_eq!(pair.original(bounded(&result.whole)), large);
    assert_eq!(
        (&result.whole["_meta"]["a"], &result.whole["resultType"]),
        (&json!(1), &json!("complete"))
    );
    assert!(result.text.contains("read_result {"));

    let (mut joined, mut offset) = (String::new(), json!(0));
    while !offset.is_null() {
        let page = pair
            .client
            .call("read_result", json!({"id": result.id(), "offset": offset}));
        assert!(page.id() == result.id() && page.text.len() <= BUDGET);
        joined += page.body();
        offset = page.receipt["next_offset"].clone();
    }
    assert_eq!(joined, large);
    assert!(
        pair.client
            .call("read_result", json!({}))
            .text
            .contains(result.id())
    );
}

#[test]
fn the_budget_counts_decoded_text_both_copies_and_lines() {
    let mut pair = Pair::new(&[]);
    let half = "x".repeat(BUDGET / 2);
    for fitting in [
        text(&"\"".repeat(BUDGET)),
        json!({"content": [block(&half), block(&half)]}),
        text(&"a\n".repeat(1999)),
    ] {
        assert_eq!(pair.call("t", &fitting).whole, fitting);
    }
    let both = json!({"content": [block(&half)], "structuredContent": {"text": half}});
    for over in [
        text(&"x".repeat(BUDGET + 1)),
        both,
        text(&"a\n".repeat(2000)),
        text(&"\n".repeat(2000)),
    ] {
        bounded(&pair.call("t", &over).whole);
    }
}

#[test]
fn results_that_pass_are_counted_once_and_not_stored() {
    let mut pair = Pair::new(&["--tool-budget", "exempt=off"]);
    pair.call("small", &text("12345"));
    pair.call(
        "small",
        &json!({"content": [block("ok")], "structuredContent": {"a": 1}}),
    );
    pair.call("exempt", &text(&"x".repeat(2 * BUDGET)));
    pair.call("task", &json!({"task": {"taskId": "t"}}));
    for _ in 0..2 {
        pair.ask("tasks/result", json!({"taskId": "t"}), &text("123"));
    }
    pair.server.output = None;
    while pair.client.read_line().is_some() {}
    let store = Store::open(&pair.sandbox.store(), Default::default()).unwrap();
    let usage = store.usage().unwrap();
    let counts = Vec::from_iter(
        usage
            .iter()
            .map(|row| (&*row.tool, row.answers, row.produced, row.shown)),
    );
    let exempt = 2 * BUDGET as u64;
    assert_eq!(
        counts,
        [
            ("exempt", 1, exempt, exempt),
            ("small", 2, 12, 12),
            ("task", 1, 3, 3)
        ]
    );
    assert!(!pair.sandbox.run(&["list"]).ok().stdout.contains("small"));
}

#[test]
fn both_copies_are_kept() {
    let (mut pair, data) = (Pair::new(&[]), rows(3000));
    let pretty = format!("{data:#}");
    let result = pair.call(
        "t",
        &json!({"content": [block(&pretty)], "structuredContent": data}),
    );
    assert_eq!(pair.original(bounded(&result.whole)), pretty);
    assert_eq!(pair.sandbox.original("last"), pretty.as_bytes());
    let copy = &result.receipt["structured_id"];
    assert_eq!(pair.original(copy), data.to_string());
    assert!(result.body().contains(copy.as_str().unwrap()));
    assert_eq!(
        pair.client
            .call(
                "read_result",
                json!({"id": copy, "pointer": "/rows/2999/name"})
            )
            .body(),
        "name 2999"
    );

    let same = pair.call(
        "t",
        &json!({"content": [block(&data.to_string())], "structuredContent": data}),
    );
    assert_eq!(
        (
            pair.original(bounded(&same.whole)),
            same.receipt.get("structured_id")
        ),
        (data.to_string(), None)
    );
}

#[test]
fn data_is_shown_when_the_text_is_only_a_summary_or_absent() {
    let (mut pair, data) = (Pair::new(&[]), rows(3000));
    let result = pair.call(
        "t",
        &json!({"content": [block("Found 3000.")], "structuredContent": data}),
    );
    assert!(result.body().starts_with("Found 3000.\n") && result.body().contains("name 0"));
    assert_eq!(pair.original(bounded(&result.whole)), data.to_string());
    assert_eq!(pair.original(&result.receipt["text_id"]), "Found 3000.");

    let alone = pair.call("t", &json!({"structuredContent": data["rows"]}));
    assert_eq!(
        pair.original(bounded(&alone.whole)),
        data["rows"].to_string()
    );
}

#[test]
fn other_blocks_pass_but_a_large_embedded_text_does_not() {
    let (mut pair, large) = (Pair::new(&[]), log(2000));
    let image = json!({"type": "image", "mimeType": "image/png", "data": "A".repeat(100_000)});
    let resource = |text: &str| json!({"type": "resource", "resource": {"uri": "file:///a.log", "text": text}});
    let (unknown, small) = (json!({"type": "hologram", "text": "?"}), resource("small"));
    let result = pair.call(
        "t",
        &json!({"content": [image, block("one"), unknown, small, resource(&large), block("two")]}),
    );
    let view = &result.whole["content"][1];
    assert_eq!(
        result.whole["content"],
        json!([image, view, unknown, small])
    );
    assert!(view["text"].as_str().unwrap().contains("file:///a.log"));
    assert_eq!(
        pair.original(&result.receipt["id"]),
        format!("one\n{large}\ntwo")
    );
}

#[test]
fn errors_stay_errors_and_fit_what_clients_show() {
    let (mut pair, large) = (Pair::new(&[]), log(400));
    let result = pair.call("t", &json!({"content": [block(&large)], "isError": true}));
    assert!(result.is_error && result.text.len() < 10_000);
    assert_eq!(pair.original(bounded(&result.whole)), large);

    pair.passes_to_server(r#"{"id":"e","method":"tools/call","params":{"name":"t"}}"#);
    let line = pair.through(
        json!({"id": "e", "error": {"code": -32000, "message": large, "data": rows(900)}})
            .to_string(),
    );
    let error = &parse(&line)["error"];
    assert!(error["code"] == -32000 && error["message"].as_str().unwrap().len() < 10_000);
    assert_eq!(
        pair.original(&error["data"]["toolspool/receipt"]["id"]),
        large
    );
    assert_eq!(
        pair.original(&error["data"]["toolspool/receipt"]["structured_id"]),
        rows(900).to_string()
    );
}

#[test]
fn text_that_is_not_unicode_is_bounded_and_kept() {
    let (mut pair, filler) = (Pair::new(&[]), "x".repeat(BUDGET));
    pair.passes_to_server(r#"{"id":1,"method":"tools/call","params":{"name":"t"}}"#);
    let start = br#"{"id":1,"result":{"content":[{"t\u0065xt":"\ud83d"#;
    let line = pair.through(
        [
            start,
            &b"\xff"[..],
            filler.as_bytes(),
            br#"","type":"text"}]}}"#,
        ]
        .concat(),
    );
    let original = pair
        .sandbox
        .original(bounded(&parse(&line)["result"]).as_str().unwrap());
    assert_eq!(original, [b"\xed\xa0\xbd\xff", filler.as_bytes()].concat());
}

#[test]
fn marked_fields_survive_withholding_at_any_size() {
    let mut pair = Pair::new(&[]);
    let store = Store::open(&pair.sandbox.store(), Default::default()).unwrap();
    let guard = Guard::new(store, Policy::default());
    let kept = |result: &ToolResult| {
        let results = [guard::ToolResult {
            call_id: result.id(),
            text: result.text.as_bytes(),
            ..Default::default()
        }];
        let mut plan = guard
            .prepare(&Request {
                results: &results,
                ..Default::default()
            })
            .unwrap();
        guard
            .refuse(
                &mut plan,
                &Refusal {
                    cause: Default::default(),
                    remedy: Remedy::Retry,
                },
            )
            .unwrap();
        let Some(Form::Stub(stub)) = plan.forms().next() else {
            panic!("it was not withheld")
        };
        stub.split_once("Kept from its result: ")
            .map(|(_, kept)| kept.to_owned())
    };
    let meta = json!({"toolspool/keep_when_withheld": ["deleted", "absent", "written"]});
    for output in ["done".to_owned(), log(2000)] {
        let data = json!({"written": [], "output": output, "deleted": ["LOG.md"]});
        let structured =
            json!({"content": [block("ok")], "structuredContent": data, "_meta": meta});
        for result in [
            structured,
            json!({"content": [block(&data.to_string())], "_meta": meta}),
        ] {
            let result = pair.call("t", &result);
            assert_eq!(
                kept(&result).unwrap(),
                r#"{"deleted":["LOG.md"],"written":[]}"#
            );
            assert!(
                result.text.contains("LOG.md")
                    && !result.whole.to_string().contains("keep_when_withheld")
            );
        }
    }
    let failed =
        json!({"structuredContent": {"deleted": [log(2000)]}, "isError": true, "_meta": meta});
    assert_eq!(kept(&pair.call("t", &failed)), None);
    let no_object = json!({"content": [block("words")], "_meta": meta});
    assert_eq!(pair.call("t", &no_object).whole, no_object);
}

#[test]
fn a_store_that_cannot_be_written_costs_no_call() {
    for hindrance in ["touch store", "\"$0\" list >/dev/null; ulimit -f 150"] {
        let sandbox = sandbox!();
        let mut wrap = sandbox.program("bash");
        wrap.args(["-c", &format!("{hindrance}; exec \"$0\" wrap \"$@\"")])
            .arg(sandbox.binary());
        let mut pair = Pair::start(sandbox, wrap);
        let result = pair.call(
            "t",
            &json!({"content": [block(&log(9000))], "structuredContent": rows(10)}),
        );
        bounded(&result.whole);
        assert!(
            result.text.contains("step 000001") && result.text.contains("original was not kept"),
            "{}",
            result.text
        );
        assert!(
            pair.client
                .call("read_result", json!({"id": result.id()}))
                .is_error
        );
        assert_eq!(pair.call("t", &text("small")).text, "small");
    }
}

#[test]
fn any_mix_of_parts_stays_within_any_budget() {
    let mut random = fastrand::Rng::with_seed(6);
    for (budget, store) in [
        (1024, "store"),
        (1024, "/dev/null/store"),
        (1500, "store"),
        (4096, "store"),
    ] {
        let mut pair = Pair::new(&["--budget", &budget.to_string(), "--store", store]);
        for _ in 0..40 {
            let mut size = || [0, 1, 2, 4, 20, 200][random.usize(..6)];
            let resource = |lines| json!({"type": "resource", "resource": {"uri": "u".repeat(500), "text": log(lines)}});
            let content = json!([block(&log(size())), resource(size()), resource(size())]);
            let result = pair
                .call(
                    "t",
                    &json!({"content": content, "structuredContent": rows(size())}),
                )
                .whole;
            let texts = result["content"].as_array().unwrap().iter();
            let texts = texts.map(|block| {
                block["text"]
                    .as_str()
                    .or(block["resource"]["text"].as_str())
                    .unwrap()
                    .len()
            });
            let data = result
                .get("structuredContent")
                .map_or(0, |data| data.to_string().len());
            assert!(texts.sum::<usize>() + data <= budget, "{result}");
        }
    }
}
