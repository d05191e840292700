//! What all requests of one tenant share, and the one way from a request to the ledger.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::Semaphore;
use toolspool_guard::{Guard, Plan, Withheld};
use toolspool_store::Store;
use tracing::{Span, warn_span};

use crate::Settings;
use crate::fault::Fault;
use crate::metrics::Metrics;
use crate::upstream::Clients;

/// Requests that are parsed or recorded at once. Each may hold a decoded body and a thread.
const AT_WORK: usize = 8;

/// With a shared store most of them only wait for an upload.
const AT_WORK_SHARED: usize = 64;

/// The ledger's deadline grows by a second for this much of a request, which may all have to be synced.
const BYTES_A_SECOND: usize = 8 << 20;

/// A summary needs no more, and the ledger has the rest.
const MAX_TALLIED: usize = 1000;

pub(crate) struct Shared {
    pub settings: Arc<Settings>,
    pub guard: Guard,
    #[cfg(feature = "shared-store")]
    pub reader: toolspool_mcp::ReadEndpoint,
    pub clients: Arc<Clients>,
    pub metrics: Arc<Metrics>,
    pub tally: Tally,
    at_work: Arc<Semaphore>,
    /// Says in the log which store, and so which tenant, a batch is in.
    span: Span,
}

/// The results that one gateway has withheld.
#[derive(Clone, Default)]
pub struct Tally(Arc<Mutex<Vec<Withheld>>>);

impl Shared {
    pub fn new(settings: Settings, store: Store) -> Self {
        Self::with(
            store,
            settings.into(),
            Arc::default(),
            Metrics::new().into(),
            Tally::default(),
        )
    }

    /// For another tenant of the same gateway. Its work waits in a queue of its own.
    pub fn beside(&self, store: Store) -> Self {
        Self::with(
            store,
            self.settings.clone(),
            self.clients.clone(),
            self.metrics.clone(),
            self.tally.clone(),
        )
    }

    fn with(
        store: Store,
        settings: Arc<Settings>,
        clients: Arc<Clients>,
        metrics: Arc<Metrics>,
        tally: Tally,
    ) -> Self {
        Self {
            at_work: Arc::new(Semaphore::new(if store.is_shared() {
                AT_WORK_SHARED
            } else {
                AT_WORK
            })),
            span: store
                .url()
                .map_or_else(Span::none, |url| warn_span!("in", store = url)),
            #[cfg(feature = "shared-store")]
            reader: toolspool_mcp::ReadEndpoint::new(store.clone(), settings.read_budget),
            guard: Guard::new(store, settings.policy.clone()),
            settings,
            clients,
            metrics,
            tally,
        }
    }

    /// Runs work on `bytes` of a request that may wait for the ledger. Once begun it runs to its end, also past the
    /// deadline or after the client has gone: whatever it records then is found by the next request.
    pub async fn work<T: Send + 'static>(
        self: &Arc<Self>,
        bytes: usize,
        work: impl FnOnce(&Self) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, Fault> {
        let deadline =
            self.settings.ledger_deadline + Duration::from_secs((bytes / BYTES_A_SECOND) as u64);
        let shared = self.clone();
        let run = async {
            let turn = shared.at_work.clone().acquire_owned().await;
            let outcome = tokio::task::spawn_blocking(move || {
                (shared.span.in_scope(|| work(&shared)), turn).0
            })
            .await;
            outcome.unwrap_or_else(|failure| Err(Fault::Ledger(failure.to_string())))
        };
        tokio::time::timeout(deadline, run)
            .await
            .unwrap_or(Err(Fault::LedgerSilent(deadline)))
    }

    pub fn count_steps(&self, plan: &mut Plan) {
        plan.take_steps()
            .into_iter()
            .for_each(|step| self.metrics.batches.add(step, 1));
    }
}

impl Tally {
    /// The first thousand, oldest first.
    pub fn withheld(&self) -> Vec<Withheld> {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }

    pub(crate) fn add(&self, result: Withheld) {
        let mut results = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if results.len() < MAX_TALLIED {
            results.push(result);
        }
    }
}
