//! The URL of an MCP server and the headers to send it. Both may hold secrets, so no error message
//! quotes the URL or a header's value.

use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::redirect::Policy;
use reqwest::{StatusCode, Url};
use toolspool_http::{Destination, client_builder};

/// Node and uvicorn close an idle connection after five seconds, so the wrapper must close it
/// sooner.
const IDLE_TIMEOUT: Duration = Duration::from_secs(3);

const MAX_REDIRECTS: usize = 5;

/// An MCP server that is reached over HTTP.
pub struct Endpoint {
    pub(super) url: Url,
    headers: HeaderMap,
}

/// Why a URL or a header cannot be part of an [`Endpoint`].
#[derive(Debug, thiserror::Error)]
pub enum EndpointError {
    /// The URL cannot be parsed, or its scheme is not HTTP or HTTPS.
    #[error("the server's URL must be whole and start with http:// or https://")]
    Url,
    /// The header has no colon, or its name is not valid.
    #[error("a header must be written as `Name: value`")]
    HeaderName,
    /// The value of the named header is not valid.
    #[error("the value of the header {0} has a line end or another control character")]
    HeaderValue(HeaderName),
}

impl Endpoint {
    /// The server at `url`, with no headers yet.
    pub fn new(url: &str) -> Result<Self, EndpointError> {
        let url = Url::parse(url).map_err(|_| EndpointError::Url)?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(EndpointError::Url);
        }
        Ok(Self {
            url,
            headers: HeaderMap::new(),
        })
    }

    /// Sends `header`, which is written as `Name: value`, with every request.
    pub fn add_header(&mut self, header: &str) -> Result<(), EndpointError> {
        let (name, value) = header.split_once(':').ok_or(EndpointError::HeaderName)?;
        let name: HeaderName = name.trim().parse().map_err(|_| EndpointError::HeaderName)?;
        let Ok(mut value) = HeaderValue::from_bytes(value.trim().as_bytes()) else {
            return Err(EndpointError::HeaderValue(name));
        };
        value.set_sensitive(true);
        self.headers.insert(name, value);
        Ok(())
    }

    /// The server's host and port. They hold no secret, so messages may quote them.
    pub fn name(&self) -> String {
        let host = self.url.host_str().unwrap_or_default();
        match self.url.port() {
            Some(port) => format!("{host}:{port}"),
            None => host.to_owned(),
        }
    }

    pub(super) fn client(&self) -> reqwest::Result<reqwest::Client> {
        client_builder(Destination::of(&self.url), IDLE_TIMEOUT)
            .user_agent(concat!("toolspool/", env!("CARGO_PKG_VERSION")))
            .default_headers(self.headers.clone())
            .redirect(self.redirect_policy())
            .build()
    }

    /// Some servers redirect `/mcp` to `/mcp/`, so redirects are followed. They must stay within
    /// the origin, because no other origin may receive the headers.
    fn redirect_policy(&self) -> Policy {
        let origin = self.url.origin();
        Policy::custom(move |attempt| {
            let is_same_origin = attempt.url().origin() == origin;
            let preserves_method = matches!(
                attempt.status(),
                StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT
            );
            if is_same_origin && preserves_method && attempt.previous().len() <= MAX_REDIRECTS {
                attempt.follow()
            } else {
                attempt.stop()
            }
        })
    }
}
