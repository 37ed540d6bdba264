//! Templated charts, against Helm itself.

use harness::{FileServer, Product, Registry, Shop, config_map};
use serde_json::{Value, json};

use super::{
    CRDS, PACKAGES, annotated, assert_has, config_map_path, crd, deployment, doomed_job, job,
    resource, shop, value,
};

const FACTS: &str = r#"apiVersion: v1
kind: ConfigMap
metadata: {name: facts, labels: {{ include "labels" . }}}
data:
  release: "{{ .Release.Name }} {{ .Release.Service }} {{ .Release.Revision }} {{ .Release.IsInstall }} {{ .Release.IsUpgrade }}"
  cluster: "{{ .Capabilities.KubeVersion.Version }}{{ range list "policy/v1" "policy/v1beta1" "example.org/v1/Widget" }} {{ $.Capabilities.APIVersions.Has . }}{{ end }}"
  {{- range $name, $value := .Values.echo }}
  {{ $name }}: {{ $value | quote }}
  {{- end }}
"#;

const PASSWORD: &str = r#"{{- $old := lookup "v1" "Secret" .Release.Namespace "password" }}
apiVersion: v1
kind: Secret
metadata: {name: password}
data:
  password: {{ if $old }}{{ $old.data.password }}{{ else }}{{ randAlphaNum 16 | b64enc }}{{ end }}
"#;

fn chart(version: &str) -> Product {
    let metadata = json!({"apiVersion": "v2", "name": "main", "version": version, "appVersion": "7", "kubeVersion": ">=1.29.0",
        "dependencies": [{"name": "sub", "version": "1.0.0", "condition": "sub.enabled"}]});
    let schema = json!({"type": "object", "properties": {"size": {"type": "integer"}}});
    let hook = |object, events: &str, weight: &str, policy: &str| {
        annotated(object, json!({"helm.sh/hook": events, "helm.sh/hook-weight": weight, "helm.sh/hook-delete-policy": policy})).to_string()
    };
    let second = version != "1.0.0";
    let fields: &[&str] = if second {
        &["colour", "shape"]
    } else {
        &["colour"]
    };
    let widget = Value::from_iter(
        fields
            .iter()
            .map(|field| (*field, "{{ .Chart.AppVersion }}")),
    );
    let product = Product::new("app", version)
        .file("Chart.yaml", metadata.to_string())
        .file(
            "values.yaml",
            "size: 1\necho: {}\nglobal: {shop: Ромашка}\nsub: {enabled: true}\n",
        )
        .file("values.schema.json", schema.to_string())
        .file(
            "crds/widget.yaml",
            crd("Widget", &["v1"], fields).to_string(),
        )
        .file(
            "charts/sub/Chart.yaml",
            "apiVersion: v2\nname: sub\nversion: 1.0.0\n",
        )
        .file(
            "charts/sub/templates/a.yaml",
            config_map("sub", "{{ .Values.global.shop }} {{ .Release.IsInstall }}").to_string(),
        )
        .file(
            "templates/_helpers.tpl",
            r#"{{ define "labels" }}{app: {{ .Chart.Name }}}{{ end }}"#,
        )
        .file("templates/NOTES.txt", "Thank you for {{ .Release.Name }}.")
        .file("templates/remark.yaml", "# Nothing but a comment.\n")
        .file("templates/facts.yaml", FACTS)
        .file("templates/password.yaml", PASSWORD)
        .file(
            "templates/deployment.yaml",
            deployment("web", 0).to_string(),
        )
        .file(
            "templates/widget.yaml",
            resource("Widget", "v1", "first", widget).to_string(),
        )
        .file(
            "templates/hook-a.yaml",
            hook(
                config_map("a-heavy", "{{ .Release.Revision }}"),
                "pre-install,pre-upgrade",
                "10",
                "before-hook-creation",
            ),
        )
        .file(
            "templates/hook-z.yaml",
            hook(
                config_map("z-light", "{{ .Release.Revision }}"),
                "pre-install,pre-upgrade",
                "-5",
                "before-hook-creation",
            ),
        )
        .file(
            "templates/hook-job.yaml",
            hook(
                job("check"),
                "post-install,post-upgrade",
                "0",
                "hook-succeeded",
            ),
        )
        .file(
            "templates/test.yaml",
            hook(
                config_map("test", "test"),
                "test",
                "0",
                "before-hook-creation",
            ),
        );
    if !second {
        return product;
    }
    product
        .file("crds/gadget.yaml", crd("Gadget", &["v1"], &[]).to_string())
        .file(
            "templates/gadget.yaml",
            resource("Gadget", "v1", "first", json!({})).to_string(),
        )
}

