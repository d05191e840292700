//! What a gateway is started with.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use toolspool_guard::Policy;
use toolspool_http::ExtraRoots;
use toolspool_view::Budget;

use crate::Upstreams;

const DEFAULT_PORT: u16 = 8787;

/// Claude Code shows a stall after about 20 s of silence, so the hold ends before that.
const FIRST_CONTENT_HOLD_TIMEOUT: Duration = Duration::from_secs(15);

/// The known clients wait at least 150 s for headers, so the hold ends before that.
const WHOLE_HOLD_TIMEOUT: Duration = Duration::from_secs(120);

/// A write takes about a millisecond, so a ledger that has not answered after this time is stuck.
const LEDGER_TIMEOUT: Duration = Duration::from_secs(8);

/// Service managers commonly allow this much time between TERM and KILL.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(30);

/// The maximum size of a conversation's body, both as sent and decompressed. It is four times what
/// providers accept, because the gateway's job is to shrink requests.
pub const MAX_BODY_BYTES: usize = 128 << 20;

/// The path at which agents on other machines find `read_result`.
pub const MCP_PATH: &str = "/mcp";

/// The settings of a [`Gateway`](crate::Gateway).
#[derive(Clone)]
pub struct Settings {
    /// The address to listen on. Port 0 takes a free port.
    pub listen: SocketAddr,
    /// The secret that clients must send in [`TOKEN_HEADER`](crate::TOKEN_HEADER). Only a gateway
    /// on loopback may have none.
    pub token: Option<String>,
    /// Where requests are forwarded to.
    pub upstreams: Upstreams,
    /// The certificate authorities that an upstream may use, besides the system's.
    pub extra_roots: ExtraRoots,
    /// How the guard bounds and withholds results.
    pub policy: Policy,
    /// The budget for one answer of `read_result` at [`MCP_PATH`].
    pub read_budget: Budget,
    /// The signals from [`OPT_IN_SIGNALS`](crate::OPT_IN_SIGNALS) that should also withhold a
    /// batch.
    pub opt_in: Vec<String>,
    /// How much of a stream is held back.
    pub hold: Hold,
    /// The timeout of a hold, counted from the provider's headers. With `None`, each kind of
    /// [`Hold`] has its own default.
    pub hold_limit: Option<Duration>,
    /// How long a request waits for the store before it fails with status 503. A large request gets
    /// some more time.
    pub ledger_deadline: Duration,
    /// How long running responses may go on after the gateway was told to stop.
    pub shutdown_limit: Duration,
}

/// How much of a stream is held back while a batch is pending. If a refusal comes during the hold,
/// the gateway can retry without the client seeing it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Hold {
    /// The stream is held until the model's first content, by default for at most 15 s.
    #[default]
    FirstContent,
    /// The stream is held until its verdict, by default for at most 120 s.
    Whole,
}

impl Settings {
    pub(crate) fn hold_timeout(&self) -> Duration {
        let default = match self.hold {
            Hold::FirstContent => FIRST_CONTENT_HOLD_TIMEOUT,
            Hold::Whole => WHOLE_HOLD_TIMEOUT,
        };
        self.hold_limit.unwrap_or(default)
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, DEFAULT_PORT).into(),
            token: None,
            upstreams: Upstreams::default(),
            extra_roots: ExtraRoots::default(),
            policy: Policy::default(),
            read_budget: Budget::default(),
            opt_in: Vec::new(),
            hold: Hold::default(),
            hold_limit: None,
            ledger_deadline: LEDGER_TIMEOUT,
            shutdown_limit: SHUTDOWN_TIMEOUT,
        }
    }
}
