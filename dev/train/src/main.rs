//! Trains and measures the line model of log views. See docs/evidence.md.

mod corpus;
mod examples;
mod figures;
mod fit;

use std::path::PathBuf;
use std::{fs, io};

use anyhow::{Context, Result};
use clap::Parser;

use crate::corpus::Case;
use crate::examples::Example;

/// CORPUS holds one folder for each set of logs, with `labels.jsonl` and the `<id>.log` files that it names.
#[derive(Parser)]
enum Command {
    /// Train on all the logs and write the weights that the view crate compiles in
    Train {
        corpus: PathBuf,
        #[arg(long, default_value = "crates/view/src/log/weights.bin")]
        out: PathBuf,
    },
    /// Print recall at each budget, with every project viewed by weights trained without it
    Evaluate {
        corpus: PathBuf,
        /// Name this many of the logs with the lowest recall
        #[arg(long, default_value_t = 0)]
        worst: usize,
    },
    /// Print how long views take in this process
    Time { corpus: PathBuf },
}

fn main() -> Result<()> {
    match Command::parse() {
        Command::Train { corpus, out } => {
            let examples = examples_of(&corpus::load(&corpus)?)?;
            let model = fit::fit(&examples.iter().flatten().collect::<Vec<_>>());
            let bytes: Vec<u8> = model
                .0
                .as_flattened()
                .iter()
                .flat_map(|weight| weight.to_le_bytes())
                .collect();
            fs::write(&out, bytes).with_context(|| format!("cannot write {}", out.display()))
        }
        Command::Evaluate { corpus, worst } => {
            let cases = corpus::load(&corpus)?;
            figures::evaluate(&cases, &examples_of(&cases)?, worst)
        }
        Command::Time { corpus } => figures::time(&corpus::load(&corpus)?),
    }
}

fn examples_of(cases: &[Case]) -> io::Result<Vec<Vec<Example>>> {
    let mut random = fastrand::Rng::with_seed(0);
    cases
        .iter()
        .map(|case| examples::of(case, &mut random))
        .collect()
}
