//! `toolspool wrap`.

use std::ffi::OsString;
use std::os::fd::AsFd;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::{env, fs, io};

use anyhow::{Context as _, Result, bail};
use toolspool_facade::origin_here;
use toolspool_facade::settings::NamedBudget;
use toolspool_view::Budget;
use toolspool_wrapper::{
    self as wrapper, Client, Ending, Endpoint, Settings, ToolBudget, ToolBudgets,
};

use crate::context::Context;
use crate::memory;
use crate::{exit_code, output};

#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("target").required(true).args(["server", "url"]),
    override_usage = "toolspool wrap [OPTIONS] -- <SERVER>...\n       toolspool wrap [OPTIONS] --url <URL>",
    after_help = "\
Examples:
  toolspool wrap -- npx -y @modelcontextprotocol/server-filesystem .
  toolspool wrap --budget 8k --tool-budget get_schema=off -- ./db-server
  toolspool wrap --url https://example.com/mcp --header-env Authorization=EXAMPLE_AUTH
  claude mcp add browser -- toolspool wrap -- npx @playwright/mcp"
)]
pub(crate) struct Args {
    /// The server's program and arguments
    #[arg(trailing_var_arg = true)]
    server: Vec<OsString>,
    /// A server that speaks streamable HTTP
    #[arg(long)]
    url: Option<String>,
    /// Send this header, or those in a file, one a line. Others can see a command line: keep
    /// secrets off it
    #[arg(
        long,
        short = 'H',
        value_name = "NAME: VALUE|@FILE",
        conflicts_with = "server"
    )]
    header: Vec<String>,
    /// Send a header whose value is in this environment variable
    #[arg(long, value_name = "NAME=VARIABLE", conflicts_with = "server")]
    header_env: Vec<String>,
    /// Another budget for one tool, or none
    #[arg(
        long,
        env = "TOOLSPOOL_TOOL_BUDGET",
        value_name = "TOOL=SIZE|off",
        value_delimiter = ','
    )]
    tool_budget: Vec<NamedBudget>,
    /// Be the process that ends the server's tree.
    #[arg(long, hide = true)]
    keeper: bool,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<ExitCode> {
    if args.keeper {
        return Ok(run_keeper(&args.server));
    }

    memory::retain_freed();
    tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .without_time()
        .log_internal_errors(false)
        .init();
    let client = Client {
        input: blocking_file(io::stdin())?,
        output: blocking_file(io::stdout())?,
    };

    let ending = if let Some(url) = &args.url {
        let endpoint = endpoint(url, &args)?;
        let settings = settings(&endpoint.name(), &args, context)?;
        wrapper::wrap_url(settings, client, endpoint)
    } else {
        let keeper = keeper_command(&args.server)?;
        // The server's arguments may hold secrets, so only its name is recorded.
        let name = Path::new(&args.server[0]).file_name().unwrap_or_default();
        let settings = settings(&name.to_string_lossy(), &args, context)?;
        wrapper::wrap_process(settings, client, keeper)
    };

    match ending.context("cannot start the relay")? {
        Ending::Exited(code) => Ok(code.into()),
        Ending::Signal(signal) => Ok(exit_code::from_signal(signal)),
        Ending::Lost(cause) => bail!(cause),
    }
}

/// A standard stream as an unbuffered file. A launcher that is written in Node may have left the
/// stream non-blocking, so this makes it blocking.
fn blocking_file(stream: impl AsFd) -> io::Result<fs::File> {
    rustix::io::ioctl_fionbio(&stream, false)?;
    Ok(stream.as_fd().try_clone_to_owned()?.into())
}

/// The command that starts this program again as the keeper: the parent of the server, which ends
/// the server's process tree.
fn keeper_command(server: &[OsString]) -> Result<Command> {
    let program = env::current_exe().context("cannot find this program, to start the server")?;
    let mut command = Command::new(program);
    command.args(["wrap", "--config", "/dev/null", "--keeper", "--"]);
    command.args(server);
    Ok(command)
}

/// Does the work of the process that [`keeper_command`] starts.
fn run_keeper(server: &[OsString]) -> ExitCode {
    let program = server.first().cloned().unwrap_or_default();
    let mut command = Command::new(program);
    command.args(server.iter().skip(1));
    match wrapper::keep(command) {
        Ok(code) => code.into(),
        Err(error) => {
            output::warn(&error);
            error.code().into()
        }
    }
}

fn settings(server_name: &str, args: &Args, context: &Context) -> Result<Settings> {
    let table = &context.settings.file.wrap;
    let from_flag = context.settings.options.budget;
    let from_table = table.budget.map(Into::into);
    let budget = from_flag.or(from_table).unwrap_or(context.budget());

    // The flags come last, so they replace the file's entries.
    let mut budgets = ToolBudgets::new();
    for (tool, budget) in &table.tool_budgets {
        budgets.insert(tool.clone(), tool_budget(budget.0));
    }
    for NamedBudget { tool, budget } in &args.tool_budget {
        budgets.insert(tool.clone(), tool_budget(budget.0));
    }

    let toolspool = context.open_for_tools()?;
    Ok(Settings {
        results: toolspool.results().with_budget(budget),
        budgets,
        file_tools: context.settings.file_tools(),
        origin: origin_here("wrap", server_name),
    })
}

fn tool_budget(budget: Option<Budget>) -> ToolBudget {
    match budget {
        Some(budget) => ToolBudget::Of(budget),
        None => ToolBudget::Off,
    }
}

/// The server at `url`, with the headers from the flags. No error quotes a header, because the user
/// may have put a secret in the wrong place.
fn endpoint(url: &str, args: &Args) -> Result<Endpoint> {
    let mut endpoint = Endpoint::new(url)?;
    for header in &args.header {
        match header.strip_prefix('@') {
            Some(path) => add_headers_from_file(&mut endpoint, path)?,
            None => endpoint.add_header(header)?,
        }
    }

    for pair in &args.header_env {
        let Some((name, variable)) = pair.split_once('=') else {
            bail!("write --header-env as NAME=VARIABLE");
        };
        let value = env::var(variable).unwrap_or_default();
        if value.trim().is_empty() {
            bail!("the variable that --header-env names for {name} is not set");
        }
        endpoint.add_header(&format!("{name}: {value}"))?;
    }
    Ok(endpoint)
}

/// Adds a header for each line of the file, apart from blank lines and `#` comments.
fn add_headers_from_file(endpoint: &mut Endpoint, path: &str) -> Result<()> {
    let text =
        fs::read_to_string(path).with_context(|| format!("cannot read the headers in {path}"))?;
    let without_byte_order_mark = text.trim_start_matches('\u{feff}');
    for (index, line) in without_byte_order_mark.lines().enumerate() {
        let line = line.trim();
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        endpoint
            .add_header(line)
            .with_context(|| format!("line {} of {path}", index + 1))?;
    }
    Ok(())
}
