//! `toolspool bound`, which a client's plugin calls with the whole output of a command.

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context as _, Result};
use toolspool_facade::Toolspool;
use toolspool_results::Door;
use toolspool_shell::{Call, Limits, Outcome, OwnCut, Unit};

use crate::context::Context;
use crate::output;

#[derive(clap::Args)]
#[group(skip)]
#[command(group(clap::ArgGroup::new("length").required(true)))]
pub(crate) struct Args {
    /// [default: standard input]
    file: Option<PathBuf>,
    /// The name of the client's tool
    #[arg(long, value_name = "NAME", default_value = "shell")]
    tool: String,
    /// The command line that printed the output
    #[arg(
        long,
        value_name = "LINE",
        default_value = "",
        allow_hyphen_values = true
    )]
    command: String,
    /// The command's exit code
    #[arg(long, value_name = "N", allow_hyphen_values = true)]
    exit_code: Option<i32>,
    /// The most bytes that the client passes whole
    #[arg(long, value_name = "N", group = "length")]
    max_bytes: Option<usize>,
    /// The most UTF-16 code units that the client passes whole
    #[arg(long, value_name = "N", group = "length")]
    max_characters: Option<usize>,
    /// The most lines that the client passes whole
    #[arg(long, value_name = "N")]
    max_lines: Option<usize>,
    /// Notes name this tool, which takes the arguments of read_result
    #[arg(long, value_name = "NAME")]
    read_tool: Option<String>,
    /// Notes name the original's file
    #[arg(long, conflicts_with = "read_tool")]
    read_file: bool,
}

impl Args {
    fn limits(&self) -> Limits {
        let unit = match self.max_bytes {
            Some(_) => Unit::Bytes,
            None => Unit::Characters,
        };
        Limits {
            max_length: self.max_bytes.or(self.max_characters).unwrap_or_default(),
            unit,
            max_lines: self.max_lines,
        }
    }

    /// The clients that have a plugin pass as much of the output's end as their limits allow.
    fn own_cut(&self) -> OwnCut {
        OwnCut {
            tail_bytes: self.limits().max_length,
            max_tail_lines: self.max_lines,
            ..OwnCut::default()
        }
    }

    fn door(&self) -> Result<Door> {
        if self.read_file {
            return Ok(Door::File);
        }
        if let Some(name) = self.read_tool.clone() {
            return Ok(Door::Tool { name });
        }
        Ok(super::recall_door()?)
    }

    fn open_output(&self) -> Result<Box<dyn Read>> {
        let Some(path) = self.file.as_ref().filter(|path| *path != "-") else {
            return Ok(Box::new(io::stdin()));
        };
        let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Box::new(file))
    }
}

pub(crate) fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let door = args.door()?;
    let call = Call {
        exit_code: args.exit_code,
        command: &args.command,
        tool: &args.tool,
        own_cut: Some(args.own_cut()),
    };
    let outcome = toolspool_shell::bound(args.open_output()?, call, args.limits(), || {
        let toolspool = Toolspool::with_settings(context.settings.clone())?;
        Ok(toolspool.results().with_door(door))
    })?;

    if let Outcome::View(answer) = outcome {
        output::print(&answer.text)?;
    }
    Ok(ExitCode::SUCCESS)
}
