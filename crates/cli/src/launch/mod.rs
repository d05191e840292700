//! `toolspool launch`: a client with a gateway in front, for as long as it runs.
//!
//! A key must reach only the host that it would have reached anyway. So each client's module works out where that
//! client would send its requests, and refuses when it cannot tell.

mod arguments;
mod claude;
mod codex;
mod gateways;
mod opencode;
mod variables;

use std::env;
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::process::{Command, ExitCode, ExitStatus};

use anyhow::{Context as _, Result};
use arguments::Arguments;
use gateways::Gateways;
use rustix::process::{Pid, Signal, getpgrp, kill_process};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;
use tempfile::NamedTempFile;

use crate::context::Context;
use crate::{gateway, output};

/// What the attached MCP server is called in the client.
const SERVER_NAME: &str = "toolspool";

const PROXIES: [&str; 6] = [
    "https_proxy",
    "HTTPS_PROXY",
    "http_proxy",
    "HTTP_PROXY",
    "all_proxy",
    "ALL_PROXY",
];

/// Start an agent with a gateway in front of its model, and read_result among its tools
///
/// It knows claude, codex and opencode. Any other program is pointed at the gateway through ANTHROPIC_BASE_URL,
/// OPENAI_BASE_URL and GOOGLE_GEMINI_BASE_URL. No settings file is edited, and no tool is approved.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  toolspool launch -- claude
  toolspool launch --commands -- codex
  toolspool launch --upstream https://llm.example.com -- python agent.py")]
pub struct Args {
    /// Attach run_command and its tools too. They run outside the client's sandbox and deny rules
    #[arg(long)]
    commands: bool,
    // Before `gateway`, which takes the value away.
    #[command(flatten)]
    gateway: gateway::Options,
    /// The client and its arguments
    #[arg(trailing_var_arg = true, required = true)]
    client: Vec<OsString>,
}

/// A client's command line and environment, as its module leaves them.
struct Launch {
    program: OsString,
    arguments: Arguments,
    variables: Vec<(&'static str, String)>,
    gateways: Gateways,
    /// The command of the MCP server.
    server: Vec<String>,
    /// Whether that takes the place of a server of the same name that the user has set up.
    replaces_server: bool,
    /// Settings made for this run, removed when it ends.
    scratch: Option<NamedTempFile>,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let mut words = args.client.into_iter();
    let mut server = crate::invocation::invocation("mcp", &context.settings)?;
    server.extend([
        "--tools".into(),
        if args.commands { "all" } else { "read" }.into(),
    ]);
    let mut launch = Launch {
        program: words.next().context("name a client")?,
        arguments: Arguments(words.collect()),
        variables: Vec::new(),
        gateways: Gateways::new(args.gateway, context)?,
        server,
        replaces_server: args.commands,
        scratch: None,
    };
    let name = Path::new(&launch.program)
        .file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned();
    let prepared = match name.as_str() {
        "claude" => claude::prepare(&mut launch),
        "codex" => codex::prepare(&mut launch),
        "opencode" => opencode::prepare(&mut launch),
        _ if args.commands => Err(anyhow::anyhow!(
            "--commands works only for claude, codex and opencode: add `toolspool mcp` to its MCP servers"
        )),
        _ => variables::prepare(&mut launch),
    };
    let ended = prepared.and_then(|()| run_client(&launch));
    launch.gateways.finish();
    match ended {
        Ok(status) => Ok(toolspool_wrapper::exit_code(status).into()),
        Err(error) if error.is::<NoProgram>() => {
            output::warn(format_args!("{name}: command not found"));
            Ok(ExitCode::from(127))
        }
        Err(error) => Err(error.context(format!("{name} was not started"))),
    }
}

#[derive(Debug, thiserror::Error)]
#[error("command not found")]
struct NoProgram;

fn spawn_error(error: io::Error) -> anyhow::Error {
    if error.kind() == ErrorKind::NotFound {
        NoProgram.into()
    } else {
        error.into()
    }
}

fn run_client(launch: &Launch) -> Result<ExitStatus> {
    let mut command = Command::new(&launch.program);
    command
        .args(&launch.arguments.0)
        .envs(launch.variables.iter().cloned())
        .envs(past_proxies(variable));
    toolspool_exec::platform::end_with_caller(&mut command);
    let caught = [SIGINT, SIGQUIT, SIGTERM, SIGHUP]
        .into_iter()
        .filter(|&signal| !toolspool_exec::platform::is_ignored(signal));
    let mut signals = Signals::new(caught.chain([SIGCHLD]))?;
    let mut client = command.spawn().map_err(spawn_error)?;
    loop {
        if let Some(status) = client.try_wait()? {
            return Ok(status);
        }
        for signal in signals.wait().filter(|&signal| signal != SIGCHLD) {
            // A key at the terminal has reached the client already, and twice would mean "quit" to it.
            let typed = matches!(signal, SIGINT | SIGQUIT) && is_in_foreground();
            if let Some(signal) = Signal::from_named_raw(signal).filter(|_| !typed) {
                let _ = kill_process(Pid::from_child(&client), signal);
            }
        }
    }
}

fn is_in_foreground() -> bool {
    std::fs::File::open("/dev/tty")
        .is_ok_and(|terminal| rustix::termios::tcgetpgrp(terminal) == Ok(getpgrp()))
}

/// A proxy cannot reach this machine's loopback, and must not be handed the key in plain HTTP.
fn past_proxies(variable: impl Fn(&str) -> Option<String>) -> Vec<(&'static str, String)> {
    if PROXIES.into_iter().all(|name| variable(name).is_none()) {
        return Vec::new();
    }
    let extend = |name, other| match variable(name).or(variable(other)) {
        Some(hosts)
            if hosts
                .split(',')
                .any(|host| matches!(host.trim(), "*" | "127.0.0.1")) =>
        {
            (name, hosts)
        }
        hosts => (
            name,
            hosts.map_or_else(String::new, |hosts| hosts + ",") + "127.0.0.1",
        ),
    };
    vec![
        extend("NO_PROXY", "no_proxy"),
        extend("no_proxy", "NO_PROXY"),
    ]
}

/// Clients take an empty variable for an absent one.
fn variable(name: &str) -> Option<String> {
    env::var_os(name)
        .map(|value| value.to_string_lossy().into_owned())
        .filter(|value| !value.is_empty())
}

/// A client's settings file, parsed, or nothing if there is none.
fn read_settings<T, E>(path: &Path, parse: impl FnOnce(&str) -> Result<T, E>) -> Result<Option<T>>
where
    E: Into<anyhow::Error>,
{
    let text = match std::fs::read_to_string(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        text => text.map_err(anyhow::Error::from),
    };
    let parsed = text.and_then(|text| {
        let text = text.trim_start_matches('\u{feff}').trim();
        (!text.is_empty())
            .then(|| parse(text))
            .transpose()
            .map_err(Into::into)
    });
    parsed.with_context(|| format!("cannot read {}", path.display()))
}
