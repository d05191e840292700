//! What `/metrics` shows. No label holds anything that a client or a provider chose.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

pub(crate) const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// Counters that differ in one label.
pub(crate) struct Counters {
    label: &'static str,
    family: Family<[(&'static str, String); 1], Counter>,
}

pub(crate) struct Metrics {
    registry: Registry,
    pub requests: Counters,
    pub bytes_in: Counters,
    pub bytes_out: Counters,
    pub batches: Counters,
    pub refusals: Counters,
    pub refused_tokens: Counters,
    pub faults: Counters,
    pub added_latency: Histogram,
}

impl Counters {
    pub fn add(&self, value: impl ToString, count: u64) {
        self.family
            .get_or_create(&[(self.label, value.to_string())])
            .inc_by(count);
    }
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("toolspool");
        // From a tenth of a millisecond to the ledger's deadline.
        let added_latency = Histogram::new(exponential_buckets(0.0001, 2.0, 18));
        registry.register(
            "added_latency_seconds",
            "From a request's last byte until it is ready to be sent",
            added_latency.clone(),
        );
        let mut counters = |name, label, help| {
            let family = Family::default();
            registry.register(name, help, family.clone());
            Counters { label, family }
        };
        Self {
            requests: counters("requests", "api", "Requests that hold a conversation"),
            bytes_in: counters(
                "bytes_in",
                "api",
                "Bytes of those requests, as clients sent them",
            ),
            bytes_out: counters(
                "bytes_out",
                "api",
                "Bytes of those requests as sent upstream, retries included",
            ),
            batches: counters("batches", "outcome", "Steps that batches took"),
            refusals: counters("refusals", "api", "Refusals of a pending or withheld batch"),
            refused_tokens: counters(
                "refused_tokens",
                "kind",
                "Tokens that refused attempts reported",
            ),
            faults: counters(
                "faults",
                "status",
                "Errors that the gateway answered with itself",
            ),
            added_latency,
            registry,
        }
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)
            .expect("a string takes any text");
        text
    }
}
