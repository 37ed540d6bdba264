//! Counts of finished revisions, for the metrics.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::api::{Phase, Revision};

/// How many revisions of each package have ended in each way since the start.
#[derive(Default)]
pub struct Outcomes(pub Mutex<BTreeMap<(String, &'static str), u64>>);

impl Outcomes {
    pub fn count(&self, revision: &Revision) {
        let outcome = match (revision.status.phase, revision.spec.restored_from) {
            (Phase::Failed, _) => "failed",
            (_, Some(_)) => "rolled_back",
            (_, None) => "applied",
        };
        *self
            .0
            .lock()
            .unwrap()
            .entry((revision.spec.package.clone(), outcome))
            .or_default() += 1;
    }

    pub fn forget(&self, package: &str) {
        self.0
            .lock()
            .unwrap()
            .retain(|(name, _), _| name != package);
    }
}
