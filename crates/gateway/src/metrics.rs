//! The metrics at `/metrics`. No label holds a value that a client or a provider chose, so the
//! number of series is bounded.

use axum::http::header;
use axum::response::{IntoResponse, Response};
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use toolspool_guard::Plan;

const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// A family of counters that differ in the value of one label.
pub(crate) struct Counters {
    label: &'static str,
    family: Family<[(&'static str, String); 1], Counter>,
}

/// The metrics of a whole gateway. [`Metrics::new`] has the help text of each.
pub(crate) struct Metrics {
    registry: Registry,
    pub requests: Counters,
    pub bytes_in: Counters,
    pub bytes_out: Counters,
    batches: Counters,
    pub refusals: Counters,
    pub refused_tokens: Counters,
    pub rejections: Counters,
    pub faults: Counters,
    pub added_latency: Histogram,
}

impl Counters {
    pub fn add(&self, label_value: impl ToString, count: u64) {
        let labels = [(self.label, label_value.to_string())];
        self.family.get_or_create(&labels).inc_by(count);
    }
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("toolspool");

        // The buckets reach from a tenth of a millisecond to beyond the ledger's default timeout.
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
            refusals: counters("refusals", "api", "Refusals of a conversation"),
            refused_tokens: counters(
                "refused_tokens",
                "kind",
                "Tokens that refused attempts reported",
            ),
            rejections: counters(
                "rejections",
                "category",
                "Invalid requests that a tool result may have caused",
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

    /// Counts the steps that `plan` has put on record since they were last counted.
    pub fn count_steps(&self, plan: &mut Plan) {
        for step in plan.take_steps() {
            self.batches.add(step, 1);
        }
    }

    /// The response to a request for `/metrics`.
    pub fn response(&self) -> Response {
        let mut text = String::new();
        encode(&mut text, &self.registry).expect("writing to a string cannot fail");
        ([(header::CONTENT_TYPE, CONTENT_TYPE)], text).into_response()
    }
}
