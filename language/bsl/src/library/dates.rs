//! Functions on dates.

use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};

use super::{Builtin, Context, define};
use crate::{Args, Date, Error, Result, Value};

const MINUTE: i64 = 60;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;
/// The first of January of the year 1 was a Monday.
const WEEK: i64 = 7 * DAY;

pub(super) static FUNCTIONS: &[Builtin] = &[
    define("Дата Date", 1, 6, |_, args| date(args).map(Value::from)),
    define("ТекущаяДата CurrentDate", 0, 0, |context, _| {
        now(context, &context.host.time_zone())
    }),
    define(
        "ТекущаяДатаСеанса CurrentSessionDate",
        0,
        0,
        |context, _| now(context, &context.host.time_zone()),
    ),
    define(
        "ТекущаяУниверсальнаяДата CurrentUniversalDate",
        0,
        0,
        |context, _| now(context, &TimeZone::UTC),
    ),
    define(
        "ТекущаяУниверсальнаяДатаВМиллисекундах CurrentUniversalDateInMilliseconds",
        0,
        0,
        |context, _| Ok((context.host.now().as_millisecond() + 62_135_596_800_000).into()),
    ),
    define(
        "МестноеВремя ToLocalTime",
        1,
        2,
        |context, args| convert(&args[0], &TimeZone::UTC, &zone(context, &args[1])?),
    ),
    define(
        "УниверсальноеВремя ToUniversalTime",
        1,
        2,
        |context, args| convert(&args[0], &zone(context, &args[1])?, &TimeZone::UTC),
    ),
    define("Год Year", 1, 1, |_, args| {
        part(args, |date| date.year())
    }),
    define("Месяц Month", 1, 1, |_, args| {
        part(args, |date| date.month().into())
    }),
    define("День Day", 1, 1, |_, args| {
        part(args, |date| date.day().into())
    }),
    define("Час Hour", 1, 1, |_, args| {
        part(args, |date| date.hour().into())
    }),
    define("Минута Minute", 1, 1, |_, args| {
        part(args, |date| date.minute().into())
    }),
    define("Секунда Second", 1, 1, |_, args| {
        part(args, |date| date.second().into())
    }),
    define("ДеньГода DayOfYear", 1, 1, |_, args| {
        part(args, DateTime::day_of_year)
    }),
    define("ДеньНедели WeekDay", 1, 1, |_, args| {
        part(args, |date| date.weekday().to_monday_one_offset().into())
    }),
    define("НеделяГода WeekOfYear", 1, 1, |_, args| {
        part(args, |date| {
            (date.day_of_year() - 1
                + i16::from(date.first_of_year().weekday().to_monday_zero_offset()))
                / 7
                + 1
        })
    }),
    define("НачалоМинуты BegOfMinute", 1, 1, |_, args| {
        within(args, MINUTE, 0)
    }),
    define("КонецМинуты EndOfMinute", 1, 1, |_, args| {
        within(args, MINUTE, MINUTE - 1)
    }),
    define("НачалоЧаса BegOfHour", 1, 1, |_, args| {
        within(args, HOUR, 0)
    }),
    define("КонецЧаса EndOfHour", 1, 1, |_, args| {
        within(args, HOUR, HOUR - 1)
    }),
    define("НачалоДня BegOfDay", 1, 1, |_, args| {
        within(args, DAY, 0)
    }),
    define("КонецДня EndOfDay", 1, 1, |_, args| {
        within(args, DAY, DAY - 1)
    }),
    define("НачалоНедели BegOfWeek", 1, 1, |_, args| {
        within(args, WEEK, 0)
    }),
    define("КонецНедели EndOfWeek", 1, 1, |_, args| {
        within(args, WEEK, WEEK - 1)
    }),
    define("НачалоМесяца BegOfMonth", 1, 1, |_, args| {
        start_of(args, 1).map(Value::from)
    }),
    define("КонецМесяца EndOfMonth", 1, 1, |_, args| {
        end_of(args, 1)
    }),
    define(
        "НачалоКвартала BegOfQuarter",
        1,
        1,
        |_, args| start_of(args, 3).map(Value::from),
    ),
    define(
        "КонецКвартала EndOfQuarter",
        1,
        1,
        |_, args| end_of(args, 3),
    ),
    define("НачалоГода BegOfYear", 1, 1, |_, args| {
        start_of(args, 12).map(Value::from)
    }),
    define("КонецГода EndOfYear", 1, 1, |_, args| {
        end_of(args, 12)
    }),
    define("ДобавитьМесяц AddMonth", 2, 2, |_, args| {
        args[0]
            .to_date()?
            .plus_months(args[1].to_integer()?)
            .map(Value::from)
    }),
];

