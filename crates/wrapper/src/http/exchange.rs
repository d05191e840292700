//! One HTTP request, and the messages that come back on it.

use std::error::Error as _;
use std::num::NonZeroUsize;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use sse_core::{SseDecoder, SseEvent};

use super::Endpoint;
use super::mirror::{Mirror, VERSION};
use crate::json::Json;
use crate::lines::Line;
use crate::message::{self, Id, MAX_BYTES, RESPONSE_TOO_LONG};
use crate::relay::{Relay, Ticket};
use crate::{Ending, lock};

const SESSION: HeaderName = HeaderName::from_static("mcp-session-id");
const EVENTS: &str = "text/event-stream";

/// Before a stream is opened again, unless the server names its own time.
const RETRY: Duration = Duration::from_secs(1);

/// Attempts in a row to reopen a call's stream that may fail before the call does.
const MAX_FAILURES: u32 = 2;

/// The server's own stream is tried for good, at most this many times [`RETRY`] apart.
const LONGEST_BACKOFF: u32 = 30;

/// Some servers send a stream's headers only with its first event.
const OPEN_TIMEOUT: Duration = Duration::from_millis(200);

/// So much of an HTTP error's body is worth showing.
const EXCERPT_BYTES: usize = 300;

/// Storing a message this small takes too little time to move the other exchanges to another thread.
const QUICK_BYTES: usize = 4 << 10;

pub(super) struct Session {
    endpoint: Endpoint,
    client: reqwest::Client,
    relay: Arc<Relay>,
    ends: Sender<Ending>,
    /// The session's id and revision, once `initialize` has given them.
    agreed: Mutex<HeaderMap>,
    mirror: Mutex<Mirror>,
}

/// What one exchange waits for.
#[derive(Default)]
struct Awaited {
    method: String,
    /// The request names its own revision, and belongs to no session.
    stateless: bool,
    /// Empty for the server's own stream, which never has all that it waits for.
    tickets: Vec<Ticket>,
}

enum Fault {
    /// The exchange failed, and the next may not.
    Failed(String),
    /// The server refused with this JSON-RPC error.
    Refused(Vec<u8>),
    /// The server or its session is no more.
    Gone(String),
}

impl Session {
    pub fn new(
        endpoint: Endpoint,
        relay: Arc<Relay>,
        ends: Sender<Ending>,
    ) -> reqwest::Result<Self> {
        Ok(Self {
            client: endpoint.client()?,
            endpoint,
            relay,
            ends,
            agreed: Mutex::default(),
            mirror: Mutex::default(),
        })
    }

    /// Sends a message. Whatever happens, each request in it gets a response.
    pub async fn post(self: &Arc<Self>, body: Vec<u8>) {
        let json = Json::parse(&body);
        let tickets = self
            .relay
            .tickets(message::each(&json).iter().filter_map(Id::of_request));
        let awaited = Awaited {
            method: json.get("method").word(),
            stateless: message::revision(&json).exists(),
            tickets,
        };
        let sessionless = awaited.stateless || awaited.method == "initialize";
        let headers = if sessionless {
            lock(&self.mirror).headers(&json)
        } else {
            lock(&self.agreed).clone()
        };
        let initialized = message::each(&json)
            .iter()
            .any(|message| message.get("method").is("notifications/initialized"));

        let outcome = self.exchange(self.posting(headers, body), &awaited).await;
        if initialized && outcome.is_ok() {
            self.listen().await;
        }
        let error = match outcome {
            Ok(()) if awaited.tickets.is_empty() => return,
            Ok(()) => message::error("the server ended its response before it answered"),
            Err(Fault::Refused(error)) => error,
            Err(Fault::Failed(cause)) => message::error(&cause),
            Err(Fault::Gone(cause)) => return drop(self.ends.send(Ending::Lost(cause))),
        };
        if awaited.tickets.is_empty() {
            tracing::warn!(
                "the server did not take a message: {}",
                Json::parse(&error).get("message").word()
            );
        }
        self.relay.fail(&awaited.tickets, &error);
    }

    /// Ends the session, if there is one.
    pub async fn close(&self) {
        let agreed = lock(&self.agreed).clone();
        if agreed.contains_key(SESSION) {
            let _ = self.request(Method::DELETE, agreed).send().await;
        }
    }

