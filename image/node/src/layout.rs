//! Where things are on the disk, in the root and on the network. The builder and the node agree
//! on all of it.

use protocol::INTERNAL;

/// The GPT name of the EFI system partition.
pub const BOOT_PARTITION: &str = "assnetes-efi";
/// The GPT names of the two root slots.
pub const ROOT_PARTITIONS: [&str; 2] = ["assnetes-root-a", "assnetes-root-b"];
/// The kernel argument that names the root's partition.
pub const ROOT_ARGUMENT: &str = "assnetes.root";
/// A launcher names here an address that pods may not connect to: in a VM's kernel arguments, or
/// in the environment of a sandbox's init.
pub const CLOSED_TO_PODS: &str = "ASSNETES_CLOSED_TO_PODS";
/// In the same way it names the addresses that lead to the node's ports 80 and 443, with a comma between them.
pub const FORWARDED_FROM: &str = "ASSNETES_FORWARDED_FROM";

/// Our executable.
pub const EXECUTABLE: &str = "/opt/assnetes/1sctl";
/// The dynamic loader of the machine that built the executable.
pub const LOADER: &str = "/opt/assnetes/ld.so";
/// The libraries that go with that loader.
pub const LIBRARIES: &str = "/opt/assnetes/lib";
/// The files of the container layer with our executable. The root's `/opt` is a link into it.
pub const OWN_LAYER: &str = "/usr/share/assnetes/layer";

/// A folder with `nft` and no other program.
pub const NFT_ALONE: &str = "/usr/lib/nft";
/// The image's description, a [`Baked`](crate::baked::Baked).
pub const BAKED: &str = "/usr/share/assnetes/node.json";
/// The copy of the signed price list.
pub const PRICE_LIST: &str = "/usr/share/assnetes/pricelist";
/// A font with Cyrillic for the screen.
pub const FONT: &str = "/usr/share/assnetes/font.psf";
/// Kernel modules, in a folder named after the kernel's release.
pub const MODULES: &str = "/usr/lib/modules";

/// What the node writes anew on each boot: certificates and configuration.
pub const RUN: &str = "/run/node";
/// What the node keeps.
pub const STATE: &str = "/var/lib/node";
/// Under `/var`: what a control plane knows of its workers, or a worker of its control plane. A lone node has no such folder.
pub(crate) const MEMBERSHIP: &str = "lib/membership";
pub(crate) const LOGS: &str = "/var/log/node";
pub(crate) const CACHE: &str = "/var/cache/kubepkg";

/// The ConfigMap in `kube-system` that says which of a launcher's addresses lead to the node's ports 80 and 443.
pub const FORWARDED_PORTS: &str = "forwarded-ports";
/// In a sandbox, the folder that stands for a second disk. A VM's root does not have it.
pub(crate) const SANDBOX_SECOND_DISK: &str = "/second-disk";

pub(crate) const REGISTRY_PORT: u16 = 5096;
pub(crate) const RELAY_PORT: u16 = 5097;
pub(crate) const WEBHOOK_PORT: u16 = 5098;

/// The words that start our executable under `root` through its own loader, so that the root's
/// libc does not matter.
pub fn own_command(root: &str) -> Vec<String> {
    vec![
        format!("{root}{LOADER}"),
        "--library-path".to_owned(),
        format!("{root}{LIBRARIES}"),
        format!("{root}{EXECUTABLE}"),
    ]
}

/// The command that starts `role` from the root that is at `root`.
pub fn role_command(root: &str, role: crate::Role) -> std::process::Command {
    let words = own_command(root);
    let mut command = std::process::Command::new(&words[0]);
    command.args(&words[1..]).args([INTERNAL, role.name()]);
    command
}
