//! Each check runs in a process of its own, so that a hang is a failure and nothing outlives the run.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::check::{Check, Need, Trial, at_once};
use crate::tree;

/// Many checks mostly wait, for a lock or a sync.
const CHECKS_AT_ONCE: usize = 4;

/// Several times what the longest check takes on an idle machine.
const SHORT_DEADLINE: Duration = Duration::from_secs(5 * 60);
const FULL_DEADLINE: Duration = Duration::from_secs(25 * 60);

/// A failed comparison can quote a whole original.
const WIDEST_LINE: usize = 600;
const MAX_LINES: usize = 30;

const UNSHARE: [&str; 3] = ["unshare", "--map-root-user", "--mount"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Passed,
    Failed,
    /// Only in the short form. The full one fails what it cannot try.
    Skipped,
}

pub fn run(trial: &Trial, checks: &[Check]) -> Vec<Outcome> {
    tree::adopt_orphans();
    let (alone, together): (Vec<&Check>, _) = checks
        .iter()
        .partition(|check| check.need == Need::Quiet && !trial.short);
    let queue = Mutex::new(together.into_iter());
    let work = |_| {
        Vec::from_iter(
            std::iter::from_fn(|| queue.lock().unwrap().next()).map(|check| one(trial, check)),
        )
    };
    let mut outcomes = at_once(0..CHECKS_AT_ONCE, work).concat();
    outcomes.extend(alone.into_iter().map(|check| one(trial, check)));
    tree::kill_descendants();
    outcomes
}

fn one(trial: &Trial, check: &Check) -> Outcome {
    let started = Instant::now();
    let (outcome, text) = match unmet(check.need) {
        Some(probe) => (
            trial.pick(Outcome::Skipped, Outcome::Failed),
            format!("`{probe}` does not work here"),
        ),
        None => in_a_process(trial, check),
    };
    let word = match outcome {
        Outcome::Passed => "ok",
        Outcome::Failed => "FAILED",
        Outcome::Skipped => "SKIPPED",
    };
    let lines = Vec::from_iter(
        text.trim()
            .lines()
            .take(MAX_LINES)
            .map(|line| &line[..line.floor_char_boundary(WIDEST_LINE)]),
    );
    println!(
        "{word:<7} {:<26} {:>4} s  {}",
        check.name,
        started.elapsed().as_secs(),
        lines.join("\n        ")
    );
    outcome
}

fn unmet(need: Need) -> Option<String> {
    let probe = match need {
        Need::Nothing | Need::Quiet => return None,
        Need::Tool(probe) => probe.to_owned(),
        Need::Mounts => UNSHARE.join(" ") + " mount -t tmpfs tmpfs /tmp",
    };
    (!Command::new("sh")
        .args(["-c", &probe])
        .output()
        .unwrap()
        .status
        .success())
    .then_some(probe)
}

fn in_a_process(trial: &Trial, check: &Check) -> (Outcome, String) {
    // Open to others, so that only toolspool's own modes keep them out of a store.
    let scratch = TempDir::new().unwrap();
    fs::set_permissions(scratch.path(), Permissions::from_mode(0o755)).unwrap();
    let (figures, errors) = (
        scratch.path().join("figures"),
        scratch.path().join("errors"),
    );
    let mut command = Command::new("env");
    command
        .args(if check.need == Need::Mounts {
            &UNSHARE[..]
        } else {
            &[]
        })
        .arg(std::env::current_exe().unwrap());
    command
        .arg(&trial.binary)
        .args([check.name, "--inside", "--seed", &trial.seed.to_string()]);
    command
        .args(trial.short.then_some("--short"))
        .env("TMPDIR", scratch.path())
        .env("RUST_BACKTRACE", "0")
        .stdin(Stdio::null());
    command
        .stdout(File::create(&figures).unwrap())
        .stderr(File::create(&errors).unwrap());

    let (mut process, deadline) = (
        command.spawn().unwrap(),
        trial.pick(SHORT_DEADLINE, FULL_DEADLINE),
    );
    let is_late = !tree::Process::of(process.id())
        .unwrap()
        .ends_within(deadline);
    if is_late {
        process.kill().unwrap();
    }
    let text = |path| String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned();
    match process.wait().unwrap().success() {
        true => (Outcome::Passed, text(figures)),
        false if is_late => (
            Outcome::Failed,
            format!("it did not end within {deadline:?}\n{}", text(errors)),
        ),
        false => (Outcome::Failed, text(errors)),
    }
}
