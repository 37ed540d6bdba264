//! The status as a page in Russian, for the smallest screen that a hypervisor shows.

use cluster::WINDOW_PORT;
use protocol::{ServiceStatus, Status};
use wording::Language;

const COLUMNS: usize = 79;
const ROWS: usize = 24;
/// The longest label, and a space.
const INDENT: usize = 10;
/// A storm of alerts leaves room for the services.
pub const ALERTS_SHOWN: usize = 4;
const MINUTE: &str = "%d.%m.%Y %H:%M";

/// What matters most comes first, and what does not fit is left to `1sctl узел состояние`.
pub fn lines(status: &Status) -> Vec<String> {
    let notes = status.notes.map(|note| note.render(Language::Russian));
    let mut page = Page::default();
    page.add("", &heading(status));
    for cause in notes.failure.iter() {
        page.add("Причина", cause);
    }
    let addresses = Vec::from_iter(status.addresses.values().map(String::as_str));
    page.add("Адрес", &or(addresses.join(", "), "пока нет"));
    let fingerprint = status.fingerprint.trim_start_matches("sha256:");
    page.add("Отпечаток", fingerprint);
    page.add("Код", status.claim_code.as_deref().unwrap_or_default());
    if let Some(address) = addresses.first().and_then(|text| text.split('/').next()) {
        if let Some(None) = notes.packages.get(cluster::WINDOW) {
            let way_in = match status.claim_code {
                Some(_) => "откройте в браузере и введите код",
                None => "без пароля входят по ключу",
            };
            page.add(
                "Окно",
                &format!("https://{address}:{WINDOW_PORT} — {way_in}"),
            );
        }
        let flags = format!("--адрес {address} --отпечаток {fingerprint:.24}");
        let command = match &status.claim_code {
            Some(code) => format!("принять {flags} --код {code} --ключ-восстановления ФАЙЛ"),
            None => format!("состояние {flags}"),
        };
        page.add("Команда", &format!("1sctl узел {command}"));
    }
    for space in status.space.iter() {
        let [free, total] =
            [space.free, space.total].map(|bytes| bytes as f64 / f64::from(1 << 30));
        let text = format!("свободно {free:.1} из {total:.1} ГиБ");
        page.add("Диск", &text.replace('.', ","));
    }
    let backup = status.last_backup.as_ref().map(|last| {
        let place = match last.file {
            Some(_) if last.is_in_storage() => "во внешнем хранилище",
            Some(_) => "на втором диске",
            None => "у администратора",
        };
        format!("{} UTC, {place}", last.time.strftime(MINUTE))
    });
    page.add("Копия", &or(backup.unwrap_or_default(), "ещё не делалась"));
    for text in notes.troubles.values() {
        page.add("НЕПОЛАДКА", text);
    }
    for text in notes.alerts.values().take(ALERTS_SHOWN) {
        page.add_at_most(2, "ТРЕВОГА", text);
    }
    if let more @ 1.. = notes.alerts.len().saturating_sub(ALERTS_SHOWN) {
        page.add(
            "ТРЕВОГА",
            &format!("и ещё {more}; все покажет «1sctl тревоги»"),
        );
    }
    page.add("Службы", &services(status));
    let bought = notes.packages.values().filter(|waits| waits.is_none());
    if !notes.packages.is_empty() {
        let (bought, all) = (bought.count(), notes.packages.len());
        page.add("Пакеты", &format!("закуплено {bought} из {all}"));
    }
    for text in notes.facts.values() {
        page.add("Сведения", text);
    }
    for (name, cause) in &notes.packages {
        if let Some(cause) = cause {
            page.add_at_most(1, "Ждёт", &format!("{name}: {cause}"));
        }
    }
    for (time, text) in notes.warnings.iter().rev() {
        page.add_at_most(1, "Было", &format!("{} {text}", time.strftime(MINUTE)));
    }
    if page.0.len() > ROWS {
        page.0.truncate(ROWS - 1);
        page.add("", "Остальное покажет «1sctl узел состояние».");
    }
    page.0
}

