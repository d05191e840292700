//! Files of every kind, and other programs at work on them.

use std::fs::{self, File, Permissions};
use std::io::Read;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use std::path::Path;

use serde_json::json;
use toolspool_workspace::{Edit, Progress};

use crate::site::*;

#[cfg(target_os = "linux")]
#[test]
fn a_file_that_a_shell_holds_open_is_skipped_unless_forced() {
    use std::process::{Command, Stdio};
    let site = Site::new(&[("log", "a\n")]);
    site.edit("m/log", "a", "A");
    let mut shell = Command::new("sh");
    shell
        .args(["-c", "exec 3>>log; echo; read line"])
        .current_dir(site.path(""));
    let mut shell = shell
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    shell.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();

    assert_skipped(
        &site.materialize(toolspool_workspace::Materialize {
            dry_run: true,
            ..PLAIN
        }),
        "m/log",
        "holds it open",
    );
    assert_skipped(&site.materialize(PLAIN), "m/log", "holds it open");
    assert_eq!(
        (site.disk("log"), site.names("")),
        ("a\n".into(), vec!["log".into()])
    );
    assert_eq!(site.materialize(FORCE)["overwritten"], json!(["m/log"]));
    shell.wait().unwrap();

    let _reader = File::open(site.path("log")).unwrap();
    site.edit("m/log", "A", "B");
    assert_eq!(site.materialize(PLAIN)["overwritten"], json!(["m/log"]));
}

/// As an editor does it.
fn save(path: &Path, text: &str) {
    let new = path.with_extension("new");
    fs::write(&new, text)
        .and_then(|()| fs::rename(&new, path))
        .unwrap();
}

#[cfg(target_os = "linux")]
#[test]
fn a_writer_that_comes_after_the_last_check_gets_the_file_that_stays() {
    let site = Site::new(&[("f", "a\nb\n")]);
    site.edit("m/f", "a", "A");
    let (path, (sender, writer)) = (site.path("f"), std::sync::mpsc::channel());
    let agent = site.watched(move |progress| {
        if progress == Progress::Checked {
            let (inode, path) = (
                format!(":{} ", fs::metadata(&path).unwrap().ino()),
                path.clone(),
            );
            sender
                .send(std::thread::spawn(move || append(&path, "late\n")))
                .unwrap();
            let is_waiting = |lease: &str| lease.contains("BREAKING") && lease.contains(&inode);
            let has_come = || {
                fs::read_to_string("/proc/locks")
                    .unwrap()
                    .lines()
                    .any(is_waiting)
            };
            let started = std::time::Instant::now();
            while !has_come() {
                assert!(
                    started.elapsed().as_secs() < 30,
                    "the writer was not kept waiting"
                );
            }
        }
    });
    assert_skipped(&agent.materialize(PLAIN), "m/f", "during the call");
    writer.recv().unwrap().join().unwrap();
    site.materialize(PLAIN);
    assert_eq!(site.disk("f"), "A\nb\nlate\n");
}

#[test]
fn a_write_to_the_new_file_that_then_has_to_give_way_is_stored() {
    let site = Site::new(&[("f", "a\n")]);
    site.edit("m/f", "a", "A");
    let path = site.path("f");
    let agent = site.watched(move |progress| match progress {
        Progress::Checked => save(&path, "saved\n"),
        Progress::Swapped => append(&path, "crossed\n"),
        _ => {}
    });
    assert_skipped(&agent.materialize(PLAIN), "m/f", "missed it by a moment");
    site.store.prune().unwrap();
    assert!(site.disk("f") == "saved\n" && site.has_stored("A\ncrossed\n"));
}

#[test]
fn a_change_in_the_last_moment_is_kept() {
    for moment in [Progress::Journaled, Progress::Staged, Progress::Checked] {
        for (options, deletes) in [(PLAIN, false), (DELETING, true), (FORCE, false)] {
            let site = Site::new(&[("f", "a\nb\n")]);
            let _ = if deletes {
                site.delete("m/f")
            } else {
                site.edit("m/f", "a", "A")
            };
            let path = site.path("f");
            let agent = site.watched(move |progress| {
                if progress == moment {
                    save(&path, "a\nb\nlate\n");
                }
            });
            let data = agent.materialize(options);
            if options.force {
                site.undo();
            } else {
                assert_skipped(&data, "m/f", "during the call");
            }
            assert_eq!(
                (site.disk("f"), site.names("")),
                ("a\nb\nlate\n".into(), vec!["f".into()])
            );
        }
    }
}

#[test]
fn a_file_created_in_the_last_moment_is_not_replaced() {
    let site = Site::new(&[]);
    let _ = (site.write("m/f", "ours\n"), site.write("m/g", "ours\n"));
    let path = site.path("f");
    let agent = site.watched(move |progress| {
        if progress == Progress::Checked {
            fs::write(&path, "theirs\n").unwrap();
        }
    });
    agent.materialize(toolspool_workspace::Materialize {
        path: Some("m/f"),
        ..FORCE
    });
    assert_eq!(site.disk("f"), "theirs\n");
    let data = site.materialize(PLAIN);
    assert_eq!(
        data["created"],
        json!(["m/g"]),
        "one file's trouble does not stop the rest"
    );
}

