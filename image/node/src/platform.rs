//! What a node runs on, and how a boot ends there.

use protocol::Event;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Platform {
    Vm,
    Sandbox,
}

/// What follows a clean shutdown.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Ending {
    PowerOff,
    Reboot,
}

impl Ending {
    /// The console's last line.
    pub fn event(self) -> Event {
        match self {
            Self::PowerOff => Event::Stopped,
            Self::Reboot => Event::Rebooting,
        }
    }
}
