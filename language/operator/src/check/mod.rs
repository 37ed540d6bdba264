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
    /// Tests run only if the operator compiles.
    pub tests: Vec<Tested>,
    /// The CustomResourceDefinitions of its own kinds.
    pub definitions: Vec<Value>,
}

/// How a `&Тест` procedure has ended.
#[derive(Debug)]
#[non_exhaustive]
pub struct Tested {
    /// The procedure's.
    pub name: String,
    /// Why it failed.
    pub failure: Option<String>,
    /// What it passed to `Сообщить` or to the log; if it failed, what its handlers did too.
    pub said: Vec<String>,
}

/// Checks the operator in a folder. Its kinds join `dictionary`.
pub async fn check(folder: &Path, dictionary: &mut Dictionary) -> Result<Report, Error> {
    let mut report = Report::default();
    let Some(operator) = Operator::examine_folder(folder, dictionary, &mut report.errors)? else {
        return Ok(report);
    };
    let compiles = report.errors.is_empty();
    report.errors.extend(analysis::errors(&operator));
    report.errors.extend(stray_tests(&operator, folder));
    report.definitions.clone_from(&operator.definitions);
    if compiles {
        report.tests = run_tests(operator).await;
    }
    Ok(report)
}

/// Tests in the modules of subfolders that the operator does not use, which would never run.
fn stray_tests(operator: &Operator, folder: &Path) -> Vec<bsl::Error> {
    let stray = |file: walkdir::DirEntry| {
        let text = userfiles::read_text(file.path()).ok()?;
        let source = bsl::Source::new(&file.path().display().to_string(), &text);
        let at = ["&Тест", "&Test"]
            .iter()
            .find_map(|mark| source.text().find(mark))?;
        let mut used = operator.program.sources().iter();
        let error = bsl::Error::new("Этот тест не запускается: обработка не использует его модуль")
            .hint("положите файл в каталог обработки или подключите его через #Использовать");
        (!used.any(|used| used.text() == source.text())).then(|| error.at(&source, at as u32))
    };
    let files = walkdir::WalkDir::new(folder)
        .min_depth(2)
        .sort_by_file_name();
    let modules = (files.into_iter().flatten()).filter(|file| Operator::owns(file.path()));
    modules.filter_map(stray).collect()
}

async fn run_tests(operator: Operator) -> Vec<Tested> {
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
        let failure = match session::call(&shared, test, Call::Test, &never)
            .await
            .verdict
        {
            Verdict::Failed(cause) => Some(cause),
            _ => None,
        };
        results.push(Tested {
            name: test.name.to_string(),
            said: simulation.take_said(failure.is_some()),
            failure,
        });
    }
    results
}
