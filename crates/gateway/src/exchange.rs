//! The phases of a request that may hold a conversation.
//!
//! The gateway reads the body, prepares it with the guard, and sends it. It holds the response back
//! for a while. If the verdict comes during the hold, the gateway settles it, which means that it
//! reports the verdict to the guard. It then either retries, or relays the response.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{BodyDataStream, HttpBody};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::Response;
use bytes::Bytes;
use futures_util::StreamExt;
use toolspool_dialects::{Endpoint, Verdict, Watch};
use toolspool_guard::Outcome;

use crate::conversation::Conversation;
use crate::fault::Fault;
use crate::headers::{add_withheld_header, remove_body_headers};
use crate::relay::Relay;
use crate::settle::{Report, settle};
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

/// A rejection that was answered with a retry. If the retry is rejected for the same cause, the
/// client gets this response, because its paths and counts are those of the client's own history.
struct FirstRejection {
    category: &'static str,
    response: Response,
}

/// What follows from one response of the provider.
enum Next {
    /// The client gets this response.
    Answer(Response),
    /// The response was a refusal or a rejection. The conversation, whose plan has new forms, is
    /// sent again.
    Retry(Box<Conversation>),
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

        // The guard grants one retry after a rejection and one after a refusal, so this loop runs at
        // most three times.
        let mut first_rejection = None;
        loop {
            let outgoing = match conversation.edited_body.take() {
                Some(edited_body) => {
                    remove_body_headers(&mut self.request.headers);
                    edited_body
                }
                None => body.clone(),
            };
            let response = match self.send(outgoing).await {
                Ok(response) => response,
                Err(fault) => return Err(self.give_up(conversation, fault).await),
            };
            conversation = match self
                .receive(response, conversation, &mut first_rejection)
                .await?
            {
                Next::Answer(response) => return Ok(response),
                Next::Retry(changed) => self.prepare_retry(*changed, body.len()).await?,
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
        // Under the same idempotency key, a provider would repeat the response that it has cached.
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
        first_rejection: &mut Option<FirstRejection>,
    ) -> Result<Next, Fault> {
        if !conversation.plan.wants_verdict() && !conversation.may_be_continued {
            let mut answer = upstream::pass_on(response);
            add_withheld_header(answer.headers_mut(), &conversation.plan);
            return Ok(Next::Answer(answer));
        }

        let api = self.endpoint.api;
        let status = response.status();
        let mut answer = upstream::head_of(&response);
        add_withheld_header(answer.headers_mut(), &conversation.plan);
        let watch = Watch::new(api, &self.tenant.shared.settings.opt_in)
            .with_status(status.as_u16())
            .with_host(self.upstream.host());
        let mut watched = WatchedResponse::new(response, watch);

        let mut report = None;
        if let Some((hold, timeout)) = self.hold_for(&conversation, status) {
            if let Err(error) = watched.hold(hold, timeout).await {
                let fault = upstream::failure(&self.upstream, error);
                return Err(self.give_up(conversation, fault).await);
            }
            report = self.report(&conversation, &watched, status, hold);
        }
        let mut relay = Relay::new(self.tenant.clone(), api, watched);
        let Some(report) = report else {
            relay.settle_later(conversation);
            *answer.body_mut() = relay.into_body();
            return Ok(Next::Answer(answer));
        };

        let rejected_for = match &report.outcome {
            Outcome::Rejected(rejection) => Some(rejection.category()),
            _ => None,
        };
        let must_retry = settle(&self.tenant, api, &mut conversation.plan, report).await?;
        add_withheld_header(answer.headers_mut(), &conversation.plan);
        *answer.body_mut() = relay.into_body();

        if must_retry {
            *first_rejection = rejected_for.map(|category| FirstRejection {
                category,
                response: answer,
            });
            return Ok(Next::Retry(Box::new(conversation)));
        }
        match first_rejection.take() {
            Some(first) if rejected_for == Some(first.category) => Ok(Next::Answer(first.response)),
            _ => Ok(Next::Answer(answer)),
        }
    }

    /// How much of a response to hold back, and for how long, if there can be a retry.
    fn hold_for(
        &self,
        conversation: &Conversation,
        status: StatusCode,
    ) -> Option<(Hold, Duration)> {
        let settings = &self.tenant.shared.settings;
        if !settings.policy.withhold || conversation.plan.pending().is_empty() {
            return None;
        }
        if conversation.streamed && status.is_success() {
            return Some((settings.hold, settings.hold_timeout()));
        }
        // A client can do nothing with a part of one JSON document, so holding all of it costs
        // nothing.
        Some((Hold::Whole, Duration::MAX))
    }

    /// What the guard is to be told at the end of a hold, if anything is known by then.
    fn report(
        &self,
        conversation: &Conversation,
        watched: &WatchedResponse,
        status: StatusCode,
        hold: Hold,
    ) -> Option<Report> {
        let watch = &watched.watch;
        // Content and a refusal may arrive in one packet. That counts as content first, so the
        // decision does not depend on how the stream was split.
        let holds_all_content = hold == Hold::Whole || !watch.has_content();
        let can_retry = conversation.may_be_sent_twice && holds_all_content;

        let Some(mut report) = Report::of(watch, can_retry, conversation.may_be_continued) else {
            let is_empty_stream =
                conversation.streamed && watched.has_ended() && !watch.has_content();
            let has_failed = !status.is_success() || is_empty_stream;
            if has_failed && conversation.plan.is_on_trial() {
                return Some(Report::FAILURE);
            }
            return None;
        };
        if let Outcome::Rejected(rejection) = &mut report.outcome
            && let Some(Verdict::Rejected(signal)) = watch.verdict()
        {
            conversation.narrow(self.endpoint.api, rejection, signal);
            // A provider stores nothing of a request that it turns away.
            rejection.can_retry |= status.is_client_error();
        }
        Some(report)
    }

    /// Undoes the notes and smaller views of an attempt that drew no response, and returns `fault`.
    async fn give_up(&self, mut conversation: Conversation, fault: Fault) -> Fault {
        if conversation.plan.is_on_trial() {
            let plan = &mut conversation.plan;
            // A failure to record this is logged, and the client should hear of the first fault.
            let _ = settle(&self.tenant, self.endpoint.api, plan, Report::FAILURE).await;
        }
        fault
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
