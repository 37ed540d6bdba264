//! The tables of `получить`: the API server's own columns, and then the state with its cause.

use jiff::Timestamp;
use serde_json::Value;

use super::api::{Cluster, Resource};
use super::state::{State, is_deleting};
use super::{cause, events, items, one_line, text};
use crate::output;

pub const GAP: usize = 3;
/// For how many rows a cause is sought in their pods and events, which takes requests.
const INVESTIGATED: usize = 30;
const LONGEST_CAUSE: usize = 300;
/// Columns that ours stand for.
const REPLACED: [&str; 4] = ["Name", "Age", "Возраст", "Created At"];
const TITLES: [(&str, &str); 47] = [
    ("Access Modes", "ДОСТУП"),
    ("Active", "ИДЁТ"),
    ("Address", "АДРЕС"),
    ("AllowVolumeExpansion", "РАСШИРЯЕТСЯ"),
    ("Allowed Disruptions", "МОЖНО ОТПУСТИТЬ"),
    ("Available", "ДОСТУПНО"),
    ("Capacity", "ОБЪЁМ"),
    ("Claim", "ЗАЯВКА"),
    ("Class", "КЛАСС"),
    ("Cluster-IP", "АДРЕС"),
    ("Completions", "ЗАВЕРШЕНО"),
    ("Current", "ЕСТЬ"),
    ("Data", "КЛЮЧЕЙ"),
    ("Desired", "НУЖНО"),
    ("Duration", "ДЛИТЕЛЬНОСТЬ"),
    ("External-IP", "ВНЕШНИЙ АДРЕС"),
    ("Hosts", "ХОСТЫ"),
    ("Last Schedule", "С ПРОШЛОГО ЗАПУСКА"),
    ("Limit", "ПРЕДЕЛЫ"),
    ("Max Unavailable", "МАКСИМУМ НЕДОСТУПНЫХ"),
    ("MaxPods", "МАКСИМУМ"),
    ("Min Available", "МИНИМУМ ДОСТУПНЫХ"),
    ("MinPods", "МИНИМУМ"),
    ("Node Selector", "ОТБОР УЗЛОВ"),
    ("Pod-Selector", "ОТБОР ПОДОВ"),
    ("Port(s)", "ПОРТЫ"),
    ("Ports", "ПОРТЫ"),
    ("Provisioner", "ПОСТАВЩИК"),
    ("Ready", "ГОТОВО"),
    ("Reclaim Policy", "ОСВОБОЖДЕНИЕ"),
    ("ReclaimPolicy", "ОСВОБОЖДЕНИЕ"),
    ("Reference", "ЦЕЛЬ"),
    ("Replicas", "РЕПЛИКИ"),
    ("Request", "ЗАПРОСЫ"),
    ("Restarts", "ПЕРЕЗАПУСКИ"),
    ("Role", "РОЛЬ"),
    ("Roles", "РОЛИ"),
    ("Schedule", "РАСПИСАНИЕ"),
    ("Secrets", "СЕКРЕТОВ"),
    ("Status", "ФАЗА"),
    ("StorageClass", "КЛАСС"),
    ("Suspend", "ПРИОСТАНОВЛЕНО"),
    ("Targets", "ПОКАЗАТЕЛИ"),
    ("Timezone", "ПОЯС"),
    ("Type", "ТИП"),
    ("Up-to-date", "ОБНОВЛЕНО"),
    ("Version", "ВЕРСИЯ"),
];
const PHASES: [(&str, &str); 19] = [
    ("Active", "Действует"),
    ("Available", "Свободен"),
    ("Bound", "Выделен"),
    ("Complete", "Выполнено"),
    ("Completed", "Выполнен"),
    ("ContainerCreating", "Запускается"),
    ("CrashLoopBackOff", "Падает"),
    ("ErrImagePull", "Нет образа"),
    ("Error", "Ошибка"),
    ("Failed", "Ошибка"),
    ("ImagePullBackOff", "Нет образа"),
    ("NotReady", "Не готов"),
    ("OOMKilled", "Не хватило памяти"),
    ("Pending", "Ожидает"),
    ("Ready", "Готов"),
    ("Released", "Оставлен"),
    ("Running", "Работает"),
    ("Succeeded", "Выполнен"),
    ("Terminating", "Удаляется"),
];

fn translated<'a>(word: &str, words: &[(&str, &'a str)]) -> Option<&'a str> {
    let found = words.iter().find(|(english, _)| *english == word);
    found.map(|(_, russian)| *russian)
}

fn title(kind: &str, column: &str) -> String {
    let russian = match (kind, column) {
        ("Deployment" | "StatefulSet", "Ready") => Some("РЕПЛИКИ"),
        (_, "Volume") => Some("ТОМ"),
        (_, "VolumeBindingMode") => Some("ПРИВЯЗКА"),
        (_, "VolumeAttributesClass") => Some("СВОЙСТВА"),
        (_, "Reason") => Some("ОСНОВАНИЕ"),
        _ => translated(column, &TITLES),
    };
    russian.map_or_else(|| column.to_uppercase(), String::from)
}

