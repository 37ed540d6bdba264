//! A member's Repositories and Packages: bringing them to an order, and judging them.

use std::collections::BTreeMap;

use cluster::ApiError;
use wording::{Message, message};

use super::{Action, Facts, Order};
use crate::api::fleet::{Listed, SetSpec};
use crate::api::{Conditions, Kind, Object, PackageSpec, RepositorySpec, keys, reason};
use crate::store::Store;

/// The states of a Package that do not pass by themselves. One that was rolled back is ready, but
/// somebody has refused the set's version.
const FAILURES: [&str; 12] = [
    reason::ROLLED_BACK,
    reason::REMOVAL_FAILED,
    reason::UPGRADE_FAILED,
    reason::UPGRADE_ROLLED_BACK,
    reason::ROLLBACK_FAILED,
    reason::INVALID_CONFIGURATION,
    reason::VERSION_NOT_AVAILABLE,
    reason::VARIANT_NOT_FOUND,
    reason::VERSION_MISMATCH,
    reason::CONFLICT,
    reason::CONFLICTING_REQUIREMENTS,
    reason::CRD_OWNERSHIP_CONFLICT,
];

/// A kind that sets list.
trait Listable: Kind + Clone + PartialEq {
    fn listed(set: &SetSpec) -> &[Listed<Self>];

    fn conditions(status: &Self::Status) -> &Conditions;

    /// Whether the member's controller leaves it alone, and so does not answer.
    fn is_suspended(&self) -> bool {
        false
    }
}

impl Listable for RepositorySpec {
    fn listed(set: &SetSpec) -> &[Listed<Self>] {
        set.repositories.as_deref().unwrap_or_default()
    }

    fn conditions(status: &Self::Status) -> &Conditions {
        &status.conditions
    }
}

impl Listable for PackageSpec {
    fn listed(set: &SetSpec) -> &[Listed<Self>] {
        set.packages()
    }

    fn is_suspended(&self) -> bool {
        self.suspend
    }

    fn conditions(status: &Self::Status) -> &Conditions {
        &status.conditions
    }
}

/// Why an object is not as it should be.
enum Trouble {
    Passing(Message),
    Lasting(Message),
}

impl From<ApiError> for Trouble {
    fn from(error: ApiError) -> Self {
        match error.transient() {
            true => Self::Passing(error.into()),
            false => Self::Lasting(error.into()),
        }
    }
}

fn judge<K: Listable>(live: &Object<K>) -> Result<(), Trouble> {
    match K::conditions(&live.status).current(&live.metadata) {
        _ if live.spec.is_suspended() && live.deleting() => {
            Err(Trouble::Lasting(message!("set-suspended")))
        }
        _ if live.spec.is_suspended() => Ok(()),
        Some(ready) if FAILURES.contains(&&*ready.reason) => {
            Err(Trouble::Lasting(ready.message.get()))
        }
        _ if live.deleting() => Err(Trouble::Passing(message!("set-removing"))),
        Some(ready) if ready.status == "True" => Ok(()),
        Some(ready) => Err(Trouble::Passing(ready.message.get())),
        None => Err(Trouble::Passing(message!("set-not-seen"))),
    }
}

type ByName<K> = BTreeMap<String, Object<K>>;

/// All that a member has of the two kinds.
pub struct Holdings {
    repositories: ByName<RepositorySpec>,
    packages: ByName<PackageSpec>,
}

async fn by_name<K: Kind>(store: &Store) -> Result<ByName<K>, ApiError> {
    let all = store.list::<K>("").await?.into_iter();
    Ok(all.map(|one| (one.name().to_owned(), one)).collect())
}

impl Holdings {
    pub async fn read(store: &Store) -> Result<Self, ApiError> {
        let (repositories, packages) = tokio::try_join!(by_name(store), by_name(store))?;
        Ok(Self {
            repositories,
            packages,
        })
    }

    /// Carries out one of the member's `orders`. A write that fails stops no other.
    pub async fn obey(&mut self, store: &Store, order: &Order, orders: &[Order]) -> Facts {
        let mut visit = Visit {
            store,
            order,
            orders,
            facts: Facts::default(),
        };
        if order.action != Action::Release {
            visit.keep(&mut self.repositories).await;
            visit.facts.ready = visit.keep(&mut self.packages).await;
        }
        visit.release(&mut self.packages).await;
        visit.release(&mut self.repositories).await;
        let listed = order.spec.packages().iter();
        let packages = listed.filter_map(|one| self.packages.get(&one.name));
        let versions = packages.map(|one| (one.name().to_owned(), one.status.version.clone()));
        visit.facts.versions = versions
            .filter(|(_, version)| !version.is_empty())
            .collect();
        visit.facts
    }
}

struct Visit<'a> {
    store: &'a Store,
    order: &'a Order,
    orders: &'a [Order],
    facts: Facts,
}

