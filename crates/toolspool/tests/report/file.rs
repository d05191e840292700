//! The file that `toolspool report` writes, and the result that it chooses.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::Value;
use toolspool_testkit::{Sandbox, sandbox};

use crate::support::{log, page, size_of};

/// Stores a log of this many lines, and returns its id.
fn add_log(sandbox: &Sandbox, lines: usize) -> String {
    let view = sandbox.run_with_input(&["view", "--json"], log(lines));
    view.ok().id()
}

/// Returns the id of the result that the report puts beside its view, or null.
fn chosen_id(sandbox: &Sandbox, arguments: &[&str]) -> Value {
    let arguments = [&["report", "--json"], arguments].concat();
    sandbox.run(&arguments).ok().json()["id"].take()
}

#[test]
fn it_is_private_even_in_place_of_a_public_file() {
    let sandbox = sandbox!();
    let script = "umask 0; echo old > toolspool-report.html; $TOOLSPOOL report";
    sandbox.script(script).ok();

    let path = sandbox.root().join("toolspool-report.html");
    let mode = path.metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
    let content = fs::read_to_string(path).unwrap();
    assert!(content.starts_with("<!DOCTYPE html>"));
}

#[test]
fn a_bad_path_or_id_is_named_and_nothing_is_lost() {
    let sandbox = sandbox!();
    let precious = sandbox.write("precious", "intact");
    symlink(&precious, sandbox.root().join("toolspool-report.html")).unwrap();

    sandbox.run(&["report"]).fails_with("not a regular file");
    sandbox
        .run(&["report", "-o", "absent/report.html"])
        .fails_with("absent/report.html")
        .fails_with("does not exist");
    sandbox
        .run(&["report", "zzz", "-o", "precious"])
        .fails_with("unknown id");
    assert_eq!(fs::read_to_string(precious).unwrap(), "intact");
}

#[test]
fn it_takes_the_named_result_or_else_the_newest_over_the_budget() {
    let sandbox = sandbox!();
    assert!(chosen_id(&sandbox, &[]).is_null());

    let small = add_log(&sandbox, 9);
    assert_eq!(chosen_id(&sandbox, &[]), small);

    let largest = add_log(&sandbox, 9000);
    let newest_over_budget = add_log(&sandbox, 4000);
    let newest = add_log(&sandbox, 3);
    assert_eq!(chosen_id(&sandbox, &[]), newest_over_budget);
    assert_eq!(chosen_id(&sandbox, &["last"]), newest);
    assert_eq!(chosen_id(&sandbox, &[&largest[..8]]), largest);
}

#[test]
fn a_deleted_original_is_passed_over_unless_it_is_named() {
    let sandbox = sandbox!();
    let older = add_log(&sandbox, 4000);
    let newer = add_log(&sandbox, 5000);
    fs::remove_file(sandbox.store().join("originals").join(&newer)).unwrap();

    assert_eq!(chosen_id(&sandbox, &[]), older);
    sandbox.run(&["report", &newer]).fails_with("No such file");
}

#[test]
fn output_that_lost_only_its_colours_counts_as_all_shown() {
    let sandbox = sandbox!();
    let coloured = "\x1b[38;2;255;128;64mok\x1b[0m\n".repeat(1500);
    sandbox.run_with_input(&["view"], coloured).ok();

    let page = page(&sandbox, &["last"]);
    assert_eq!(size_of(&page, "never sent"), "0 B 0.0%");
}

#[test]
fn secrets_are_masked_in_every_result_unless_they_are_asked_for() {
    let sandbox = sandbox!();
    let secret = "Zq81".repeat(9);
    let command = format!("echo ghp_{secret} https://me:{secret}@host; seq 20000");
    sandbox.run(&["run", "-c", &command]).ok();
    add_log(&sandbox, 9000);

    assert!(!page(&sandbox, &[]).contains("Zq81"));
    assert!(page(&sandbox, &["--include-secrets"]).contains(&secret));
}
