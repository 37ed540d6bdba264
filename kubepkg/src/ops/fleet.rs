//! A hub's members and sets.

use std::collections::BTreeMap;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use cluster::{Discovery, Resource, View};
use serde::Serialize;
use serde_json::{Value, json};
use wording::{Message, message};

use super::{Error, Manager, nonce, until_served};
use crate::api::fleet::{KUBECONFIG_KEY, Member, MemberSpec, SecretKey, Set, SetSpec};
use crate::api::{Conditions, Kind, Object, hub_crds, keys};
use crate::fleet::kubeconfig;
use crate::fleet::member::Link;
use crate::phrases::{english, english_or_empty};

/// A member to add, or new credentials and further labels for one.
pub struct NewMember<'a> {
    /// Its name on the hub.
    pub name: &'a str,
    /// The way to it.
    pub kubeconfig: &'a Path,
    /// By default the file's current one.
    pub context: Option<&'a str>,
    /// Those that it has already stay.
    pub labels: &'a [(String, String)],
    /// Where its Secret goes, if it is new.
    pub namespace: &'a str,
}

/// A member.
#[derive(Debug, Serialize)]
pub struct MemberRow {
    /// Its name.
    pub name: String,
    /// The version that was last seen.
    pub kubernetes: String,
    /// Whether the hub reaches it.
    pub ready: bool,
    /// What sets select it by.
    pub labels: BTreeMap<String, String>,
    /// What the hub says of it.
    #[serde(serialize_with = "english")]
    pub message: Message,
}

/// A set.
#[derive(Debug, Serialize)]
pub struct SetRow {
    /// Its name.
    pub name: String,
    /// Whether every member is done with the set as it is now.
    pub ready: bool,
    /// How many are.
    #[serde(serialize_with = "english")]
    pub message: Message,
    /// Why its rollout is paused, if it is.
    #[serde(serialize_with = "english_or_empty")]
    pub pause: Option<Message>,
    /// The names of its packages.
    pub packages: Vec<String>,
    /// In the order of the rollout.
    pub clusters: Vec<SetMemberRow>,
}

/// A set on one member.
#[derive(Debug, Serialize)]
pub struct SetMemberRow {
    /// The member.
    pub name: String,
    /// Whether it has been given the present change.
    pub updated: bool,
    /// How many of the packages are ready there.
    pub ready: usize,
    /// How many there are.
    pub total: usize,
    /// The version of each.
    pub versions: BTreeMap<String, String>,
    /// What it waits for.
    #[serde(serialize_with = "english_or_empty")]
    pub message: Option<Message>,
}

impl SetRow {
    /// For each of the set's packages its version on a member, with ` *` if most have another.
    pub fn versions_of<'a>(
        &'a self,
        member: &'a SetMemberRow,
    ) -> impl Iterator<Item = String> + 'a {
        self.packages.iter().map(|package| {
            let mut counts = BTreeMap::<&String, usize>::new();
            for version in self
                .clusters
                .iter()
                .filter_map(|one| one.versions.get(package))
            {
                *counts.entry(version).or_default() += 1;
            }
            let commonest = counts
                .into_iter()
                .max_by_key(|(_, count)| *count)
                .map(|(version, _)| version);
            match member.versions.get(package) {
                Some(version) if Some(version) != commonest => format!("{version} *"),
                version => version.cloned().unwrap_or_default(),
            }
        })
    }
}

fn readiness<K: Kind>(object: &Object<K>, conditions: &Conditions) -> (bool, Message) {
    match conditions.current(&object.metadata) {
        Some(ready) => (ready.status == "True", ready.message.get()),
        None => (false, message!("set-not-seen")),
    }
}

fn serves_fleet(discovery: &Discovery, group: &str) -> bool {
    [MemberSpec::KIND, SetSpec::KIND]
        .iter()
        .all(|kind| !discovery.versions(group, kind).is_empty())
}

impl Manager {
    pub(super) async fn is_hub(&self) -> Result<bool, Error> {
        Ok(serves_fleet(
            &*self.store.cluster.discovery().await?,
            self.group(),
        ))
    }

    /// Gives the cluster the kinds Cluster and PackageSet.
    pub async fn make_hub(&self) -> Result<(), Error> {
        self.define(hub_crds(self.group())).await?;
        until_served(&self.store.cluster, message!("own-kinds"), |discovery| {
            serves_fleet(discovery, self.group())
        })
        .await
    }

    async fn of_hub<K: Kind>(&self) -> Result<Vec<Object<K>>, Error> {
        Ok(match self.is_hub().await? {
            true => self.store.list("").await?,
            false => Vec::new(),
        })
    }

