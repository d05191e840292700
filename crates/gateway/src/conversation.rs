//! Taking the tool results of a request's JSON to the guard, and putting the guard's edits back.

use std::io::ErrorKind;

use axum::http::HeaderMap;
use bytes::Bytes;
use toolspool_dialects::{Api, Endpoint, Operation, Rejection, RejectionKind, Request};
use toolspool_guard::{Guard, Plan, Reach};

use crate::coding::Decoder;
use crate::fault::Fault;

/// A request that holds a conversation, and whose new results are on record.
pub(crate) struct Conversation {
    pub plan: Plan,
    /// The body as the client sent it, but decompressed and with true labels on its images.
    body: Bytes,
    /// The body with the plan's views and stubs. It is `None` if the plan changes nothing.
    pub edited_body: Option<Bytes>,
    /// Whether the client asked for a streamed response.
    pub streamed: bool,
    /// This is false if the provider stores the request, so that a retry would duplicate it.
    pub may_be_sent_twice: bool,
    /// Whether a later request may build on the response without repeating it.
    pub may_be_continued: bool,
}

impl Conversation {
    /// Stages the new results in `body`, and makes the edited body.
    ///
    /// Returns `None` if the body cannot be read. Such a body is forwarded, so that the provider
    /// answers it with its own error.
    pub fn prepare(
        guard: &Guard,
        endpoint: Endpoint,
        headers: &HeaderMap,
        body: &Bytes,
        is_local_client: bool,
    ) -> Result<Option<Self>, Fault> {
        let decoded = Decoder::new(headers).and_then(|mut decoder| decoder.decode(body));
        let body = match decoded {
            Ok(body) => body,
            Err(error) if error.kind() == ErrorKind::FileTooLarge => return Err(Fault::TooLarge),
            Err(_) => return Ok(None),
        };
        let Some(request) = Request::parse(endpoint.api, &body) else {
            return Ok(None);
        };

        let relabelled = guard
            .relabel_images(endpoint.api, &body, &request)
            .map(Bytes::from);
        let request = match &relabelled {
            Some(body) => parse_again(endpoint.api, body),
            None => request,
        };

        let reach = if is_local_client {
            Reach::Files
        } else {
            Reach::Operator
        };
        let plan = guard.prepare_body(endpoint, &request, reach)?;
        Ok(Some(Self {
            edited_body: plan.edit(&request).map(Bytes::from).or(relabelled.clone()),
            streamed: request.streamed || endpoint.operation == Operation::Stream,
            may_be_sent_twice: !request.held_by_provider,
            may_be_continued: request.may_be_continued,
            body: relabelled.as_ref().unwrap_or(&body).clone(),
            plan,
        }))
    }

    /// Makes the edited body again, after the plan has changed.
    pub fn edit_again(&mut self, api: Api) {
        self.edited_body = self
            .plan
            .edit(&parse_again(api, &self.body))
            .map(Bytes::from);
    }

    /// Narrows `rejection` down to the part of the request that the provider's `signal` names.
    pub fn narrow(&self, api: Api, rejection: &mut toolspool_guard::Rejection, signal: &Rejection) {
        if signal.path.is_none() {
            return;
        }
        let request = parse_again(api, &self.body);
        rejection.named_block = request.named_block(signal);
        if rejection.named_block.is_none() && request.names_text(signal) {
            rejection.kind = RejectionKind::Text;
        }
    }
}

fn parse_again(api: Api, body: &[u8]) -> Request<'_> {
    Request::parse(api, body).expect("it was parsed before")
}
