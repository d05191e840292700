//! Where the server is, and the headers that it wants. Both may hold secrets, so no message quotes either.

use std::time::Duration;

use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::redirect::Policy;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Shorter than the five seconds for which Node and uvicorn keep an idle connection: a request that is sent into one
/// that is closing fails, and a tool call cannot be tried again.
const IDLE_TIMEOUT: Duration = Duration::from_secs(3);

const MAX_REDIRECTS: usize = 5;

pub struct Endpoint {
    pub(super) url: Url,
    headers: HeaderMap,
}

#[derive(Debug, thiserror::Error)]
pub enum EndpointError {
    #[error("the server's URL must be whole and start with http:// or https://")]
    Url,
    #[error("a header must be written as `Name: value`")]
    HeaderName,
    #[error("the value of the header {0} has a line end or another control character")]
    HeaderValue(HeaderName),
}

impl Endpoint {
    pub fn new(url: &str) -> Result<Self, EndpointError> {
        let url = Url::parse(url)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        Ok(Self {
            url: url.ok_or(EndpointError::Url)?,
            headers: HeaderMap::new(),
        })
    }

    /// Sends `Name: value` with every request.
    pub fn add_header(&mut self, header: &str) -> Result<(), EndpointError> {
        let (name, value) = header.split_once(':').ok_or(EndpointError::HeaderName)?;
        let name: HeaderName = name.trim().parse().map_err(|_| EndpointError::HeaderName)?;
        let value = HeaderValue::from_bytes(value.trim().as_bytes());
        let mut value = value.map_err(|_| EndpointError::HeaderValue(name.clone()))?;
        value.set_sensitive(true);
        self.headers.insert(name, value);
        Ok(())
    }

    /// The host and port, which hold no secret.
    pub fn name(&self) -> String {
        let port = self
            .url
            .port()
            .map_or(String::new(), |port| format!(":{port}"));
        format!("{}{port}", self.url.host_str().unwrap_or_default())
    }

    pub(super) fn client(&self) -> reqwest::Result<reqwest::Client> {
        // Servers redirect `/mcp` to `/mcp/`. Any other origin must not get the headers, and only 307 and 308 keep a POST.
        let origin = self.url.origin();
        let redirects = Policy::custom(move |attempt| {
            let safe =
                attempt.url().origin() == origin && matches!(attempt.status().as_u16(), 307 | 308);
            if safe && attempt.previous().len() <= MAX_REDIRECTS {
                attempt.follow()
            } else {
                attempt.stop()
            }
        });
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("toolspool/", env!("CARGO_PKG_VERSION")))
            .default_headers(self.headers.clone())
            .redirect(redirects)
            .retry(reqwest::retry::never())
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_idle_timeout(IDLE_TIMEOUT);
        let host = self
            .url
            .host_str()
            .unwrap_or_default()
            .trim_matches(['[', ']']);
        if host == "localhost"
            || host
                .parse()
                .is_ok_and(|address: std::net::IpAddr| address.is_loopback())
        {
            // The system's proxy is for other machines, and its certificates take a while to load.
            builder = builder.no_proxy();
            if self.url.scheme() == "http" {
                builder = builder.tls_certs_only([]);
            }
        }
        builder.build()
    }
}
