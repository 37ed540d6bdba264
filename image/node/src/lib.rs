//! PID 1 of the appliance and the node's services.
//!
//! The same root runs in a VM and in a sandbox. Disks, the clock, kernel modules and power are
//! reached only through the module `vm`, whose entry refuses to run anywhere but in a VM that was
//! booted from our image.

mod alerts;
mod api;
mod backup;
pub mod baked;
mod bundles;
mod children;
mod cluster_dns;
mod cluster_networks;
mod configs;
mod console;
mod containerd;
mod control;
mod control_server;
mod defragment;
mod forwarded;
mod grpc;
mod images;
mod init;
pub mod layout;
mod logs;
mod members;
mod mounts;
mod network;
mod overlay;
mod owner;
mod pause;
mod platform;
mod prepare;
mod probation_packages;
mod prune;
mod purchase;
mod readiness;
mod registry;
pub mod release;
mod sandbox;
mod services;
pub mod settings;
pub mod site;
mod state;
mod supervisor;
mod unpack;
mod vm;
mod worker;
mod workloads;

use wording::Message;

pub use network::inner_address;
pub use sandbox::{LAN_LINK, LAN_VARIABLE, RESOLVER_VARIABLE, TICKET_VARIABLE};
pub use vm::modules::ModuleIndex;

wording::catalogue!();

/// What the executable is to the node. Each is started by the kernel, the launcher or another
/// role, with [`layout::own_command`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// PID 1 in the initramfs: finds the root and switches to it.
    Initramfs,
    /// PID 1 in a VM.
    VmInit,
    /// PID 1 in a sandbox.
    SandboxInit,
    /// Readies the cluster for this boot, then exits.
    Prepare,
    /// Applies the addons, runs the package manager and reports the purchase.
    Purchase,
    /// Serves the node's own API.
    Api,
    /// Answers the hypervisor as QEMU's guest agent.
    GuestAgent,
    /// Asks a VM's init to shut down, when the kernel is told to by the hypervisor.
    PowerOff,
}

impl Role {
    /// The word that starts this role.
    pub fn name(self) -> &'static str {
        match self {
            Self::Initramfs => "node-initramfs",
            Self::VmInit => "node-vm",
            Self::SandboxInit => "node-sandbox",
            Self::Prepare => "node-prepare",
            Self::Purchase => "node-purchase",
            Self::Api => "node-api",
            Self::GuestAgent => "node-guest-agent",
            Self::PowerOff => "node-power-off",
        }
    }

    /// The role that `name` starts.
    pub fn named(name: &str) -> Option<Self> {
        use Role::*;
        let all = [
            Initramfs,
            VmInit,
            SandboxInit,
            Prepare,
            Purchase,
            Api,
            GuestAgent,
            PowerOff,
        ];
        all.into_iter().find(|role| role.name() == name)
    }

    /// Plays the role to its end. Call it before any thread is started.
    pub fn run(self) -> Result<(), Message> {
        match self {
            Self::Initramfs => vm::Machine::claim()?.switch_root(),
            Self::VmInit => vm::Machine::claim()?.run(),
            Self::PowerOff => vm::ask_to_power_off(),
            Self::GuestAgent => vm::guest_agent::run(),
            Self::SandboxInit => sandbox::run(),
            Self::Prepare => single_thread()?.block_on(prepare::run()),
            Self::Purchase => tokio::runtime::Runtime::new()?.block_on(purchase::run()),
            Self::Api => single_thread()?.block_on(api::server::run()),
        }
    }
}

fn single_thread() -> std::io::Result<tokio::runtime::Runtime> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_all().build()
}
