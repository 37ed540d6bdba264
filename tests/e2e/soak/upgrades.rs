//! Signed bundles, probation and falling back, on a node that has Secure Boot.

use std::time::{Duration, Instant};

use harness::{Process, User, eventually_within};

use crate::Programs;
use crate::maintainer::edit;
use crate::node::branch::{enforce_image_policy, until_policy_holds};
use crate::node::delivery::publish;
use crate::node::vm::{Hardware, PATIENCE, ROOT_B, Vm, bake_bare, overwrite};

/// Makes the bundle `file` of `image`.
pub fn bundle(user: &User, image: &str, file: &str, flags: &[&str]) {
    let command = ["образ", "обновление", image, "--выход", file];
    user.ctl(&[&command, flags].concat()).ok();
}

/// Sends the bundle `file`, and returns as the node begins to write it to a slot.
pub fn begin_upgrade(vm: &mut Vm, file: &str) -> Process {
    let mut command = vm.ctl(&["обновить", file]).spawn();
    // The writing takes only seconds, so this looks more often than `eventually` would.
    let started = Instant::now();
    while !vm.console().contains("is being written to slot") {
        let has_failed = command.exited().is_some_and(|status| !status.success());
        assert!(
            !has_failed && started.elapsed() < PATIENCE,
            "{}",
            command.log()
        );
        std::thread::sleep(Duration::from_millis(50));
    }
    command
}

fn secure_boot() -> Hardware {
    Hardware {
        firmware: launcher::Firmware::SecureBoot,
        ..Hardware::default()
    }
}

#[test]
fn an_upgrade_that_does_not_become_healthy_is_undone_and_one_that_does_is_kept() {
    let user = User::baker();
    bake_bare(&user, "disk.img", "1.0.0");
    bake_bare(&user, "next.img", "1.1.0");
    bundle(&user, "disk.img", "same", &[]);
    bundle(&user, "next.img", "good", &["--испытание", "30m"]);
    bundle(&user, "next.img", "hasty", &["--испытание", "1s"]);

    let talkative = Hardware {
        kernel_arguments: "loglevel=7",
        ..secure_boot()
    };
    let mut vm = talkative.power_on(&user, "disk.img");
    vm.wait_for("Secure boot enabled");
    assert_eq!(vm.wait_for("] version: "), "1.0.0 in slot a");
    vm.status();
    refuses_what_it_should(&user, &mut vm);
    let _command = begin_upgrade(&mut vm, "hasty");
    vm.cut_power();

    let mut vm = secure_boot().power_on(&user, "disk.img");
    // The writing may just have outrun the cut.
    if vm.says("version: ") == "1.0.0 in slot a" {
        vm.status();
        vm.ctl(&["обновить", "hasty"]).ok();
    }
    vm.wait_for("version: 1.1.0 in slot b, on probation");
    vm.wait_for("the probation has failed, falling back");
    let cause = vm.wait_for("fell back from 1.1.0 to 1.0.0: ");
    assert!(
        cause.starts_with("it was not healthy within 1 s"),
        "{cause}"
    );
    assert!(!vm.console().contains("Failed to rename"));
    let status = vm.status();
    assert_eq!(status["facts"]["version"], "1.0.0 in slot a");
    assert!(status["troubles"]["upgrade"].is_string(), "{status}");

    vm.ctl(&["обновить", "good"]).ok();
    vm.wait_for("version: 1.1.0 in slot b, on probation");
    vm.wait_for("everything is ready");
    vm.wait_for("version: 1.1.0 in slot b, proved healthy");
    assert!(
        vm.ctl(&["обновить", "same"])
            .fails()
            .contains("старше версии узла")
    );
    let fingerprint = vm.says("CA fingerprint: ");
    vm.cut_power();

    let mut vm = secure_boot().power_on(&user, "disk.img");
    let version = vm.wait_for("version: ");
    assert_eq!(version, "1.1.0 in slot b; 1.0.0 is in slot a");
    assert_eq!(vm.wait_for("CA fingerprint: "), fingerprint);
    vm.cut_power();

    overwrite(&user, "disk.img", ROOT_B + (50 << 20), b"damaged");
    let mut vm = secure_boot().power_on(&user, "disk.img");
    vm.wait_for("fell back from 1.1.0 to 1.0.0: its root is damaged");
    assert_eq!(vm.wait_for("CA fingerprint: "), fingerprint);
}

