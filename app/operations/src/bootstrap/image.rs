//! The controller's container image: this executable, Helm and the machine's trusted authorities.

use std::collections::BTreeMap;
use std::sync::Arc;

use pricelist::BlobCache;
use pricelist::fetch::Fetcher;
use pricelist::image::{Assembler, Definition, Image, ImageRef, Layer};
use wording::{Message, message};

use crate::Reporter;
use crate::build_tools::{components, own_layer};

const AUTHORITIES: &str = "/etc/ssl/certs";

pub fn place_in(registry: &ImageRef) -> Result<ImageRef, Message> {
    let name = registry.join("kubepkg-controller")?;
    Ok(name.tagged(env!("CARGO_PKG_VERSION"))?)
}

/// Assembles it and pushes it, and gives its pinned name.
pub async fn push(
    fetcher: &Fetcher,
    place: &ImageRef,
    reporter: &Arc<dyn Reporter>,
) -> Result<ImageRef, Message> {
    reporter.progress(message!("bootstrap-pushing", image = place));
    let (cache, components) = (fetcher.cache().clone(), components(reporter));
    let assembling = tokio::task::spawn_blocking(|| assemble(cache, components));
    let image = assembling.await.map_err(Message::quote)??;
    Ok(fetcher.online()?.push_image(&image, place).await?)
}

/// It blocks. The same executable on the same machine gives the same image.
fn assemble(cache: BlobCache, components: components::Cache) -> Result<Image, Message> {
    let folder = tempfile::tempdir()?;
    userfiles::write_atomic(
        folder.path().join("certs/ca-certificates.crt"),
        authorities(),
    )?;
    let layers = vec![
        Layer {
            own: true,
            ..Layer::default()
        },
        Layer {
            conda: "kubernetes-helm".into(),
            include: vec!["bin/helm".into()],
            to: "/usr".into(),
            ..Layer::default()
        },
        Layer {
            dir: "certs".into(),
            to: AUTHORITIES.into(),
            ..Layer::default()
        },
    ];
    let definition = Definition {
        layers,
        entrypoint: [protocol::INTERNAL, "operator"].map(str::to_owned).into(),
        env: BTreeMap::from([(
            "SSL_CERT_FILE".to_owned(),
            format!("{AUTHORITIES}/ca-certificates.crt"),
        )]),
        user: "65532:65532".to_owned(),
        ..Definition::default()
    };
    let own = own_layer()?;
    Ok(Assembler::new(cache, components, Some(own)).assemble(&definition, folder.path())?)
}

/// The administrator's own, so that the controller trusts their firm's servers as they do.
fn authorities() -> String {
    let mut found = rustls_native_certs::load_native_certs().certs;
    found.sort_by(|a, b| a.cmp(b));
    found
        .iter()
        .map(|der| pem::encode(&pem::Pem::new("CERTIFICATE", der.to_vec())))
        .collect()
}