fn about<K: Kind>(name: &str, cause: Message) -> Message {
    message!("about", subject = format!("{} {name}", K::KIND), cause)
}

impl<'a> Visit<'a> {
    /// Tells whether all is well.
    fn note<K: Kind>(&mut self, name: &str, outcome: Result<(), Trouble>) -> bool {
        match outcome {
            Ok(()) => return true,
            Err(Trouble::Passing(cause)) => self.facts.pending.push(about::<K>(name, cause)),
            Err(Trouble::Lasting(cause)) => self.facts.failures.push(about::<K>(name, cause)),
        }
        false
    }

    /// The other sets that want this object here.
    fn rivals<K: Listable>(&self, name: &str) -> Vec<&'a str> {
        let lists = |order: &Order| K::listed(&order.spec).iter().any(|one| one.name == name);
        let others = self
            .orders
            .iter()
            .filter(|other| other.set != self.order.set);
        let wanting = others.filter(|other| other.is_selected && lists(other));
        wanting.map(|other| other.set.as_str()).collect()
    }

    fn obstacle<K: Listable>(&self, live: &Object<K>) -> Option<Message> {
        let Some(set) = live.label(keys::SET) else {
            return Some(message!(
                "set-namesake",
                label = keys::SET,
                set = self.order.set
            ));
        };
        (self.rivals::<K>(live.name()).contains(&set)).then(|| message!("set-rival", set))
    }

    fn is_current<K: Kind>(&self, live: &Object<K>) -> bool {
        live.label(keys::SET) == Some(&self.order.set)
            && live.annotation(keys::SET_CHANGE) == Some(&self.order.change)
    }

    /// Sees to the listed objects, and tells how many are ready.
    async fn keep<K: Listable>(&mut self, all: &mut ByName<K>) -> usize {
        let (order, mut count) = (self.order, 0);
        for listed @ Listed { name, .. } in K::listed(&order.spec) {
            if let Some(obstacle) = all.get(name).and_then(|live| self.obstacle(live)) {
                self.facts.obstacles.push(about::<K>(name, obstacle));
                continue;
            }
            let written = match order.action {
                Action::Write => self.write(listed, all).await,
                _ => Ok(()),
            };
            let is_written = self.note::<K>(name, written);
            match all
                .get(name)
                .filter(|live| is_written && self.is_current(live) && !live.deleting())
            {
                Some(live) => count += usize::from(self.note::<K>(name, judge(live))),
                None => {
                    self.facts.is_behind = true;
                    count += usize::from(all.get(name).is_some_and(|old| judge(old).is_ok()));
                }
            }
        }
        count
    }

    async fn write<K: Listable>(
        &self,
        Listed { name, spec }: &Listed<K>,
        all: &mut ByName<K>,
    ) -> Result<(), Trouble> {
        let mut object = Object::new(name, spec.clone());
        match all.get(name) {
            Some(live) if live.deleting() => return judge(live),
            Some(live) if self.is_current(live) && live.spec == *spec => return Ok(()),
            Some(live) => object.metadata = live.metadata.clone(),
            None => {}
        }
        object.set_label(keys::SET, &self.order.set);
        object.annotate(keys::SET_CHANGE, &self.order.change);
        let saved = self.store.save(&object).await?;
        let is_whole = saved.spec == *spec;
        all.insert(name.clone(), saved);
        is_whole
            .then_some(())
            .ok_or_else(|| Trouble::Lasting(message!("set-fields-dropped")))
    }

    /// Gives up the set's objects that are not to stay, and counts what it has there.
    async fn release<K: Listable>(&mut self, all: &mut ByName<K>) {
        let order = self.order;
        let own = all
            .iter_mut()
            .filter(|(_, live)| live.label(keys::SET) == Some(&order.set));
        for (name, live) in own {
            let is_listed = K::listed(&order.spec).iter().any(|one| one.name == *name);
            let stays = is_listed && order.action != Action::Release;
            if live.deleting() {
                self.facts.removing += 1;
                self.note::<K>(name, if stays { Ok(()) } else { judge(live) });
                continue;
            }
            if !stays && order.action != Action::Look {
                let outcome = self.give_up(live).await;
                if self.note::<K>(name, outcome.map_err(Trouble::from)) {
                    continue;
                }
            }
            self.facts.held += 1;
            self.facts.is_behind |= !stays;
        }
    }

    /// One that another set wants is handed over, so that nothing is installed anew.
    async fn give_up<K: Listable>(&mut self, live: &mut Object<K>) -> Result<(), ApiError> {
        let Some(&heir) = self.rivals::<K>(live.name()).first() else {
            self.facts.removing += 1;
            return self.store.delete(live).await;
        };
        let mut handed = live.clone();
        handed.set_label(keys::SET, heir);
        handed
            .metadata
            .annotations
            .get_or_insert_default()
            .remove(keys::SET_CHANGE);
        *live = self.store.save(&handed).await?;
        Ok(())
    }
}