    async fn exchange(&self, request: RequestBuilder, awaited: &Awaited) -> Result<(), Fault> {
        let mut response = self.send(request).await?;
        if awaited.method == "initialize" {
            *lock(&self.agreed) = response
                .headers()
                .get(SESSION)
                .map(|id| (SESSION, id.clone()))
                .into_iter()
                .collect();
        }
        if !is_stream(&response) {
            let body = self.body(&mut response).await?;
            if message::each(&Json::parse(&body))
                .iter()
                .any(|message| message.get("id").is_set() || message.get("method").is_set())
            {
                self.deliver(body, awaited);
            } else if !awaited.tickets.is_empty() {
                return Err(self.refusal(response.status(), &body));
            }
            return Ok(());
        }
        if awaited.tickets.is_empty() {
            Ok(())
        } else {
            self.follow(response, awaited).await
        }
    }

    /// Opens the stream on which the server speaks unasked. The next request waits for that, so that nothing is missed.
    async fn listen(self: &Arc<Self>) {
        let (session, (opened, open)) = (self.clone(), tokio::sync::oneshot::channel::<()>());
        tokio::spawn(async move {
            let Ok(response) = session.open_stream(None).await else {
                return;
            };
            drop(opened);
            if let Err(Fault::Gone(cause)) = session.follow(response, &Awaited::default()).await {
                let _ = session.ends.send(Ending::Lost(cause));
            }
        });
        let _ = tokio::time::timeout(OPEN_TIMEOUT, open).await;
    }

    /// Reads a stream until all that it owes has come, and resumes it when it breaks off.
    async fn follow(&self, mut response: Response, awaited: &Awaited) -> Result<(), Fault> {
        let mut decoder =
            SseDecoder::with_limit(NonZeroUsize::new(MAX_BYTES).expect("the limit is not zero"));
        let (mut retry, owed) = (RETRY, !awaited.tickets.is_empty());
        loop {
            while let Ok(Some(mut chunk)) = response.chunk().await {
                while let Some(event) = decoder.next(&mut chunk) {
                    match event {
                        Ok(SseEvent::Message(event)) if event.event == "message" => {
                            self.deliver(event.data.into(), awaited)
                        }
                        Ok(SseEvent::Message(_)) => {}
                        Ok(SseEvent::Retry(milliseconds)) => {
                            retry = Duration::from_millis(milliseconds.into())
                        }
                        Err(_) if owed => return Err(Fault::Failed(RESPONSE_TOO_LONG.into())),
                        Err(_) => tracing::warn!("from the server: {}", message::TOO_LONG),
                    }
                }
                if owed
                    && awaited
                        .tickets
                        .iter()
                        .all(|ticket| self.relay.unanswered(ticket).is_none())
                {
                    // A connection can be used again only when its response has been read to the end.
                    tokio::spawn(tokio::time::timeout(RETRY, async move {
                        response.chunk().await
                    }));
                    return Ok(());
                }
            }
            decoder.reconnect();
            let last = decoder.last_event_id().cloned();
            if owed && (last.is_none() || awaited.stateless) {
                return Ok(());
            }
            let mut failures = 0;
            response = loop {
                tokio::time::sleep(retry + RETRY * failures.min(LONGEST_BACKOFF)).await;
                match self.open_stream(last.as_deref()).await {
                    Err(Fault::Failed(_) | Fault::Refused(_))
                        if !owed || failures < MAX_FAILURES =>
                    {
                        failures += 1
                    }
                    opened => break opened?,
                }
            };
        }
    }

    async fn open_stream(&self, last_event: Option<&str>) -> Result<Response, Fault> {
        let mut headers = lock(&self.agreed).clone();
        let last_event = last_event.and_then(|id| HeaderValue::from_bytes(id.as_bytes()).ok());
        headers.extend(last_event.map(|id| (HeaderName::from_static("last-event-id"), id)));
        let response = self
            .send(self.request(Method::GET, headers).header(ACCEPT, EVENTS))
            .await?;
        if is_stream(&response) {
            Ok(response)
        } else {
            Err(self.refusal(response.status(), b""))
        }
    }