#[test]
fn a_publishers_upgrade_keeps_whoever_claimed_the_node() {
    let (publisher, owner) = (User::baker(), User::new());
    bake_bare(&publisher, "owned.img", "1.0.0");
    for (file, version) in [("disk.img", "1.0.0"), ("next.img", "1.1.0")] {
        let bake = format!(
            "image build --offline --ownerless --distro=bare --out={file} --image-version={version}"
        );
        publisher.ctl(&Vec::from_iter(bake.split(' '))).ok();
    }
    bundle(&publisher, "next.img", "next", &["--испытание", "30m"]);
    let reckless = [
        "образ",
        "обновление",
        "next.img",
        "--сменить-администратора",
    ];
    assert!(publisher.ctl(&reckless).fails().contains("нет владельца"));
    let mut vm = Hardware::default().power_on(&publisher, "disk.img");
    let code = vm.wait_for("`1sctl node claim` is ");
    let claim = ["принять", "--код", &code, "--ключ-восстановления=key"];
    eventually_within(PATIENCE, "the claim", || {
        vm.ctl_as(&owner, &claim).run().result()
    });
    let administrator = vm.wait_for("] administrator: ");
    let file = publisher.path("next").display().to_string();
    vm.ctl_as(&owner, &["обновить", &file]).ok();
    vm.wait_for("version: 1.1.0 in slot b, on probation");
    assert_eq!(vm.wait_for("] administrator: "), administrator);
    vm.status_as(&owner);
    assert!(vm.ctl(&["состояние"]).fails().contains("не признаёт ключ"));
}

#[test]
fn a_package_that_was_broken_before_does_not_stop_the_upgrade_that_mends_it_under_the_image_policy()
{
    let user = User::baker();
    let bake = |file: &str, version: &str| {
        let words =
            format!("image build --price-list=prices --out={file} --image-version={version}");
        user.ctl(&Vec::from_iter(words.split(' '))).ok();
    };
    publish(&user, "1.0.0", b"goods", &[]);
    edit(&user, "shop/recipe.yaml", "1.0.0", "1.0.1");
    edit(
        &user,
        "shop/manifests/shop.yaml",
        "args: [sh,",
        "args: [absent,",
    );
    user.ctl(&["опубликовать", "shop", "--куда", "prices"]).ok();
    bake("disk.img", "1.0.0");
    publish(&user, "1.0.2", b"goods", &[]);
    bake("next.img", "1.1.0");
    bundle(&user, "next.img", "next", &["--испытание", "30m"]);

    let mut vm = Hardware::default().power_on(&user, "disk.img");
    vm.wait_for("the node is ready");
    vm.log_in();
    eventually_within(PATIENCE, "the broken pod", || {
        let pods = user.kubectl(&["get", "pods"]).ok();
        pods.contains("shop-").then_some(()).ok_or(pods)
    });
    enforce_image_policy(&user, "default");
    vm.ctl(&["обновить", "next", "--ждать"]).ok();
    vm.says("version: 1.1.0 in slot b, proved healthy");
    let table = user.ctl(&["остатки"]).ok();
    assert!(table.contains("1.0.2") && table.contains("✓"), "{table}");

    vm.ctl(&["откатить", "--ждать"]).ok();
    until_policy_holds(&user, "default");
    user.kubectl(&["rollout", "restart", "deployment/shop"])
        .ok();
    user.kubectl(&["rollout", "status", "deployment/shop", "--timeout=10m"])
        .ok();
}

fn refuses_what_it_should(user: &User, vm: &mut Vm) {
    user.kubepkg(&["repo", "keygen", "stranger"]).ok();
    bundle(user, "next.img", "foreign", &["--sign-key", "stranger.key"]);
    user.command("cp", &["good", "altered"]).ok();
    overwrite(user, "altered", 1 << 20, b"altered");
    for (file, cause) in [
        ("same", "на узле уже версия 1.0.0"),
        ("foreign", "ключом, которому узел не доверяет"),
        ("altered", "linux не сходится с подписью"),
    ] {
        // The node has said no by then, and the rest would only take time to send.
        user.command("truncate", &["--size=32M", file]).ok();
        let refusal = vm.ctl(&["обновить", file]).fails();
        assert!(refusal.contains(cause), "{refusal}");
    }
    assert!(vm.ctl(&["откатить"]).fails().contains("другой раздел пуст"));
}
