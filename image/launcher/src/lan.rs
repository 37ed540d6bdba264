//! A private network for the nodes of one launcher. Its frames are datagrams on loopback, as QEMU
//! sends them, so it needs no privilege and serves VMs and sandboxes alike.

use std::fs::File;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::fs::OpenOptionsExt;

use rustix::ioctl::{self, Opcode, Updater};
use serde::{Deserialize, Serialize};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::net::UdpSocket;
use tokio::task::JoinSet;

const LARGEST_FRAME: usize = 2048;
/// Room for the burst that one TCP window makes.
const BUFFER: usize = 4 << 20;

/// The switch. It works until it is dropped.
pub struct Lan {
    pub plugs: Vec<Plug>,
    _task: JoinSet<()>,
}

/// One node's end of it.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Plug {
    number: u8,
    own: SocketAddr,
    switch: SocketAddr,
}

fn bind(address: SocketAddr) -> io::Result<std::net::UdpSocket> {
    let socket = std::net::UdpSocket::bind(address)?;
    rustix::net::sockopt::set_socket_recv_buffer_size(&socket, BUFFER)?;
    socket.set_nonblocking(true).map(|()| socket)
}

impl Lan {
    pub fn start(nodes: u8) -> io::Result<Self> {
        let any = || bind((Ipv4Addr::LOCALHOST, 0).into());
        let (socket, reserved) = (
            any()?,
            (0..nodes).map(|_| any()).collect::<io::Result<Vec<_>>>()?,
        );
        let plug = |(own, number): (&std::net::UdpSocket, u8)| {
            Ok(Plug {
                number,
                own: own.local_addr()?,
                switch: socket.local_addr()?,
            })
        };
        let plugs = reserved
            .iter()
            .zip(0..)
            .map(plug)
            .collect::<io::Result<Vec<_>>>()?;
        let mut task = JoinSet::new();
        task.spawn(switch(UdpSocket::from_std(socket)?, plugs.clone()));
        Ok(Self { plugs, _task: task })
    }
}

async fn switch(socket: UdpSocket, plugs: Vec<Plug>) {
    let mut frame = [0; LARGEST_FRAME];
    loop {
        let Ok((length, from)) = socket.recv_from(&mut frame).await else {
            continue;
        };
        let is_plugged = plugs.iter().any(|plug| plug.own == from);
        let is_for = |plug: &&Plug| {
            plug.own != from && (frame[0] & 1 == 1 || frame[..6] == plug.hardware_address())
        };
        for plug in plugs.iter().filter(is_for).filter(|_| is_plugged) {
            let _ = socket.send_to(&frame[..length], plug.own).await;
        }
    }
}

impl Plug {
    pub fn is_first(self) -> bool {
        self.number == 0
    }

    pub fn address(self) -> Ipv4Addr {
        Ipv4Addr::new(192, 168, 208, self.number + 1)
    }

    pub(crate) fn with_prefix(self) -> String {
        format!("{}/24", self.address())
    }

    fn hardware_address(self) -> [u8; 6] {
        [0x52, 0x54, 0, 0x1c, 0, self.number]
    }

    /// For a second card.
    pub(crate) fn qemu_arguments(self) -> [String; 4] {
        let mac = self
            .hardware_address()
            .map(|byte| format!("{byte:02x}"))
            .join(":");
        [
            "-netdev".to_owned(),
            format!("socket,id=lan,udp={},localaddr={}", self.switch, self.own),
            "-device".to_owned(),
            format!("virtio-net-pci,netdev=lan,mac={mac},romfile="),
        ]
    }

    /// Call it in the host's network.
    pub(crate) fn socket(self) -> io::Result<std::net::UdpSocket> {
        let socket = bind(self.own)?;
        socket.connect(self.switch).map(|()| socket)
    }

    /// Call it in the sandbox's network, and as the host's user, to whom the device may be closed.
    pub(crate) fn card(self) -> io::Result<File> {
        const CREATE: Opcode = ioctl::opcode::write::<i32>(b'T', 202);
        const SET_HARDWARE_ADDRESS: Opcode = 0x8924;
        const BARE_TAP: u16 = 0x1002;
        const ETHERNET: u16 = 1;
        let request = |parts: &[&[u8]]| {
            let (mut request, name, value) = ([0; 40], node::LAN_LINK.as_bytes(), parts.concat());
            request[..name.len()].copy_from_slice(name);
            request[16..16 + value.len()].copy_from_slice(&value);
            request
        };
        let flags = rustix::fs::OFlags::NONBLOCK.bits() as i32;
        let card = File::options()
            .read(true)
            .write(true)
            .custom_flags(flags)
            .open("/dev/net/tun")?;
        // SAFETY: both commands take an `ifreq`, which has 40 bytes.
        #[expect(unsafe_code)]
        unsafe {
            ioctl::ioctl(
                &card,
                Updater::<CREATE, _>::new(&mut request(&[&BARE_TAP.to_ne_bytes()])),
            )?;
            ioctl::ioctl(
                &card,
                Updater::<SET_HARDWARE_ADDRESS, _>::new(&mut request(&[
                    &ETHERNET.to_ne_bytes(),
                    &self.hardware_address(),
                ])),
            )?;
        }
        Ok(card)
    }
}

/// Carries frames between a sandbox's card and the switch. One that cannot be passed on is lost.
pub(crate) async fn relay(card: File, socket: std::net::UdpSocket) -> io::Result<()> {
    // SAFETY: the file owns its descriptor, and is neither replaced nor closed while it is registered.
    #[expect(unsafe_code)]
    let card = unsafe { AsyncFd::register(card) }?;
    let socket = UdpSocket::from_std(socket)?;
    let (mut leaving, mut arriving) = ([0; LARGEST_FRAME], [0; LARGEST_FRAME]);
    loop {
        tokio::select! {
            length = card.async_io(Interest::READABLE, |mut card| card.read(&mut leaving)) => drop(socket.send(&leaving[..length?]).await),
            length = socket.recv(&mut arriving) => drop(length.and_then(|length| card.get_ref().write(&arriving[..length]))),
        }
    }
}
