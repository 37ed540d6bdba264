//! The example in docs/reference/distros.md, as it is written there.

use std::collections::BTreeSet;

use harness::{User, eventually};
use serde_json::{Value, json};

use super::running::{Node, Runtime};
use crate::Programs;
use crate::manual::Page;

const EDGE: &str = "apiVersion: kuberoot.dev/v1alpha1
kind: Distribution
metadata: {name: edge}
spec:
  sysctls: {a.b: '1'}
  roles: {controlPlane: {services: [{name: one, when: '{{eq .A \"b\"}}'}]}}
";

#[test]
fn the_documented_distro_is_baked_booted_and_exported() {
    let user = User::baker();
    user.write("kuberoot/distros/edge/profile.yaml", EDGE);
    user.write("kuberoot/distros/kassa/addons/own.yaml", "");
    let page = Page::read("docs/reference/distros.md");
    page.write_files(&user);
    let commands = Vec::from_iter(page.texts("sh").into_iter().flat_map(str::lines));
    let run = |command: &str| user.ctl(&Vec::from_iter(command.split(' ').skip(1)));
    let [publish, bake, export] = commands[..] else {
        panic!("{commands:?}");
    };
    run(publish).ok();
    assert!(run(bake).env("PATH", "").fails().contains("qemu-utils"));
    let baked = run(bake).run();
    assert!(baked.stderr.contains("administrator-ca.pem"), "{baked}");
    let read = |path: &str| std::fs::read_to_string(user.path(path)).unwrap();
    the_bill_is_whole(&serde_json::from_str(&read("kassa.vhdx.cdx.json")).unwrap());
    let boot = ["образ", "запустить", "kassa.vhdx"];
    let node = Node::launch(&user, Runtime::Sandbox, &boot).ready();
    eventually("the till to open", || {
        let log = user.kubectl(&["logs", "deployment/kassa", "-n", "roznica"]);
        let log = log.run();
        (log.stdout == "Свободная касса\n").then_some(()).ok_or(log)
    });
    drop(node);

    run(export).ok();
    let exported = |file: &str| -> Value {
        userfiles::yaml::from_str(&read(&format!("kuberoot/distros/kassa/{file}"))).unwrap()
    };
    let (profile, subscription) = (
        exported("profile.yaml"),
        exported("addons/40-prajs-list.yaml"),
    );
    assert_eq!(profile["metadata"]["name"], "kassa");
    assert_eq!(
        profile["spec"]["sysctls"],
        json!({"a.b": "1", "vm.swappiness": "10"})
    );
    let service = &profile["spec"]["roles"]["controlPlane"]["services"][0];
    assert_eq!(service["when"], r#"{{eq .A "b"}}"#);
    let (address, key) = (
        "https://prices.example.com/kassa/index.yaml",
        read(".config/assnetes/publisher.pub"),
    );
    assert_eq!(
        subscription["spec"],
        json!({"url": address, "publicKeys": [key]})
    );

    // An export removes only what an earlier one wrote, and overwrites nothing else.
    let has = |file| {
        user.path("kuberoot/distros/kassa/addons")
            .join(file)
            .exists()
    };
    assert!(has("50-kassa.yaml"));
    std::fs::remove_file(user.path("kassa/addons/50-kassa.bsl")).unwrap();
    run(export).ok();
    assert!(has("own.yaml") && !has("50-kassa.yaml"));
    let addon = r#"Провести(Новый Подразделение("a"));"#;
    let reserved = user.write("kassa/addons/node-api.bsl", addon);
    assert!(run(export).fails().contains("kuberoot создаёт сам"));
    std::fs::remove_file(reserved).unwrap();
    let in_registry = export.replace("https://", "oci://");
    assert!(run(&in_registry).fails().contains("адрес http(s)"));
    user.write(
        "kassa/profile.yaml",
        read("kassa/profile.yaml").replace("kassa", "edge"),
    );
    assert!(run(export).fails().contains("создан не этой командой"));
    assert_eq!(read("kuberoot/distros/edge/profile.yaml"), EDGE);
}

fn the_bill_is_whole(bill: &Value) {
    let list = |value: &Value| value.as_array().unwrap().clone();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let known = list(&bill["components"]).into_iter();
    let known = BTreeSet::from_iter(known.map(|component| text(&component["bom-ref"])));
    let mut links = Vec::new();
    for entry in list(&bill["dependencies"]) {
        for part in list(&entry["dependsOn"]).iter().map(text) {
            assert!(known.contains(&part), "{part}");
            links.push((text(&entry["ref"]), part));
        }
    }
    for (whole, part) in [
        ("appliance", "pkg:deb/debian/containerd@"),
        ("appliance", "pkg:conda/kubernetes-node@1."),
        ("appliance", "package:kuberoot-kassa@1.0.0"),
        ("image:node.invalid/kassa", "pkg:deb/debian/busybox-static@"),
        ("image:node.invalid/pause", "program:1sctl"),
        ("program:1sctl", "pkg:cargo/tokio@1."),
    ] {
        let is_it = |link: &(String, String)| link.0.starts_with(whole) && link.1.starts_with(part);
        assert!(links.iter().any(is_it), "{whole} lacks {part}");
    }
}
