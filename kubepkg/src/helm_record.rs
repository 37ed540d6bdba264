//! Helm's own record of a release, written beside ours so that Helm's commands work. It is never
//! pending and never partial.
//!
//! The JSON is packed as two gzip members, which every gzip reader joins: a small head with the
//! status and the number, and the large rest, which is compressed once.

use std::collections::BTreeSet;
use std::io::Read;

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use cluster::object::text;
use cluster::{ApiError, Cluster, Live, Resource, View, absent_is_none};
use flate2::Compression;
use serde_json::{Value, json};

use crate::api::{keys, label, now};
use crate::blobs::gzip;
use crate::manifests;
use crate::phrases::shorten;
use crate::record::{Entry, Operation, Part, Release};

/// A Secret holds 1 MiB, and Helm encodes in base64 once more. The margin is for the head.
const LARGEST_PAYLOAD: usize = (1 << 20) / 4 * 3 - 4096;
const KEPT: usize = 20;

/// One stored revision of a release.
#[derive(Debug, Clone)]
pub struct Stored {
    pub number: u32,
    pub status: String,
    /// The package that wrote it, if one did.
    pub package: Option<String>,
}

/// Packs the fields of a release other than `info` and `version`, if they fit beside the notes.
pub fn payload(release: &Value, notes: &str) -> Option<String> {
    let room = LARGEST_PAYLOAD.saturating_sub(notes.len());
    let json = release.to_string();
    let fields = &json.as_bytes()[1..];
    let mut packed = gzip(fields, Compression::new(2));
    if (room..room * 2).contains(&packed.len()) {
        packed = gzip(fields, Compression::best());
    }
    (packed.len() < room).then(|| BASE64.encode(packed))
}

fn pack(head: &Value, payload: &[u8]) -> String {
    let mut head = head.to_string();
    if !payload.is_empty() {
        head.pop();
        head.push(',');
    }
    let packed = [&gzip(head.as_bytes(), Compression::fast()), payload].concat();
    BASE64.encode(BASE64.encode(packed))
}

/// The head and the packed rest. In a record that Helm wrote, the head is all there is.
fn unpack(secret: &Live) -> Option<(Value, Vec<u8>)> {
    let packed = BASE64
        .decode(BASE64.decode(text(&secret.data["data"]["release"])).ok()?)
        .ok()?;
    let mut decoder = flate2::bufread::GzDecoder::new(&*packed);
    let mut head = String::new();
    decoder
        .by_ref()
        .take(512 << 20)
        .read_to_string(&mut head)
        .ok()?;
    let payload = decoder.into_inner().to_vec();
    if !payload.is_empty() {
        head.pop();
        head.push('}');
    }
    Some((serde_json::from_str(&head).ok()?, payload))
}

fn secret_name(release: &Release, number: u32) -> String {
    format!("sh.helm.release.v1.{}.v{number}", release.name)
}

fn path(release: &Release, number: u32) -> String {
    Resource::secrets().path(&release.namespace, &secret_name(release, number))
}

fn selector(release: &Release) -> String {
    format!("owner=helm,name={}", release.name)
}

/// Oldest first.
pub async fn history(cluster: &Cluster, release: &Release) -> Result<Vec<Stored>, ApiError> {
    let secrets = Resource::secrets().collection(&release.namespace);
    let found = cluster
        .list(
            &secrets,
            &[("labelSelector", &selector(release))],
            View::Metadata,
        )
        .await?;
    let mut history = Vec::from_iter(found.iter().filter_map(|Live { metadata, .. }| {
        Some(Stored {
            number: label(metadata, "version")?.parse().ok()?,
            status: label(metadata, "status")?.to_owned(),
            package: label(metadata, keys::PACKAGE).map(str::to_owned),
        })
    }));
    history.sort_by_key(|stored| stored.number);
    Ok(history)
}

