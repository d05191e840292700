//! Budgets, pages and kept fields.

use toolspool_view::Budget;
use toolspool_workspace::SyncOptions;

use crate::site::*;

#[test]
fn kept_fields_come_in_their_order() {
    let site = Site::new(&[("old", "old\n"), ("doomed", "d\n"), ("unread", "u\n")]);
    let _ = (
        site.edit("m/old", "old", "new"),
        site.write("m/new", "n\n"),
        site.write("m/unread", "x\n"),
    );
    let kept = |answer: toolspool_workspace::Result<_>| site.kept(&answer.unwrap()).unwrap();
    assert_eq!(
        kept(site.workspace.delete("m/doomed", None)),
        r#"{"path":"m/doomed","deleted":true}"#
    );
    assert_eq!(
        kept(site.workspace.materialize(&DELETING)),
        r#"{"deleted":["m/doomed"],"overwritten":["m/old"],"created":["m/new"]}"#
    );
    assert_eq!(
        kept(site.workspace.sync(&SyncOptions::default())),
        r#"{"roots_accepted":[],"discarded":[],"conflicts":["m/unread"],"synced":["m/unread"]}"#
    );
}

#[test]
fn every_answer_fits_the_least_budget_and_a_long_list_hides_no_loss() {
    let long = vec!["n".repeat(250); 6].join("/");
    let site = Site::new(&[("doomed", "d\n"), (&long, "text\n")]);
    let agent = Agent::new(&site.store, Budget::LEAST, site.settings(&["m=m"]));
    let (workspace, long) = (&agent.workspace, format!("m/{long}"));
    for index in 0..150 {
        agent.write(&format!("m/file-{index}"), "text\n");
    }
    let answers = [
        workspace.delete("m/doomed", None),
        workspace.write(&long, "line\n".repeat(500).as_bytes(), None),
        workspace
            .read(&long, None, None)
            .map(|reading| reading.answer),
        workspace.list(None, None),
        workspace.materialize(&DELETING),
        workspace.search("text", None, None),
        workspace.sync(&SyncOptions::default()),
        workspace.log(10),
        workspace.undo(None),
    ];
    let answers = answers.map(Result::unwrap);
    for answer in &answers {
        assert!(
            answer.text.starts_with("id=") && Budget::LEAST.holds(answer.text.as_bytes()),
            "{}",
            answer.text
        );
    }
    let text = &answers[4].text;
    assert!(
        text.contains("deleted:\n  m/doomed\n")
            && text.contains(" of 150):\n")
            && text.contains(r#""pointer":"/"#),
        "{text}"
    );
}

#[test]
fn pages_join_to_the_file() {
    let text: String = (1..=400).map(|line| format!("línea {line}\n")).collect();
    let site = Site::new(&[("f", &text), ("empty", "")]);
    let agent = Agent::new(&site.store, Budget::LEAST, site.settings(&["m=m"]));
    let (mut joined, mut offset) = (String::new(), Some(0));
    while offset.is_some() {
        let answer = agent.workspace.read("m/f", None, offset).unwrap().answer;
        assert!(Budget::LEAST.holds(answer.text.as_bytes()) && agent.stored(&answer) == text);
        joined += &body(&answer);
        offset = answer.receipt.next_offset;
    }
    assert_eq!((joined, agent.read("m/empty")), (text, String::new()));

    append(&site.path("f"), "more\n");
    let answer = agent
        .workspace
        .read("m/f", Some("2-3".parse().unwrap()), None)
        .unwrap()
        .answer;
    assert_eq!(
        (body(&answer), &answer.receipt.more["changed_since_read"]),
        ("línea 2\nlínea 3\n".into(), &true.into())
    );
    assert_fails(
        agent
            .workspace
            .read("m/f", Some("500".parse().unwrap()), None),
        "at line 401",
    );
}
