//! The phases of a request that may hold a conversation.
//!
//! The gateway reads the body, prepares it with the guard, and sends it. It holds the response back
//! for a while. If the verdict comes during the hold, the gateway settles it, which means that it
//! reports the verdict to the guard. It then either retries, or relays the response.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{BodyDataStream, HttpBody};
use axum::http::request::Parts;
use axum::response::Response;
use bytes::Bytes;
use futures_util::StreamExt;
use toolspool_dialects::{Endpoint, Watch};

use crate::conversation::Conversation;
use crate::fault::Fault;
use crate::headers::{add_withheld_header, remove_body_headers};
use crate::relay::Relay;
use crate::settle::{Outcome, settle};
use crate::tenant::Tenant;
use crate::watched::WatchedResponse;
use crate::{Hold, MAX_BODY_BYTES, Upstream, upstream};

/// One request to an endpoint that takes conversations.
pub(crate) struct Exchange {
    pub tenant: Arc<Tenant>,
    pub endpoint: Endpoint,
    pub upstream: Upstream,
    pub request: Parts,
    /// Whether the client can open the store's files.
    pub is_local_client: bool,
}

/// What follows from one response of the provider.
enum Next {
    /// The client gets this response.
    Answer(Response),
    /// The response was a refusal. The conversation, whose plan has new stubs, is sent again.
    Retry(Conversation),
}

impl Exchange {
    /// Answers the request. If the client hangs up, this future is dropped, which also cancels the
    /// request to the provider.
    pub async fn run(mut self, body: &mut BodyDataStream) -> Result<Response, Fault> {
        let body = read_body(body).await?;
        let api = self.endpoint.api;
        let metrics = &self.tenant.shared.metrics;
        metrics.requests.add(api.name(), 1);
        metrics.bytes_in.add(api.name(), body.len() as u64);

        let Some(mut conversation) = self.prepare(body.clone()).await? else {
            let response = self.send(body).await?;
            return Ok(upstream::pass_on(response));
        };

        // The guard grants one retry for a batch, so this loop runs at most twice.
        loop {
            let outgoing = match conversation.edited_body.take() {
                Some(edited_body) => {
                    remove_body_headers(&mut self.request.headers);
                    edited_body
                }
                None => body.clone(),
            };
            let response = self.send(outgoing).await?;
            conversation = match self.receive(response, conversation).await? {
                Next::Answer(response) => return Ok(response),
                Next::Retry(refused) => self.prepare_retry(refused, body.len()).await?,
            };
        }
    }

    async fn prepare(&self, body: Bytes) -> Result<Option<Conversation>, Fault> {
        let started = Instant::now();
        let body_bytes = body.len();
        let endpoint = self.endpoint;
        let headers = self.request.headers.clone();
        let is_local_client = self.is_local_client;

        let prepare = move |tenant: &Tenant| {
            let mut conversation =
                Conversation::prepare(&tenant.guard, endpoint, &headers, &body, is_local_client)?;
            if let Some(conversation) = &mut conversation {
                tenant.shared.metrics.count_steps(&mut conversation.plan);
            }
            Ok(conversation)
        };
        let conversation = self.tenant.run_blocking(body_bytes, prepare).await?;

        let added_latency = &self.tenant.shared.metrics.added_latency;
        added_latency.observe(started.elapsed().as_secs_f64());
        Ok(conversation)
    }

    async fn prepare_retry(
        &mut self,
        mut conversation: Conversation,
        body_bytes: usize,
    ) -> Result<Conversation, Fault> {
        // Under the same idempotency key, a provider would answer with the refusal that it has
        // cached.
        self.request.headers.remove("idempotency-key");

        let api = self.endpoint.api;
        let edit = move |_: &Tenant| {
            conversation.edit_again(api);
            Ok(conversation)
        };
        self.tenant.run_blocking(body_bytes, edit).await
    }

    async fn send(&self, body: Bytes) -> Result<reqwest::Response, Fault> {
        let shared = &self.tenant.shared;
        let api_name = self.endpoint.api.name();
        shared.metrics.bytes_out.add(api_name, body.len() as u64);
        shared
            .clients
            .send(&self.upstream, &self.request, Some(body.into()))
            .await
    }

    /// Holds `response` back, and settles its verdict if the verdict comes during the hold.
    async fn receive(
        &self,
        response: reqwest::Response,
        mut conversation: Conversation,
    ) -> Result<Next, Fault> {
        let api = self.endpoint.api;
        let settings = &self.tenant.shared.settings;
        let needs_verdict = settings.policy.withhold && conversation.plan.wants_verdict();
        if !needs_verdict {
            let mut answer = upstream::pass_on(response);
            add_withheld_header(answer.headers_mut(), &conversation.plan);
            return Ok(Next::Answer(answer));
        }

        let mut answer = upstream::head_of(&response);
        let (hold, timeout) = self.hold_for(&conversation, &response);
        let mut watched = WatchedResponse::new(response, Watch::new(api, &settings.opt_in));
        if let Err(error) = watched.hold(hold, timeout).await {
            return Err(upstream::failure(&self.upstream, error));
        }

        let mut is_settled = false;
        if let Some(outcome) = Outcome::of(&watched.watch) {
            // Content and a refusal may arrive in one packet. That counts as content first, so the
            // decision does not depend on how the stream was split.
            let holds_all_content = hold == Hold::Whole || !watched.watch.has_content();
            let can_retry = conversation.may_be_sent_twice && holds_all_content;
            let plan = &mut conversation.plan;
            let must_retry = settle(&self.tenant, api, plan, outcome, can_retry).await?;
            if must_retry {
                return Ok(Next::Retry(conversation));
            }
            is_settled = true;
        }

        add_withheld_header(answer.headers_mut(), &conversation.plan);
        let mut relay = Relay::new(self.tenant.clone(), api, watched);
        if !is_settled {
            relay.settle_later(conversation.plan);
        }
        *answer.body_mut() = relay.into_body();
        Ok(Next::Answer(answer))
    }

    /// How much of `response` to hold back, and for how long.
    fn hold_for(
        &self,
        conversation: &Conversation,
        response: &reqwest::Response,
    ) -> (Hold, Duration) {
        // A client can do nothing with a part of one JSON document, so holding all of it costs
        // nothing.
        let is_stream = conversation.streamed && response.status().is_success();
        if !is_stream {
            return (Hold::Whole, Duration::MAX);
        }
        // Without a pending batch there can be no retry, so the stream is not delayed.
        if conversation.plan.pending().is_empty() {
            return (Hold::FirstContent, Duration::ZERO);
        }
        let settings = &self.tenant.shared.settings;
        (settings.hold, settings.hold_timeout())
    }
}

async fn read_body(body: &mut BodyDataStream) -> Result<Bytes, Fault> {
    let announced_bytes = HttpBody::size_hint(body).lower();
    if announced_bytes > MAX_BODY_BYTES as u64 {
        return Err(Fault::TooLarge);
    }
    let mut bytes = Vec::with_capacity(announced_bytes as usize);
    while let Some(piece) = body.next().await {
        let piece = piece.map_err(|_| Fault::BrokenBody)?;
        if bytes.len() + piece.len() > MAX_BODY_BYTES {
            return Err(Fault::TooLarge);
        }
        bytes.extend_from_slice(&piece);
    }
    Ok(bytes.into())
}
