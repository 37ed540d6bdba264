//! `&Расписание`: procedures that run by the clock.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::session::{self, Call, Verdict};
use crate::shared::Shared;

/// Runs one schedule for ever. Times that pass during a run, or in one jump of the clock, make one run.
pub(crate) async fn keep(
    shared: Arc<Shared>,
    index: usize,
    at_once: bool,
    stop: CancellationToken,
) {
    let schedule = &shared.operator.handlers.schedules[index];
    let (mut zone, mut looked) = (shared.zone(), shared.clock.now());
    let mut due = if at_once {
        Some(zone.to_datetime(looked))
    } else {
        schedule.timetable.after(zone.to_datetime(looked))
    };
    loop {
        // Another zone's clocks jump, though no time has passed.
        if zone != shared.zone() {
            zone = shared.zone();
            due = schedule.timetable.after(zone.to_datetime(looked));
        }
        looked = shared.clock.now();
        let time = zone.to_datetime(looked);
        if due.is_some_and(|due| due <= time) {
            due = schedule.timetable.after(time);
            let outcome = session::call(&shared, &schedule.procedure, Call::Scheduled, &stop).await;
            if let Verdict::Failed(cause) = outcome.verdict {
                tracing::error!(
                    "{}: {}: {cause}",
                    shared.operator.title,
                    schedule.procedure.name
                );
            }
        }
        // The clock may be set, or the machine may sleep.
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}
