//! `toolspool mcp`.

use std::process::ExitCode;

use anyhow::{Result, bail};
use toolspool_facade::Toolspool;
use toolspool_mcp::{Server, serve_stdio};

use crate::context::Context;
use crate::memory;
use crate::mounts::Mounts;
use crate::output;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  claude mcp add toolspool -- toolspool mcp
  toolspool mcp --tools read          only read_result, beside a gateway
  toolspool mcp --mount app=.         with the workspace's tools too")]
pub(crate) struct Args {
    /// Which tools to offer
    #[arg(long, value_enum, default_value_t = Tools::All, env = "TOOLSPOOL_TOOLS")]
    tools: Tools,
    #[command(flatten)]
    mounts: Mounts,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Tools {
    All,
    /// Only read_result
    Read,
}

/// Serves one client. However this process ends, its supervisors see their sockets close, and they
/// end their commands.
pub(crate) fn run(args: Args, context: &Context) -> Result<ExitCode> {
    if args.tools == Tools::Read && args.mounts.are_flags() {
        bail!(
            "--mount needs the workspace's tools, and `--tools read` offers only read_result: \
             leave one of them out"
        );
    }

    memory::retain_freed();
    let context = args.mounts.apply_to(context);
    let toolspool = context.open_for_tools()?;
    let server = match args.tools {
        Tools::All => server_with_all_tools(toolspool, &context)?,
        Tools::Read => Server::with_read_tool(toolspool),
    };
    serve_stdio(server)?;
    Ok(ExitCode::SUCCESS)
}

/// The server offers the workspace's tools only if something is mounted.
fn server_with_all_tools(toolspool: Toolspool, context: &Context) -> Result<Server> {
    toolspool.commands()?.prepare()?;

    let mounts = context.settings.mounts()?;
    if mounts.is_empty() {
        return Ok(Server::with_all_tools(toolspool, None));
    }
    for mount in &mounts {
        if !mount.directory.is_dir() {
            output::warn(format_args!(
                "the mount {} is unavailable: {} is not a directory",
                mount.name,
                mount.directory.display()
            ));
        }
    }
    let workspace = toolspool.workspace()?;
    Ok(Server::with_all_tools(toolspool, Some(&workspace)))
}
