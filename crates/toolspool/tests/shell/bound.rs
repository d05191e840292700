//! `toolspool bound`, as a client's plugin calls it.

use toolspool_testkit::{Ran, sandbox};

use crate::claude::{ERROR, log, recall_in};

#[test]
fn output_within_the_limits_prints_nothing_and_opens_no_store() {
    let sandbox = sandbox!();
    for (limit, text) in [
        ("--max-bytes=2000", "x".repeat(2000)),
        ("--max-characters=2000", "€".repeat(2000)),
    ] {
        let ran = sandbox.run_with_input(&["bound", limit], text).ok();
        assert_eq!(ran.stdout, "");
    }
    assert!(!sandbox.store().exists());

    let astral = sandbox.run_with_input(&["bound", "--max-characters=2000"], "😀".repeat(1001));
    assert!(astral.ok().stdout.contains(" recall "));
}

#[test]
fn a_view_fits_the_limits_and_names_the_chosen_way_back() {
    let sandbox = sandbox!();
    sandbox.write("build.log", log());
    let bound = |more: &[&str]| {
        let common = ["bound", "build.log", "--exit-code=1", "--max-bytes=5000"];
        sandbox.run(&[&common, more].concat())
    };

    let view = bound(&["--max-lines=30"]).ok().stdout;
    assert!(view.contains(ERROR) && view.len() <= 5000 && view.lines().count() < 30);
    let search = format!("{} --grep 'part-777 '", recall_in(&view));
    assert!(sandbox.script(&search).ok().stdout.contains("v0.1.777"));

    assert!(bound(&["--read-tool=page"]).stdout.contains("read: page {"));
    let by_file = bound(&["--read-file"]).ok();
    let file = sandbox.store().join("originals").join(by_file.id());
    assert!(by_file.stdout.contains(file.to_str().unwrap()));
    assert_eq!(std::fs::read_to_string(file).unwrap(), log());

    let failed = bound(&["--store=build.log/store"]).fails_with("not kept");
    assert_eq!(failed.stdout, "");
}

#[test]
fn a_note_names_the_link_by_which_the_binary_was_started() {
    let sandbox = sandbox!();
    let link = sandbox.root().join("linked");
    std::os::unix::fs::symlink(sandbox.binary(), &link).unwrap();
    sandbox.write("long.log", log());

    let mut bound = sandbox.program(&link);
    bound.args(["bound", "long.log", "--max-bytes=9000"]);
    let view = Ran::of(&mut bound).ok().stdout;
    assert!(
        view.contains(&format!("{} recall ", link.display())),
        "{view}"
    );
}
