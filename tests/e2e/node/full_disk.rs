//! A node with no network whose disk fills up, and is freed again.

use std::path::Path;

use harness::{User, eventually};
use serde_json::json;

use super::delivery::{bake, publish};
use super::{Node, Runtime};
use crate::cluster::operators::Desk;

/// Puts the state on a disk of 1 GiB that only the launcher sees, and that goes when it does.
/// The links lead into it from outside.
const SMALL_DISK: &str = r#"
truncate --size=1G small.ext4
mkfs.ext4 -q -m 0 small.ext4
mkdir node
ln -s /proc/$$/cwd/node/kubeconfig node/kubeconfig
ln -s /proc/$$/cwd/node disk
mount -o loop small.ext4 node
rmdir node/lost+found
exec "$@"
"#;

/// Leaves 150 MiB, half of what the kubelet wants.
const FILL: &str = "fallocate -l $(($(stat -f -c '%a * %S' disk/) - 150 * 1048576)) disk/filler";

#[test]
fn low_space_is_reported_and_evicted_images_come_back_with_no_network() {
    let user = User::baker();
    if user.command("id", &["-u"]).ok().trim() != "0" || !Path::new("/dev/loop-control").exists() {
        let need = "a small disk needs root and loop devices";
        assert!(std::env::var_os("CI").is_none(), "{need}");
        return eprintln!("skipped: {need}");
    }
    publish(&user, "1.0.0", b"goods", &[]);
    bake(&user).ok();
    let launcher = env!("CARGO_BIN_EXE_1sctl");
    let words = [
        "--mount",
        "sh",
        "-ec",
        SMALL_DISK,
        "sh",
        launcher,
        "образ",
        "запустить",
        "disk.img",
    ];
    let node = Node::launch_by(&user, Runtime::Sandbox, user.command("unshare", &words)).ready();
    let desk = Desk(&user);
    let has_image = |wanted: bool| {
        desk.until("node/assnetes", |node| {
            node["status"]["images"].to_string().contains("/shop") == wanted
        })
    };
    assert!(node.status_when("a status", |_| true)["troubles"]["space"].is_null());
    has_image(true);

    user.command("sh", &["-ec", FILL]).ok();
    node.status_when("the warning", |status| {
        status["troubles"]["space"].is_string()
    });
    assert!(
        node.log().contains("the disk is nearly full"),
        "{}",
        node.log()
    );
    let taints = has_image(false)["spec"]["taints"].take();
    assert_eq!(taints[0]["key"], "node.kubernetes.io/disk-pressure");
    let events = json!(node.get(&["events", "--field-selector=reason=Evicted"])).to_string();
    assert!(events.contains("shop-"), "{events}");

    std::fs::remove_file(user.path("disk/filler")).unwrap();
    let goods = eventually("the workload to return", || {
        let goods = desk.kubectl("exec deployment/shop -- busybox cat /goods");
        goods.run().result()
    });
    assert_eq!(goods, "goods");
    node.status_when("the warning to go", |status| {
        status["troubles"]["space"].is_null()
    });
    node.stop();
}
