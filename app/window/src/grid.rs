//! Lists: searching, sorting, and showing as many rows as have been scrolled to.

use std::cmp::Ordering;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use maud::{Markup, html};
use operations::reports::{Cell, Report};
use presentation::objects::Mark;

use crate::page::linked;
use crate::params::Params;

/// How many more rows each scroll to the end brings.
const PAGE: usize = 100;

#[derive(Default)]
pub struct Grid {
    pub columns: Vec<String>,
    pub rows: Vec<Row>,
    /// What stands in place of no rows.
    pub if_empty: String,
    /// The source has rows after these.
    pub is_partial: bool,
    /// The column that leads to a row's own page.
    pub main_column: usize,
}

#[derive(Default)]
pub struct Row {
    /// What a command gets when the row is selected.
    pub key: Option<String>,
    pub mark: Option<Mark>,
    pub link: Option<String>,
    pub cells: Vec<Value>,
    pub buttons: Option<Markup>,
}

/// A cell, and what is shown for it if that is not its own text.
pub struct Value(Cell, Option<String>);

impl From<Cell> for Value {
    fn from(cell: Cell) -> Self {
        Self(cell, None)
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Cell::Text(text).into()
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<u64> for Value {
    fn from(number: u64) -> Self {
        Cell::Number(number.to_string()).into()
    }
}

impl From<Timestamp> for Value {
    fn from(moment: Timestamp) -> Self {
        let date = bsl::Date::from_civil(TimeZone::system().to_datetime(moment));
        date.map_or(Cell::Empty, Cell::Date).into()
    }
}

impl<T: Into<Self>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Cell::Empty.into(), Into::into)
    }
}

impl Value {
    pub fn size(bytes: u64) -> Self {
        Self::from(bytes).shown_as(presentation::size(bytes))
    }

    pub fn shown_as(self, text: String) -> Self {
        Self(self.0, Some(text))
    }

    fn text(&self) -> String {
        self.1.clone().unwrap_or_else(|| self.0.to_string())
    }

    /// A text that begins with a number, such as `12 (3m назад)`, is sorted by it.
    fn number(&self) -> Option<f64> {
        match &self.0 {
            Cell::Number(digits) => digits.parse().ok(),
            Cell::Date(date) => Some(date.seconds() as f64),
            Cell::Text(text) => text
                .split([' ', '/'])
                .next()?
                .parse::<u32>()
                .ok()
                .map(f64::from),
            Cell::Empty | Cell::Bool(_) => None,
        }
    }
}

/// The cells of a [`Row`].
macro_rules! cells {
    ($($value:expr),* $(,)?) => { vec![$($crate::grid::Value::from($value)),*] };
}
pub(crate) use cells;

impl Row {
    pub fn new(cells: Vec<Value>) -> Self {
        Self {
            cells,
            ..Self::default()
        }
    }
}

/// What is searched for and compared: any letter case, and е for ё.
pub fn loose(text: &str) -> String {
    bsl::fold(text).replace('ё', "е")
}

/// How many rows are to be shown.
fn shown_rows(params: &Params) -> usize {
    params.get("_rows").parse().unwrap_or(PAGE)
}

/// How many of the source's first rows are enough for a request.
pub fn rows_needed(params: &Params) -> usize {
    match ["q", "sort", "_export"].iter().any(|name| params.has(name)) {
        true => usize::MAX,
        false => shown_rows(params).saturating_add(1),
    }
}

/// The column's name, and whether the order is descending.
fn sorting(params: &Params) -> (&str, bool) {
    let sort = params.get("sort");
    sort.strip_prefix('-')
        .map_or((sort, false), |name| (name, true))
}

impl Grid {
    pub fn new(columns: &[&str], rows: impl IntoIterator<Item = Row>, if_empty: &str) -> Self {
        Self {
            columns: columns.iter().map(|name| (*name).to_owned()).collect(),
            rows: rows.into_iter().collect(),
            if_empty: if_empty.to_owned(),
            ..Self::default()
        }
    }

    pub fn of_report(report: Report, if_empty: &str) -> Self {
        let row = |cells: Vec<Cell>| Row::new(cells.into_iter().map(Value::from).collect());
        let columns = report.columns;
        Self {
            columns,
            ..Self::new(&[], report.rows.into_iter().map(row), if_empty)
        }
    }

    fn arrange(&mut self, params: &Params) {
        let (sought, (column, is_descending)) = (loose(params.get("q")), sorting(params));
        if params.has("q") {
            self.if_empty = "Ничего не найдено. Отменить поиск: Ctrl+Q.".to_owned();
            let only = self.columns.iter().position(|it| it == params.get("in"));
            self.rows.retain(|row| {
                let cells =
                    only.map_or(&*row.cells, |at| row.cells.get(at..=at).unwrap_or_default());
                let line = Vec::from_iter(cells.iter().map(|it| loose(&it.text()))).join("\n");
                sought.split_whitespace().all(|word| line.contains(word))
            });
        }
        let Some(column) = self.columns.iter().position(|name| name == column) else {
            return;
        };
        let keyed = |row: Row| {
            let cell = row.cells.get(column);
            (
                cell.and_then(Value::number),
                cell.map(|it| loose(&it.text())),
                row,
            )
        };
        let mut rows = Vec::from_iter(self.rows.drain(..).map(keyed));
        rows.sort_by(|one, other| {
            let by_number = one.0.partial_cmp(&other.0).unwrap_or(Ordering::Equal);
            let order = by_number.then_with(|| one.1.cmp(&other.1));
            if is_descending {
                order.reverse()
            } else {
                order
            }
        });
        self.rows.extend(rows.into_iter().map(|(.., row)| row));
    }

