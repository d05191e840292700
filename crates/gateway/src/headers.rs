//! The headers that the gateway removes or adds. All others cross it unchanged.

use axum::http::{HeaderMap, HeaderName, HeaderValue, header};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use toolspool_guard::Plan;

/// The request header that carries the gateway's own token. It is not sent upstream.
pub const TOKEN_HEADER: &str = "x-toolspool-token";

/// The response header that lists the call ids of the request's withheld results, separated by
/// commas.
pub const WITHHELD_HEADER: &str = "x-toolspool-withheld";

/// Proxies commonly allow 4 KiB for all of a response's headers.
const MAX_WITHHELD_HEADER_BYTES: usize = 2 << 10;

const ESCAPED_IN_WITHHELD_HEADER: &AsciiSet = &CONTROLS.add(b' ').add(b',').add(b'%');

/// These headers concern one connection, and not the message.
const HOP_BY_HOP_HEADERS: [&str; 9] = [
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

/// These headers describe the bytes of a body.
const BODY_HEADERS: [&str; 6] = [
    "content-encoding",
    "content-length",
    "content-md5",
    "content-digest",
    "repr-digest",
    "digest",
];

/// The items of a header that is a comma-separated list, and that may occur several times.
pub(crate) fn list_items(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &[u8]> {
    headers
        .get_all(name)
        .into_iter()
        .flat_map(|list| list.as_bytes().split(|&byte| byte == b','))
        .map(<[u8]>::trim_ascii)
}

/// The headers of a client's request that go on to the provider.
pub(crate) fn for_upstream(headers: &HeaderMap) -> HeaderMap {
    let mut forwarded = end_to_end(headers);
    for name in ["host", "expect", TOKEN_HEADER] {
        forwarded.remove(name);
    }
    forwarded
}

/// A copy of `headers` without those that concern one connection. `Connection` can name more of
/// them.
pub(crate) fn end_to_end(headers: &HeaderMap) -> HeaderMap {
    let mut forwarded = headers.clone();
    for listed in list_items(headers, header::CONNECTION) {
        if let Ok(name) = HeaderName::from_bytes(listed) {
            forwarded.remove(name);
        }
    }
    for name in HOP_BY_HOP_HEADERS {
        forwarded.remove(name);
    }
    forwarded
}

/// Removes the headers that are no longer true once the body has been edited.
pub(crate) fn remove_body_headers(headers: &mut HeaderMap) {
    for name in BODY_HEADERS {
        headers.remove(name);
    }
}

/// Adds [`WITHHELD_HEADER`] if the plan withholds anything. If not all results fit, the newest are
/// listed. A result that has no call id is listed by its tool's name.
pub(crate) fn add_withheld_header(headers: &mut HeaderMap, plan: &Plan) {
    let mut names = Vec::new();
    let mut header_bytes = 0;
    for result in plan.withheld().rev() {
        let name = if result.call_id.is_empty() {
            &result.tool
        } else {
            &result.call_id
        };
        let name = utf8_percent_encode(name, ESCAPED_IN_WITHHELD_HEADER).to_string();
        header_bytes += name.len() + ",".len();
        if header_bytes > MAX_WITHHELD_HEADER_BYTES {
            break;
        }
        names.push(name);
    }
    if names.is_empty() {
        return;
    }

    names.reverse();
    let value = HeaderValue::try_from(names.join(",")).expect("escaped names are visible ASCII");
    headers.insert(WITHHELD_HEADER, value);
}
