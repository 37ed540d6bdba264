//! PID 1 in a sandbox. The launcher has made the namespaces, and started this in a folder that
//! holds the unpacked `root` and the state, `var` and `second-disk`. Its standard output takes the
//! events, and its standard error is the console.

use std::fs::File;
use std::net::Ipv4Addr;
use std::os::fd::AsFd;
use std::os::unix::fs::symlink;
use std::time::Instant;

use ipnet::Ipv4Net;
use protocol::Event;
use rustix::mount::{self, MountFlags, MountPropagationFlags, UnmountFlags};
use rustix::process::{self, Signal};
use wording::{Context, Message, ensure, message};

use crate::baked::Baked;
use crate::console::Console;
use crate::network::Network;
use crate::platform::{Ending, Platform};
use crate::{init, mounts};

/// The launcher sets this variable to the DNS server, if the sandbox has an outside network.
pub const RESOLVER_VARIABLE: &str = "ASSNETES_RESOLVER";

/// The link of a launcher's private network, and the variable with the sandbox's address there.
pub const LAN_LINK: &str = "lan";
pub const LAN_VARIABLE: &str = "ASSNETES_LAN";
/// What a VM would find on its seed disk.
pub const TICKET_VARIABLE: &str = "ASSNETES_TICKET";

pub fn run() -> Result<(), Message> {
    ensure!(
        process::getpid().is_init() && !maps_host_root(&fs_err::read_to_string(UID_MAP)?),
        "sandbox-not-init"
    );
    process::set_parent_process_death_signal(Some(Signal::KILL)).map_err(std::io::Error::from)?;
    let events = File::from(std::io::stdout().as_fd().try_clone_to_owned()?);
    let serial = File::from(std::io::stderr().as_fd().try_clone_to_owned()?);
    let console = Console::new(Some(serial), None, Some(events), Instant::now());
    let outcome = boot(&console);
    console.say(match &outcome {
        Ok(ending) => ending.event(),
        Err(error) => Event::Failed {
            cause: error.clone(),
        },
    });
    outcome.map(drop)
}

const UID_MAP: &str = "/proc/self/uid_map";

/// With the host's root among its users, the kubelet would rewrite the host's kernel settings.
fn maps_host_root(uid_map: &str) -> bool {
    (uid_map.lines()).any(|range| range.split_whitespace().nth(1) == Some("0"))
}

fn boot(console: &Console) -> Result<Ending, Message> {
    enter_root().context(|| message!("sandbox-no-root"))?;
    let mut baked = Baked::read()?;
    console.say(Event::Booting {
        distro: baked.distro.clone(),
    });
    crate::owner::settle(&mut baked, console)?;
    let address = |variable: &str| std::env::var(variable).ok()?.parse::<Ipv4Addr>().ok();
    let resolver = address(RESOLVER_VARIABLE);
    crate::forwarded::note(std::env::var(crate::layout::FORWARDED_FROM).ok())?;
    init::run(
        Platform::Sandbox,
        &baked,
        console,
        resolver.as_slice(),
        address(crate::layout::CLOSED_TO_PODS),
        std::env::var(TICKET_VARIABLE).ok().as_deref(),
        async |network, _| {
            if let Some(address) = std::env::var(LAN_VARIABLE)
                .ok()
                .and_then(|text| text.parse().ok())
            {
                enter_lan(&network, address, console)
                    .await
                    .unwrap_or_else(|cause| console.warn(cause));
            }
            std::future::pending().await
        },
    )
}

async fn enter_lan(network: &Network, address: Ipv4Net, console: &Console) -> Result<(), Message> {
    let link = network.bring_up(LAN_LINK).await?;
    network
        .add_address(link, address.addr(), address.prefix_len())
        .await?;
    console.say(Event::Address {
        address: address.to_string(),
        card: LAN_LINK.to_owned(),
    });
    Ok(())
}

fn enter_root() -> Result<(), Message> {
    let sealed = MountFlags::RDONLY | MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
    mounts::new("proc", "root/proc", sealed - MountFlags::RDONLY, c"")?;
    mounts::new("sysfs", "root/sys", sealed, c"")?;
    // The kubelet will not start without control groups to read.
    mounts::bind("/sys/fs/cgroup", "root/sys/fs/cgroup")?;
    mounts::seal_all_under("root/sys/fs/cgroup")?;
    mounts::new("tmpfs", "root/dev", MountFlags::NOSUID, c"mode=755")?;
    for device in ["null", "zero", "full", "random", "urandom", "tty"] {
        fs_err::write(format!("root/dev/{device}"), "")?;
        mounts::bind(&format!("/dev/{device}"), &format!("root/dev/{device}"))?;
    }
    symlink("null", "root/dev/kmsg")?;
    symlink("pts/ptmx", "root/dev/ptmx")?;
    mounts::bind("var", "root/var")?;
    let second_disk = format!("root{}", crate::layout::SANDBOX_SECOND_DISK);
    for folder in ["second-disk", &second_disk] {
        fs_err::create_dir_all(folder)?;
    }
    mounts::bind("second-disk", &second_disk)?;

    std::env::set_current_dir("root")?;
    process::pivot_root(".", ".").map_err(std::io::Error::from)?;
    mount::unmount(".", UnmountFlags::DETACH).map_err(std::io::Error::from)?;
    std::env::set_current_dir("/")?;
    mount::mount_remount("/", MountFlags::BIND | MountFlags::RDONLY, "")
        .map_err(std::io::Error::from)?;
    mounts::scratch()?;
    let shared = MountPropagationFlags::SHARED | MountPropagationFlags::REC;
    Ok(mount::mount_change("/", shared).map_err(std::io::Error::from)?)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_map_with_the_hosts_root_is_recognised() {
        assert!(super::maps_host_root("   0    0 4294967295\n"));
        assert!(super::maps_host_root("0 1000 1\n1 0 1\n"));
        assert!(!super::maps_host_root("0 1000 1\n1 100000 65535\n"));
    }
}
