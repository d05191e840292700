//! Sending a request to the provider, and turning its response into one for the client.

use std::error::Error;
use std::sync::OnceLock;
use std::time::Duration;

use axum::body::Body;
use axum::http::request::Parts;
use axum::response::Response;
use reqwest::Client;
use toolspool_http::{Destination, ExtraRoots, client_builder};

use crate::fault::Fault;
use crate::{Upstream, headers};

/// The gateway closes an idle connection after this time, which is sooner than providers do.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);

/// An upstream that sends nothing for this long is taken to be gone. Anthropic may work for an hour
/// on a request that is not streamed, and some clients never give up.
const STALL_TIMEOUT: Duration = Duration::from_secs(65 * 60);

/// A client that is built when it is first needed, or the reason why it could not be built.
type LazyClient = OnceLock<Result<Client, String>>;

/// One HTTP client for each kind of destination.
#[derive(Default)]
pub(crate) struct Clients {
    extra_roots: ExtraRoots,
    plain_loopback: LazyClient,
    tls_loopback: LazyClient,
    remote: LazyClient,
}

impl Clients {
    pub fn trusting(extra_roots: ExtraRoots) -> Self {
        Self {
            extra_roots,
            ..Self::default()
        }
    }

    /// Forwards `request` with `body`, and waits for the response's headers.
    pub async fn send(
        &self,
        upstream: &Upstream,
        request: &Parts,
        body: Option<reqwest::Body>,
    ) -> Result<reqwest::Response, Fault> {
        let client = self.client_for(upstream)?;

        let url = upstream.join(request.uri.path(), request.uri.query());
        let mut outgoing = reqwest::Request::new(request.method.clone(), url);
        *outgoing.headers_mut() = headers::for_upstream(&request.headers);
        *outgoing.body_mut() = body;

        let response = client.execute(outgoing).await;
        response.map_err(|error| failure(upstream, error))
    }

    fn client_for(&self, upstream: &Upstream) -> Result<&Client, Fault> {
        let destination = upstream.destination();
        let client = match destination {
            Destination::PlainLoopback => &self.plain_loopback,
            Destination::TlsLoopback => &self.tls_loopback,
            Destination::Remote => &self.remote,
        };
        let build = || build_client(destination, &self.extra_roots).map_err(root_cause);
        match client.get_or_init(build) {
            Ok(client) => Ok(client),
            Err(cause) => Err(Fault::Upstream {
                upstream: upstream.to_string(),
                cause: cause.clone(),
            }),
        }
    }
}

/// The client follows no redirect, because that would take the credentials to another host. It
/// decompresses nothing, because bodies are forwarded as they came.
fn build_client(destination: Destination, extra_roots: &ExtraRoots) -> reqwest::Result<Client> {
    extra_roots
        .add_to(client_builder(destination, IDLE_TIMEOUT))
        .redirect(reqwest::redirect::Policy::none())
        .read_timeout(STALL_TIMEOUT)
        .no_gzip()
        .no_deflate()
        .no_brotli()
        .no_zstd()
        .build()
}

/// The fault to answer with when talking to `upstream` has failed.
pub(crate) fn failure(upstream: &Upstream, error: reqwest::Error) -> Fault {
    Fault::Upstream {
        upstream: upstream.to_string(),
        cause: root_cause(error),
    }
}

/// The message of the innermost cause. It never has the URL, because Gemini's URL holds the API
/// key.
pub(crate) fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let mut innermost: &dyn Error = &error;
    while let Some(source) = innermost.source() {
        innermost = source;
    }
    innermost.to_string()
}

/// A response with the provider's status and headers, and no body yet.
pub(crate) fn head_of(upstream: &reqwest::Response) -> Response {
    let mut response = Response::new(Body::empty());
    *response.status_mut() = upstream.status();
    *response.headers_mut() = headers::end_to_end(upstream.headers());
    response
}

/// The provider's response for the client. Its body streams through unread.
pub(crate) fn pass_on(upstream: reqwest::Response) -> Response {
    let mut response = head_of(&upstream);
    *response.body_mut() = Body::new(reqwest::Body::from(upstream));
    response
}
