//! Following the controller's work.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use kubepkg::{InstallPlan, Manager, Row, WaitTarget};
use wording::{Message, message};

use crate::Reporter;

/// A running controller notices a Package well within this.
const SILENCE: Duration = Duration::from_secs(10);

fn report(row: &Row, reporter: &dyn Reporter) {
    // A failure is told once, as the error.
    if row.failed() || row.revision == 0 && row.is_unseen() {
        return;
    }
    reporter.progress(message!(
        "package-progress",
        name = row.name,
        state = row.state(),
        message = row.message,
        brief = row.ready && !row.has_remarks,
    ));
}

/// Waits until every target is reached, and reports each change of state. Where it falls to the
/// command, it does the controller's work meanwhile.
pub async fn wait(
    manager: &Manager,
    targets: &[WaitTarget],
    timeout: Duration,
    reporter: &dyn Reporter,
) -> Result<Vec<Row>, kubepkg::Error> {
    if manager.needs_stand_in(targets).await {
        return stand_in(manager, targets, timeout, reporter).await;
    }
    let unattended = async {
        tokio::time::sleep(SILENCE).await;
        let rows = manager.list().await.unwrap_or_default();
        if rows.iter().any(Row::is_unseen) {
            reporter.warning(message!("controller-silent"));
        }
        std::future::pending().await
    };
    tokio::select! {
        rows = manager.wait(targets, timeout, |row| report(row, reporter)) => rows,
        never = unattended => never,
    }
}

async fn stand_in(
    manager: &Manager,
    targets: &[WaitTarget],
    timeout: Duration,
    reporter: &dyn Reporter,
) -> Result<Vec<Row>, kubepkg::Error> {
    let (controller, started) = (manager.stand_in(targets), Instant::now());
    let work = async {
        let rows = manager
            .wait(targets, timeout, |row| report(row, reporter))
            .await?;
        if rows.is_empty() {
            return Ok(rows);
        }
        // A package that was ready before may have drift to repair, or new values in a Secret.
        let names = Vec::from_iter(rows.iter().map(|row| row.name.as_str()));
        let left = || timeout.saturating_sub(started.elapsed());
        if tokio::time::timeout(left(), controller.until_idle(&names))
            .await
            .is_err()
        {
            let mut rows = manager.list().await?;
            rows.retain(|row| names.contains(&row.name.as_str()));
            return Err(kubepkg::Error::TimedOut(rows));
        }
        reporter.notice(message!("no-controller"));
        manager.wait(targets, left(), |_| {}).await
    };
    let outcome = work.await;
    controller.stop().await;
    outcome.map_err(|error| match error {
        kubepkg::Error::TimedOut(rows) => {
            let causes = rows
                .iter()
                .map(|row| Message::verbatim(&row.name).because(&row.message));
            message!("timed-out-alone", causes = Message::join(causes, "; ")).into()
        }
        other => other,
    })
}

/// What the charts of the packages that the plan changed have to say, each with its package's name.
pub async fn notes(
    manager: &Manager,
    plan: &InstallPlan,
    rows: &[Row],
    reporter: &dyn Reporter,
) -> Vec<(String, String)> {
    let changed = plan.steps.iter().filter(|step| plan.changes(step));
    let changed = BTreeSet::from_iter(changed.map(|step| &step.name));
    let rows = Vec::from_iter(rows.iter().filter(|row| changed.contains(&row.name)));
    // They are in Secrets, which the user may have no right to read.
    manager.notes(&rows).await.unwrap_or_else(|cause| {
        reporter.warning(message!("notes-unreadable", cause));
        Vec::new()
    })
}
