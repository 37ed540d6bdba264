//! When a schedule is due.

use std::cmp::Ordering;

use croner::{CivilDateTime, Cron, CronDateTime, CronError, Resolution, Weekday};
use jiff::civil::DateTime;

/// A cron pattern of five fields, or a word such as `@hourly`.
pub(crate) struct Timetable(Cron);

impl Timetable {
    pub fn parse(pattern: &str) -> bsl::Result<Self> {
        let wrong = |cause: &dyn std::fmt::Display| {
            bsl::Error::new(format!("Расписание «{pattern}» не разобрано: {cause}")).hint("оно пишется как в cron: минута, час, день, месяц, день недели; или @hourly, @daily")
        };
        if !pattern.starts_with('@') && pattern.split_whitespace().count() != 5 {
            return Err(wrong(&"нужно пять полей"));
        }
        let timetable = Self(
            pattern
                .parse()
                .map_err(|cause| wrong(&format!("«{cause}»")))?,
        );
        match timetable.after(DateTime::constant(2000, 1, 1, 0, 0, 0, 0)) {
            Some(_) => Ok(timetable),
            None => Err(wrong(&"такой день не наступит")),
        }
    }

    pub fn after(&self, time: DateTime) -> Option<DateTime> {
        self.0
            .find_next_occurrence(&Reading(time), false)
            .ok()
            .map(|next| next.0)
    }
}

/// A wall clock's reading, for croner, which knows only another major version of jiff.
#[derive(Clone)]
struct Reading(DateTime);

impl CronDateTime for Reading {
    fn to_civil(&self) -> CivilDateTime {
        let Self(time) = self;
        let [month, day, hour, minute, second] = [
            time.month(),
            time.day(),
            time.hour(),
            time.minute(),
            time.second(),
        ]
        .map(|part| part as u32);
        let date = croner::CivilDate::from_parts_unchecked(time.year().into(), month, day);
        CivilDateTime::new(
            date,
            croner::CivilTime::from_parts_unchecked(hour, minute, second),
        )
    }

    fn civil_weekday(&self) -> Weekday {
        Weekday::from_days_from_sunday(self.0.weekday().to_sunday_zero_offset() as u32)
    }

    fn resolve_civil(&self, civil: CivilDateTime) -> Result<Resolution<Self>, CronError> {
        let [month, day, hour, minute, second] = [
            civil.month(),
            civil.day(),
            civil.hour(),
            civil.minute(),
            civil.second(),
        ]
        .map(|part| part as i8);
        let time = DateTime::new(civil.year() as i16, month, day, hour, minute, second, 0);
        time.map(|time| Resolution::Single(Self(time)))
            .map_err(|_| CronError::InvalidDate)
    }

    fn checked_add_seconds(&self, seconds: i64) -> Option<Self> {
        self.0
            .checked_add(jiff::SignedDuration::from_secs(seconds))
            .ok()
            .map(Self)
    }

    fn cmp_instant(&self, other: &Self) -> Ordering {
        self.0.cmp(&other.0)
    }
}
