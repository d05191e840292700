//! The set-up that all of toolspool's HTTP clients share.
//!
//! This crate decides which hosts count as loopback, and when the system's proxy and root
//! certificates are used. It also turns retries off and sets the timeouts of a connection. Each
//! caller adds what is its own, such as a redirect policy and headers.

mod roots;

use std::net::IpAddr;
use std::time::Duration;

use reqwest::{Client, ClientBuilder, Url};

pub use self::roots::ExtraRoots;

/// A server that has not accepted a connection after this time counts as unreachable.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// The kind of server that a client is built for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination {
    /// A server on this machine, without TLS. The client uses no proxy. It also loads no root
    /// certificates, because loading them is slow and a bare container has none.
    PlainLoopback,
    /// A server on this machine, with TLS. The client uses no proxy.
    TlsLoopback,
    /// A server on another machine. The client uses the system's proxy, if there is one.
    Remote,
}

impl Destination {
    /// The kind of server that `url` names.
    pub fn of(url: &Url) -> Self {
        if !url.host_str().is_some_and(is_loopback_host) {
            Self::Remote
        } else if url.scheme() == "http" {
            Self::PlainLoopback
        } else {
            Self::TlsLoopback
        }
    }
}

/// Returns the builder of a client for `destination`. The client never retries a request, because a
/// second model request costs money and a second tool call repeats its effects.
///
/// The client closes a connection that has been idle for `idle_timeout`. Choose a shorter time than
/// the server's own, because a request fails if it is sent while the server closes the connection.
pub fn client_builder(destination: Destination, idle_timeout: Duration) -> ClientBuilder {
    let builder = Client::builder()
        .retry(reqwest::retry::never())
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_idle_timeout(idle_timeout);
    match destination {
        Destination::PlainLoopback => builder.no_proxy().tls_certs_only([]),
        Destination::TlsLoopback => builder.no_proxy(),
        Destination::Remote => builder,
    }
}

/// Whether `host` is `localhost` or a loopback address. The host has no port, and an IPv6 address
/// may be in brackets.
pub fn is_loopback_host(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(is_loopback_address)
}

/// Whether `address` is a loopback address. An IPv4 address that is mapped into IPv6 counts too.
pub fn is_loopback_address(address: IpAddr) -> bool {
    address.to_canonical().is_loopback()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_host_and_the_scheme_decide_the_destination() {
        for (url, expected) in [
            ("http://localhost:8787", Destination::PlainLoopback),
            ("http://LOCALHOST", Destination::PlainLoopback),
            ("http://127.0.0.2", Destination::PlainLoopback),
            ("http://[::1]:8787", Destination::PlainLoopback),
            ("http://[::ffff:127.0.0.1]", Destination::PlainLoopback),
            ("https://localhost", Destination::TlsLoopback),
            ("http://localhost.example.test", Destination::Remote),
            ("https://192.0.2.1", Destination::Remote),
        ] {
            assert_eq!(Destination::of(&url.parse().unwrap()), expected, "{url}");
        }
    }
}
