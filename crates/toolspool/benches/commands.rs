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

use serde_json::{Value, json};
use toolspool_testkit::bench::{self, side_by_side, time};
use toolspool_testkit::{Sandbox, process, sandbox};

const LARGE_BYTES: u64 = 500_000_000;
const JSON_BYTES: usize = 200_000_000;

fn main() {
    let sandbox = sandbox!();
    small_commands(&sandbox);
    write_large_json(&sandbox);
    large_command(&sandbox, "large.json", "200 MB of JSON");
    peak_memory(&sandbox, "large.json");
    write_large_log(&sandbox);
    large_command(&sandbox, "large.log", "500 MB of log");
    peak_memory(&sandbox, "large.log");

    // The result that `peak_memory` stored is the one that is read back.
    let (id, line_count) = last_result(&sandbox);
    read_pages(&sandbox, &id, line_count);
    search(&sandbox, &id);
}

fn time_command(command: &mut Command) -> Duration {
    time(|| command.output().unwrap())
}

fn small_commands(sandbox: &Sandbox) {
    let target = Duration::from_millis(20);
    let bare = || time_command(sandbox.program("/bin/sh").args(["-c", "true"]));

    let timings = side_by_side(50, || time_tool_list(sandbox), bare);
    bench::duration("start to tools/list / sh -c true", timings, target);
    let timings = side_by_side(20, || time_tool_list(&sandbox!()), bare);
    bench::duration("  with a new store", timings, target);

    let mut client = sandbox.mcp(&[]);
    let mut call = |arguments: &Value| {
        time(|| {
            let result = client.call("run_command", arguments.clone());
            assert_eq!(result.receipt["exit_code"], 0);
        })
    };
    let line = json!({"command": "true"});
    let timings = side_by_side(1000, || call(&line), bare);
    bench::ratio("run_command of true / sh -c true", timings, 1.8);

    // A command line runs in bash, which takes longer to start than a plain sh.
    let bash = || time_command(sandbox.program("bash").args(["-c", "true"]));
    let timings = side_by_side(1000, || call(&line), bash);
    bench::ratio("  the same / bash -c true", timings, 1.8);
    let argv = json!({"argv": ["/bin/sh", "-c", "true"]});
    let timings = side_by_side(1000, || call(&argv), bare);
    bench::ratio("  with that sh as its argv / sh -c true", timings, 1.8);

    let run = || time_command(&mut sandbox.command(&["run", "true"]));
    let timings = side_by_side(200, run, bare);
    bench::ratio("toolspool run true / sh -c true", timings, 4.0);
}

/// Times a new server up to its tool list. The client is returned so that its end is not timed.
fn time_tool_list(sandbox: &Sandbox) -> Duration {
    time(|| {
        let mut client = sandbox.mcp(&[]);
        client.request("tools/list", json!({}));
        client
    })
}

/// Joins the `.log` and `.txt` files at or under `path`, in the order of their names.
fn read_logs(path: PathBuf) -> Vec<u8> {
    if let Ok(entries) = fs::read_dir(&path) {
        let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        return paths.into_iter().flat_map(read_logs).collect();
    }

    let extension = path.extension().unwrap_or_default();
    if extension == "log" || extension == "txt" {
        fs::read(path).unwrap()
    } else {
        Vec::new()
    }
}

fn write_large_log(sandbox: &Sandbox) {
    let folder = match std::env::var_os("LOGS") {
        Some(folder) => PathBuf::from(folder),
        None => Path::new(env!("CARGO_MANIFEST_DIR")).join("../view/tests/log/fixtures"),
    };
    let text = read_logs(folder);
    assert!(!text.is_empty(), "LOGS holds no logs");
    println!("the large input repeats {} bytes of logs", text.len());

    let mut file = File::create(sandbox.root().join("large.log")).unwrap();
    for _ in 0..LARGE_BYTES.div_ceil(text.len() as u64) {
        file.write_all(&text).unwrap();
    }
    file.set_len(LARGE_BYTES).unwrap();
    file.sync_all().unwrap();
}

fn write_large_json(sandbox: &Sandbox) {
    let mut text = "[".to_owned();
    let mut id = 0;
    while text.len() < JSON_BYTES {
        let url = format!("https://example.com/api/v1/cases/{id}");
        let user = json!({"login": format!("user{}", id % 1013)});
        let item = json!({"id": id, "url": url, "status": "passed", "user": user, "ms": id % 997});
        text += &format!("{item},");
        id += 1;
    }
    let path = sandbox.write("large.json", text + "{}]");
    File::open(path).unwrap().sync_all().unwrap();
}

