//! `toolspool launch`: a client with a gateway in front, for as long as the client runs.
//!
//! An API key must reach only the host that it would have reached anyway. So each client's module
//! works out where that client would send its requests, and refuses to start it if that is unclear.
//!
//! | Module | Job |
//! |---|---|
//! | `claude`, `codex`, `opencode`, `pi`, `gemini`, `generic` | edit a `plan::Launch` for a client |
//! | `arguments`, `environment` | read a client's options, variables and settings files |
//! | `gateways`, `invocation` | start the gateways, and spell out the MCP server's command |
//! | `process` | run the client |

mod arguments;
mod claude;
mod codex;
mod environment;
mod gateways;
mod gemini;
mod generic;
mod invocation;
mod opencode;
mod pi;
mod plan;
mod process;

use std::ffi::OsString;
use std::path::Path;
use std::process::{ExitCode, ExitStatus};

use anyhow::{Context as _, Result, bail};
use toolspool_exec::exit_code;

use self::arguments::Arguments;
pub(crate) use self::claude::Layers as ClaudeLayers;
pub(crate) use self::environment::read_json;
use self::gateways::Gateways;
use self::plan::Launch;
use self::process::ProgramNotFound;
use crate::context::Context;
use crate::{gateway, output};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  toolspool launch -- claude
  toolspool launch --commands -- codex
  toolspool launch --upstream https://llm.example.com -- python agent.py")]
pub(crate) struct Args {
    /// Attach run_command and its tools too. They run outside the client's sandbox and deny rules
    #[arg(long)]
    commands: bool,
    #[command(flatten)]
    gateway: gateway::Options,
    /// The client and its arguments
    #[arg(trailing_var_arg = true, required = true)]
    client: Vec<OsString>,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let server_command = invocation::server_command(&context.settings, args.commands)?;
    let mut words = args.client.into_iter();
    let program = words.next().context("name a client")?;
    let stem = Path::new(&program).file_stem().unwrap_or_default();
    let name = stem.to_string_lossy().into_owned();

    let mut launch = Launch {
        program,
        arguments: Arguments::new(words.collect()),
        variables: invocation::store_variables(&context.settings)?,
        gateways: Gateways::new(args.gateway, context)?,
        server_command,
        offers_commands: args.commands,
        settings_file: None,
        directory: None,
    };
    let ended = prepare_and_run(&name, &mut launch, context);
    launch.gateways.finish();

    let error = match ended {
        Ok(status) => return Ok(exit_code::from_status(status).into()),
        Err(error) => error,
    };
    if let Some(ProgramNotFound(cause)) = error.downcast_ref() {
        output::warn(format_args!("{name}: command not found"));
        return Ok(exit_code::from_spawn_error(cause).into());
    }
    Err(error.context(format!("{name} was not started")))
}

fn prepare_and_run(name: &str, launch: &mut Launch, context: &Context) -> Result<ExitStatus> {
    match name {
        "claude" => claude::prepare(launch, &context.settings)?,
        "codex" => codex::prepare(launch)?,
        "opencode" => opencode::prepare(launch)?,
        _ if launch.offers_commands => bail!(
            "--commands works only for claude, codex and opencode: \
             add `toolspool mcp` to its MCP servers"
        ),
        "pi" => pi::prepare(launch)?,
        "gemini" => gemini::prepare(launch)?,
        _ => generic::prepare_unknown(launch)?,
    }
    process::run_client(launch)
}
