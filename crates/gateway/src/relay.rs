//! Streaming a response to the client once its hold has ended.

use std::sync::Arc;

use axum::body::Body;
use bytes::Bytes;
use futures_util::{TryStreamExt, stream};
use toolspool_dialects::Api;
use toolspool_guard::Plan;
use tracing::warn;

use crate::conversation::Conversation;
use crate::settle::{Report, settle};
use crate::tenant::Tenant;
use crate::upstream;
use crate::watched::WatchedResponse;

/// A response body on its way to the client: first what was held back, and then the rest.
pub(crate) struct Relay {
    tenant: Arc<Tenant>,
    api: Api,
    response: WatchedResponse,
    /// The request's plan, for as long as its verdict is still to come.
    unsettled: Option<Plan>,
    may_be_continued: bool,
}

impl Relay {
    pub fn new(tenant: Arc<Tenant>, api: Api, response: WatchedResponse) -> Self {
        Self {
            tenant,
            api,
            response,
            unsettled: None,
            may_be_continued: false,
        }
    }

    /// Makes the relay record the verdict on `conversation`, before the client gets the bytes that
    /// carry it.
    pub fn settle_later(&mut self, conversation: Conversation) {
        self.unsettled = Some(conversation.plan);
        self.may_be_continued = conversation.may_be_continued;
    }

    pub fn into_body(self) -> Body {
        let chunks = stream::try_unfold(self, Self::next_chunk);
        Body::from_stream(chunks.inspect_err(|cause| warn!("a response broke off: {cause}")))
    }

    /// The next chunk, and the relay to ask for the one after. An error breaks the client's stream.
    async fn next_chunk(mut self) -> Result<Option<(Bytes, Self)>, String> {
        let chunk = self.response.next().await.map_err(upstream::root_cause)?;

        // The client has part of the response, so there can be no retry.
        let can_retry = false;
        if let Some(plan) = &mut self.unsettled
            && let Some(report) = Report::of(&self.response.watch, can_retry, self.may_be_continued)
        {
            // If a refusal cannot be recorded, the stream breaks, and the client sends the batch to
            // be judged again.
            let settled = settle(&self.tenant, self.api, plan, report).await;
            settled.map_err(|fault| fault.to_string())?;
            self.unsettled = None;
        }
        Ok(chunk.map(|chunk| (chunk, self)))
    }
}
