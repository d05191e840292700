//! The typed outcomes, from which a host learns what a call did without parsing any text.

use std::fs;
use std::os::unix::fs::symlink;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use serde_json::json;
use toolspool_results::Answer;
use toolspool_workspace::{
    Access, Action, Conflict, DiskChanges, Edit, FileState, Materialize, PathReason, Progress,
    StepStatus, SyncOptions, WriteOptions,
};

use crate::site::*;

fn paths(items: &[PathReason]) -> Vec<&str> {
    items.iter().map(|item| item.path.as_str()).collect()
}

/// A site with a draft of each kind: an edit, an edit that needs a merge, a new file, a deletion
/// and a conflict.
fn with_each_kind_of_draft() -> Site {
    let site = Site::new(&[
        ("edited", "a\n"),
        ("merged", "a\nb\n"),
        ("deleted", "d\n"),
        ("unread", "u\n"),
    ]);
    site.edit("m/edited", "a", "A");
    site.edit("m/merged", "a", "A");
    append(&site.path("merged"), "c\n");
    site.write("m/new", "n\n");
    site.delete("m/deleted");
    site.write("m/unread", "x\n");
    site
}

#[test]
fn a_materialize_returns_the_lists_that_it_stores() {
    let site = with_each_kind_of_draft();
    let materialized = site.workspace.materialize(&PLAIN).unwrap();
    let expected = DiskChanges {
        deleted: vec![],
        overwritten: vec!["m/edited".into(), "m/merged".into()],
        created: vec!["m/new".into()],
        merged: vec!["m/merged".into()],
        skipped: vec![PathReason {
            path: "m/unread".into(),
            reason: "conflict: the file on disk was not read before it was written".into(),
        }],
        faults: vec![],
    };
    assert_eq!(materialized.changes, expected);
    assert_eq!(materialized.left_on_disk, ["m/deleted"]);

    let serialized = json!(materialized);
    let answer = Answer::from(materialized);
    assert_eq!(serialized["answer"]["text"], answer.text);
    let stored = site.data(Ok(answer));
    for (key, list) in serialized["changes"].as_object().unwrap() {
        assert_eq!(&stored[key], list, "{key}");
    }

    let materialized = site.workspace.materialize(&DELETING).unwrap();
    assert_eq!(materialized.changes.deleted, ["m/deleted"]);
    assert!(materialized.left_on_disk.is_empty());
}

#[test]
fn a_dry_run_returns_what_would_happen() {
    let site = with_each_kind_of_draft();
    let options = Materialize {
        apply_deletions: true,
        ..DRY_RUN
    };
    let materialized = site.workspace.materialize(&options).unwrap();
    assert!(materialized.changes.changed_nothing());
    assert_eq!(paths(&materialized.changes.skipped), ["m/unread"]);
    assert_eq!(materialized.would_delete, ["m/deleted"]);
    assert_eq!(materialized.would_overwrite, ["m/edited", "m/merged"]);
    assert_eq!(materialized.would_create, ["m/new"]);
}

#[test]
fn an_undo_returns_what_it_restored_and_what_it_left() {
    let site = with_each_kind_of_draft();
    let materialized = site.workspace.materialize(&DELETING).unwrap();
    site.put("edited", "changed again\n");
    let undone = site.workspace.undo(None).unwrap();
    assert_eq!(Some(undone.call), materialized.answer.receipt.id);
    assert_eq!(undone.changes.created, ["m/deleted"]);
    assert_eq!(undone.changes.overwritten, ["m/merged"]);
    assert_eq!(undone.changes.deleted, ["m/new"]);
    assert_eq!(paths(&undone.changes.skipped), ["m/edited"]);
    assert_eq!(undone.drafts_restored, ["m/deleted", "m/merged", "m/new"]);
}

