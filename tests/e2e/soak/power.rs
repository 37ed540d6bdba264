//! Twenty power cuts. Each node has five: in its first boot, in its purchase, in the creation of an
//! infobase, under PostgreSQL's writes, and in an upgrade.

use harness::User;

use super::trial::{Trial, bake_whole};
use super::upgrades::{begin_upgrade, bundle};

/// `SOAK_SEEDS=5,6` gives other moments.
#[test]
fn a_node_returns_unattended_with_every_acknowledged_write() {
    let user = User::baker();
    bake_whole(&user, "first.img", "1.0.0");
    bake_whole(&user, "next.img", "2.0.0");
    bundle(&user, "next.img", "upgrade", &["--испытание", "30m"]);
    let seeds = std::env::var("SOAK_SEEDS").unwrap_or("1,2,3,4".into());
    for seed in seeds.split(',') {
        println!("seed {seed}");
        user.command("cp", &["first.img", "disk.img"]).ok();
        five_cuts(&user, seed.parse().unwrap());
        std::fs::remove_file(user.path("kubeconfig")).unwrap();
    }
}

fn five_cuts(user: &User, seed: u64) {
    let mut trial = Trial::new(user, seed);
    trial.cut_first_boot();
    trial.cut_purchase();

    let vm = trial.returns();
    trial.order_infobase();
    vm.cut_power_within(90, &mut trial.random, "the creation of an infobase");

    let vm = trial.returns();
    trial.cut_writes(vm);

    let mut vm = trial.returns();
    trial.has_every_write();
    let _command = begin_upgrade(&mut vm, "upgrade");
    if seed.is_multiple_of(2) {
        vm.wait_for("on probation");
        vm.cut_power_within(120, &mut trial.random, "the probation");
    } else {
        vm.cut_power_within(15, &mut trial.random, "the writing of a slot");
    }

    let mut vm = trial.returns();
    let version = vm.says("version: ");
    println!("  version {version}");
    trial.has_every_write();
    if seed % 4 == 1 && version.starts_with("1.0.0") {
        vm.ctl(&["обновить", "upgrade", "--ждать"]).ok();
        vm.says("version: 2.0.0 in slot b, proved healthy");
        trial.has_every_write();
    }
    vm.press_power_button();
}
