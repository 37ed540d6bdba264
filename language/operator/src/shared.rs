//! What all the calls of one operator share.

use std::sync::Arc;

use cluster::events::Event;
use jiff::tz::TimeZone;
use serde_json::Value;

use crate::api::{Answered, Api};
use crate::metrics::Metrics;
use crate::mirror::Mirror;
use crate::simulation::Simulation;
use crate::site::Site;
use crate::turns::Turns;
use crate::{Clock, GROUP, Operator};

/// An operator with what its calls need.
pub(crate) struct Shared {
    pub operator: Operator,
    /// With the operator's own rights.
    pub api: Api,
    /// One for each reconciler, in their order.
    pub mirrors: Vec<Mirror>,
    pub turns: Turns,
    pub clock: Clock,
    pub site: Site,
    pub metrics: Arc<Metrics>,
    pub instance: String,
    /// What stands for the world outside in an operator's tests.
    pub simulation: Option<Arc<Simulation>>,
}

impl Shared {
    pub fn new(operator: Operator, api: Api, clock: Clock, metrics: Arc<Metrics>) -> Self {
        let reconcilers = operator.handlers.reconcilers.iter();
        Self {
            mirrors: reconcilers
                .map(|own| Mirror::new(own.kind.clone()))
                .collect(),
            turns: Turns::default(),
            instance: String::new(),
            site: Site::default(),
            simulation: None,
            operator,
            api,
            clock,
            metrics,
        }
    }

    /// The zone of schedules and of handlers' dates.
    pub fn zone(&self) -> TimeZone {
        match &self.simulation {
            Some(_) => self.clock.zone(),
            None => self.site.zone(),
        }
    }

    /// Writes an event about an object.
    pub async fn record(
        &self,
        regarding: &Value,
        is_warning: bool,
        reason: &str,
        note: &str,
    ) -> Answered<()> {
        let event = Event {
            regarding,
            is_warning,
            action: "Обработка",
            reason,
            note,
            message: None,
            controller: &format!("{GROUP}/{}", self.operator.name()),
            instance: &self.instance,
        };
        self.api.cluster.record(event).await
    }
}
