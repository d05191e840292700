//! Breaks a toolspool binary on purpose, and checks that its promises hold. It runs only on Linux.

mod check;
mod clock;
mod doors;
mod ledger;
mod rpc;
mod runner;
mod scenarios;
mod threads;
mod tree;
mod turns;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

use check::{Check, Options};
use runner::Verdict;

/// Break a toolspool binary on purpose, and check that its promises hold
#[derive(Parser)]
struct Args {
    /// The toolspool binary
    binary: PathBuf,
    /// crashes, faults, load, limits or leaks; or one check, such as faults/full_disk [default: all]
    scenarios: Vec<String>,
    /// Decides the inputs, the victims and the moments
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Small counts and sizes, and no timing: for CI and a debug binary
    #[arg(long)]
    short: bool,
    /// Run the one named check in this process
    #[arg(long, hide = true)]
    inside: bool,
}

fn main() -> ExitCode {
    let args = Args::parse();
    let Ok(binary) = args.binary.canonicalize() else {
        return usage_error(&format!("there is no binary at {}", args.binary.display()));
    };
    let checks = match select_checks(&args.scenarios) {
        Ok(checks) => checks,
        Err(message) => return usage_error(&message),
    };
    let options = Options {
        binary,
        seed: args.seed,
        short: args.short,
    };

    if args.inside {
        run_in_this_process(&options, &checks[0]);
        return ExitCode::SUCCESS;
    }
    run_and_summarize(&options, &checks)
}

/// Returns the checks that have these names, or all checks if there are no names.
fn select_checks(names: &[String]) -> Result<Vec<Check>, String> {
    let mut checks = scenarios::all();
    if names.is_empty() {
        return Ok(checks);
    }

    for name in names {
        if !checks.iter().any(|check| check.is_named(name)) {
            return Err(format!("there is no scenario or check named {name:?}"));
        }
    }
    checks.retain(|check| names.iter().any(|name| check.is_named(name)));
    Ok(checks)
}

fn run_in_this_process(options: &Options, check: &Check) {
    tree::adopt_orphans();
    threads::hide_expected_panics();
    let summary = (check.run)(options);
    println!("{summary}");
}

fn run_and_summarize(options: &Options, checks: &[Check]) -> ExitCode {
    println!("seed {}", options.seed);
    let verdicts = runner::run_all(options, checks);

    let count = |wanted: Verdict| verdicts.iter().filter(|&&one| one == wanted).count();
    let passed = count(Verdict::Passed);
    let failed = count(Verdict::Failed);
    println!("{passed} passed, {failed} failed");

    if failed > 0 {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    }
}

fn usage_error(message: &str) -> ExitCode {
    eprintln!("stress: {message}");
    ExitCode::from(2)
}
