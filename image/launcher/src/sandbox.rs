//! The node in a sandbox, as seen from the host: its user ids and its outside network.

use std::process::Stdio;

use rustix::process::{getgid, getuid};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdin, Command};
use wording::{Context, Message, bail, ensure, message};

use crate::folder::Folder;
use crate::namespaces::{FOLDER, Options};
use crate::{Helper, Launch, require};

const IDS: u32 = 65536;
/// For root, who needs no grant: far above the ranges that `useradd` and systemd hand out.
const FIRST_ID_FOR_ROOT: u32 = 0x7001_0000;
const SLIRP_RESOLVER: &str = "10.0.2.3";

/// The sandbox shuts down when its input is closed, as it is when the launcher dies.
pub struct Handle {
    input: Option<ChildStdin>,
    _network: Option<Child>,
}

impl Handle {
    pub fn shut_down(&mut self) {
        self.input = None;
    }
}

pub async fn start(launch: &Launch, folder: &Folder) -> Result<(Child, Handle), Message> {
    let ids = Ids::find()?;
    let inside = folder.path().join(FOLDER);
    fs_err::create_dir_all(&inside)?;
    if let Ids::Root = ids {
        fs_err::os::unix::fs::chown(&inside, Some(FIRST_ID_FOR_ROOT), Some(FIRST_ID_FOR_ROOT))?;
    }
    let options = Options {
        ports: folder.ports(),
        resolver: launch.network.then(|| SLIRP_RESOLVER.to_owned()),
        closed_to_pods: launch.closed_to_pods(),
        plug: launch.plug,
    };
    let mut command = Helper::Namespaces.command(folder)?;
    command
        .arg(serde_json::json!(options).to_string())
        .arg(std::path::absolute(&launch.image)?);
    // Other users can read arguments.
    command.envs(
        launch
            .ticket
            .iter()
            .map(|ticket| (node::TICKET_VARIABLE, ticket)),
    );
    let mut process = command.spawn()?;
    let (Some(pid), Some(mut input)) = (process.id(), process.stdin.take()) else {
        bail!("sandbox-not-started");
    };
    if !says_ready(&mut process).await {
        return Err(Message::verbatim(folder.console_end()));
    }
    ids.map(pid).await?;
    let network = match launch.network {
        true => Some(connect(pid).await?),
        false => None,
    };
    input.write_all(b"\n").await?;
    let handle = Handle {
        input: Some(input),
        _network: network,
    };
    Ok((process, handle))
}

async fn says_ready(process: &mut Child) -> bool {
    match &mut process.stdout {
        Some(output) => output.read_u8().await.is_ok(),
        None => false,
    }
}

/// Gives the sandbox the outside network through a user-mode stack, as QEMU does for a VM.
async fn connect(pid: u32) -> Result<Child, Message> {
    require("slirp4netns", "slirp4netns")?;
    let mut command = Command::new("slirp4netns");
    command.args([
        "--configure",
        "--exit-fd=0",
        "--ready-fd=1",
        &pid.to_string(),
        "eth0",
    ]);
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut process = command.process_group(0).kill_on_drop(true).spawn()?;
    ensure!(says_ready(&mut process).await, "sandbox-no-network");
    Ok(process)
}

/// Which of the host's ids stand for the sandbox's. The host's root is never among them.
pub enum Ids {
    Root,
    /// The user is the sandbox's root, and the rest come from the ranges granted to them.
    Granted {
        users: u32,
        groups: u32,
    },
}

impl Ids {
    pub fn find() -> Result<Self, Message> {
        if getuid().is_root() {
            return Ok(Self::Root);
        }
        require("newuidmap", "uidmap")?;
        let name = std::process::Command::new("id").arg("-un").output()?.stdout;
        let name = String::from_utf8_lossy(&name).trim().to_owned();
        let owners = [name.clone(), getuid().as_raw().to_string()];
        let first = |file| granted(&std::fs::read_to_string(file).ok()?, &owners);
        let (users, groups) = first("/etc/subuid")
            .zip(first("/etc/subgid"))
            .context(|| message!("sandbox-no-ids", ids = IDS, name))?;
        Ok(Self::Granted { users, groups })
    }

    async fn map(&self, pid: u32) -> Result<(), Message> {
        let Self::Granted { users, groups } = *self else {
            for map in ["uid_map", "gid_map"] {
                fs_err::write(
                    format!("/proc/{pid}/{map}"),
                    format!("0 {FIRST_ID_FOR_ROOT} {IDS}"),
                )
                .context(|| message!("sandbox-ids-not-mapped"))?;
            }
            return Ok(());
        };
        for (tool, own, first) in [
            ("newuidmap", getuid().as_raw(), users),
            ("newgidmap", getgid().as_raw(), groups),
        ] {
            let numbers = [pid, 0, own, 1, 1, first, IDS - 1].map(|number| number.to_string());
            let output = Command::new(tool).args(numbers).output().await?;
            let complaint = String::from_utf8_lossy(&output.stderr);
            ensure!(
                output.status.success(),
                "sandbox-tool-refused",
                tool,
                words = complaint.trim()
            );
        }
        Ok(())
    }
}

/// The start of the first range in `/etc/subuid` that is large enough and is one of `owners`'.
fn granted(grants: &str, owners: &[String]) -> Option<u32> {
    grants.lines().find_map(|line| {
        let (owner, range) = line.trim().split_once(':')?;
        let (first, count) = range.split_once(':')?;
        let (first, count): (u32, u32) = (first.parse().ok()?, count.parse().ok()?);
        (owners.iter().any(|known| known == owner) && first > 0 && count >= IDS - 1)
            .then_some(first)
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_range_must_be_the_users_large_enough_and_clear_of_root() {
        let grants = "other:100000:65536\nme:0:65536\nme:200000:10\n\n1000:300000:65536\n";
        let owners = ["me".to_owned(), "1000".to_owned()];
        assert_eq!(super::granted(grants, &owners), Some(300000));
        assert_eq!(super::granted(grants, &owners[..1]), None);
    }
}
