//! Three nodes in sandboxes beside one: their first boot, what a worker costs, and the traffic between them.

use std::fs::{read_link, read_to_string};
use std::path::Path;
use std::time::{Duration, Instant};

use harness::{User, eventually};
use serde_json::json;

use super::appliance::{Boot, READY, build};

const ROUNDS: usize = 3;
const REST: Duration = Duration::from_secs(40);
const MEBIBYTES: u64 = 200;

fn start<'a>(user: &'a User, ctl: &Path, round: usize, nodes: &str) -> Boot<'a> {
    Boot::start(
        user,
        ctl,
        "whole.img",
        round,
        &["--runtime", "sandbox", "--nodes", nodes],
    )
}

pub fn run(ctl: &Path) {
    let user = &User::new();
    build(user, ctl, "whole.img", &[]);
    println!("First boot in the sandbox, until everything is bought and every node is ready");
    for round in 1..=ROUNDS {
        let [one, three] = [(round, "1"), (ROUNDS + round, "3")]
            .map(|(round, nodes)| start(user, ctl, round, nodes).until(READY));
        println!(
            "  one node {one:.1} s, three {three:.1} s: {:.2}×",
            three / one
        );
    }
    let mut boot = start(user, ctl, ROUNDS + 1, "3");
    boot.until(READY);
    traffic(user);
}

pub fn idle(ctl: &Path) {
    let user = &User::new();
    build(user, ctl, "whole.img", &[]);
    for (round, nodes) in ["1", "11"].into_iter().enumerate() {
        let mut boot = start(user, ctl, round, nodes);
        boot.until(READY);
        std::thread::sleep(REST);
        println!("Of {nodes} idle nodes, with their pods");
        let machines = children(boot.pid());
        let sum = |machine: u32, measure: &dyn Fn(u32) -> u64| {
            family(machine).into_iter().map(measure).sum::<u64>()
        };
        let before = Vec::from_iter(machines.iter().map(|machine| sum(*machine, &cpu_ticks)));
        std::thread::sleep(REST);
        for (machine, before) in machines.into_iter().zip(before).take(3) {
            let load = sum(machine, &cpu_ticks).saturating_sub(before) as f64 / REST.as_secs_f64();
            let [own, all] =
                ["Pss_Anon:", "Pss:"].map(|field| sum(machine, &|pid| memory(pid, field)) >> 10);
            let folder = read_link(format!("/proc/{machine}/cwd")).unwrap();
            let name = folder.iter().rev().find(|part| *part != "sandbox").unwrap();
            println!(
                "  {}: {own} MiB, {all} with its programs' files; {load:.1}% of a core",
                name.display()
            );
        }
    }
}

fn children(pid: u32) -> Vec<u32> {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task"))
        .into_iter()
        .flatten()
        .flatten();
    let lists = String::from_iter(
        threads.flat_map(|thread| read_to_string(thread.path().join("children"))),
    );
    lists.split_whitespace().flat_map(str::parse).collect()
}

/// All that descend from a process.
fn family(pid: u32) -> Vec<u32> {
    children(pid)
        .into_iter()
        .flat_map(|child| [child].into_iter().chain(family(child)))
        .collect()
}

/// A part of its proportional set, in KiB.
fn memory(pid: u32, field: &str) -> u64 {
    let text = read_to_string(format!("/proc/{pid}/smaps_rollup")).unwrap_or_default();
    let line = text.lines().find_map(|line| line.strip_prefix(field));
    line.map_or(0, |size| {
        size.trim_end_matches("kB").trim().parse().unwrap()
    })
}

/// In hundredths of a second.
fn cpu_ticks(pid: u32) -> u64 {
    let text = read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    let fields = text
        .rsplit(')')
        .next()
        .unwrap_or_default()
        .split_whitespace();
    fields.skip(11).take(2).flat_map(str::parse::<u64>).sum()
}

fn traffic(user: &User) {
    println!("{MEBIBYTES} MiB over TCP from one worker to the other");
    let kubectl = |words: &str| user.kubectl(&Vec::from_iter(words.split(' ')));
    for (kind, is_of_node) in [("node", true), ("pod", false)] {
        for number in [1, 2] {
            let spec = json!({"spec": {"nodeName": format!("rabochij-{number}"), "hostNetwork": is_of_node, "terminationGracePeriodSeconds": 0}});
            let pod = kubectl(&format!(
                "run {kind}-{number} --image=node.invalid/busybox --overrides {spec} -- sh -c"
            ));
            pod.arg("/usr/bin/busybox nc -ll -p 9000 -e /usr/bin/busybox dd of=/dev/null bs=1M")
                .ok();
        }
    }
    kubectl("wait --for=condition=Ready pods --all --timeout=2m").ok();
    let pod = kubectl("get pod pod-2 -o jsonpath={.status.podIP}").ok();
    for _ in 0..ROUNDS {
        let [nodes, pods] = [("node-1", "192.168.208.3"), ("pod-1", &pod)].map(|(from, to)| {
            let script = format!("/usr/bin/busybox nc {to} 9000 -e /usr/bin/busybox dd if=/dev/zero bs=1M count={MEBIBYTES}");
            eventually("the transfer", || {
                let started = Instant::now();
                let sent = kubectl(&format!("exec {from} -- sh -c")).arg(&script).run().result();
                sent.map(|_| MEBIBYTES as f64 / started.elapsed().as_secs_f64())
            })
        });
        println!(
            "  nodes {nodes:.0} MiB/s, pods {pods:.0} MiB/s: {:.2}×",
            pods / nodes
        );
    }
}
