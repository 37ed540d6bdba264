//! Setting up a cluster that has no package manager, from a registry with TLS and a password.

use harness::{Registry, Run, User, eventually};
use serde_json::{Value, json};

use super::{Node, Runtime};

const PROFILE: &str = "apiVersion: kuberoot.dev/v1alpha1\nkind: Distribution\nmetadata: {name: bare}\n\
                       spec: {roles: {controlPlane: {packages: false}}}\n";
const COMMAND: &str = "ввод-начальных-остатков";
/// The node's own address, which its pods reach too.
const NODE: &str = "10.200.255.1";

/// The administrator works in the node's network, where the registry is.
fn inside(user: &User, node: &Node, program: &str, words: &[&str]) -> Run {
    let enter = node.enter_network();
    let enter = Vec::from_iter(enter.iter().map(String::as_str));
    let command = [&enter[1..], &[program], words].concat();
    user.command(enter[0], &command)
        .env("KUBECONFIG", user.path("inside"))
}

/// What a run that changes nothing leaves as it is.
fn versions(node: &Node) -> Vec<Value> {
    let mut objects = node.get(&[
        "deployments,secrets,serviceaccounts",
        "-n",
        "kubepkg-system",
    ]);
    objects.extend(node.get(&["crds,clusterrolebindings,namespaces"]));
    let mut versions = Vec::from_iter(
        objects
            .iter()
            .map(|object| object["metadata"]["resourceVersion"].clone()),
    );
    let repository = &node.get(&["repository", "assnetes"])[0];
    versions.extend([
        repository["metadata"]["generation"].clone(),
        repository["status"]["indexDigest"].clone(),
    ]);
    versions
}

#[test]
fn the_controller_is_pulled_from_the_registry_runs_as_a_pod_and_buys() {
    let user = User::baker();
    user.write("bare/profile.yaml", PROFILE);
    let images = harness::repository().join("image/distros/assnetes/images.yaml");
    user.write("bare/images.yaml", std::fs::read(images).unwrap());
    let node = Node::launch(&user, Runtime::Sandbox, &["демо", "--дистрибутив", "bare"]).ready();
    let mut config: Value =
        serde_json::from_slice(&std::fs::read(user.path("node/kubeconfig")).unwrap()).unwrap();
    config["clusters"][0]["cluster"]["server"] = json!("https://127.0.0.1:6443");
    user.write("inside", config.to_string());
    let ctl = |words: &[&str]| inside(&user, &node, env!("CARGO_BIN_EXE_1sctl"), words);

    let registry = Registry::secured_in(&node.enter_network(), NODE);
    registry.log_in(&user);
    let (host, ca) = (
        registry.host(),
        std::fs::read_to_string(registry.ca_file()).unwrap(),
    );
    let trust = format!("mkdir /data/{host}; echo '{ca}' > /data/{host}/ca.crt");
    node.run_script(
        "trust",
        json!({"hostPath": {"path": "/run/node/registries"}}),
        &trust,
    );
    user.write("ca.crt", ca);
    user.write("pull.json", registry.docker_config());

    let advice = ctl(&[COMMAND]).fails();
    assert!(
        advice.contains("--реестр") && advice.contains("--образ"),
        "{advice}"
    );
    let place = format!("{host}/buh");
    let set_up = [
        COMMAND,
        "--реестр",
        &place,
        "--сертификат",
        "ca.crt",
        "--офлайн",
        "--пароли-загрузки",
        "pull.json",
        "--политика-образов=запрещать",
    ];
    let plan = ctl(&[&set_up[..], &["--пробно"]].concat()).ok();
    let planned = userfiles::yaml::documents(&plan).unwrap();
    let of_kind = |kind: &'static str| planned.iter().filter(move |object| object["kind"] == kind);
    assert_eq!(of_kind("Deployment").count(), 1);
    assert_eq!(
        Vec::from_iter(of_kind("Secret").map(|secret| &secret["data"])),
        ["***"; 3]
    );
    assert_eq!(node.get(&["crds"]).len(), 0);
    assert!(!registry.storage().exists());

    let first = ctl(&set_up).run();
    assert!(
        first.code == 0 && first.stdout.contains("1sctl закупить"),
        "{first}"
    );
    assert!(first.stderr.contains("нет класса хранения"), "{first}");
    assert_eq!(node.get(&["packages"]).len(), 0);
    let system = &node.get(&["namespace", "kubepkg-system"])[0];
    assert_eq!(
        system["metadata"]["labels"]["pod-security.kubernetes.io/enforce"],
        "restricted"
    );
    let controller = || node.get(&["pods", "-n", "kubepkg-system"]);
    let image = controller()[0]["spec"]["containers"][0]["image"]
        .as_str()
        .unwrap()
        .to_owned();
    assert!(
        image.starts_with(&format!("{place}/kubepkg-controller:")),
        "{image}"
    );
    let helm = [
        "exec",
        "-n",
        "kubepkg-system",
        "deployment/kubepkg",
        "--",
        "helm",
        "version",
        "--short",
    ];
    assert!(user.kubectl(&helm).ok().starts_with("v4."));

    ctl(&["закупить", "local-path-default", "--да"]).ok();
    let provisioner = || node.get(&["pods", "-n", "local-path-storage"]).remove(0);
    let bought = provisioner();
    assert_eq!(bought["status"]["containerStatuses"][0]["ready"], true);
    assert!(
        bought["spec"]["containers"][0]["image"]
            .as_str()
            .unwrap()
            .starts_with(&place)
    );

    let stray = [
        "run",
        "stray",
        "-n",
        "local-path-storage",
        "--image=node.invalid/busybox",
    ];
    assert!(user.kubectl(&stray).fails().contains("no package pins"));

    let before = versions(&node);
    ctl(&set_up).ok();
    let refusal = ctl(&set_up)
        .env("XDG_CONFIG_HOME", user.path("another machine"))
        .fails();
    assert!(refusal.contains("доверяет не ключу"), "{refusal}");
    assert_eq!(versions(&node), before);

    // Another executable makes another image, and finds the group that is served.
    let words = [
        "bootstrap",
        "--registry",
        &place,
        "--ca-file",
        "ca.crt",
        "--offline",
    ];
    inside(
        &user,
        &node,
        env!("CARGO_BIN_EXE_kubepkg"),
        &[&words[..], &["--without", "local-path-default"]].concat(),
    )
    .ok();
    let upgraded = node
        .get(&["deployment", "kubepkg", "-n", "kubepkg-system"])
        .remove(0);
    assert_ne!(
        upgraded["spec"]["template"]["spec"]["containers"][0]["image"],
        image
    );
    assert_eq!(node.get(&["crds"]).len(), 4);
    let mark = |version: &str| {
        let note = format!("kubepkg.dev/version={version}");
        user.kubectl(&[
            "annotate",
            "--overwrite",
            "-n",
            "kubepkg-system",
            "deployment/kubepkg",
            &note,
        ])
        .ok()
    };
    mark("99.0.0");
    assert!(ctl(&set_up).fails().contains("обновите 1sctl"));
    mark("0.0.1");

    ctl(&[COMMAND, "--снять"]).ok();
    assert_eq!(controller().len(), 0);
    assert_eq!(node.get(&["mutatingwebhookconfigurations"]).len(), 0);
    // A colleague who has no login for the registry.
    std::fs::remove_file(user.path(".docker/config.json")).unwrap();
    ctl(&[COMMAND, "--образ", &image]).ok();
    assert_eq!(
        controller()[0]["spec"]["imagePullSecrets"],
        json!([{"name": "kubepkg-registry"}, {"name": "kubepkg-controller"}])
    );
    assert!(ctl(&["остатки"]).ok().contains("✓ проведён"));
    assert_eq!(node.get(&["packagerevisions"]).len(), 1);

    ctl(&[COMMAND, "--снять", "--с-учётом", "--да"]).ok();
    eventually("the kinds to go", || {
        Some(node.get(&["crds"]).len())
            .filter(|count| *count > 0)
            .map_or(Ok(()), Err)
    });
    assert_eq!(provisioner()["metadata"]["uid"], bought["metadata"]["uid"]);
    assert!(
        user.helm(&["list", "--all-namespaces"])
            .ok()
            .contains("local-path")
    );
    registry.log_in(&user);
    the_published_chart_installs_a_controller_that_works(&user, &node, &place);
    node.stop();
}

