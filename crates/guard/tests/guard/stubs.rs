//! What a stub says.

use serde_json::{Value, json};
use toolspool_guard::{Policy, Reach, Request, ToolResult};
use toolspool_records::Role;

use crate::{Host, id_in, request, result};

const VIEW: Role = Role::View { produced: 0 };

/// The JSON of a stub's kept fields, if it has any.
fn kept_fields(stub: &str) -> Option<&str> {
    let (_, json) = stub.split_once("\nKept from its result: ")?;
    Some(json)
}

fn marked<'a>(text: &'a str, names: &'a [&'a str]) -> ToolResult<'a> {
    ToolResult {
        keep_when_withheld: names,
        ..result("", text)
    }
}

#[test]
fn a_stub_has_a_notice_a_place_and_kept_fields_and_no_reason() {
    let text = r#"{"created": [], "deleted": [ {"path": "a \" b"} ],
        "size": 123456789012345678901234567890, "diff": 1}"#;
    let stub = Host::new().stub(marked(text, &["deleted", "absent", "size", "created"]));

    let id = id_in(&stub);
    let expected = format!(
        "[This result was withheld. The tool has already run.]\n\
         [The whole original is kept as id={id} and can be read with read_result {{\"id\":\"{id}\"}}]\n\
         Kept from its result: {}",
        r#"{"deleted":[{"path":"a \" b"}],"size":123456789012345678901234567890,"created":[]}"#
    );
    assert_eq!(stub, expected);
}

