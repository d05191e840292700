//! Each way in which a base, a disk and a draft can stand to each other.

use std::fs;

use serde_json::json;
use toolspool_workspace::{Edit, Materialize};

use crate::site::*;

const BASE: &str = "a\nb\nc\nd\ne\n";

fn in_conflict() -> Site {
    let site = Site::new(&[("f", BASE)]);
    site.edit("m/f", "c", "ours");
    site.put("f", "a\nb\ntheirs\nd\ne\n");
    assert_eq!(site.sync()["conflicts"], json!(["m/f"]));
    site
}

#[test]
fn a_draft_waits_for_materialize() {
    let site = Site::new(&[("f", BASE)]);
    site.edit("m/f", "a", "A");
    site.write("m/new/deep/g", "g\n");
    site.sync();
    assert_eq!(
        (site.disk("f"), site.names("")),
        (BASE.into(), vec!["f".into()])
    );
    assert_eq!(site.read("m/f"), "A\nb\nc\nd\ne\n");

    let dry = site.materialize(Materialize {
        dry_run: true,
        ..PLAIN
    });
    assert_eq!(
        (&dry["would_overwrite"], &dry["overwritten"]),
        (&json!(["m/f"]), &json!([]))
    );
    assert_eq!(site.disk("f"), BASE);

    assert_eq!(
        site.materialize(Materialize {
            path: Some("m/new"),
            ..PLAIN
        })["created"],
        json!(["m/new/deep/g"])
    );
    assert_eq!(site.materialize(PLAIN)["overwritten"], json!(["m/f"]));
    assert_eq!(site.disk("f"), "A\nb\nc\nd\ne\n");
    assert_eq!(
        site.sync()["synced"],
        json!([]),
        "its own writes are no news"
    );

    site.undo();
    assert_eq!(site.undo()["deleted"], json!(["m/new/deep/g"]));
    assert_eq!(
        (site.disk("f"), site.names("")),
        (BASE.into(), vec!["f".into()])
    );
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
    let _ = (site.read("m/f"), site.read("m/g"));
    site.put("f", "new\n");
    fs::remove_file(site.path("g")).unwrap();
    let _ = (site.write("m/f", BASE), site.write("m/g", BASE));
    site.materialize(FORCE);
    assert_eq!(
        (site.disk("f"), site.names("")),
        ("new\n".into(), vec!["f".into()])
    );
}

#[test]
fn a_second_write_that_clashes_with_merged_lines_is_a_conflict() {
    let site = Site::new(&[("f", BASE)]);
    site.read("m/f");
    site.write("m/f", "A\nb\nc\nd\ne\n");
    append(&site.path("f"), "theirs\n");
    site.sync();
    assert_eq!(
        site.write("m/f", "A\nb\nc\nd\ne\nours\n")["state"],
        "conflict"
    );
}

#[test]
fn each_kind_of_conflict_is_skipped_with_its_reason() {
    let site = Site::new(&[
        ("unread", BASE),
        ("gone", BASE),
        ("deleted", BASE),
        ("binary", "a\0\nb\nc\n"),
    ]);
    site.write("m/unread", "x\n");
    site.write("m/created", "x\n");
    site.edit("m/gone", "a", "A");
    site.delete("m/deleted");
    site.read("m/binary");
    site.write("m/binary", "A\0\nb\nc\n");
    site.put("created", "y\n");
    fs::remove_file(site.path("gone")).unwrap();
    append(&site.path("deleted"), "f\n");
    append(&site.path("binary"), "d\n");
    let data = site.materialize(DELETING);
    for (name, words) in [
        ("unread", "not read"),
        ("created", "also created"),
        ("gone", "gone"),
        ("deleted", "changed"),
        ("binary", "binary"),
    ] {
        assert_skipped(&data, &format!("m/{name}"), words);
        assert!(site.read(&format!("m/{name}")).contains("\n=======\n"));
    }
    assert_eq!(site.sync()["conflicts"].as_array().unwrap().len(), 5);
}

#[test]
fn a_conflict_ends_with_a_write_after_reading_it() {
    let site = in_conflict();
    assert_fails(
        site.workspace.edit(
            "m/f",
            Edit {
                old: "a",
                new: "A",
                all: false,
            },
            None,
        ),
        "in conflict",
    );
    assert!(
        site.read("m/f")
            .ends_with("a\nb\n<<<<<<< workspace\nours\n=======\ntheirs\n>>>>>>> disk\nd\ne\n")
    );
    append(&site.path("f"), "later\n");
    assert_eq!(site.write("m/f", "a\nb\nboth\nd\ne\n")["state"], "draft");
    site.materialize(PLAIN);
    assert_eq!(site.disk("f"), "a\nb\nboth\nd\ne\nlater\n");
}

