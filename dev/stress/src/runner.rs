//! Runs each check in its own process, so that a hang is a failure and no process outlives the run.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use tempfile::TempDir;
use toolspool_testkit::Ran;
use toolspool_testkit::process::{self, Process};

use crate::check::{Check, Options, Requirement};
use crate::threads::in_parallel;
use crate::tree;

/// Many checks spend most of their time waiting for a lock or a sync, so several run at once.
const WORKERS: usize = 4;

// Each timeout is several times what the slowest check takes on an idle machine.
const SHORT_FORM_TIMEOUT: Duration = Duration::from_secs(5 * 60);
const FULL_FORM_TIMEOUT: Duration = Duration::from_secs(25 * 60);

// A failure message is cut to this size, because a failed comparison can quote a whole original.
const MAX_LINE_BYTES: usize = 600;
const MAX_LINES: usize = 30;

const UNSHARE: [&str; 3] = ["unshare", "--map-root-user", "--mount"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Passed,
    Failed,
    /// The machine lacks what the check requires. In the full form, such a check fails instead.
    Skipped,
}

/// How a check ended, with its summary or its failure message.
struct Report {
    verdict: Verdict,
    text: String,
}

/// Runs the checks, and prints the report of each as it ends.
pub fn run_all(options: &Options, checks: &[Check]) -> Vec<Verdict> {
    tree::adopt_orphans();

    let mut concurrent = Vec::new();
    let mut exclusive = Vec::new();
    for check in checks {
        if check.requirement == Requirement::IdleMachine && !options.short {
            exclusive.push(check);
        } else {
            concurrent.push(check);
        }
    }

    let mut verdicts = run_concurrently(options, concurrent);
    for check in exclusive {
        verdicts.push(run_one(options, check));
    }

    tree::kill_descendants();
    verdicts
}

fn run_concurrently(options: &Options, checks: Vec<&Check>) -> Vec<Verdict> {
    let queue = Mutex::new(checks.into_iter());
    let next_check = || queue.lock().unwrap().next();

    let verdicts_by_worker = in_parallel(0..WORKERS, |_worker| {
        let mut verdicts = Vec::new();
        while let Some(check) = next_check() {
            verdicts.push(run_one(options, check));
        }
        verdicts
    });
    verdicts_by_worker.concat()
}

fn run_one(options: &Options, check: &Check) -> Verdict {
    let started = Instant::now();
    let report = match failing_probe(check.requirement) {
        Some(probe) => Report {
            verdict: options.short_or_full(Verdict::Skipped, Verdict::Failed),
            text: format!("`{probe}` does not work here"),
        },
        None => run_in_child(options, check),
    };
    report.print(check.name, started.elapsed());
    report.verdict
}

/// Returns the shell command that tests for the requirement, if that command fails on this machine.
fn failing_probe(requirement: Requirement) -> Option<String> {
    let probe = match requirement {
        Requirement::Nothing | Requirement::IdleMachine => return None,
        Requirement::Tool(probe) => probe.to_owned(),
        Requirement::MountNamespace => UNSHARE.join(" ") + " mount -t tmpfs tmpfs /tmp",
    };

    let mut shell = process::command("sh");
    shell.args(["-c", &probe]).stdin(Stdio::null());
    match Ran::of(&mut shell).code {
        Some(0) => None,
        _ => Some(probe),
    }
}

fn run_in_child(options: &Options, check: &Check) -> Report {
    // Other users may enter this directory, so that only toolspool's own permissions keep them out of a store.
    let scratch = TempDir::new().unwrap();
    fs::set_permissions(scratch.path(), Permissions::from_mode(0o755)).unwrap();

    let summary_path = scratch.path().join("summary");
    let errors_path = scratch.path().join("errors");
    let mut child = child_command(options, check)
        .env("TMPDIR", scratch.path())
        .stdout(File::create(&summary_path).unwrap())
        .stderr(File::create(&errors_path).unwrap())
        .spawn()
        .unwrap();

    let timeout = options.short_or_full(SHORT_FORM_TIMEOUT, FULL_FORM_TIMEOUT);
    let timed_out = !Process::open(child.id()).unwrap().ends_within(timeout);
    if timed_out {
        child.kill().unwrap();
    }

    if child.wait().unwrap().success() {
        return Report {
            verdict: Verdict::Passed,
            text: read_lossy(&summary_path),
        };
    }
    let mut text = read_lossy(&errors_path);
    if timed_out {
        text = format!("it did not end within {timeout:?}\n{text}");
    }
    Report {
        verdict: Verdict::Failed,
        text,
    }
}

/// Returns the command that starts this program again, to run only `check`.
fn child_command(options: &Options, check: &Check) -> Command {
    let mut command = process::command("env");
    if check.requirement == Requirement::MountNamespace {
        command.args(UNSHARE);
    }
    command
        .arg(std::env::current_exe().unwrap())
        .arg(&options.binary)
        .args([check.name, "--inside", "--seed", &options.seed.to_string()]);
    if options.short {
        command.arg("--short");
    }
    command.env("RUST_BACKTRACE", "0").stdin(Stdio::null());
    command
}

fn read_lossy(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned()
}

impl Report {
    fn print(&self, name: &str, elapsed: Duration) {
        let verdict = match self.verdict {
            Verdict::Passed => "ok",
            Verdict::Failed => "FAILED",
            Verdict::Skipped => "SKIPPED",
        };

        let mut lines = Vec::new();
        for line in self.text.trim().lines().take(MAX_LINES) {
            lines.push(&line[..line.floor_char_boundary(MAX_LINE_BYTES)]);
        }
        let text = lines.join("\n        ");

        let seconds = elapsed.as_secs();
        println!("{verdict:<7} {name:<26} {seconds:>4} s  {text}");
    }
}