#[test]
fn a_crash_right_after_displacing_a_late_change_keeps_it() {
    let site = Site::new(&[("f", "a\n")]);
    site.edit("m/f", "a", "A");
    let path = site.path("f");
    let agent = site.watched(move |progress| match progress {
        Progress::Checked => save(&path, "a\nlate\n"),
        Progress::Swapped => resume_unwind(Box::new(())),
        _ => {}
    });
    catch_unwind(AssertUnwindSafe(|| agent.materialize(PLAIN))).unwrap_err();
    let reason = site.sync()["interrupted"][0]["reason"].clone();
    assert!(
        reason.as_str().unwrap().contains("had overwritten"),
        "{reason}"
    );
    site.undo();
    assert_eq!(
        (site.disk("f"), site.names("")),
        ("a\nlate\n".into(), vec!["f".into()])
    );
}

#[test]
fn a_file_replaced_by_a_directory_is_a_conflict_that_force_leaves() {
    let site = Site::new(&[("f", "f\n")]);
    site.sync();
    site.edit("m/f", "f", "F");
    fs::remove_file(site.path("f")).unwrap();
    site.put("f/inner", "inner\n");
    let data = site.sync();
    assert_eq!(
        [&data["conflicts"], &data["synced"]],
        [&json!(["m/f"]), &json!(["m/f", "m/f/inner"])]
    );
    assert_skipped(&site.materialize(FORCE), "m/f", "directory");
    assert!(site.read("m/f").contains("\nF\n"));
    assert_eq!(site.disk("f/inner"), "inner\n");
}

#[test]
fn a_hard_links_other_name_keeps_its_content_and_the_mode_stays() {
    let site = Site::new(&[("f", "old\n")]);
    fs::hard_link(site.path("f"), site.path("../outside")).unwrap();
    fs::set_permissions(site.path("f"), Permissions::from_mode(0o751)).unwrap();
    site.edit("m/f", "old", "new");
    site.materialize(PLAIN);
    site.delete("m/f");
    site.materialize(DELETING);
    site.undo();
    assert_eq!(
        (site.disk("f"), site.disk("../outside")),
        ("new\n".into(), "old\n".into())
    );
    assert_eq!(fs::metadata(site.path("f")).unwrap().mode() & 0o7777, 0o751);
}

#[cfg(target_os = "linux")]
#[test]
fn names_that_are_not_utf8_or_hold_a_line_end_can_be_used() {
    use std::os::unix::ffi::OsStrExt;
    let site = Site::new(&[]);
    let path = site
        .path("")
        .join(std::ffi::OsStr::from_bytes(b"caf\xe9\n.txt"));
    fs::write(&path, b"caf\xe9 old\n").unwrap();
    let name = r"m/caf\xe9\x0a.txt";
    assert_eq!(site.sync()["synced"], json!([name]));
    assert_eq!(site.read(name), "caf\\xe9 old\n");
    site.edit(name, "old", "new");
    assert_eq!(site.materialize(PLAIN)["overwritten"], json!([name]));
    assert_eq!(fs::read(path).unwrap(), b"caf\xe9 new\n");
}

#[test]
fn crlf_and_a_bom_survive_an_edit_and_a_merge() {
    let site = Site::new(&[("f", "\u{feff}a\r\nb\r\nc\r\n")]);
    site.edit("m/f", "a\nb", "A\nnew\nb");
    append(&site.path("f"), "d\r\n");
    site.materialize(PLAIN);
    assert_eq!(site.disk("f"), "\u{feff}A\r\nnew\r\nb\r\nc\r\nd\r\n");
    assert_eq!(site.search("^A$"), "m/f:1:A\n");
}

#[test]
fn an_image_is_an_image_and_other_binaries_are_described() {
    let site = Site::new(&[("data", "needle\0\x01"), ("about", "GIF89a is a format\n")]);
    let png = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR";
    site.put("picture", png);
    let image = site
        .workspace
        .read("m/picture", None, None)
        .unwrap()
        .image
        .unwrap();
    assert_eq!(
        (image.media_type, &image.bytes[..]),
        ("image/png", &png[..])
    );
    assert_eq!(site.read("m/about"), "GIF89a is a format\n");
    assert!(site.read("m/data").contains("binary"));
    assert_eq!(
        body(&site.workspace.read("m/data", None, Some(0)).unwrap().answer),
        "needle\0\x01"
    );
    assert_fails(
        site.workspace.edit(
            "m/data",
            Edit {
                old: "needle",
                new: "",
                all: false,
            },
            None,
        ),
        "binary",
    );
    assert_eq!(
        site.workspace
            .search("needle", None, None)
            .unwrap()
            .receipt
            .more["binary"],
        2
    );
}

#[test]
fn a_file_too_large_to_merge_is_paged_and_replaced_but_not_edited() {
    let site = Site::new(&[]);
    let text = format!(
        "{}last\n",
        format!("{}\n", "x".repeat(1023)).repeat(17 << 10)
    );
    site.put("big", &text);
    let page = site
        .workspace
        .read("m/big", Some("17409-".parse().unwrap()), None)
        .unwrap()
        .answer;
    assert_eq!(
        (body(&page), site.stored(&page)),
        ("last\n".into(), "last\n".into())
    );
    assert_fails(
        site.workspace.edit(
            "m/big",
            Edit {
                old: "last",
                new: "",
                all: false,
            },
            None,
        ),
        "16 MiB",
    );
    site.write("m/big", "small\n");
    append(&site.path("big"), "more\n");
    assert_skipped(&site.materialize(PLAIN), "m/big", "too large");
    site.materialize(FORCE);
    site.undo();
    assert!(site.disk("big") == text + "more\n");
}
