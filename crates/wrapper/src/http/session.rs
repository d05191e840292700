//! Posts the client's messages within an MCP session, and hands what comes back to the relay.

use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use reqwest::Response;
use reqwest::header::{HeaderMap, HeaderValue};
use tokio::task::AbortHandle;
use toolspool_json::Document;

use super::connection::{Connection, Fault, SESSION_HEADER, is_stream, on_one_line};
use super::mirror::{Mirror, VERSION_HEADER};
use crate::in_flight::Ticket;
use crate::message::{self, Id};
use crate::relay::Relay;
use crate::{Ending, lock};

/// A message up to this size is relayed on the runtime's thread. Even if it is stored, that is too
/// quick to be worth moving the other exchanges to another thread.
const MAX_INLINE_BYTES: usize = 4 << 10;

/// What all exchanges with the server share.
pub(super) struct Session {
    pub connection: Connection,
    pub relay: Arc<Relay>,
    endings: Sender<Ending>,
    /// The headers with the session's id and revision, once `initialize` has given them.
    pub session_headers: Mutex<HeaderMap>,
    /// The headers and the body of the client's `initialize`, with which a session is renewed.
    pub initialize: Mutex<(HeaderMap, Bytes)>,
    /// This is held while a session is renewed.
    pub renewing: tokio::sync::Mutex<()>,
    /// The task that follows the server's own stream.
    pub listener: Mutex<Option<AbortHandle>>,
    mirror: Mutex<Mirror>,
}

/// One HTTP request, and the responses that it waits for. The default stands for the server's own
/// stream, which waits for none.
#[derive(Default)]
pub(super) struct Exchange {
    /// The method of the message that was posted. It is empty for a batch or a response.
    method: String,
    /// Whether the request names its own revision, and so belongs to no session.
    pub is_stateless: bool,
    /// The requests that were posted.
    pub tickets: Vec<Ticket>,
}

impl Exchange {
    pub fn expects_response(&self) -> bool {
        !self.tickets.is_empty()
    }
}

impl Session {
    pub fn new(connection: Connection, relay: Arc<Relay>, endings: Sender<Ending>) -> Self {
        Self {
            connection,
            relay,
            endings,
            session_headers: Mutex::default(),
            initialize: Mutex::default(),
            renewing: tokio::sync::Mutex::default(),
            listener: Mutex::default(),
            mirror: Mutex::default(),
        }
    }

    /// Sends a message or a batch. Whatever happens, each request in it gets a response.
    pub async fn post(self: &Arc<Self>, body: Vec<u8>) {
        let document = message::parse(&body);
        let exchange = self.exchange_for(&document);
        let headers = if exchange.is_stateless || exchange.method == "initialize" {
            lock(&self.mirror).headers(document.root())
        } else {
            self.session_headers()
        };
        let ends_handshake = message::each(&document)
            .any(|message| message.get("method").is("notifications/initialized"));
        drop(document);

        let outcome = self.run(&exchange, headers, body.into()).await;
        if ends_handshake && outcome.is_ok() {
            self.listen().await;
        }
        self.fail_unanswered(&exchange, outcome);
    }

    /// Ends the session, if there is one.
    pub async fn close(&self) {
        let headers = self.session_headers();
        if headers.contains_key(SESSION_HEADER) {
            self.connection.delete(headers).await;
        }
    }

    pub fn session_headers(&self) -> HeaderMap {
        lock(&self.session_headers).clone()
    }

    /// Ends the relay, because the server has gone.
    pub fn report_lost(&self, cause: String) {
        let _ = self.endings.send(Ending::Lost(cause));
    }

    /// Hands a message that came back on `exchange` to the relay.
    pub fn deliver(&self, message: Vec<u8>, exchange: &Exchange) {
        let mut message = on_one_line(message);
        if message.is_empty() {
            return;
        }
        match exchange.method.as_str() {
            "tools/list" if exchange.is_stateless => message = self.learn_tools(message),
            "initialize" => add_revision(&message, &mut lock(&self.session_headers)),
            _ => {}
        }

        let line = message::line(message);
        if line.len() <= MAX_INLINE_BYTES {
            self.relay.pass_to_client(&line);
        } else {
            tokio::task::block_in_place(|| self.relay.pass_to_client(&line));
        }
    }

