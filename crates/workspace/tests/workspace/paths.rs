//! No path leaves its mount.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use serde_json::json;
use toolspool_testkit::wait;
use toolspool_workspace::{Progress, SyncOptions};

use crate::site::*;

/// A site with a file outside its mount, which no call may reach.
fn with_outside() -> Site {
    let site = Site::new(&[("sub/f", "inside\n")]);
    site.put("../outside/f", "secret\n");
    site
}

#[test]
fn neither_dots_nor_symlinks_lead_out() {
    let site = with_outside();
    symlink("../outside", site.path("relative")).unwrap();
    symlink(site.path("../outside/f"), site.path("absolute")).unwrap();
    symlink("../../outside/new", site.path("sub/dangling")).unwrap();
    for path in [
        "m/../outside/f",
        "m/sub/../../outside/f",
        "m/relative/f",
        "m/absolute",
        "m/sub/dangling",
    ] {
        assert_fails(site.workspace.read(path, None, None), "out of its mount");
        assert_fails(site.try_write(path, "x"), "out of its mount");
        assert_fails(site.workspace.delete(path, None), "refused");
        assert_fails(
            site.workspace.search("secret", Some(path), None),
            "out of its mount",
        );
    }

    let outside = site.home.path().join("outside/f");
    let read = site.workspace.read(outside.to_str().unwrap(), None, None);
    assert_fails(read, "in no mount");
    assert_eq!(site.search("secret"), "");
    assert_eq!(site.sync()["special"], 3);
}

#[test]
fn a_symlink_inside_the_mount_leads_to_its_targets_draft() {
    let site = with_outside();
    symlink("sub/f", site.path("link")).unwrap();
    symlink("loop", site.path("loop")).unwrap();
    site.edit("m/link", "inside", "edited");
    let target = site.path("sub/f").canonicalize().unwrap();
    assert_eq!(site.read(target.to_str().unwrap()), "edited\n");
    assert_eq!(site.materialize(PLAIN)["overwritten"], json!(["m/sub/f"]));
    assert!(site.path("link").is_symlink());
    assert_fails(site.workspace.delete("m/link", None), "symlink");
    assert_fails(site.workspace.read("m/loop", None, None), "loop");
}

#[test]
fn a_directory_swapped_for_a_symlink_is_not_followed() {
    for moment in [
        Progress::Looked { files: 1 },
        Progress::Journaled,
        Progress::Staged,
        Progress::Checked,
    ] {
        let site = with_outside();
        site.edit("m/sub/f", "inside", "edited");
        let sub = site.path("sub");
        let moved = site.path("moved");
        let agent = site.watched(move |progress| {
            if progress == moment {
                fs::rename(&sub, &moved).unwrap();
                symlink("../outside", &sub).unwrap();
            }
        });
        agent.materialize(FORCE);
        assert_eq!(site.disk("../outside/f"), "secret\n");
        assert_eq!(site.names("../outside").len(), 1);

        // The edit has either reached the moved directory, or is still a draft.
        if site.disk("moved/f") != "edited\n" {
            assert_eq!(
                site.discard(Some("m/sub/f"))["discarded"],
                json!(["m/sub/f"])
            );
        }
    }
}

#[test]
fn git_the_store_and_read_only_mounts_are_never_written() {
    let site = Site::new(&[(".git/config", "c\n"), ("docs/f", "f\n")]);
    symlink(".git", site.path("alias")).unwrap();
    for path in [
        "m/.git/config",
        "m/sub/.GIT/hooks/x",
        "m/alias/config",
        "m/sub/.git",
    ] {
        assert_fails(site.try_write(path, "x"), ".git is never written");
    }
    site.edit("m/docs/f", "f", "g");
    let agent = site.another(&["m=m", "docs=m/docs:ro", "all=."]);
    for path in ["docs/new", "m/docs/new", "all/m/docs/f"] {
        assert_fails(agent.try_write(path, "x"), "read-only");
    }
    assert_fails(
        agent.workspace.delete("all/store/ledger.db", None),
        "own store",
    );
    assert!(!agent.list(Some("all"), None).contains("store"));
    assert_skipped(&agent.materialize(FORCE), "m/docs/f", "read-only");
    assert_eq!(site.disk("docs/f"), "f\n");
}