fn date(args: &Args<'_>) -> Result<Date> {
    if args.all().len() == 1 {
        return args[0].to_date();
    }
    let mut parts = [0; 6];
    for (position, part) in parts.iter_mut().enumerate() {
        *part = args[position].integer_or(0)?;
    }
    let [year, month, day, hour, minute, second] = parts;
    Date::from_parts(parts).ok_or_else(|| {
        Error::new(format!(
            "Такой даты нет: {day:02}.{month:02}.{year:04} {hour:02}:{minute:02}:{second:02}"
        ))
    })
}

fn now(context: &Context<'_>, zone: &TimeZone) -> Result<Value> {
    Date::from_civil(zone.to_datetime(context.host.now())).map(Value::from)
}

/// A name from the time zone database, or an offset such as `GMT+3` or `GMT+05:30`.
fn zone(context: &Context<'_>, name: &Value) -> Result<TimeZone> {
    if name.given().is_none()
        && let Some(local) = context.host.local_zone()
    {
        return Ok(local);
    }
    let name = name.given().map_or("Europe/Moscow".into(), Value::to_str);
    let fixed = || {
        let offset = name.strip_prefix("GMT").or(name.strip_prefix("UTC"))?;
        let (hours, minutes) = offset.split_once(':').unwrap_or((offset, "0"));
        let minutes =
            i32::from(minutes.parse::<u8>().ok()?) * if hours.starts_with('-') { -1 } else { 1 };
        Offset::from_seconds((i32::from(hours.parse::<i8>().ok()?) * 60 + minutes) * 60)
            .ok()
            .map(TimeZone::fixed)
    };
    let unknown = || {
        Error::new(format!("Неизвестный часовой пояс «{name}»"))
            .hint("пояс пишется как Europe/Moscow или GMT+3")
    };
    fixed()
        .or_else(|| TimeZone::get(&name).ok())
        .ok_or_else(unknown)
}

fn convert(date: &Value, from: &TimeZone, to: &TimeZone) -> Result<Value> {
    let moment = from
        .to_timestamp(date.to_date()?.civil())
        .map_err(|_| Error::new("Дата слишком велика для часового пояса"))?;
    Date::from_civil(to.to_datetime(moment)).map(Value::from)
}

fn part(args: &Args<'_>, read: fn(DateTime) -> i16) -> Result<Value> {
    Ok(i64::from(read(args[0].to_date()?.civil())).into())
}

/// The moment `offset` seconds into the period that holds the date.
fn within(args: &Args<'_>, period: i64, offset: i64) -> Result<Value> {
    let date = args[0].to_date()?;
    date.plus(offset - date.seconds() % period).map(Value::from)
}

fn start_of(args: &Args<'_>, months: i64) -> Result<Date> {
    let date = args[0].to_date()?.civil();
    Date::from_civil(date.first_of_month().start_of_day())?
        .plus_months(-(i64::from(date.month() - 1) % months))
}

fn end_of(args: &Args<'_>, months: i64) -> Result<Value> {
    let last_month = start_of(args, months)?.plus_months(months - 1)?;
    Date::from_civil(last_month.civil().last_of_month().end_of_day()).map(Value::from)
}
