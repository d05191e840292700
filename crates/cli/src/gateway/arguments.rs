//! The arguments of `toolspool gateway`, some of which `toolspool launch` takes too.

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::str::FromStr;

use clap::builder::BoolishValueParser;
use toolspool_facade::settings::{BudgetSize, NamedBudget};
use toolspool_gateway::{Hold, Upstream};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  toolspool gateway
  ANTHROPIC_BASE_URL=http://127.0.0.1:8787 python agent.py
  OPENAI_BASE_URL=http://127.0.0.1:8787/v1 python agent.py

  toolspool gateway --upstream https://llm.example.com --hold whole

For a coding agent, use `toolspool launch`, which keeps an organisation's managed settings.")]
pub(crate) struct Args {
    /// The address, or a port on loopback; 0 takes a free one [default: 127.0.0.1:8787]
    #[arg(long, env = "TOOLSPOOL_LISTEN", value_name = "ADDR")]
    pub listen: Option<Address>,
    /// What clients must send in the header x-toolspool-token. Needed for any address but loopback
    #[arg(long, env = "TOOLSPOOL_TOKEN", hide_env_values = true)]
    pub token: Option<String>,
    /// Tokens that each lead to one tenant's part of a shared store. A name may have several
    #[arg(
        long,
        env = "TOOLSPOOL_TENANTS",
        hide_env_values = true,
        value_name = "NAME=TOKEN",
        value_delimiter = ','
    )]
    pub tenants: Vec<String>,
    #[command(flatten)]
    pub options: Options,
}

// The flags that `gateway` and `launch` have in common.
#[derive(clap::Args)]
pub(crate) struct Options {
    /// Send everything here, in place of each API's vendor
    #[arg(long, env = "TOOLSPOOL_UPSTREAM", value_name = "URL")]
    pub upstream: Option<Upstream>,
    /// The most text in one batch of results [default: 192KiB]
    #[arg(long, env = "TOOLSPOOL_BATCH_BUDGET", value_name = "SIZE")]
    pub batch_budget: Option<BudgetSize>,
    /// Another budget for one tool, or none
    #[arg(long, value_name = "TOOL=SIZE|off")]
    pub tool_budget: Vec<NamedBudget>,
    /// How much of a stream to hold back while a batch is pending [default: first]
    #[arg(long, env = "TOOLSPOOL_HOLD", value_enum)]
    pub hold: Option<HoldMode>,
    /// Only bound results, and pass every refusal on
    #[arg(long, env = "TOOLSPOOL_NO_GUARD", value_parser = BoolishValueParser::new())]
    pub no_guard: bool,
    /// Whether an agent may read a withheld original [default: true]
    #[arg(long, env = "TOOLSPOOL_READBACK", value_name = "BOOL", value_parser = BoolishValueParser::new())]
    pub readback: Option<bool>,
    /// Also withhold for these signals: model_refusal, bio_policy, cyber_policy, guardrail_intervened
    #[arg(
        long,
        env = "TOOLSPOOL_OPT_IN",
        value_name = "SIGNAL",
        value_delimiter = ','
    )]
    pub opt_in: Option<Vec<String>>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum HoldMode {
    /// Until its first content, for at most 15 s
    First,
    /// All of it, for at most 120 s: for unattended agents
    Whole,
}

/// The settings file is parsed with this. The flag is parsed by `ValueEnum`.
impl FromStr for HoldMode {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let ignore_case = false;
        clap::ValueEnum::from_str(text, ignore_case)
            .map_err(|_| format!("unknown variant `{text}`, expected `first` or `whole`"))
    }
}

impl From<HoldMode> for Hold {
    fn from(mode: HoldMode) -> Self {
        match mode {
            HoldMode::First => Self::FirstContent,
            HoldMode::Whole => Self::Whole,
        }
    }
}

/// An address to listen on: `HOST:PORT`, or only a port on loopback.
#[derive(Clone, Copy)]
pub(crate) struct Address(pub SocketAddr);

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Ok(port) = text.trim_start_matches(':').parse::<u16>() {
            return Ok(Self((Ipv4Addr::LOCALHOST, port).into()));
        }
        // If the host has several addresses, an IPv4 one is preferred.
        if let Ok(addresses) = text.to_socket_addrs()
            && let Some(address) = addresses.min_by_key(SocketAddr::is_ipv6)
        {
            return Ok(Self(address));
        }
        Err(format!(
            "{text:?} is not an address: write it as 127.0.0.1:8787"
        ))
    }
}
