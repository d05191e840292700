//! `read_result` over streamable HTTP.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::sync::Semaphore;
use toolspool_facade::Toolspool;
use toolspool_results::{Door, READ_RESULT, Results};
use toolspool_store::Store;
use toolspool_view::Budget;

use crate::server::Server;

/// The maximum size of a request, which is far more than any call of `read_result` needs.
const MAX_REQUEST_BYTES: usize = 1 << 20;

/// A read blocks a thread until the store responds. The gateway's requests for all tenants need the
/// same threads, so one tenant's reads must not take them all.
const MAX_CONCURRENT_READS: usize = 16;

/// A request waits this long for a running read to end, and then gets status 503.
const QUEUE_TIMEOUT: Duration = Duration::from_secs(5);

/// An HTTP endpoint that serves `read_result` over one store.
///
/// The endpoint has no sessions, so any replica can answer any request. It does not authenticate:
/// the caller decides which requests reach it.
pub struct ReadEndpoint {
    service: StreamableHttpService<Server, NeverSessionManager>,
    /// Each running read holds one permit.
    permits: Arc<Semaphore>,
}

impl ReadEndpoint {
    /// An endpoint that reads from `store`, and answers within `budget`.
    pub fn new(store: Store, budget: Budget) -> Self {
        let door = Door::Tool {
            name: READ_RESULT.into(),
        };
        let results = Results::new(store, door, budget);
        let server = Server::with_read_tool(Toolspool::over(results));

        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .with_max_request_body_bytes(MAX_REQUEST_BYTES)
            .disable_allowed_hosts();
        let service =
            StreamableHttpService::new(move || Ok(server.clone()), Arc::default(), config);
        Self {
            service,
            permits: Arc::new(Semaphore::new(MAX_CONCURRENT_READS)),
        }
    }

    /// Answers one HTTP request of an MCP client.
    pub async fn answer(&self, request: Request) -> Response {
        let acquiring = self.permits.clone().acquire_owned();
        let Ok(permit) = tokio::time::timeout(QUEUE_TIMEOUT, acquiring).await else {
            let cause =
                "toolspool: the store has not finished this tenant's earlier reads. Try again\n";
            return (StatusCode::SERVICE_UNAVAILABLE, cause).into_response();
        };

        // A read goes on after its client has hung up, so a task of its own holds the permit.
        let service = self.service.clone();
        let read = tokio::spawn(async move {
            let response = service.handle(request).await;
            drop(permit);
            response.map(Body::new)
        });
        match read.await {
            Ok(response) => response,
            Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        }
    }
}
