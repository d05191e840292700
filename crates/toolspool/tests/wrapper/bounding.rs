//! A result over the budget is stored, and becomes one view.

use serde_json::{Value, json};
use toolspool::guard::{self, Form, Guard, Policy, Refusal, Remedy, Request};
use toolspool_store::Store;
use toolspool_testkit::provider::media;
use toolspool_testkit::{ToolResult, sandbox};

use crate::pair::{BUDGET, Pair, block, bounded, log, parse, text};

fn rows(count: usize) -> Value {
    let rows: Vec<Value> = (0..count)
        .map(|row| json!({"row": row, "name": format!("name {row}")}))
        .collect();
    json!({"rows": rows})
}

fn resource(uri: &str, text: &str) -> Value {
    json!({"type": "resource", "resource": {"uri": uri, "text": text}})
}

/// Returns a tool's result that has both a text block and structured content.
fn text_and_data(text: &str, data: &Value) -> Value {
    json!({"content": [block(text)], "structuredContent": data})
}

/// Has the guard withhold a result, and returns the kept fields that its stub quotes.
fn kept_fields(guard: &Guard, result: &ToolResult) -> Option<String> {
    let results = [guard::ToolResult {
        call_id: result.id(),
        text: result.text.as_bytes(),
        ..Default::default()
    }];
    let request = Request {
        results: &results,
        ..Default::default()
    };
    let mut plan = guard.prepare(&request).unwrap();

    let refusal = Refusal {
        cause: Default::default(),
        remedy: Remedy::Retry,
    };
    guard.refuse(&mut plan, &refusal).unwrap();

    let Some(Form::Stub(stub)) = plan.forms().next() else {
        panic!("the result was not withheld")
    };
    let (_, fields) = stub.split_once("Kept from its result: ")?;
    Some(fields.to_owned())
}

/// Returns the size of what the budget covers: texts, embedded texts and structured content.
fn budgeted_bytes(result: &Value) -> usize {
    let mut bytes = 0;
    for block in result["content"].as_array().unwrap() {
        let text = block["text"]
            .as_str()
            .or(block["resource"]["text"].as_str());
        bytes += text.unwrap().len();
    }
    if let Some(data) = result.get("structuredContent") {
        bytes += data.to_string().len();
    }
    bytes
}

