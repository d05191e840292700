//! Trains and measures the model that scores the lines of a log. See docs/evidence.md.

mod corpus;
mod examples;
mod fit;
mod recall;
mod speed;

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Parser;
use toolspool_view::training::weights_file;
use toolspool_view::{Budget, Input, Route, render};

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
    /// Print the view of standard input, as a quicker build than the whole program gives it
    View {
        #[arg(long, default_value_t = 24576)]
        budget: usize,
        /// View the input as the output of a command that failed
        #[arg(long)]
        failed: bool,
    },
    /// Print how long views take in this process
    Time { corpus: PathBuf },
}

fn main() -> Result<()> {
    match Command::parse() {
        Command::Train { corpus, out } => train(&corpus, &out),
        Command::Evaluate { corpus, worst } => recall::evaluate(&corpus::load(&corpus)?, worst),
        Command::View { budget, failed } => view(budget, failed),
        Command::Time { corpus } => speed::measure(&corpus::load(&corpus)?),
    }
}

fn train(corpus: &Path, out: &Path) -> Result<()> {
    let cases = corpus::load(corpus)?;
    let examples_by_case = examples::by_case(&cases)?;
    let examples: Vec<&Example> = examples_by_case.iter().flatten().collect();

    let model = fit::fit(&examples);
    let file = weights_file(&model)?;
    fs::write(out, file).with_context(|| format!("cannot write {}", out.display()))
}

fn view(budget: usize, failed: bool) -> Result<()> {
    let mut output = Vec::new();
    io::stdin().read_to_end(&mut output)?;
    let input = Input {
        failed,
        ..Input::whole(&output)
    };
    let budget = Budget::new(budget)?.less(recall::RECEIPT_BYTES, 1);
    let view = render(&input, budget, &route())?;
    print!("kind={}\n{}", view.kind, view.text);
    Ok(())
}

/// Returns the route that the notes of a measured view name. Its id is a placeholder.
fn route() -> Route {
    Route::Cli {
        id: "0123456789abcdefghijklmnop".into(),
        store: None,
    }
}
