//! Drafts over a disk that changes: merging, and the base that a write is built on.

use std::fs;

use serde_json::json;
use toolspool_workspace::Materialize;

use crate::site::*;

const BASE: &str = "a\nb\nc\nd\ne\n";

#[test]
fn a_draft_waits_for_materialize() {
    let site = Site::new(&[("f", BASE)]);
    site.edit("m/f", "a", "A");
    site.write("m/new/deep/g", "g\n");
    site.sync();
    assert_eq!(site.disk("f"), BASE);
    assert_eq!(site.names(""), ["f"]);
    assert_eq!(site.read("m/f"), "A\nb\nc\nd\ne\n");

    let dry_run = site.materialize(DRY_RUN);
    assert_eq!(dry_run["would_overwrite"], json!(["m/f"]));
    assert_eq!(dry_run["overwritten"], json!([]));
    assert_eq!(site.disk("f"), BASE);

    let only_new = Materialize {
        path: Some("m/new"),
        ..PLAIN
    };
    assert_eq!(
        site.materialize(only_new)["created"],
        json!(["m/new/deep/g"])
    );
    assert_eq!(site.materialize(PLAIN)["overwritten"], json!(["m/f"]));
    assert_eq!(site.disk("f"), "A\nb\nc\nd\ne\n");
    assert_eq!(
        site.sync()["synced"],
        json!([]),
        "a sync does not report the workspace's own writes"
    );

    site.undo();
    assert_eq!(site.undo()["deleted"], json!(["m/new/deep/g"]));
    assert_eq!(site.disk("f"), BASE);
    assert_eq!(site.names(""), ["f"]);
    assert_eq!(site.read("m/new/deep/g"), "g\n");
    assert_fails(site.workspace.undo(None), "nothing to undo");
}

#[test]
fn a_deletion_needs_apply_deletions() {
    let site = Site::new(&[("f", BASE)]);
    site.delete("m/f");
    site.sync();
    assert_fails(site.workspace.read("m/f", None, None), "pending deletion");
    assert_eq!(site.materialize(FORCE)["left_on_disk"], json!(["m/f"]));
    assert_eq!(site.materialize(DELETING)["deleted"], json!(["m/f"]));
    assert!(site.names("").is_empty());
    site.undo();
    assert_eq!(site.disk("f"), BASE);
}

#[test]
fn changes_elsewhere_are_merged_by_whichever_call_comes_first() {
    for first in ["sync", "read", "materialize"] {
        let site = Site::new(&[("f", BASE)]);
        site.edit("m/f", "a", "A");
        append(&site.path("f"), "f\n");
        match first {
            "sync" => assert_eq!(site.sync()["merged"], json!(["m/f"])),
            "read" => assert_eq!(site.read("m/f"), "A\nb\nc\nd\ne\nf\n"),
            _ => {}
        }
        assert_eq!(site.materialize(PLAIN)["overwritten"], json!(["m/f"]));
        assert_eq!(site.disk("f"), "A\nb\nc\nd\ne\nf\n");
    }
}

#[test]
fn a_write_built_on_an_old_read_never_erases_what_came_since() {
    let site = Site::new(&[("f", BASE)]);
    site.read("m/f");
    append(&site.path("f"), "theirs\n");
    site.sync();
    site.search("theirs");
    site.write("m/f", "A\nb\nc\nd\ne\n");
    site.write("m/f", "AA\nb\nc\nd\ne\n");
    site.materialize(PLAIN);
    site.write("m/f", "AAA\nb\nc\nd\ne\n");
    site.edit("m/f", "c", "C");
    site.materialize(PLAIN);
    site.write("m/f", "AAAA\nb\nC\nd\ne\n");
    site.materialize(PLAIN);
    assert_eq!(site.disk("f"), "AAAA\nb\nC\nd\ne\ntheirs\n");
}