fn large_command(sandbox: &Sandbox, file: &str, what: &str) {
    let run = || {
        let elapsed = time(|| sandbox.run(&["run", "cat", file]).ok());
        sandbox.run(&["purge", "last"]).ok();
        elapsed
    };
    let pipe = || {
        let elapsed = time(|| sandbox.script(&format!("cat {file} | cat > copy")).ok());
        fs::remove_file(sandbox.root().join("copy")).unwrap();
        elapsed
    };
    let timings = side_by_side(5, run, pipe);
    let what = format!("{what} through run / cat FILE | cat > OUT");
    bench::ratio(&what, timings, 2.0);
}

fn peak_memory(sandbox: &Sandbox, file: &str) {
    sandbox.write("supervisor", "");
    let script = format!("cat {file}; echo $PPID > supervisor");
    let mut command = sandbox.command(&["run", "-c", &script]);
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let mut run = command.spawn().unwrap();

    // A peak can be read only while its process lives, so the last reading counts.
    let mut run_peak = 0;
    let mut supervisor_peak = 0;
    while run.try_wait().unwrap().is_none() {
        let supervisor = supervisor_pid(sandbox);
        if let Some(peak) = process::try_peak_bytes(run.id()) {
            run_peak = peak;
        }
        if let Some(peak) = supervisor.and_then(process::try_peak_bytes) {
            supervisor_peak = peak;
        }
    }
    assert!(run_peak > 0);
    assert!(supervisor_peak > 0);

    let what = "  peak memory of run and its supervisor, added";
    bench::memory(what, run_peak + supervisor_peak, 32);
}

/// Returns the process id in the file `supervisor`, once the command has written it.
fn supervisor_pid(sandbox: &Sandbox) -> Option<u32> {
    let text = fs::read_to_string(sandbox.root().join("supervisor")).ok()?;
    text.trim().parse().ok()
}

/// Returns the id of the large result, and its number of lines.
fn last_result(sandbox: &Sandbox) -> (String, u64) {
    let last_byte = (LARGE_BYTES - 1).to_string();
    let page = sandbox.run(&["read", "last", "--json", "--offset", &last_byte]);
    let answer = page.json();
    let line_range = answer["receipt"]["lines"].as_str().unwrap();
    let last_line = line_range.split('-').next().unwrap().parse().unwrap();
    (page.id(), last_line)
}

fn read_pages(sandbox: &Sandbox, id: &str, line_count: u64) {
    let target = Duration::from_millis(5);
    let random = RefCell::new(fastrand::Rng::with_seed(1));
    let random_offset = || random.borrow_mut().u64(1..LARGE_BYTES);
    let random_lines = || format!("{}-", random.borrow_mut().u64(1..line_count));

    let file = File::open(sandbox.root().join("large.log")).unwrap();
    let pread = || time(|| file.read_at(&mut [0; 24 << 10], random_offset()).unwrap());

    let mut client = sandbox.mcp(&[]);
    let mut read = |arguments| time(|| assert!(!client.call("read_result", arguments).is_error));
    let by_offset = || read(json!({"id": id, "offset": random_offset()}));
    let timings = side_by_side(200, by_offset, pread);
    bench::duration("a page by offset, over MCP / one pread", timings, target);

    let by_line = || read(json!({"id": id, "lines": random_lines()}));
    let timings = side_by_side(200, by_line, pread);
    bench::duration("a page by line, over MCP / one pread", timings, target);

    let by_cli = || time(|| sandbox.run(&["read", id, "--lines", &random_lines()]).ok());
    let timings = side_by_side(100, by_cli, pread);
    let what = "a page by line, with toolspool read / one pread";
    bench::duration(what, timings, target);
}

fn search(sandbox: &Sandbox, id: &str) {
    for pattern in [
        "no such words",
        "error",
        r"(?i)timed?\s*out",
        r"\w+Exception: .*\d+",
    ] {
        let ours = || time(|| sandbox.run(&["read", id, "--grep", pattern]).ok());
        let arguments = ["--text", "--count", pattern, "large.log"];
        let ripgrep = || time_command(sandbox.program("rg").args(arguments));
        let timings = side_by_side(5, ours, ripgrep);
        bench::ratio(&format!("search for {pattern} / rg --count"), timings, 2.0);
    }
}
