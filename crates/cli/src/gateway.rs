//! `toolspool gateway`.

use std::net::{SocketAddr, ToSocketAddrs};
use std::process::ExitCode;
use std::str::FromStr;

use anyhow::Result;
use clap::builder::BoolishValueParser;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use tokio::signal::unix::{SignalKind, signal};
use toolspool_facade::settings::{BudgetSize, File, NamedBudget};
use toolspool_gateway::{Api, Gateway, Hold, Settings, Upstream, Upstreams};
use toolspool_guard::Policy;
use toolspool_view::Budget;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::context::Context;

use crate::{output, tenants};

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
    #[arg(long, env = "TOOLSPOOL_BATCH_BUDGET", value_name = "SIZE")]
    batch_budget: Option<BudgetSize>,
    /// Another budget for one tool, or none
    #[arg(long, value_name = "TOOL=SIZE|off")]
    tool_budget: Vec<NamedBudget>,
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

#[derive(Clone, Copy, clap::ValueEnum)]
enum Held {
    /// Until its first content, for at most 15 s
    First,
    /// All of it, for at most 120 s: for unattended agents
    Whole,
}

pub fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let file = &context.settings.file;
    let table = &file.gateway;
    let mut settings = args.options.settings(context)?;
    if let Some(Address(address)) = args.listen {
        settings.listen = address;
    } else if let Some(listen) = &table.listen {
        settings.listen = file.parse::<Address>(listen)?.0;
    }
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
    /// The gateway's settings, on the default address and with no token. These flags win over the
    /// settings file.
    pub fn settings(self, context: &Context) -> Result<Settings> {
        let file = &context.settings.file;
        let table = &file.gateway;
        let default = Settings::default();
        let hold = match (self.hold, &table.hold) {
            (Some(hold), _) => hold,
            (None, Some(in_file)) => file.parse(in_file)?,
            (None, None) => Held::First,
        };
        Ok(Settings {
            policy: self.apply_to(context.settings.policy()?),
            upstreams: upstreams(self.upstream, file)?,
            read_budget: context.budget().min(default.read_budget),
            opt_in: self.opt_in.unwrap_or_else(|| table.opt_in.clone()),
            hold: match hold {
                Held::First => Hold::FirstContent,
                Held::Whole => Hold::Whole,
            },
            hold_limit: table.hold_limit.map(Into::into),
            ledger_deadline: table
                .ledger_deadline
                .map_or(default.ledger_deadline, Into::into),
            shutdown_limit: table
                .shutdown_limit
                .map_or(default.shutdown_limit, Into::into),
            ..default
        })
    }

    fn apply_to(&self, mut policy: Policy) -> Policy {
        if let Some(BudgetSize(budget)) = self.batch_budget {
            policy.batch_budget = budget.bytes();
        }
        for NamedBudget { tool, budget } in &self.tool_budget {
            policy
                .tool_budgets
                .insert(tool.clone(), budget.0.map(Budget::bytes));
        }
        if let Some(readback) = self.readback {
            policy.readback = readback;
        }
        if self.no_guard {
            policy.withhold = false;
        }
        policy
    }
}

fn upstreams(from_flag: Option<Upstream>, file: &File) -> Result<Upstreams> {
    let table = &file.gateway;
    let mut upstreams = Upstreams {
        all: from_flag,
        ..Upstreams::default()
    };
    if let Some(in_file) = &table.upstream {
        let in_file = file.parse(in_file)?;
        upstreams.all.get_or_insert(in_file);
    }
    for (name, url) in &table.upstreams {
        let Some(api) = Api::ALL.into_iter().find(|api| api.name() == name) else {
            let known = Api::ALL.map(Api::name).join(", ");
            let cause = format!("unknown API {name:?}: those are {known}");
            return Err(file.error_at(url, cause).into());
        };
        upstreams.by_api.insert(api, file.parse(url)?);
    }
    Ok(upstreams)
}

impl FromStr for Held {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        clap::ValueEnum::from_str(text, false)
            .map_err(|_| format!("{text:?} is not a way to hold a stream: write first or whole"))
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