fn cell(column: &str, value: &Value) -> String {
    let written = value.as_str().map_or_else(|| value.to_string(), one_line);
    let russian = match written.as_str() {
        "true" | "True" => Some("да"),
        "false" | "False" => Some("нет"),
        "" | "null" | "<none>" | "<unset>" => Some("-"),
        phase if column == "Status" => translated(phase, &PHASES),
        _ => None,
    };
    russian.map_or_else(|| written.replace(" ago)", " назад)"), String::from)
}

pub struct Table<'a> {
    resource: &'a Resource,
    with_namespace: bool,
    /// The API server's columns that are shown, by their positions in its rows.
    columns: Vec<(usize, String)>,
    rows: Vec<Vec<String>>,
    /// The objects that need explaining, by their rows.
    troubled: Vec<(usize, Value)>,
    events: Vec<Value>,
}

impl<'a> Table<'a> {
    pub fn new(resource: &'a Resource, with_namespace: bool) -> Self {
        Self {
            resource,
            with_namespace,
            columns: Vec::new(),
            rows: Vec::new(),
            troubled: Vec::new(),
            events: Vec::new(),
        }
    }

    /// Adds a page of the API server's table, or what a server that makes no tables has sent.
    pub fn add(&mut self, page: &Value) {
        if self.columns.is_empty() {
            let columns = items(&page["columnDefinitions"]).iter().enumerate();
            self.columns = columns
                .filter(|(_, column)| column["priority"].as_u64().unwrap_or(0) == 0)
                .map(|(position, column)| (position, text(&column["name"]).to_owned()))
                .filter(|(_, name)| !REPLACED.contains(&name.as_str()))
                .collect();
        }
        for row in items(&page["rows"]) {
            self.add_row(&row["object"], &row["cells"]);
        }
        let single = Some(page).filter(|page| page["metadata"]["name"].is_string());
        for object in items(&page["items"]).iter().chain(single) {
            self.add_row(object, &Value::Null);
        }
    }

    fn add_row(&mut self, object: &Value, cells: &Value) {
        let (kind, metadata) = (self.resource.standard_kind(), &object["metadata"]);
        if kind == "Event" && self.resource.api_version == "v1" {
            return self.events.push(object.clone());
        }
        let mut row = Vec::from_iter(
            self.with_namespace
                .then(|| text(&metadata["namespace"]).to_owned()),
        );
        let remark = match text(&cells[0]).ends_with(" (default)") {
            true => " (основной)",
            false => "",
        };
        row.push(one_line(&manifest::display_name(object)) + remark);
        row.extend(
            self.columns
                .iter()
                .map(|(position, name)| cell(name, &cells[position])),
        );
        let state = State::of(kind, object);
        row.push(state.words(object, self.resource.gender()));
        row.push(
            text(&metadata["creationTimestamp"])
                .parse()
                .map(age)
                .unwrap_or_default(),
        );
        if state != State::Working || is_deleting(object) {
            self.troubled.push((self.rows.len(), object.clone()));
        }
        self.rows.push(row);
    }

    /// Nothing, if there are no rows.
    pub async fn render(mut self, cluster: &Cluster) -> Option<String> {
        if !self.events.is_empty() {
            return Some(events::table(self.events, self.with_namespace));
        }
        let (kind, mut has_causes) = (self.resource.standard_kind(), false);
        for (count, (row, object)) in self.troubled.iter().enumerate() {
            let cause = match count < INVESTIGATED {
                true => cause::of(cluster, self.resource, object).await,
                false => cause::stated(kind, object).unwrap_or_default(),
            };
            has_causes |= !cause.is_empty();
            self.rows[*row].push(match cause.char_indices().nth(LONGEST_CAUSE) {
                Some((end, _)) => format!("{}…", &cause[..end]),
                None => cause,
            });
        }
        let titles = Vec::from_iter(self.columns.iter().map(|(_, name)| title(kind, name)));
        let mut header = Vec::from_iter(self.with_namespace.then_some("ПОДРАЗДЕЛЕНИЕ"));
        header.push("ИМЯ");
        header.extend(titles.iter().map(String::as_str));
        header.extend(["СОСТОЯНИЕ", "ВОЗРАСТ"]);
        header.extend(has_causes.then_some("ПРИЧИНА"));
        (!self.rows.is_empty()).then(|| output::table(&header, &self.rows, GAP))
    }
}

pub fn age(since: Timestamp) -> String {
    length(Timestamp::now().duration_since(since).as_secs())
}

fn length(seconds: i64) -> String {
    match seconds {
        ..60 => format!("{} сек", seconds.max(0)),
        60..3600 => format!("{} мин", seconds / 60),
        3600..172_800 => format!("{} ч", seconds / 3600),
        _ => format!("{} дн", seconds / 86_400),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn ages_change_units_at_a_minute_an_hour_and_two_days() {
        let ages = [-3, 59, 60, 3599, 3600, 172_799, 172_800].map(super::length);
        assert_eq!(
            ages,
            ["0 сек", "59 сек", "1 мин", "59 мин", "1 ч", "47 ч", "2 дн"]
        );
    }
}