fn the_published_chart_installs_a_controller_that_works(user: &User, node: &Node, place: &str) {
    let run =
        |program: &str, words: &str| inside(user, node, program, &Vec::from_iter(words.split(' ')));
    let kubepkg = |words: &str| run(env!("CARGO_BIN_EXE_kubepkg"), words);
    let published = kubepkg(&format!(
        "publish-controller {place} --ca-file ca.crt -o json"
    ))
    .ok();
    let published: Value = serde_json::from_str(&published).unwrap();
    eventually("the old namespace to go", || {
        (user
            .kubectl(&["create", "namespace", "kubepkg-system"])
            .run())
        .result()
    });
    let login = "create secret docker-registry pull -n kubepkg-system --from-file=.dockerconfigjson=pull.json";
    user.kubectl(&Vec::from_iter(login.split(' '))).ok();
    let (helm, chart) = (
        harness::tool("kubernetes-helm", "helm"),
        published["chart"].as_str().unwrap(),
    );
    let flags = "-n kubepkg-system --ca-file ca.crt --wait --set imagePullSecrets[0].name=pull,extraArgs={--package-workers=2}";
    run(
        helm.to_str().unwrap(),
        &format!("install kubepkg {chart} {flags}"),
    )
    .ok();
    let container = node.get(&["pods", "-n", "kubepkg-system"])[0]["spec"]["containers"][0].clone();
    assert_eq!(container["image"], published["image"]);
    assert_eq!(container["args"][3], "--package-workers=2");

    user.write(
        "note/Chart.yaml",
        "{apiVersion: v2, name: note, version: 1.0.0}",
    );
    user.write(
        "note/templates/map.yaml",
        harness::config_map("note", "{{ .Release.Name }}").to_string(),
    );
    let said = kubepkg("install note --chart note -y --wait").run();
    assert!(
        said.code == 0 && !said.stderr.contains("no controller"),
        "{said}"
    );
    let metrics =
        "/api/v1/namespaces/kubepkg-system/services/kubepkg-metrics:metrics/proxy/metrics";
    eventually("the metrics", || {
        let said = user.kubectl(&["get", "--raw", metrics]).run();
        let is_ready = said
            .stdout
            .contains(r#"kubepkg_package_ready{package="note"} 1"#);
        is_ready.then_some(()).ok_or(said)
    });
}