#[test]
fn the_original_reads_back_exactly() {
    let mut pair = Pair::new(&[]);
    let large = log(3000);
    let sent = json!({"content": [block(&large)], "_meta": {"a": 1}, "resultType": "complete"});
    let result = pair.call("build", &sent);
    assert_eq!(pair.original(bounded(&result.whole)), large);
    assert_eq!(result.whole["_meta"]["a"], 1);
    assert_eq!(result.whole["resultType"], "complete");
    assert!(result.text.contains("read_result {"));

    let mut joined = String::new();
    let mut offset = json!(0);
    while !offset.is_null() {
        let arguments = json!({"id": result.id(), "offset": offset});
        let page = pair.client.call("read_result", arguments);
        assert_eq!(page.id(), result.id());
        assert!(page.text.len() <= BUDGET);
        joined += page.body();
        offset = page.receipt["next_offset"].clone();
    }
    assert_eq!(joined, large);

    let listing = pair.client.call("read_result", json!({}));
    assert!(listing.text.contains(result.id()));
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

    let both = text_and_data(&half, &json!({"text": half}));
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
    pair.call("small", &text_and_data("ok", &json!({"a": 1})));
    pair.call("exempt", &text(&"x".repeat(2 * BUDGET)));
    pair.call("task", &json!({"task": {"taskId": "t"}}));
    for _ in 0..2 {
        pair.ask("tasks/result", json!({"taskId": "t"}), &text("123"));
    }

    // The wrapper has written all of its counts by the time that it exits.
    pair.server.output = None;
    while pair.client.read_line().is_some() {}

    let store = Store::open(&pair.sandbox.store(), Default::default()).unwrap();
    let usage = store.usage().unwrap();
    let counts: Vec<_> = usage
        .iter()
        .map(|row| (&*row.tool, row.answers, row.produced, row.shown))
        .collect();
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
fn both_copies_are_stored() {
    let mut pair = Pair::new(&[]);
    let data = rows(3000);
    let pretty = format!("{data:#}");
    let result = pair.call("t", &text_and_data(&pretty, &data));
    assert_eq!(pair.original(bounded(&result.whole)), pretty);
    assert_eq!(pair.sandbox.original("last"), pretty.as_bytes());

    let copy = &result.receipt["structured_id"];
    assert_eq!(pair.original(copy), data.to_string());
    assert!(result.body().contains(copy.as_str().unwrap()));
    let arguments = json!({"id": copy, "pointer": "/rows/2999/name"});
    let name = pair.client.call("read_result", arguments);
    assert_eq!(name.body(), "name 2999");

    let same = pair.call("t", &text_and_data(&data.to_string(), &data));
    assert_eq!(pair.original(bounded(&same.whole)), data.to_string());
    assert_eq!(same.receipt.get("structured_id"), None);
}

#[test]
fn data_is_shown_when_the_text_is_only_a_summary_or_absent() {
    let mut pair = Pair::new(&[]);
    let data = rows(3000);
    let result = pair.call("t", &text_and_data("Found 3000.", &data));
    assert!(result.body().starts_with("Found 3000.\n"));
    assert!(result.body().contains("name 0"));
    assert_eq!(pair.original(bounded(&result.whole)), data.to_string());
    assert_eq!(pair.original(&result.receipt["text_id"]), "Found 3000.");

    let alone = pair.call("t", &json!({"structuredContent": data["rows"]}));
    let original = pair.original(bounded(&alone.whole));
    assert_eq!(original, data["rows"].to_string());
}

#[test]
fn other_blocks_pass_but_a_large_embedded_text_does_not() {
    let mut pair = Pair::new(&[]);
    let large_text = log(2000);
    let image =
        json!({"type": "image", "mimeType": "image/png", "data": media::png(10, 10, 100_000)});
    let unknown = json!({"type": "hologram", "text": "?"});
    let small = resource("file:///a.log", "small");
    let large = resource("file:///a.log", &large_text);
    let content = json!([image, block("one"), unknown, small, large, block("two")]);

    let result = pair.call("t", &json!({"content": content}));
    let blocks = &result.whole["content"];
    let view = &blocks[1];
    assert_eq!(*blocks, json!([image, view, unknown, small]));
    assert!(view["text"].as_str().unwrap().contains("file:///a.log"));
    let original = pair.original(&result.receipt["id"]);
    assert_eq!(original, format!("one\n{large_text}\ntwo"));
}

#[test]
fn errors_stay_errors_and_fit_what_clients_show() {
    let mut pair = Pair::new(&[]);
    let large = log(400);
    let result = pair.call("t", &json!({"content": [block(&large)], "isError": true}));
    assert!(result.is_error);
    assert!(result.text.len() < 10_000);
    assert_eq!(pair.original(bounded(&result.whole)), large);

    pair.passes_to_server(r#"{"id":"e","method":"tools/call","params":{"name":"t"}}"#);
    let sent = json!({"id": "e", "error": {"code": -32000, "message": large, "data": rows(900)}});
    let received = parse(&pair.relay_to_client(sent.to_string()));
    let error = &received["error"];
    assert_eq!(error["code"], -32000);
    assert!(error["message"].as_str().unwrap().len() < 10_000);

    let receipt = &error["data"]["toolspool/receipt"];
    assert_eq!(pair.original(&receipt["id"]), large);
    let data = pair.original(&receipt["structured_id"]);
    assert_eq!(data, rows(900).to_string());
}

#[test]
fn text_that_is_not_unicode_is_bounded_and_stored() {
    let mut pair = Pair::new(&[]);
    pair.passes_to_server(r#"{"id":1,"method":"tools/call","params":{"name":"t"}}"#);

    // The text starts with a lone surrogate and a byte that is never valid in UTF-8.
    let start = br#"{"id":1,"result":{"content":[{"t\u0065xt":"\ud83d"#;
    let filler = "x".repeat(BUDGET);
    let end = br#"","type":"text"}]}}"#;
    let sent = [start, &b"\xff"[..], filler.as_bytes(), end].concat();

    let received = parse(&pair.relay_to_client(sent));
    let id = bounded(&received["result"]).as_str().unwrap();
    let original = pair.sandbox.original(id);
    assert_eq!(original, [b"\xed\xa0\xbd\xff", filler.as_bytes()].concat());
}

#[test]
fn marked_fields_survive_withholding_at_any_size() {
    let mut pair = Pair::new(&[]);
    let store = Store::open(&pair.sandbox.store(), Default::default()).unwrap();
    let guard = Guard::new(store, Policy::default());
    let meta = json!({"toolspool/keep_when_withheld": ["deleted", "absent", "written"]});

    for output in ["done".to_owned(), log(2000)] {
        let data = json!({"written": [], "output": output, "deleted": ["LOG.md"]});
        let as_data = json!({"content": [block("ok")], "structuredContent": data, "_meta": meta});
        let as_text = json!({"content": [block(&data.to_string())], "_meta": meta});
        for sent in [as_data, as_text] {
            let result = pair.call("t", &sent);
            let fields = kept_fields(&guard, &result).unwrap();
            assert_eq!(fields, r#"{"deleted":["LOG.md"],"written":[]}"#);
            assert!(result.text.contains("LOG.md"));
            assert!(!result.whole.to_string().contains("keep_when_withheld"));
        }
    }

    let failed =
        json!({"structuredContent": {"deleted": [log(2000)]}, "isError": true, "_meta": meta});
    assert_eq!(kept_fields(&guard, &pair.call("t", &failed)), None);

    let no_object = json!({"content": [block("words")], "_meta": meta});
    assert_eq!(pair.call("t", &no_object).whole, no_object);
}

#[test]
fn a_store_that_cannot_be_written_costs_no_call() {
    let file_in_place_of_store = "touch store";
    let small_max_file_size = "\"$0\" list >/dev/null; ulimit -f 150";
    for setup in [file_in_place_of_store, small_max_file_size] {
        let sandbox = sandbox!();
        let script = format!("{setup}; exec \"$0\" wrap \"$@\"");
        let mut wrap = sandbox.program("bash");
        wrap.args(["-c", &script]).arg(sandbox.binary());
        let mut pair = Pair::start(sandbox, wrap);

        let result = pair.call("t", &text_and_data(&log(9000), &rows(10)));
        bounded(&result.whole);
        assert!(result.text.contains("step 000001"), "{result:?}");
        assert!(result.text.contains("original was not kept"), "{result:?}");

        let read = pair.client.call("read_result", json!({"id": result.id()}));
        assert!(read.is_error);
        assert_eq!(pair.call("t", &text("small")).text, "small");
    }
}

#[test]
fn any_mix_of_parts_stays_within_any_budget() {
    let mut random = fastrand::Rng::with_seed(6);
    let mut size = || [0, 1, 2, 4, 20, 200][random.usize(..6)];
    let uri = "u".repeat(500);

    for (budget, store) in [
        (1024, "store"),
        (1024, "/dev/null/store"),
        (1500, "store"),
        (4096, "store"),
    ] {
        let mut pair = Pair::new(&["--budget", &budget.to_string(), "--store", store]);
        for _ in 0..40 {
            let content = [
                block(&log(size())),
                resource(&uri, &log(size())),
                resource(&uri, &log(size())),
            ];
            let sent = json!({"content": content, "structuredContent": rows(size())});
            let result = pair.call("t", &sent).whole;
            assert!(budgeted_bytes(&result) <= budget, "{result}");
        }
    }
}
