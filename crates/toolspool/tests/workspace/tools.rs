//! The workspace's tools, as an MCP client sees them.

use serde_json::{Value, json};
use toolspool_testkit::{Ran, Sandbox, sandbox};

use crate::{MOUNT, data, on_disk};

/// The tools that a server with these arguments lists, other than those for commands and results.
fn workspace_tools(sandbox: &Sandbox, arguments: &[&str]) -> Vec<Value> {
    let response = sandbox.mcp(arguments).request("tools/list", json!({}));
    let mut tools = response["result"]["tools"].as_array().unwrap().clone();
    tools.retain(|tool| {
        let name = tool["name"].as_str().unwrap();
        let other_endings = ["command", "input", "result"];
        !other_endings.iter().any(|ending| name.ends_with(ending))
    });
    tools
}

fn names_with_hint<'a>(tools: &'a [Value], hint: &str) -> Vec<&'a str> {
    tools
        .iter()
        .filter(|tool| tool["annotations"][hint] == true)
        .map(|tool| tool["name"].as_str().unwrap())
        .collect()
}

#[test]
fn the_tools_are_listed_only_with_a_mount_and_say_what_they_may_do() {
    let sandbox = sandbox!();
    sandbox.write("project/f", "");
    assert!(workspace_tools(&sandbox, &[]).is_empty());

    let listed = workspace_tools(&sandbox, &MOUNT);
    assert_eq!(listed.len(), 8);
    assert!(json!(listed).to_string().len() <= 4096);
    assert_eq!(
        names_with_hint(&listed, "readOnlyHint"),
        ["workspace_read", "workspace_list", "workspace_search"]
    );
    assert_eq!(
        names_with_hint(&listed, "destructiveHint"),
        ["workspace_delete", "materialize", "sync"]
    );

    let automatic = workspace_tools(&sandbox, &["--mount", "m=project:auto"]);
    assert_eq!(names_with_hint(&automatic, "destructiveHint").len(), 5);
}

#[test]
fn each_tool_takes_its_arguments_and_answers_with_a_receipt() {
    let sandbox = sandbox!();
    sandbox.write("project/f", "a a\nb\n");
    sandbox.write("project/unwanted", "");
    let mut client = sandbox.mcp(&MOUNT);
    let calls = [
        (
            "sync",
            json!({"path": "m", "discard": false, "accept_root": true}),
            "synced=2",
        ),
        (
            "workspace_read",
            json!({"path": "m/f", "lines": "2", "offset": null}),
            "\nb\n",
        ),
        (
            "workspace_read",
            json!({"path": "m/f", "lines": "", "offset": 0}),
            "\na a\nb\n",
        ),
        (
            "workspace_edit",
            json!({"path": "m/f", "old": "a", "new": "c", "all": true}),
            "replaced=2",
        ),
        (
            "workspace_write",
            json!({"path": "m/g.rs", "content": "c\n"}),
            "state=draft",
        ),
        (
            "workspace_delete",
            json!({"path": "m/unwanted"}),
            "deleted=true",
        ),
        (
            "workspace_list",
            json!({"path": "m", "glob": "*.rs"}),
            "\nm/g.rs (draft, new)\n",
        ),
        (
            "workspace_search",
            json!({"pattern": "c", "path": "m", "glob": "f"}),
            "\nm/f:1:c c\n",
        ),
        (
            "materialize",
            json!({"dry_run": true, "force": true}),
            "would_create=1",
        ),
        (
            "materialize",
            json!({"path": "m", "apply_deletions": true}),
            "deleted=1 overwritten=1 created=1",
        ),
    ];
    for (tool, arguments, words) in calls {
        let result = client.call(tool, arguments);
        let text = &result.text;
        assert!(!result.is_error, "{tool}: {text}");
        assert!(text.contains(words), "{tool}: {text}");
        assert!(text.starts_with(&format!("id={}", result.id())));
        assert!(!sandbox.original(result.id()).is_empty());
    }
    assert_eq!(on_disk(&sandbox, "f"), "c c\nb\n");

    let ambiguous = json!({"path": "m/f", "old": "c", "new": "d"});
    client
        .call("workspace_edit", ambiguous)
        .fails_with("more than once");
    client
        .call("materialize", json!({"dryrun": true}))
        .fails_with("dryrun");
}

