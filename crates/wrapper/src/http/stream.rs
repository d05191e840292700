//! Reads a session's streams of server-sent events, and resumes one that breaks off.
//!
//! A request may be answered on a stream, which is read until the response has come. The server
//! also has a stream of its own, for messages that answer no request. That one is read for as long
//! as the session lasts.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use reqwest::Response;
use reqwest::header::{HeaderName, HeaderValue};
use sse_core::{SseDecoder, SseEvent};
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use super::connection::Fault;
use super::session::{Exchange, Session};
use crate::lock;
use crate::message::{MAX_BYTES, RESPONSE_TOO_LONG, TOO_LONG};

const LAST_EVENT_HEADER: HeaderName = HeaderName::from_static("last-event-id");

pub(super) const MAX_EVENT_BYTES: NonZeroUsize = NonZeroUsize::new(MAX_BYTES).unwrap();

/// The wait before a stream is opened again, unless the server names its own.
const DEFAULT_RETRY_DELAY: Duration = Duration::from_secs(1);

/// Each failure in a row to reopen a stream adds this much to the wait.
const BACKOFF_STEP: Duration = Duration::from_secs(1);

/// The wait stops growing after this many failures.
const MAX_BACKOFF_STEPS: u32 = 30;

/// A request survives this many failures in a row to reopen its stream, and fails with the next.
/// The server's own stream is retried for as long as the session lasts.
const MAX_FAILURES: u32 = 2;

/// The next message waits at most this long for the server's own stream to open. Some servers send
/// a stream's headers only with its first event.
const OPEN_TIMEOUT: Duration = Duration::from_millis(200);

/// A stream has this long to end after it has given every response.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

/// The state that is carried from one HTTP response to the next when a stream is resumed.
struct StreamState {
    decoder: SseDecoder,
    retry_delay: Duration,
}

/// Why the reading of one HTTP response stopped.
enum ReadEnd {
    /// Every request of the exchange has its response.
    Answered,
    /// The HTTP response ended or broke off.
    Closed,
}

impl Session {
    /// Opens the server's own stream, and follows it in the background. This waits for the stream
    /// to open, so that no message which the next request causes is missed.
    pub async fn listen(self: &Arc<Self>) {
        let session = self.clone();
        let (opened, wait_until_opened) = oneshot::channel();
        let listener = tokio::spawn(async move {
            let Ok(response) = session.open_stream(None).await else {
                return;
            };
            let _ = opened.send(());
            if let Err(Fault::Gone(cause)) = session.follow(response, &Exchange::default()).await {
                session.report_lost(cause);
            }
        });
        if let Some(earlier) = lock(&self.listener).replace(listener.abort_handle()) {
            earlier.abort();
        }
        let _ = timeout(OPEN_TIMEOUT, wait_until_opened).await;
    }

    /// Delivers a stream's messages until `exchange` has all its responses, or until the stream has
    /// ended and cannot be resumed.
    pub async fn follow(&self, mut response: Response, exchange: &Exchange) -> Result<(), Fault> {
        let mut state = StreamState {
            decoder: SseDecoder::with_limit(MAX_EVENT_BYTES),
            retry_delay: DEFAULT_RETRY_DELAY,
        };
        loop {
            let end = self.read(&mut response, &mut state, exchange).await?;
            if let ReadEnd::Answered = end {
                // A connection can be used again only when its response has been read to the end.
                let drain = async move { response.chunk().await };
                tokio::spawn(timeout(DRAIN_TIMEOUT, drain));
                return Ok(());
            }

            state.decoder.reconnect();
            let can_resume = state.decoder.last_event_id().is_some() && !exchange.is_stateless;
            if exchange.expects_response() && !can_resume {
                return Ok(());
            }
            response = self.reopen(&state, exchange).await?;
        }
    }

    /// Delivers the messages of one HTTP response.
    async fn read(
        &self,
        response: &mut Response,
        state: &mut StreamState,
        exchange: &Exchange,
    ) -> Result<ReadEnd, Fault> {
        while let Ok(Some(mut chunk)) = response.chunk().await {
            while let Some(event) = state.decoder.next(&mut chunk) {
                match event {
                    Ok(SseEvent::Message(event)) if event.event == "message" => {
                        self.deliver(event.data.into(), exchange);
                    }
                    Ok(SseEvent::Message(_)) => {}
                    Ok(SseEvent::Retry(milliseconds)) => {
                        state.retry_delay = Duration::from_millis(milliseconds.into());
                    }
                    Err(_) if exchange.expects_response() => {
                        return Err(Fault::Failed(RESPONSE_TOO_LONG.into()));
                    }
                    Err(_) => tracing::warn!("from the server: {TOO_LONG}"),
                }
            }

            let in_flight = self.relay.in_flight();
            if exchange.expects_response() && !in_flight.contains_any(&exchange.tickets) {
                return Ok(ReadEnd::Answered);
            }
        }
        Ok(ReadEnd::Closed)
    }

    /// Waits, and opens a stream again after its last event. Each failure makes the wait longer.
    async fn reopen(&self, state: &StreamState, exchange: &Exchange) -> Result<Response, Fault> {
        let last_event = state.decoder.last_event_id().cloned();
        let mut failures = 0;
        loop {
            let backoff = BACKOFF_STEP * failures.min(MAX_BACKOFF_STEPS);
            sleep(state.retry_delay + backoff).await;

            let may_try_again = !exchange.expects_response() || failures < MAX_FAILURES;
            match self.open_stream(last_event.as_deref()).await {
                Ok(response) => return Ok(response),
                Err(Fault::Failed(_) | Fault::Refused(_)) if may_try_again => failures += 1,
                Err(fault) => return Err(fault),
            }
        }
    }

    async fn open_stream(&self, last_event: Option<&str>) -> Result<Response, Fault> {
        let mut headers = self.session_headers();
        if let Some(id) = last_event
            && let Ok(id) = HeaderValue::from_bytes(id.as_bytes())
        {
            headers.insert(LAST_EVENT_HEADER, id);
        }
        self.connection.get_stream(headers).await
    }
}