/// The records that a package wrote, in all namespaces.
async fn written_by(cluster: &Cluster, package: &str) -> Result<Vec<Live>, ApiError> {
    let labels = format!("owner=helm,{}={package}", keys::PACKAGE);
    let secrets = Resource::secrets().collection("");
    cluster
        .list(&secrets, &[("labelSelector", &labels)], View::Metadata)
        .await
}

/// The releases of which a package wrote a record.
pub async fn releases_of(cluster: &Cluster, package: &str) -> Result<BTreeSet<Release>, ApiError> {
    let release = |Live { metadata, .. }| {
        Some(Release {
            name: label(&metadata, "name")?.to_owned(),
            namespace: metadata.namespace?,
        })
    };
    Ok(written_by(cluster, package)
        .await?
        .into_iter()
        .filter_map(release)
        .collect())
}

/// Makes a package's releases Helm's own, which only `adopt` takes.
pub async fn disown(cluster: &Cluster, package: &str) -> Result<(), ApiError> {
    let patch = json!({"metadata": {"labels": {keys::PACKAGE: null}}});
    for Live { metadata, .. } in written_by(cluster, package).await? {
        let [namespace, name] = [metadata.namespace, metadata.name].map(Option::unwrap_or_default);
        let path = Resource::secrets().path(&namespace, &name);
        absent_is_none(cluster.patch(&path, &patch, View::Metadata).await)?;
    }
    Ok(())
}

/// One revision whole: `manifest`, `config`, `chart` and the rest.
pub async fn read(
    cluster: &Cluster,
    release: &Release,
    number: u32,
) -> Result<Option<Value>, ApiError> {
    let secret = cluster.get(&path(release, number), View::Whole).await?;
    Ok(secret
        .as_ref()
        .and_then(unpack)
        .and_then(|(mut head, payload)| {
            if !payload.is_empty() {
                let rest = (&b"{"[..]).chain(flate2::read::GzDecoder::new(&*payload));
                let rest: serde_json::Map<_, _> =
                    serde_json::from_reader(std::io::BufReader::new(rest)).ok()?;
                head.as_object_mut()?.extend(rest);
            }
            Some(head)
        }))
}

/// Whether the release is there, and was last written by someone other than the package.
pub async fn is_foreign(
    cluster: &Cluster,
    release: &Release,
    package: &str,
) -> Result<bool, ApiError> {
    let last = history(cluster, release).await?.pop();
    Ok(last.is_some_and(|last| last.package.as_deref() != Some(package)))
}

/// The objects in one revision's manifest, if that can be read.
pub async fn objects(
    cluster: &Cluster,
    release: &Release,
    number: u32,
    rank: usize,
) -> Result<Option<Vec<(Entry, Value)>>, ApiError> {
    let stored = read(cluster, release, number).await?;
    let discovery = cluster.discovery().await?;
    let documents = stored.and_then(|stored| manifests::split("", text(&stored["manifest"])).ok());
    let identified = |object: Value| {
        let (key, version) = manifests::identify(&object, &release.namespace, &discovery).ok()?;
        Some((Entry::new(key, version, rank), object))
    };
    Ok(documents.map(|documents| {
        let objects = documents.into_iter().flat_map(|document| document.objects);
        objects.filter_map(identified).collect()
    }))
}

/// The same without their bodies.
pub async fn entries(
    cluster: &Cluster,
    release: &Release,
    number: u32,
    rank: usize,
) -> Result<Option<Vec<Entry>>, ApiError> {
    let objects = objects(cluster, release, number, rank).await?;
    Ok(objects.map(|objects| objects.into_iter().map(|(entry, _)| entry).collect()))
}