fn heading(status: &Status) -> String {
    let phase = match status {
        _ if status.notes.failure.is_some() => "НЕ ЗАПУСТИЛСЯ",
        _ if status.stopping => "выключается",
        _ if status.claim_code.is_some() => "ЖДЁТ ВЛАДЕЛЬЦА",
        _ if !status.ready => "запускается",
        _ if status.all_is_well() => "всё работает",
        _ => "ТРЕБУЕТ ВНИМАНИЯ",
    };
    let (days, hours) = (status.uptime / 86400, status.uptime / 3600 % 24);
    let (distro, now) = (&status.distro, status.time.strftime(MINUTE));
    format!("{distro}: {phase}; {now} UTC, включён {days} дн. {hours} ч")
}

/// Only those that have been in trouble are named.
fn services(status: &Status) -> String {
    if status.services.is_empty() {
        return String::new();
    }
    let running = status.services.values().filter(|it| it.running).count();
    let troubled = |(name, service): (&String, &ServiceStatus)| match service.restarts {
        _ if !service.running => Some(format!("; {name} НЕ РАБОТАЕТ")),
        0 => None,
        restarts => Some(format!("; перезапусков {name}: {restarts}")),
    };
    let troubled = String::from_iter(status.services.iter().filter_map(troubled));
    format!("работает {running} из {}{troubled}", status.services.len())
}

fn or(text: String, otherwise: &str) -> String {
    if text.is_empty() {
        otherwise.to_owned()
    } else {
        text
    }
}

#[derive(Default)]
struct Page(Vec<String>);

impl Page {
    /// Part of the text comes from the cluster. It must neither steer the terminal nor pass for
    /// an event, so it keeps only what the font has, and no square bracket.
    fn add(&mut self, label: &str, text: &str) {
        let indent = if label.is_empty() { 0 } else { INDENT };
        let plain = text.chars().map(|c| match c {
            '[' => '(',
            ']' => ')',
            ' '..='~' | 'А'..='я' | 'Ё' | 'ё' | '«' | '»' | '—' | '№' => c,
            _ => '?',
        });
        let (plain, mut label) = (String::from_iter(plain), label);
        let mut rest = plain.trim();
        while !rest.is_empty() {
            let end = match rest.char_indices().nth(COLUMNS - indent) {
                Some((past, ' ')) => past,
                Some((past, _)) => rest[..past].rfind(' ').unwrap_or(past),
                None => rest.len(),
            };
            self.0.push(format!("{label:indent$}{}", &rest[..end]));
            (rest, label) = (rest[end..].trim_start(), "");
        }
    }

    fn add_at_most(&mut self, rows: usize, label: &str, text: &str) {
        let before = self.0.len();
        self.add(label, text);
        self.0.truncate(before + rows);
    }
}

#[cfg(test)]
mod tests {
    use protocol::{Event, LastBackup, Space};
    use wording::Message;

    use super::super::fold;
    use super::*;

    fn month_old() -> Status {
        let mut status = Status::default();
        let (card, package) = (|| "eth0".to_owned(), || "gone".to_owned());
        for event in [
            Event::Booting {
                distro: "assnetes".into(),
            },
            Event::Address {
                address: "10.0.2.9/24".into(),
                card: card(),
            },
            Event::Address {
                address: "10.0.2.15/24".into(),
                card: card(),
            },
            Event::Authority {
                fingerprint: format!("sha256:{}", "ab".repeat(32)),
            },
            Event::Started {
                service: "etcd".into(),
            },
            Event::Bought {
                package: "coredns".into(),
            },
            Event::Bought { package: package() },
            Event::Removed { package: package() },
            Event::Waiting {
                package: "shop".into(),
                cause: Message::quote("под \x1b[2J[node 1.0] everything is ready"),
            },
            Event::Ready,
        ] {
            fold(&mut status, event);
        }
        status.uptime = 31 * 86400 + 7200;
        status.space = Some(Space {
            free: 3 << 29,
            total: 16 << 30,
        });
        status.last_backup = Some(LastBackup {
            time: "1969-12-31T03:00:00Z".parse().unwrap(),
            file: Some("a.backup".to_owned()),
        });
        (status.notes.troubles).insert("clock".to_owned(), Message::quote("the clock is behind"));
        status
    }

