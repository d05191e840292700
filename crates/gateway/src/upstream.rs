//! Sending to the provider, and what crosses the gateway unchanged.

use std::error::Error as _;
use std::sync::OnceLock;
use std::time::Duration;

use axum::body::Body;
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, header};
use axum::response::Response;
use reqwest::Client;
use toolspool_http::{Destination, client_builder};

use crate::fault::Fault;
use crate::{TOKEN_HEADER, Upstream};

/// Shorter than providers keep an idle connection, so that a request is not sent into one that is closing.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);

/// An upstream that sends nothing for this long has gone. The SDKs give up after 10 minutes, and some clients never.
const STALL_TIMEOUT: Duration = Duration::from_secs(15 * 60);

/// These concern one connection, not the message.
const HOP_BY_HOP: [&str; 9] = [
    "connection",
    "http2-settings",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "transfer-encoding",
    "upgrade",
];

/// These describe the bytes of a body, and are wrong for an edited one.
pub(crate) const OF_THE_BODY: [&str; 6] = [
    "content-encoding",
    "content-length",
    "content-md5",
    "content-digest",
    "repr-digest",
    "digest",
];

#[derive(Default)]
pub(crate) struct Clients([OnceLock<Result<Client, String>>; 3]);

impl Clients {
    pub async fn send(
        &self,
        to: &Upstream,
        request: &Parts,
        body: Option<reqwest::Body>,
    ) -> Result<reqwest::Response, Fault> {
        let destination = to.destination();
        let client = self.0[destination as usize].get_or_init(|| build(destination).map_err(cause));
        let client = client.as_ref().map_err(|cause| Fault::Upstream {
            upstream: to.to_string(),
            cause: cause.clone(),
        })?;
        let mut outgoing = reqwest::Request::new(
            request.method.clone(),
            to.join(request.uri.path(), request.uri.query()),
        );
        *outgoing.headers_mut() = end_to_end(request.headers.clone());
        for name in ["host", "expect", TOKEN_HEADER] {
            outgoing.headers_mut().remove(name);
        }
        *outgoing.body_mut() = body;
        client
            .execute(outgoing)
            .await
            .map_err(|error| failure(to, error))
    }
}

fn build(destination: Destination) -> reqwest::Result<Client> {
    // Following a redirect would take the client's credentials to another host.
    client_builder(destination, IDLE_TIMEOUT)
        .redirect(reqwest::redirect::Policy::none())
        .read_timeout(STALL_TIMEOUT)
        .no_gzip()
        .no_deflate()
        .no_brotli()
        .no_zstd()
        .build()
}

pub(crate) fn failure(upstream: &Upstream, error: reqwest::Error) -> Fault {
    Fault::Upstream {
        upstream: upstream.to_string(),
        cause: cause(error),
    }
}

/// The innermost cause. The URL is left out, since Gemini's holds the key.
pub(crate) fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let innermost = std::iter::successors(error.source(), |&cause| cause.source()).last();
    innermost.map_or_else(|| error.to_string(), ToString::to_string)
}

/// The upstream's status and headers, with no body yet.
pub(crate) fn head_of(upstream: &reqwest::Response) -> Response {
    let mut response = Response::new(Body::empty());
    *response.status_mut() = upstream.status();
    *response.headers_mut() = end_to_end(upstream.headers().clone());
    response
}

pub(crate) fn pass_on(upstream: reqwest::Response) -> Response {
    head_of(&upstream).map(|_| Body::new(reqwest::Body::from(upstream)))
}

fn end_to_end(mut headers: HeaderMap) -> HeaderMap {
    let listed = headers
        .get_all(header::CONNECTION)
        .iter()
        .flat_map(|list| list.as_bytes().split(|&byte| byte == b','));
    let listed: Vec<_> = listed
        .filter_map(|name| HeaderName::from_bytes(name.trim_ascii()).ok())
        .collect();
    for name in listed.iter().map(HeaderName::as_str).chain(HOP_BY_HOP) {
        headers.remove(name);
    }
    headers
}
