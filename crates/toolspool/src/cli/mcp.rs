//! `toolspool mcp`.

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, ensure};
use toolspool::exec::Commands;
use toolspool::results::Door;
use toolspool_mcp::Server;
use toolspool_mcp::tools::{CommandTools, READ_RESULT, ReadTool, Toolbox};

use super::context::{self, Context};
use super::workspace;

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
    let results = context.results_through(Door::Tool {
        name: READ_RESULT.into(),
    })?;
    let mut toolboxes: Vec<Arc<dyn Toolbox>> = vec![Arc::new(ReadTool)];
    if args.tools == Tools::All {
        let commands = Commands::new(results.clone(), context.setup()?);
        commands.prepare()?;
        toolboxes.insert(
            0,
            Arc::new(CommandTools {
                commands,
                directory: context::here(),
            }),
        );
        toolboxes.extend(workspace::toolbox(&args.mounts, context, &results)?);
    }
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let served = runtime.block_on(Server::new(results, toolboxes).serve_stdio());
    runtime.shutdown_background();
    served.map(|()| ExitCode::SUCCESS).map_err(Into::into)
}
