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

use crate::Server;
use crate::tools::ReadTool;

/// Far more than any call of `read_result` needs.
const MAX_REQUEST_BYTES: usize = 1 << 20;

/// A read holds a thread for as long as the store is silent, and every tenant's turns need those threads too.
const READS_AT_ONCE: usize = 16;

/// How long a request waits for one of those to end.
const TIMEOUT: Duration = Duration::from_secs(5);

/// It keeps no session, so any replica can answer any request. Its caller decides who is admitted.
pub struct ReadEndpoint {
    service: StreamableHttpService<Server, NeverSessionManager>,
    reading: Arc<Semaphore>,
}

impl ReadEndpoint {
    pub fn new(store: Store, budget: Budget) -> Self {
        let results = Results::new(
            store,
            Door::Tool {
                name: READ_RESULT.into(),
            },
            budget,
        );
        let server = Server::new(Toolspool::over(results), vec![Arc::new(ReadTool)]);
        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .with_max_request_body_bytes(MAX_REQUEST_BYTES)
            .disable_allowed_hosts();
        let service =
            StreamableHttpService::new(move || Ok(server.clone()), Arc::default(), config);
        Self {
            service,
            reading: Semaphore::new(READS_AT_ONCE).into(),
        }
    }

    pub async fn answer(&self, request: Request) -> Response {
        let Ok(turn) = tokio::time::timeout(TIMEOUT, self.reading.clone().acquire_owned()).await
        else {
            let cause =
                "toolspool: the store has not finished this tenant's earlier reads. Try again\n";
            return (StatusCode::SERVICE_UNAVAILABLE, cause).into_response();
        };
        // A read goes on after its client has hung up, and so must keep its turn.
        let service = self.service.clone();
        let read =
            tokio::spawn(async move { (service.handle(request).await.map(Body::new), turn).0 });
        read.await
            .unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
    }
}
