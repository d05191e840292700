//! What a sync, a listing and a search see.

use std::fs::{self, File};
use std::process::Command;
use std::time::Duration;

use serde_json::json;
use toolspool_testkit::wait;
use toolspool_workspace::SyncOptions;

use crate::site::*;

#[test]
fn a_sync_reports_each_change_once() {
    let site = Site::new(&[("a", "a"), ("d/b", "b"), ("d/c", "c"), ("dd", "d")]);
    assert_eq!(
        site.sync()["synced"],
        json!(["m/a", "m/d/b", "m/d/c", "m/dd"])
    );
    for (path, text) in [("a", "A"), ("d/b", "b"), ("d/new", "n")] {
        site.put(path, text);
    }
    fs::remove_file(site.path("d/c")).unwrap();

    let only_d = SyncOptions {
        path: Some("m/d"),
        ..SyncOptions::default()
    };
    let data = site.data(site.workspace.sync(&only_d));
    assert_eq!(data["added"], json!(["m/d/new"]));
    assert_eq!(data["changed"], json!([]));
    assert_eq!(data["removed"], json!(["m/d/c"]));
    assert_eq!(site.sync()["synced"], json!(["m/a"]));
    assert_eq!(site.sync()["synced"], json!([]));
}

#[test]
fn a_same_size_edit_with_its_mtime_restored_is_seen() {
    // In the first round the edit comes within one tick of the clock. In the second, the file is
    // old enough for the index to trust its stamp.
    for age in [Duration::ZERO, Duration::from_millis(50)] {
        let site = Site::new(&[("f", "one\n")]);
        site.edit("m/f", "one", "ours");
        std::thread::sleep(age);
        site.sync();
        let modified = fs::metadata(site.path("f")).unwrap().modified().unwrap();
        site.put("f", "two\n");
        let file = File::open(site.path("f")).unwrap();
        file.set_modified(modified).unwrap();
        assert_skipped(&site.materialize(PLAIN), "m/f", "same place");
        assert_eq!(site.sync()["changed"], json!(["m/f"]));
    }
}

/// Runs git in the mount, without the user's own settings, and returns its output.
fn git(site: &Site, arguments: &[&str]) -> String {
    let mut git = Command::new("git");
    git.env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .current_dir(site.path(""))
        .args(arguments);
    let output = wait::for_call("git", move || git.output().unwrap());
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn ignore_rules_are_gits() {
    let files = [
        "a.log",
        "keep.log",
        "top",
        "x",
        "build/out",
        "src/top",
        "src/build/f",
        "src/b.log",
        "src/gen/a.rs",
        "src/lib.rs",
        "src/private",
        "src/deep/.hidden",
        "src/deep/x.tmp",
        "src/deep/gen",
    ];
    let site = Site::new(&files.map(|file| (file, "")));
    git(&site, &["init"]);
    site.put(".git/info/exclude", "private\n");
    site.put(
        ".gitignore",
        "\u{feff}*.log\r\n!keep.log\r\n/top\r\nbuild/\r\n# x\r\nsrc/**/*.tmp\r\n",
    );
    site.put("src/.gitignore", "gen/\n!b.log\n");

    let expected = git(&site, &["ls-files", "--others", "--exclude-standard"]);
    assert_eq!(site.list(Some("m"), None).replace("m/", ""), expected);
    let in_src: String = expected
        .split_inclusive('\n')
        .filter(|line| line.starts_with("src/"))
        .collect();
    assert_eq!(site.list(Some("m/src"), None).replace("m/", ""), in_src);
    assert_eq!(
        site.another(&["src=m/src"]).list(Some("src"), None),
        in_src,
        "a mount inside the repository"
    );
    assert_eq!(site.sync()["ignored"], 8);
}

#[test]
fn a_tracked_path_is_checked_though_it_is_ignored() {
    let site = Site::new(&[
        (".gitignore", "out/\n"),
        ("out/read", "r\n"),
        ("out/other", "o\n"),
        ("later", "l\n"),
    ]);
    site.sync();
    site.read("m/out/read");
    site.write("m/out/written", "w\n");
    site.materialize(PLAIN);
    assert_eq!(site.sync()["synced"], json!([]));
    for name in ["read", "other", "written"] {
        append(&site.path("out").join(name), "more\n");
    }
    append(&site.path(".gitignore"), "later\n");
    assert_eq!(
        site.sync()["synced"],
        json!(["m/.gitignore", "m/out/read", "m/out/written"])
    );
    assert_eq!(
        site.search("more"),
        "m/out/read:2:more\nm/out/written:2:more\n"
    );
    fs::remove_dir_all(site.path("out")).unwrap();
    assert_eq!(
        site.sync()["removed"],
        json!(["m/out/read", "m/out/written"])
    );
}

#[test]
fn listings_and_searches_see_drafts_over_disk() {
    let site = Site::new(&[
        ("a.rs", "hit a\n"),
        ("src/b.rs", "hit b\n"),
        ("src/c.md", "hit c\n"),
        ("src/d.rs", "hit d\n"),
    ]);
    site.edit("m/src/b.rs", "hit b", "x\nhit B");
    site.delete("m/a.rs");
    let padding = "é".repeat(300);
    site.write("m/src/new.rs", &format!("{padding}hit{padding}\n"));

    let drafts = "m/a.rs (deleted, pending)\nm/src/b.rs (draft)\nm/src/new.rs (draft, new)\n";
    let overview = site.list(None, None);
    assert!(overview.ends_with(&format!("on branch main\n{drafts}")));
    assert_eq!(
        site.list(None, Some("*.rs")),
        format!("{drafts}m/src/d.rs\n")
    );
    for glob in ["!*.rs", "src/*.md", "m/**/c.*", "{c,z}.md"] {
        assert_eq!(site.list(Some("m/src"), Some(glob)), "m/src/c.md\n");
    }

    let cut_hit = format!(
        "m/src/new.rs:1:[...]{}hit{}[...]\n",
        "é".repeat(50),
        "é".repeat(149)
    );
    assert_eq!(
        site.search("hit"),
        format!("m/src/b.rs:2:hit B\nm/src/c.md:1:hit c\nm/src/d.rs:1:hit d\n{cut_hit}")
    );
    assert_fails(site.workspace.search("(", None, None), "regular expression");
    assert_fails(site.workspace.list(Some("m/typo"), None), "does not exist");
}
