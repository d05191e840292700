//! One request that holds a conversation, through its phases: read, prepare, send, hold, settle, retry, relay.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Body, BodyDataStream, HttpBody};
use axum::http::HeaderValue;
use axum::http::request::Parts;
use axum::response::Response;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use toolspool_dialects::{Api, Endpoint, Watch};
use toolspool_guard::Plan;
use tracing::warn;

use crate::conversation::Conversation;
use crate::fault::Fault;
use crate::settle::settle;
use crate::shared::Shared;
use crate::upstream::{self, OF_THE_BODY};
use crate::watched::Watched;
use crate::{Hold, MAX_BODY_BYTES, Upstream, WITHHELD_HEADER};

/// Proxies commonly allow 4 KiB for all of a response's headers. The newest ids are named first to fit.
const WITHHELD_HEADER_BYTES: usize = 2 << 10;

const ESCAPED_IN_HEADER: &AsciiSet = &CONTROLS.add(b' ').add(b',').add(b'%');

pub(crate) struct Exchange {
    pub shared: Arc<Shared>,
    pub endpoint: Endpoint,
    pub upstream: Upstream,
    pub request: Parts,
    pub local_client: bool,
}

impl Exchange {
    /// When the client hangs up this future is dropped, and the upstream request with it.
    pub async fn run(mut self, body: &mut BodyDataStream) -> Result<Response, Fault> {
        let (body, api) = (read(body).await?, self.endpoint.api);
        self.shared.metrics.requests.add(api.name(), 1);
        self.shared
            .metrics
            .bytes_in
            .add(api.name(), body.len() as u64);
        let Some(mut conversation) = self.prepare(body.clone()).await? else {
            return self.send(body).await.map(upstream::pass_on);
        };
        // The guard grants one retry for a batch, so this goes round twice at most.
        loop {
            if conversation.edited.is_some() {
                OF_THE_BODY
                    .into_iter()
                    .for_each(|name| drop(self.request.headers.remove(name)));
            }
            let response = self
                .send(conversation.edited.take().unwrap_or_else(|| body.clone()))
                .await?;
            if !(self.shared.settings.policy.withhold && conversation.plan.wants_verdict()) {
                return Ok(naming_withheld(
                    upstream::pass_on(response),
                    &conversation.plan,
                ));
            }
            let head = upstream::head_of(&response);
            let (hold, limit) = self.hold(&conversation, &head);
            let mut watched = Watched::new(response, Watch::new(api, &self.shared.settings.opt_in));
            watched
                .hold(hold, limit)
                .await
                .map_err(|error| upstream::failure(&self.upstream, error))?;

            let Some(verdict) = watched.watch.verdict().cloned() else {
                let head = naming_withheld(head, &conversation.plan);
                return Ok(head.map(|_| relay(self.shared, api, watched, Some(conversation.plan))));
            };
            // Content and a refusal may arrive together. What happens then does not depend on how packets fell.
            let can_retry = conversation.may_be_sent_twice
                && (hold == Hold::Whole || !watched.watch.has_content());
            if !settle(
                &self.shared,
                api,
                &mut conversation.plan,
                (verdict, watched.watch.usage()),
                can_retry,
            )
            .await?
            {
                return Ok(naming_withheld(head, &conversation.plan)
                    .map(|_| relay(self.shared, api, watched, None)));
            }
            drop(watched);
            // Under the same key, a provider would answer with the refusal that it has cached.
            self.request.headers.remove("idempotency-key");
            let edit = move |_: &Shared| {
                conversation.edit_again(api);
                Ok(conversation)
            };
            conversation = self.shared.work(body.len(), edit).await?;
        }
    }

