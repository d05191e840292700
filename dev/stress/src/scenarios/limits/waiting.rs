//! Helpers that the checks of brief waits and of long waits share.

use std::net::TcpListener;
use std::time::Duration;

use reqwest::RequestBuilder;
use toolspool_testkit::ToolResult;
use toolspool_testkit::provider::{Api, Gate, Gateway, Outcome, Provider, Reply};

use crate::turns::one_result;

/// On a busy machine, a wait may end this much later than its timeout.
pub const SLACK: Duration = Duration::from_secs(5);

/// Builds an ordinary request for a streamed answer.
pub fn streamed_turn(gateway: &Gateway) -> RequestBuilder {
    gateway.client.turn(&one_result(Api::Chat, true, 0, "text"))
}

/// Makes the provider's next response go silent after its content. The response waits at the returned gate.
pub fn stall_after_content(provider: &Provider) -> Gate {
    let events = Outcome::clean().events(Api::Chat);
    let start = events.before_content + &events.content;
    let gate = Gate::default();
    provider.next(Reply::stream().then(start).wait(&gate));
    gate
}

/// A loopback server that never answers. The kernel still completes its TCP connections.
pub struct SilentServer {
    pub url: String,
    pub listener: TcpListener,
}

impl SilentServer {
    pub fn start(scheme: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("{scheme}://{}", listener.local_addr().unwrap());
        Self { url, listener }
    }
}

/// Returns the process id that a command printed as its only output.
pub fn printed_pid(result: &ToolResult) -> u32 {
    result.body().trim().parse().unwrap()
}
