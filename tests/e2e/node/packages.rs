//! The package manager with pods that really run.

use harness::{Run, User, eventually};
use serde_json::{Value, json};

use crate::Programs;

const BUSYBOX: &str = "node.invalid/busybox";

fn pod(image: &str, script: &str) -> Value {
    json!({
        "terminationGracePeriodSeconds": 0,
        "volumes": [{"name": "data", "hostPath": {"path": "/run/till", "type": "DirectoryOrCreate"}}],
        "containers": [{"name": "till", "image": image, "command": ["sh", "-ec", script], "volumeMounts": [{"name": "data", "mountPath": "/data"}]}],
    })
}

/// Installs a Deployment that runs `script`, after a Job that runs only before an upgrade.
fn install(user: &User, version: &str, image: &str, script: &str) -> Run {
    let labels = json!({"app": "till"});
    let template = json!({"metadata": {"labels": labels}, "spec": pod(image, script)});
    let deployment = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "till"},
        "spec": {"selector": {"matchLabels": labels}, "template": template}});
    let mut migration = pod(
        BUSYBOX,
        &format!("sleep 1; echo {version} >> /data/migrated"),
    );
    migration["restartPolicy"] = json!("Never");
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "migrate"}, "spec": {"template": {"spec": migration}}});
    let components = json!([
        {"name": "till", "path": "till", "install": {"namespace": "default"}},
        {"name": "migrate", "path": "migrate", "install": {"namespace": "default", "phase": "PreUpgrade"}},
    ]);
    let recipe = json!({"kind": "Recipe", "metadata": {"name": "till"}, "spec": {
        "version": version,
        "sources": {"till": {"dir": "till"}, "migrate": {"dir": "migrate"}},
        "charts": {"till": {"from": ["till"]}, "migrate": {"from": ["migrate"]}},
        "package": {"variants": [{"name": "default", "components": components}]},
    }});
    for (file, content) in [
        ("recipe.yaml", recipe),
        ("till/a.yaml", deployment),
        ("migrate/a.yaml", job),
    ] {
        user.write(format!("till/{file}"), content.to_string());
    }
    user.kubepkg(&["install", "--from", "till", "--yes"])
}

pub fn real_pods_tell_why_they_are_not_ready(user: &User) {
    let listed = |cause: &str| {
        eventually(cause, || {
            let list = user.kubepkg(&["list"]).ok();
            if list.contains(cause) {
                Ok(())
            } else {
                Err(list)
            }
        });
    };
    install(user, "1.0.0", "node.invalid/absent", "true").ok();
    listed("container till cannot pull the image node.invalid/absent");
    install(user, "1.0.1", BUSYBOX, "exit 3").ok();
    listed("container till is in a crash loop: it exited with code 3");
    install(user, "1.0.2", BUSYBOX, "sleep infinity")
        .arg("--wait")
        .ok();

    // The new pod starts only once the Job has ended.
    let script = "cp /data/migrated /data/seen || echo early > /data/seen; sleep infinity";
    install(user, "2.0.0", BUSYBOX, script).arg("--wait").ok();
    let read = [
        "exec",
        "deployment/till",
        "--",
        "sh",
        "-c",
        "grep . /data/seen",
    ];
    let seen = eventually("the pod's copy", || user.kubectl(&read).run().result());
    assert!(seen.ends_with("2.0.0\n"), "{seen}");
    assert_eq!(user.kubectl(&["get", "jobs", "-o", "name"]).ok(), "");
    user.kubepkg(&["remove", "till", "--yes", "--wait"]).ok();
}
