//! The status as a page for the smallest screen that a hypervisor shows.

use protocol::Status;
use protocol::api::NODE_PORT;

const COLUMNS: usize = 79;
const ROWS: usize = 24;
/// A storm of alerts leaves room for the services.
pub const ALERTS_SHOWN: usize = 4;
const MINUTE: &str = "%Y-%m-%d %H:%M";

/// What matters most comes first, and what does not fit is left to `1sctl node status`.
pub fn lines(status: &Status) -> Vec<String> {
    let (mut page, notes) = (Page::default(), status.notes.map(ToString::to_string));
    let phase = match status {
        _ if notes.failure.is_some() => "FAILED",
        _ if status.stopping => "shutting down",
        _ if !status.ready => "starting",
        _ if status.all_is_well() => "everything works",
        _ => "NEEDS ATTENTION",
    };
    let (days, hours) = (status.uptime / 86400, status.uptime / 3600 % 24);
    let now = status.time.strftime(MINUTE);
    let distro = &status.distro;
    page.add(
        "",
        &format!("{distro}: {phase}; {now} UTC, up {days} d {hours} h"),
    );
    for cause in notes.failure.iter() {
        page.add("Cause", cause);
    }
    let addresses = Vec::from_iter(status.addresses.values().map(String::as_str));
    page.add("Address", &or(addresses.join(", "), "none yet"));
    page.add("CA", &status.fingerprint);
    if let Some(address) = addresses.first().and_then(|text| text.split('/').next()) {
        let command = format!("1sctl node status --address {address} --fingerprint CA");
        page.add("Manage", &format!("{command} ({NODE_PORT}/tcp)"));
    }
    for space in status.space.iter() {
        let [free, total] =
            [space.free, space.total].map(|bytes| bytes as f64 / f64::from(1 << 30));
        page.add("Disk", &format!("{free:.1} of {total:.1} GiB free"));
    }
    let backup = status.last_backup.as_ref().map(|last| {
        let place = match last.file {
            Some(_) if last.is_in_storage() => "in the outside storage",
            Some(_) => "on the second disk",
            None => "fetched by the administrator",
        };
        format!("{} UTC, {place}", last.time.strftime(MINUTE))
    });
    page.add("Backup", &or(backup.unwrap_or_default(), "none yet"));
    for text in notes.troubles.values() {
        page.add("TROUBLE", text);
    }
    for text in notes.alerts.values().take(ALERTS_SHOWN) {
        page.add("ALERT", text);
    }
    if let more @ 1.. = notes.alerts.len().saturating_sub(ALERTS_SHOWN) {
        page.add("ALERT", &format!("and {more} more; see `1sctl alerts`"));
    }
    for (name, text) in &notes.facts {
        page.add("About", &format!("{name}: {text}"));
    }
    let services =
        status.services.iter().map(
            |(name, service)| match (service.running, service.restarts) {
                (false, _) => format!("{name}:DOWN"),
                (true, 0) => format!("{name}:up"),
                (true, restarts) => format!("{name}:up({restarts}-restarts)"),
            },
        );
    page.add("Running", &Vec::from_iter(services).join(" "));
    let bought = notes.packages.values().filter(|waits| waits.is_none());
    if !notes.packages.is_empty() {
        let (bought, all) = (bought.count(), notes.packages.len());
        page.add("Bought", &format!("{bought} of {all} packages"));
    }
    for (name, cause) in &notes.packages {
        if let Some(cause) = cause {
            page.add_one_line("Waiting", &format!("{name}: {cause}"));
        }
    }
    for (time, text) in notes.warnings.iter().rev() {
        page.add_one_line("Earlier", &format!("{} {text}", time.strftime(MINUTE)));
    }
    if page.0.len() > ROWS {
        page.0.truncate(ROWS - 1);
        page.add("", "The rest is in `1sctl node status`.");
    }
    page.0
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
    /// an event, so it keeps only printable ASCII, and no square bracket.
    fn add(&mut self, label: &str, text: &str) {
        let indent = if label.is_empty() { 0 } else { 8 };
        let plain = text.chars().map(|c| match c {
            '[' => '(',
            ']' => ')',
            ' '..='~' => c,
            _ => '?',
        });
        let (plain, mut label) = (String::from_iter(plain), label);
        let mut rest = plain.trim();
        while !rest.is_empty() {
            let width = COLUMNS - indent;
            let end = match rest.get(..=width) {
                Some(start) => start.rfind(' ').unwrap_or(width),
                None => rest.len(),
            };
            self.0.push(format!("{label:indent$}{}", &rest[..end]));
            (rest, label) = (rest[end..].trim_start(), "");
        }
    }

    fn add_one_line(&mut self, label: &str, text: &str) {
        let rows = self.0.len();
        self.add(label, text);
        self.0.truncate(rows + 1);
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
assnetes: NEEDS ATTENTION; 1970-01-01 00:00 UTC, up 31 d 2 h
Address 10.0.2.15/24
CA      sha256:abababababababababababababababababababababababababababababababab
Manage  1sctl node status --address 10.0.2.15 --fingerprint CA (50000/tcp)
Disk    1.5 of 16.0 GiB free
Backup  1969-12-31 03:00 UTC, on the second disk
TROUBLE the clock is behind
Running etcd:DOWN
Bought  1 of 2 packages
Waiting shop: ??? ?(2J(node 1.0) everything is ready";
        assert_eq!(lines(&month_old()).join("\n"), expected);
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
        assert_eq!(page[7], "ALERT   dump 0");
        let end = [
            "ALERT   and 46 more; see `1sctl alerts`",
            "Running etcd:DOWN",
        ];
        assert_eq!(page[11..13], end);
    }

    #[test]
    fn however_much_happens_the_page_fits_and_keeps_its_head() {
        let mut status = month_old();
        for number in 0..1000 {
            let cause = Message::quote(format!("{number} {}", "x".repeat(number)));
            status
                .notes
                .packages
                .insert(number.to_string(), Some(cause.clone()));
            fold(&mut status, Event::Warning { cause });
        }
        let page = lines(&status);
        assert_eq!((page.len(), status.notes.warnings.len()), (ROWS, 5));
        assert!(page.iter().all(|line| line.len() <= COLUMNS));
        assert_eq!(page[..8], lines(&month_old())[..8]);
    }
}
