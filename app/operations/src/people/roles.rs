//! The four roles, as groups with their rights and the policies that narrow those.

use cluster::ADMINISTRATORS_GROUP as ADMINISTRATORS;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::objects::transfer;

pub(super) const RBAC: &str = "rbac.authorization.k8s.io";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "kebab-case")]
pub enum Role {
    /// May do everything in the cluster.
    Administrator,
    /// An observer who also moves the date of the ban.
    ChiefAccountant,
    /// Runs the infobases of one namespace.
    BaseOperator { namespace: String },
    /// Reads documents and their states.
    Observer,
}

const CHIEF_ACCOUNTANTS: &str = "assnetes:chief-accountant";
const BASE_OPERATORS: &str = "assnetes:base-operator";
const OBSERVERS: &str = "assnetes:observer";

impl Role {
    /// Rights are given only to these, never to a person's name.
    pub(super) fn groups(&self) -> Vec<String> {
        match self {
            Self::Administrator => vec![ADMINISTRATORS.to_owned()],
            Self::ChiefAccountant => vec![CHIEF_ACCOUNTANTS.to_owned()],
            Self::BaseOperator { namespace } => {
                vec![BASE_OPERATORS.to_owned(), operators_of(namespace)]
            }
            Self::Observer => vec![OBSERVERS.to_owned()],
        }
    }
}

fn operators_of(namespace: &str) -> String {
    format!("{BASE_OPERATORS}:{namespace}")
}

fn group(name: &str) -> Value {
    json!({"apiGroup": RBAC, "kind": "Group", "name": name})
}

/// Gives `subjects` the ClusterRole `role` everywhere.
pub(super) fn binding(name: &str, role: &str, subjects: Vec<Value>) -> Value {
    json!({
        "apiVersion": format!("{RBAC}/v1"),
        "kind": "ClusterRoleBinding",
        "metadata": {"name": name},
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": role},
        "subjects": subjects,
    })
}

/// What gives the operators of this namespace their rights in it.
pub(super) fn namespace_binding(namespace: &str) -> Value {
    let subjects = vec![group(&operators_of(namespace))];
    let mut object = binding(BASE_OPERATORS, BASE_OPERATORS, subjects);
    object["kind"] = "RoleBinding".into();
    object["metadata"]["namespace"] = namespace.into();
    object
}

fn embedded(yaml: &str) -> Vec<Value> {
    userfiles::yaml::documents(yaml).expect("our own YAML")
}

/// All that people share. The policies come first, so no right is ever given without them.
pub(super) fn objects() -> Vec<Value> {
    let mut objects = Vec::new();
    for mut policy in embedded(include_str!("policies.yaml")) {
        let name = policy["metadata"]["name"].clone();
        if name == "assnetes-base-operator-exec" {
            // JSON is also a list in CEL.
            let scripts = json!(transfer::scripts()).to_string();
            policy["spec"]["variables"] = json!([{"name": "scripts", "expression": scripts}]);
        }
        let binding = json!({
            "apiVersion": policy["apiVersion"],
            "kind": "ValidatingAdmissionPolicyBinding",
            "metadata": {"name": name},
            "spec": {"policyName": name, "validationActions": ["Deny"]},
        });
        objects.extend([policy, binding]);
    }
    objects.extend(embedded(include_str!("roles.yaml")));
    let reader = "assnetes:catalogue-reader";
    let readers = vec![group(OBSERVERS), group(CHIEF_ACCOUNTANTS)];
    objects.extend([
        binding(ADMINISTRATORS, "cluster-admin", vec![group(ADMINISTRATORS)]),
        binding(
            CHIEF_ACCOUNTANTS,
            CHIEF_ACCOUNTANTS,
            vec![group(CHIEF_ACCOUNTANTS)],
        ),
        binding(OBSERVERS, OBSERVERS, readers),
        binding(reader, reader, vec![group(BASE_OPERATORS)]),
    ]);
    objects
}
