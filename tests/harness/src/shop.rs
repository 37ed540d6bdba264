//! A cluster with the package manager, and a maintainer's price list for it to buy from.

use std::path::PathBuf;

use http_body_util::BodyExt;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::{Cluster, FileServer, Process, Run, User, eventually, tool};

/// A cluster with the CRDs, a user with the key `key.key`, and their folder `site` on a web server.
pub struct Shop {
    /// The administrator, who is also the maintainer.
    pub user: User,
    /// Serves the price list.
    pub server: FileServer,
    /// The cluster.
    pub cluster: Cluster,
    program: PathBuf,
    client: kube::Client,
    runtime: Runtime,
}

/// One version of a package with one component, `main`. Its release and namespace have its name.
pub struct Product {
    name: String,
    version: String,
    files: Vec<(String, Vec<u8>)>,
    package: Value,
}

impl Product {
    /// With no files it is a meta package.
    pub fn new(name: &str, version: &str) -> Self {
        let install = json!({"namespace": name, "releaseName": name});
        let component = json!({"name": "main", "path": "main", "install": install});
        Self {
            name: name.to_owned(),
            version: version.to_owned(),
            files: Vec::new(),
            package: json!({"variants": [{"name": "default", "components": [component]}]}),
        }
    }

    /// Adds a file to its chart, which is plain manifests unless one of them is `Chart.yaml`.
    #[must_use]
    pub fn file(mut self, name: &str, content: impl AsRef<[u8]>) -> Self {
        self.files
            .push((name.to_owned(), content.as_ref().to_owned()));
        self
    }

    /// Adds plain objects.
    #[must_use]
    pub fn objects(self, objects: impl IntoIterator<Item = Value>) -> Self {
        let documents: String = objects
            .into_iter()
            .map(|object| format!("---\n{}", userfiles::yaml::value_to_string(&object)))
            .collect();
        let name = format!("{:04}.yaml", self.files.len());
        self.file(&name, documents)
    }

    /// Sets a field of its PackageSource spec.
    #[must_use]
    pub fn with(mut self, field: &str, value: Value) -> Self {
        self.package[field] = value;
        self
    }

    /// Sets its requirements.
    #[must_use]
    pub fn requires(mut self, requirements: Value) -> Self {
        self.package["variants"][0]["requires"] = requirements;
        self
    }

    /// Sets a field of its component's `install`.
    #[must_use]
    pub fn install(mut self, field: &str, value: Value) -> Self {
        self.package["variants"][0]["components"][0]["install"][field] = value;
        self
    }

    /// Writes its recipe into a folder of the user's.
    pub fn write(&self, user: &User, folder: &str) {
        let mut spec = json!({"version": self.version, "package": self.package});
        if self.files.is_empty() {
            spec["package"]["variants"][0]["components"] = json!([]);
        } else {
            spec["sources"] = json!({"files": {"dir": "files"}});
            spec["charts"] = json!({"main": {"from": ["files"]}});
        }
        let recipe = json!({"kind": "Recipe", "metadata": {"name": self.name}, "spec": spec});
        user.write(format!("{folder}/recipe.yaml"), recipe.to_string());
        for (name, content) in &self.files {
            user.write(format!("{folder}/files/{name}"), content);
        }
    }
}

/// A ConfigMap with one entry, `value`.
pub fn config_map(name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"value": value}})
}

impl Shop {
    /// Starts everything but the controller. `program` is `kubepkg`.
    pub fn start(program: impl Into<PathBuf>, api_group: &str) -> Self {
        Self::on(Cluster::start(), program, api_group)
    }

    /// The same on a cluster of the caller's.
    pub fn on(cluster: Cluster, program: impl Into<PathBuf>, api_group: &str) -> Self {
        let shop = Self::bare(cluster, program);
        shop.run("repo keygen key").ok();
        shop.run(&format!(
            "bootstrap --no-controller --api-group {api_group}"
        ))
        .ok();
        shop
    }

    /// A cluster that has nothing of the package manager, and a user with no key.
    pub fn bare(cluster: Cluster, program: impl Into<PathBuf>) -> Self {
        let user = cluster.user();
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime.worker_threads(1).enable_all().build().unwrap();
        Self {
            server: FileServer::start(user.path("site")),
            client: runtime.block_on(cluster.client()),
            program: program.into(),
            user,
            cluster,
            runtime,
        }
    }

    /// `kubepkg` with these words.
    pub fn run(&self, words: &str) -> Run {
        self.user
            .command(&self.program, &Vec::from_iter(words.split_whitespace()))
    }

    /// kubectl with these words.
    pub fn kubectl(&self, words: &str) -> Run {
        self.user.kubectl(&Vec::from_iter(words.split_whitespace()))
    }

    /// Helm with these words.
    pub fn helm(&self, words: &str) -> Run {
        self.user.helm(&Vec::from_iter(words.split_whitespace()))
    }

