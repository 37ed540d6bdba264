//! Running a query on a cluster.

use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bsl::{Number, Value};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use query::Query;
use tables::{Caller, ClusterTables, local_date};
use wording::{Message, bail, message};

use crate::objects::Connection;
use crate::reports::{Cell, Report};

/// The parameter that holds the present, unless the caller gives another.
const NOW: &str = "ТекущаяДата";
const WITHOUT_RIGHTS: &str =
    "ВЫБРАТЬ РАЗРЕШЕННЫЕ пропустит то, что вам недоступно, а флаг -n выберет одно подразделение";

#[derive(Debug, Clone, PartialEq)]
pub enum Parameter {
    One(Cell),
    List(Vec<Cell>),
}

/// As a person types it: a number, a date, `Истина`, a text, or several of them with commas
/// between. Double quotes make a text of anything.
impl FromStr for Parameter {
    type Err = Message;

    fn from_str(value: &str) -> Result<Self, Message> {
        let mut is_quoted = false;
        let items = Vec::from_iter(value.split(|sign| {
            is_quoted ^= sign == '"';
            sign == ',' && !is_quoted
        }));
        let is_digits = |item: &str| {
            let digits = item.strip_prefix('-').unwrap_or(item);
            !digits.is_empty() && digits.bytes().all(|digit| digit.is_ascii_digit())
        };
        match items[..] {
            [only] => cell(only).map(Self::One),
            [whole, fraction] if is_digits(whole) && is_digits(fraction) => {
                bail!("parameter-comma", value)
            }
            _ => {
                let given = items.into_iter().filter(|item| !item.trim().is_empty());
                given.map(cell).collect::<Result<_, _>>().map(Self::List)
            }
        }
    }
}

fn cell(value: &str) -> Result<Cell, Message> {
    let value = value.trim();
    if let Some(quoted) = (value.strip_prefix('"')).and_then(|rest| rest.strip_suffix('"')) {
        return Ok(Cell::Text(quoted.replace("\"\"", "\"")));
    }
    // A number that is compared with a string is taken as its digits, which `007` would lose.
    match Number::parse(value).map(|number| number.to_string()) {
        Some(number) if number == value => return Ok(Cell::Number(number)),
        Some(number) if value.contains('.') && value.ends_with('0') => {
            bail!("parameter-zeros", value, number)
        }
        _ => {}
    }
    let day = value.split([' ', 'T']).next().unwrap_or_default();
    let outline = day.replace(|sign: char| sign.is_ascii_digit(), "0");
    if ["00.00.0000", "0.00.0000", "0000-00-00"].contains(&&*outline) {
        let date = Value::from(value).to_date().map(Cell::Date);
        return date.map_err(|_| message!("parameter-date", value));
    }
    Ok(match bsl::fold(value).as_str() {
        "истина" => Cell::Bool(true),
        "ложь" => Cell::Bool(false),
        _ => Cell::Text(value.to_owned()),
    })
}

impl Parameter {
    fn to_value(&self) -> Value {
        match self {
            Self::One(cell) => cell.to_value(),
            Self::List(cells) => Vec::from_iter(cells.iter().map(Cell::to_value)).into(),
        }
    }
}

/// Stops the query when nobody waits for it any longer.
#[derive(Default)]
struct Interrupt(Arc<AtomicBool>);

impl Drop for Interrupt {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Why a query has no result.
pub struct Failure {
    pub cause: Message,
    /// The line and the column of its text that are at fault, both from 1.
    pub spot: Option<(usize, usize)>,
}

impl From<Message> for Failure {
    fn from(cause: Message) -> Self {
        Self { cause, spot: None }
    }
}

impl From<Failure> for Message {
    fn from(failure: Failure) -> Self {
        failure.cause
    }
}

/// The names of the parameters that a person must give; none if the text has an error.
pub fn parameters(text: &str) -> Vec<String> {
    let names = Query::new(text).find_parameters().unwrap_or_default();
    let names = names.iter().map(ToString::to_string);
    names
        .filter(|name| bsl::fold(name) != bsl::fold(NOW))
        .collect()
}

/// The result of a query, or of the last one in a batch. It reads all namespaces unless the
/// connection has one chosen, and its dates are this machine's. Dropping the future stops it.
pub async fn run(
    connection: &Connection,
    text: String,
    parameters: Vec<(String, Parameter)>,
) -> Result<Report, Failure> {
    run_within(query::Limits::default(), connection, text, parameters).await
}

pub async fn run_within(
    limits: query::Limits,
    connection: &Connection,
    text: String,
    parameters: Vec<(String, Parameter)>,
) -> Result<Report, Failure> {
    let (connection, interrupt) = (connection.clone(), Interrupt::default());
    let (interrupted, runtime) = (interrupt.0.clone(), tokio::runtime::Handle::current());
    let work = move || {
        let (now, zone, mut query) = (Timestamp::now(), TimeZone::system(), Query::new(&text));
        (query.interrupted, query.limits) = (interrupted.clone(), limits);
        query.set(NOW, local_date(now, &zone).unwrap_or_default());
        for (name, parameter) in &parameters {
            query.set(name, parameter.to_value());
        }
        let tables = ClusterTables::new(Caller {
            schemas: connection.schemas(),
            namespace: (connection.is_namespace_chosen).then_some(connection.namespace),
            cluster: connection.cluster,
            runtime,
            zone,
            now,
            interruption: Box::new(move || match interrupted.load(Ordering::Relaxed) {
                true => Err(bsl::Error::limit("Запрос прерван")),
                false => Ok(()),
            }),
            advice: Box::new(|_| WITHOUT_RIGHTS.to_owned()),
        });
        let answer = query.run(&tables).map_err(|error| Failure {
            cause: Message::verbatim(error),
            spot: query.failed_at(),
        })?;
        let columns = answer.columns().iter().map(|column| column.name.clone());
        let rows = (answer.rows()).map(|row| row.iter().map(Cell::from).collect());
        Ok(Report {
            columns: columns.collect(),
            rows: rows.collect(),
        })
    };
    (tokio::task::spawn_blocking(work).await).map_err(Message::quote)?
}
