//! Where a request goes. Only its path has a say, and only among the hosts that the operator chose.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use reqwest::Url;
use toolspool_dialects::{Api, Endpoint};
use toolspool_http::Destination;

/// The base URL of a provider.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Upstream(Url);

/// The URL is not repeated, since it may hold a secret.
#[derive(Debug, thiserror::Error)]
#[error("an upstream is an http:// or https:// URL with no user, password, query or fragment")]
pub struct BadUpstream;

#[derive(Clone, Debug, Default)]
pub struct Upstreams {
    /// For every path, in place of the vendors.
    pub all: Option<Upstream>,
    /// For one API, in place of its vendor and of `all`.
    pub by_api: BTreeMap<Api, Upstream>,
}

impl Upstreams {
    /// Nothing for a path that has no upstream. A key must not reach a company that it does not belong to.
    pub fn of(&self, path: &str) -> Option<Upstream> {
        let owner = Api::owning(path);
        let spoken = owner.or_else(|| Some(Endpoint::at(path)?.api));
        let chosen = spoken
            .and_then(|api| self.by_api.get(&api))
            .or(self.all.as_ref());
        chosen.cloned().or_else(|| owner?.vendor().parse().ok())
    }
}

impl Upstream {
    /// A base that ends in a version, as SDKs want it, does not get that version twice.
    pub fn join(&self, path: &str, query: Option<&str>) -> Url {
        let base = self.0.path().trim_end_matches('/');
        let version = ["/v1", "/v1beta"].into_iter().find(|version| {
            base.ends_with(version)
                && path
                    .strip_prefix(version)
                    .is_some_and(|rest| rest.starts_with('/'))
        });
        let mut url = self.0.clone();
        url.set_path(&[base, &path[version.map_or(0, str::len)..]].concat());
        url.set_query(query);
        url
    }

    pub(crate) fn destination(&self) -> Destination {
        Destination::of(&self.0)
    }
}

/// Whether URL rules would turn `path` into another, outside an upstream's base or its API.
pub(crate) fn is_indirect(path: &str) -> bool {
    let dots = |segment: &str| {
        matches!(
            &*segment.to_ascii_lowercase().replace("%2e", "."),
            "." | ".."
        )
    };
    !path.starts_with('/') || path.contains('\\') || path.split('/').any(dots)
}

impl FromStr for Upstream {
    type Err = BadUpstream;

    fn from_str(text: &str) -> Result<Self, BadUpstream> {
        let url = Url::parse(text.trim()).map_err(|_| BadUpstream)?;
        let bare = url.username().is_empty()
            && url.password().or(url.query()).or(url.fragment()).is_none();
        if bare && matches!(url.scheme(), "http" | "https") {
            Ok(Self(url))
        } else {
            Err(BadUpstream)
        }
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
        upstreams
            .of(path)
            .map(|upstream| upstream.join(path, None).host_str().unwrap().to_owned())
    }

    #[test]
    fn each_api_goes_to_its_vendor_and_a_shared_path_nowhere() {
        let (anthropic, openai) = (Some("api.anthropic.com"), Some("api.openai.com"));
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