#[test]
fn a_templated_chart_comes_out_as_with_helm() {
    let shop = shop();
    let _operator = shop.operator("--plain-http");
    let doomed = annotated(doomed_job("doomed"), json!({"helm.sh/hook": "pre-delete"}));
    shop.publish([
        chart("1.0.0"),
        chart("2.0.0"),
        Product::new("stubborn", "1.0.0").objects([doomed, config_map("a", "a")]),
    ]);
    shop.subscribe();
    the_same_as_helm(&shop);
    values_and_upgrades(&shop);
    super::neighbours::helms_releases_are_left_alone(&shop);
    other_chart_repositories(&shop);

    shop.run("install stubborn -y --wait").ok();
    assert_has(
        &shop.run("remove stubborn -y --wait").fails(),
        &[
            "the pre-delete hook failed: Job stubborn/doomed",
            "deadline",
            "--no-hooks",
        ],
    );
    assert_eq!(value(&shop, "stubborn", "a"), "a");
    // Only asking again runs the hook again.
    let job =
        || shop.get("/apis/batch/v1/namespaces/stubborn/jobs/doomed")["metadata"]["uid"].clone();
    let failed = job();
    let package = format!("{PACKAGES}/stubborn");
    let changed = shop.patch(&package, &json!({"spec": {"hold": true}}));
    let generation = changed["metadata"]["generation"].clone();
    shop.until(
        &package,
        "/status/conditions/0/observedGeneration",
        generation,
    );
    shop.until_row("stubborn", &["RemovalFailed", "deadline"]);
    assert_eq!(job(), failed);
    shop.run("remove stubborn -y --wait").fails();
    assert!(job().is_string() && job() != failed);
    shop.run("remove stubborn --no-hooks -y --wait").ok();
    assert!(
        shop.names("/apis/batch/v1/namespaces/stubborn/jobs")
            .is_empty()
    );
}

/// The objects of the namespace `app`, without what differs from one run to the next.
fn objects(shop: &Shop) -> Vec<Value> {
    let mut list: Value = serde_json::from_str(
        &shop
            .kubectl("get configmaps,deployments,jobs,widgets -n app -o json")
            .ok(),
    )
    .unwrap();
    let mut objects = std::mem::take(list["items"].as_array_mut().unwrap());
    for object in &mut objects {
        object["status"].take();
        let metadata = &mut object["metadata"];
        if let Some(annotations) = metadata
            .get_mut("annotations")
            .and_then(Value::as_object_mut)
        {
            annotations.retain(|name, _| {
                !["kubepkg.dev/hook-run", "deployment.kubernetes.io/revision"]
                    .contains(&name.as_str())
            });
        }
        *metadata = json!([
            metadata["name"],
            metadata["labels"],
            metadata["annotations"]
        ]);
    }
    objects
}

fn the_same_as_helm(shop: &Shop) {
    let installed = shop.run("install app@1.0.0 --set echo.a=1 -y --wait").ok();
    assert_has(&installed, &["Notes of app:\nThank you for app."]);
    assert_has(
        &shop.helm("get notes app -n app").ok(),
        &["Thank you for app."],
    );
    let (ours, manifest) = (objects(shop), shop.helm("get manifest app -n app").ok());
    let written = |name| {
        shop.get(&config_map_path("app", name))["metadata"]["resourceVersion"]
            .as_str()
            .unwrap()
            .parse::<u64>()
            .unwrap()
    };
    assert!(written("z-light") < written("a-heavy") && written("a-heavy") < written("facts"));
    assert_has(
        &shop.helm("list -n app").ok(),
        &["app", "deployed", "main-1.0.0"],
    );
    assert_eq!(
        shop.helm("get values app -n app -o json").ok().trim(),
        r#"{"echo":{"a":1}}"#
    );
    let hooks = shop.helm("get hooks app -n app").ok();
    assert_has(&hooks, &["hook-job.yaml", "test.yaml"]);
    shop.run("remove app -y --wait").ok();
    assert_eq!(
        shop.kubectl("get configmaps,secrets,deployments,widgets -n app -o name")
            .ok(),
        "configmap/kube-root-ca.crt\n"
    );

    shop.helm("install app recipes/app-1.0.0/files -n app --set echo.a=1")
        .ok();
    assert_eq!(ours, objects(shop));
    assert_eq!(hooks, shop.helm("get hooks app -n app").ok());
    let without_password = |text: &str| {
        let lines = text
            .lines()
            .filter(|line| !line.starts_with("  password: "));
        Vec::from_iter(lines.map(str::to_owned))
    };
    assert_eq!(
        without_password(&manifest),
        without_password(&shop.helm("get manifest app -n app").ok())
    );
    assert_has(
        &shop.run("install app@1.0.0 -y --wait").fails(),
        &["Helm has a release app/app", "kubepkg adopt app"],
    );
}