#[test]
fn a_conflict_outlives_blind_writes_and_disk_going_back() {
    let site = Site::new(&[("f", BASE)]);
    site.write("m/f", "x\n");
    assert_eq!(site.write("m/f", "y\n")["state"], "conflict");

    let site = in_conflict();
    site.put("f", BASE);
    assert_eq!(site.sync()["conflicts"], json!(["m/f"]));
    site.put("f", "a\nb\nours\nd\ne\n");
    assert_eq!(site.sync()["conflicts"], json!([]), "both sides are equal");
}

#[test]
fn discard_and_force_end_a_conflict_and_undo_brings_it_back() {
    let site = in_conflict();
    site.write("m/other", "kept\n");
    assert_eq!(site.discard(None)["discarded"], json!(["m/f"]));
    assert_eq!(site.read("m/f"), "a\nb\ntheirs\nd\ne\n");
    assert_eq!(site.undo()["drafts_restored"], json!(["m/f"]));
    assert_eq!(
        site.discard(Some("m/other"))["discarded"],
        json!(["m/other"])
    );

    assert_eq!(site.materialize(FORCE)["overwritten"], json!(["m/f"]));
    assert_eq!(site.disk("f"), "a\nb\nours\nd\ne\n");
    site.undo();
    assert_eq!(site.disk("f"), "a\nb\ntheirs\nd\ne\n");
    assert_skipped(&site.materialize(PLAIN), "m/f", "same place");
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
fn undo_leaves_a_file_that_has_changed_again_and_says_where_the_old_one_is() {
    let site = in_conflict();
    site.materialize(FORCE);
    site.put("f", "again\n");
    let message = site.workspace.undo(None).unwrap_err().to_string();
    assert_eq!(
        fs::read_to_string(message.rsplit(' ').next().unwrap()).unwrap(),
        "a\nb\ntheirs\nd\ne\n"
    );
    assert_eq!(site.disk("f"), "again\n");
    assert!(
        site.workspace
            .log(5)
            .unwrap()
            .text
            .contains("overwrote m/f; the earlier content is in")
    );
}

#[test]
fn an_automatic_mount_writes_at_once_under_the_same_checks() {
    let site = Site::new(&[("f", BASE), ("unread", BASE)]);
    let agent = site.another(&["m=m:auto"]);
    let answer = agent
        .workspace
        .edit(
            "m/f",
            Edit {
                old: "a",
                new: "A",
                all: false,
            },
            None,
        )
        .unwrap();
    assert_eq!(
        agent.kept(&answer).unwrap(),
        r#"{"deleted":[],"overwritten":["m/f"],"created":[]}"#
    );
    assert_skipped(&agent.write("m/unread", "x"), "m/unread", "not read");
    assert_eq!(agent.delete("m/f")["deleted"], json!(["m/f"]));
    agent.undo();
    assert_eq!(
        (site.disk("f"), site.disk("unread")),
        ("A\nb\nc\nd\ne\n".into(), BASE.into())
    );
}

#[test]
fn a_read_of_some_lines_does_not_let_a_write_erase_changes_in_others() {
    for has_draft in [false, true] {
        let site = Site::new(&[("f", "a\nb\nc\nd\ne\n")]);
        site.read("m/f");
        let middle = if has_draft { "C" } else { "c" };
        site.edit("m/f", "c", middle);
        site.put("f", "shown\nb\nc\nd\ne\nnot shown\n");
        site.workspace
            .read("m/f", Some("1-2".parse().unwrap()), None)
            .unwrap();
        site.write("m/f", &format!("rewritten\nb\n{middle}\nd\ne\n"));
        site.materialize(PLAIN);
        assert_eq!(
            site.disk("f"),
            format!("rewritten\nb\n{middle}\nd\ne\nnot shown\n")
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
        let agent = Agent::new(
            &site.store,
            toolspool_view::Budget::LEAST,
            site.settings(&["m=m"]),
        );
        agent.read("m/f");
        site.put("f", new);
        let mut offset = Some(0);
        while offset.is_some() {
            offset = agent
                .workspace
                .read("m/f", None, offset)
                .unwrap()
                .answer
                .receipt
                .next_offset;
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

#[test]
fn a_page_without_the_clash_does_not_let_a_write_end_the_conflict() {
    let site = Site::new(&[("f", "a\nb\nc\n")]);
    site.read("m/f");
    site.edit("m/f", "c", "ours");
    site.put("f", "a\nb\ntheirs\n");
    let read = |lines: &str| {
        site.workspace
            .read("m/f", Some(lines.parse().unwrap()), None)
            .unwrap()
    };
    read("1-2");
    assert_eq!(site.write("m/f", "a\nb\nblind\n")["state"], "conflict");
    let _ = (read("3-"), read("1-2"));
    assert_eq!(site.write("m/f", "a\nb\nboth\n")["state"], "draft");
}
