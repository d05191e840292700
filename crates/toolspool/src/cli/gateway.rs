//! `toolspool gateway`.

use std::collections::BTreeMap;
use std::net::{SocketAddr, ToSocketAddrs};
use std::process::ExitCode;
use std::str::FromStr;

use anyhow::Result;
use clap::builder::BoolishValueParser;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::Deserialize;
use tokio::signal::unix::{SignalKind, signal};
use toolspool::gateway::{Api, Gateway, Hold, Settings, Upstream, Upstreams};
use toolspool::guard::Policy;
use toolspool::view::Budget;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::context::Context;
use super::units::{self, Parsed, Span, ToolBudget};
use super::{output, tenants};

/// Stand between an agent and its model: bound tool results, and withhold those that draw a refusal
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  toolspool gateway
  ANTHROPIC_BASE_URL=http://127.0.0.1:8787 claude
  OPENAI_BASE_URL=http://127.0.0.1:8787/v1 python agent.py

  toolspool gateway --upstream https://llm.example.com --hold whole")]
pub struct Args {
    /// The address, or a port on loopback; 0 takes a free one [default: 127.0.0.1:8787]
    #[arg(long, env = "TOOLSPOOL_LISTEN", value_name = "ADDR")]
    listen: Option<Address>,
    /// What clients must send in the header x-toolspool-token. Needed for any address but loopback
    #[arg(long, env = "TOOLSPOOL_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// Tokens that each lead to one tenant's part of a shared store. A name may have several
    #[arg(
        long,
        env = "TOOLSPOOL_TENANTS",
        hide_env_values = true,
        value_name = "NAME=TOKEN",
        value_delimiter = ','
    )]
    tenants: Vec<String>,
    #[command(flatten)]
    options: Options,
}

/// What any gateway takes, wherever it listens.
#[derive(Default, clap::Args)]
pub struct Options {
    /// Send everything here, in place of each API's vendor
    #[arg(long, env = "TOOLSPOOL_UPSTREAM", value_name = "URL")]
    pub upstream: Option<Upstream>,
    /// The most text in one batch of results [default: 192KiB]
    #[arg(long, env = "TOOLSPOOL_BATCH_BUDGET", value_name = "SIZE", value_parser = units::budget)]
    batch_budget: Option<Budget>,
    /// Another budget for one tool, or none
    #[arg(long, value_name = "TOOL=SIZE|off", value_parser = units::tool_budget)]
    tool_budget: Vec<(String, ToolBudget)>,
    /// How much of a stream to hold back while a batch is pending [default: first]
    #[arg(long, env = "TOOLSPOOL_HOLD", value_enum)]
    hold: Option<Held>,
    /// Only bound results, and pass every refusal on
    #[arg(long, env = "TOOLSPOOL_NO_GUARD", value_parser = BoolishValueParser::new())]
    no_guard: bool,
    /// Whether an agent may read a withheld original [default: true]
    #[arg(long, env = "TOOLSPOOL_READBACK", value_name = "BOOL", value_parser = BoolishValueParser::new())]
    readback: Option<bool>,
    /// Also withhold for these signals: model_refusal, bio_policy, cyber_policy
    #[arg(
        long,
        env = "TOOLSPOOL_OPT_IN",
        value_name = "SIGNAL",
        value_delimiter = ','
    )]
    opt_in: Option<Vec<String>>,
}

/// The `[gateway]` table of the settings file.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Table {
    listen: Option<Parsed<Address>>,
    token: Option<String>,
    /// Read by hand, since an error of the library would quote a token.
    tenants: Option<toml::Value>,
    upstream: Option<Parsed<Upstream>>,
    upstreams: BTreeMap<Parsed<ApiName>, Parsed<Upstream>>,
    #[serde(deserialize_with = "units::optional_budget")]
    budget: Option<Budget>,
    #[serde(deserialize_with = "units::optional_budget")]
    batch_budget: Option<Budget>,
    #[serde(deserialize_with = "units::optional_budget")]
    file_budget: Option<Budget>,
    tool_budgets: BTreeMap<String, Parsed<ToolBudget>>,
    file_tools: Option<Vec<String>>,
    keep_when_withheld: BTreeMap<String, Vec<String>>,
    guard: Option<bool>,
    readback: Option<bool>,
    opt_in: Vec<String>,
    hold: Option<Held>,
    hold_limit: Option<Span>,
    ledger_deadline: Option<Span>,
    shutdown_limit: Option<Span>,
}

