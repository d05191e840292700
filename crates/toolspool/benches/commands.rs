//! Commands and reading back, each beside its floor.
//!
//! `LOGS` names a folder whose `.log` and `.txt` files are repeated to make the large input. It needs ripgrep.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::json;
use toolspool_testkit::bench::{self, side_by_side, time};
use toolspool_testkit::{Sandbox, process, sandbox};

const LARGE_BYTES: u64 = 500_000_000;

fn main() {
    let sandbox = sandbox!();
    small_commands(&sandbox);
    write_large_log(&sandbox);
    large_command(&sandbox);
    reading_back(&sandbox);
}

fn finish(command: &mut Command) -> Duration {
    time(|| command.output().unwrap())
}

fn small_commands(sandbox: &Sandbox) {
    let bare = || finish(sandbox.program("/bin/sh").args(["-c", "true"]));
    let list_tools = |sandbox: &Sandbox| {
        time(|| {
            let mut client = sandbox.mcp(&[]);
            client.request("tools/list", json!({}));
            client
        })
    };
    let most = Duration::from_millis(20);
    bench::duration(
        "start to tools/list / sh -c true",
        side_by_side(50, || list_tools(sandbox), bare),
        most,
    );
    bench::duration(
        "  with a new store",
        side_by_side(20, || list_tools(&sandbox!()), bare),
        most,
    );

    let mut client = sandbox.mcp(&[]);
    let call = || {
        time(|| {
            assert_eq!(
                client
                    .call("run_command", json!({"command": "true"}))
                    .receipt["exit_code"],
                0
            )
        })
    };
    bench::ratio(
        "run_command of true / sh -c true",
        side_by_side(1000, call, bare),
        3.0,
    );
    let run = || finish(&mut sandbox.command(&["run", "true"]));
    bench::duration(
        "toolspool run true / sh -c true",
        side_by_side(200, run, bare),
        most,
    );
}

fn write_large_log(sandbox: &Sandbox) {
    fn logs(path: PathBuf) -> Vec<u8> {
        let Ok(entries) = fs::read_dir(&path) else {
            return if path
                .extension()
                .is_some_and(|extension| extension == "log" || extension == "txt")
            {
                fs::read(path).unwrap()
            } else {
                Vec::new()
            };
        };
        let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        paths.into_iter().flat_map(logs).collect()
    }
    let own = Path::new(env!("CARGO_MANIFEST_DIR")).join("../view/tests/log/fixtures");
    let text = logs(std::env::var_os("LOGS").map_or(own, PathBuf::from));
    assert!(!text.is_empty(), "LOGS holds no logs");
    println!("the large input repeats {} bytes of logs", text.len());
    let mut file = File::create(sandbox.root().join("large.log")).unwrap();
    (0..LARGE_BYTES.div_ceil(text.len() as u64)).for_each(|_| file.write_all(&text).unwrap());
    file.set_len(LARGE_BYTES)
        .and_then(|()| file.sync_all())
        .unwrap();
}

fn large_command(sandbox: &Sandbox) {
    let run = || {
        let elapsed = time(|| sandbox.run(&["run", "cat", "large.log"]).ok());
        sandbox.run(&["purge", "last"]).ok();
        elapsed
    };
    let pipe = || {
        let elapsed = time(|| sandbox.script("cat large.log | cat > copy").ok());
        fs::remove_file(sandbox.root().join("copy")).unwrap();
        elapsed
    };
    bench::ratio(
        "500 MB through run / cat FILE | cat > OUT",
        side_by_side(5, run, pipe),
        3.0,
    );

    let mut command = sandbox.command(&["run", "-c", "cat large.log; echo $PPID > supervisor"]);
    let mut run = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut peaks = [0; 2];
    while run.try_wait().unwrap().is_none() {
        let supervisor = fs::read_to_string(sandbox.root().join("supervisor"))
            .ok()
            .and_then(|pid| pid.trim().parse().ok());
        for (peak, pid) in peaks.iter_mut().zip([Some(run.id()), supervisor]) {
            *peak = pid.and_then(process::try_peak_bytes).unwrap_or(*peak);
        }
    }
    assert!(peaks.iter().all(|&peak| peak > 0));
    bench::memory(
        "  peak memory of run and its supervisor, added",
        peaks.iter().sum(),
        32,
    );
}

fn reading_back(sandbox: &Sandbox) {
    let last = sandbox.run(&[
        "read",
        "last",
        "--json",
        "--offset",
        &(LARGE_BYTES - 1).to_string(),
    ]);
    let (id, lines) = (
        last.id(),
        last.json()["receipt"]["lines"].as_str().unwrap().to_owned(),
    );
    let lines: u64 = lines.split('-').next().unwrap().parse().unwrap();
    let (random, file) = (
        RefCell::new(fastrand::Rng::with_seed(1)),
        File::open(sandbox.root().join("large.log")).unwrap(),
    );
    let below = |end| random.borrow_mut().u64(1..end);
    let pread = || {
        time(|| {
            file.read_at(&mut [0; 24 << 10], below(LARGE_BYTES))
                .unwrap()
        })
    };

    let (mut client, most) = (sandbox.mcp(&[]), Duration::from_millis(5));
    let mut read = |arguments| time(|| assert!(!client.call("read_result", arguments).is_error));
    let by_offset = || read(json!({"id": id, "offset": below(LARGE_BYTES)}));
    bench::duration(
        "a page by offset, over MCP / one pread",
        side_by_side(200, by_offset, pread),
        most,
    );
    let by_line = || read(json!({"id": id, "lines": format!("{}-", below(lines))}));
    bench::duration(
        "a page by line, over MCP / one pread",
        side_by_side(200, by_line, pread),
        most,
    );
    let by_cli = || {
        time(|| {
            sandbox
                .run(&["read", &id, "--lines", &format!("{}-", below(lines))])
                .ok()
        })
    };
    bench::duration(
        "a page by line, with toolspool read / one pread",
        side_by_side(100, by_cli, pread),
        most,
    );

    for pattern in [
        "no such words",
        "error",
        r"(?i)timed?\s*out",
        r"\w+Exception: .*\d+",
    ] {
        let ours = || time(|| sandbox.run(&["read", &id, "--grep", pattern]).ok());
        let ripgrep = || {
            finish(
                sandbox
                    .program("rg")
                    .args(["--text", "--count", pattern, "large.log"]),
            )
        };
        bench::ratio(
            &format!("search for {pattern} / rg --count"),
            side_by_side(5, ours, ripgrep),
            2.0,
        );
    }
}
