//! The appliance under the image policy, and as a member of a fleet.

use harness::{User, eventually_within};
use serde_json::json;

use super::running::PATIENCE;
use crate::Programs;

fn until_said(user: &User, words: &str, wanted: &str) {
    eventually_within(PATIENCE, wanted, || {
        let run = user.ctl(&Vec::from_iter(words.split(' '))).run();
        run.stdout.contains(wanted).then_some(()).ok_or(run)
    });
}

/// Waits until a pod with an image that no package pins is refused there.
pub fn until_policy_holds(user: &User, namespace: &str) {
    eventually_within(PATIENCE, "the image policy", || {
        let run = user
            .kubectl(&[
                "run",
                "stray",
                "--image=other.invalid/x",
                "--dry-run=server",
                "-n",
                namespace,
            ])
            .run();
        (run.code != 0 && run.stderr.contains("no package pins"))
            .then_some(())
            .ok_or(run)
    });
}

pub fn enforce_image_policy(user: &User, namespace: &str) {
    let shown = user
        .ctl(&["настройки", "--политика-образов", "запрещать"])
        .ok();
    assert!(shown.contains("запрещать"), "{shown}");
    until_policy_holds(user, namespace);
}

/// The node is its own hub, which reaches it with the pass alone.
pub fn a_set_reaches_it(user: &User) {
    let ctl = |words: &str| user.ctl(&Vec::from_iter(words.split(' '))).ok();
    ctl("пакеты филиалы пропуск --выход own");
    let as_hub = |kind: &str| user.kubectl(&["--kubeconfig=own", "get", kind]).run().code;
    assert_eq!(
        [
            "packages",
            "repositories",
            "secrets",
            "pods",
            "packagerevisions"
        ]
        .map(as_hub),
        [0, 0, 1, 1, 1]
    );
    ctl("пакеты филиалы пропуск --выход inside --сервер https://127.0.0.1:6443");
    ctl("пакеты филиалы добавить tver --kubeconfig inside");
    let spec = json!({"packages": [{"name": "again", "spec": {"package": "assnetes"}}]});
    let set = json!({"apiVersion": "kubepkg.dev/v1", "kind": "PackageSet", "metadata": {"name": "all"}, "spec": spec});
    user.kubectl(&["apply", "-f", "-"])
        .stdin(set.to_string())
        .ok();
    until_said(user, "пакеты наборы состояние all", "1 из 1");
}