    /// Starts the controller, without leader election unless `flags` ask for it.
    pub fn operator(&self, flags: &str) -> Process {
        let election = if flags.contains("--leader-elect") {
            ""
        } else {
            "--leader-elect=false"
        };
        self.run(&format!("operator {election} {flags} --helm"))
            .arg(tool("kubernetes-helm", "helm"))
            .spawn()
    }

    /// Adds versions to the price list.
    pub fn publish(&self, products: impl IntoIterator<Item = Product>) {
        let _ = std::fs::remove_dir_all(self.user.path("recipes"));
        for product in products {
            product.write(
                &self.user,
                &format!("recipes/{}-{}", product.name, product.version),
            );
        }
        self.run(&format!(
            "publish recipes --to site --sign-key key.key --base-url {}",
            self.server.url()
        ))
        .ok();
    }

    /// Subscribes the cluster to the price list, as `site`.
    pub fn subscribe(&self) {
        self.run(&format!(
            "repo add site {}/index.yaml --public-key key.pub",
            self.server.url()
        ))
        .ok();
    }

    /// Has the controller fetch the price list now, and waits until it has.
    pub fn refresh(&self) {
        let (path, asked) = (
            "/apis/kubepkg.dev/v1/repositories/site",
            format!("{:?}", std::time::Instant::now()),
        );
        self.patch(
            path,
            &json!({"metadata": {"annotations": {"kubepkg.dev/refresh": asked}}}),
        );
        self.until(path, "/status/observedRefresh", json!(asked));
    }

    /// One request to the API server. A refusal is the error.
    pub fn request(
        &self,
        method: &str,
        path: &str,
        content_type: &str,
        body: &Value,
    ) -> Result<Value, Value> {
        let body = if body.is_null() {
            Vec::new()
        } else {
            body.to_string().into_bytes()
        };
        let request = hyper::Request::builder()
            .method(method)
            .uri(path)
            .header("content-type", content_type);
        self.runtime.block_on(async {
            let response = self
                .client
                .send(request.body(body.into()).unwrap())
                .await
                .unwrap();
            let succeeded = response.status().is_success();
            let body = response.into_body().collect().await.unwrap().to_bytes();
            let answer = serde_json::from_slice(&body)
                .unwrap_or_else(|_| json!(String::from_utf8_lossy(&body)));
            if succeeded { Ok(answer) } else { Err(answer) }
        })
    }

    /// What is at a path, or `null`.
    pub fn get(&self, path: &str) -> Value {
        match self.request("GET", path, "application/json", &Value::Null) {
            Err(refusal) if refusal.is_string() || refusal["code"] == 404 => Value::Null,
            answer => answer.unwrap(),
        }
    }

    /// The names in a collection.
    pub fn names(&self, collection: &str) -> Vec<String> {
        let name = |item: &Value| item["metadata"]["name"].as_str().unwrap().to_owned();
        self.get(collection)["items"]
            .as_array()
            .into_iter()
            .flatten()
            .map(name)
            .collect()
    }

    /// Creates an object.
    #[track_caller]
    pub fn create(&self, collection: &str, object: &Value) -> Value {
        self.request(
            "POST",
            &format!("{collection}?fieldManager=tester"),
            "application/json",
            object,
        )
        .unwrap()
    }

    /// A merge patch by the field manager `tester`, unless the path names another.
    #[track_caller]
    pub fn patch(&self, path: &str, patch: &Value) -> Value {
        let manager = if path.contains('?') {
            ""
        } else {
            "?fieldManager=tester"
        };
        self.request(
            "PATCH",
            &format!("{path}{manager}"),
            "application/merge-patch+json",
            patch,
        )
        .unwrap()
    }

    /// Deletes an object.
    #[track_caller]
    pub fn delete(&self, path: &str) {
        self.request("DELETE", path, "application/json", &Value::Null)
            .unwrap();
    }

    /// Waits until a field of an object, named by a JSON pointer, has a value. `null` means absent.
    #[track_caller]
    pub fn until(&self, path: &str, pointer: &str, expected: Value) {
        eventually(&format!("{pointer} of {path} to be {expected}"), || {
            let object = self.get(path);
            (*object.pointer(pointer).unwrap_or(&Value::Null) == expected)
                .then_some(())
                .ok_or(object)
        });
    }

    /// A package's row in `kubepkg list`.
    pub fn row(&self, package: &str) -> Value {
        let rows: Vec<Value> = serde_json::from_str(&self.run("list -o json").ok()).unwrap();
        rows.into_iter()
            .find(|row| row["name"] == package)
            .unwrap_or_default()
    }

    /// Waits until a package's reason, version and message, joined by spaces, contain all of `words`.
    #[track_caller]
    pub fn until_row(&self, package: &str, words: &[&str]) -> Value {
        eventually(&format!("{package} to show {words:?}"), || {
            let row = self.row(package);
            let line = ["reason", "version", "message"]
                .map(|field| row[field].as_str().unwrap_or_default())
                .join(" ");
            if words.iter().all(|word| line.contains(word)) {
                Ok(row)
            } else {
                Err(row)
            }
        })
    }
}