#[test]
fn a_fifo_is_never_opened() {
    let site = Site::new(&[]);
    site.write("m/later", "x\n");
    for name in ["fifo", "later", ".gitignore"] {
        let mut mkfifo = Command::new("mkfifo");
        mkfifo.arg(site.path(name));
        assert!(
            wait::for_call("mkfifo", move || mkfifo.output().unwrap())
                .status
                .success()
        );
    }

    // A call that opened a named pipe would wait for the other end forever.
    wait::for_call("using a mount with named pipes", move || {
        assert_fails(
            site.workspace.read("m/fifo", None, None),
            "not a regular file",
        );
        assert_fails(site.try_write("m/fifo", "x"), "not a regular file");
        assert_eq!(site.search("y"), "");
        assert_eq!(site.sync()["special"], 3);
        assert_skipped(&site.materialize(FORCE), "m/later", "not a regular file");
    });
}

#[test]
fn a_missing_or_replaced_root_is_unavailable_and_not_empty() {
    let site = Site::new(&[("f", "f\n")]);
    site.sync();
    site.write("m/new", "new\n");
    fs::rename(site.home.path().join("m"), site.home.path().join("away")).unwrap();

    // The root is missing in the first round, and is another directory in the second.
    for words in ["cannot open", "accept_root"] {
        let agent = site.another(&["m=m"]);
        let data = agent.sync();
        assert_contains(data["incomplete"][0]["reason"].as_str().unwrap(), words);
        assert_eq!(data["synced"], json!([]));
        assert_skipped(&agent.materialize(FORCE), "m", "unavailable");
        assert_fails(agent.workspace.read("m/f", None, None), "unavailable");
        assert_fails(agent.workspace.list(Some("m"), None), "unavailable");
        let overview = agent.list(None, None);
        assert!(overview.ends_with("unavailable\nm/new (draft, new)\n"));
        fs::create_dir_all(site.path("")).unwrap();
    }

    let accepting = SyncOptions {
        accept_root: true,
        ..SyncOptions::default()
    };
    let data = site.data(site.workspace.sync(&accepting));
    assert_eq!(data["roots_accepted"], json!(["m"]));
    assert_eq!(data["removed"], json!(["m/f"]));
    assert_eq!(site.materialize(PLAIN)["created"], json!(["m/new"]));
}

#[test]
fn a_root_that_became_a_symlink_was_replaced_unless_it_leads_to_the_same_directory() {
    let site = with_outside();
    let root = site.home.path().join("m");
    site.edit("m/sub/f", "inside", "edited");
    fs::rename(&root, site.home.path().join("moved")).unwrap();
    symlink("outside", &root).unwrap();
    let agent = site.another(&["m=m"]);
    assert_fails(agent.workspace.read("m/f", None, None), "replaced");

    fs::remove_file(&root).unwrap();
    symlink("moved", &root).unwrap();
    assert_eq!(site.another(&["m=m"]).read("m/sub/f"), "edited\n");
}

#[test]
fn one_name_cannot_be_a_file_and_a_directory() {
    let site = Site::new(&[("file", "f\n"), ("directory/f", "f\n")]);
    site.write("m/a/b", "b\n");
    for path in ["m/file/f", "m/directory", "m/a", "m/a/b/c", "m"] {
        assert_fails(site.try_write(path, "x"), "director");
    }
}

#[test]
fn a_path_that_ends_in_a_slash_makes_no_file() {
    let site = Site::new(&[]);
    assert_fails(site.try_write("m/new/", ""), "names a directory");
}

#[test]
fn no_spelling_gets_round_a_read_only_mount() {
    let site = Site::new(&[("vendor/f", "f\n"), ("caf\u{e9}/f", "f\n")]);
    let agent = site.another(&["m=m", "v=m/vendor:ro", "c=m/caf\u{e9}:ro"]);
    for path in [
        "m/Vendor/f",
        "m/VENDOR/new",
        "m/cafe\u{301}/f",
        "m/CAF\u{c9}/f",
    ] {
        assert_fails(agent.try_write(path, "x"), "read-only");
    }
}
