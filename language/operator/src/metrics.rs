//! What `/metrics` shows.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type Labels = Vec<(&'static str, String)>;

pub(crate) struct Metrics {
    registry: Registry,
    calls: Family<Labels, Counter>,
    seconds: Family<Labels, Histogram, fn() -> Histogram>,
    pub running: Gauge,
    pub leader: Gauge,
}

impl Metrics {
    pub fn new() -> Self {
        let mut own = Self {
            registry: Registry::with_prefix("obrabotka"),
            calls: Family::default(),
            seconds: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.001, 4.0, 10))
            }),
            running: Gauge::default(),
            leader: Gauge::default(),
        };
        own.registry
            .register("calls", "Finished calls of handlers", own.calls.clone());
        own.registry
            .register("call_seconds", "How long calls took", own.seconds.clone());
        own.registry
            .register("running_calls", "Calls in progress", own.running.clone());
        own.registry
            .register("leader", "1 if this replica leads", own.leader.clone());
        own
    }

    pub fn count(&self, operator: &str, handler: &str, outcome: &str, spent: Duration) {
        let mut labels = vec![
            ("operator", operator.to_owned()),
            ("handler", handler.to_owned()),
        ];
        self.seconds
            .get_or_create(&labels)
            .observe(spent.as_secs_f64());
        labels.push(("outcome", outcome.to_owned()));
        self.calls.get_or_create(&labels).inc();
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)
            .expect("a string takes any text");
        text
    }
}
