//! Which version a whole write is built on, when several agents share one reader.

use std::fs;

use toolspool_records::ResultId;

use crate::site::*;

const BASE: &str = "a\nb\nc\nd\ne\n";

/// A site on which one agent has read `f`, a person has edited it, and another agent has read it.
fn read_twice() -> (Site, Agent) {
    let site = Site::new(&[("f", BASE)]);
    site.read("m/f");
    site.put("f", "a\nb\nc\nd\nperson\n");
    let other = site.sub_agent();
    other.read("m/f");
    (site, other)
}

#[test]
fn a_write_that_names_no_read_is_built_on_the_oldest() {
    let (site, _) = read_twice();
    let drafted = site.try_write_on(None, "m/f", "A\nb\nc\nd\ne\n").unwrap();
    assert_contains(&drafted.answer.text, "without based_on");
    site.materialize(PLAIN);
    assert_eq!(site.disk("f"), "A\nb\nc\nd\nperson\n");
}

#[test]
fn a_write_that_clashes_with_the_oldest_read_must_name_its_own() {
    let (site, other) = read_twice();
    let text = "a\nb\nc\nd\nagent\n";
    assert_fails(site.try_write_on(None, "m/f", text), "based_on");
    assert_fails(site.workspace.delete("m/f", None), "based_on");
    assert_eq!(other.write("m/f", text)["state"], "draft");

    let (site, _) = read_twice();
    assert_eq!(site.write("m/f", text)["state"], "conflict");
}

#[test]
fn a_write_that_names_its_read_can_take_a_change_back() {
    let (site, other) = read_twice();
    other.write("m/f", BASE);
    site.materialize(PLAIN);
    assert_eq!(site.disk("f"), BASE);
}

#[test]
fn an_id_of_another_file_or_of_nothing_is_refused() {
    let site = Site::new(&[("f", BASE), ("g", BASE)]);
    site.read("m/f");
    let of_another_file = site.read_at("m/g", None).receipt.id.unwrap();
    for id in [of_another_file, ResultId::random()] {
        assert_fails(
            site.try_write_on(Some(&id), "m/f", "x"),
            "not a recent read",
        );
    }
}

#[test]
fn a_lone_agent_writes_again_and_again_without_naming_anything() {
    let site = Site::new(&[("f", BASE)]);
    site.read("m/f");
    for text in ["one\n", "two\n", BASE, "three\n"] {
        site.try_write_on(None, "m/f", text).unwrap();
        site.materialize(PLAIN);
        assert_eq!(site.disk("f"), text);
    }
}

#[test]
fn a_write_that_includes_the_later_changes_needs_no_name() {
    let site = Site::new(&[("f", "log\n")]);
    for entry in ["one", "two", "three", "four"] {
        let text = format!("{}{entry}\n", site.read("m/f"));
        site.try_write_on(None, "m/f", &text).unwrap();
        site.materialize(PLAIN);
    }
    assert_eq!(site.disk("f"), "log\none\ntwo\nthree\nfour\n");
}

#[test]
fn the_author_of_a_file_does_not_erase_what_a_sub_agent_wrote_in_it() {
    let site = Site::new(&[]);
    site.write("m/f", BASE);
    site.read("m/f");
    site.try_write_on(None, "m/f", "a\nb\nc\nd\nE\n").unwrap();
    site.try_write_on(None, "m/f", "A\nb\nc\nd\ne\n").unwrap();
    assert_eq!(site.read("m/f"), "A\nb\nc\nd\nE\n");
}

#[test]
fn another_agents_read_of_a_conflict_does_not_let_a_write_end_it() {
    let site = Site::new(&[("f", BASE)]);
    site.write("m/f", "blind\n");
    site.sub_agent().read("m/f");
    assert_fails(site.try_write_on(None, "m/f", "blind again\n"), "based_on");
    assert_eq!(site.write("m/f", "blind again\n")["state"], "conflict");
}

#[test]
fn a_file_that_was_found_missing_can_be_written_anew() {
    let site = Site::new(&[("f", BASE)]);
    site.read("m/f");
    fs::remove_file(site.path("f")).unwrap();
    assert_fails(site.try_read("m/f", None, None), "does not exist");
    assert_eq!(site.write("m/f", "new\n")["state"], "draft");
}

#[test]
fn a_write_does_not_bring_back_what_a_person_added_and_took_out_again() {
    let (site, other) = read_twice();
    site.put("f", BASE);
    site.read("m/f");

    let text = "A\nb\nc\nd\nperson\n";
    assert_fails(site.try_write_on(None, "m/f", text), "based_on");
    other.write("m/f", text);
    site.materialize(PLAIN);
    assert_eq!(site.disk("f"), "A\nb\nc\nd\ne\n");
}
