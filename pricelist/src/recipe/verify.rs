//! A recipe's `verify`: upstream's signatures, checked by Helm and cosign.

use wording::{Message, bail, message};

use super::{Builder, Cause, Recipe, tools};
use crate::image::ImageRef;
use crate::spec::ChartRef;
use crate::walk::inside;

impl Builder {
    pub(super) async fn verify_chart(
        &self,
        recipe: &Recipe,
        source: &str,
        chart: &ChartRef,
        tgz: &[u8],
    ) -> Result<(), Cause> {
        let rules = recipe.spec.verify.charts.iter();
        for rule in rules
            .filter(|rule| rule.sources.is_empty() || rule.sources.iter().any(|one| one == source))
        {
            let provenance = self.fetcher.provenance(chart).await.map_err(|error| {
                Cause::Invalid(message!("verify-source-signature", source, error))
            })?;
            let folder = tempfile::tempdir()?;
            let file = folder
                .path()
                .join(chart.file_name().replace(['/', '\\', ':'], "-"));
            fs_err::write(&file, tgz)?;
            fs_err::write(file.with_extension("tgz.prov"), provenance)?;
            let mut helm = self.tool("kubernetes-helm", "helm").await?;
            helm.arg("verify")
                .arg(file)
                .arg("--keyring")
                .arg(inside(&recipe.dir, &rule.keyring)?);
            tools::run(message!("verify-source", source), helm, b"").await?;
        }
        Ok(())
    }

    pub(super) async fn verify_images(
        &self,
        recipe: &Recipe,
        images: &[String],
    ) -> Result<(), Cause> {
        let images = Vec::from_iter(
            images
                .iter()
                .filter_map(|text| text.parse::<ImageRef>().ok()),
        );
        for rule in &recipe.spec.verify.images {
            let globs = rule
                .repositories
                .iter()
                .map(|pattern| globset::Glob::new(pattern).map(|glob| glob.compile_matcher()));
            let globs = globs
                .collect::<Result<Vec<_>, _>>()
                .map_err(Message::quote)?;
            let covered = Vec::from_iter(images.iter().filter(|image| {
                globs.is_empty() || globs.iter().any(|glob| glob.is_match(image.name()))
            }));
            if covered.is_empty() {
                bail!(
                    "verify-no-images",
                    repositories = format!("{:?}", rule.repositories)
                );
            }
            for image in covered {
                if self.fetcher.options().offline || image.digest.is_none() {
                    return Err(Cause::Source(
                        "verify.images".into(),
                        crate::fetch::FetchError::Offline(message!(
                            "verify-image-signature",
                            image
                        )),
                    ));
                }
                let mut cosign = self.tool("cosign", "cosign").await?;
                cosign.current_dir(&recipe.dir).arg("verify");
                // A key may stand in the recipe itself, instead of a file's name.
                let inline = rule.key.contains("-----BEGIN");
                cosign.envs(inline.then_some(("KUBEPKG_VERIFY_KEY", &rule.key)));
                let flags = [
                    (
                        "key",
                        if inline {
                            "env://KUBEPKG_VERIFY_KEY"
                        } else {
                            &rule.key
                        },
                    ),
                    ("certificate-identity", &rule.identity),
                    ("certificate-oidc-issuer", &rule.issuer),
                    ("signature-digest-algorithm", &rule.signature_digest),
                    (
                        "insecure-ignore-tlog",
                        if rule.ignore_transparency_log {
                            "true"
                        } else {
                            ""
                        },
                    ),
                    (
                        "allow-http-registry",
                        if self.fetcher.is_plain(&image.registry) {
                            "true"
                        } else {
                            ""
                        },
                    ),
                ];
                cosign.args(
                    flags
                        .iter()
                        .filter(|(_, value)| !value.is_empty())
                        .map(|(flag, value)| format!("--{flag}={value}")),
                );
                cosign.arg("--").arg(image.to_string());
                tools::run(message!("verify-image", image), cosign, b"").await?;
            }
        }
        Ok(())
    }
}
