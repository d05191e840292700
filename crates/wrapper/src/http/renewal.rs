//! Starts a new session when the server has ended the old one.
//!
//! The client does not speak HTTP and has shaken hands already, so the wrapper repeats that
//! handshake by itself.

use std::sync::Arc;
use std::time::Duration;

use reqwest::Response;
use reqwest::header::HeaderMap;
use sse_core::{SseDecoder, SseEvent};
use tokio::time::timeout;

use super::connection::{Fault, SESSION_HEADER, is_stream};
use super::session::{Session, add_revision, headers_of_session};
use super::stream::MAX_EVENT_BYTES;
use crate::lock;
use crate::message::{self, Id};

const INITIALIZED: &[u8] = br#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#;

/// Every later request waits for the handshake, so it may take only this long.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(30);

impl Session {
    /// Returns the headers of a session that follows the one whose headers are `ended`. Of several
    /// requests that learn of the end together, only the first starts a session.
    pub async fn renew(self: &Arc<Self>, ended: &HeaderMap) -> Result<HeaderMap, Fault> {
        let _renewing = self.renewing.lock().await;
        let current = self.session_headers();
        if current.get(SESSION_HEADER) != ended.get(SESSION_HEADER) {
            return Ok(current);
        }

        let Ok(handshake) = timeout(HANDSHAKE_TIMEOUT, self.shake_hands()).await else {
            let cause = "the server has ended the session, and did not start another in time";
            return Err(Fault::Failed(cause.into()));
        };
        // The headers change only now, so a handshake that fails or is cancelled changes nothing.
        let headers = handshake?;
        lock(&self.session_headers).clone_from(&headers);
        tracing::warn!("the server has ended the session, so a new one was started");
        self.listen().await;
        Ok(headers)
    }

    async fn shake_hands(&self) -> Result<HeaderMap, Fault> {
        let (headers, body) = lock(&self.initialize).clone();
        let mut response = self.connection.post(headers, body).await?;
        let mut headers = headers_of_session(&response);

        let answer = self.read_answer(&mut response).await?;
        if !message::parse(&answer).root().get("result").is_object() {
            return Err(self
                .connection
                .fault_of_response(response.status(), &answer));
        }
        add_revision(&answer, &mut headers);

        self.connection
            .post(headers.clone(), INITIALIZED.into())
            .await?;
        Ok(headers)
    }

    /// The first JSON-RPC response in an HTTP response. It is empty if a stream ends without one.
    async fn read_answer(&self, response: &mut Response) -> Result<Vec<u8>, Fault> {
        if !is_stream(response) {
            return self.connection.read_body(response).await;
        }
        let mut decoder = SseDecoder::with_limit(MAX_EVENT_BYTES);
        while let Ok(Some(mut chunk)) = response.chunk().await {
            while let Some(event) = decoder.next(&mut chunk) {
                if let Ok(SseEvent::Message(event)) = event
                    && Id::of_response(message::parse(event.data.as_bytes()).root()).is_some()
                {
                    return Ok(event.data.into());
                }
            }
        }
        Ok(Vec::new())
    }
}
