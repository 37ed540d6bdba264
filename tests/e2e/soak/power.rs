//! Power cuts at seeded random moments. Each node has four: in its first boot, in the middle of its
//! purchase, under PostgreSQL's writes, and in the middle of an upgrade.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use harness::{User, eventually, eventually_within, free_port};

use crate::Programs;
use crate::node::upgrades::bundle;
use crate::node::vm::{Hardware, PATIENCE, Vm};
use crate::node::web::{answer, browser, records_at};

/// `SOAK_SEEDS=6,7` gives other moments.
#[test]
fn a_node_returns_unattended_with_every_acknowledged_write() {
    let user = User::baker();
    for (file, version) in [("first.img", "1.0.0"), ("next.img", "2.0.0")] {
        let words = format!(
            "image build --offline --without cloudnative-pg --out {file} --image-version {version}"
        );
        user.ctl(&Vec::from_iter(words.split(' '))).ok();
    }
    bundle(&user, "next.img", "upgrade", &["--испытание", "30m"]);
    let seeds = std::env::var("SOAK_SEEDS").unwrap_or("1,2,3,4,5".into());
    for seed in seeds.split(',') {
        println!("seed {seed}");
        user.command("cp", &["first.img", "disk.img"]).ok();
        Trial::new(&user, seed.parse().unwrap()).run();
    }
}

struct Trial<'a> {
    user: &'a User,
    random: fastrand::Rng,
    hardware: Hardware,
    http_port: u16,
    /// Each is a record in the infobase, and a ConfigMap if it is among `objects`.
    records: Vec<String>,
    objects: Vec<String>,
}

impl<'a> Trial<'a> {
    fn new(user: &'a User, seed: u64) -> Self {
        let http_port = free_port();
        Self {
            user,
            random: fastrand::Rng::with_seed(seed),
            hardware: Hardware {
                network: format!(",hostfwd=tcp:127.0.0.1:{http_port}-:80"),
                ..Hardware::default()
            },
            http_port,
            records: Vec::new(),
            objects: Vec::new(),
        }
    }

    fn run(mut self) {
        let mut vm = self.power_on();
        vm.wait_for("booting: ");
        self.cut_within(vm, 40, "first boot");

        let mut vm = self.power_on();
        vm.wait_for("the node is ready");
        self.cut_within(vm, 50, "purchase");

        let vm = self.returns();
        self.user.ctl(&["провести", "--пример", "бухгалтерия"]).ok();
        self.cut_under_writes(vm);

        let mut vm = self.returns();
        self.has_every_write();
        let _upgrade = vm.ctl(&["обновить", "upgrade"]).spawn();
        let on_probation = self.random.bool();
        if on_probation {
            vm.wait_for("on probation");
        }
        self.cut_within(vm, 40, ["upgrade", "probation"][usize::from(on_probation)]);

        let vm = self.returns();
        self.has_every_write();
        vm.press_power_button();
    }

    fn power_on(&self) -> Vm<'a> {
        self.hardware.power_on(self.user, "disk.img")
    }

    /// The pause is the chance itself, and waits for nothing.
    fn cut_within(&mut self, vm: Vm, seconds: u64, kind: &str) {
        let pause = Duration::from_millis(self.random.u64(..seconds * 1000));
        std::thread::sleep(pause);
        println!("  cut {pause:.1?} into the {kind}");
        vm.cut_power();
    }

    fn returns(&self) -> Vm<'a> {
        let mut vm = self.power_on();
        vm.wait_for("everything is ready");
        vm.log_in();
        let ready = ["wait", "--for=condition=Ready", "--timeout=0", "packages"];
        self.user.kubectl(&ready).arg("--all").ok();
        vm
    }

    fn cut_under_writes(&mut self, vm: Vm) {
        let (user, url) = (self.user, records_at(self.http_port));
        let [has_begun, is_off] = [false; 2].map(AtomicBool::new);
        let until_off = |write: &(dyn Fn(&str) -> bool + Sync)| {
            // The infobase lists only its last thousand.
            let names = (1..1000).map(|number| format!("write-{number}"));
            let names = names.take_while(|_| !is_off.load(Ordering::Relaxed));
            Vec::from_iter(names.filter(|name| write(name)))
        };
        let record = |name: &str| {
            let is_posted = answer(browser().post(format!("{url}&text={name}"))).starts_with("201");
            has_begun.fetch_or(is_posted, Ordering::Relaxed);
            is_posted
        };
        let object = |name: &str| {
            let create = user.kubectl(&["create", "configmap", name]);
            create.run().result().is_ok()
        };
        (self.records, self.objects) = std::thread::scope(|scope| {
            let records = scope.spawn(|| until_off(&record));
            let objects = scope.spawn(|| until_off(&object));
            let begun = std::panic::catch_unwind(|| {
                let is_under_way = || has_begun.load(Ordering::Relaxed).then_some(());
                eventually("a write", || is_under_way().ok_or("none"));
            });
            self.cut_within(vm, 20, "writes");
            is_off.store(true, Ordering::Relaxed);
            assert!(begun.is_ok());
            (records.join().unwrap(), objects.join().unwrap())
        });
        let (records, objects) = (self.records.len(), self.objects.len());
        println!("  {records} records and {objects} objects were acknowledged");
    }

    fn has_every_write(&self) {
        let records: Vec<String> = eventually_within(PATIENCE, "the records", || {
            let answer = answer(browser().get(records_at(self.http_port)));
            let list = answer.strip_prefix("200 ").ok_or(answer.clone())?;
            Ok::<_, String>(serde_json::from_str(list).unwrap())
        });
        let lost = Vec::from_iter(self.records.iter().filter(|one| !records.contains(one)));
        assert!(lost.is_empty(), "PostgreSQL lost {lost:?}");
        for name in &self.objects {
            self.user.kubectl(&["get", "configmap", name]).ok();
        }
    }
}
