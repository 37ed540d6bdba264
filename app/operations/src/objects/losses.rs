//! The data that goes when an object is deleted.

use cluster::object::{is_deleting, list, text};
use cluster::{Json, OPERATOR_GROUP, Resource};
use manifest::{OWN_API_VERSION, display_name};
use serde_json::Value;
use wording::{Message, message};

use super::connection::Connection;
use super::kind::Object;

/// How many objects of one kind are named.
const NAMED: usize = 20;
/// What the cluster puts into a namespace by itself.
const FURNITURE: [(&str, &str); 2] = [
    ("ConfigMap", "kube-root-ca.crt"),
    ("ServiceAccount", "default"),
];
const RECORDS: [&str; 4] = ["Event", "Endpoints", "Lease", "PodMetrics"];

/// What would be lost, a line for each part. Nothing, if the object holds no data or is going already.
pub async fn losses(
    connection: &Connection,
    Object { kind, json: object }: &Object,
) -> Vec<Message> {
    let spec = &object["spec"];
    let mut lost = match kind.standard_name() {
        _ if is_deleting(object) => return Vec::new(),
        "Namespace" => contents(connection, text(&object["metadata"]["name"])).await,
        "CustomResourceDefinition" => vec![instances(connection, object).await],
        "PersistentVolumeClaim" => vec![claim(connection, object).await],
        "PersistentVolume" => vec![volume(object)],
        "StatefulSet"
            if spec["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete" =>
        {
            vec![message!("loss-pod-volumes")]
        }
        // Such a claim is the pod's scratch space.
        "Pod" => return Vec::new(),
        _ if kind.is_document() => by_flags(connection, &kind.resource, object).await,
        _ if kind.resource.kind == "Package" => by_policies(spec),
        _ => Vec::new(),
    };
    if kind.resource.namespaced {
        let is_owned = |claim: &&Value| {
            let mut owners = list(&claim["metadata"]["ownerReferences"]).iter();
            owners.any(|owner| owner["uid"] == object["metadata"]["uid"])
        };
        // One who may not see claims may still delete what has none.
        let claims = all(connection, &Resource::claims(), &connection.namespace).await;
        for owned in claims.iter().flatten().filter(is_owned) {
            lost.push(claim(connection, owned).await);
        }
    }
    lost
}

/// Nothing, if they cannot be read.
async fn all(connection: &Connection, resource: &Resource, namespace: &str) -> Option<Vec<Value>> {
    connection
        .cluster
        .list_json(resource, namespace, &[])
        .await
        .ok()
}

/// `ИнформационнаяБаза (2): Бухгалтерия, Зарплата`
fn line(title: Message, names: Option<Vec<String>>) -> Option<Message> {
    let Some(mut names) = names else {
        return Some(message!("loss-unlisted", title));
    };
    let count = names.len();
    names.truncate(NAMED);
    names.extend((count > NAMED).then(|| "…".to_owned()));
    (count > 0).then(|| message!("loss-objects", title, count, names))
}

async fn contents(connection: &Connection, namespace: &str) -> Vec<Message> {
    let Ok(discovery) = connection.cluster.discovery().await else {
        return vec![message!("loss-contents")];
    };
    let listed = discovery.served().filter(|served| served.is_listed);
    let mut kinds = Vec::from_iter(listed.map(|served| served.resource));
    kinds.retain(|kind| kind.namespaced && !RECORDS.contains(&&*kind.kind));
    // What an administrator cares most about comes first.
    kinds.sort_by_key(|kind| {
        (
            kind.group != OPERATOR_GROUP,
            kind.kind != "PersistentVolumeClaim",
        )
    });
    let mut lost = Vec::new();
    for kind in kinds {
        match all(connection, kind, namespace).await {
            Some(claims) if kind.kind == "PersistentVolumeClaim" => {
                for one in claims {
                    lost.push(claim(connection, &one).await);
                }
            }
            objects => {
                let is_own = |object: &&Value| {
                    let metadata = &object["metadata"];
                    list(&metadata["ownerReferences"]).is_empty()
                        && !FURNITURE.contains(&(&*kind.kind, text(&metadata["name"])))
                };
                let names =
                    objects.map(|all| all.iter().filter(is_own).map(display_name).collect());
                lost.extend(line(
                    Message::verbatim(connection.kind_of(kind).title),
                    names,
                ));
            }
        }
    }
    if lost.is_empty() {
        lost.push(message!("loss-empty-namespace"));
    }
    lost
}

async fn instances(connection: &Connection, definition: &Value) -> Message {
    let mut versions = list(&definition["spec"]["versions"]).iter();
    let served = versions.find(|version| version["served"] == true);
    let resource = Resource::defined_by(
        definition,
        served.map_or("", |version| text(&version["name"])),
    );
    let name = |object: &Value| match text(&object["metadata"]["namespace"]) {
        "" => display_name(object),
        namespace => format!("{namespace}/{}", display_name(object)),
    };
    let objects = all(connection, &resource, "").await;
    let names = objects.map(|all| all.iter().map(name).collect());
    let title = connection.kind_of(&resource).title;
    line(Message::verbatim(&title), names).unwrap_or(message!("loss-empty-kind", title))
}

async fn claim(connection: &Connection, claim: &Value) -> Message {
    let (name, spec) = (display_name(claim), &claim["spec"]);
    let (size, volume) = (
        text(&spec["resources"]["requests"]["storage"]),
        text(&spec["volumeName"]),
    );
    let path = format!("/api/v1/persistentvolumes/{volume}");
    let is_retained = !volume.is_empty()
        && (connection.cluster.fetch(&path, Json).await)
            .is_ok_and(|volume| volume["spec"]["persistentVolumeReclaimPolicy"] == "Retain");
    match is_retained {
        true => message!("loss-retained-claim", name, size, volume),
        false => message!("loss-claim", name, size),
    }
}

/// Whether this is a volume whose claim is gone, and whose provisioner can erase it.
pub(super) fn is_left_volume(object: &Value) -> bool {
    object["kind"] == "PersistentVolume"
        && object["status"]["phase"] == "Released"
        && object["metadata"]["annotations"]["pv.kubernetes.io/provisioned-by"].is_string()
}

fn volume(object: &Value) -> Message {
    let (spec, claim) = (&object["spec"], &object["spec"]["claimRef"]);
    let volume = match text(&claim["name"]) {
        "" => message!("loss-free-volume"),
        name => message!(
            "loss-claimed-volume",
            namespace = text(&claim["namespace"]),
            name
        ),
    };
    let size = text(&spec["capacity"]["storage"]);
    match text(&spec["persistentVolumeReclaimPolicy"]) {
        "Retain" if !is_left_volume(object) => message!("loss-retained-volume", volume, size),
        _ => message!("loss-volume", volume, size),
    }
}

/// An operator's document deletes its data when a field such as `УдалятьДанные` is on.
async fn by_flags(connection: &Connection, resource: &Resource, object: &Value) -> Vec<Message> {
    let mut fields = object["spec"].as_object().into_iter().flatten();
    let Some((flag, _)) = fields.find(|(name, on)| name.starts_with("Удалять") && **on == true)
    else {
        return Vec::new();
    };
    let mut lost = vec![message!("loss-by-flag", kind = resource.kind, flag)];
    if resource.kind == "ServerCluster" {
        let is_here = |base: &&Value| {
            object["metadata"]["name"] == manifest::api_name(text(&base["spec"]["КластерСерверов"]))
        };
        let infobases = Resource::new(OWN_API_VERSION, "Infobase", "infobases", true);
        let bases = all(connection, &infobases, &connection.namespace).await;
        let names = bases.map(|all| all.iter().filter(is_here).map(display_name).collect());
        lost.extend(line(message!("loss-infobases"), names));
    }
    lost
}

fn by_policies(spec: &Value) -> Vec<Message> {
    let policies = ["claimPolicy", "crdPolicy", "namespacePolicy"].into_iter();
    let deleting = policies.filter(|policy| spec[policy] == "Delete");
    deleting
        .map(|policy| message!("loss-by-policy", policy))
        .collect()
}
