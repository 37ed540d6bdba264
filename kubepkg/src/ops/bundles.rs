//! Taking a bundle in place of a price list that cannot be reached.

use std::path::Path;

use jiff::Timestamp;
use pricelist::bundle::Bundle;
use pricelist::fetch::VerifiedIndex;

use super::Manager;
use crate::Error;
use crate::api::Repository;

impl Manager {
    /// Verifies a bundle as the Repository with the address `url` would verify its price list:
    /// under its keys, and no older than what it has seen. Nothing in the cluster is changed.
    pub async fn open_bundle(
        &self,
        url: &str,
        file: &Path,
        scratch: &Path,
    ) -> Result<(Bundle, VerifiedIndex), Error> {
        let repositories: Vec<Repository> = self.store.list("").await?;
        let repository = repositories.iter().find(|it| it.spec.url == url);
        let repository = repository.ok_or_else(|| {
            Error::Invalid(format!(
                "no repository has the address {url}; see `kubepkg repo list`"
            ))
        })?;
        let refused = |cause: &dyn std::fmt::Display| Error::Repository {
            name: repository.name().to_owned(),
            cause: cause.to_string(),
        };
        let trust = repository.spec.trusted().map_err(|cause| refused(&cause))?;
        let now = Timestamp::now();
        let bundle = Bundle::open(file, &trust, now, scratch).await;
        let bundle = bundle.map_err(|cause| Error::Invalid(cause.to_string()))?;
        let [(_, index)] = &bundle.repositories[..] else {
            return Err(refused(
                &"the bundle has several price lists; make it with one --repo",
            ));
        };
        let index = index.files.verify(&trust, &repository.seen(), Some(now));
        let index = index.map_err(|cause| refused(&cause))?;
        Ok((bundle, index))
    }
}
