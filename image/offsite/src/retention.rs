//! Which copies are no longer needed.

use std::collections::BTreeSet;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use protocol::storage::Retention;

/// A copy that is made by hand after an accident must not displace that morning's.
const ALL_KEPT: SignedDuration = SignedDuration::from_hours(24);

/// Those of a series' `times` that can go, now that the copy of `newest` is whole.
///
/// What stays is everything from the 24 hours before it, and the last copy of each of the latest
/// days, weeks and months that have one. So a long outage deletes no more than a day would. Copies
/// that seem later than `newest` stay and do not count, since one of the clocks was wrong.
pub fn surplus(
    times: &[Timestamp],
    newest: Timestamp,
    retention: Retention,
    zone: &TimeZone,
) -> BTreeSet<Timestamp> {
    let mut earlier = BTreeSet::from_iter(times.iter().copied().filter(|time| *time <= newest));
    let last_of = |count: u16, period: fn(Date) -> (i16, i16)| {
        let mut last = Vec::from_iter(earlier.iter().rev().copied());
        last.dedup_by_key(|time| period(zone.to_datetime(*time).date()));
        last.truncate(count.into());
        last
    };
    let kept = [
        last_of(retention.days, |date| (date.year(), date.day_of_year())),
        last_of(retention.weeks, |date| {
            let week = date.iso_week_date();
            (week.year(), week.week().into())
        }),
        last_of(retention.months, |date| (date.year(), date.month().into())),
    ]
    .concat();
    earlier.retain(|time| newest.duration_since(*time) >= ALL_KEPT && !kept.contains(time));
    earlier
}
