//! The workspace on a tree of 50,000 files, beside git and ripgrep. Each of those figures is of a fresh process.

use std::fs::{self, File};
use std::io::Write;
use std::process::{Command, Stdio};
use std::time::Duration;

use fastrand::Rng;
use serde_json::json;
use toolspool_testkit::bench::{added, median_of, ratio, side_by_side, time};
use toolspool_testkit::{Sandbox, sandbox};

const FILES: usize = 50_000;
const RUNS: usize = 15;
const MERGED_LINES: usize = 300_000;

// An edit and its materialize make 11 fsyncs, as `strace -e fsync` shows. They are of three kinds.

/// The draft and its copy on disk are new files, and each is synced with its directory.
const SYNCED_FILES: usize = 2;
/// The commits of the ledger.
const SYNCED_COMMITS: usize = 3;
/// The syncs of data that is on the disk already.
const SYNCED_AGAIN: usize = 4;

fn main() {
    let sandbox = sandbox!();
    merge(&sandbox);
    write_tree(&sandbox, "large", FILES);
    write_tree(&sandbox, "small", 10);
    sandbox.script("cd large && git init -q && sync").ok();

    sync(&sandbox);
    search(&sandbox);
    edit_and_materialize(&sandbox, "small");
    edit_and_materialize(&sandbox, "large");
    branch(&sandbox);
}

/// A file of repeated lines is made anew on disk while a draft of its first line waits.
fn merge(sandbox: &Sandbox) {
    let mut rng = Rng::with_seed(5);
    let mut repeated_lines = || {
        let lines = (0..MERGED_LINES).map(|_| format!("{}\n", rng.u8(..200)));
        format!("head\n\n{}", lines.collect::<String>())
    };
    let base = repeated_lines();
    let theirs = repeated_lines();
    sandbox.write("base", &base);
    sandbox.write("ours", base.replace("head", "HEAD"));
    sandbox.write("theirs", &theirs);

    let ours = || {
        sandbox.write("merge/f", &base);
        time_workspace(
            sandbox,
            "merge",
            &["edit", "m/f", "--old", "head", "--new", "HEAD"],
        );
        let file = sandbox.write("merge/f", &theirs);
        let elapsed = time_workspace(sandbox, "merge", &["materialize"]);
        assert!(fs::read_to_string(file).unwrap() == theirs.replace("head", "HEAD"));
        elapsed
    };
    let git = || {
        let mut git = sandbox.program("git");
        time_command(git.args(["merge-file", "-p", "ours", "base", "theirs"]))
    };
    let timings = side_by_side(5, ours, git);
    ratio(
        "merge of 1 MB of repeated lines / git merge-file",
        timings,
        2.0,
    );
}

fn sync(sandbox: &Sandbox) {
    let ours = || time_workspace(sandbox, "large", &["sync"]);
    let git = |arguments: &[&str]| time_in_large_tree(sandbox, "git", arguments);
    ratio(
        "first sync / git add -A",
        (ours(), git(&["add", "-A"])),
        1.0,
    );

    git(&[
        "-c",
        "user.name=b",
        "-c",
        "user.email=b@example.com",
        "-c",
        "gc.auto=0",
        "commit",
        "-qm",
        "tree",
    ]);
    sandbox.script("sync").ok();
    let timings = side_by_side(RUNS, ours, || git(&["status"]));
    ratio("sync with no change / git status", timings, 2.0);
}

fn search(sandbox: &Sandbox) {
    for (what, pattern) in [
        ("a rare word", "name_77777\\b"),
        ("a regex with many hits", r"fn \w+_7\d77\("),
    ] {
        let ours = || time_workspace(sandbox, "large", &["search", pattern]);
        let ripgrep = || time_in_large_tree(sandbox, "rg", &["-n", pattern, "."]);
        let timings = side_by_side(RUNS, ours, ripgrep);
        ratio(&format!("search, {what} / ripgrep"), timings, 2.0);
    }
}

