//! Which package has which objects and releases. It is rebuilt from the records at each start.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex};

use cluster::object::Key;
use tokio::sync::Notify;

use crate::record::{Record, Release};

#[derive(Default)]
pub struct OwnerIndex(Mutex<Index>);

#[derive(Default)]
struct Index {
    owners: HashMap<Key, Arc<str>>,
    /// Objects that a package has kept. They are free to be taken.
    keepers: HashMap<Key, Arc<str>>,
    releases: HashMap<Release, Arc<str>>,
    holdings: HashMap<Arc<str>, Holdings>,
    triggers: HashMap<String, Arc<Notify>>,
}

#[derive(Default)]
struct Holdings {
    keys: Vec<Key>,
    releases: Vec<Release>,
    privileged_namespaces: Vec<String>,
    listed_crds: Vec<String>,
    shared_crds: Vec<String>,
    kept: Vec<Key>,
}

/// What another package already has.
pub enum Taken {
    Object(Key, Arc<str>),
    Release(Release, Arc<str>),
}

impl OwnerIndex {
    /// What wakes the package's task.
    pub fn trigger(&self, package: &str) -> Arc<Notify> {
        self.0
            .lock()
            .unwrap()
            .triggers
            .entry(package.to_owned())
            .or_default()
            .clone()
    }

    pub fn wake(&self, package: &str) {
        if let Some(trigger) = self.0.lock().unwrap().triggers.get(package) {
            trigger.notify_one();
        }
    }

    pub fn drop_trigger(&self, package: &str) {
        self.0.lock().unwrap().triggers.remove(package);
    }

    pub fn owner(&self, key: &Key) -> Option<Arc<str>> {
        self.0.lock().unwrap().owners.get(key).cloned()
    }

    /// The packages that have or have kept the object.
    pub fn interested(&self, key: &Key) -> Vec<Arc<str>> {
        let index = self.0.lock().unwrap();
        let both = [index.owners.get(key), index.keepers.get(key)];
        both.into_iter().flatten().cloned().collect()
    }

    pub fn release_owner(&self, release: &Release) -> Option<Arc<str>> {
        self.0.lock().unwrap().releases.get(release).cloned()
    }

    /// Whether the package's own PackageSource listed this CRD when it was applied.
    pub fn listed(&self, package: &str, crd: &str) -> bool {
        let index = self.0.lock().unwrap();
        index
            .holdings
            .get(package)
            .is_some_and(|own| own.listed_crds.iter().any(|name| name == crd))
    }

    pub fn needs_privileges(&self, namespace: &str) -> bool {
        let index = self.0.lock().unwrap();
        index
            .holdings
            .values()
            .flat_map(|own| &own.privileged_namespaces)
            .any(|name| name == namespace)
    }

    /// Whether a package other than `package` lives in this namespace, or shares this CRD.
    pub fn is_used_by_another(&self, key: &Key, package: &str) -> bool {
        let index = self.0.lock().unwrap();
        let other = |name: &Arc<str>| **name != *package;
        let (mut owners, mut holdings) = (index.owners.iter(), index.holdings.iter());
        key.is_namespace() && owners.any(|(its, name)| other(name) && its.namespace == key.name)
            || key.is_crd()
                && holdings.any(|(name, its)| other(name) && its.shared_crds.contains(&key.name))
    }

    /// Makes the record's objects the package's, in place of what it had. Those of another
    /// package stay that package's.
    pub fn set_record(&self, package: &str, record: Option<&Record>) {
        let mut index = self.0.lock().unwrap();
        let old = index.holdings.remove(package).unwrap_or_default();
        give_up(&mut index.owners, &old.keys, package);
        give_up(&mut index.keepers, &old.kept, package);
        give_up(&mut index.releases, &old.releases, package);
        if let Some(record) = record {
            index.add(package, record, &[]);
        }
    }

    /// Adds the record's objects to the package's, unless another has one. The CRDs in `transferred`
    /// are taken from whoever has them.
    pub fn reserve(
        &self,
        package: &str,
        record: &Record,
        transferred: &[Key],
    ) -> Result<(), Vec<Taken>> {
        let mut index = self.0.lock().unwrap();
        let mut taken = Vec::new();
        for part in record.parts.iter().chain(&record.pre_upgrade) {
            let holder = (index.releases.get(&part.release)).filter(|name| ***name != *package);
            taken.extend(holder.map(|name| Taken::Release(part.release.clone(), name.clone())));
        }
        for key in claims(record).filter(|key| !key.is_namespace() && !transferred.contains(key)) {
            let other = index.owners.get(&key).filter(|owner| ***owner != *package);
            taken.extend(other.map(|owner| Taken::Object(key, owner.clone())));
        }
        if !taken.is_empty() {
            return Err(taken);
        }
        index.add(package, record, transferred);
        Ok(())
    }
}

fn give_up<K: Eq + Hash>(holders: &mut HashMap<K, Arc<str>>, held: &[K], package: &str) {
    for key in held {
        if holders.get(key).is_some_and(|holder| **holder == *package) {
            holders.remove(key);
        }
    }
}

fn claims(record: &Record) -> impl Iterator<Item = Key> {
    let pre_upgrade = record.pre_upgrade.iter().flat_map(|part| part.entries(0));
    record
        .holdings()
        .into_iter()
        .chain(pre_upgrade)
        .map(|entry| entry.key)
}

impl Index {
    fn add(&mut self, package: &str, record: &Record, transferred: &[Key]) {
        let package: Arc<str> = package.into();
        let own = self.holdings.entry(package.clone()).or_default();
        for key in claims(record) {
            if transferred.contains(&key) {
                self.owners.remove(&key);
            }
            self.owners
                .entry(key.clone())
                .or_insert_with(|| package.clone());
            // It is kept no longer.
            if let Some(trigger) = self
                .keepers
                .get(&key)
                .and_then(|name| self.triggers.get(&**name))
            {
                trigger.notify_one();
            }
            own.keys.push(key);
        }
        for part in record.parts.iter().chain(&record.pre_upgrade) {
            own.releases.push(part.release.clone());
            (self.releases.entry(part.release.clone())).or_insert_with(|| package.clone());
            own.privileged_namespaces
                .extend(part.privileged.then(|| part.release.namespace.clone()));
        }
        own.listed_crds.extend_from_slice(&record.listed_crds);
        own.shared_crds.extend_from_slice(&record.shared_crds);
        for entry in &record.kept {
            self.keepers.insert(entry.key.clone(), package.clone());
            own.kept.push(entry.key.clone());
        }
    }
}