    fn exchange_for(&self, body: &Document) -> Exchange {
        let ids = message::each(body).filter_map(Id::of_request);
        Exchange {
            method: body.root().get("method").text().into_owned(),
            is_stateless: message::revision(body.root()).exists(),
            tickets: self.relay.in_flight().tickets(ids),
        }
    }

    /// Posts `body`, and delivers the messages that come back.
    async fn run(
        self: &Arc<Self>,
        exchange: &Exchange,
        headers: HeaderMap,
        body: Bytes,
    ) -> Result<(), Fault> {
        let mut response = match self.connection.post(headers.clone(), body.clone()).await {
            // The server did not take the request, so sending it again repeats nothing. A
            // notification or a response would mean nothing in another session.
            Err(Fault::SessionEnded(_)) if exchange.expects_response() => {
                let headers = self.renew(&headers).await?;
                self.connection.post(headers, body.clone()).await?
            }
            response => response?,
        };
        if exchange.method == "initialize" {
            *lock(&self.initialize) = (headers, body);
            *lock(&self.session_headers) = headers_of_session(&response);
        }

        if is_stream(&response) {
            if exchange.expects_response() {
                self.follow(response, exchange).await?;
            }
            return Ok(());
        }

        let body = self.connection.read_body(&mut response).await?;
        if holds_message(&body) {
            self.deliver(body, exchange);
        } else if exchange.expects_response() {
            return Err(self.connection.fault_of_response(response.status(), &body));
        }
        Ok(())
    }

    /// Gives an error to each request that a finished exchange has left without a response.
    fn fail_unanswered(&self, exchange: &Exchange, outcome: Result<(), Fault>) {
        let error = match outcome {
            Ok(()) if !exchange.expects_response() => return,
            Ok(()) => message::error("the server ended its response before it answered"),
            Err(Fault::Refused(error)) => error,
            Err(Fault::Failed(cause) | Fault::SessionEnded(cause)) => message::error(&cause),
            Err(Fault::Gone(cause)) => {
                // The end of the relay fails every request that is in flight.
                self.report_lost(cause);
                return;
            }
        };

        if exchange.expects_response() {
            self.relay.fail(&exchange.tickets, &error);
        } else {
            let cause = message::parse(&error).root().get("message").text();
            tracing::warn!("the server did not take a message: {cause}");
        }
    }

    /// Shows a message that came back for `tools/list` to the mirror, and returns the message
    /// without the tools that the mirror rejects.
    fn learn_tools(&self, message: Vec<u8>) -> Vec<u8> {
        let document = message::parse(&message);
        let list = document.root().get("result").get("tools");
        match lock(&self.mirror).learn(list) {
            Some(valid_tools) => document.replace(list, &valid_tools),
            None => message,
        }
    }
}

/// The headers of the session that a response to `initialize` starts.
pub(super) fn headers_of_session(response: &Response) -> HeaderMap {
    let mut headers = HeaderMap::new();
    if let Some(id) = response.headers().get(SESSION_HEADER) {
        headers.insert(SESSION_HEADER, id.clone());
    }
    headers
}

/// Adds to `headers` the revision in a message that came back for `initialize`.
pub(super) fn add_revision(message: &[u8], headers: &mut HeaderMap) {
    let document = message::parse(message);
    let revision = document.root().get("result").get("protocolVersion").bytes();
    if let Ok(revision) = HeaderValue::from_bytes(&revision)
        && !revision.is_empty()
    {
        headers.append(VERSION_HEADER, revision);
    }
}

/// Whether `body` holds a JSON-RPC message that has an id or a method.
fn holds_message(body: &[u8]) -> bool {
    let document = message::parse(body);
    message::each(&document)
        .any(|message| message.get("id").is_set() || message.get("method").is_set())
}
