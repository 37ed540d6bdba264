//! What the controller's pod is made of.

use cluster::object::{list, text};
use pricelist::image::ImageRef;
use serde_json::{Value, json};

use super::arguments::Arguments;
use super::{ClusterInfo, Logins, NAME, SELECTOR, VERSION, controller_container};
use crate::api::SYSTEM_NAMESPACE;

/// How the controller is installed. It holds passwords, so it has no `Debug`.
#[derive(Clone)]
#[non_exhaustive]
pub struct Installation {
    /// An image whose entry point takes the flags of `kubepkg operator`.
    pub image: ImageRef,
    /// All that the cluster is to keep, those of earlier runs included.
    pub logins: Logins,
    /// Flags of `kubepkg operator`, each as `--name=value`. They are laid over those that it runs with.
    pub options: Vec<String>,
    /// The Deployment as it is, whose arguments, replicas, resources and nodes are kept.
    running: Value,
}

impl Installation {
    /// With no logins.
    pub fn new(image: ImageRef) -> Self {
        Self {
            image,
            logins: Logins::default(),
            options: Vec::new(),
            running: Value::Null,
        }
    }

    /// Keeps what the installed controller was given, by an earlier run or by hand.
    pub fn keep_settings(&mut self, cluster_info: &ClusterInfo) {
        self.running.clone_from(&cluster_info.deployment);
    }

    fn kept(&self, pointer: &str, default: Value) -> Value {
        self.running.pointer(pointer).cloned().unwrap_or(default)
    }

    /// The objects, in the order of their installation, for a package manager under `group`.
    pub fn objects(&self, group: &str) -> Vec<Value> {
        let metadata = json!({"name": NAME, "namespace": SYSTEM_NAMESPACE});
        let mut objects = vec![
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {
                "name": SYSTEM_NAMESPACE,
                "labels": {"pod-security.kubernetes.io/enforce": "restricted"},
            }}),
            json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}),
            // It installs whatever a package holds, roles included, so no narrower role would do.
            json!({
                "apiVersion": "rbac.authorization.k8s.io/v1",
                "kind": "ClusterRoleBinding",
                "metadata": {"name": NAME},
                "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
                "subjects": [{"kind": "ServiceAccount", "name": NAME, "namespace": SYSTEM_NAMESPACE}],
            }),
        ];
        objects.extend(self.logins.secrets());
        objects.push(json!({
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": NAME, "namespace": SYSTEM_NAMESPACE, "annotations": {VERSION: env!("CARGO_PKG_VERSION")}},
            "spec": {
                "replicas": self.kept("/spec/replicas", json!(1)).as_u64().max(Some(1)),
                "selector": {"matchLabels": {SELECTOR.0: SELECTOR.1}},
                "template": {"metadata": {"labels": {SELECTOR.0: SELECTOR.1}}, "spec": self.pod(group)},
            },
        }));
        objects
    }

    fn pod(&self, group: &str) -> Value {
        let mut arguments = vec![
            format!("--api-group={group}"),
            "--cache-dir=/tmp/cache".to_owned(),
            "--leader-elect".to_owned(),
        ];
        let secrets = self.logins.names().iter();
        arguments.extend(
            secrets
                .clone()
                .map(|name| format!("--registry-secret={SYSTEM_NAMESPACE}/{name}")),
        );
        let secrets = Vec::from_iter(secrets.map(|name| json!({"name": name})));
        let mut arguments = Arguments::parse(arguments.iter().map(String::as_str));
        let running = controller_container(&self.running);
        arguments.lay_over(Arguments::parse(list(&running["args"]).iter().map(text)));
        arguments.lay_over(Arguments::parse(self.options.iter().map(String::as_str)));
        let resources = json!({"requests": {"cpu": "20m", "memory": "64Mi"}});
        let nodes = json!({"kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"});
        let probe = |path: &str| {
            json!({
                "httpGet": {"path": path, "port": "probes"},
                "periodSeconds": 3, "timeoutSeconds": 10, "failureThreshold": 40,
            })
        };
        json!({
            "serviceAccountName": NAME,
            "nodeSelector": self.kept("/spec/template/spec/nodeSelector", nodes),
            "imagePullSecrets": Some(secrets).filter(|secrets| !secrets.is_empty()),
            "securityContext": {
                "runAsNonRoot": true, "runAsUser": 65532, "runAsGroup": 65532,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "containers": [{
                "name": "controller",
                "image": self.image,
                "args": arguments.words(),
                "env": [{"name": "HOME", "value": "/tmp"}],
                "ports": [{"name": "metrics", "containerPort": 8080}, {"name": "probes", "containerPort": 8081}],
                "livenessProbe": probe("/healthz"),
                "readinessProbe": probe("/readyz"),
                "resources": running.get("resources").unwrap_or(&resources),
                "securityContext": {
                    "allowPrivilegeEscalation": false,
                    "readOnlyRootFilesystem": true,
                    "capabilities": {"drop": ["ALL"]},
                },
                "volumeMounts": [{"name": "tmp", "mountPath": "/tmp"}],
            }],
            "volumes": [{"name": "tmp", "emptyDir": {}}],
        })
    }
}
