//! A node's status and backups.

use operations::node::{moment, stage_in_words};
use protocol::Status;
use protocol::backup::{Disk, Plan};
use protocol::members::{Members, Stage, Worker};
use protocol::storage::{Retention, Storage};

use crate::{russian, size};

pub fn phase(status: &Status) -> &'static str {
    match status {
        _ if status.stopping => "выключается",
        _ if !status.ready => "загружается",
        _ if status.all_is_well() => "работает",
        _ => "требует внимания",
    }
}

/// Lines with their labels. `now` is this machine's time.
pub fn facts(status: &Status, now: jiff::Timestamp) -> Vec<(&'static str, String)> {
    let notes = status.notes.map(|note| russian(note));
    let minutes = status.uptime / 60;
    let (days, hours, minutes) = (minutes / 1440, minutes / 60 % 24, minutes % 60);
    let mut rows = Vec::new();
    let mut add = |label, text| rows.push((label, text));
    add("Включён", format!("{days} д {hours} ч {minutes} мин"));
    for (card, address) in &status.addresses {
        add("Адрес", format!("{address} {card}"));
    }
    add("Отпечаток", status.fingerprint.clone());
    add("Часы", moment(status.time));
    if let Some(space) = status.space {
        let (free, total) = (size(space.free), size(space.total));
        add("Диск", format!("свободно {free} из {total}"));
    }
    let backup = status.last_backup.as_ref().map(|last| {
        let place = last.file.as_deref().unwrap_or("у администратора");
        format!("{}, {place}", moment(last.time))
    });
    add(
        "Копия",
        backup.unwrap_or_else(|| "ещё не делалась".to_owned()),
    );
    for text in notes.facts.values() {
        add("Сведения", text.clone());
    }
    for (namespace, name) in &status.starting_pods {
        add("Запускается", format!("под {namespace}/{name}"));
    }
    let gap = status.time.duration_since(now).as_mins().abs();
    if gap >= 5 {
        add(
            "Внимание",
            format!("часы узла и этой машины расходятся на {gap} мин"),
        );
    }
    for text in notes.troubles.values() {
        add("Внимание", text.clone());
    }
    for text in notes.alerts.values() {
        add("Тревога", text.clone());
    }
    for (time, text) in &notes.warnings {
        add("Было", format!("{} {text}", moment(*time)));
    }
    rows
}

pub fn schedule(
    Plan {
        every_minutes,
        from,
        at,
        keep,
    }: Plan,
) -> String {
    let every = match every_minutes.get() {
        minutes if minutes % 60 == 0 => format!("{} ч", minutes / 60),
        minutes => format!("{minutes} мин"),
    };
    let from = at.map_or_else(|| moment(from), |at| at.strftime("%H:%M").to_string());
    format!("Копии делаются каждые {every}, считая от {from}; хранится последних: {keep}.")
}

pub fn storage_plan(storage: &Storage, at: jiff::civil::Time) -> String {
    let Retention {
        days,
        weeks,
        months,
    } = storage.retention;
    format!(
        "Копия узла уходит в {} каждый день в {}, а выгрузки баз по расписанию — сразу, как \
         сделаны.\nХранится по одной за последние дни ({days}), недели ({weeks}) и месяцы \
         ({months}).",
        storage.address,
        at.strftime("%H:%M")
    )
}

pub fn disk_content(disk: &Disk) -> &'static str {
    match (disk.for_backups, disk.blank) {
        (true, _) => "копии",
        (false, true) => "пусто",
        (false, false) => "чужие данные",
    }
}

pub const MEMBER_COLUMNS: [&str; 6] = [
    "Узел",
    "Состояние",
    "Адрес",
    "Версия",
    "Копия",
    "Примечание",
];

/// Whether all is well on a node, and its cells.
pub type MemberLine = (bool, [String; 6]);

/// A line for the control plane, and one for each worker.
pub fn members(own: &Status, members: &Members) -> Vec<MemberLine> {
    let stages = Vec::from_iter(
        members
            .rollout
            .iter()
            .filter(|it| it.failure().is_some() || !it.active().is_empty())
            .flat_map(|it| &it.nodes),
    );
    let line = |name: &str,
                state: String,
                address: String,
                status: Option<&Status>,
                stage: Option<&&(String, Stage)>| {
        let version = status.map(|status| status.system.version.clone());
        let backup = status.and_then(|status| Some(moment(status.last_backup.as_ref()?.time)));
        let troubles = status
            .iter()
            .flat_map(|status| &status.notes.troubles)
            .filter(|(topic, _)| {
                stage.is_none() || !["upgrade", "rollout"].contains(&topic.as_str())
            });
        let remarks = stage
            .map(|(_, stage)| stage_in_words(stage))
            .into_iter()
            .chain(troubles.map(|(_, cause)| cause.clone()));
        let remarks = Vec::from_iter(remarks.map(russian)).join("; ");
        [
            name.to_owned(),
            state,
            address,
            version.unwrap_or_default(),
            backup.unwrap_or_default(),
            remarks,
        ]
        .map(|text| text.replace(char::is_control, " "))
    };
    let addresses = own
        .addresses
        .values()
        .filter_map(|address| address.split('/').next());
    let first = line(
        "главный",
        phase(own).to_owned(),
        Vec::from_iter(addresses).join(", "),
        Some(own),
        stages.first(),
    );
    let workers = members.workers.iter().map(|(name, worker)| {
        let (state, address, status) = match worker {
            Worker::Invited { expires } if *expires < own.time => {
                ("билет истёк".to_owned(), &None, None)
            }
            Worker::Invited { expires } => {
                (format!("приглашён до {}", moment(*expires)), &None, None)
            }
            Worker::Silent { address, status } => {
                ("не отвечает".to_owned(), address, status.as_deref())
            }
            Worker::Present { address, status } => {
                (phase(status).to_owned(), address, Some(&**status))
            }
        };
        let is_well = matches!(worker, Worker::Present { status, .. } if status.all_is_well());
        let stage = stages.iter().skip(1).find(|(other, _)| other == name);
        (
            is_well,
            line(
                name,
                state,
                address.map(|ip| ip.to_string()).unwrap_or_default(),
                status,
                stage,
            ),
        )
    });
    [(own.all_is_well(), first)]
        .into_iter()
        .chain(workers)
        .collect()
}
