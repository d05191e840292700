//! What a prune and a purge do to the copies of files that the workspace has made.

use std::fs;

use toolspool_records::ResultId;
use toolspool_results::Answer;
use toolspool_store::Retention;

use crate::site::*;

const FILE_BYTES: usize = 100 << 10;

/// A site whose history has room for two of the large versions.
fn small_site() -> Site {
    let retention = Retention {
        max_store: 500 * FILE_BYTES as u64,
        ..Retention::default()
    };
    Site::with_retention(&[("f", &version("<0>"))], retention)
}

fn version(name: &str) -> String {
    format!("{name}\n{}\n", "x".repeat(FILE_BYTES))
}

fn edit_and_materialize(site: &Site, number: usize) {
    site.edit("m/f", &format!("<{}>", number - 1), &format!("<{number}>"));
    site.materialize(PLAIN);
}

fn count_contents(site: &Site) -> usize {
    let directory = site.home.path().join("store/contents");
    fs::read_dir(directory).unwrap().count()
}

fn id_of(answer: Answer) -> ResultId {
    answer.receipt.id.unwrap()
}

#[test]
fn a_prune_thins_out_the_workspaces_own_versions_and_undo_still_leads_to_the_start() {
    let site = small_site();
    for number in 1..=12 {
        edit_and_materialize(&site, number);
        site.store.prune().unwrap();
    }
    assert_eq!(count_contents(&site), 5);
    assert!(site.store.verify().unwrap().problems.is_empty());

    for name in ["<11>", "<10>", "<9>", "<0>"] {
        site.undo();
        assert!(site.disk("f") == version(name), "{name}");
    }
}

#[test]
fn what_somebody_else_wrote_is_never_removed_to_make_room() {
    let site = small_site();
    for number in 1..=8 {
        site.put(
            "f",
            version(&format!("<{}> from person {}", number - 1, number - 1)),
        );
        edit_and_materialize(&site, number);
    }
    site.store.prune().unwrap();
    for number in 0..8 {
        assert!(site.has_stored(&version(&format!("<{number}> from person {number}"))));
    }
}

#[test]
fn the_texts_of_old_reads_make_room_and_a_write_on_one_still_erases_nothing() {
    let site = small_site();
    let first_read = site.read_all_pages("m/f").remove(0);
    for number in 1..=8 {
        site.put("f", version(&format!("<{number}>")));
        site.read("m/f");
    }
    site.store.prune().unwrap();
    assert_eq!(count_contents(&site), 2);

    let text = version("<0>") + "more\n";
    let drafted = site.try_write_on(Some(&first_read), "m/f", &text).unwrap();
    assert!(drafted.conflict.is_some());
}

#[test]
fn a_purge_of_a_read_removes_the_copy_once_no_other_read_needs_it() {
    let site = Site::new(&[("f", "secret\n")]);
    let first = id_of(site.read_at("m/f", None));
    let second = id_of(site.read_at("m/f", None));
    site.store.purge(Some(&first)).unwrap();
    assert!(site.has_stored("secret\n"));
    site.store.purge(Some(&second)).unwrap();
    assert_eq!(count_contents(&site), 0);

    assert_eq!(site.write("m/f", "new\n")["state"], "draft");
}

#[test]
fn a_purge_of_a_call_removes_what_it_displaced_and_leaves_drafts() {
    let site = Site::new(&[("f", "secret\n")]);
    let deletion = id_of(site.workspace.delete("m/f", None).unwrap().answer);
    let write = id_of(site.try_write("m/g", "drafted\n").unwrap().answer);
    let only_f = toolspool_workspace::Materialize {
        path: Some("m/f"),
        ..DELETING
    };
    let materialize = id_of(site.workspace.materialize(&only_f).unwrap().answer);
    for id in [deletion, write, materialize] {
        site.store.purge(Some(&id)).unwrap();
    }
    assert!(!site.has_stored("secret\n"));
    assert_eq!(site.read("m/g"), "drafted\n");
    assert_fails(site.workspace.undo(None), "nothing to undo");
}
