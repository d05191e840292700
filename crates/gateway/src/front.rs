//! The handler of every request. It admits the request, finds its tenant, and chooses what to do.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, BodyDataStream, HttpBody};
use axum::extract::{ConnectInfo, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, header};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use toolspool_dialects::{Api, Endpoint};
use toolspool_store::Store;
use tracing::{debug, warn};

use crate::exchange::Exchange;
use crate::fault::Fault;
use crate::tenant::Tenant;
use crate::tenants::Tenants;
use crate::{MCP_PATH, TOKEN_HEADER, admission, routing, upstream};

/// After a fault, the rest of the request's body is read for this long. A client that is still
/// sending when its connection closes would see a broken pipe, and not the error.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);

const BEARER_PREFIX: &[u8] = b"Bearer ";

/// Answers one request. A fault becomes an error in the shape of the client's API.
pub(crate) async fn answer(
    State(tenants): State<Arc<Tenants>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    request: Request,
) -> Response {
    let api = likely_api(&request);
    let path = request.uri().path().to_owned();
    let (request, body) = request.into_parts();
    let mut body = body.into_data_stream();

    let fault = match dispatch(&tenants, peer, request, &mut body).await {
        Ok(response) => return response,
        Err(fault) => fault,
    };
    tokio::spawn(tokio::time::timeout(DRAIN_TIMEOUT, drain(body)));
    let status = fault.status().as_u16();
    tenants.shared.metrics.faults.add(status, 1);
    match fault {
        // Clients routinely probe for WebSocket and for other paths, so these faults are not logged
        // as warnings.
        Fault::WebSocket | Fault::NoUpstream => debug!(path, "{fault}"),
        _ => warn!(path, "{fault}"),
    }
    fault.response(api)
}

async fn dispatch(
    tenants: &Tenants,
    peer: SocketAddr,
    request: Parts,
    body: &mut BodyDataStream,
) -> Result<Response, Fault> {
    let path = request.uri.path();
    // The health check comes before admission, because a load balancer has no token.
    if path == "/healthz" {
        return Ok("ok\n".into_response());
    }

    let is_for_mcp = path.trim_end_matches('/') == MCP_PATH && serves_mcp(tenants);
    let token = token_of(&request.headers, is_for_mcp);
    let tenant = tenants.admit(token, &request.headers)?;

    #[cfg(feature = "shared-store")]
    if is_for_mcp {
        let request = Request::from_parts(request, Body::from_stream(take_body(body)));
        return Ok(tenant.read_endpoint.answer(request).await);
    }
    if path == "/metrics" {
        return Ok(tenant.shared.metrics.response());
    }
    forward(tenant, peer, request, body).await
}

/// Sends an admitted request to its upstream, through the guard if it may hold a conversation.
async fn forward(
    tenant: Arc<Tenant>,
    peer: SocketAddr,
    request: Parts,
    body: &mut BodyDataStream,
) -> Result<Response, Fault> {
    let path = request.uri.path();
    if asks_for_websocket(&request.headers) {
        return Err(Fault::WebSocket);
    }
    if routing::is_indirect(path) {
        return Err(Fault::IndirectPath);
    }
    let shared = &tenant.shared;
    let Some(upstream) = shared.settings.upstreams.of(path) else {
        return Err(Fault::NoUpstream);
    };

    if request.method == Method::POST
        && let Some(endpoint) = Endpoint::at(path)
    {
        let exchange = Exchange {
            is_local_client: admission::shares_this_machine(peer, &request.headers),
            tenant,
            endpoint,
            upstream,
            request,
        };
        return exchange.run(body).await;
    }

    // An empty stream would be sent as a chunked body, so a request without a body gets none.
    let body = if body.is_end_stream() {
        None
    } else {
        Some(reqwest::Body::wrap_stream(take_body(body)))
    };
    let response = shared.clients.send(&upstream, &request, body).await?;
    Ok(upstream::pass_on(response))
}

/// The API that the client most likely speaks. It decides only the shape of an error.
fn likely_api(request: &Request) -> Api {
    let path = request.uri().path();
    if let Some(endpoint) = Endpoint::at(path) {
        endpoint.api
    } else if let Some(owner) = Api::owning(path) {
        owner
    } else if request.headers().contains_key("anthropic-version") {
        Api::Anthropic
    } else {
        Api::Chat
    }
}

/// Whether the gateway offers `read_result`. With an embedded store and no token it does not, since
/// all of its clients are local and can read the store themselves.
fn serves_mcp(tenants: &Tenants) -> bool {
    let may_have_remote_clients = tenants.have_tokens() || tenants.stores().any(Store::is_shared);
    cfg!(feature = "shared-store") && may_have_remote_clients
}

/// The gateway's token in a request. An MCP client may give it as a bearer token. In every other
/// request, the `Authorization` header holds the provider's key.
fn token_of(headers: &HeaderMap, is_for_mcp: bool) -> Option<&[u8]> {
    match headers.get(TOKEN_HEADER) {
        Some(token) => Some(token.as_bytes()),
        None if is_for_mcp => bearer_token(headers),
        None => None,
    }
}

fn bearer_token(headers: &HeaderMap) -> Option<&[u8]> {
    let authorization = headers.get(header::AUTHORIZATION)?.as_bytes();
    let (scheme, token) = authorization.split_at_checked(BEARER_PREFIX.len())?;
    if scheme.eq_ignore_ascii_case(BEARER_PREFIX) {
        Some(token)
    } else {
        None
    }
}

fn asks_for_websocket(headers: &HeaderMap) -> bool {
    let upgrade = headers.get(header::UPGRADE);
    upgrade.is_some_and(|protocol| protocol.as_bytes().eq_ignore_ascii_case(b"websocket"))
}

/// Takes the body, and leaves an empty one in its place.
fn take_body(body: &mut BodyDataStream) -> BodyDataStream {
    std::mem::replace(body, Body::empty().into_data_stream())
}

/// Reads and discards `body` until it ends or breaks.
async fn drain(mut body: BodyDataStream) {
    while let Some(Ok(_piece)) = body.next().await {}
}
