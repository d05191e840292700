//! One tenant of a gateway: its guard, and the queue through which its requests reach its store.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use toolspool_guard::Guard;
use toolspool_store::Store;
use tracing::{Span, warn_span};

use crate::fault::Fault;
use crate::metrics::Metrics;
use crate::upstream::Clients;
use crate::{Settings, Tally};

/// How many of a tenant's requests are parsed or recorded at once. Each may hold a decompressed
/// body and a thread.
const MAX_JOBS: usize = 8;

/// With a shared store, most jobs only wait for an upload, so more may run at once.
const MAX_JOBS_WITH_SHARED_STORE: usize = 64;

/// The ledger's timeout grows by a second each time a request grows by this many bytes, because all
/// of the request may have to be synced to disk.
const BYTES_PER_EXTRA_SECOND: usize = 8 << 20;

/// What all tenants of a gateway have in common.
pub(crate) struct Shared {
    pub settings: Settings,
    pub clients: Clients,
    pub metrics: Metrics,
    pub tally: Tally,
}

/// What the requests for one store have in common.
pub(crate) struct Tenant {
    pub shared: Arc<Shared>,
    pub guard: Guard,
    #[cfg(feature = "shared-store")]
    pub read_endpoint: toolspool_mcp::ReadEndpoint,
    /// Each tenant has its own permits, so a slow store delays no other tenant.
    job_permits: Arc<Semaphore>,
    /// This span names a shared store in the log, so that an operator can tell whose batch a line
    /// is about.
    span: Span,
}

impl Shared {
    pub fn new(settings: Settings) -> Self {
        Self {
            clients: Clients::trusting(settings.extra_roots.clone()),
            settings,
            metrics: Metrics::new(),
            tally: Tally::default(),
        }
    }
}

impl Tenant {
    pub fn new(shared: Arc<Shared>, store: Store) -> Self {
        let settings = &shared.settings;
        let max_jobs = if store.is_shared() {
            MAX_JOBS_WITH_SHARED_STORE
        } else {
            MAX_JOBS
        };
        let span = match store.url() {
            Some(url) => warn_span!("in", store = url),
            None => Span::none(),
        };
        Self {
            #[cfg(feature = "shared-store")]
            read_endpoint: toolspool_mcp::ReadEndpoint::new(store.clone(), settings.read_budget),
            guard: Guard::new(store, settings.policy.clone()),
            job_permits: Arc::new(Semaphore::new(max_jobs)),
            span,
            shared,
        }
    }

    /// Runs `job` on a thread where it may block on the store. The timeout grows with `body_bytes`.
    ///
    /// A job that has begun runs to its end, even after the timeout or after the client has gone.
    /// The next request finds whatever the job recorded.
    pub async fn run_blocking<T: Send + 'static>(
        self: &Arc<Self>,
        body_bytes: usize,
        job: impl FnOnce(&Self) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, Fault> {
        let extra_seconds = (body_bytes / BYTES_PER_EXTRA_SECOND) as u64;
        let timeout = self.shared.settings.ledger_deadline + Duration::from_secs(extra_seconds);

        let tenant = self.clone();
        let queued_job = async {
            let permit = self.job_permits.clone().acquire_owned().await;
            let thread = spawn_blocking(move || {
                // The thread owns the permit, so a job that has timed out still counts.
                let _permit = permit;
                tenant.span.in_scope(|| job(&tenant))
            });
            thread.await
        };
        match tokio::time::timeout(timeout, queued_job).await {
            Ok(Ok(outcome)) => outcome,
            Ok(Err(panic)) => Err(Fault::Ledger(panic.to_string())),
            Err(_elapsed) => Err(Fault::LedgerTimeout(timeout)),
        }
    }
}
