//! Breaks a toolspool binary on purpose, and checks that its promises hold. Linux only.

mod check;
mod clock;
mod doors;
mod runner;
mod scenarios;
mod tree;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

use check::Trial;
use runner::Outcome;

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
        return usage(&format!("there is no binary at {}", args.binary.display()));
    };
    let mut checks = scenarios::all();
    if let Some(unknown) = args
        .scenarios
        .iter()
        .find(|name| !checks.iter().any(|check| check.is_named(name)))
    {
        return usage(&format!("there is no scenario or check named {unknown:?}"));
    }
    checks.retain(|check| {
        args.scenarios.is_empty() || args.scenarios.iter().any(|name| check.is_named(name))
    });
    let trial = Trial {
        binary,
        seed: args.seed,
        short: args.short,
    };
    if args.inside {
        tree::adopt_orphans();
        check::hide_expected_panics();
        println!("{}", (checks[0].run)(&trial));
        return ExitCode::SUCCESS;
    }

    println!("seed {}", trial.seed);
    let outcomes = runner::run(&trial, &checks);
    let count = |wanted| {
        outcomes
            .iter()
            .filter(|&&outcome| outcome == wanted)
            .count()
    };
    println!(
        "{} passed, {} failed",
        count(Outcome::Passed),
        count(Outcome::Failed)
    );
    ExitCode::from(u8::from(count(Outcome::Failed) > 0))
}

fn usage(mistake: &str) -> ExitCode {
    eprintln!("stress: {mistake}");
    ExitCode::from(2)
}
