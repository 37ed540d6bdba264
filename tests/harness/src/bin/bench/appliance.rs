//! The appliance: its bake, and its first boot, beside the last release and the same build with
//! nothing to buy.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use harness::{Process, User, eventually_within, free_port};

const PATIENCE: Duration = Duration::from_secs(1200);
const ROUNDS: usize = 3;
const IMAGES: [&str; 2] = ["release.img", "whole.img"];
pub const READY: &str = "Узел работает";
const EMPTY: &[&str] = &[
    "--without",
    "assnetes",
    "--without",
    "kuberoot-edge",
    "--without",
    "okno",
];

pub fn build(user: &User, ctl: &Path, file: &str, without: &[&str]) -> f64 {
    let started = Instant::now();
    let command = ["image", "build", "--offline", "--out", file];
    user.command(
        ctl,
        &[&command, &["--without", "cloudnative-pg"][..], without].concat(),
    )
    .ok();
    started.elapsed().as_secs_f64()
}

fn release(ctl: &Path) -> PathBuf {
    harness::build_release(&ctl.ancestors().nth(2).unwrap().join("tmp"))
}

pub fn bake(ctl: &Path) {
    let user = User::new();
    println!("Baking the appliance without CloudNativePG, its parts already downloaded");
    let old = (&User::new(), &*release(ctl));
    for (which, file, (user, ctl)) in [
        ("first", "a.img", (&user, ctl)),
        ("second", "b.img", (&user, ctl)),
        ("qcow2", "c.qcow2", (&user, ctl)),
        ("release", "d.qcow2", old),
    ] {
        let seconds = build(user, ctl, file, &[]);
        let taken = (user.path(file).metadata().unwrap().blocks() * 512) >> 20;
        println!("  {which:<8} {seconds:>5.1} s  {taken} MiB");
    }
    user.command("cmp", &["a.img", "b.img"]).ok();
    println!("  the first two are the same bytes");
}

pub fn sandbox(ctl: &Path) {
    boots(&User::new(), ctl, &["--runtime", "sandbox"]);
}

pub fn vm(ctl: &Path) {
    let (user, flags) = (&User::new(), ["--runtime", "vm", "--memory", "2048"]);
    boots(user, ctl, &flags);
    let mut idle = IMAGES.map(|image| Boot::start(user, ctl, image, 0, &flags));
    for boot in &mut idle {
        boot.until(READY);
    }
    std::thread::sleep(Duration::from_secs(300));
    for (image, boot) in IMAGES.iter().zip(&mut idle) {
        boot.until(READY);
        println!(
            "  {image:<12} five minutes later, {} MiB are in use",
            memory_in_use(user)
        );
    }
}

fn memory_in_use(user: &User) -> u64 {
    let pod = "run memory --image=node.invalid/busybox --restart=Never -- cat /proc/meminfo";
    kubectl(user, pod);
    let ended = "wait --for=jsonpath={.status.phase}=Succeeded pod/memory --timeout=10m";
    kubectl(user, ended);
    let report = kubectl(user, "logs memory");
    let mebibytes = |name: &str| {
        let line = report.lines().find_map(|line| line.strip_prefix(name));
        let kibibytes = line.unwrap().trim_end_matches("kB").trim();
        kibibytes.parse::<u64>().unwrap() >> 10
    };
    mebibytes("MemTotal:") - mebibytes("MemAvailable:")
}

fn kubectl(user: &User, words: &str) -> String {
    user.kubectl(&Vec::from_iter(words.split(' '))).ok()
}

/// Every time is from the launcher's start, on a new state.
fn boots(user: &User, ctl: &Path, flags: &[&str]) {
    build(user, &release(ctl), "release.img", &[]);
    build(user, ctl, "whole.img", &[]);
    build(user, ctl, "empty.img", EMPTY);
    println!("First boot with {}", flags.join(" "));
    for round in 1..=ROUNDS {
        let mut boot = Boot::start(user, ctl, "empty.img", round, flags);
        boot.until("API отвечает");
        let pod = "create deployment one --image=node.invalid/busybox -- sh -c";
        let pod = user.kubectl(&Vec::from_iter(pod.split(' ')));
        pod.arg("trap exit TERM; sleep 9999 & wait").ok();
        kubectl(user, "rollout status deployment/one --timeout=20m");
        let one_pod = boot.started.elapsed().as_secs_f64();
        drop(boot);
        println!("  one pod with nothing to buy {one_pod:.1} s");

        for image in IMAGES {
            let mut boot = Boot::start(user, ctl, image, round, flags);
            let [api, node, all] =
                ["API отвечает", "узел готов", READY].map(|text| boot.until(text));
            println!(
                "  {image:<12} API {api:.1} s, node {node:.1} s, everything bought {all:.1} s: {:.2}×",
                all / one_pod
            );
        }
    }
}

pub struct Boot<'a> {
    user: &'a User,
    state: String,
    started: Instant,
    launcher: Process,
}

impl<'a> Boot<'a> {
    pub fn start(user: &'a User, ctl: &Path, image: &str, round: usize, flags: &[&str]) -> Self {
        let state = format!("{image}-{round}");
        let ports =
            ["api", "http", "https", "node"].map(|it| format!("--{it}-port={}", free_port()));
        let words = format!("image run {image} --state {state} {}", ports.join(" "));
        let words = Vec::from_iter(words.split(' ').chain(flags.iter().copied()));
        Self {
            started: Instant::now(),
            launcher: user.command(ctl, &words).spawn(),
            user,
            state,
        }
    }

    pub fn pid(&self) -> u32 {
        self.launcher.id()
    }

    pub fn log(&self) -> String {
        self.launcher.log()
    }

    /// Seconds until the launcher prints `text`.
    pub fn until(&mut self, text: &str) -> f64 {
        eventually_within(PATIENCE, text, || {
            let log = self.launcher.log();
            assert!(self.launcher.exited().is_none(), "{log}");
            if log.contains(text) { Ok(()) } else { Err(log) }
        });
        let kubeconfig = self.user.path(&self.state).join("kubeconfig");
        self.user.use_kubeconfig(&kubeconfig);
        self.started.elapsed().as_secs_f64()
    }
}

impl Drop for Boot<'_> {
    fn drop(&mut self) {
        self.launcher.interrupt();
    }
}
