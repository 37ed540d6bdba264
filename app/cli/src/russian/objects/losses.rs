//! The data that goes when an object is deleted.

use manifest::{Kind, OWN_API_VERSION, display_name};
use serde_json::Value;

use super::api::{Cluster, Resource};
use super::{items, text};

/// How many objects of one kind are named.
const NAMED: usize = 20;
/// What the cluster puts into a namespace by itself.
const FURNITURE: [(&str, &str); 2] = [
    ("ConfigMap", "kube-root-ca.crt"),
    ("ServiceAccount", "default"),
];
const RECORDS: [&str; 4] = ["Event", "Endpoints", "Lease", "PodMetrics"];

/// What would be lost, a line for each part. Nothing, if the object holds no data.
pub async fn of(cluster: &Cluster, resource: &Resource, object: &Value) -> Option<Vec<String>> {
    let spec = &object["spec"];
    let mut lost = match resource.standard_kind() {
        "Namespace" => contents(cluster, text(&object["metadata"]["name"])).await,
        "CustomResourceDefinition" => instances(cluster, object).await,
        "PersistentVolumeClaim" => vec![claim(cluster, object).await],
        "PersistentVolume" => vec![volume(object)],
        "StatefulSet"
            if spec["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete" =>
        {
            vec!["тома его подов со всеми файлами".to_owned()]
        }
        // Such a claim is the pod's scratch space.
        "Pod" => return None,
        _ if resource.api_version == OWN_API_VERSION => by_flags(cluster, resource, object).await,
        _ if resource.kind == "Package" => by_policies(spec),
        _ => Vec::new(),
    };
    if resource.namespaced {
        let is_owned = |claim: &Value| {
            let owners = items(&claim["metadata"]["ownerReferences"]);
            owners
                .iter()
                .any(|owner| owner["uid"] == object["metadata"]["uid"])
        };
        // One who may not see claims may still delete what has none.
        let owned = all_of(cluster, "PersistentVolumeClaim", is_owned).await;
        for owned in owned.unwrap_or_default() {
            lost.push(claim(cluster, &owned).await);
        }
    }
    (!lost.is_empty()).then_some(lost)
}

async fn all_of(
    cluster: &Cluster,
    kind: &str,
    is_wanted: impl Fn(&Value) -> bool,
) -> kube::Result<Vec<Value>> {
    let Some(resource) = Kind::named(kind).map(Resource::from) else {
        return Ok(Vec::new());
    };
    let mut all = cluster.all(&resource, Some(&cluster.namespace), "").await?;
    all.retain(is_wanted);
    Ok(all)
}

/// `ИнформационнаяБаза (2): Бухгалтерия, Зарплата`
fn line(title: &str, names: kube::Result<Vec<String>>) -> Option<String> {
    let Ok(names) = names else {
        return Some(format!(
            "{title}: все, что есть; их список прочитать не удалось"
        ));
    };
    let more = if names.len() > NAMED { ", …" } else { "" };
    let shown = names[..names.len().min(NAMED)].join(", ");
    (!names.is_empty()).then(|| format!("{title} ({}): {shown}{more}", names.len()))
}

async fn contents(cluster: &Cluster, namespace: &str) -> Vec<String> {
    let Ok(served) = cluster.everything_served().await else {
        return vec!["всё его содержимое; список прочитать не удалось".to_owned()];
    };
    let mut kinds = Vec::from_iter(served.into_iter().map(|(resource, _)| resource));
    kinds.retain(|kind| kind.namespaced && kind.is_listed && !RECORDS.contains(&&*kind.kind));
    // What an administrator cares most about comes first.
    kinds.sort_by_key(|kind| {
        (
            kind.api_version != OWN_API_VERSION,
            kind.kind != "PersistentVolumeClaim",
        )
    });
    let mut lost = Vec::new();
    for kind in kinds {
        match cluster.all(&kind, Some(namespace), "").await {
            Ok(claims) if kind.kind == "PersistentVolumeClaim" => {
                for one in claims {
                    lost.push(claim(cluster, &one).await);
                }
            }
            objects => {
                let is_own = |object: &&Value| {
                    let metadata = &object["metadata"];
                    items(&metadata["ownerReferences"]).is_empty()
                        && !FURNITURE.contains(&(&*kind.kind, text(&metadata["name"])))
                };
                let names =
                    objects.map(|all| all.iter().filter(is_own).map(display_name).collect());
                lost.extend(line(kind.title(), names));
            }
        }
    }
    if lost.is_empty() {
        lost.push("только оно само: объектов в нём нет".to_owned());
    }
    lost
}

async fn instances(cluster: &Cluster, definition: &Value) -> Vec<String> {
    let resource = Resource::defined_by(definition);
    let name = |object: &Value| match text(&object["metadata"]["namespace"]) {
        "" => display_name(object),
        namespace => format!("{namespace}/{}", display_name(object)),
    };
    let objects = cluster.all(&resource, None, "").await;
    let names = objects.map(|all| all.iter().map(name).collect());
    let nothing = || format!("только сам вид {}: объектов у него нет", resource.title());
    vec![line(resource.title(), names).unwrap_or_else(nothing)]
}

async fn claim(cluster: &Cluster, claim: &Value) -> String {
    let spec = &claim["spec"];
    let (size, bound) = (
        &spec["resources"]["requests"]["storage"],
        text(&spec["volumeName"]),
    );
    let is_retained = !bound.is_empty()
        && (cluster
            .get(&format!("/api/v1/persistentvolumes/{bound}"))
            .await)
            .is_ok_and(|volume| volume["spec"]["persistentVolumeReclaimPolicy"] == "Retain");
    let fate = match is_retained {
        true => format!("; файлы останутся на томе {bound}, но новая заявка их не получит"),
        false => ", со всеми файлами".to_owned(),
    };
    format!(
        "ЗаявкаНаТом «{}», {}{fate}",
        display_name(claim),
        text(size)
    )
}

/// Whether this is a volume whose claim is gone, and whose provisioner can erase it.
pub fn is_left_volume(object: &Value) -> bool {
    object["kind"] == "PersistentVolume"
        && object["status"]["phase"] == "Released"
        && object["metadata"]["annotations"]["pv.kubernetes.io/provisioned-by"].is_string()
}

fn volume(volume: &Value) -> String {
    let (spec, claim) = (&volume["spec"], &volume["spec"]["claimRef"]);
    let whose = match text(&claim["name"]) {
        "" => String::new(),
        name => format!(" заявки {}/{name}", text(&claim["namespace"])),
    };
    let fate = match text(&spec["persistentVolumeReclaimPolicy"]) {
        "Retain" if !is_left_volume(volume) => {
            "; файлы останутся на диске, но кластер о них забудет"
        }
        _ => ", со всеми файлами",
    };
    format!("том{whose}, {}{fate}", text(&spec["capacity"]["storage"]))
}

/// An operator's document deletes its data when a field such as `УдалятьДанные` is on.
async fn by_flags(cluster: &Cluster, resource: &Resource, object: &Value) -> Vec<String> {
    let mut fields = object["spec"].as_object().into_iter().flatten();
    let Some((flag, _)) = fields.find(|(name, on)| name.starts_with("Удалять") && **on == true)
    else {
        return Vec::new();
    };
    let what = match resource.kind.as_str() {
        "ServerCluster" => "СУБД со всеми базами данных, её пароль и все выгрузки",
        "Infobase" => "её база данных в СУБД",
        _ => "данные этого документа",
    };
    let mut lost = vec![format!("{what}, потому что включено {flag}")];
    if resource.kind == "ServerCluster" {
        let is_here = |base: &Value| {
            object["metadata"]["name"] == manifest::api_name(text(&base["spec"]["КластерСерверов"]))
        };
        let bases = all_of(cluster, "Infobase", is_here).await;
        let names = bases.map(|all| all.iter().map(display_name).collect());
        lost.extend(line("данные информационных баз", names));
    }
    lost
}

fn by_policies(spec: &Value) -> Vec<String> {
    let policies = [
        ("claimPolicy", "тома пакета со всеми файлами"),
        ("crdPolicy", "виды пакета со всеми их объектами"),
        ("namespacePolicy", "подразделения пакета со всем содержимым"),
    ];
    let lost = policies
        .iter()
        .filter(|(policy, _)| spec[policy] == "Delete");
    lost.map(|(policy, what)| {
        format!("{what}, потому что {policy}: Delete; их перечислит «1sctl списать»")
    })
    .collect()
}