fn values_and_upgrades(shop: &Shop) {
    let password = || {
        shop.get("/api/v1/namespaces/app/secrets/password")["data"]["password"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let facts = || shop.get(&config_map_path("app", "facts"))["data"].clone();
    let generated = password();
    shop.run("adopt app@1.0.0 -y --wait").ok();
    assert_eq!(
        (&facts()["a"], &facts()["release"]),
        (&json!("1"), &json!("app Helm 2 false true"))
    );

    assert_has(
        &shop
            .run("install app@1.0.0 --set size=large -y --wait")
            .fails(),
        &["size", "integer"],
    );
    shop.user.write(
        "values.yaml",
        "echo: {f: 'on', g: 9007199254740993, h: \"a\\u0085b\"}\nsub: {enabled: false}\n",
    );
    let strings = "--set echo.b=yes,echo.c=n,echo.d=0755,echo.e=1e3,echo.i=123456789 --set-string echo.j=null";
    shop.run(&format!(
        "install app@2.0.0 --reset-values -f values.yaml {strings} -y --wait"
    ))
    .ok();
    let echoed = "bcdefghij"
        .chars()
        .map(|name| facts()[name.to_string()].clone());
    assert_eq!(
        Vec::from_iter(echoed),
        [
            "yes",
            "n",
            "0755",
            "1e3",
            "on",
            "9007199254740993",
            "a\u{85}b",
            "123456789",
            "null"
        ]
    );
    // Helm had set the first, and the subchart is off now.
    assert!(facts()["a"].is_null() && value(shop, "app", "sub").is_null());
    assert_eq!(
        shop.get("/apis/example.org/v1/namespaces/app/widgets/first")["spec"]["shape"],
        "7"
    );
    assert_eq!(
        shop.names("/apis/example.org/v1/namespaces/app/gadgets"),
        ["first"]
    );

    shop.run("rollback app --wait").ok();
    assert_eq!((password(), &facts()["a"]), (generated, &json!("1")));
    assert!(shop.get(&format!("{CRDS}/gadgets.example.org")).is_object());
    let history: Vec<Value> =
        serde_json::from_str(&shop.helm("history app -n app -o json").ok()).unwrap();
    assert_eq!(
        Vec::from_iter(history.iter().map(|row| &row["status"])),
        ["superseded", "superseded", "superseded", "deployed"]
    );
}

/// Charts that Helm packaged, in a registry and in a Helm repository.
fn other_chart_repositories(shop: &Shop) {
    shop.user.write(
        "far/Chart.yaml",
        "apiVersion: v2\nname: far\nversion: 1.0.0\n",
    );
    shop.user.write(
        "far/templates/a.yaml",
        config_map("{{ .Release.Name }}", "{{ .Chart.Name }}").to_string(),
    );
    let (registry, server) = (
        Registry::plain(),
        FileServer::start(shop.user.path("helm-repo")),
    );
    shop.helm("package far -d helm-repo").ok();
    shop.helm("repo index helm-repo").ok();
    shop.helm(&format!(
        "push helm-repo/far-1.0.0.tgz oci://{}/charts --plain-http",
        registry.host()
    ))
    .ok();
    let component = |name: &str, repository: &str| json!({"name": name, "chart": {"repository": repository, "name": "far", "version": "1.0.0"}, "install": {"namespace": "far"}});
    let components = [
        component("oci", &format!("oci://{}/charts", registry.host())),
        component("http", server.url()),
    ];
    let spec = json!({"variants": [{"name": "default", "components": components}]});
    let source = json!({"apiVersion": "kubepkg.dev/v1", "kind": "PackageSource", "metadata": {"name": "far"}, "spec": spec});
    shop.create("/apis/kubepkg.dev/v1/packagesources", &source);
    shop.run("install far -y --wait").ok();
    assert_eq!(
        [value(shop, "far", "oci"), value(shop, "far", "http")],
        ["far", "far"]
    );
}
