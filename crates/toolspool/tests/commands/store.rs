use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use toolspool_testkit::sandbox;

fn entries(directory: &Path) -> Vec<PathBuf> {
    let children = fs::read_dir(directory)
        .into_iter()
        .flatten()
        .flat_map(|entry| entries(&entry.unwrap().path()));
    children.chain([directory.to_owned()]).collect()
}

fn files_holding(store: &Path, text: &str) -> usize {
    let holds = |bytes: Vec<u8>| {
        bytes
            .windows(text.len())
            .any(|window| window == text.as_bytes())
    };
    entries(store)
        .into_iter()
        .filter(|path| fs::read(path).is_ok_and(holds))
        .count()
}

#[test]
fn everything_is_private_whatever_the_umask() {
    let sandbox = sandbox!();
    sandbox
        .script("umask 0; $TOOLSPOOL run --max-result 4k -c 'seq 9999; echo >&2'; $TOOLSPOOL run --wait 0 sleep 600");
    for path in entries(&sandbox.store()) {
        let mode = fs::metadata(&path).unwrap().permissions().mode() & 0o777;
        assert_eq!(mode, if path.is_dir() { 0o700 } else { 0o600 }, "{path:?}");
    }
    sandbox.run(&["purge", "last"]).fails_with("still running");
    sandbox.run(&["stop", "last"]).ok();
}

#[test]
fn output_is_one_plain_file_and_purge_leaves_no_trace() {
    let sandbox = sandbox!();
    let id =
        sandbox.script("KEY=from-the-environment $TOOLSPOOL run --json -c 'echo printed-$((6*7)) # on-the-line'").id();
    let count = |text| files_holding(&sandbox.store(), text);
    assert_eq!((count("printed-42"), count("from-the-environment")), (1, 0));
    sandbox.run(&["purge", &id]).ok();
    assert_eq!((count("printed-42"), count("on-the-line")), (0, 0));
    sandbox.run(&["read", &id]).fails_with("purged");
    sandbox.write(
        format!("store/originals/{id}"),
        "printed-42, left by a purge that was cut short",
    );
    sandbox.run(&["purge", &id]).ok();
    assert_eq!(count("printed-42"), 0);

    sandbox.run(&["run", "echo", "another"]).ok();
    sandbox.run(&["purge"]).fails_with("required");
    assert_eq!(
        sandbox.run(&["purge", "--all", "--json"]).json()["results"],
        1
    );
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
        sandbox
            .run_with_input(&["view", "--json", "--max-store", "6MiB"], vec![0; bytes])
            .id()
    };
    let running = sandbox
        .run(&["run", "--wait", "0", "-c", "seq 999999; sleep 600"])
        .id();
    sandbox.run(&["poll", &running, "--until", "999999"]);
    let (small, medium, runaway) = (store(1000), store(2 << 20), store(8 << 20));
    assert_eq!(sandbox.original(&runaway).len(), 8 << 20);
    store(1);
    sandbox.run(&["read", &runaway]).fails_with("expired");
    assert_eq!(sandbox.original(&medium).len(), 2 << 20);

    assert_eq!(
        sandbox.run(&["prune", "--max-store", "1", "--json"]).json()["results"],
        1
    );
    assert_eq!(sandbox.original(&small).len(), 1000);
    assert!(
        sandbox
            .run(&["stop", &running])
            .ok()
            .stdout
            .contains("stdout_bytes=6888888")
    );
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
        content
            .map_or_else(
                || fs::remove_file(&file),
                |content| fs::write(&file, content),
            )
            .unwrap();
        let verdict = sandbox.run(&["verify"]);
        assert!(
            verdict.code == Some(1)
                && verdict.stdout.contains(&id)
                && verdict.stdout.contains(problem),
            "{verdict:?}"
        );
    }
    sandbox.run(&["read", &id]).fails_with("No such file");
}

#[test]
fn a_newer_format_is_refused() {
    let sandbox = sandbox!();
    sandbox.run(&["list"]).ok();
    rusqlite::Connection::open(sandbox.store().join("ledger.db"))
        .unwrap()
        .pragma_update(None, "user_version", 99)
        .unwrap();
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
    assert!(
        ran.stdout.contains("status=stopped")
            && ran.stdout.ends_with("17 results checked, 0 problems\n"),
        "{ran:?}"
    );
}
