//! What takes a VM many boots, or a whole cluster for one check.

use std::sync::{Arc, Mutex};

use harness::{FileServer, User, eventually_within};

use super::trial::bake_whole;
use super::upgrades::bundle;
use crate::Programs;
use crate::node::lan::Lan;
use crate::node::vm::days_ahead;
use crate::node::vm::{Hardware, PATIENCE, ROOT_A, bake_bare, overwrite};
use crate::node::web::{awaits, browser};
use crate::node::{Node, Runtime};

#[test]
fn a_panic_or_a_frozen_kernel_falls_back_and_so_does_the_owner() {
    let user = User::baker();
    bake_bare(&user, "disk.img", "1.0.0");
    bake_bare(&user, "next.img", "2.0.0");
    bundle(&user, "next.img", "good", &["--испытание", "30m"]);
    // The image is damaged before it is signed, so only dm-verity can tell.
    overwrite(&user, "next.img", ROOT_A + 8, &[1]);
    bundle(&user, "next.img", "rotten", &[]);

    let hardware = Hardware {
        more: "-device i6300esb".to_owned(),
        ..Hardware::default()
    };
    let mut vm = hardware.power_on(&user, "disk.img");
    vm.status();
    vm.ctl(&["обновить", "rotten"]).ok();
    vm.wait_for("dm-verity device corrupted");
    vm.wait_for("fell back from 2.0.0 to 1.0.0: the machine crashed");

    // With `panic=0` the kernel stays as a non-maskable interrupt leaves it.
    vm.status();
    vm.press_power_button();
    let freezing = Hardware {
        kernel_arguments: "panic=0 unknown_nmi_panic",
        ..hardware
    };
    let mut vm = freezing.power_on(&user, "disk.img");
    vm.status();
    vm.ctl(&["обновить", "good"]).ok();
    vm.wait_for("version: 2.0.0 in slot b, on probation");
    vm.wait_for("CA fingerprint");
    vm.monitor("nmi");
    vm.wait_for("Kernel panic");
    vm.wait_for("fell back from 2.0.0 to 1.0.0: the machine crashed");

    vm.status();
    vm.ctl(&["обновить", "good", "--ждать"]).ok();
    vm.wait_for("version: 2.0.0 in slot b, proved healthy");
    vm.ctl(&["откатить", "--ждать"]).ok();
    vm.wait_for("version: 1.0.0 in slot a, proved healthy");
    vm.ctl(&["перезагрузить"]).ok();
    vm.wait_for("version: 1.0.0 in slot a; 2.0.0 is in slot b");
}

#[test]
fn the_launcher_resets_a_machine_whose_system_does_not_start() {
    let user = User::baker();
    bake_bare(&user, "disk.img", "1.0.0");
    // With no boot partition, the firmware waits in its shell for ever.
    overwrite(&user, "disk.img", 1 << 20, &[0; 4096]);
    let run = [
        "образ",
        "запустить",
        "disk.img",
        "--состояние=node",
        "--среда=вм",
    ];
    let launcher = user.ctl(&run).spawn();
    eventually_within(PATIENCE, "the reset", || {
        let log = launcher.log();
        (log.contains("система не запустилась за 180 с"))
            .then_some(())
            .ok_or(log)
    });
    eventually_within(PATIENCE, "the firmware to start again", || {
        let console = std::fs::read(user.path("node/console.log")).unwrap();
        let console = String::from_utf8_lossy(&console).into_owned();
        let starts = console.matches("UEFI Interactive Shell").count();
        (starts == 2).then_some(()).ok_or(console)
    });
}

#[test]
fn each_converted_disk_boots() {
    let user = User::baker();
    for file in ["disk.qcow2", "disk.vhdx", "disk.vmdk"] {
        bake_bare(&user, file, "1.0.0");
        let mut vm = Hardware::default().power_on(&user, file);
        assert!(vm.status()["space"]["total"].as_u64().unwrap() > 15 << 30);
        vm.press_power_button();
    }
}

