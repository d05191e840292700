//! Sends HTTP requests to the server, and says what kind of failure each one met.

use std::error::Error;
use std::io;

use bytes::Bytes;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName};
use reqwest::{Method, RequestBuilder, Response, StatusCode};

use super::Endpoint;
use crate::message::{self, MAX_BYTES, RESPONSE_TOO_LONG};

/// The header that carries the session's id.
pub(super) const SESSION_HEADER: HeaderName = HeaderName::from_static("mcp-session-id");

const EVENT_STREAM: &str = "text/event-stream";

/// JSON-RPC's code for an unknown method.
const METHOD_NOT_FOUND: &[u8] = b"-32601";

/// An error message quotes at most this much of an HTTP error's body.
const MAX_EXCERPT_BYTES: usize = 300;

/// An HTTP client for one server.
pub(super) struct Connection {
    endpoint: Endpoint,
    client: reqwest::Client,
}

/// Why an HTTP exchange brought no answer.
pub(super) enum Fault {
    /// This exchange failed for this reason, but a later one may succeed.
    Failed(String),
    /// The server refused with this JSON-RPC error.
    Refused(Vec<u8>),
    /// The server has ended the session, and did not take the request. This says so in words.
    SessionEnded(String),
    /// The server has gone, for this reason.
    Gone(String),
}

impl Connection {
    pub fn new(endpoint: Endpoint) -> reqwest::Result<Self> {
        let client = endpoint.client()?;
        Ok(Self { endpoint, client })
    }

    /// Posts a message. The response has a successful status, and may be a stream.
    pub async fn post(&self, headers: HeaderMap, body: Bytes) -> Result<Response, Fault> {
        let request = self
            .request(Method::POST, headers)
            .header(CONTENT_TYPE, "application/json")
            .header(ACCEPT, "application/json, text/event-stream")
            .body(body);
        self.send(request).await
    }

    /// Asks for a stream of events. Any other response is a fault.
    pub async fn get_stream(&self, headers: HeaderMap) -> Result<Response, Fault> {
        let request = self.request(Method::GET, headers);
        let response = self.send(request.header(ACCEPT, EVENT_STREAM)).await?;
        if !is_stream(&response) {
            return Err(self.fault_of_response(response.status(), b""));
        }
        Ok(response)
    }

    /// Asks the server to end the session that `headers` name, and ignores the outcome.
    pub async fn delete(&self, headers: HeaderMap) {
        let _ = self.request(Method::DELETE, headers).send().await;
    }

    /// Reads a whole body of at most [`MAX_BYTES`].
    pub async fn read_body(&self, response: &mut Response) -> Result<Vec<u8>, Fault> {
        let mut body = Vec::new();
        loop {
            let chunk = match response.chunk().await {
                Ok(Some(chunk)) => chunk,
                Ok(None) => return Ok(body),
                Err(error) => return Err(self.fault_of_error(error)),
            };
            if body.len() + chunk.len() > MAX_BYTES {
                return Err(Fault::Failed(RESPONSE_TOO_LONG.into()));
            }
            body.extend_from_slice(&chunk);
        }
    }

    /// The fault for a response that does not answer its request.
    ///
    /// If the body holds a JSON-RPC error, only the error is taken from it, because the message
    /// around such an error often lacks the request's id.
    pub fn fault_of_response(&self, status: StatusCode, body: &[u8]) -> Fault {
        let document = message::parse(body);
        let error = document.root().get("error");
        let code = error.get("code").raw();
        let has_numeric_code = code.last().is_some_and(u8::is_ascii_digit);
        if has_numeric_code && error.get("message").is_string() {
            return Fault::Refused(on_one_line(error.raw().into()));
        }

        let name = self.endpoint.name();
        let hint = if status == StatusCode::UNAUTHORIZED {
            " (give credentials with --header-env)"
        } else {
            ""
        };
        let excerpt = String::from_utf8_lossy(&body[..body.len().min(MAX_EXCERPT_BYTES)]);
        let excerpt = excerpt.trim();
        Fault::Failed(format!(
            "the server at {name} answered {status} with no MCP message{hint}: {excerpt:?}"
        ))
    }

    fn request(&self, method: Method, headers: HeaderMap) -> RequestBuilder {
        let url = self.endpoint.url.clone();
        self.client.request(method, url).headers(headers)
    }

    /// Sends a request, and returns the response if its status is successful.
    async fn send(&self, request: RequestBuilder) -> Result<Response, Fault> {
        let to_fault = |error| self.fault_of_error(error);
        let request = request.build().map_err(to_fault)?;
        let is_in_session = request.headers().contains_key(SESSION_HEADER);
        let mut response = self.client.execute(request).await.map_err(to_fault)?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }

        // Within a session, 404 means that the session has ended, unless the body says that only
        // the method was not found.
        let body = self.read_body(&mut response).await?;
        if status == StatusCode::NOT_FOUND && is_in_session && !is_method_not_found(&body) {
            let name = self.endpoint.name();
            let cause = format!("the server at {name} has ended the session");
            return Err(Fault::SessionEnded(cause));
        }
        Err(self.fault_of_response(status, &body))
    }

    /// The fault for a failure of the connection itself.
    fn fault_of_error(&self, error: reqwest::Error) -> Fault {
        // The URL may hold a secret.
        let error = error.without_url();
        let mut innermost: &(dyn Error + 'static) = &error;
        while let Some(source) = innermost.source() {
            innermost = source;
        }

        let name = self.endpoint.name();
        let cause = format!("the connection to the server at {name} failed: {innermost}");
        match innermost.downcast_ref().map(io::Error::kind) {
            Some(io::ErrorKind::ConnectionRefused) => Fault::Gone(cause),
            _ => Fault::Failed(cause),
        }
    }
}

/// Whether the response's body is a stream of server-sent events.
pub(super) fn is_stream(response: &Response) -> bool {
    let Some(content_type) = response.headers().get(CONTENT_TYPE) else {
        return false;
    };
    let content_type = content_type.as_bytes().to_ascii_lowercase();
    content_type.starts_with(EVENT_STREAM.as_bytes())
}

/// Replaces line breaks with spaces. In JSON both are whitespace, but on the client's pipe a line
/// break would end the message.
pub(super) fn on_one_line(mut json: Vec<u8>) -> Vec<u8> {
    json.truncate(json.trim_ascii_end().len());
    if let Some(first_break) = memchr::memchr2(b'\n', b'\r', &json) {
        for byte in &mut json[first_break..] {
            if matches!(byte, b'\n' | b'\r') {
                *byte = b' ';
            }
        }
    }
    json
}

fn is_method_not_found(body: &[u8]) -> bool {
    let document = message::parse(body);
    document.root().get("error").get("code").raw() == METHOD_NOT_FOUND
}
