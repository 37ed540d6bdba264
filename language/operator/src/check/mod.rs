//! Checking an operator with no cluster: its text, then its `&Тест` procedures.

mod analysis;

use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use manifest::Dictionary;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::metrics::Metrics;
use crate::session::{self, Call, Verdict};
use crate::shared::Shared;
use crate::simulation::Simulation;
use crate::{Clock, Error, Operator};

/// What [`check`] has found.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// Everything that is wrong in the text.
    pub errors: Vec<bsl::Error>,
    /// Each test's name, and why it failed. Tests run only if the operator compiles.
    pub tests: Vec<(String, Result<(), String>)>,
    /// The CustomResourceDefinitions of its own kinds.
    pub definitions: Vec<Value>,
}

/// Checks the operator in a folder. Its kinds join `dictionary`.
pub async fn check(folder: &Path, dictionary: &mut Dictionary) -> Result<Report, Error> {
    let mut report = Report::default();
    let Some(operator) = Operator::examine_folder(folder, dictionary, &mut report.errors)? else {
        return Ok(report);
    };
    let compiles = report.errors.is_empty();
    report.errors.extend(analysis::errors(&operator));
    report.definitions.clone_from(&operator.definitions);
    if compiles {
        report.tests = run_tests(operator).await;
    }
    Ok(report)
}

async fn run_tests(operator: Operator) -> Vec<(String, Result<(), String>)> {
    let start = Timestamp::now().to_zoned(TimeZone::UTC);
    let clock = Clock::standing(start.clone(), None);
    let simulation = Arc::new(Simulation::new(&operator, &clock));
    let api = simulation.clone().api();
    let shared = Arc::new(Shared {
        simulation: Some(simulation.clone()),
        ..Shared::new(operator, api, clock, Arc::new(Metrics::new()))
    });
    let mut results = Vec::new();
    for test in &shared.operator.handlers.tests {
        simulation.reset();
        shared.clock.set(start.clone());
        let never = CancellationToken::new();
        let result = match session::call(&shared, test, Call::Test, &never)
            .await
            .verdict
        {
            Verdict::Failed(cause) => Err(cause),
            _ => Ok(()),
        };
        results.push((test.name.to_string(), result));
    }
    results
}
