//! Where the init's words go: events to a serial line, and the status to the screen.

use std::fmt;
use std::fs::File;
use std::io::{Read, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::{Event, MARK, Space, Status, page};

const LOOK_EVERY: Duration = Duration::from_secs(20);
/// A terminal that is attached to the serial line later sees the page within this time.
const REPEAT_EVERY: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub struct Console(Arc<Shared>);

struct Shared {
    serial: Option<File>,
    screen: Option<File>,
    started: Instant,
    status: Mutex<Status>,
}

fn write(output: Option<&File>, text: &str) {
    let _ = output.map(|mut output| output.write_all(text.as_bytes()));
}

impl Console {
    pub fn new(serial: Option<File>, screen: Option<File>, started: Instant) -> Self {
        let status = Status {
            boot: uuid::Uuid::new_v4().to_string(),
            ..Status::default()
        };
        Self(Arc::new(Shared {
            serial,
            screen,
            started,
            status: Mutex::new(status),
        }))
    }

    pub fn say(&self, event: Event) {
        self.write_event(&event);
        self.update(|status| status.note(&event));
        if event == Event::Ready {
            self.repeat_page();
        }
    }

    /// Something passing, of which the last few are remembered.
    pub fn warn(&self, text: impl fmt::Display) {
        self.say(Event::Warning(format!("{text:#}")));
    }

    /// Warns once, and stays in the status until the topic is [`mended`](Self::mended).
    pub fn trouble(&self, topic: &str, text: impl fmt::Display) {
        let text = format!("{text:#}");
        let before = self.update(|status| status.troubles.insert(topic.to_owned(), text.clone()));
        if before.as_ref() != Some(&text) {
            self.write_event(&Event::Warning(text));
        }
    }

    pub fn mended(&self, topic: &str) {
        self.update(|status| status.troubles.remove(topic));
    }

    /// A standing line of the status.
    pub fn fact(&self, name: &str, text: impl fmt::Display) {
        self.update(|status| status.facts.insert(name.to_owned(), text.to_string()));
    }

    pub fn status(&self) -> Status {
        self.current().clone()
    }

    /// Changes the status, and draws it over whatever the kernel has put on the screen.
    pub fn update<T>(&self, change: impl FnOnce(&mut Status) -> T) -> T {
        let mut status = self.current();
        let outcome = change(&mut status);
        if self.0.screen.is_some() {
            let page = page::lines(&status).join("\x1b[K\r\n");
            write(self.0.screen.as_ref(), &format!("\x1b[H{page}\x1b[J\r\n"));
        }
        outcome
    }

    fn current(&self) -> MutexGuard<'_, Status> {
        let mut status = self.0.status.lock().unwrap_or_else(PoisonError::into_inner);
        status.time = jiff::Timestamp::now();
        status.uptime = self.0.started.elapsed().as_secs();
        status
    }

    fn write_event(&self, event: &Event) {
        let seconds = self.0.started.elapsed().as_secs_f32();
        let line = format!("{MARK}{seconds:6.1}] {event}\n");
        write(self.0.serial.as_ref(), &line);
    }

    fn repeat_page(&self) {
        let lines = page::lines(&self.status());
        let page = lines.iter().map(|line| format!("| {line}\n"));
        write(self.0.serial.as_ref(), &String::from_iter(page));
    }

    /// Brings into the status what no event tells of. `/var` must be mounted.
    pub fn look_around(&self) {
        let (space, last_backup) = (Space::of("/var").ok(), crate::backup::last());
        self.update(|status| (status.space, status.last_backup) = (space, last_backup));
        match space {
            Some(space) if space.is_low() => self.trouble(
                "space",
                "the disk is nearly full; delete data, or make the disk larger and reboot",
            ),
            _ => self.mended("space"),
        }
    }

    /// Never ends. Enter on the serial line repeats the page at once.
    pub async fn keep_fresh(&self) {
        let terminal = self
            .0
            .serial
            .as_ref()
            .and_then(|file| file.try_clone().ok());
        if let Some(mut terminal) = terminal.filter(|file| rustix::termios::isatty(file)) {
            let console = self.clone();
            std::thread::spawn(move || {
                while let Ok(1..) = terminal.read(&mut [0; 4096]) {
                    console.repeat_page();
                    // A line that echoes would otherwise be answered without end.
                    std::thread::sleep(Duration::from_secs(1));
                    let _ =
                        rustix::termios::tcflush(&terminal, rustix::termios::QueueSelector::IFlush);
                }
            });
        }
        let mut repeated = Instant::now();
        loop {
            self.look_around();
            if repeated.elapsed() >= REPEAT_EVERY {
                repeated = Instant::now();
                self.repeat_page();
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }
}
