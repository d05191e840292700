//! How conflicts arise, and the ways in which they end.

use std::fs;

use serde_json::json;

use crate::site::*;

const BASE: &str = "a\nb\nc\nd\ne\n";

/// A site whose file `f` was changed on the same line in the workspace and on disk.
fn in_conflict() -> Site {
    let site = Site::new(&[("f", BASE)]);
    site.edit("m/f", "c", "ours");
    site.put("f", "a\nb\ntheirs\nd\ne\n");
    assert_eq!(site.sync()["conflicts"], json!(["m/f"]));
    site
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
    site.replace("m/binary", "A\0\nb\nc\n");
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
        let path = format!("m/{name}");
        assert_skipped(&data, &path, words);
        assert_contains(&site.read(&path), "\n=======\n");
    }
    assert_eq!(site.sync()["conflicts"].as_array().unwrap().len(), 5);
}

#[test]
fn a_conflict_ends_with_a_write_after_reading_it() {
    let site = in_conflict();
    assert_fails(site.try_edit("m/f", "a", "A"), "in conflict");
    let both_sides = "a\nb\n<<<<<<< workspace\nours\n=======\ntheirs\n>>>>>>> disk\nd\ne\n";
    assert!(site.read("m/f").ends_with(both_sides));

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
    site.write("m/other", "no conflict\n");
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
fn undo_leaves_a_file_that_has_changed_again_and_says_where_the_old_one_is() {
    let site = in_conflict();
    site.materialize(FORCE);
    site.put("f", "again\n");
    let message = site.workspace.undo(None).unwrap_err().to_string();
    let earlier_file = message.rsplit(' ').next().unwrap();
    let earlier_content = fs::read_to_string(earlier_file).unwrap();
    assert_eq!(earlier_content, "a\nb\ntheirs\nd\ne\n");
    assert_eq!(site.disk("f"), "again\n");

    let log = site.workspace.log(5).unwrap();
    assert_contains(&log.answer.text, "overwrote m/f; the earlier content is in");
}

#[test]
fn a_write_ends_a_conflict_only_after_all_of_it_was_read() {
    let site = Site::new(&[("f", "a\nb\nc\n")]);
    site.edit("m/f", "c", "ours");
    site.put("f", "a\nb\ntheirs\n");
    site.read_lines("m/f", "3-4");
    assert_fails(site.try_write("m/f", "a\nb\nblind\n"), "not been shown");

    site.read_lines("m/f", "5-");
    site.read_lines("m/f", "1-2");
    assert_eq!(site.write("m/f", "a\nb\nboth\n")["state"], "draft");
}

#[test]
fn a_conflict_whose_other_side_cannot_be_shown_is_not_ended_by_a_plain_write() {
    let site = Site::new(&[("f", "a\n")]);
    site.edit("m/f", "a", "ours");
    site.put("f", "theirs\0");
    site.read("m/f");
    assert_fails(site.try_write("m/f", "blind\n"), "not been shown");
}

#[test]
fn the_markers_do_not_land_on_disk() {
    let site = in_conflict();
    let page = site.read("m/f");
    let (_note, both_sides) = page.split_once('\n').unwrap();
    assert_fails(site.try_write("m/f", both_sides), "markers");
}
