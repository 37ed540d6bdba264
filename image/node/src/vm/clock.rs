//! A floor under a hardware clock that has lost the time.

use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use rustix::time::{ClockId, Timespec};

use super::Machine;
use crate::layout::STATE;

fn saved() -> PathBuf {
    Path::new(STATE).join("clock")
}

/// A clock that is earlier than the image itself is moved up to that, or to the last saved time.
/// Any other is believed, so that one boot with a clock in the future is not for good.
pub fn correct(machine: &Machine, baked: Timestamp) -> std::io::Result<()> {
    let now = Timestamp::now();
    if now >= baked {
        return Ok(());
    }
    let text = std::fs::read_to_string(saved()).unwrap_or_default();
    let earliest = baked.max(text.parse().unwrap_or(baked));
    // A hardware clock counts whole seconds, so it is often a little behind.
    if earliest.duration_since(now).as_secs() > 60 {
        let complaint = format!("the clock says {now:.0}, but it is at least {earliest:.0}");
        (machine.console).warn(format!("{complaint}; set the machine's clock to UTC"));
    }
    let time = Timespec {
        tv_sec: earliest.as_second() + 1,
        tv_nsec: 0,
    };
    Ok(rustix::time::clock_settime(ClockId::Realtime, time)?)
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