    /// The answer tells why the member cannot be used from here, if so; the hub may yet reach it.
    pub async fn add_member(&self, new: &NewMember<'_>) -> Result<Option<Message>, Error> {
        let read = || {
            let whole: Value = userfiles::yaml::from_str(&userfiles::read_text(new.kubeconfig)?)?;
            kubeconfig::reduce(&whole, new.context, new.kubeconfig.parent())
        };
        let reduced = read().map_err(|cause| message!("about", subject = new.kubeconfig, cause))?;
        // Under two names, one would remove what the other installs.
        let address = pricelist::Digest::of_json(&reduced["clusters"]).to_string();
        let all: Vec<Member> = self.of_hub().await?;
        let mut others = all.iter().filter(|one| one.name() != new.name);
        if let Some(twin) = others.find(|one| one.annotation(keys::ADDRESS) == Some(&address)) {
            return Err(message!("member-twin", name = twin.name()).into());
        }
        let trouble = async { Link::open(&reduced, self.group()).await?.holdings().await }
            .await
            .err();
        if !self.is_hub().await? {
            self.make_hub().await?;
        }
        let kubeconfig_secret_ref = SecretKey {
            namespace: new.namespace.to_owned(),
            name: format!("cluster-{}", new.name),
            key: KUBECONFIG_KEY.to_owned(),
        };
        let old = all.into_iter().find(|one| one.name() == new.name);
        let mut member = old.unwrap_or_else(|| {
            Member::new(
                new.name,
                MemberSpec {
                    kubeconfig_secret_ref,
                },
            )
        });
        new.labels
            .iter()
            .for_each(|(name, value)| member.set_label(name, value));
        // The Cluster comes first, since it is what the API server may refuse.
        if member.metadata.uid.is_none() {
            member = self.store.save(&member).await?;
        }
        let SecretKey {
            namespace,
            name,
            key,
        } = &member.spec.kubeconfig_secret_ref;
        let key = if key.is_empty() { KUBECONFIG_KEY } else { key };
        let owner = json!({"apiVersion": format!("{}/v1", self.group()), "kind": MemberSpec::KIND, "name": new.name, "uid": member.metadata.uid});
        let mut secret = json!({"metadata": {"name": name}, "data": {key: BASE64_STANDARD.encode(reduced.to_string())}});
        if *name == format!("cluster-{}", new.name) {
            secret["metadata"]["ownerReferences"] = json!([owner]);
        }
        let (cluster, secrets) = (&self.store.cluster, Resource::secrets());
        cluster.ensure_namespace(namespace).await?;
        // A merge keeps the other keys of a Secret that several members share.
        match cluster
            .patch(&secrets.path(namespace, name), &secret, View::Metadata)
            .await
        {
            Err(error) if error.is(404) => {
                cluster
                    .create(&secrets.collection(namespace), &secret, View::Metadata)
                    .await?
            }
            outcome => outcome?,
        };
        let labels = Value::from_iter(new.labels.iter().cloned());
        let patch = json!({"metadata": {"labels": labels, "annotations": {keys::REFRESH: nonce(), keys::ADDRESS: address}}});
        self.store.patch::<MemberSpec>(new.name, &patch).await?;
        Ok(trouble)
    }

    /// Forgets a member, which keeps all that it has.
    pub async fn remove_member(&self, name: &str) -> Result<(), Error> {
        let all: Vec<Member> = self.of_hub().await?;
        let found = all.iter().find(|one| one.name() == name);
        Ok(self
            .store
            .delete(found.ok_or_else(|| message!("member-unknown", name))?)
            .await?)
    }

    /// Forgets all members before the sets, which would otherwise take their packages with them.
    pub(super) async fn forget_fleet(&self) -> Result<(), Error> {
        for member in self.of_hub::<MemberSpec>().await? {
            self.store.delete(&member).await?;
        }
        for set in self.of_hub::<SetSpec>().await? {
            self.store
                .patch::<SetSpec>(set.name(), &json!({"metadata": {"finalizers": null}}))
                .await?;
        }
        Ok(())
    }

    /// The members, by name.
    pub async fn members(&self) -> Result<Vec<MemberRow>, Error> {
        let row = |member: Member| {
            let (ready, message) = readiness(&member, &member.status.conditions);
            MemberRow {
                name: member.name().to_owned(),
                kubernetes: member.status.kubernetes_version,
                ready,
                labels: member.metadata.labels.unwrap_or_default(),
                message,
            }
        };
        Ok(self.of_hub().await?.into_iter().map(row).collect())
    }

    /// The sets, by name.
    pub async fn sets(&self) -> Result<Vec<SetRow>, Error> {
        let row = |set: Set| {
            let (ready, message) = readiness(&set, &set.status.conditions);
            let is_current = set.status.change == set.spec.change();
            let clusters = set.status.clusters.iter().map(|one| SetMemberRow {
                name: one.name.clone(),
                updated: one.updated && is_current,
                ready: one.ready,
                total: one.total,
                versions: one.versions.clone(),
                message: one.message.as_ref().map(|message| message.get()),
            });
            SetRow {
                name: set.name().to_owned(),
                ready,
                message,
                pause: set
                    .status
                    .pause()
                    .filter(|_| is_current)
                    .map(|pause| pause.get()),
                packages: set
                    .spec
                    .packages()
                    .iter()
                    .map(|one| one.name.clone())
                    .collect(),
                clusters: clusters.collect(),
            }
        };
        Ok(self.of_hub().await?.into_iter().map(row).collect())
    }
}
