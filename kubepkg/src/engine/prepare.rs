//! Fitting a rendered record to what the cluster already has. It only reads.

use cluster::object::Key;
use cluster::{ApiError, Live, Resource, View};

use super::ownership::{Owner, is_shared, owner};
use super::preflight::StillWants;
use super::{Matches, ResourceManager, together};
use crate::record::{Manifest, Origin, Record};

impl ResourceManager<'_> {
    /// Leaves out the objects that are shared, keeps in CRDs the fields that are in use, and keeps
    /// the claims of StatefulSets that shrink.
    pub async fn prepare(
        &self,
        record: &mut Record,
        matches: &Matches,
        still_wants: StillWants<'_>,
    ) -> Result<(), ApiError> {
        let due = |manifest: &&Manifest| {
            manifest.key.is_namespace() || manifest.key.is_crd() && !self.settled(manifest, matches)
        };
        let passing = record.passing().filter(|manifest| manifest.key.is_crd());
        let fittings = (record.objects().chain(passing).filter(due))
            .map(|one| self.fitting(one, record, still_wants));
        for fitting in together(fittings).all().await {
            match fitting? {
                Fitting::AsRendered => {}
                Fitting::Shared(key) => {
                    for part in record.parts.iter_mut().chain(&mut record.pre_upgrade) {
                        part.objects.retain(|manifest| manifest.key != key);
                    }
                    if key.is_crd() {
                        record.listed_crds.retain(|name| *name != key.name);
                        record.shared_crds.push(key.name);
                    }
                }
                Fitting::Widened(rendered, widened, fields) => {
                    let kept = record.kept_fields.entry(widened.key.name.clone());
                    kept.or_default().extend(fields);
                    for manifest in record.manifests_mut().filter(|one| one.digest == rendered) {
                        manifest.clone_from(&widened);
                    }
                }
            }
        }
        self.retain_surplus_claims(record).await?;
        self.drop_nulls(record).await
    }

    async fn fitting(
        &self,
        manifest: &Manifest,
        record: &Record,
        still_wants: StillWants<'_>,
    ) -> Result<Fitting, ApiError> {
        let key = &manifest.key;
        // A listed CRD passes on once its owner no longer lists it.
        let offered =
            |other: &str| manifest.origin == Origin::Definition && !still_wants(other, &key.name);
        let holder =
            (self.engine.owner_index.owner(key)).filter(|holder| **holder != *self.package);
        if holder.is_some_and(|holder| !offered(&holder))
            && (key.is_namespace() || manifest.origin != Origin::Template)
        {
            return Ok(Fitting::Shared(key.clone()));
        }
        let (kind, view) = match key.is_crd() {
            true => (Resource::crds(), View::Whole),
            false => (Resource::namespaces(), View::Metadata),
        };
        let live = self.engine.cluster.get(&kind.path_of(key), view).await?;
        let Some(Live { metadata, data, .. }) = live else {
            return Ok(Fitting::AsRendered);
        };
        let owner = owner(key, &metadata, self.package, &record.releases());
        if is_shared(
            manifest,
            &owner,
            &metadata,
            self.package,
            record.take_ownership(),
        ) && !matches!(owner, Owner::Package(other) if offered(other))
        {
            return Ok(Fitting::Shared(key.clone()));
        }
        if key.is_namespace() || manifest.origin == Origin::FrozenDefinition {
            return Ok(Fitting::AsRendered);
        }
        let (mut body, mut widened) = (manifest.value(), manifest.clone());
        let fields = self.keep_used_fields(&data, &mut body).await?;
        if fields.is_empty() {
            return Ok(Fitting::AsRendered);
        }
        widened.set(&body);
        Ok(Fitting::Widened(manifest.digest, widened, fields))
    }
}

enum Fitting {
    AsRendered,
    /// It is someone else's, and is used as it is.
    Shared(Key),
    /// The CRD with this digest is replaced by one with these further fields.
    Widened(u64, Manifest, Vec<String>),
}
