//! Who may use the gateway.

use std::net::SocketAddr;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, header};
use toolspool_http::{is_loopback_address, is_loopback_host};

use crate::fault::Fault;

/// For a gateway that has no token.
pub(crate) fn admit_local(headers: &HeaderMap) -> Result<(), Fault> {
    if is_from_a_page(headers) || !is_for_loopback(headers) {
        Err(Fault::NotLocal)
    } else {
        Ok(())
    }
}

/// A browser adds one of these to whatever a page sends, and the page cannot take them off.
fn is_from_a_page(headers: &HeaderMap) -> bool {
    headers.contains_key(header::ORIGIN)
        || headers
            .get("sec-fetch-site")
            .is_some_and(|site| site != "none")
}

/// A page whose name was made to resolve to loopback still sends that name.
fn is_for_loopback(headers: &HeaderMap) -> bool {
    let names_it = |host: Authority| is_loopback_host(host.host());
    headers
        .get(header::HOST)
        .is_none_or(|host| Authority::try_from(host.as_bytes()).is_ok_and(names_it))
}

/// Whether the client can open the store's files. Behind a local proxy it is somewhere else.
pub(crate) fn shares_this_machine(peer: SocketAddr, headers: &HeaderMap) -> bool {
    let proxied = ["forwarded", "x-forwarded-for", "x-real-ip"]
        .iter()
        .any(|&name| headers.contains_key(name));
    is_loopback_address(peer.ip()) && !proxied
}
