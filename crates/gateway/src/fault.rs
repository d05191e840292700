//! The errors that the gateway answers with itself.

use std::time::Duration;

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use toolspool_dialects::Api;

use crate::{MAX_BODY_BYTES, TOKEN_HEADER};

/// Why the gateway could not get an answer from the provider. No message quotes a header or a
/// query, because those hold credentials.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error("this gateway needs its token in the header {TOKEN_HEADER}")]
    NoToken,
    #[error(
        "a request from a web page, or for a host other than localhost, needs a gateway that has a token"
    )]
    NotLocal,
    #[error("the path has a backslash or a segment of dots")]
    IndirectPath,
    #[error("no single API owns this path, and the gateway has no --upstream")]
    NoUpstream,
    #[error("WebSocket is not offered: use HTTP")]
    WebSocket,
    #[error("the request is over {} MiB", MAX_BODY_BYTES >> 20)]
    TooLarge,
    #[error("the request's body broke off")]
    BrokenBody,
    #[error("the upstream {upstream} failed: {cause}")]
    Upstream { upstream: String, cause: String },
    #[error("nothing goes on without a record: {0}")]
    Ledger(String),
    #[error(
        "nothing goes on without a record: the store, in its ledger or its originals, did not answer within {0:.0?}"
    )]
    LedgerTimeout(Duration),
}

impl Fault {
    pub fn status(&self) -> StatusCode {
        match self {
            Self::NoToken => StatusCode::UNAUTHORIZED,
            Self::NotLocal => StatusCode::FORBIDDEN,
            Self::IndirectPath | Self::BrokenBody => StatusCode::BAD_REQUEST,
            Self::NoUpstream => StatusCode::NOT_FOUND,
            Self::WebSocket => StatusCode::UPGRADE_REQUIRED,
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Upstream { .. } => StatusCode::BAD_GATEWAY,
            Self::Ledger(_) | Self::LedgerTimeout(_) => StatusCode::SERVICE_UNAVAILABLE,
        }
    }

    /// The error in the shape that clients of `api` expect.
    pub fn response(&self, api: Api) -> Response {
        let status = self.status();
        let headers = [(header::CONTENT_TYPE, "application/json")];
        let body = api.error(status.as_u16(), &format!("toolspool: {self}"));
        (status, headers, body).into_response()
    }
}

impl From<toolspool_guard::Error> for Fault {
    fn from(error: toolspool_guard::Error) -> Self {
        Self::Ledger(error.to_string())
    }
}
