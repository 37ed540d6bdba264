//! The objects that operators need in a cluster. Nothing here does I/O.

mod certificate_only;

use std::collections::{BTreeMap, BTreeSet};

use cluster::settings;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::admission::{check_names, path};
use crate::compiled::word;
use crate::handlers::rights::Rights;
use crate::{Error, GROUP, Operator, author, items, text};

const RBAC: &str = "rbac.authorization.k8s.io";
const ADMISSION: &str = "admissionregistration.k8s.io";
const WEBHOOK_PORT: u16 = 9443;
const PROBE_PORT: u16 = 8081;
/// A check of all kinds would otherwise see every heartbeat, and questions such as `auth can-i`.
const FROM_PEOPLE: &str = "!request.userInfo.username.startsWith('system:') \
    && !(request.resource.group in ['authentication.k8s.io', 'authorization.k8s.io'])";
/// An operator only carries out what a document's author has asked for.
const NOT_OPERATORS: &str = "!request.userInfo.username.startsWith('system:obrabotka:')";
/// An autoscaler only carries out what was checked when it was posted.
const NOT_AUTOSCALING: &str = "!has(request.subResource) || request.subResource != 'scale' \
    || !(request.userInfo.username == 'system:kube-controller-manager' \
    || request.userInfo.username.startsWith('system:serviceaccount:kube-system:'))";

/// A set of replicas, after which their lease, certificate and webhooks are named.
#[derive(Clone, Copy)]
pub(crate) struct Runner<'a> {
    pub name: &'a str,
    pub namespace: &'a str,
}

impl Runner<'_> {
    pub fn secret(self) -> String {
        format!("{}-tls", self.name)
    }

    /// The name of its objects that have no namespace.
    pub fn global_name(self) -> String {
        format!("obrabotchik-{}-{}", self.namespace, self.name)
    }

    fn object(self, api_version: &str, kind: &str, name: &str) -> Value {
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": self.namespace}})
    }

    /// The kinds, each operator's rights and policies, the lease and the webhooks. `url` is where the API server
    /// calls, if not at the Service.
    pub fn objects(self, operators: &[Operator], url: Option<&str>) -> Vec<Value> {
        let mut objects = Vec::from_iter(
            operators
                .iter()
                .flat_map(|operator| operator.definitions.clone()),
        );
        for operator in operators {
            let user = json!({"apiGroup": RBAC, "kind": "User", "name": operator.user()});
            objects.extend(role(
                "ClusterRole",
                json!({"name": format!("obrabotka-{}", operator.name())}),
                Rights::rules(&operator.handlers),
                user,
            ));
            objects.extend_from_slice(&operator.policies);
        }
        objects.push(self.object("coordination.k8s.io/v1", "Lease", self.name));
        let configurations = self.configurations(operators, url);
        if !configurations.is_empty() {
            objects.push(self.object("v1", "Secret", &self.secret()));
        }
        objects.extend(configurations);
        objects
    }

    /// The webhooks of the checks, and the one that records the authors of documents.
    pub fn configurations(self, operators: &[Operator], url: Option<&str>) -> Vec<Value> {
        let checks = operators.iter().flat_map(|one| self.hooks(one, url));
        let author = self.author_hook(operators, url);
        let configuration = |(kind, hooks): (&str, Vec<Value>)| {
            (!hooks.is_empty()).then(|| json!({"apiVersion": format!("{ADMISSION}/v1"), "kind": kind, "metadata": {"name": self.global_name()}, "webhooks": hooks}))
        };
        let both = [
            ("ValidatingWebhookConfiguration", Vec::from_iter(checks)),
            ("MutatingWebhookConfiguration", Vec::from_iter(author)),
        ];
        both.into_iter().filter_map(configuration).collect()
    }

    fn client(self, url: Option<&str>, path: &str) -> Value {
        match url {
            Some(url) => json!({"url": format!("{url}{path}")}),
            None => {
                json!({"service": {"namespace": self.namespace, "name": self.name, "port": 443, "path": path}})
            }
        }
    }

    /// For the operators' own kinds that live in namespaces.
    fn author_hook(self, operators: &[Operator], url: Option<&str>) -> Option<Value> {
        let definitions = operators.iter().flat_map(|operator| &operator.definitions);
        let documents = definitions.filter(|kind| kind["spec"]["scope"] == "Namespaced");
        let plurals = Vec::from_iter(documents.map(|kind| &kind["spec"]["names"]["plural"]));
        (!plurals.is_empty()).then(|| json!({
            "name": format!("avtor.obrabotchik.{GROUP}"),
            "clientConfig": self.client(url, author::PATH),
            "rules": [{"apiGroups": [GROUP], "apiVersions": ["v1"], "resources": plurals, "operations": ["CREATE", "UPDATE"], "scope": "Namespaced"}],
            "matchConditions": [{"name": "not-operators", "expression": NOT_OPERATORS}],
            "admissionReviewVersions": ["v1"],
            "failurePolicy": "Ignore",
            "sideEffects": "None",
            "timeoutSeconds": 10,
        }))
    }

    fn hooks(self, operator: &Operator, url: Option<&str>) -> Vec<Value> {
        let hook = |(check, name): (&crate::handlers::Check, String)| {
            let client = self.client(url, &path(operator, &name));
            // A check must not stand in the way of its own pods.
            let own = Some(self.namespace).filter(|_| url.is_none());
            let skipped = BTreeSet::from_iter(
                check
                    .except
                    .iter()
                    .map(String::as_str)
                    .chain(own)
                    .chain(["kube-system"]),
            );
            let rules = check.kinds.iter().map(|kind| json!({"apiGroups": [kind.group()], "apiVersions": [kind.version()], "resources": [kind.plural(operator.dictionary())], "operations": check.operations, "scope": "*"}));
            let inner = check.subresources().map(|(kind, name)| json!({"apiGroups": [kind.group()], "apiVersions": [kind.version()], "resources": [format!("{}/{name}", kind.plural(operator.dictionary()))], "operations": ["UPDATE"], "scope": "*"}));
            let conditions = if check.is_for_all() {
                json!([{"name": "people", "expression": FROM_PEOPLE}])
            } else if check.subresources().next().is_some() {
                json!([{"name": "not-autoscaling", "expression": NOT_AUTOSCALING}])
            } else {
                Value::Null
            };
            let mut hook = json!({
                "name": format!("{}.obrabotchik.{GROUP}", word(&format!("{}-{name}", operator.name()))),
                "clientConfig": client,
                "rules": Vec::from_iter(rules.chain(inner)),
                "namespaceSelector": {"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": skipped}]},
                "admissionReviewVersions": ["v1"],
                "failurePolicy": "Ignore",
                "sideEffects": "None",
                "timeoutSeconds": 10,
            });
            if conditions.is_array() {
                hook["matchConditions"] = conditions;
            }
            hook
        };
        operator
            .handlers
            .checks
            .iter()
            .zip(check_names(operator))
            .map(hook)
            .collect()
    }
}

