//! Which package has which objects and releases. It is rebuilt from the records at each start.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex};

use cluster::object::Key;
use tokio::sync::Notify;

use crate::record::{Record, Release};

#[derive(Default)]
pub struct Ledger(Mutex<Books>);

#[derive(Default)]
struct Books {
    owners: HashMap<Key, Arc<str>>,
    /// Objects that a package has kept. They are free to be taken.
    keepers: HashMap<Key, Arc<str>>,
    releases: HashMap<Release, Arc<str>>,
    accounts: HashMap<Arc<str>, Account>,
    bells: HashMap<String, Arc<Notify>>,
}

#[derive(Default)]
struct Account {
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

impl Ledger {
    /// What wakes the package's task.
    pub fn bell(&self, package: &str) -> Arc<Notify> {
        self.0
            .lock()
            .unwrap()
            .bells
            .entry(package.to_owned())
            .or_default()
            .clone()
    }

    pub fn wake(&self, package: &str) {
        if let Some(bell) = self.0.lock().unwrap().bells.get(package) {
            bell.notify_one();
        }
    }

    pub fn drop_bell(&self, package: &str) {
        self.0.lock().unwrap().bells.remove(package);
    }

    pub fn owner(&self, key: &Key) -> Option<Arc<str>> {
        self.0.lock().unwrap().owners.get(key).cloned()
    }

    /// The packages that have or have kept the object.
    pub fn interested(&self, key: &Key) -> Vec<Arc<str>> {
        let books = self.0.lock().unwrap();
        let both = [books.owners.get(key), books.keepers.get(key)];
        both.into_iter().flatten().cloned().collect()
    }

    pub fn release_owner(&self, release: &Release) -> Option<Arc<str>> {
        self.0.lock().unwrap().releases.get(release).cloned()
    }

    /// Whether the package's own PackageSource listed this CRD when it was applied.
    pub fn listed(&self, package: &str, crd: &str) -> bool {
        let books = self.0.lock().unwrap();
        books
            .accounts
            .get(package)
            .is_some_and(|account| account.listed_crds.iter().any(|name| name == crd))
    }

    pub fn needs_privileges(&self, namespace: &str) -> bool {
        let books = self.0.lock().unwrap();
        books
            .accounts
            .values()
            .flat_map(|account| &account.privileged_namespaces)
            .any(|name| name == namespace)
    }

    /// Whether a package other than `package` lives in this namespace, or shares this CRD.
    pub fn is_used_by_another(&self, key: &Key, package: &str) -> bool {
        let books = self.0.lock().unwrap();
        let other = |name: &Arc<str>| **name != *package;
        let (mut owners, mut accounts) = (books.owners.iter(), books.accounts.iter());
        key.is_namespace() && owners.any(|(its, name)| other(name) && its.namespace == key.name)
            || key.is_crd()
                && accounts.any(|(name, its)| other(name) && its.shared_crds.contains(&key.name))
    }

    /// Makes the record's objects the package's, in place of what it had. Those of another
    /// package stay that package's.
    pub fn enter(&self, package: &str, record: Option<&Record>) {
        let mut books = self.0.lock().unwrap();
        let old = books.accounts.remove(package).unwrap_or_default();
        give_up(&mut books.owners, &old.keys, package);
        give_up(&mut books.keepers, &old.kept, package);
        give_up(&mut books.releases, &old.releases, package);
        if let Some(record) = record {
            books.add(package, record, &[]);
        }
    }

    /// Adds the record's objects to the package's, unless another has one. The CRDs in `ceded`
    /// are taken from whoever has them.
    pub fn reserve(&self, package: &str, record: &Record, ceded: &[Key]) -> Result<(), Vec<Taken>> {
        let mut books = self.0.lock().unwrap();
        let mut taken = Vec::new();
        for part in record.parts.iter().chain(&record.preludes) {
            let holder = (books.releases.get(&part.release)).filter(|name| ***name != *package);
            taken.extend(holder.map(|name| Taken::Release(part.release.clone(), name.clone())));
        }
        for key in claims(record).filter(|key| !key.is_namespace() && !ceded.contains(key)) {
            let other = books.owners.get(&key).filter(|owner| ***owner != *package);
            taken.extend(other.map(|owner| Taken::Object(key, owner.clone())));
        }
        if !taken.is_empty() {
            return Err(taken);
        }
        books.add(package, record, ceded);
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
    let preludes = record.preludes.iter().flat_map(|part| part.entries(0));
    record
        .holdings()
        .into_iter()
        .chain(preludes)
        .map(|entry| entry.key)
}

impl Books {
    fn add(&mut self, package: &str, record: &Record, ceded: &[Key]) {
        let package: Arc<str> = package.into();
        let account = self.accounts.entry(package.clone()).or_default();
        for key in claims(record) {
            if ceded.contains(&key) {
                self.owners.remove(&key);
            }
            self.owners
                .entry(key.clone())
                .or_insert_with(|| package.clone());
            // It is kept no longer.
            if let Some(bell) = self
                .keepers
                .get(&key)
                .and_then(|name| self.bells.get(&**name))
            {
                bell.notify_one();
            }
            account.keys.push(key);
        }
        for part in record.parts.iter().chain(&record.preludes) {
            account.releases.push(part.release.clone());
            (self.releases.entry(part.release.clone())).or_insert_with(|| package.clone());
            account
                .privileged_namespaces
                .extend(part.privileged.then(|| part.release.namespace.clone()));
        }
        account.listed_crds.extend_from_slice(&record.listed_crds);
        account.shared_crds.extend_from_slice(&record.shared_crds);
        for entry in &record.kept {
            self.keepers.insert(entry.key.clone(), package.clone());
            account.kept.push(entry.key.clone());
        }
    }
}
