//! The power button and the power.

use std::fs::File;
use std::io::Read;

use rustix::system::{RebootCommand, reboot};

use super::Machine;
use crate::init::Ending;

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

pub fn end(_: &Machine, ending: Ending) -> anyhow::Result<()> {
    Ok(reboot(match ending {
        Ending::PowerOff => RebootCommand::PowerOff,
        Ending::Reboot => RebootCommand::Restart,
    })?)
}
