//! The tool list, and `read_result`.

use serde_json::{Value, json};

use crate::pair::{Pair, bounded, log, text};

/// Returns a tool that has an output schema, and also a parameter named `outputSchema`.
fn tool(name: &str) -> Value {
    json!({
        "name": name,
        "inputSchema": {"properties": {"outputSchema": {}}},
        "outputSchema": {},
        "x": [1],
    })
}

fn names(page: &Value) -> Vec<&str> {
    let tools = page["tools"].as_array().unwrap();
    tools
        .iter()
        .map(|tool| tool["name"].as_str().unwrap())
        .collect()
}

#[test]
fn the_read_tool_is_on_the_last_page_only() {
    let mut pair = Pair::new(&[]);
    let page = json!({"tools": [tool("a")], "nextCursor": "", "ttlMs": 5});
    let first = pair.ask("tools/list", json!({}), &page);
    let without_output_schema =
        json!({"name": "a", "inputSchema": {"properties": {"outputSchema": {}}}, "x": [1]});
    assert_eq!(
        first,
        json!({"tools": [without_output_schema], "nextCursor": "", "ttlMs": 5})
    );

    pair.passes_to_server(r#"{"id":"p","method":"tools/list","params":{"cursor":""}}"#);
    pair.passes_to_client(
        r#"{"id":"p", "result": {"tools": [ {"name": "b"} , {"name": "c"} ], "nextCursor": "x"}}"#,
    );

    let page = json!({"tools": [], "nextCursor": null});
    let last = pair.ask("tools/list", json!({"cursor": "x"}), &page);
    assert_eq!(names(&last), ["read_result"]);
}

#[test]
fn a_taken_name_stays_the_servers() {
    let mut pair = Pair::new(&[]);
    let early = pair.call("read_result", &text("before any list"));
    assert_eq!(early.text, "before any list");

    let page = json!({"tools": [tool("read_result")], "nextCursor": "2"});
    pair.ask("tools/list", json!({}), &page);
    let page = json!({"tools": [tool("toolspool_read_result")]});
    let last = pair.ask("tools/list", json!({"cursor": "2"}), &page);
    assert_eq!(
        names(&last),
        ["toolspool_read_result", "toolspool_read_result_2"]
    );

    let result = pair.call("read_result", &text(&log(2000)));
    assert!(result.text.contains("toolspool_read_result_2 {"));
    let arguments = json!({"id": result.id(), "lines": "1"});
    let first_line = pair.client.call("toolspool_read_result_2", arguments);
    assert_eq!(first_line.body(), log(1));
}

#[test]
fn the_read_tool_speaks_the_requests_revision_and_needs_no_list() {
    let mut earlier = Pair::new(&[]);
    let stored = earlier.call("t", &text(&log(2000)));
    let mut pair = Pair::new(&["--store", earlier.sandbox.store().to_str().unwrap()]);

    let mut params = json!({"name": "read_result", "arguments": {"id": stored.id(), "lines": "2"}});
    let old_revision = pair.client.request("tools/call", params.clone());
    assert_eq!(old_revision["result"].get("resultType"), None);

    params["_meta"] = json!({"io.modelcontextprotocol/protocolVersion": "2026-07-28"});
    let new_revision = pair.client.request("tools/call", params);
    assert_eq!(new_revision["result"]["resultType"], "complete");

    let mut read = |arguments| earlier.client.call("read_result", arguments);
    read(json!({"id": "nonsense"})).fails_with("nonsense");
    read(json!({"lines": 5})).fails_with("lines");
}

#[test]
fn a_tool_can_have_its_own_budget_or_none() {
    let mut pair = Pair::new(&[
        "--tool-budget",
        "free=off",
        "--tool-budget",
        "tight=2k",
        "--tool-budget=wide=50k",
    ]);
    let page = json!({"tools": [tool("free"), tool("tight")]});
    let list = pair.ask("tools/list", json!({}), &page);
    assert_eq!(list["tools"][0], tool("free"));
    assert_eq!(list["tools"][1].get("outputSchema"), None);

    let result = text(&log(1000));
    assert_eq!(pair.call("free", &result).whole, result);
    assert_eq!(pair.call("wide", &result).whole, result);
    bounded(&pair.call("other", &result).whole);

    let tight = pair.call("tight", &text(&log(100)));
    assert!(tight.text.len() <= 2048);
    assert_eq!(tight.receipt["elided"], true);
}