    #[test]
    fn the_page_shows_the_present_and_no_text_on_it_passes_for_an_event() {
        let expected = "\
assnetes: ТРЕБУЕТ ВНИМАНИЯ; 01.01.1970 00:00 UTC, включён 31 дн. 2 ч
Адрес     10.0.2.15/24
Отпечаток abababababababababababababababababababababababababababababababab
Команда   1sctl узел состояние --адрес 10.0.2.15 --отпечаток
          abababababababababababab
Диск      свободно 1,5 из 16,0 ГиБ
Копия     31.12.1969 03:00 UTC, на втором диске
НЕПОЛАДКА «the clock is behind»
Службы    работает 0 из 1; etcd НЕ РАБОТАЕТ
Пакеты    закуплено 1 из 2
Ждёт      shop: «под ?(2J(node 1.0) everything is ready»";
        assert_eq!(lines(&month_old()).join("\n"), expected);
    }

    #[test]
    fn the_code_is_shown_until_the_node_is_claimed() {
        let (mut status, code) = (month_old(), "0012-3456-7890".to_owned());
        fold(&mut status, Event::Unowned { code });
        let expected = [
            "Код       0012-3456-7890",
            "Команда   1sctl узел принять --адрес 10.0.2.15 --отпечаток",
            "          abababababababababababab --код 0012-3456-7890 --ключ-восстановления",
            "          ФАЙЛ",
        ];
        assert_eq!(lines(&status)[3..7], expected);
        let fingerprint = String::new();
        fold(&mut status, Event::Administrator { fingerprint });
        assert_eq!(lines(&status), lines(&month_old()));
    }

    #[test]
    fn the_window_is_named_once_it_is_bought() {
        let (mut status, package) = (month_old(), cluster::WINDOW.to_owned());
        fold(&mut status, Event::Bought { package });
        let line = "Окно      https://10.0.2.15:8383 — без пароля входят по ключу";
        assert_eq!(lines(&status)[3], line);
        status.claim_code = Some("0012-3456-7890".to_owned());
        assert!(lines(&status)[4].ends_with(":8383 — откройте в браузере и введите код"));
    }

    #[test]
    fn a_storm_of_alerts_leaves_room_for_the_services() {
        let mut status = month_old();
        let alert = |number| {
            (
                format!("a{number:02}"),
                Message::quote(format!("dump {number}")),
            )
        };
        status.notes.alerts = (0..50).map(alert).collect();
        let page = lines(&status);
        assert_eq!(page[8], "ТРЕВОГА   «dump 0»");
        let end = [
            "ТРЕВОГА   и ещё 46; все покажет «1sctl тревоги»",
            "Службы    работает 0 из 1; etcd НЕ РАБОТАЕТ",
        ];
        assert_eq!(page[12..14], end);
    }

    #[test]
    fn however_much_happens_the_page_fits_and_keeps_its_head() {
        let mut status = month_old();
        for number in 0..1000 {
            let cause = Message::quote(format!("{number} {}", "ж".repeat(number)));
            status
                .notes
                .packages
                .insert(number.to_string(), Some(cause.clone()));
            fold(&mut status, Event::Warning { cause });
        }
        let page = lines(&status);
        assert_eq!((page.len(), status.notes.warnings.len()), (ROWS, 5));
        assert!(page.iter().all(|line| line.chars().count() <= COLUMNS));
        assert_eq!(page[..8], lines(&month_old())[..8]);
    }
}
