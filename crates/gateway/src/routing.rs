//! Choosing the upstream for a request. Only the request's path decides, and only among the hosts
//! that the operator chose and the vendors' own.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use reqwest::Url;
use toolspool_dialects::{Api, Endpoint};
use toolspool_http::Destination;

/// SDKs expect a base URL to end in one of these, and a request's path starts with one too.
const VERSION_SEGMENTS: [&str; 2] = ["/v1", "/v1beta"];

/// The base URL of a provider. Parse one from a string.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Upstream(Url);

/// A text is not a valid [`Upstream`]. The message does not quote the text, which may hold a
/// secret.
#[derive(Debug, thiserror::Error)]
#[error("an upstream is an http:// or https:// URL with no user, password, query or fragment")]
pub struct BadUpstream;

/// Where requests are forwarded to. By default, each API goes to its vendor.
#[derive(Clone, Debug, Default)]
pub struct Upstreams {
    /// The upstream for every path, in place of the vendors.
    pub all: Option<Upstream>,
    /// The upstream for one API, in place of its vendor and of `all`.
    pub by_api: BTreeMap<Api, Upstream>,
}

impl Upstreams {
    /// The upstream for `path`, if it has one.
    ///
    /// A vendor is chosen only for a path that its API alone owns. A guess could send an API key to
    /// the wrong company.
    pub(crate) fn of(&self, path: &str) -> Option<Upstream> {
        let owner = Api::owning(path);
        let api = owner.or_else(|| Endpoint::at(path).map(|endpoint| endpoint.api));
        let for_api = api.and_then(|api| match api {
            // A host that stands in for Gemini serves both of its APIs.
            Api::Interactions => self.by_api.get(&api).or(self.by_api.get(&Api::Gemini)),
            _ => self.by_api.get(&api),
        });
        if let Some(chosen) = for_api.or(self.all.as_ref()) {
            return Some(chosen.clone());
        }
        owner?.vendor().parse().ok()
    }
}

impl Upstream {
    pub(crate) fn host(&self) -> &str {
        self.0.host_str().unwrap_or_default()
    }

    /// The URL of `path` under this base. A version that ends the base and starts the path appears
    /// only once.
    pub(crate) fn join(&self, path: &str, query: Option<&str>) -> Url {
        let base = self.0.path().trim_end_matches('/');
        let mut url = self.0.clone();
        url.set_path(&[base, without_repeated_version(base, path)].concat());
        url.set_query(query);
        url
    }

    pub(crate) fn destination(&self) -> Destination {
        Destination::of(&self.0)
    }
}

fn without_repeated_version<'a>(base: &str, path: &'a str) -> &'a str {
    for version in VERSION_SEGMENTS {
        if base.ends_with(version)
            && let Some(rest) = path.strip_prefix(version)
            && rest.starts_with('/')
        {
            return rest;
        }
    }
    path
}

/// Whether the rules for URLs would turn `path` into another path, which could lie outside the
/// upstream's base or outside the API.
pub(crate) fn is_indirect(path: &str) -> bool {
    !path.starts_with('/') || path.contains('\\') || path.split('/').any(is_dot_segment)
}

fn is_dot_segment(segment: &str) -> bool {
    let decoded = segment.to_ascii_lowercase().replace("%2e", ".");
    decoded == "." || decoded == ".."
}

impl FromStr for Upstream {
    type Err = BadUpstream;

    fn from_str(text: &str) -> Result<Self, BadUpstream> {
        let url = Url::parse(text.trim()).map_err(|_| BadUpstream)?;
        let is_http = matches!(url.scheme(), "http" | "https");
        let has_credentials = !url.username().is_empty() || url.password().is_some();
        let has_suffix = url.query().is_some() || url.fragment().is_some();
        if !is_http || has_credentials || has_suffix {
            return Err(BadUpstream);
        }
        Ok(Self(url))
    }
}

impl fmt::Display for Upstream {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.0.as_str().trim_end_matches('/'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn host(upstreams: &Upstreams, path: &str) -> Option<String> {
        let url = upstreams.of(path)?.join(path, None);
        Some(url.host_str().unwrap().to_owned())
    }

    #[test]
    fn each_api_goes_to_its_vendor_and_a_shared_path_nowhere() {
        let anthropic = Some("api.anthropic.com");
        let openai = Some("api.openai.com");
        let google = Some("generativelanguage.googleapis.com");
        for (path, expected) in [
            ("/v1/messages", anthropic),
            ("/v1/messages/count_tokens", anthropic),
            ("/v1/chat/completions", openai),
            ("/v1/responses/resp_1/cancel", openai),
            ("/v1beta/models/m:streamGenerateContent", google),
            ("/v1/models/m:generateContent", google),
            ("/v1beta/openai/chat/completions", google),
            ("/v1/models", None),
            ("/v1/files", None),
            ("/v1/messagesx", None),
            ("/api/hello", None),
            ("/openai/deployments/d/chat/completions", None),
            (
                "/v1/projects/p/locations/l/publishers/google/models/m:generateContent",
                None,
            ),
        ] {
            assert_eq!(
                host(&Upstreams::default(), path).as_deref(),
                expected,
                "{path}"
            );
        }
    }

    #[test]
    fn the_most_particular_setting_wins() {
        let by_api = [(Api::Chat, "http://chat.test".parse().unwrap())].into();
        let mut upstreams = Upstreams { all: None, by_api };
        assert_eq!(host(&upstreams, "/chat/completions").unwrap(), "chat.test");
        assert_eq!(host(&upstreams, "/v1/models"), None);
        upstreams.all = "http://all.test".parse().ok();
        assert_eq!(
            host(&upstreams, "/v1/chat/completions").unwrap(),
            "chat.test"
        );
        assert_eq!(host(&upstreams, "/v1/messages").unwrap(), "all.test");
        assert_eq!(
            host(&upstreams, "//other.test/v1/models").unwrap(),
            "all.test"
        );
    }

    #[test]
    fn paths_are_joined_to_the_base() {
        let join = |base: &str, path| {
            base.parse::<Upstream>()
                .unwrap()
                .join(path, Some("a=%20&b"))
                .to_string()
        };
        assert_eq!(
            join("http://h.test/", "/v1/messages"),
            "http://h.test/v1/messages?a=%20&b"
        );
        assert_eq!(
            join("http://h.test/api/v1/", "/v1/responses"),
            "http://h.test/api/v1/responses?a=%20&b"
        );
        assert_eq!(
            join("http://h.test/v1", "/v1beta/x"),
            "http://h.test/v1/v1beta/x?a=%20&b"
        );
    }

    #[test]
    fn only_a_bare_http_url_is_an_upstream() {
        for text in [
            "h.test",
            "localhost:80",
            "ftp://h.test",
            "http://u:p@h.test",
            "http://h.test/?key=1",
        ] {
            assert!(text.parse::<Upstream>().is_err(), "{text}");
        }
    }
}
