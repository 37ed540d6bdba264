//! The power button and the power.

use std::fs::File;
use std::io::Read;

use rustix::system::{RebootCommand, reboot};

use super::Machine;
use crate::platform::Ending;
use crate::{Role, layout};

/// The kernel's `input_event` ends with a type, a code and a value: a key, the power key, down.
const POWER_KEY_DOWN: [u8; 8] = [1, 0, 116, 0, 1, 0, 0, 0];

pub async fn button_pressed(_: &Machine) {
    let (sender, mut presses) = tokio::sync::mpsc::unbounded_channel();
    let inputs = std::fs::read_dir("/dev/input")
        .into_iter()
        .flatten()
        .flatten();
    for input in inputs.filter(|input| input.file_name().to_string_lossy().starts_with("event")) {
        let sender = sender.clone();
        std::thread::spawn(move || -> std::io::Result<()> {
            let mut device = File::open(input.path())?;
            let mut event = [0; 24];
            while !event.ends_with(&POWER_KEY_DOWN) {
                device.read_exact(&mut event)?;
            }
            sender.send(()).map_err(std::io::Error::other)
        });
    }
    presses.recv().await;
}

/// Hyper-V has no button: it tells the kernel, which runs the command that is named here.
pub fn answer_the_hypervisor(_: &Machine) -> std::io::Result<()> {
    let words = layout::own_command("").join(" ");
    let command = format!("{words} {} {}", protocol::INTERNAL, Role::PowerOff.name());
    fs_err::write("/proc/sys/kernel/poweroff_cmd", command)
}

/// With no shutdown, and without waiting for a disk that may be what is stuck.
pub fn reset() {
    let _ = reboot(RebootCommand::Restart);
}

pub fn end(_: &Machine, ending: Ending) -> std::io::Result<()> {
    Ok(reboot(match ending {
        Ending::PowerOff => RebootCommand::PowerOff,
        Ending::Reboot => RebootCommand::Restart,
    })?)
}
