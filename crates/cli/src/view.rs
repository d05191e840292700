//! `toolspool view`.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context as _, Result};
use toolspool_facade::Toolspool;
use toolspool_results::Answer;

use crate::context::Context;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  toolspool view build.log\n  kubectl get pods -o json | toolspool view --budget 8k"
)]
pub(crate) struct Args {
    /// [default: standard input]
    file: Option<PathBuf>,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let toolspool = context.open()?;
    let answer = match args.file {
        Some(path) if &path != "-" => view_file(&toolspool, &path)
            .with_context(|| format!("cannot view {}", path.display()))?,
        _ => toolspool.view("view", "standard input", io::stdin())?,
    };
    context.print_answer(&answer)
}

fn view_file(toolspool: &Toolspool, path: &Path) -> Result<Answer> {
    let file = File::open(path)?;
    Ok(toolspool.view("view", &path.to_string_lossy(), file)?)
}