fn plural(configuration: &Value) -> String {
    text(&configuration["kind"]).to_lowercase() + "s"
}

/// Where one of [`Runner::configurations`] is in the API.
/// Of the operators that packages run in pods, the name of one that shares a name or a kind with
/// `operator`. `roles` are the cluster's ClusterRoles.
pub(crate) fn installed_twin<'r>(operator: &Operator, roles: &'r [Value]) -> Option<&'r str> {
    let rules = |prefix: &str, is_whole: bool| {
        let is_meant = |role: &&Value| {
            let rest = text(&role["metadata"]["name"]).strip_prefix(prefix);
            rest.is_some_and(|rest| !is_whole || rest.is_empty())
        };
        let found = roles.iter().filter(is_meant);
        Vec::from_iter(found.flat_map(|role| items(&role["rules"])))
    };
    let statuses = Vec::from_iter(operator.definitions.iter().map(|definition| {
        Value::from(format!(
            "{}/status",
            text(&definition["spec"]["names"]["plural"])
        ))
    }));
    let posts_its_kinds = |name: &str| {
        rules(&format!("obrabotka-{name}"), true)
            .iter()
            .any(|rule| {
                rule["apiGroups"][0] == GROUP
                    && items(&rule["resources"])
                        .iter()
                        .any(|own| statuses.contains(own))
            })
    };
    // Only the account of a package's pods is given the right to act as operators.
    rules("obrabotchik-", false)
        .into_iter()
        .filter(|rule| rule["verbs"][0] == "impersonate")
        .flat_map(|rule| items(&rule["resourceNames"]))
        .filter_map(|user| text(user).strip_prefix("system:obrabotka:"))
        .find(|name| *name == operator.name() || posts_its_kinds(name))
}

fn role(kind: &str, metadata: Value, rules: Vec<Value>, subject: Value) -> [Value; 2] {
    let (version, reference) = (
        format!("{RBAC}/v1"),
        json!({"apiGroup": RBAC, "kind": kind, "name": metadata["name"]}),
    );
    [
        json!({"apiVersion": version, "kind": kind, "metadata": metadata, "rules": rules}),
        json!({"apiVersion": version, "kind": format!("{kind}Binding"), "metadata": metadata, "roleRef": reference, "subjects": [subject]}),
    ]
}

fn rule(group: &str, resource: &str, names: Value, verbs: &[&str]) -> Value {
    json!({"apiGroups": [group], "resources": [resource], "resourceNames": names, "verbs": verbs})
}

/// How operators run in pods: the `with` of a recipe's `operators` source.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Package {
    name: String,
    namespace: String,
    /// It holds `1sctl` as its entrypoint, and the operators' folders under `/obrabotki`.
    image: String,
    replicas: u32,
    memory: String,
    schedules_at_start: bool,
    env: BTreeMap<String, String>,
}