    async fn prepare(&self, body: Bytes) -> Result<Option<Conversation>, Fault> {
        let (started, bytes) = (Instant::now(), body.len());
        let (endpoint, headers, local_client) = (
            self.endpoint,
            self.request.headers.clone(),
            self.local_client,
        );
        let prepare = move |shared: &Shared| {
            let mut conversation =
                Conversation::prepare(&shared.guard, endpoint, &headers, &body, local_client)?;
            conversation
                .iter_mut()
                .for_each(|conversation| shared.count_steps(&mut conversation.plan));
            Ok(conversation)
        };
        let conversation = self.shared.work(bytes, prepare).await?;
        self.shared
            .metrics
            .added_latency
            .observe(started.elapsed().as_secs_f64());
        Ok(conversation)
    }

    async fn send(&self, body: Bytes) -> Result<reqwest::Response, Fault> {
        self.shared
            .metrics
            .bytes_out
            .add(self.endpoint.api.name(), body.len() as u64);
        self.shared
            .clients
            .send(&self.upstream, &self.request, Some(body.into()))
            .await
    }

    fn hold(&self, conversation: &Conversation, head: &Response) -> (Hold, Duration) {
        let settings = &self.shared.settings;
        if !conversation.streamed || !head.status().is_success() {
            // A client can do nothing with a part of this.
            (Hold::Whole, Duration::MAX)
        } else if conversation.plan.pending().is_empty() {
            (Hold::FirstContent, Duration::ZERO)
        } else {
            (
                settings.hold,
                settings.hold_limit.unwrap_or(settings.hold.limit()),
            )
        }
    }
}

async fn read(body: &mut BodyDataStream) -> Result<Bytes, Fault> {
    let announced = HttpBody::size_hint(body).lower();
    if announced > MAX_BODY_BYTES as u64 {
        return Err(Fault::TooLarge);
    }
    let mut bytes = Vec::with_capacity(announced as usize);
    while let Some(piece) = body.next().await {
        let piece = piece.map_err(|_| Fault::BrokenBody)?;
        if bytes.len() + piece.len() > MAX_BODY_BYTES {
            return Err(Fault::TooLarge);
        }
        bytes.extend_from_slice(&piece);
    }
    Ok(bytes.into())
}

/// The rest of a response. The verdict on `unsettled` is recorded before the bytes that carry it go on.
fn relay(shared: Arc<Shared>, api: Api, watched: Watched, unsettled: Option<Plan>) -> Body {
    let next = move |(shared, mut watched, mut unsettled): (Arc<Shared>, Watched, Option<Plan>)| async move {
        let chunk = watched.next().await.map_err(upstream::cause)?;
        if let Some(verdict) = watched.watch.verdict()
            && let Some(mut plan) = unsettled.take()
        {
            // A refusal that has no record breaks the stream, so that the client sends the batch to be judged again.
            let settled = settle(
                &shared,
                api,
                &mut plan,
                (verdict.clone(), watched.watch.usage()),
                false,
            )
            .await;
            settled.map_err(|fault| fault.to_string())?;
        }
        Ok::<_, String>(chunk.map(|chunk| (chunk, (shared, watched, unsettled))))
    };
    let chunks = stream::try_unfold((shared, watched, unsettled), next);
    Body::from_stream(
        chunks.map(|chunk| chunk.inspect_err(|cause| warn!("a response broke off: {cause}"))),
    )
}

fn naming_withheld(mut response: Response, plan: &Plan) -> Response {
    let names = plan.withheld().rev().map(|result| {
        let name = if result.call_id.is_empty() {
            &result.tool
        } else {
            &result.call_id
        };
        utf8_percent_encode(name, ESCAPED_IN_HEADER).to_string()
    });
    let mut bytes = 0;
    let fits = |name: &String| {
        bytes += name.len() + 1;
        bytes <= WITHHELD_HEADER_BYTES
    };
    let mut names: Vec<String> = names.take_while(fits).collect();
    names.reverse();
    if !names.is_empty() {
        let value =
            HeaderValue::try_from(names.join(",")).expect("escaped names are visible ASCII");
        response.headers_mut().insert(WITHHELD_HEADER, value);
    }
    response
}
