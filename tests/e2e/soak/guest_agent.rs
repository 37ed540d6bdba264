//! The host's side of QEMU's guest agent, as Proxmox speaks to it.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use harness::User;
use serde_json::{Value, json};

use crate::node::vm::{PATIENCE, Vm};

/// QEMU's arguments for the agent's port, whose other end is the user's socket `agent`.
pub const PORT: &str = " -chardev socket,id=agent,path=agent,server=on,wait=off -device virtio-serial \
    -device virtserialport,chardev=agent,name=org.qemu.guest_agent.0 ";

/// Connects anew, and says `command` after a handshake.
fn send(user: &User, command: &str) -> BufReader<UnixStream> {
    let mut socket = UnixStream::connect(user.path("agent")).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    let sync = json!({"execute": "guest-sync-delimited", "arguments": {"id": 42}});
    write!(socket, "{sync}\n{}\n", json!({"execute": command})).unwrap();
    let mut answers = BufReader::new(socket);
    answers.skip_until(0xff).unwrap();
    assert_eq!(next(&mut answers), json!({"return": 42}));
    answers
}

fn next(answers: &mut BufReader<UnixStream>) -> Value {
    serde_json::from_str(&answers.lines().next().unwrap().unwrap()).unwrap()
}

/// The machine has `address` on one of its cards.
pub fn tells_addresses_freezes_and_shuts_down(user: &User, vm: Vm, address: &str) {
    let ask = |command: &str| next(&mut send(user, command));
    let cards = ask("guest-network-get-interfaces")["return"].take();
    assert_eq!(cards.as_array().unwrap().len(), 2, "{cards}");
    assert!(cards.to_string().contains(address), "{cards}");
    assert_eq!(ask("guest-exec")["error"]["class"], "CommandNotFound");

    assert_eq!(ask("guest-fsfreeze-freeze")["return"], 1);
    assert_eq!(ask("guest-fsfreeze-status")["return"], "frozen");
    assert!(!needs_recovery(user));
    assert_eq!(ask("guest-fsfreeze-thaw")["return"], 1);
    assert_eq!(ask("guest-fsfreeze-status")["return"], "thawed");
    assert!(needs_recovery(user));

    send(user, "guest-shutdown");
    vm.wait_until_off();
}

/// ext4 has this flag while it is mounted, unless it is frozen with its journal written out.
fn needs_recovery(user: &User) -> bool {
    let (disk, mut features) = (std::fs::File::open(user.path("disk.img")).unwrap(), [0]);
    let place = crate::node::vm::STATE + 1024 + 0x60;
    std::os::unix::fs::FileExt::read_exact_at(&disk, &mut features, place).unwrap();
    features[0] & 4 != 0
}
