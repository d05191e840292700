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

/// An edit and its materialize make 11 fsyncs, as `strace -e fsync` shows: two new files with their directories, which
/// are the draft and its copy on disk; three commits of the ledger; and four of what is stored already.
const SYNCED_FILES: usize = 2;
const SYNCED_COMMITS: usize = 3;
const SYNCED_AGAIN: usize = 4;

fn main() {
    let sandbox = sandbox!();
    plant(&sandbox, "large", FILES);
    plant(&sandbox, "small", 10);
    sandbox.script("cd large && git init -q && sync").ok();
    let ours = |mount: &str, arguments: &[&str]| {
        run(sandbox
            .command(&["workspace", "--mount", mount])
            .args(arguments))
    };
    let large = |arguments: &[&str]| ours("m=large", arguments);
    let theirs = |program, arguments: &[&str]| {
        run(sandbox
            .program(program)
            .current_dir(sandbox.root().join("large"))
            .args(arguments))
    };

    ratio(
        "first sync / git add -A",
        (large(&["sync"]), theirs("git", &["add", "-A"])),
        1.0,
    );
    theirs(
        "git",
        &[
            "-c",
            "user.name=b",
            "-c",
            "user.email=b@example.com",
            "-c",
            "gc.auto=0",
            "commit",
            "-qm",
            "tree",
        ],
    );
    sandbox.script("sync").ok();
    ratio(
        "sync with no change / git status",
        side_by_side(RUNS, || large(&["sync"]), || theirs("git", &["status"])),
        2.0,
    );
    for (what, pattern) in [
        ("a rare word", "name_77777\\b"),
        ("a regex with many hits", r"fn \w+_7\d77\("),
    ] {
        let timings = side_by_side(
            RUNS,
            || large(&["search", pattern]),
            || theirs("rg", &["-n", pattern, "."]),
        );
        ratio(&format!("search, {what} / ripgrep"), timings, 2.0);
    }

    for tree in ["small", "large"] {
        let mut client = sandbox.mcp(&["--mount", &format!("m={tree}")]);
        let mut turn = 0;
        let edit = || {
            turn += 1;
            let (old, new) = (format!("// turn {};", turn - 1), format!("// turn {turn};"));
            time(|| {
                client.call(
                    "workspace_edit",
                    json!({"path": "m/0/0/0.rs", "old": old, "new": new}),
                );
                assert_eq!(
                    client.call("materialize", json!({})).receipt["overwritten"],
                    1
                );
            })
        };
        let timings = side_by_side(4 * RUNS, edit, || time(|| syncs(&sandbox)));
        added(
            &format!("edit and materialize over MCP, {tree} tree - their fsyncs"),
            timings,
            Duration::from_millis(10),
        );
    }

    let mut client = sandbox.mcp(&["--mount", "m=large"]);
    for index in 0..2000 {
        client.call(
            "workspace_write",
            json!({"path": format!("m/new/{index}"), "content": "new"}),
        );
    }
    let branch = |mount| {
        let mut count = 0..;
        median_of(RUNS, || {
            let name = format!("b{}", count.next().unwrap());
            ours(mount, &["write", "m/draft", "--content", &name]);
            ours(mount, &["branch", &name])
        })
    };
    ratio(
        "branch, 50,000 files and 2,000 drafts / 10 files and 1",
        (branch("m=large"), branch("m=small")),
        1.5,
    );
}

/// Source files of up to 8 KB, twenty to a directory.
fn plant(sandbox: &Sandbox, tree: &str, files: usize) {
    let mut rng = Rng::with_seed(5);
    sandbox.write(format!("{tree}/.gitignore"), "target/\n*.log\n*.o\n/dist\n");
    for index in 0..files {
        let lines = (0..rng.usize(1..160)).map(|_| {
            format!(
                "pub fn name_{}(value: u64) -> u64 {{ value }}\n",
                rng.u32(..100_000)
            )
        });
        let text = "// turn 0;\n".to_owned() + &lines.collect::<String>();
        sandbox.write(
            format!(
                "{tree}/{}/{}/{}.rs",
                index / 1000,
                index / 20 % 50,
                index % 20
            ),
            text,
        );
    }
}

fn run(command: &mut Command) -> Duration {
    time(|| {
        assert!(
            command
                .stdout(Stdio::piped())
                .output()
                .unwrap()
                .status
                .success(),
            "{command:?}"
        )
    })
}

fn syncs(sandbox: &Sandbox) {
    let directory = sandbox.root().join("floor");
    fs::create_dir_all(&directory).unwrap();
    let write = |file: &mut File| {
        file.write_all(&[b'x'; 4096])
            .and_then(|()| file.sync_all())
            .unwrap()
    };
    for _ in 0..SYNCED_FILES {
        write(&mut File::create_new(directory.join(fastrand::u64(..).to_string())).unwrap());
        File::open(&directory).unwrap().sync_all().unwrap();
    }
    let mut log = File::options()
        .create(true)
        .append(true)
        .open(directory.join("log"))
        .unwrap();
    (0..SYNCED_COMMITS).for_each(|_| write(&mut log));
    (0..SYNCED_AGAIN).for_each(|_| log.sync_all().unwrap());
}