#[test]
fn an_image_comes_as_an_image() {
    let sandbox = sandbox!();
    sandbox.write("project/dot.gif", b"GIF89a\x01\0\x01\0\0\0\0;");
    let result = sandbox
        .mcp(&MOUNT)
        .call("workspace_read", json!({"path": "m/dot.gif"}));
    assert_eq!(
        result.whole["content"][1],
        json!({"type": "image", "mimeType": "image/gif", "data": "R0lGODlhAQABAAAAADs="})
    );
}

#[test]
fn what_one_server_has_read_is_no_base_for_another() {
    let sandbox = sandbox!();
    sandbox.write("project/f", "precious\n");
    let mut reader = sandbox.mcp(&MOUNT);
    let mut writer = sandbox.mcp(&MOUNT);
    reader.call("workspace_read", json!({"path": "m/f"}));
    writer.call(
        "workspace_write",
        json!({"path": "m/f", "content": "blind\n"}),
    );
    let result = writer.call("materialize", json!({}));
    assert!(!result.is_error);
    assert_eq!(data(&sandbox, result.id())["skipped"][0]["path"], "m/f");
    assert_eq!(on_disk(&sandbox, "f"), "precious\n");
}

#[test]
fn a_write_and_a_deletion_name_their_read() {
    let sandbox = sandbox!();
    sandbox.write("project/f", "one\n");
    let mut client = sandbox.mcp(&MOUNT);
    client.call("workspace_read", json!({"path": "m/f"}));
    sandbox.write("project/f", "two\n");
    let read = client.call("workspace_read", json!({"path": "m/f"}));

    let mut write = json!({"path": "m/f", "content": "three\n", "based_on": ""});
    let refused = client.call("workspace_write", write.clone());
    assert_eq!(refused.whole["isError"], true);
    write["based_on"] = "last".into();
    let unknown = client.call("workspace_write", write.clone());
    unknown.fails_with("not a recent read or write");
    write["based_on"] = read.id()[..6].into();
    let written = client.call("workspace_write", write);
    assert_eq!(written.receipt["state"], "draft");

    let delete = json!({"path": "m/f", "based_on": written.receipt["id"]});
    let deleted = client.call("workspace_delete", delete);
    assert_eq!(deleted.receipt["state"], "pending_deletion");
}

#[test]
fn a_commands_answer_says_when_drafts_are_not_on_disk() {
    const NOTE: &str = "commands see the old files until materialize: f and 1 more";
    let sandbox = sandbox!();
    sandbox.write("project/f", "old\n");
    sandbox.write("project/below/keep", "");
    let mut client = sandbox.mcp(&MOUNT);
    let run_in = |directory: &str| {
        let mut command = sandbox.command(&["run", "--", "echo", "output"]);
        let ran = Ran::of(command.current_dir(sandbox.root().join(directory))).ok();
        assert_eq!(ran.stdout, "output\n");
        ran.stderr
    };

    client.call(
        "workspace_edit",
        json!({"path": "m/f", "old": "old", "new": "new"}),
    );
    client.call("workspace_write", json!({"path": "m/g", "content": ""}));
    let tests = json!({"command": "cat project/f"});
    assert!(
        client
            .call("run_command", tests.clone())
            .body()
            .contains(NOTE)
    );
    // A command line has no mounts of its own, and is told only inside the mounted directory.
    assert!(run_in("project/below").contains(NOTE));
    assert_eq!(run_in(""), "");

    client.call("materialize", json!({}));
    assert_eq!(client.call("run_command", tests).body(), "new\n");
    assert_eq!(run_in("project"), "");
}
