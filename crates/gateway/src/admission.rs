//! Telling local clients from web pages and from clients on other machines.

use std::net::SocketAddr;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, header};
use toolspool_http::{is_loopback_address, is_loopback_host};

/// A proxy adds one of these headers to a request that it forwards.
const PROXY_HEADERS: [&str; 3] = ["forwarded", "x-forwarded-for", "x-real-ip"];

/// Whether a gateway that has no token may serve this request. Such a gateway listens on loopback,
/// but a web page in a local browser can still send requests to it.
pub(crate) fn is_from_local_program(headers: &HeaderMap) -> bool {
    !is_from_web_page(headers) && names_loopback_host(headers)
}

/// Whether the client can open the store's files. A client behind a local proxy cannot.
pub(crate) fn shares_this_machine(peer: SocketAddr, headers: &HeaderMap) -> bool {
    let is_proxied = PROXY_HEADERS.iter().any(|&name| headers.contains_key(name));
    is_loopback_address(peer.ip()) && !is_proxied
}

/// A browser adds one of these headers to whatever a page sends, and the page cannot remove them.
fn is_from_web_page(headers: &HeaderMap) -> bool {
    let fetch_site = headers.get("sec-fetch-site");
    headers.contains_key(header::ORIGIN) || fetch_site.is_some_and(|site| site != "none")
}

/// This check stops DNS rebinding: a page whose domain resolves to loopback still sends that domain
/// as the host.
fn names_loopback_host(headers: &HeaderMap) -> bool {
    let Some(host) = headers.get(header::HOST) else {
        return true;
    };
    Authority::try_from(host.as_bytes()).is_ok_and(|authority| is_loopback_host(authority.host()))
}