/// Records a component as deployed, and the revisions before it as superseded.
pub async fn deploy(
    cluster: &Cluster,
    package: &str,
    group: &str,
    part: &Part,
) -> Result<(), ApiError> {
    let (release, number) = (&part.release, part.helm_revision);
    let Some(payload) = part
        .helm_payload
        .as_ref()
        .and_then(|payload| BASE64.decode(payload).ok())
    else {
        // Older records would tell Helm of objects that are no longer there.
        return forget(cluster, release, None).await;
    };
    let description = match part.operation {
        Operation::Install => "Install complete",
        Operation::Upgrade => "Upgrade complete",
        Operation::Rollback => "Rollback complete",
    };
    let head = json!({
        "version": number,
        "info": {"first_deployed": now(), "last_deployed": now(), "status": "deployed", "description": description, "notes": part.notes},
    });
    let mut labels = json!({
        "owner": "helm",
        "name": release.name,
        "version": number.to_string(),
        "status": "deployed",
        keys::PACKAGE: package,
    });
    if part.privileged {
        labels[format!("{group}/privileged")] = "true".into();
    }
    let secret = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "type": "helm.sh/release.v1",
        "metadata": {"name": secret_name(release, number), "labels": labels},
        "data": {"release": pack(&head, &payload)},
    });
    let create = async {
        let secrets = Resource::secrets().collection(&release.namespace);
        match cluster.create(&secrets, &secret, View::Metadata).await {
            Err(error) if !error.is(409) => Err(error),
            _ => Ok(()),
        }
    };
    tokio::try_join!(create, retire_before(cluster, release, number)).map(drop)
}

async fn retire_before(cluster: &Cluster, release: &Release, number: u32) -> Result<(), ApiError> {
    if number == 1 {
        return Ok(());
    }
    let history = history(cluster, release).await?;
    let older = history.iter().rev().filter(|stored| stored.number < number);
    for (age, stored) in older.enumerate() {
        if age + 1 >= KEPT {
            cluster.delete(&path(release, stored.number), None).await?;
        } else if stored.status == "deployed" || stored.status.starts_with("pending") {
            set_status(cluster, release, stored.number, "superseded", None).await?;
        }
    }
    Ok(())
}

/// Does nothing if that revision was never written.
pub async fn set_status(
    cluster: &Cluster,
    release: &Release,
    number: u32,
    status: &str,
    description: Option<&str>,
) -> Result<(), ApiError> {
    let path = path(release, number);
    let Some((mut head, payload)) = cluster
        .get(&path, View::Whole)
        .await?
        .as_ref()
        .and_then(unpack)
    else {
        return Ok(());
    };
    let Some(info) = head.get_mut("info").and_then(Value::as_object_mut) else {
        return Ok(());
    };
    info.insert("status".to_owned(), status.into());
    info.extend(description.map(|text| ("description".to_owned(), shorten(text, 1000).into())));
    let patch = json!({"metadata": {"labels": {"status": status}}, "data": {"release": pack(&head, &payload)}});
    match cluster.patch(&path, &patch, View::Metadata).await {
        // One that Helm packed harder than we do, and that no longer fits.
        Err(error) if error.is(422) => cluster.delete(&path, None).await.map(drop),
        outcome => outcome.map(drop),
    }
}

/// Deletes every revision of a release. A search by label reads all Secrets of the namespace, so a
/// short history that ends at the expected number goes by name.
pub async fn forget(
    cluster: &Cluster,
    release: &Release,
    last: Option<u32>,
) -> Result<(), ApiError> {
    if let Some(last) = last.filter(|last| *last as usize <= KEPT)
        && (cluster
            .get(&path(release, last + 1), View::Metadata)
            .await?)
            .is_none()
    {
        for number in 1..=last {
            cluster.delete(&path(release, number), None).await?;
        }
        return Ok(());
    }
    let secrets = Resource::secrets().collection(&release.namespace);
    cluster.delete_labelled(&secrets, &selector(release)).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_two_members_read_as_one_document() {
        let payload = BASE64
            .decode(payload(&json!({"name": "a"}), "").unwrap())
            .unwrap();
        let stored = pack(&json!({"version": 2}), &payload);
        let packed = BASE64.decode(BASE64.decode(stored).unwrap()).unwrap();
        let whole: Value =
            serde_json::from_reader(flate2::read::MultiGzDecoder::new(&*packed)).unwrap();
        assert_eq!(whole, json!({"name": "a", "version": 2}));
    }
}
