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
use crate::shared::Shared;
use crate::{admission, metrics, routing, upstream};

/// A client that is still sending when its connection closes sees a broken pipe, and not the error that was for it.
const DRAIN_LIMIT: Duration = Duration::from_secs(10);

pub(crate) async fn answer(
    State(shared): State<Arc<Shared>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    request: Request,
) -> Response {
    let path = request.uri().path();
    let guessed = if request.headers().contains_key("anthropic-version") { Api::Anthropic } else { Api::Chat };
    let api = Endpoint::at(path).map(|endpoint| endpoint.api).or(Api::owning(path)).unwrap_or(guessed);
    let path = path.to_owned();
    let (request, body) = request.into_parts();
    let mut body = body.into_data_stream();
    dispatch(shared.clone(), peer, request, &mut body).await.unwrap_or_else(|fault| {
        tokio::spawn(tokio::time::timeout(DRAIN_LIMIT, body.try_all(|_| async { true })));
        shared.metrics.faults.add(fault.status().as_u16(), 1);
        match fault {
            // Clients probe for these as a matter of course.
            Fault::WebSocket | Fault::NoUpstream => debug!(path, "{fault}"),
            _ => warn!(path, "{fault}"),
        }
        fault.response(api)
    })
}

async fn dispatch(
    shared: Arc<Shared>,
    peer: SocketAddr,
    request: Parts,
    body: &mut BodyDataStream,
) -> Result<Response, Fault> {
    let path = request.uri.path();
    // A load balancer has no token.
    if path == "/healthz" {
        return Ok("ok\n".into_response());
    }
    admission::admit(shared.settings.token.as_deref(), &request.headers)?;
    if path == "/metrics" {
        return Ok(([(header::CONTENT_TYPE, metrics::CONTENT_TYPE)], shared.metrics.text()).into_response());
    }
    if request.headers.get(header::UPGRADE).is_some_and(|to| to.as_bytes().eq_ignore_ascii_case(b"websocket")) {
        return Err(Fault::WebSocket);
    }
    if routing::is_indirect(path) {
        return Err(Fault::IndirectPath);
    }
    let upstream = shared.settings.upstreams.of(path).ok_or(Fault::NoUpstream)?;
    if let Some(endpoint) = Endpoint::at(path).filter(|_| request.method == Method::POST) {
        let local_client = admission::shares_this_machine(peer, &request.headers);
        return Exchange { shared, endpoint, upstream, request, local_client }.run(body).await;
    }
    let body = std::mem::replace(body, Body::empty().into_data_stream());
    let body = (!body.is_end_stream()).then(|| reqwest::Body::wrap_stream(body));
    shared.clients.send(&upstream, &request, body).await.map(upstream::pass_on)
}
