//! `toolspool view`.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context as _, Result};

use crate::context::Context;

/// Store a file or standard input, and print its view
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  toolspool view build.log\n  kubectl get pods -o json | toolspool view --budget 8k"
)]
pub struct Args {
    /// [default: standard input]
    file: Option<PathBuf>,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let toolspool = context.open()?;
    let answer = match args.file.filter(|file| file != "-") {
        Some(path) => {
            let view = || {
                anyhow::Ok(toolspool.view("view", &path.to_string_lossy(), File::open(&path)?)?)
            };
            view().with_context(|| format!("cannot view {}", path.display()))?
        }
        None => toolspool.view("view", "standard input", io::stdin())?,
    };
    context.print(&answer, &answer.text)
}
