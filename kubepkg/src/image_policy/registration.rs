//! How the API server is told of the webhook, and told to forget it.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use cluster::settings::ImagePolicy;
use cluster::{ApiError, Apply, Cluster, Json, Resource, View};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use webhook::{Keeper, configuration_path, put_configuration};
use wording::message;

use super::{admission, labels};
use crate::api::keys;
use crate::ops::installation::{NAME, SELECTOR, bindings};
use crate::{Error, MANAGER, SYSTEM_NAMESPACE};

/// The image policy, and where its webhook is.
#[derive(Debug, Clone)]
pub struct PolicyOptions {
    /// The strictest that a namespace gets.
    pub mode: ImagePolicy,
    /// Whether pods get in while nothing answers, even under `enforce`.
    pub fails_open: bool,
    /// The namespaces that it leaves alone.
    pub excluded: Vec<String>,
    /// The address at which the API server reaches a controller that is not in a pod.
    pub host: Option<IpAddr>,
    /// The port that the controller listens on.
    pub port: u16,
    /// The Service that leads to the controller's pods.
    pub service: String,
    /// The Secret with the certificate.
    pub secret: String,
    /// Where both are.
    pub namespace: String,
    /// The name of the MutatingWebhookConfiguration.
    pub configuration: String,
}

impl Default for PolicyOptions {
    fn default() -> Self {
        Self {
            mode: ImagePolicy::Off,
            fails_open: false,
            excluded: ["kube-system", "kube-public", "kube-node-lease"]
                .map(str::to_owned)
                .into(),
            host: None,
            port: 9443,
            service: "kubepkg-webhook".to_owned(),
            secret: "kubepkg-webhook-tls".to_owned(),
            namespace: SYSTEM_NAMESPACE.to_owned(),
            configuration: "kubepkg-images".to_owned(),
        }
    }
}

impl PolicyOptions {
    /// The controller's own pod must start while nothing answers the webhook.
    pub(super) fn exempt(&self) -> impl Iterator<Item = &String> {
        self.excluded.iter().chain([&self.namespace])
    }

    /// Nothing, if the policy is off.
    pub(crate) async fn listen(&self) -> Result<Option<TcpListener>, Error> {
        if self.mode == ImagePolicy::Off {
            return Ok(None);
        }
        let address = SocketAddr::new(self.host.unwrap_or(Ipv4Addr::UNSPECIFIED.into()), self.port);
        let listener = TcpListener::bind(address).await;
        Ok(Some(listener.map_err(|cause| {
            message!("cannot-listen", address, cause)
        })?))
    }

    fn configuration(&self) -> Value {
        let client = match self.host {
            Some(host) => {
                json!({"url": format!("https://{}{}", SocketAddr::new(host, self.port), admission::PATH)})
            }
            None => {
                json!({"service": {"namespace": self.namespace, "name": self.service, "port": 443, "path": admission::PATH}})
            }
        };
        let images = |pod: &str| {
            let of =
                |field| format!("{pod}.spec.?{field}.orValue([]).map(one, one.?image.orValue(''))");
            ["initContainers", "containers", "ephemeralContainers"]
                .map(of)
                .join(" + ")
        };
        json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "MutatingWebhookConfiguration",
            "metadata": {"name": self.configuration},
            "webhooks": [{
                "name": "pods.images.kubepkg.dev",
                "clientConfig": client,
                "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": ["pods", "pods/ephemeralcontainers"]}],
                "namespaceSelector": {"matchExpressions": [
                    {"key": keys::IMAGE_POLICY, "operator": "In", "values": ["warn", "enforce"]},
                    {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": Vec::from_iter(self.exempt())},
                ]},
                // Any other update, such as the removal of a finalizer, must not need the controller.
                "matchConditions": [{"name": "changes-images", "expression": format!("oldObject == null || {} != {}", images("object"), images("oldObject"))}],
                "failurePolicy": if self.mode == ImagePolicy::Enforce && !self.fails_open { "Fail" } else { "Ignore" },
                "timeoutSeconds": 10,
                "reinvocationPolicy": "IfNeeded",
                "sideEffects": "NoneOnDryRun",
                "admissionReviewVersions": ["v1"],
            }],
        })
    }

    /// Writes the webhook's objects, and gives the keeper of its certificate.
    pub(crate) async fn register(&self, cluster: &Cluster) -> Result<Keeper, ApiError> {
        let put = async |resource: Resource, name: &str, mut object: Value| {
            json_patch::merge(
                &mut object,
                &json!({"apiVersion": "v1", "kind": resource.kind, "metadata": {"name": name}}),
            );
            let (path, how) = (
                resource.path(&self.namespace, name),
                Apply {
                    force: true,
                    dry_run: false,
                    view: View::Metadata,
                },
            );
            cluster
                .apply(&path, &object.to_string(), how)
                .await
                .map(|_| path)
        };
        cluster.ensure_namespace(&self.namespace).await?;
        let secret = put(Resource::secrets(), &self.secret, json!({})).await?;
        let mut configuration = self.configuration();
        if self.host.is_none() {
            let spec = json!({"selector": {SELECTOR.0: SELECTOR.1}, "ports": [{"name": "webhook", "port": 443, "targetPort": self.port}]});
            put(
                Resource::new("v1", "Service", "services", true),
                &self.service,
                json!({"spec": spec}),
            )
            .await?;
            // So it goes with the controller, even if Helm removes that.
            if let Some(binding) = cluster.get(&bindings().path("", NAME), Json).await? {
                let owner = json!({"apiVersion": binding["apiVersion"], "kind": binding["kind"], "name": NAME, "uid": binding["metadata"]["uid"]});
                configuration["metadata"]["ownerReferences"] = json!([owner]);
            }
        }
        put_configuration(cluster, &configuration).await?;
        Ok(Keeper {
            cluster: cluster.clone(),
            secret,
            configurations: vec![configuration],
            // A node withdraws its own just before it goes back to its other system.
            puts_back: self.host.is_none(),
            host: self.host.map_or_else(
                || format!("{}.{}.svc", self.service, self.namespace),
                |host| host.to_string(),
            ),
            presented: Default::default(),
        })
    }
}

/// Takes off the labels that the controller has set, and then the webhook, if the policy has been on.
pub async fn lift(cluster: &Cluster, options: &PolicyOptions) -> Result<(), ApiError> {
    let path = configuration_path(&options.configuration());
    match cluster.get(&path, View::Metadata).await {
        Err(error) if error.is(403) => return Ok(()),
        Ok(None) => return Ok(()),
        found => found?,
    };
    for namespace in labels::namespaces(cluster)
        .await?
        .iter()
        .filter(|one| labels::is_ours(one))
    {
        labels::set(cluster, namespace, None).await?;
    }
    cluster.delete(&path, None).await.map(drop)
}

/// Lets all pods in until a controller with the policy starts again.
pub async fn withdraw_image_policy(client: kube::Client) -> Result<(), ApiError> {
    let path = configuration_path(&PolicyOptions::default().configuration());
    Cluster::new(client, MANAGER)
        .delete(&path, None)
        .await
        .map(drop)
}
