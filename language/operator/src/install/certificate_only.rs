//! A role cannot name a field, and whoever may change a webhook's rules can have any request sent to
//! it. So an admission policy leaves the pods' account only the certificate.

use serde_json::{Value, json};

use super::Runner;

/// All of a webhook but its certificate.
const HOOK_FIELDS: [&str; 13] = [
    "name",
    "clientConfig.url",
    "clientConfig.service",
    "rules",
    "namespaceSelector",
    "objectSelector",
    "matchConditions",
    "matchPolicy",
    "failurePolicy",
    "sideEffects",
    "reinvocationPolicy",
    "timeoutSeconds",
    "admissionReviewVersions",
];

/// The policy and its binding.
pub(super) fn policy(runner: Runner<'_>) -> [Value; 2] {
    let is_kept = |parts: [&str; 2], fields: &[&str]| {
        let values = Vec::from_iter(
            fields
                .iter()
                .map(|field| format!("dyn(part.?{})", field.replace('.', ".?"))),
        );
        let [new, old] = parts.map(|parts| format!("{parts}.map(part, [{}])", values.join(", ")));
        json!({"expression": format!("{new} == {old}"), "reason": "Forbidden", "message": "Обработке можно менять в своих проверках только сертификат (caBundle)."})
    };
    let validations = [
        is_kept(["object.webhooks", "oldObject.webhooks"], &HOOK_FIELDS),
        is_kept(
            ["[object.metadata]", "[oldObject.metadata]"],
            &["labels", "annotations", "ownerReferences", "finalizers"],
        ),
    ];
    let (name, group) = (runner.global_name(), "admissionregistration.k8s.io");
    let account = format!("system:serviceaccount:{}:{}", runner.namespace, runner.name);
    let policy = json!({
        "matchConstraints": {"resourceRules": [{"apiGroups": [group], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["validatingwebhookconfigurations", "mutatingwebhookconfigurations"], "resourceNames": [name]}]},
        "matchConditions": [{"name": "own-account", "expression": format!("request.userInfo.username == '{account}'")}],
        "validations": validations,
    });
    let binding = json!({"policyName": name, "validationActions": ["Deny"]});
    [("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)]
        .map(|(kind, spec)| json!({"apiVersion": format!("{group}/v1"), "kind": kind, "metadata": {"name": name}, "spec": spec}))
}