fn edit_and_materialize(sandbox: &Sandbox, tree: &str) {
    let mut client = sandbox.mcp(&["--mount", &format!("m={tree}")]);
    let mut turn = 0;
    let edit = || {
        let old = format!("// turn {turn};");
        turn += 1;
        let new = format!("// turn {turn};");
        time(|| {
            let arguments = json!({"path": "m/0/0/0.rs", "old": old, "new": new});
            client.call("workspace_edit", arguments);
            let materialized = client.call("materialize", json!({}));
            assert_eq!(materialized.receipt["overwritten"], 1);
        })
    };

    let timings = side_by_side(4 * RUNS, edit, || time(|| imitate_fsyncs(sandbox)));
    let what = format!("edit and materialize over MCP, {tree} tree - their fsyncs");
    added(&what, timings, Duration::from_millis(10));
}

fn branch(sandbox: &Sandbox) {
    let mut client = sandbox.mcp(&["--mount", "m=large"]);
    for index in 0..2000 {
        let arguments = json!({"path": format!("m/new/{index}"), "content": "new"});
        client.call("workspace_write", arguments);
    }

    let timings = (time_branch(sandbox, "large"), time_branch(sandbox, "small"));
    let what = "branch, 50,000 files and 2,000 drafts / 10 files and 1";
    ratio(what, timings, 1.5);
}

/// Returns the median time to make a branch just after a draft has changed.
fn time_branch(sandbox: &Sandbox, tree: &str) -> Duration {
    let mut count = 0;
    median_of(RUNS, || {
        let name = format!("b{count}");
        count += 1;
        time_workspace(sandbox, tree, &["write", "m/draft", "--content", &name]);
        time_workspace(sandbox, tree, &["branch", &name])
    })
}

/// Writes source files of up to 8 KB, twenty to a directory.
fn write_tree(sandbox: &Sandbox, tree: &str, files: usize) {
    let mut rng = Rng::with_seed(5);
    sandbox.write(format!("{tree}/.gitignore"), "target/\n*.log\n*.o\n/dist\n");
    for index in 0..files {
        let mut text = "// turn 0;\n".to_owned();
        for _ in 0..rng.usize(1..160) {
            let number = rng.u32(..100_000);
            text += &format!("pub fn name_{number}(value: u64) -> u64 {{ value }}\n");
        }

        let directory = index / 1000;
        let subdirectory = index / 20 % 50;
        let file = index % 20;
        sandbox.write(format!("{tree}/{directory}/{subdirectory}/{file}.rs"), text);
    }
}

/// Times `toolspool workspace`, with `tree` mounted as `m`.
fn time_workspace(sandbox: &Sandbox, tree: &str, arguments: &[&str]) -> Duration {
    let mut command = sandbox.command(&["workspace", "--mount", &format!("m={tree}")]);
    time_command(command.args(arguments))
}

fn time_in_large_tree(sandbox: &Sandbox, program: &str, arguments: &[&str]) -> Duration {
    let mut command = sandbox.program(program);
    command.current_dir(sandbox.root().join("large"));
    time_command(command.args(arguments))
}

fn time_command(command: &mut Command) -> Duration {
    time(|| {
        let output = command.stdout(Stdio::piped()).output().unwrap();
        assert!(output.status.success(), "{command:?}");
    })
}

/// Makes the same fsyncs as an edit and its materialize, with none of their other work.
fn imitate_fsyncs(sandbox: &Sandbox) {
    let directory = sandbox.root().join("floor");
    fs::create_dir_all(&directory).unwrap();
    for _ in 0..SYNCED_FILES {
        let path = directory.join(fastrand::u64(..).to_string());
        write_and_sync(&mut File::create_new(path).unwrap());
        File::open(&directory).unwrap().sync_all().unwrap();
    }

    let mut log = File::options()
        .create(true)
        .append(true)
        .open(directory.join("log"))
        .unwrap();
    for _ in 0..SYNCED_COMMITS {
        write_and_sync(&mut log);
    }
    for _ in 0..SYNCED_AGAIN {
        log.sync_all().unwrap();
    }
}

fn write_and_sync(file: &mut File) {
    file.write_all(&[b'x'; 4096]).unwrap();
    file.sync_all().unwrap();
}