#[test]
fn an_error_or_data_that_is_no_object_keeps_nothing() {
    let failed = ToolResult {
        failed: true,
        ..marked(r#"{"a":1}"#, &["a"])
    };
    let stubs = Host::new().stubs(&[
        failed,
        marked(r#"[{"a":1}]"#, &["a"]),
        marked("prose", &["a"]),
        marked(r#"{"b":1}"#, &["a"]),
        marked("{\"a\":1}\n{\"a\":2}", &["a"]),
    ]);
    for stub in &stubs {
        assert_eq!(kept_fields(stub), None);
    }
    assert!(stubs[0].contains("The call returned an error."));
}

#[test]
fn the_route_is_one_that_the_agent_has() {
    let host = Host::new();
    let stub_for = |call_id, reach| -> String {
        let results = [result(call_id, "text")];
        let request = Request {
            reach,
            ..request(&results, 0)
        };
        let plan = host.guard.prepare(&request).unwrap();
        plan.placeholders().flatten().collect()
    };

    let stub = stub_for("a", Reach::Files);
    let path = stub.split(' ').find(|word| word.starts_with('/')).unwrap();
    assert_eq!(std::fs::read(path).unwrap(), b"text");

    let stub = stub_for("b", Reach::Operator);
    assert!(stub.ends_with("for an operator.]"));

    let stub = stub_for("c", Reach::Tool("mcp__t__read_result"));
    assert!(stub.contains("mcp__t__read_result {"));
}

#[test]
fn equal_results_and_attachments_have_places_of_their_own() {
    let host = Host::new();
    let with_image = ToolResult {
        attachments: &["{image}"],
        ..result("", "same")
    };
    let stubs = host.stubs(&[result("", "same"), with_image]);
    assert_ne!(id_in(&stubs[0]), id_in(&stubs[1]));
    let attachments_note = stubs[1].lines().last().unwrap();
    assert_eq!(host.original(attachments_note), b"{image}");
}

#[test]
fn items_are_cut_from_the_end_and_counted() {
    let paths = |count| -> Vec<String> { (0..count).map(|n| format!("dir/\"é\"/{n}")).collect() };
    let object = json!({
        "created": paths(300),
        "overwritten": paths(40),
        "deleted": ["LOG.md"],
        "none": [],
        "done": true,
    });
    let text = object.to_string();
    let names = ["deleted", "overwritten", "created", "none", "done"];

    for budget in (1024..8000).step_by(331) {
        let host = Host::with(Policy {
            budget,
            ..Policy::default()
        });
        let stub = host.stub(marked(&text, &names));
        let fields: Value = serde_json::from_str(kept_fields(&stub).unwrap()).unwrap();
        let shown = |name: &str| fields[name].as_array().unwrap().len() as u64;
        let cut = |name: &str| fields["items_cut"][name].as_u64().unwrap_or(0);

        assert!(stub.len() <= budget, "{stub}");
        let is_nearly_full = stub.len() > budget - 100;
        assert!(cut("done") == 0 || is_nearly_full, "{stub}");
        assert_eq!(fields["deleted"], json!(["LOG.md"]));
        assert_eq!(shown("none"), 0);
        assert_eq!(shown("overwritten") + cut("overwritten"), 40);
        assert_eq!(shown("created") + cut("created"), 300);
        assert!(cut("overwritten") == 0 || shown("created") == 0);
        assert_eq!(fields["done"].is_null(), cut("done") == 1);
    }
}

#[test]
fn own_answers_are_found_wrapped_or_escaped_but_not_quoted() {
    let host = Host::new();
    let fields = r#"{"status":"exited","exit_code":3}"#;
    let answer = host.own_answer(VIEW, "said \"é\"\tand\\\n", Some(fields));

    let escaped = json!({"content": [{"text": answer}]}).to_string();
    let spellings = [
        answer.trim_end().to_owned(),
        format!("Wall time: 1 s\nOutput:\n{answer}<system-reminder>x</system-reminder>"),
        escaped.replace('é', "\\u00e9"),
        json!({"output": escaped}).to_string(),
        format!("{}\nmore", json!(answer).to_string().trim_matches('"')),
    ];
    let stubs = host.stubs(&spellings.each_ref().map(|text| result("", text)));
    let found: Vec<_> = stubs.iter().map(|stub| kept_fields(stub)).collect();
    assert_eq!(found, [Some(fields); 5]);

    let receipt = answer.lines().next().unwrap();
    let search_hits = format!("notes.txt:4:{receipt}\nnotes.txt:9:more");
    let page = host.own_answer(Role::Page, &answer, None);
    for stub in host.stubs(&[result("", &search_hits), result("", &page)]) {
        assert_eq!(kept_fields(&stub), None);
    }

    let second_answer = host.own_answer(VIEW, "", Some(r#"{"deleted":["x"]}"#));
    let stub = host.stub(result("", &format!("{answer}{second_answer}")));
    assert_eq!(stub.matches("Kept from its result: ").count(), 2);
}

#[test]
fn a_setting_marks_other_tools() {
    let host = Host::with(Policy {
        keep_when_withheld: [("rm".into(), vec!["gone".into()])].into(),
        ..Policy::default()
    });
    let text = "{\"gone\": [\"a\"], \"more\": 1}\n<system-reminder>x</system-reminder>";
    let results = ["mcp__fs__rm", "farm"].map(|tool| ToolResult {
        tool,
        ..result(tool, text)
    });
    let stubs = host.stubs(&results);
    assert_eq!(kept_fields(&stubs[0]), Some(r#"{"gone":["a"]}"#));
    assert_eq!(kept_fields(&stubs[1]), None);
}

#[test]
fn an_original_that_is_withheld_twice_is_declined_until_restored() {
    let host = Host::new();
    let is_declined = |text: &str| host.store().record(&id_in(text)).unwrap().declined;
    let first = host.stub(result("a", "bad"));
    let page = host.own_answer_about(&id_in(&first), Role::Page, "bad", None);
    host.prepare(&[result("b", &page)], 0);
    assert!(!is_declined(&first));

    let second = host.stub(result("b", &page));
    assert!(is_declined(&first));
    assert!(is_declined(&second));
    assert!(!second.contains("read_result"));

    host.guard.restore(&host.log()[1].id.to_string()).unwrap();
    assert!(!is_declined(&first));
    assert!(!is_declined(&second));

    // A page of an original that was never withheld declines nothing.
    let ordinary = host.own_answer(Role::Page, "one bad page of a long log", None);
    let third = host.stub(result("c", &ordinary));
    assert!(!is_declined(&third));
    assert!(!is_declined(&ordinary));
}

#[test]
fn without_readback_no_stub_names_a_route() {
    let host = Host::with(Policy {
        readback: false,
        ..Policy::default()
    });
    let stub = host.stub(result("a", "bad"));
    assert!(host.store().record(&id_in(&stub)).unwrap().declined);
    assert!(stub.ends_with("for an operator.]"));
}

#[test]
fn a_stub_says_that_a_tool_ran_only_if_nothing_speaks_against_it() {
    let running = ToolResult {
        running: true,
        ..result("a", "so far")
    };
    let stubs = Host::new().stubs(&[
        running,
        result(
            "b",
            "Chunk ID: 1\nProcess running with session ID 7\nOutput:",
        ),
        result("c", "Command running in background with ID: b1."),
        result("d", "exec command rejected by user"),
        result("e", "Tool execution was not approved."),
    ]);
    for (index, stub) in stubs.iter().enumerate() {
        assert!(!stub.contains("already run"), "{stub}");
        assert_eq!(stub.contains("running"), index < 3, "{stub}");
    }
}

#[test]
fn the_stub_of_a_read_says_not_to_write_the_file_whole() {
    let results = ["Read", "shell"].map(|tool| ToolResult {
        tool,
        ..result(tool, "text")
    });
    let stubs = Host::new().stubs(&results);
    assert!(stubs[0].contains("Do not write the file whole"));
    assert!(!stubs[1].contains("file"));
}