impl Default for Package {
    fn default() -> Self {
        Self {
            name: "obrabotchik".into(),
            namespace: String::new(),
            image: "$(image:obrabotchik)".into(),
            replicas: 1,
            memory: "512Mi".into(),
            schedules_at_start: false,
            env: BTreeMap::new(),
        }
    }
}

impl Package {
    /// Everything that runs `operators` in a cluster. The pods' own account can only hold the
    /// lease, keep the certificate, read the site's settings and act as the operators' users.
    pub fn objects(&self, operators: &[Operator]) -> Result<Vec<Value>, Error> {
        Operator::check_together(operators)?;
        for (key, value) in [("name", &self.name), ("namespace", &self.namespace)] {
            if word(value) != *value {
                return Err(Error::Invalid(format!(
                    "with.{key} должно быть именем из строчных латинских букв, цифр и дефисов, а не «{value}»"
                )));
            }
        }
        let runner = Runner {
            name: &self.name,
            namespace: &self.namespace,
        };
        let mut objects = runner.objects(operators, None);
        let users = Value::from_iter(operators.iter().map(Operator::user));
        let mut global = vec![rule("", "users", users, &["impersonate"])];
        let settings = |kind| rule("", kind, json!([settings::NAME]), &["list", "watch"]);
        global.extend(["configmaps", "secrets"].map(settings));
        let mut local = vec![rule(
            "coordination.k8s.io",
            "leases",
            json!([self.name]),
            &["get", "patch"],
        )];
        let configurations = runner.configurations(operators, None);
        for configuration in &configurations {
            let name = json!([runner.global_name()]);
            global.push(rule(
                ADMISSION,
                &plural(configuration),
                name,
                &["get", "patch"],
            ));
        }
        if !configurations.is_empty() {
            local.push(rule(
                "",
                "secrets",
                json!([runner.secret()]),
                &["get", "patch"],
            ));
            let mut service = runner.object("v1", "Service", &self.name);
            service["spec"] = json!({"selector": self.labels(), "ports": [{"name": "checks", "port": 443, "targetPort": WEBHOOK_PORT}]});
            objects.push(service);
            objects.extend(certificate_only::policy(runner));
        }
        let account =
            json!({"kind": "ServiceAccount", "name": self.name, "namespace": self.namespace});
        objects.push(runner.object("v1", "ServiceAccount", &self.name));
        objects.extend(role(
            "ClusterRole",
            json!({"name": runner.global_name()}),
            global,
            account.clone(),
        ));
        objects.extend(role(
            "Role",
            json!({"name": self.name, "namespace": self.namespace}),
            local,
            account,
        ));
        let mut deployment = runner.object("apps/v1", "Deployment", &self.name);
        deployment["spec"] = json!({"replicas": self.replicas, "selector": {"matchLabels": self.labels()}, "template": {"metadata": {"labels": self.labels()}, "spec": self.pod()}});
        objects.push(deployment);
        Ok(objects)
    }

    fn labels(&self) -> Value {
        json!({"app.kubernetes.io/name": self.name})
    }

    fn pod(&self) -> Value {
        let mut args = vec![
            "operate".to_owned(),
            "/obrabotki".into(),
            "--in-pod".into(),
            format!("--name={}", self.name),
            format!("--checks-address=[::]:{WEBHOOK_PORT}"),
            format!("--probes-address=[::]:{PROBE_PORT}"),
        ];
        args.extend(self.schedules_at_start.then(|| "--at-once".to_owned()));
        // Each thread's own arena would keep what the largest call on it once needed.
        let mut env = BTreeMap::from([("MALLOC_ARENA_MAX", "2")]);
        env.extend(
            self.env
                .iter()
                .map(|(name, value)| (name.as_str(), value.as_str())),
        );
        let probe = |path: &str, period: u32| json!({"httpGet": {"path": path, "port": PROBE_PORT}, "periodSeconds": period, "timeoutSeconds": 10, "failureThreshold": 10});
        json!({
            "serviceAccountName": self.name,
            "nodeSelector": {"kubernetes.io/arch": "amd64"},
            "enableServiceLinks": false,
            "securityContext": {"runAsNonRoot": true, "runAsUser": 65534, "runAsGroup": 65534, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [{
                "name": "obrabotchik",
                "image": self.image,
                "args": args,
                "env": Vec::from_iter(env.iter().map(|(name, value)| json!({"name": name, "value": value}))),
                "ports": [{"name": "metrics", "containerPort": PROBE_PORT}],
                "readinessProbe": probe("/readyz", 3),
                "livenessProbe": probe("/healthz", 30),
                "resources": {"requests": {"cpu": "20m", "memory": "48Mi"}, "limits": {"memory": self.memory}},
                "securityContext": {"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}},
            }],
        })
    }
}
