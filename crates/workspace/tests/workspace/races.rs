//! Other programs that write to a file while it is being materialized.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::Path;

use serde_json::json;
use toolspool_testkit::wait;
use toolspool_workspace::{Materialize, Progress};

use crate::site::*;

/// Replaces a file by a rename, as an editor does.
fn save(path: &Path, text: &str) {
    let new = path.with_extension("new");
    fs::write(&new, text).unwrap();
    fs::rename(&new, path).unwrap();
}

#[test]
fn a_file_that_a_shell_holds_open_is_skipped_unless_forced() {
    use std::io::Read;
    use std::process::{Command, Stdio};

    let site = Site::new(&[("log", "a\n")]);
    site.edit("m/log", "a", "A");
    let mut shell = Command::new("sh")
        .args(["-c", "exec 3>>log; echo; read line"])
        .current_dir(site.path(""))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    // The shell prints a line end once it has opened the file.
    let mut output = shell.stdout.take().unwrap();
    wait::for_call("reading the shell's output", move || {
        output.read_exact(&mut [0])
    })
    .unwrap();

    assert_skipped(&site.materialize(DRY_RUN), "m/log", "holds it open");
    assert_skipped(&site.materialize(PLAIN), "m/log", "holds it open");
    assert_eq!(site.disk("log"), "a\n");
    assert_eq!(site.names(""), ["log"]);
    assert_eq!(site.materialize(FORCE)["overwritten"], json!(["m/log"]));
    wait::for_call("ending the shell", move || shell.wait()).unwrap();

    let _reader = fs::File::open(site.path("log")).unwrap();
    site.edit("m/log", "A", "B");
    assert_eq!(site.materialize(PLAIN)["overwritten"], json!(["m/log"]));
}

/// Waits until a writer is blocked by the lease on the file with this inode.
#[cfg(target_os = "linux")]
fn wait_for_blocked_writer(inode: u64) {
    const TIMEOUT: std::time::Duration = std::time::Duration::from_secs(30);

    let inode = format!(":{inode} ");
    let is_broken_lease = |lock: &str| lock.contains("BREAKING") && lock.contains(&inode);
    let started = std::time::Instant::now();
    loop {
        let locks = fs::read_to_string("/proc/locks").unwrap();
        if locks.lines().any(is_broken_lease) {
            return;
        }
        assert!(started.elapsed() < TIMEOUT, "the writer was not blocked");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_writer_that_comes_after_the_last_check_gets_the_file_that_stays() {
    use std::os::unix::fs::MetadataExt;

    let site = Site::new(&[("f", "a\nb\n")]);
    site.edit("m/f", "a", "A");
    let path = site.path("f");
    let (sender, writers) = std::sync::mpsc::channel();
    let agent = site.watched(move |progress| {
        if progress == Progress::Checked {
            let inode = fs::metadata(&path).unwrap().ino();
            let path = path.clone();
            let writer = std::thread::spawn(move || append(&path, "late\n"));
            sender.send(writer).unwrap();
            wait_for_blocked_writer(inode);
        }
    });
    assert_skipped(&agent.materialize(PLAIN), "m/f", "during the call");

    let writer = writers.try_recv().expect("the writer was not started");
    wait::for_call("the late write", move || writer.join()).unwrap();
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
        Progress::Swapped => append(&path, "missed\n"),
        _ => {}
    });
    assert_skipped(&agent.materialize(PLAIN), "m/f", "missed it by a moment");
    site.store.prune().unwrap();
    assert_eq!(site.disk("f"), "saved\n");
    assert!(site.has_stored("A\nmissed\n"));
}

#[test]
fn a_change_in_the_last_moment_is_not_lost() {
    for moment in [Progress::Journaled, Progress::Staged, Progress::Checked] {
        for options in [PLAIN, DELETING, FORCE] {
            let site = Site::new(&[("f", "a\nb\n")]);
            if options.apply_deletions {
                site.delete("m/f");
            } else {
                site.edit("m/f", "a", "A");
            }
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
            assert_eq!(site.disk("f"), "a\nb\nlate\n");
            assert_eq!(site.names(""), ["f"]);
        }
    }
}

#[test]
fn a_file_created_in_the_last_moment_is_not_replaced() {
    let site = Site::new(&[]);
    site.write("m/f", "ours\n");
    site.write("m/g", "ours\n");
    let path = site.path("f");
    let agent = site.watched(move |progress| {
        if progress == Progress::Checked {
            fs::write(&path, "theirs\n").unwrap();
        }
    });
    agent.materialize(Materialize {
        path: Some("m/f"),
        ..FORCE
    });
    assert_eq!(site.disk("f"), "theirs\n");
    assert_eq!(
        site.materialize(PLAIN)["created"],
        json!(["m/g"]),
        "one file's trouble does not stop the rest"
    );
}

#[test]
fn a_crash_right_after_displacing_a_late_change_does_not_lose_it() {
    let site = Site::new(&[("f", "a\n")]);
    site.edit("m/f", "a", "A");
    let path = site.path("f");
    let agent = site.watched(move |progress| match progress {
        Progress::Checked => save(&path, "a\nlate\n"),
        Progress::Swapped => resume_unwind(Box::new("crash")),
        _ => {}
    });
    catch_unwind(AssertUnwindSafe(|| agent.materialize(PLAIN))).unwrap_err();

    let data = site.sync();
    let reason = data["interrupted"][0]["reason"].as_str().unwrap();
    assert_contains(reason, "had overwritten");
    site.undo();
    assert_eq!(site.disk("f"), "a\nlate\n");
    assert_eq!(site.names(""), ["f"]);
}
