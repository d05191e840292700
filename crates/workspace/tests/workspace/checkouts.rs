//! A disk that gains a drafted change for a while, as when another git branch is checked out.

use std::fs;

use serde_json::json;

use crate::site::*;

const MAIN: &str = "a\nb\nc\nd\ne\nf\ng\n";
/// The other branch has the drafted `A`, and a `G` of its own.
const OTHER: &str = "A\nb\nc\nd\ne\nf\nG\n";

/// Each of the calls that compare a draft with disk.
const LOOKS: [fn(&Site); 4] = [
    |site| drop(site.sync()),
    |site| drop(site.try_read("m/f", None, None)),
    |site| drop(site.list(None, None)),
    |site| drop(site.search("a")),
];

#[test]
fn a_change_that_another_branch_has_too_is_still_drafted_afterwards() {
    for look in LOOKS {
        let site = Site::new(&[("f", MAIN)]);
        site.edit("m/f", "a", "A");
        site.edit("m/f", "c", "C");
        site.put("f", OTHER);
        look(&site);
        site.store.prune().unwrap();
        site.put("f", MAIN);
        site.materialize(PLAIN);
        assert_eq!(site.disk("f"), "A\nb\nC\nd\ne\nf\ng\n");
    }
}

#[test]
fn so_is_a_whole_edit_creation_or_deletion() {
    for look in LOOKS {
        let site = Site::new(&[("f", MAIN), ("old", "old\n")]);
        site.edit("m/f", "a", "A");
        site.write("m/new", "new\n");
        site.delete("m/old");
        site.put("f", OTHER);
        site.put("new", "new\n");
        fs::remove_file(site.path("old")).unwrap();
        look(&site);
        assert_eq!(site.workspace.list(None, None).unwrap().drafts.len(), 0);

        site.put("f", MAIN);
        fs::remove_file(site.path("new")).unwrap();
        site.put("old", "old\n");
        site.materialize(DELETING);
        assert_eq!(site.disk("f"), "A\nb\nc\nd\ne\nf\ng\n");
        assert_eq!(site.names(""), ["f", "new"]);
    }
}

#[test]
fn it_outlasts_edits_and_writes_that_are_made_meanwhile() {
    let site = Site::new(&[("f", MAIN)]);
    site.edit("m/f", "a", "A");
    site.put("f", OTHER);
    site.edit("m/f", "c", "C");
    site.write("m/f", &site.read("m/f").replace('e', "E"));
    site.put("f", MAIN);
    site.materialize(PLAIN);
    assert_eq!(site.disk("f"), "A\nb\nC\nd\nE\nf\ng\n");
}

#[test]
fn the_agent_can_still_change_it_or_take_it_back() {
    for line in ["a", "AA"] {
        let site = Site::new(&[("f", MAIN)]);
        site.edit("m/f", "a", "A");
        site.put("f", OTHER);
        site.edit("m/f", "A", line);
        site.materialize(PLAIN);
        assert_eq!(site.disk("f"), OTHER.replace('A', line));
    }
}

#[test]
fn a_materialize_or_a_discard_ends_a_draft_that_disk_has() {
    let ends: [fn(&Site); 2] = [
        |site| drop(site.materialize(PLAIN)),
        |site| drop(site.discard(Some("m/f"))),
    ];
    for end in ends {
        let site = Site::new(&[("f", MAIN)]);
        site.edit("m/f", "a", "A");
        site.put("f", OTHER);
        end(&site);
        site.put("f", MAIN);
        assert_eq!(site.materialize(PLAIN)["overwritten"], json!([]));
    }
}