#[test]
fn a_sync_returns_what_changed_on_disk_and_in_the_drafts() {
    let site = Site::new(&[("clash", "a\n"), ("gone", ""), ("merged", "a\nb\n")]);
    let sync = |options| site.workspace.sync(&options).unwrap();
    let first = sync(SyncOptions::default());
    assert_eq!(first.indexed, ["m/clash", "m/gone", "m/merged"]);
    assert!(first.added.is_empty());

    site.edit("m/clash", "a", "ours");
    site.edit("m/merged", "a", "A");
    site.put("clash", "theirs\n");
    append(&site.path("merged"), "c\n");
    fs::remove_file(site.path("gone")).unwrap();
    site.put(".gitignore", "*.log\n");
    site.put("build.log", "");
    symlink("clash", site.path("link")).unwrap();
    let synced = sync(SyncOptions::default());
    assert_eq!(synced.added, ["m/.gitignore"]);
    assert_eq!(synced.changed, ["m/clash", "m/merged"]);
    assert_eq!(synced.removed, ["m/gone"]);
    assert_eq!(synced.merged, ["m/merged"]);
    assert_eq!(paths(&synced.conflicts), ["m/clash"]);
    assert_eq!(synced.ignored, 1);
    assert_eq!(synced.special, 1);
    assert_eq!(synced.missing, None);

    let discarding = sync(SyncOptions {
        discard: true,
        ..SyncOptions::default()
    });
    assert_eq!(discarding.discarded, ["m/clash"]);
    assert!(discarding.conflicts.is_empty());

    let mistyped = sync(SyncOptions {
        path: Some("m/typo"),
        ..SyncOptions::default()
    });
    assert_eq!(mistyped.missing.as_deref(), Some("m/typo"));
}

#[test]
fn a_write_an_edit_and_a_deletion_return_the_state_of_the_file() {
    let site = Site::new(&[("f", "a\na\nb\n"), ("unread", "u\n")]);
    site.read("m/f");
    let unchanged = site.try_write("m/./f", "a\na\nb\n").unwrap();
    assert_eq!(unchanged.path, "m/f");
    assert_eq!(unchanged.branch, "main");
    assert_eq!(unchanged.state, FileState::Clean);

    append(&site.path("f"), "c\n");
    let written = site.try_write("m/f", "A\na\nb\n").unwrap();
    assert_eq!(written.state, FileState::Draft);
    assert!(written.merged);
    assert_eq!(written.changes, None);

    let every_line_end = Edit {
        old: "\n",
        new: ";\n",
        all: true,
    };
    let edited = site.workspace.edit("m/f", every_line_end, None).unwrap();
    assert_eq!(edited.replaced, 4);
    assert!(!edited.merged);

    let read = site.read_at("m/f", None).receipt.id;
    let options = WriteOptions {
        based_on: read.as_ref().map(|id| id.as_str()),
        ..WriteOptions::default()
    };
    let deleted = site.workspace.delete_with("m/f", &options).unwrap();
    assert_eq!(deleted.state, FileState::PendingDeletion);
    assert!(deleted.discarded_draft);

    let blind = site.try_write("m/unread", "x\n").unwrap();
    assert_eq!(blind.state, FileState::Conflict);
    assert_eq!(blind.conflict, Some(Conflict::Unread));
}

#[test]
fn an_edit_on_an_automatic_mount_returns_what_happened_on_disk() {
    let site = Site::new(&[("f", "a\n"), ("unread", "u\n")]);
    let agent = site.another(&["m=m:auto"]);
    let edited = agent.try_edit("m/f", "a", "A").unwrap();
    assert_eq!(edited.state, FileState::Clean);
    assert_eq!(edited.changes.unwrap().overwritten, ["m/f"]);

    let blind = agent.try_write("m/unread", "x\n").unwrap();
    assert_eq!(blind.state, FileState::Conflict);
    assert_eq!(paths(&blind.changes.unwrap().skipped), ["m/unread"]);

    #[cfg(target_os = "linux")]
    {
        let _writer = fs::File::options().append(true).open(site.path("f"));
        let held_open = agent.try_edit("m/f", "A", "B").unwrap();
        assert_eq!(held_open.state, FileState::Draft);
        assert_eq!(paths(&held_open.changes.unwrap().skipped), ["m/f"]);
    }
}

#[test]
fn a_listing_returns_its_drafts_and_files() {
    let site = with_each_kind_of_draft();
    site.put("clean", "");
    symlink("clean", site.path("link")).unwrap();
    let listed = site.workspace.list(Some("m"), None).unwrap();
    assert_eq!(
        json!(listed.drafts),
        json!([
            {"path": "m/unread", "state": "conflict", "conflict": "unread", "is_new": true},
            {"path": "m/deleted", "state": "pending_deletion", "conflict": null, "is_new": false},
            {"path": "m/edited", "state": "draft", "conflict": null, "is_new": false},
            {"path": "m/merged", "state": "draft", "conflict": null, "is_new": false},
            {"path": "m/new", "state": "draft", "conflict": null, "is_new": true},
        ])
    );
    assert_eq!(
        json!(listed.files),
        json!([
            {"path": "m/clean", "is_special": false},
            {"path": "m/link", "is_special": true},
        ])
    );
    assert_eq!(listed.file_count, 2);
    assert!(listed.mounts.is_empty());
}

