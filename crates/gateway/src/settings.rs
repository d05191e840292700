//! What a gateway is started with.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use toolspool_guard::Policy;
use toolspool_view::Budget;

use crate::Upstreams;

const PORT: u16 = 8787;

/// Claude Code shows a stall after about 20 s of silence.
const FIRST_CONTENT_HOLD: Duration = Duration::from_secs(15);

/// The known clients wait at least 150 s for headers.
const WHOLE_HOLD: Duration = Duration::from_secs(120);

/// A write takes a millisecond, so a ledger that is silent this long is stuck.
const LEDGER_DEADLINE: Duration = Duration::from_secs(8);

/// What service managers commonly allow between TERM and KILL.
const SHUTDOWN_LIMIT: Duration = Duration::from_secs(30);

/// Four times what providers take, since shrinking requests is the gateway's job.
pub const MAX_BODY_BYTES: usize = 128 << 20;

#[derive(Clone)]
pub struct Settings {
    pub listen: SocketAddr,
    /// What clients must send as [`crate::TOKEN_HEADER`]. Only a gateway on loopback may have none.
    pub token: Option<String>,
    pub upstreams: Upstreams,
    pub policy: Policy,
    /// The most text in one answer of `read_result` at [`crate::MCP_PATH`].
    pub read_budget: Budget,
    /// Some of [`toolspool_dialects::OPT_IN_SIGNALS`].
    pub opt_in: Vec<String>,
    pub hold: Hold,
    /// Counted from the provider's headers. In place of [`Hold::limit`].
    pub hold_limit: Option<Duration>,
    pub ledger_deadline: Duration,
    pub shutdown_limit: Duration,
}

/// How much of a stream is held back while a batch is pending, so that a refusal can be retried unseen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Hold {
    #[default]
    FirstContent,
    Whole,
}

impl Hold {
    pub fn limit(self) -> Duration {
        match self {
            Self::FirstContent => FIRST_CONTENT_HOLD,
            Self::Whole => WHOLE_HOLD,
        }
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, PORT).into(),
            token: None,
            upstreams: Upstreams::default(),
            policy: Policy::default(),
            read_budget: Budget::default(),
            opt_in: Vec::new(),
            hold: Hold::default(),
            hold_limit: None,
            ledger_deadline: LEDGER_DEADLINE,
            shutdown_limit: SHUTDOWN_LIMIT,
        }
    }
}
