//! The clock, and a floor under a hardware clock that has lost the time.

use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use protocol::Event;
use rustix::time::{ClockId, Timespec};
use wording::message;

use super::Machine;

use crate::layout::STATE;
use crate::settings::{self, Clock};

fn saved() -> PathBuf {
    Path::new(STATE).join("clock")
}

/// Time never starts before the image was made, nor before the last saved time. If that was
/// wrong, a time server or the setting `clock: hardware` brings it back.
pub fn correct(machine: &Machine, baked: Timestamp) -> std::io::Result<()> {
    let text = match settings::current().clock {
        Some(Clock::Hardware) => String::new(),
        Some(Clock::Saved) | None => std::fs::read_to_string(saved()).unwrap_or_default(),
    };
    let (now, earliest) = (Timestamp::now(), baked.max(text.parse().unwrap_or(baked)));
    if now >= earliest {
        return Ok(());
    }
    // A hardware clock counts whole seconds, so it is often a little behind.
    if earliest.duration_since(now).as_secs() > 60 {
        let complaint = message!(
            "clock-behind",
            now = format!("{now:.0}"),
            earliest = format!("{earliest:.0}")
        );
        machine.console.trouble("clock", complaint);
    }
    set(machine, earliest)
}

pub fn set(_: &Machine, time: Timestamp) -> std::io::Result<()> {
    let time = Timespec {
        tv_sec: time.as_second(),
        tv_nsec: time.subsec_nanosecond().into(),
    };
    Ok(rustix::time::clock_settime(ClockId::Realtime, time)?)
}

/// Says that the clock now agrees with `server`, from which it was `offset` behind.
pub fn note_synchronized(machine: &Machine, server: &str, offset: SignedDuration) {
    machine.console.resolved("clock");
    machine
        .console
        .fact("time", message!("clock-source", server));
    if offset.as_secs() != 0 {
        let (now, seconds) = (Timestamp::now(), offset.as_secs());
        let change = message!(
            "clock-set",
            now = format!("{now:.0}"),
            server,
            seconds = format!("{seconds:+}")
        );
        machine.console.say(Event::Clock { change });
    }
}

pub fn save(machine: &Machine) {
    if let Err(error) = userfiles::write_atomic(saved(), Timestamp::now().to_string()) {
        machine.console.warn(error);
    }
}

/// Never ends.
pub async fn keep_saving(machine: &Machine) {
    loop {
        save(machine);
        tokio::time::sleep(Duration::from_secs(600)).await;
    }
}
