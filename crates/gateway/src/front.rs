//! Every request's first stop: is it admitted, whose is it, and does it hold a conversation?

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, BodyDataStream, HttpBody};
use axum::extract::{ConnectInfo, Request, State};
use axum::http::request::Parts;
use axum::http::{Method, header};
use axum::response::{IntoResponse, Response};
use futures_util::TryStreamExt;
use toolspool_dialects::{Api, Endpoint};
use tracing::{debug, warn};

use crate::exchange::Exchange;
use crate::fault::Fault;
use crate::tenants::Tenants;
use crate::{MCP_PATH, TOKEN_HEADER, admission, metrics, routing, upstream};

/// A client that is still sending when its connection closes sees a broken pipe, and not the error that was for it.
const DRAIN_LIMIT: Duration = Duration::from_secs(10);

const BEARER: &[u8] = b"Bearer ";

pub(crate) async fn answer(
    State(tenants): State<Arc<Tenants>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    request: Request,
) -> Response {
    let path = request.uri().path();
    let guessed = if request.headers().contains_key("anthropic-version") {
        Api::Anthropic
    } else {
        Api::Chat
    };
    let api = Endpoint::at(path)
        .map(|endpoint| endpoint.api)
        .or(Api::owning(path))
        .unwrap_or(guessed);
    let path = path.to_owned();
    let (request, body) = request.into_parts();
    let mut body = body.into_data_stream();
    dispatch(&tenants, peer, request, &mut body)
        .await
        .unwrap_or_else(|fault| {
            tokio::spawn(tokio::time::timeout(
                DRAIN_LIMIT,
                body.try_all(|_| async { true }),
            ));
            tenants.all[0]
                .metrics
                .faults
                .add(fault.status().as_u16(), 1);
            match fault {
                // Clients probe for these as a matter of course.
                Fault::WebSocket | Fault::NoUpstream => debug!(path, "{fault}"),
                _ => warn!(path, "{fault}"),
            }
            fault.response(api)
        })
}

async fn dispatch(
    tenants: &Tenants,
    peer: SocketAddr,
    request: Parts,
    body: &mut BodyDataStream,
) -> Result<Response, Fault> {
    let path = request.uri.path();
    // A load balancer has no token.
    if path == "/healthz" {
        return Ok("ok\n".into_response());
    }
    // An embedded store with no token has only local clients, which read it themselves.
    let reads = cfg!(feature = "shared-store")
        && path.trim_end_matches('/') == MCP_PATH
        && (tenants.have_tokens() || tenants.all[0].guard.ledger().is_shared());
    let header = |name: &str| request.headers.get(name).map(|value| value.as_bytes());
    // Everywhere else that header holds the provider's key.
    let bearer = header("authorization")
        .filter(|_| reads)
        .and_then(|value| value.split_at_checked(BEARER.len()));
    let bearer = bearer
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case(BEARER))
        .map(|(_, token)| token);
    let shared = tenants.admit(header(TOKEN_HEADER).or(bearer), &request.headers)?;
    #[cfg(feature = "shared-store")]
    if reads {
        let body = Body::from_stream(std::mem::replace(body, Body::empty().into_data_stream()));
        return Ok(shared
            .reader
            .answer(Request::from_parts(request, body))
            .await);
    }
    if path == "/metrics" {
        return Ok((
            [(header::CONTENT_TYPE, metrics::CONTENT_TYPE)],
            shared.metrics.text(),
        )
            .into_response());
    }
    if request
        .headers
        .get(header::UPGRADE)
        .is_some_and(|to| to.as_bytes().eq_ignore_ascii_case(b"websocket"))
    {
        return Err(Fault::WebSocket);
    }
    if routing::is_indirect(path) {
        return Err(Fault::IndirectPath);
    }
    let upstream = shared
        .settings
        .upstreams
        .of(path)
        .ok_or(Fault::NoUpstream)?;
    if let Some(endpoint) = Endpoint::at(path).filter(|_| request.method == Method::POST) {
        let local_client = admission::shares_this_machine(peer, &request.headers);
        return Exchange {
            shared,
            endpoint,
            upstream,
            request,
            local_client,
        }
        .run(body)
        .await;
    }
    let body = std::mem::replace(body, Body::empty().into_data_stream());
    let body = (!body.is_end_stream()).then(|| reqwest::Body::wrap_stream(body));
    shared
        .clients
        .send(&upstream, &request, body)
        .await
        .map(upstream::pass_on)
}