#[derive(Clone, Copy, clap::ValueEnum, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Held {
    /// Until its first content, for at most 15 s
    First,
    /// All of it, for at most 120 s: for unattended agents
    Whole,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let (table, mut settings) = (&context.file.gateway, args.options.settings(context));
    settings.listen = args
        .listen
        .or(table.listen.map(|listen| listen.0))
        .map_or(settings.listen, |address| address.0);
    let token = args.token.or_else(|| table.token.clone());
    let tenancies = tenants::tenancies(token, &args.tenants, table.tenants.as_ref(), context)?;
    // Each stream takes two descriptors, and the usual soft limit is 1,024.
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(
        Resource::Nofile,
        Rlimit {
            current: limit.maximum,
            ..limit
        },
    );
    keep_freed_memory();
    // Libraries log what clients and servers sent them, which may hold credentials.
    let only_ours = Targets::new().with_target("toolspool", Level::INFO);
    let log = tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    log.finish().with(only_ours).init();

    let runtime = tokio::runtime::Runtime::new()?;
    let served = runtime.block_on(async {
        let (mut terminate, mut interrupt) = (
            signal(SignalKind::terminate())?,
            signal(SignalKind::interrupt())?,
        );
        let gateway = Gateway::bind_tenants(settings, tenancies)?;
        let url = format!("http://{}", gateway.address());
        output::warn(format_args!("listening on {url}"));
        context.print(&serde_json::json!({"url": url}), "")?;
        let stop = async move {
            tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
            output::warn(
                "stopping when running responses have ended; a second signal stops at once",
            );
            tokio::spawn(async move {
                tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
                std::process::exit(1)
            });
        };
        gateway.serve(stop).await;
        Ok(ExitCode::SUCCESS)
    });
    runtime.shutdown_background();
    served
}

/// glibc gives a request's buffers back to the kernel, and the next request faults them in again: a tenth of its time.
fn keep_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        use std::ffi::c_int;
        unsafe extern "C" {
            safe fn mallopt(parameter: c_int, value: c_int) -> c_int;
        }
        const M_TRIM_THRESHOLD: c_int = -1;
        const M_MMAP_THRESHOLD: c_int = -3;
        /// Above what a usual request needs at once.
        const KEPT_BYTES: c_int = 4 << 20;
        mallopt(M_TRIM_THRESHOLD, KEPT_BYTES);
        mallopt(M_MMAP_THRESHOLD, KEPT_BYTES);
    }
}

impl Options {
    /// With the settings file's values behind these, on the default address and with no token.
    pub fn settings(self, context: &Context) -> Settings {
        let (table, usual) = (&context.file.gateway, Settings::default());
        let bytes = |budget: Option<Budget>, usual| budget.map_or(usual, Budget::bytes);
        let from_file = table
            .tool_budgets
            .iter()
            .map(|(tool, budget)| (tool.clone(), budget.0));
        let policy = Policy {
            budget: bytes(
                context
                    .flags
                    .budget
                    .or(table.budget)
                    .or(context.file.budget),
                usual.policy.budget,
            ),
            batch_budget: bytes(
                self.batch_budget.or(table.batch_budget),
                usual.policy.batch_budget,
            ),
            tool_budgets: from_file
                .chain(self.tool_budget)
                .map(|(tool, budget)| (tool, budget.0.map(Budget::bytes)))
                .collect(),
            file_tools: table.file_tools.clone().unwrap_or(usual.policy.file_tools),
            file_budget: bytes(table.file_budget, usual.policy.file_budget),
            keep_when_withheld: table.keep_when_withheld.clone(),
            readback: self
                .readback
                .or(table.readback)
                .unwrap_or(usual.policy.readback),
            withhold: !self.no_guard && table.guard.unwrap_or(usual.policy.withhold),
        };
        Settings {
            upstreams: Upstreams {
                all: self.upstream.or_else(|| Some(table.upstream.clone()?.0)),
                by_api: table
                    .upstreams
                    .iter()
                    .map(|(api, upstream)| (api.0.0, upstream.0.clone()))
                    .collect(),
            },
            policy,
            read_budget: context.budget().min(usual.read_budget),
            opt_in: self.opt_in.unwrap_or_else(|| table.opt_in.clone()),
            hold: match self.hold.or(table.hold) {
                Some(Held::Whole) => Hold::Whole,
                Some(Held::First) | None => Hold::FirstContent,
            },
            hold_limit: table.hold_limit.map(|span| span.0),
            ledger_deadline: table
                .ledger_deadline
                .map_or(usual.ledger_deadline, |span| span.0),
            shutdown_limit: table
                .shutdown_limit
                .map_or(usual.shutdown_limit, |span| span.0),
            ..usual
        }
    }
}

#[derive(Clone, Copy)]
struct Address(SocketAddr);

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let port = text.trim_start_matches(':').parse::<u16>();
        let addresses = port.map_or_else(
            |_| text.to_socket_addrs(),
            |port| ("127.0.0.1", port).to_socket_addrs(),
        );
        let address = addresses
            .into_iter()
            .flatten()
            .min_by_key(SocketAddr::is_ipv6);
        address
            .map(Self)
            .ok_or_else(|| format!("{text:?} is not an address: write it as 127.0.0.1:8787"))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct ApiName(Api);

impl FromStr for ApiName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let api = Api::ALL.into_iter().find(|api| api.name() == text);
        api.map(Self).ok_or_else(|| {
            format!(
                "unknown API {text:?}: those are {}",
                Api::ALL.map(Api::name).join(", ")
            )
        })
    }
}
