//! The embedded store as its operator sees it: permissions, purging, retention and `verify`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use toolspool_testkit::sandbox;

/// Returns `root` and every path under it.
fn entries(root: &Path) -> Vec<PathBuf> {
    let mut paths = vec![root.to_owned()];
    if let Ok(children) = fs::read_dir(root) {
        for child in children {
            paths.extend(entries(&child.unwrap().path()));
        }
    }
    paths
}

fn file_contains(path: &Path, text: &str) -> bool {
    let Ok(bytes) = fs::read(path) else {
        return false;
    };
    bytes
        .windows(text.len())
        .any(|window| window == text.as_bytes())
}

fn count_files_containing(root: &Path, text: &str) -> usize {
    let paths = entries(root);
    paths
        .iter()
        .filter(|path| file_contains(path, text))
        .count()
}

#[test]
fn everything_is_private_whatever_the_umask() {
    let sandbox = sandbox!();
    let script = "umask 0
        $TOOLSPOOL run --max-result 4k -c 'seq 9999; echo >&2'
        $TOOLSPOOL run --wait 0 sleep 600";
    sandbox.script(script);

    for path in entries(&sandbox.store()) {
        let mode = fs::metadata(&path).unwrap().permissions().mode() & 0o777;
        let private_mode = if path.is_dir() { 0o700 } else { 0o600 };
        assert_eq!(mode, private_mode, "{path:?}");
    }
    sandbox.run(&["purge", "last"]).fails_with("still running");
    sandbox.run(&["stop", "last"]).ok();
}

#[test]
fn output_is_one_plain_file_and_purge_leaves_no_trace() {
    let sandbox = sandbox!();
    let script =
        "KEY=from-the-environment $TOOLSPOOL run --json -c 'echo printed-$((6*7)) # on-the-line'";
    let id = sandbox.script(script).id();
    let count = |text| count_files_containing(&sandbox.store(), text);
    assert_eq!(count("printed-42"), 1);
    assert_eq!(count("from-the-environment"), 0);

    sandbox.run(&["purge", &id]).ok();
    assert_eq!(count("printed-42"), 0);
    assert_eq!(count("on-the-line"), 0);
    sandbox.run(&["read", &id]).fails_with("purged");

    let leftover = "printed-42, left by a purge that was cut short";
    sandbox.write(format!("store/originals/{id}"), leftover);
    sandbox.run(&["purge", &id]).ok();
    assert_eq!(count("printed-42"), 0);

    sandbox.run(&["run", "echo", "another"]).ok();
    sandbox.run(&["purge"]).fails_with("required");
    let purged = sandbox.run(&["purge", "--all", "--json"]).json();
    assert_eq!(purged["results"], 1);
}

#[test]
fn old_results_expire_without_prune() {
    let sandbox = sandbox!();
    let old = sandbox.run_with_input(&["view", "--json"], "old").id();
    let new = sandbox
        .run_with_input(&["view", "--json", "--keep-for", "0"], "new")
        .id();
    sandbox.run(&["read", &old]).fails_with("expired");
    sandbox
        .run(&["read", "aaaaaaaaaaaaaaaa"])
        .fails_with("unknown id");
    assert_eq!(sandbox.original(&new), b"new");
}

#[test]
fn over_the_cap_the_largest_go_first_and_running_and_small_ones_stay() {
    let sandbox = sandbox!();
    let store = |bytes: usize| {
        let arguments = ["view", "--json", "--max-store", "6MiB"];
        sandbox.run_with_input(&arguments, vec![0; bytes]).id()
    };
    let running = sandbox
        .run(&["run", "--wait", "0", "-c", "seq 999999; sleep 600"])
        .id();
    sandbox.run(&["poll", &running, "--until", "999999"]);
    let small = store(1000);
    let medium = store(2 << 20);
    let large = store(8 << 20);
    assert_eq!(sandbox.original(&large).len(), 8 << 20);

    store(1);
    sandbox.run(&["read", &large]).fails_with("expired");
    assert_eq!(sandbox.original(&medium).len(), 2 << 20);

    let pruned = sandbox.run(&["prune", "--max-store", "1", "--json"]).json();
    assert_eq!(pruned["results"], 1);
    assert_eq!(sandbox.original(&small).len(), 1000);
    let stopped = sandbox.run(&["stop", &running]).ok();
    assert!(stopped.stdout.contains("stdout_bytes=6888888"));
}

#[test]
fn verify_finds_a_changed_a_shortened_and_a_missing_original() {
    let sandbox = sandbox!();
    let id = sandbox.run(&["run", "--json", "echo", "intact"]).id();
    let file = sandbox.store().join("originals").join(&id);
    sandbox.run(&["verify"]).ok();

    for (content, problem) in [
        (Some("INTACT\n"), "have changed"),
        (Some("in"), "damaged"),
        (None, "No such file"),
    ] {
        match content {
            Some(content) => fs::write(&file, content).unwrap(),
            None => fs::remove_file(&file).unwrap(),
        }
        let verdict = sandbox.run(&["verify"]);
        assert_eq!(verdict.code, Some(1), "{verdict:?}");
        assert!(verdict.stdout.contains(&id), "{verdict:?}");
        assert!(verdict.stdout.contains(problem), "{verdict:?}");
    }
    sandbox.run(&["read", &id]).fails_with("No such file");
}

#[test]
fn a_newer_format_is_refused() {
    let sandbox = sandbox!();
    sandbox.run(&["list"]).ok();
    let ledger = rusqlite::Connection::open(sandbox.store().join("ledger.db")).unwrap();
    ledger.pragma_update(None, "user_version", 99).unwrap();
    drop(ledger);

    sandbox.run(&["list"]).fails_with("format version 99");
    sandbox
        .run(&["run", "true"])
        .fails_with("format version 99");
}

#[test]
fn many_processes_create_and_share_a_store_with_a_long_path() {
    let sandbox = sandbox!();
    let script = format!(
        "export TOOLSPOOL_STORE=$PWD/{}; for i in {{1..16}}; do $TOOLSPOOL run echo $i & done; wait
         $TOOLSPOOL run --wait 0 sleep 600; $TOOLSPOOL stop last; $TOOLSPOOL verify",
        "long".repeat(40)
    );

    let ran = sandbox.script(&script).ok();
    assert!(ran.stdout.contains("status=stopped"), "{ran:?}");
    let verdict = "17 results checked, 0 problems\n";
    assert!(ran.stdout.ends_with(verdict), "{ran:?}");
}
