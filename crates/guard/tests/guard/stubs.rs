//! What a stub says.

use serde_json::{Value, json};
use toolspool_guard::{Policy, Reach, Request, ToolResult};
use toolspool_records::Role;

use crate::{Host, id_in, request, result};

const VIEW: Role = Role::View { produced: 0 };

fn kept(stub: &str) -> Option<&str> {
    stub.split_once("\nKept from its result: ")
        .map(|(_, json)| json)
}

fn marked<'a>(data: &'a str, marks: &'a [&'a str]) -> ToolResult<'a> {
    ToolResult {
        keep_when_withheld: marks,
        ..result("", data)
    }
}

#[test]
fn a_stub_has_a_notice_a_place_and_kept_fields_and_no_reason() {
    let data = "{\"created\": [], \"deleted\": [ {\"path\": \"a \\\" b\"} ],\n \"size\": 123456789012345678901234567890, \"diff\": 1}";
    let stub = Host::new()
        .stubs(&[marked(data, &["deleted", "absent", "size", "created"])])
        .remove(0);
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
    let others = [
        r#"[{"a":1}]"#,
        "prose",
        r#"{"b":1}"#,
        "{\"a\":1}\n{\"a\":2}",
    ]
    .map(|data| marked(data, &["a"]));
    let stubs = Host::new().stubs(&[&[failed][..], &others].concat());
    assert!(stubs.iter().all(|stub| kept(stub).is_none()), "{stubs:?}");
    assert!(stubs[0].contains("The call returned an error."));
}

#[test]
fn the_route_is_one_that_the_agent_has() {
    let host = Host::new();
    let stub = |name, reach| {
        let plan = host
            .guard
            .prepare(&Request {
                reach,
                ..request(&[result(name, "text")], 0)
            })
            .unwrap();
        plan.placeholders().flatten().collect::<String>()
    };
    let file = stub("a", Reach::Files);
    assert_eq!(
        std::fs::read(file.split(' ').find(|word| word.starts_with('/')).unwrap()).unwrap(),
        b"text"
    );
    assert!(stub("b", Reach::Operator).ends_with("for an operator.]"));
    assert!(stub("c", Reach::Tool("mcp__t__read_result")).contains("mcp__t__read_result {"));
}

#[test]
fn equal_results_and_attachments_have_places_of_their_own() {
    let host = Host::new();
    let stubs = host.stubs(&[
        result("", "same"),
        ToolResult {
            attachments: &["{image}"],
            ..result("", "same")
        },
    ]);
    assert_ne!(id_in(&stubs[0]), id_in(&stubs[1]));
    assert_eq!(host.original(stubs[1].lines().last().unwrap()), b"{image}");
}

#[test]
fn items_are_cut_from_the_end_and_counted() {
    let paths = |count| Vec::from_iter((0..count).map(|index| format!("dir/\"é\"/{index}")));
    let data =
        json!({"created": paths(300), "overwritten": paths(40), "deleted": ["LOG.md"], "none": [], "done": true})
            .to_string();
    for budget in (1024..8000).step_by(331) {
        let host = Host::with(Policy {
            budget,
            ..Policy::default()
        });
        let stub = host
            .stubs(&[marked(
                &data,
                &["deleted", "overwritten", "created", "none", "done"],
            )])
            .remove(0);
        let fields: Value = serde_json::from_str(kept(&stub).unwrap()).unwrap();
        let shown = |name: &str| fields[name].as_array().unwrap().len() as u64;
        let cut = |name: &str| fields["items_cut"][name].as_u64().unwrap_or(0);
        assert!(
            stub.len() <= budget && (cut("done") == 0 || stub.len() > budget - 100),
            "{stub}"
        );
        assert_eq!((&fields["deleted"], shown("none")), (&json!(["LOG.md"]), 0));
        assert_eq!(
            (
                shown("overwritten") + cut("overwritten"),
                shown("created") + cut("created")
            ),
            (40, 300)
        );
        assert!(cut("overwritten") == 0 || shown("created") == 0);
        assert_eq!(fields["done"].is_null(), cut("done") == 1);
    }
}

#[test]
fn own_answers_are_found_wrapped_or_escaped_but_not_quoted() {
    let (host, fields) = (Host::new(), r#"{"status":"exited","exit_code":3}"#);
    let answer = host.own_answer(None, VIEW, "said \"é\"\tand\\\n", Some(fields));
    let escaped = json!({"content": [{"text": answer}]}).to_string();
    let found = [
        answer.trim_end().to_owned(),
        format!("Wall time: 1 s\nOutput:\n{answer}<system-reminder>x</system-reminder>"),
        escaped.replace('é', "\\u00e9"),
        json!({"output": escaped}).to_string(),
        format!("{}\nmore", json!(answer).to_string().trim_matches('"')),
    ];
    let stubs = host.stubs(&found.each_ref().map(|text| result("", text)));
    assert_eq!(
        Vec::from_iter(stubs.iter().map(|stub| kept(stub))),
        [Some(fields); 5]
    );

    let quoted = format!(
        "notes.txt:4:{}\nnotes.txt:9:more",
        answer.lines().next().unwrap()
    );
    let page = host.own_answer(None, Role::Page, &answer, None);
    assert!(
        host.stubs(&[result("", &quoted), result("", &page)])
            .iter()
            .all(|stub| kept(stub).is_none())
    );

    let two = answer.clone() + &host.own_answer(None, VIEW, "", Some(r#"{"deleted":["x"]}"#));
    assert_eq!(
        host.stubs(&[result("", &two)])[0]
            .matches("Kept from its result: ")
            .count(),
        2
    );
}

#[test]
fn a_setting_marks_other_tools() {
    let host = Host::with(Policy {
        keep_when_withheld: [("rm".into(), vec!["gone".into()])].into(),
        ..Policy::default()
    });
    let data = "{\"gone\": [\"a\"], \"more\": 1}\n<system-reminder>x</system-reminder>";
    let stubs = host.stubs(&["mcp__fs__rm", "farm"].map(|tool| ToolResult {
        tool,
        ..result(tool, data)
    }));
    assert_eq!(
        (kept(&stubs[0]), kept(&stubs[1])),
        (Some(r#"{"gone":["a"]}"#), None)
    );
}

#[test]
fn an_original_that_is_withheld_twice_is_declined_until_restored() {
    let host = Host::new();
    let declined = |stub: &str| host.store().record(&id_in(stub)).unwrap().declined;
    let first = host.stubs(&[result("a", "bad")]).remove(0);
    let page = host.own_answer(Some(id_in(&first)), Role::Page, "bad", None);
    host.prepare(&[result("b", &page)], 0);
    assert!(!declined(&first));

    let second = host.stubs(&[result("b", &page)]).remove(0);
    assert!(declined(&first) && declined(&second) && !second.contains("read_result"));
    host.guard.restore(&host.log()[1].id.to_string()).unwrap();
    assert!(!declined(&first) && !declined(&second));

    let ordinary = host.own_answer(None, Role::Page, "one bad page of a long log", None);
    assert!(!declined(&host.stubs(&[result("c", &ordinary)])[0]) && !declined(&ordinary));
}

#[test]
fn without_readback_no_stub_names_a_route() {
    let host = Host::with(Policy {
        readback: false,
        ..Policy::default()
    });
    let stub = host.stubs(&[result("a", "bad")]).remove(0);
    assert!(
        host.store().record(&id_in(&stub)).unwrap().declined && stub.ends_with("for an operator.]")
    );
}