    /// All the rows that were found, in the order in which they are shown.
    pub fn report(mut self, params: &Params) -> Report {
        self.arrange(params);
        let width = self.columns.len();
        let row = |row: Row| {
            row.cells
                .into_iter()
                .take(width)
                .map(|value| value.0)
                .collect()
        };
        Report {
            columns: self.columns,
            rows: self.rows.into_iter().map(row).collect(),
        }
    }

    /// As a page's own list.
    pub fn render(mut self, params: &Params) -> Markup {
        self.arrange(params);
        let (count, shown) = (self.rows.len(), shown_rows(params));
        self.rows.truncate(shown);
        html! {
            .list data-live="list" {
                input type="hidden" name="sort" value=(params.get("sort"));
                input type="hidden" name="_rows" value=(shown);
                @if let Some(sought) = params.filled("q") {
                    button.chip type="button" data-act="unsearch" data-key="Ctrl+KeyQ" { (params.filled("in").unwrap_or("Поиск")) ": " (sought) " ×" }
                }
                .scroller tabindex="0" role="group" aria-label="Список" {
                    (self.table(Some(params)))
                    @if count > shown {
                        button.more type="button" data-act="more" data-argument=(shown.saturating_add(PAGE)) { "Показать ещё" }
                    }
                }
                @if count > 0 { p.quiet.count { "Строк: " @if self.is_partial { "больше " (shown) } @else { (count) } } }
            }
        }
    }

    /// As one of several small tables of a page.
    pub fn plain(&self) -> Markup {
        html! { .scroller.plain tabindex="0" role="group" aria-label="Таблица" { (self.table(None)) } }
    }

    fn table(&self, params: Option<&Params>) -> Markup {
        if self.rows.is_empty() {
            return html! { p.empty { (self.if_empty) } };
        }
        let has_buttons = self.rows.iter().any(|row| row.buttons.is_some());
        let sought = params
            .map(|params| loose(params.get("q")))
            .unwrap_or_default();
        html! {
            table role=[params.map(|_| "grid")] aria-multiselectable=[params.map(|_| "true")] {
                thead { tr {
                    @for name in &self.columns { (heading(name, params)) }
                    @if has_buttons { th { "Действия" } }
                } }
                tbody {
                    @for (number, row) in self.rows.iter().enumerate() {
                        @let identity = params.map(|_| row.key.clone().or(row.link.clone()).unwrap_or(number.to_string()));
                        tr data-row=[identity] tabindex=[params.map(|_| "-1")] {
                            @for column in 0..self.columns.len() { (self.cell(row, column, &sought)) }
                            @if has_buttons { td.buttons { @if let Some(buttons) = &row.buttons { (buttons) } } }
                        }
                    }
                }
            }
        }
    }

    fn cell(&self, row: &Row, column: usize, sought: &str) -> Markup {
        let value = row.cells.get(column);
        let text = value.map(Value::text).unwrap_or_default();
        let is_number = matches!(value, Some(Value(Cell::Number(_), _)));
        let is_found = sought
            .split_whitespace()
            .any(|word| loose(&text).contains(word));
        let link = row.link.as_ref().filter(|_| column == self.main_column);
        html! {
            td.number[is_number].negative[is_number && text.starts_with('-')].found[is_found].long[text.chars().nth(60).is_some()] {
                @if let Some(mark) = row.mark.filter(|_| column == 0) { (icon(mark)) }
                @if let Some(link) = link { a.own href=(link) tabindex=[row.key.as_ref().map(|_| "-1")] { (text) } } @else { (linked(&text)) }
            }
        }
    }
}

fn heading(name: &str, params: Option<&Params>) -> Markup {
    let Some((sorted, is_descending)) = params.map(sorting) else {
        return html! { th { (name) } };
    };
    let (order, next) = match (sorted == name, is_descending) {
        (false, _) => (None, name.to_owned()),
        (true, false) => (Some("ascending"), format!("-{name}")),
        (true, true) => (Some("descending"), String::new()),
    };
    html! { th aria-sort=[order] { button type="button" data-act="sort" data-argument=(next) { (name) } } }
}

/// A sheet with its sign.
pub fn icon(mark: Mark) -> Markup {
    let class = match mark {
        Mark::Posted => "posted",
        Mark::Waiting => "waiting",
        Mark::Failed => "failed",
        Mark::Deleted => "deleted",
    };
    html! { span.sheet.(class) aria-hidden="true" {} }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_are_found_in_any_case_and_sorted_by_what_they_mean() {
        let arranged = |query: &str| {
            let rows = [
                ("Учёт", 2 << 20, "10 (1m назад)"),
                ("Склад", 900, "9"),
                ("учет копия", 1 << 30, "-"),
            ];
            let row = |(name, size, count)| Row::new(cells![name, Value::size(size), count]);
            let grid = Grid::new(&["name", "size", "count"], rows.map(row), "");
            let report = grid.report(&Params::parse(&[query.as_bytes()]));
            Vec::from_iter(report.rows.iter().map(|row| row[0].to_string()))
        };
        assert_eq!(arranged("q=УЧЕТ&sort=-size"), ["учет копия", "Учёт"]);
        assert_eq!(arranged("q=копия+учёт"), ["учет копия"]);
        assert_eq!(arranged("q=9&in=count"), ["Склад"]);
        assert_eq!(arranged("q=склад&in=count"), [""; 0]);
        assert_eq!(arranged("sort=count"), ["учет копия", "Склад", "Учёт"]);
    }
}
