//! The `toolspool workspace` commands, and where their mounts come from.

use serde_json::json;
use toolspool_testkit::{Ran, sandbox};

use crate::{MOUNT, on_disk, workspace};

#[test]
fn a_write_is_built_on_the_read_of_an_earlier_command() {
    let sandbox = sandbox!();
    sandbox.write("project/f", "a\nb\nc\n");
    let read = workspace(&sandbox, &["read", "m/f", "--lines", "2-3"]).ok();
    assert!(read.stdout.ends_with("\nb\nc\n"));
    let short = ["write", "m/f", "--content", "b\nc\n"];
    workspace(&sandbox, &short).fails_with("offset=0");
    workspace(&sandbox, &["read", "m/f", "--lines", "1-1"]).ok();

    sandbox.write("project/f", "a\nb\nC\n");
    let write = ["workspace", "--mount", "m=./project/", "write", "m/f"];
    sandbox.run_with_input(&write, "A\nb\nc\n").ok();
    let searched = workspace(&sandbox, &["search", "^[AC]", "--json"]).json();
    assert_eq!(searched["receipt"]["matches"], 2);
    let id = workspace(&sandbox, &["materialize"]).ok().id();
    assert_eq!(on_disk(&sandbox, "f"), "A\nb\nC\n");

    workspace(&sandbox, &["write", "m/g", "--content", "- g"]).ok();
    workspace(&sandbox, &["materialize", "m/g"]).ok();
    let log = workspace(&sandbox, &["log"]).stdout;
    assert!(log.contains(&format!("materialize id={id} branch=main\n  overwrote m/f")));

    workspace(&sandbox, &["undo", &id[..8]]).ok();
    assert_eq!(on_disk(&sandbox, "f"), "a\nb\nC\n");
    assert_eq!(on_disk(&sandbox, "g"), "- g");
    workspace(&sandbox, &["undo", &id[..8]]).fails_with("nothing left to undo");
    sandbox.run(&["verify"]).ok();
}

#[test]
fn an_operators_switch_reaches_a_running_server() {
    let sandbox = sandbox!();
    sandbox.write("project/f", "disk\n");
    let mut client = sandbox.mcp(&MOUNT);
    workspace(&sandbox, &["branch", "try"]).ok();
    client.call(
        "workspace_edit",
        json!({"path": "m/f", "old": "disk", "new": "main"}),
    );

    let switched = workspace(&sandbox, &["switch", "try", "--json"]).json();
    assert_eq!(switched["receipt"]["branch"], "try");
    let read = client.call("workspace_read", json!({"path": "m/f"}));
    assert_eq!(read.body(), "disk\n");
    workspace(&sandbox, &["delete", "m/f", "--branch", "main"]).fails_with("is on try");
}

#[test]
fn mounts_come_from_the_settings_file_unless_flags_give_some() {
    let sandbox = sandbox!();
    sandbox.write("project/f", "f\n");
    sandbox.write("manual/f", "f\n");
    sandbox.run(&["workspace", "list"]).fails_with("--mount");
    sandbox
        .run(&["workspace", "list", "--mount", "project"])
        .fails_with("NAME=DIR");
    workspace(&sandbox, &["list", "--mount", "again=project"]).fails_with("same directory");

    let mounts = "[workspace.mounts]
        app = { directory = '~/project', auto_materialize = true }
        docs = { directory = '../../manual', read_only = true }";
    sandbox.write(".config/toolspool/config.toml", mounts);
    sandbox
        .run(&["workspace", "edit", "app/f", "--old", "f", "--new", "g"])
        .ok();
    assert_eq!(on_disk(&sandbox, "f"), "g\n");
    sandbox.run(&["workspace", "read", "docs/f"]).ok();
    sandbox
        .run(&["workspace", "delete", "docs/f"])
        .fails_with("read-only");
    workspace(&sandbox, &["read", "docs/f"]).fails_with("the mounts are m");

    let misspelled = mounts.replace("read_only", "readonly");
    sandbox.write(".config/toolspool/config.toml", misspelled);
    sandbox.run(&["workspace", "list"]).fails_with("readonly");
}

#[test]
fn the_users_own_ignore_rules_count() {
    let sandbox = sandbox!();
    sandbox.write("project/f.swp", "");
    sandbox.write(".config/git/ignore", "*.swp\n");
    let synced = workspace(&sandbox, &["sync", "--json"]).json();
    assert_eq!(synced["receipt"]["ignored"], 1);
}

#[test]
fn a_server_without_the_workspaces_tools_refuses_a_mount_flag_but_not_the_variable() {
    let sandbox = sandbox!();
    sandbox
        .run(&["mcp", "--tools", "read", "--mount", "m=."])
        .fails_with("--mount needs");
    let mut server = sandbox.program(env!("CARGO_BIN_EXE_toolspool"));
    server.args(["mcp", "--tools", "read"]);
    Ran::of(server.env("TOOLSPOOL_MOUNT", "m=.")).ok();
}

#[test]
fn purging_everything_keeps_drafts_and_their_bases_but_not_what_undo_needs() {
    let sandbox = sandbox!();
    sandbox.write("project/f", "a\nb\nc\n");
    workspace(&sandbox, &["edit", "m/f", "--old", "a", "--new", "A"]).ok();
    workspace(&sandbox, &["materialize"]).ok();
    workspace(&sandbox, &["edit", "m/f", "--old", "A", "--new", "draft"]).ok();
    sandbox.run(&["purge", "--all"]).ok();
    workspace(&sandbox, &["undo"]).fails_with("nothing to undo");
    sandbox.write("project/f", "A\nb\nC\n");
    workspace(&sandbox, &["materialize"]).ok();
    assert_eq!(on_disk(&sandbox, "f"), "draft\nb\nC\n");
}

#[test]
fn a_write_names_its_read_and_can_replace_what_was_not_shown() {
    let sandbox = sandbox!();
    sandbox.write("project/f", "one\n");
    workspace(&sandbox, &["read", "m/f"]).ok();
    sandbox.write("project/f", "two\0");
    let id = workspace(&sandbox, &["read", "m/f"]).ok().id();

    let mut write = vec!["write", "m/f", "--content", "three\n", "--replace-unread"];
    workspace(&sandbox, &write).fails_with("based_on");
    workspace(&sandbox, &["delete", "m/f"]).fails_with("based_on");
    write.extend(["--based-on", &id[..6]]);
    let id = workspace(&sandbox, &write).ok().id();
    workspace(&sandbox, &["materialize"]).ok();
    assert_eq!(on_disk(&sandbox, "f"), "three\n");
    workspace(&sandbox, &["delete", "m/f", "--based-on", &id]).ok();
}
