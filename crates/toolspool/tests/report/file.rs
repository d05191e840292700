use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use toolspool_testkit::sandbox;

use crate::support::log;

#[test]
fn it_is_private_even_in_place_of_a_public_file() {
    let sandbox = sandbox!();
    sandbox
        .script("umask 0; echo old > toolspool-report.html; $TOOLSPOOL report")
        .ok();
    let path = sandbox.root().join("toolspool-report.html");
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(
        fs::read_to_string(path)
            .unwrap()
            .starts_with("<!DOCTYPE html>")
    );
}

#[test]
fn a_bad_path_or_id_is_named_and_nothing_is_lost() {
    let sandbox = sandbox!();
    let precious = sandbox.write("precious", "kept");
    symlink(&precious, sandbox.root().join("toolspool-report.html")).unwrap();
    sandbox.run(&["report"]).fails_with("not a regular file");
    sandbox
        .run(&["report", "-o", "absent/report.html"])
        .fails_with("absent/report.html")
        .fails_with("does not exist");
    sandbox
        .run(&["report", "zzz", "-o", "precious"])
        .fails_with("unknown id");
    assert_eq!(fs::read_to_string(precious).unwrap(), "kept");
}

#[test]
fn it_takes_the_named_result_or_else_the_newest_over_the_budget() {
    let sandbox = sandbox!();
    let keep = |lines| {
        sandbox
            .run_with_input(&["view", "--json"], log(lines))
            .ok()
            .id()
    };
    let chosen = |arguments: &[&str]| {
        sandbox
            .run(&[&["report", "--json"], arguments].concat())
            .ok()
            .json()["id"]
            .take()
    };
    assert!(chosen(&[]).is_null());
    let small = keep(9);
    assert_eq!(chosen(&[]), small);
    let [largest, newer, newest] = [9000, 4000, 3].map(keep);
    assert_eq!(
        [chosen(&[]), chosen(&["last"]), chosen(&[&largest[..8]])],
        [newer, newest, largest]
    );
}

#[test]
fn a_deleted_original_is_passed_over_unless_it_is_named() {
    let sandbox = sandbox!();
    let [older, newer] =
        [4000, 5000].map(|lines| sandbox.run_with_input(&["view"], log(lines)).ok().id());
    fs::remove_file(sandbox.store().join("originals").join(&newer)).unwrap();
    assert_eq!(sandbox.run(&["report", "--json"]).ok().json()["id"], older);
    sandbox.run(&["report", &newer]).fails_with("No such file");
}

#[test]
fn no_more_is_said_to_be_shown_than_was_given() {
    let sandbox = sandbox!();
    let rows = Vec::from_iter((0..2000).map(|id| format!("{:80}{{{:80}\"id\": {id}}}", "", "")));
    sandbox
        .run_with_input(
            &["view", "--budget", "2k"],
            format!("[\n{}\n]", rows.join(",\n")),
        )
        .ok();
    let page = crate::support::page(&sandbox, &["last"]);
    let shown = page
        .split("Shown: ")
        .nth(1)
        .unwrap()
        .split(" of ")
        .next()
        .unwrap()
        .replace('\u{a0}', " ");
    assert!(
        shown.parse::<bytesize::ByteSize>().unwrap().0 <= 2048,
        "{shown}"
    );
}