#[test]
fn an_ova_has_a_machine_and_a_disk_that_boots() {
    let user = User::baker();
    bake_bare(&user, "node.ova", "1.0.0");
    let script = "tar -xvf node.ova; sed 's/(/ (/; s/=/ =/' assnetes.mf | sha256sum --check --quiet
        qemu-img convert assnetes-disk1.vmdk disk.img";
    let names = user.command("sh", &["-ec", script]).ok();
    assert_eq!(names, "assnetes.ovf\nassnetes.mf\nassnetes-disk1.vmdk\n");
    let size = std::fs::metadata(user.path("assnetes-disk1.vmdk"))
        .unwrap()
        .len();
    let machine = userfiles::read_text(user.path("assnetes.ovf")).unwrap();
    assert!(
        machine.contains(&format!("ovf:size=\"{size}\"")),
        "{machine}"
    );
    let refusal = user.ctl(&["образ", "запустить", "node.ova"]).fails();
    assert!(refusal.contains("только для импорта"), "{refusal}");
    Hardware::default().power_on(&user, "disk.img").status();
}

/// The kubelet never evicts a pod of this priority.
const FILLER: &str = "
apiVersion: v1
kind: Pod
metadata: {name: filler, namespace: kube-system}
spec:
  priorityClassName: system-node-critical
  volumes: [{name: state, hostPath: {path: /var/tmp}}]
  containers:
    - name: filler
      image: node.invalid/busybox
      command: [sh, -c, 'trap exit TERM; sleep 9999 & wait']
      volumeMounts: [{name: state, mountPath: /state}]
";

#[test]
fn pods_that_the_kubelet_evicts_from_a_full_disk_return_with_no_network() {
    let user = User::baker();
    bake_whole(&user, "disk.img", "1.0.0");
    let mut vm = Hardware::default().power_on(&user, "disk.img");
    vm.wait_for("everything is ready");
    vm.log_in();
    let kubectl = |words: &str| user.kubectl(&Vec::from_iter(words.split(' ')));
    let in_filler = |script| {
        kubectl("exec -n=kube-system filler -- sh -ec")
            .arg(script)
            .ok()
    };
    kubectl("apply -f -").stdin(FILLER).ok();
    kubectl("wait -n=kube-system pod/filler --for=condition=Ready --timeout=10m").ok();
    let images = || kubectl("get node/assnetes -o=jsonpath={.status.images}").ok();
    let has_operator = |wanted: bool| {
        eventually_within(PATIENCE, "the operator's image to come or go", || {
            let images = images();
            (images.contains("1c-predpriyatie") == wanted)
                .then_some(())
                .ok_or(images)
        })
    };
    has_operator(true);

    in_filler("fallocate -l $(($(stat -f -c '%a * %S' /state) - 50 * 1048576)) /state/filler");
    vm.wait_for("the disk is nearly full");
    has_operator(false);

    in_filler("rm /state/filler");
    has_operator(true);
    kubectl("wait packages --all --for=condition=Ready --timeout=15m").ok();
    vm.press_power_button();
}

/// Stands for a proxy, a mirror or any server, which the guest finds at `address`.
fn listen(user: &User, address: &str) -> (FileServer, Arc<Mutex<Vec<String>>>, String) {
    let requests = Arc::new(Mutex::new(Vec::new()));
    let (seen, nothing) = (requests.clone(), user.path("nothing"));
    let server = FileServer::answering(move |request| {
        (seen.lock().unwrap()).push(format!("{} {}", request.method(), request.uri()));
        FileServer::file(&nothing, request)
    });
    let port = server.url().rsplit(':').next().unwrap();
    let relay =
        format!("#!/bin/bash\nexec 3<>/dev/tcp/127.0.0.1/{port}; cat <&3 & cat >&3; kill $!");
    user.write("relay", relay);
    user.command("chmod", &["+x", "relay"]).ok();
    let option = format!(",guestfwd=tcp:{address}-cmd:./relay");
    (server, requests, option)
}

