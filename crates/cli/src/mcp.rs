//! `toolspool mcp`.

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, ensure};
use toolspool_facade::Toolspool;

use toolspool_mcp::Server;
use toolspool_mcp::tools::{CommandTools, ReadTool, Toolbox, WorkspaceTools};

use crate::context::Context;
use crate::{output, workspace};

/// Serve the tools over MCP, on standard input and output
///
/// Commands run with this server's rights: it is not a sandbox. The `shell` setting puts yours in front.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  claude mcp add toolspool -- toolspool mcp
  toolspool mcp --tools read          only read_result, beside a gateway
  toolspool mcp --mount app=.         with the workspace's tools too")]
pub struct Args {
    /// Which tools to offer
    #[arg(long, value_enum, default_value_t = Tools::All, env = "TOOLSPOOL_TOOLS")]
    tools: Tools,
    #[command(flatten)]
    mounts: workspace::Mounts,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Tools {
    All,
    /// Only read_result
    Read,
}

/// However this process ends, its supervisors see their link close and end their commands.
pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    ensure!(
        args.tools == Tools::All || !args.mounts.are_flags(),
        "--mount needs the workspace's tools, and `--tools read` offers only read_result: leave one of them out"
    );
    let context = args.mounts.apply_to(context);
    let toolspool = context.open_for_tools()?;
    let toolboxes = match args.tools {
        Tools::All => all_toolboxes(&toolspool, &context)?,
        Tools::Read => vec![Arc::new(ReadTool) as Arc<dyn Toolbox>],
    };
    Server::new(toolspool, toolboxes).serve_stdio()?;
    Ok(ExitCode::SUCCESS)
}

/// The command tools and `read_result`, and the workspace's tools if anything is mounted.
fn all_toolboxes(toolspool: &Toolspool, context: &Context) -> Result<Vec<Arc<dyn Toolbox>>> {
    toolspool.commands()?.prepare()?;
    let mut toolboxes: Vec<Arc<dyn Toolbox>> = vec![Arc::new(CommandTools), Arc::new(ReadTool)];
    let mounts = context.settings.mounts()?;
    for mount in mounts.iter().filter(|mount| !mount.directory.is_dir()) {
        output::warn(format_args!(
            "the mount {} is unavailable: {} is not a directory",
            mount.name,
            mount.directory.display()
        ));
    }
    if !mounts.is_empty() {
        toolboxes.push(Arc::new(WorkspaceTools::new(&toolspool.workspace()?)));
    }
    Ok(toolboxes)
}
