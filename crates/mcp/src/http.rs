//! `read_result` over streamable HTTP.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use toolspool_results::{Door, Results};
use toolspool_store::Store;
use toolspool_view::Budget;

use crate::Server;
use crate::tools::{READ_RESULT, ReadTool};

/// Far more than any call of `read_result` needs.
const MAX_REQUEST_BYTES: usize = 1 << 20;

/// It keeps no session, so any replica can answer any request. Its caller decides who is admitted.
pub struct ReadEndpoint(StreamableHttpService<Server, NeverSessionManager>);

impl ReadEndpoint {
    pub fn new(store: Store, budget: Budget) -> Self {
        let results = Results::new(store, Door::Tool { name: READ_RESULT.into() }, budget);
        let server = Server::new(results, vec![Arc::new(ReadTool)]);
        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .with_max_request_body_bytes(MAX_REQUEST_BYTES)
            .disable_allowed_hosts();
        Self(StreamableHttpService::new(move || Ok(server.clone()), Arc::default(), config))
    }

    pub async fn answer(&self, request: Request) -> Response {
        self.0.handle(request).await.map(Body::new)
    }
}
