//! Claude Code's stand-in shell, beside the real shell. Both write to a file, as under Claude Code.
//!
//! `TOOLSPOOL_TEST_BINARY` may name another build to time.

use std::env;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::time::Duration;

use toolspool_testkit::bench::{self, side_by_side, time};
use toolspool_testkit::{Ran, Sandbox};

const REAL_SHELL: &str = "/bin/bash";
const DIRECTORY: &str = ".claude/hooks/toolspool";
const LARGE_BYTES: usize = 500_000_000;

fn main() {
    let binary = env::var_os("TOOLSPOOL_TEST_BINARY");
    let sandbox = Sandbox::new(binary.unwrap_or(env!("CARGO_BIN_EXE_toolspool").into()));
    let mut setup = sandbox.command(&["setup", "claude"]);
    Ran::of(setup.env("SHELL", REAL_SHELL)).ok();
    let hook =
        format!(r#"echo '{{"hook_event_name":"PreToolUse"}}' | {DIRECTORY}/toolspool claude-hook"#);
    sandbox.script(&hook).ok();

    let timings = compare(&sandbox, 1000, "true");
    bench::added("true", timings, Duration::from_millis(2));

    write_large_log(&sandbox);
    for (what, command) in [
        ("500 MB, printed line by line", "awk '{ print }' large.log"),
        ("500 MB, through a pipe", "cat large.log | cat"),
        ("500 MB, copied by the kernel", "cat large.log"),
    ] {
        bench::ratio(what, compare(&sandbox, 5, command), 1.3);
    }
    bench::memory("the largest process", peak_bytes_of_children(), 64);
}

fn compare(sandbox: &Sandbox, runs: usize, command: &str) -> (Duration, Duration) {
    let stand_in = sandbox.root().join(DIRECTORY).join("bash");
    side_by_side(
        runs,
        || time_call(sandbox, &stand_in, command),
        || time_call(sandbox, Path::new(REAL_SHELL), command),
    )
}

/// Times a call up to the removal of its output file, with which Claude Code ends a call too.
fn time_call(sandbox: &Sandbox, shell: &Path, command: &str) -> Duration {
    let path = sandbox.root().join("task.output");
    let output = File::options()
        .create(true)
        .append(true)
        .open(&path)
        .unwrap();
    let mut call = sandbox.program(shell);
    call.args(["-c", &format!("eval \"{command}\" && pwd -P >| /dev/null")]);
    call.stdout(output.try_clone().unwrap()).stderr(output);

    let elapsed = time(move || {
        assert!(call.status().unwrap().success());
        drop(call);
        let is_short = path.metadata().unwrap().len() <= 30_000;
        assert!(is_short || shell == Path::new(REAL_SHELL));
        fs::remove_file(&path).unwrap();
    });
    if command != "true" {
        sandbox.run(&["purge", "--all"]).ok();
    }
    elapsed
}

fn write_large_log(sandbox: &Sandbox) {
    let mut file = BufWriter::new(File::create(sandbox.root().join("large.log")).unwrap());
    let mut random = fastrand::Rng::with_seed(1);
    let mut written = 0;
    while written < LARGE_BYTES {
        let module = random.u32(..500);
        let case = random.u32(..);
        let line = format!("test shop::module_{module}::handles_case_{case} ... ok\n");
        file.write_all(line.as_bytes()).unwrap();
        written += line.len();
    }
    file.into_inner().unwrap().sync_all().unwrap();
}

fn peak_bytes_of_children() -> u64 {
    // SAFETY: all zeroes is a valid `rusage`, and the call only fills it in.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    (usage.ru_maxrss as u64) << 10
}