#[test]
fn a_stale_copy_is_never_written() {
    let site = Site::new(&[("f", BASE), ("g", BASE)]);
    site.read("m/f");
    site.read("m/g");
    site.put("f", "new\n");
    fs::remove_file(site.path("g")).unwrap();
    site.write("m/f", BASE);
    site.write("m/g", BASE);
    site.materialize(FORCE);
    assert_eq!(site.disk("f"), "new\n");
    assert_eq!(site.names(""), ["f"]);
}

#[test]
fn a_write_after_a_discard_is_built_on_disk() {
    let site = Site::new(&[("f", BASE)]);
    site.read("m/f");
    site.write("m/f", "x\n");
    site.discard(Some("m/f"));
    assert_eq!(site.write("m/f", "x\n")["state"], "draft");
}

#[test]
fn deleting_a_draft_can_be_undone() {
    let site = Site::new(&[]);
    site.write("m/f", "only a draft\n");
    site.delete("m/f");
    assert_fails(site.workspace.delete("m/f", None), "does not exist");
    site.store.prune().unwrap();
    site.undo();
    assert_eq!(site.read("m/f"), "only a draft\n");
}

#[test]
fn an_automatic_mount_writes_at_once_under_the_same_checks() {
    let site = Site::new(&[("f", BASE), ("unread", BASE)]);
    let agent = site.another(&["m=m:auto"]);
    assert_eq!(
        agent.kept_fields(agent.try_edit("m/f", "a", "A")),
        r#"{"deleted":[],"overwritten":["m/f"],"created":[]}"#
    );
    assert_skipped(&agent.write("m/unread", "x"), "m/unread", "not read");
    assert_eq!(agent.delete("m/f")["deleted"], json!(["m/f"]));
    agent.undo();
    assert_eq!(site.disk("f"), "A\nb\nc\nd\ne\n");
    assert_eq!(site.disk("unread"), BASE);
}

#[test]
fn a_read_of_some_lines_does_not_let_a_write_erase_changes_in_others() {
    for has_draft in [false, true] {
        let site = Site::new(&[("f", "a\nb\nc\nd\ne\n")]);
        site.read("m/f");
        let middle = if has_draft { "C" } else { "c" };
        site.edit("m/f", "c", middle);
        site.put("f", "shown\nb\nc\nd\ne\nnot shown\n");
        site.read_lines("m/f", "1-2");
        let text = format!("shown\nrewritten\n{middle}\nd\ne\n");
        assert_fails(site.try_write("m/f", &text), "not been shown");
        site.try_write_on(None, "m/f", &text).unwrap();
        site.materialize(PLAIN);
        assert_eq!(
            site.disk("f"),
            format!("shown\nrewritten\n{middle}\nd\ne\nnot shown\n")
        );
    }
}

#[test]
fn a_changed_file_that_was_read_page_by_page_is_the_base() {
    let lines = |word: &str, count| {
        (0..count)
            .map(|line| format!("{word} {line}\n"))
            .collect::<String>()
    };
    let old = lines("old", 300);
    for new in [
        lines("new", 400),
        old.clone() + &lines("more", 300),
        old.replace("7\n", "seven\n") + "no line end",
        lines("old", 200),
        "x".repeat(3000) + &old,
    ] {
        let site = Site::new(&[("f", &old)]);
        let agent = site.with_least_budget();
        agent.read("m/f");
        site.put("f", new);
        let mut offset = Some(0);
        while offset.is_some() {
            offset = agent.read_at("m/f", offset).receipt.next_offset;
        }
        agent.write("m/f", "ours\n");
        agent.materialize(PLAIN);
        assert_eq!(site.disk("f"), "ours\n");
    }
}

#[test]
fn a_file_that_has_come_back_can_be_deleted_again() {
    let site = Site::new(&[]);
    for text in ["first\n", "second\n"] {
        site.put("f", text);
        assert_eq!(site.delete("m/f")["state"], "pending_deletion");
        assert_eq!(site.materialize(DELETING)["deleted"], json!(["m/f"]));
        assert!(site.has_stored(text));
    }
}
