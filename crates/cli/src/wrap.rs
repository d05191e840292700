//! `toolspool wrap`.

use std::ffi::OsString;
use std::os::fd::AsFd;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::{env, fs, io};

use anyhow::{Context as _, Result, anyhow, bail};

use toolspool_facade::origin_here;
use toolspool_facade::settings::NamedBudget;

use toolspool_wrapper::{self as wrapper, Client, Ending, Endpoint, Settings, ToolBudget};

use crate::context::Context;
use crate::output;

/// Give a client another MCP server, with bounded results
///
/// A tool result over the budget is stored and becomes a view, and read_result is added to read it back. Everything
/// else is relayed as it is. The client talks to this command on standard input and output.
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
pub struct Args {
    /// The server's program and arguments
    #[arg(trailing_var_arg = true)]
    server: Vec<OsString>,
    /// A server that speaks streamable HTTP
    #[arg(long)]
    url: Option<String>,
    /// Send this header, or those in a file, one a line. Others can see a command line: keep secrets off it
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

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    if args.keeper {
        return Ok(keep(&args.server));
    }
    tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .without_time()
        .log_internal_errors(false)
        .init();
    let client = Client {
        input: own(io::stdin())?,
        output: own(io::stdout())?,
    };
    let ending = if let Some(url) = &args.url {
        let endpoint = args.endpoint(url)?;
        wrapper::wrap_url(args.settings(endpoint.name(), context)?, client, endpoint)
    } else {
        let mut keeper = Command::new(
            env::current_exe().context("cannot find this program, to start the server")?,
        );
        keeper
            .args(["wrap", "--config", "/dev/null", "--keeper", "--"])
            .args(&args.server);
        // The server's arguments may hold secrets, so only its name is recorded.
        let name = Path::new(&args.server[0])
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        wrapper::wrap_process(args.settings(name, context)?, client, keeper)
    };
    match ending.context("cannot start the relay")? {
        Ending::Exited(code) => Ok(code.into()),
        Ending::Signal(signal) => Ok((128 + signal as u8).into()),
        Ending::Lost(cause) => bail!(cause),
    }
}

/// The stream with no buffer, and blocking even if a launcher written in Node has left it otherwise.
fn own(stream: impl AsFd) -> io::Result<fs::File> {
    rustix::io::ioctl_fionbio(&stream, false)?;
    Ok(stream.as_fd().try_clone_to_owned()?.into())
}

fn keep(server: &[OsString]) -> ExitCode {
    let mut command = Command::new(server.first().cloned().unwrap_or_default());
    command.args(server.iter().skip(1));
    let code = wrapper::keep(command).inspect_err(|error| output::warn(error));
    code.unwrap_or_else(|error| error.code()).into()
}

impl Args {
    fn settings(&self, server: String, context: &Context) -> Result<Settings> {
        let table = &context.settings.file.wrap;
        let from_table = table.budget.map(Into::into);
        let budget = context
            .settings
            .options
            .budget
            .or(from_table)
            .unwrap_or(context.budget());

        let in_file = table.tool_budgets.iter();
        let in_flags = self
            .tool_budget
            .iter()
            .map(|named| (&named.tool, &named.budget));
        let budgets = in_file
            .chain(in_flags)
            .map(|(tool, budget)| {
                (
                    tool.clone(),
                    budget.0.map_or(ToolBudget::Off, ToolBudget::Of),
                )
            })
            .collect();
        Ok(Settings {
            results: context.open_for_tools()?.results().with_budget(budget),
            budgets,
            origin: origin_here("wrap", &server),
        })
    }

    /// No message quotes what was given, since a secret may have been put in the wrong place.
    fn endpoint(&self, url: &str) -> Result<Endpoint> {
        let mut endpoint = Endpoint::new(url)?;
        for header in &self.header {
            let Some(path) = header.strip_prefix('@') else {
                endpoint.add_header(header)?;
                continue;
            };
            let text = fs::read_to_string(path)
                .with_context(|| format!("cannot read the headers in {path}"))?;
            let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim));
            for (number, line) in
                lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
            {
                endpoint
                    .add_header(line)
                    .with_context(|| format!("line {number} of {path}"))?;
            }
        }
        for pair in &self.header_env {
            let (name, variable) = pair
                .split_once('=')
                .context("write --header-env as NAME=VARIABLE")?;
            let value = env::var(variable)
                .ok()
                .filter(|value| !value.trim().is_empty());
            let value = value.ok_or_else(|| {
                anyhow!("the variable that --header-env names for {name} is not set")
            })?;
            endpoint.add_header(&format!("{name}: {value}"))?;
        }
        Ok(endpoint)
    }
}
