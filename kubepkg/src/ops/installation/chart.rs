//! The controller as a Helm chart. It has the objects that `bootstrap` installs, and monitoring.

use pricelist::archive::Files;
use pricelist::image::ImageRef;
use serde_json::json;

use super::Installation;
use crate::api::{DEFAULT_GROUP, crds};
use crate::marks::RESOURCE_POLICY;

/// Stands on both sides of a template's expression in a JSON string, whose quotes are then dropped.
const MARK: &str = "@@";

/// The files of the chart that runs this image.
pub fn install_chart(image: &ImageRef) -> Files {
    let value = |expression: &str| json!(format!("{MARK}{expression} | toJson{MARK}"));
    let mut objects = Installation::new(image.clone()).objects(DEFAULT_GROUP);
    // The release's own record is kept there, and the records of packages must outlive it.
    objects.retain(|object| object["kind"] != "Namespace");
    let mut values =
        json!({"image": image, "extraArgs": [], "monitoring": {"enabled": true, "labels": {}}});
    for deployment in objects.iter_mut().filter(|one| one["kind"] == "Deployment") {
        // Without its mark, `bootstrap` leaves it to Helm.
        deployment["metadata"]["annotations"] = json!({});
        let pod = "/spec/template/spec";
        for (name, place) in [
            ("replicas", "/spec/replicas".to_owned()),
            ("nodeSelector", format!("{pod}/nodeSelector")),
            ("imagePullSecrets", format!("{pod}/imagePullSecrets")),
            ("image", format!("{pod}/containers/0/image")),
            ("resources", format!("{pod}/containers/0/resources")),
        ] {
            if let Some(field) = deployment.pointer_mut(&place) {
                values[name] = std::mem::replace(field, value(&format!(".Values.{name}")));
            }
        }
        let arguments = &mut deployment["spec"]["template"]["spec"]["containers"][0]["args"];
        let own = cluster::object::list(arguments).iter();
        let own = String::from_iter(own.map(|word| format!(" `{}`", cluster::object::text(word))));
        *arguments = value(&format!("concat (list{own}) .Values.extraArgs"));
    }
    values["imagePullSecrets"] = json!([]);
    // As templates they are upgraded with the controller, which those in `crds/` would not be.
    let kinds = crds(DEFAULT_GROUP).into_iter().map(|mut crd| {
        crd["metadata"]["annotations"] = json!({RESOURCE_POLICY: "keep"});
        crd
    });
    let documents = kinds
        .chain(objects)
        .map(|object| format!("---\n{object:#}\n"));
    let template = String::from_iter(documents)
        .replace(&format!("\"{MARK}"), "{{ ")
        .replace(&format!("{MARK}\""), " }}");
    let version = env!("CARGO_PKG_VERSION");
    let about = json!({
        "apiVersion": "v2", "name": "kubepkg", "version": version, "appVersion": version,
        "description": "The controller of the kubepkg package manager", "kubeVersion": ">=1.30.0-0",
    });
    let yaml = userfiles::yaml::value_to_string;
    let files = [
        ("Chart.yaml", yaml(&about)),
        ("values.yaml", yaml(&values)),
        ("templates/controller.yaml", template),
        (
            "templates/monitoring.yaml",
            include_str!("monitoring.yaml").to_owned(),
        ),
    ];
    Files::from(files.map(|(path, text)| (path.to_owned(), text.into())))
}
