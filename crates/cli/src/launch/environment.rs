//! Reading variables and settings files as a client would.

use std::io::ErrorKind;
use std::path::Path;
use std::{env, fs};

use anyhow::{Context as _, Result};

/// The variables that name a proxy.
pub(super) const PROXY_VARIABLES: [&str; 6] = [
    "https_proxy",
    "HTTPS_PROXY",
    "http_proxy",
    "HTTP_PROXY",
    "all_proxy",
    "ALL_PROXY",
];

/// The variable that names a file of certificate authorities for Node.js and Bun to trust.
pub(super) const NODE_CA_VARIABLE: &str = "NODE_EXTRA_CA_CERTS";

/// The host that the gateways listen on.
const LOOPBACK: &str = "127.0.0.1";

/// The value of a variable. An empty variable counts as absent, as it does for the clients.
pub(super) fn variable(name: &str) -> Option<String> {
    let value = env::var_os(name)?;
    if value.is_empty() {
        return None;
    }
    Some(value.to_string_lossy().into_owned())
}

/// The variables that make a client reach the gateways without its proxy, if it has one. `value_of`
/// gives a variable as the client sees it.
///
/// A proxy cannot reach this machine's loopback, and must not be handed the API key in plain HTTP.
pub(super) fn proxy_exemptions(
    value_of: impl Fn(&str) -> Option<String>,
) -> Vec<(&'static str, String)> {
    let has_proxy = PROXY_VARIABLES.iter().any(|name| value_of(name).is_some());
    if !has_proxy {
        return Vec::new();
    }
    let upper = value_of("NO_PROXY");
    let lower = value_of("no_proxy");
    vec![
        ("NO_PROXY", with_loopback(upper.as_ref().or(lower.as_ref()))),
        ("no_proxy", with_loopback(lower.as_ref().or(upper.as_ref()))),
    ]
}

/// Adds loopback to a comma-separated list of hosts, unless the list covers it already.
fn with_loopback(hosts: Option<&String>) -> String {
    let Some(hosts) = hosts else {
        return LOOPBACK.to_owned();
    };
    let covers_loopback = hosts
        .split(',')
        .any(|host| matches!(host.trim(), "*" | LOOPBACK));
    if covers_loopback {
        hosts.clone()
    } else {
        format!("{hosts},{LOOPBACK}")
    }
}

/// Reads and parses a client's settings file. This returns `None` if the file is absent or blank.
pub(super) fn read_settings<T>(
    path: &Path,
    parse: impl FnOnce(&str) -> Result<T>,
) -> Result<Option<T>> {
    let cannot_read = || format!("cannot read {}", path.display());
    let text = match fs::read_to_string(path) {
        Ok(text) => text,
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        Err(error) => return Err(error).with_context(cannot_read),
    };

    let byte_order_mark = '\u{feff}';
    let text = text.trim_start_matches(byte_order_mark).trim();
    if text.is_empty() {
        return Ok(None);
    }
    let settings = parse(text).with_context(cannot_read)?;
    Ok(Some(settings))
}

/// Reads a client's JSON file. The value is null if the file is absent or blank.
pub(crate) fn read_json(path: &Path) -> Result<serde_json::Value> {
    let value = read_settings(path, |text| Ok(serde_json::from_str(text)?))?;
    Ok(value.unwrap_or_default())
}
