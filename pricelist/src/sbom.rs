//! A bill of materials in CycloneDX 1.6.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::image::ImageRef;
use crate::seed::Chosen;

fn hashes(digest: &str) -> Value {
    json!(Vec::from_iter(
        digest
            .strip_prefix("sha256:")
            .map(|hex| json!({"alg": "SHA-256", "content": hex}))
    ))
}

/// The component that stands for an image.
pub fn container(text: &str) -> Value {
    let Ok(
        image @ ImageRef {
            digest: Some(digest),
            ..
        },
    ) = &text.parse()
    else {
        return json!({"type": "container", "name": text});
    };
    let last = image.repository.rsplit('/').next().unwrap_or_default();
    let tag = image
        .tag
        .as_ref()
        .map(|tag| format!("&tag={tag}"))
        .unwrap_or_default();
    json!({
        "type": "container",
        "name": image.name(),
        "version": image.tag.clone().unwrap_or(digest.to_string()),
        "hashes": hashes(&digest.to_string()),
        "purl": format!("pkg:oci/{last}@sha256%3A{}?repository_url={}{tag}", digest.hex(), image.name()),
    })
}

/// The packages with their charts and images, and what depends on what. It does not look inside
/// images, and has no date or serial number, so equal packages give equal bytes.
pub fn cyclonedx(packages: &[Chosen]) -> Value {
    let id = |package: &Chosen| {
        format!(
            "package:{}@{}-{}",
            package.name, package.spec.version, package.spec.build
        )
    };
    let (mut components, mut dependencies) = (BTreeMap::new(), Vec::new());
    for package in packages {
        let Chosen { name, spec, .. } = package;
        let charts = spec.charts().map(|chart| {
            let places = [json!({"type": "distribution", "url": chart.repository})];
            let component = json!({"type": "file", "name": chart.name, "version": chart.version, "hashes": hashes(&chart.digest), "externalReferences": places});
            (format!("chart:{}/{}@{}", chart.repository, chart.name, chart.version), component)
        });
        let parts = BTreeMap::from_iter(
            charts.chain(
                spec.images
                    .iter()
                    .map(|image| (format!("image:{image}"), container(image))),
            ),
        );
        let needs = Vec::from_iter(
            spec.variants
                .iter()
                .flat_map(|variant| variant.requirements()),
        );
        let needed = |other: &&Chosen| {
            needs.iter().any(|need| {
                need.target() == other.name || other.spec.provides.contains(&need.capability)
            })
        };
        let all = BTreeSet::from_iter(
            packages
                .iter()
                .filter(needed)
                .map(id)
                .chain(parts.keys().cloned()),
        );
        dependencies.push(json!({"ref": id(package), "dependsOn": all}));
        let build = [json!({"name": "kubepkg:build", "value": spec.build.to_string()})];
        let own = json!({"type": "application", "name": name, "version": spec.version, "hashes": hashes(&spec.digest().to_string()), "properties": build});
        components.extend(parts.into_iter().chain([(id(package), own)]));
    }
    for (id, component) in &mut components {
        component["bom-ref"] = id.as_str().into();
    }
    json!({
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "components": Vec::from_iter(components.into_values()),
        "dependencies": dependencies,
    })
}