    fn deliver(&self, message: Vec<u8>, awaited: &Awaited) {
        let mut line = on_one_line(message);
        if line.is_empty() {
            return;
        }
        match awaited.method.as_str() {
            "tools/list" if awaited.stateless => {
                let list = Json::parse(&line).get("result").get("tools");
                let sound = lock(&self.mirror)
                    .learn(&list)
                    .map(|sound| list.replaced_in(&line, &sound));
                line = sound.unwrap_or(line);
            }
            "initialize" => {
                let revision = Json::parse(&line)
                    .get("result")
                    .get("protocolVersion")
                    .bytes();
                let revision = HeaderValue::from_bytes(&revision)
                    .ok()
                    .filter(|revision| !revision.is_empty());
                lock(&self.agreed).extend(revision.map(|revision| (VERSION, revision)));
            }
            _ => {}
        }
        let line = message::line(line);
        let pass_on = || self.relay.server_sent(Line::Whole(&line));
        if line.len() <= QUICK_BYTES {
            pass_on()
        } else {
            tokio::task::block_in_place(pass_on)
        };
    }

    fn request(&self, method: Method, headers: HeaderMap) -> RequestBuilder {
        self.client
            .request(method, self.endpoint.url.clone())
            .headers(headers)
    }

    fn posting(&self, headers: HeaderMap, body: Vec<u8>) -> RequestBuilder {
        let request = self
            .request(Method::POST, headers)
            .header(CONTENT_TYPE, "application/json");
        request
            .header(ACCEPT, "application/json, text/event-stream")
            .body(body)
    }

    /// A response whose status is good.
    async fn send(&self, request: RequestBuilder) -> Result<Response, Fault> {
        let request = request.build().map_err(|error| self.broken(error))?;
        let in_session = request.headers().contains_key(SESSION);
        let mut response = self
            .client
            .execute(request)
            .await
            .map_err(|error| self.broken(error))?;
        if response.status().is_success() {
            return Ok(response);
        }
        let (status, body) = (response.status(), self.body(&mut response).await?);
        let no_such_method = Json::parse(&body).get("error").get("code").raw() == b"-32601";
        if status == StatusCode::NOT_FOUND && in_session && !no_such_method {
            return Err(Fault::Gone(format!(
                "the server at {} has ended the session",
                self.endpoint.name()
            )));
        }
        Err(self.refusal(status, &body))
    }

    async fn body(&self, response: &mut Response) -> Result<Vec<u8>, Fault> {
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| self.broken(error))? {
            if body.len() + chunk.len() > MAX_BYTES {
                return Err(Fault::Failed(RESPONSE_TOO_LONG.into()));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }

    /// The server's own error if it gave one, which often lacks the request's id.
    fn refusal(&self, status: StatusCode, body: &[u8]) -> Fault {
        let error = Json::parse(body).get("error");
        if error
            .get("code")
            .raw()
            .last()
            .is_some_and(u8::is_ascii_digit)
            && error.get("message").is_string()
        {
            return Fault::Refused(on_one_line(error.raw().into()));
        }
        let excerpt = String::from_utf8_lossy(&body[..body.len().min(EXCERPT_BYTES)]);
        let hint = if status == StatusCode::UNAUTHORIZED {
            " (give credentials with --header-env)"
        } else {
            ""
        };
        let name = self.endpoint.name();
        Fault::Failed(format!(
            "the server at {name} answered {status} with no MCP message{hint}: {:?}",
            excerpt.trim()
        ))
    }

    fn broken(&self, error: reqwest::Error) -> Fault {
        let error = error.without_url();
        let innermost = std::iter::successors(error.source(), |&cause| cause.source())
            .last()
            .unwrap_or(&error);
        let cause = format!(
            "the connection to the server at {} failed: {innermost}",
            self.endpoint.name()
        );
        let refused = innermost.downcast_ref().map(std::io::Error::kind)
            == Some(std::io::ErrorKind::ConnectionRefused);
        if refused {
            Fault::Gone(cause)
        } else {
            Fault::Failed(cause)
        }
    }
}

fn is_stream(response: &Response) -> bool {
    let kind = response
        .headers()
        .get(CONTENT_TYPE)
        .map_or(&[][..], HeaderValue::as_bytes);
    kind.to_ascii_lowercase().starts_with(EVENTS.as_bytes())
}

/// In JSON a line end is white space, and on a pipe it would end the message.
fn on_one_line(mut json: Vec<u8>) -> Vec<u8> {
    json.truncate(json.trim_ascii_end().len());
    let first = memchr::memchr2(b'\n', b'\r', &json).unwrap_or(json.len());
    json[first..]
        .iter_mut()
        .filter(|byte| matches!(byte, b'\n' | b'\r'))
        .for_each(|byte| *byte = b' ');
    json
}