#[test]
fn an_overview_returns_its_mounts() {
    let site = Site::new(&[("f", "")]);
    let agent = site.another(&["m=m:ro", "gone=missing"]);
    let overview = agent.workspace.list(None, None).unwrap();
    let [present, missing] = &overview.mounts[..] else {
        panic!("{overview:?}");
    };
    assert_eq!(present.name, "m");
    assert_eq!(present.branch, "main");
    assert_eq!(present.access, Access::ReadOnly);
    assert!(present.is_available);
    assert!(!missing.is_available);
    assert_eq!(paths(&overview.incomplete), ["gone"]);
    assert!(overview.files.is_empty());
}

#[test]
fn a_search_returns_its_hits_even_if_paths_and_lines_have_colons() {
    let site = Site::new(&[("a:1:b", "x\r\n2:hit: y\r\n"), ("binary", "hit\0")]);
    site.put("latin", b"caf\xe9 hit");
    site.write("m/draft", &format!("hit{}\n", "x".repeat(500)));
    let searched = site.workspace.search("hit", None, None).unwrap();
    assert_eq!(
        json!(searched.hits),
        json!([
            {"path": "m/a:1:b", "line": 2, "text": "2:hit: y"},
            {"path": "m/draft", "line": 1, "text": format!("hit{}[...]", "x".repeat(397))},
            {"path": "m/latin", "line": 1, "text": "caf\u{fffd} hit"},
        ])
    );
    assert_eq!(searched.hit_count, 3);
    assert_eq!(searched.file_count, 3);
    assert_eq!(searched.binary, 1);
}

#[test]
fn the_calls_on_branches_return_their_names() {
    let site = Site::new(&[("../other/f", "")]);
    let made = site.workspace.branch("try").unwrap();
    assert_eq!(made.current.as_deref(), Some("main"));
    assert_eq!(made.names, ["main", "try"]);
    let switched = site.workspace.switch("try").unwrap();
    assert_eq!(switched.current.as_deref(), Some("try"));

    let agent = site.another(&["m=m", "other=other"]);
    assert_eq!(agent.workspace.branches().unwrap().current, None);
}

#[test]
fn the_log_returns_its_calls_and_where_the_earlier_contents_are() {
    let site = Site::new(&[("f", "old\n")]);
    site.edit("m/f", "old", "new");
    let materialized = site.workspace.materialize(&PLAIN).unwrap();
    site.undo();

    let log = site.workspace.log(5).unwrap();
    let [undo, materialize] = &log.calls[..] else {
        panic!("{log:?}");
    };
    assert_eq!(undo.tool, "undo");
    assert_eq!(undo.steps[0].status, StepStatus::Done);
    assert_eq!(Some(materialize.id.clone()), materialized.answer.receipt.id);
    assert_eq!(materialize.branch, "main");

    let step = &materialize.steps[0];
    assert_eq!(step.path, "m/f");
    assert_eq!(step.action, Action::Overwrote);
    assert_eq!(step.status, StepStatus::Undone);
    let earlier = step.earlier_content.as_ref().unwrap();
    assert_eq!(fs::read_to_string(earlier).unwrap(), "old\n");
}

#[test]
fn the_first_call_after_a_crash_returns_the_interrupted_files() {
    let site = Site::new(&[]);
    let crashing = site.watched(|progress| {
        if progress == Progress::Staged {
            resume_unwind(Box::new("crash"));
        }
    });
    site.write("m/f", "new\n");
    let crash = || catch_unwind(AssertUnwindSafe(|| crashing.materialize(PLAIN))).unwrap_err();

    crash();
    let listed = site.workspace.list(None, None).unwrap();
    assert_eq!(paths(&listed.interrupted), ["m/f"]);
    let listed_again = site.workspace.list(None, None).unwrap();
    assert!(listed_again.interrupted.is_empty());

    crash();
    let materialized = site.workspace.materialize(&PLAIN).unwrap();
    assert_eq!(paths(&materialized.interrupted), ["m/f"]);
    assert_eq!(materialized.changes.created, ["m/f"]);
}
