//! Sets up gateways, builds the conversations that checks send through them, and reads what reached the provider.

use reqwest::{RequestBuilder, Response};
use toolspool_testkit::Sandbox;
use toolspool_testkit::provider::{Api, Conversation, Provider};

/// The arguments that start a gateway on a free port. The upstream's URL must follow them.
pub const GATEWAY_ARGUMENTS: [&str; 4] = ["gateway", "--listen", "127.0.0.1:0", "--upstream"];

/// Returns a call id that the gateway takes for a random one, and therefore recognises in any conversation.
pub fn call_id(number: u64) -> String {
    format!("call_{number:020}")
}

/// Returns a conversation that ends with one tool result. Each `number` gives a different conversation and call id.
pub fn one_result(api: Api, streamed: bool, number: u64, text: &str) -> Conversation {
    let opening = format!("task {number}");
    Conversation::new(api, streamed, &opening).round(&[(&call_id(number), text)])
}

/// Returns the tool results in the provider's latest request, and clears its list of requests.
#[track_caller]
pub fn last_sent(provider: &Provider) -> Vec<String> {
    let request = provider.take().pop().expect("a request");
    request
        .results
        .into_iter()
        .map(|result| result.text)
        .collect()
}

/// Writes the user's settings file, with `settings` as its `[gateway]` section.
pub fn write_gateway_settings(sandbox: &Sandbox, settings: &str) {
    let file = format!("[gateway]\n{settings}");
    sandbox.write(".config/toolspool/config.toml", file);
}

/// Sends a request, and returns when the response's headers have arrived. The body stays unread.
pub async fn receive_headers(request: RequestBuilder) -> Response {
    request.send().await.unwrap()
}