#[test]
fn a_running_cluster_outlives_a_new_address_and_400_days_and_pulls_as_it_is_told() {
    let (user, lan) = (User::new(), Lan::start());
    bake_bare(&user, "disk.img", "1.0.0");
    let (_server, requests, network) = listen(&user, "10.0.2.100:3128");
    let seed = "образ настройки --имя buh --прокси 10.0.2.100:3128 --без-прокси 10.0.2.100 \
                --зеркало http://10.0.2.100:3128";
    user.ctl(&Vec::from_iter(seed.split_whitespace())).ok();
    lan.tell_time(Some(0));
    let hardware = Hardware {
        more: lan.card("e1000", "02:00:00:00:00:02") + "-drive if=virtio,format=raw,file=seed.iso",
        network,
        ..Hardware::default()
    };
    let mut vm = hardware.power_on(&user, "disk.img");
    vm.wait_for("everything is ready");
    vm.log_in();
    user.kubectl(&["create", "secret", "generic", "ledger"])
        .ok();

    lan.tell_time(Some(400));
    lan.give(11);
    vm.says("address: 192.168.77.11/24");
    eventually_within(PATIENCE, "the clock to jump", || {
        let days = days_ahead(vm.status()["time"].as_str().unwrap());
        (days == 400).then_some(()).ok_or(days)
    });
    vm.log_in();
    user.kubectl(&["get", "secret/ledger", "node/buh"]).ok();

    // Only a kubelet that the API still trusts would start on this pod.
    eventually_within(PATIENCE, "the pod to be created", || {
        let words = ["run", "shop", "--image=registry.test/shop:1"];
        user.kubectl(&words).run().result()
    });
    for request in [
        "HEAD /v2/shop/manifests/1?ns=registry.test",
        "CONNECT registry.test:443",
    ] {
        eventually_within(PATIENCE, request, || {
            let seen = requests.lock().unwrap().join("\n");
            seen.contains(request).then_some(()).ok_or(seen)
        });
    }
    vm.press_power_button();
}

#[test]
fn an_office_in_the_default_networks_gets_a_cluster_with_others_and_its_backup_keeps_them() {
    let user = User::baker();
    bake_whole(&user, "fresh.img", "1.0.0");
    user.command("cp", &["fresh.img", "disk.img"]).ok();
    let (_server, requests, server) = listen(&user, "10.200.0.100:80");
    let hardware = Hardware {
        network: format!(",net=10.200.0.0/24{server}"),
        kernel_arguments: "assnetes.cluster-networks=172.30.0.0/16,,172.31.0.0/16",
        ..Hardware::default()
    };
    let mut vm = hardware.power_on(&user, "disk.img");
    vm.wait_for("address: 10.200.0.15/24");
    vm.says("everything is ready");
    vm.log_in();
    let pod = "run clerk --image=node.invalid/busybox -- wget http://10.200.0.100/ledger";
    eventually_within(PATIENCE, "the pod to be created", || {
        user.kubectl(&Vec::from_iter(pod.split(' '))).run().result()
    });
    eventually_within(PATIENCE, "the pod to reach the office's server", || {
        let seen = requests.lock().unwrap().join("\n");
        seen.contains("GET /ledger").then_some(()).ok_or(seen)
    });
    let troubles = vm.status()["troubles"].to_string();
    assert!(!troubles.contains("network"), "{troubles}");
    vm.ctl(&["копия", "--выход=office.backup"]).ok();
    vm.cut_power();

    let changed = Hardware {
        kernel_arguments: "assnetes.cluster-networks=172.28.0.0/16,,172.29.0.0/16",
        ..hardware
    };
    let mut vm = changed.power_on(&user, "disk.img");
    vm.wait_for("the cluster was made with the networks 172.30.0.0/16,172.31.0.0/16");
    vm.cut_power();

    std::fs::remove_file(user.path(".config/assnetes/nodes.json")).unwrap();
    let run = ["образ", "запустить", "fresh.img"];
    let node = Node::launch(&user, Runtime::Sandbox, &run).ready();
    node.ctl(&["восстановить", "office.backup", "--заменить", "--ждать"])
        .ok();
    user.use_kubeconfig(&user.path("node/kubeconfig"));
    let script = "nslookup kubernetes.default.svc.cluster.local; hostname -i";
    let said = node.run_script("place", serde_json::json!({"emptyDir": {}}), script);
    assert!(
        said.contains("172.31.0.1\n") && said.contains("172.30.0."),
        "{said}"
    );
    let authority = format!("http://127.0.0.1:{}/.well-known/ca.crt", node.http_port());
    awaits("200", browser().get(authority));
    node.stop();
}
