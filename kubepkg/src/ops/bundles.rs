//! Taking a bundle in place of a price list that cannot be reached.

use std::path::Path;

use jiff::Timestamp;
use pricelist::bundle::Bundle;
use pricelist::fetch::VerifiedIndex;
use wording::{Message, message};

use super::{Error, Manager};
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
        let repository =
            repository.ok_or_else(|| Error::Invalid(message!("no-repository-at", url)))?;
        let refused = |cause: Message| Error::Repository {
            name: repository.name().to_owned(),
            cause,
        };
        let trust = repository.spec.trusted().map_err(refused)?;
        let now = Timestamp::now();
        let bundle = Bundle::open(file, &trust, now, scratch).await;
        let bundle = bundle.map_err(Message::from)?;
        let [(_, index)] = &bundle.repositories[..] else {
            return Err(refused(message!("several-price-lists")));
        };
        let index = index.files.verify(&trust, &repository.seen(), Some(now));
        let index = index.map_err(|cause| refused(cause.into()))?;
        Ok((bundle, index))
    }
}
