//! A rendered chart's documents as the objects, hooks and Helm record of a component.

use std::collections::HashMap;

use cluster::Discovery;
use serde_json::{Value, json};
use wording::{Message, message};

use super::chart::Chart;
use crate::helm_record;
use crate::manifests::{Document, HookMarks, ManifestBuilder};
use crate::record::{Origin, Part, Record};

pub fn assemble(
    mut part: Part,
    package: &str,
    discovery: &Discovery,
    chart: &Chart,
    values: Value,
    documents: Vec<Document>,
    definition: Origin,
) -> Result<Part, Message> {
    let builder = ManifestBuilder {
        package,
        release: &part.release,
        discovery,
    };
    let (mut manifest, mut helm_hooks) = (String::new(), Vec::<Value>::new());
    for document in documents {
        let (is_definition, is_hook) = (document.is_definition(), document.is_hook());
        let Document {
            source,
            text,
            objects,
        } = document;
        let in_source = |cause: Message| Message::verbatim(&source).because(cause);
        if !is_definition && !is_hook {
            manifest += &format!(
                "---\n# Source: {source}\n{text}{}",
                if text.ends_with('\n') { "" } else { "\n" }
            );
        }
        for object in objects {
            if !is_hook {
                let origin = if is_definition && object["kind"] == "CustomResourceDefinition" {
                    definition
                } else {
                    Origin::Template
                };
                part.objects
                    .push(builder.manifest(object, origin).map_err(in_source)?);
                continue;
            }
            let marks = HookMarks::of(&object);
            if !marks.are_known() {
                continue;
            }
            let mut described = json!(marks);
            described["name"] = json!(cluster::object::text(&object["metadata"]["name"]));
            (described["kind"], described["path"]) = (object["kind"].clone(), json!(source));
            described["manifest"] = json!(text.strip_suffix('\n').unwrap_or(&text));
            let neighbours = helm_hooks.iter().filter(|other| other["path"] == source);
            let place = format!("{source} {}", neighbours.count());
            helm_hooks.push(described);
            // Tests are for `helm test` to run.
            if marks.events.iter().any(|event| event != "test") {
                part.hooks
                    .push(builder.hook(object, &place).map_err(in_source)?);
            }
        }
    }
    part.objects
        .sort_by_key(|manifest| manifest.origin == Origin::Template);
    part.hooks.sort_by_cached_key(|hook| {
        (
            hook.weight,
            hook.manifest.key.name.clone(),
            hook.manifest.key.stage(),
        )
    });
    // A larger chart is not worth compressing to find that it does not fit.
    if chart.files.values().map(Vec::len).sum::<usize>() < 16 << 20 {
        let mut release = json!({"name": part.release.name, "namespace": part.release.namespace, "apply_method": "ssa"});
        (release["chart"], release["config"]) = (chart.for_helm_record(), values);
        (release["manifest"], release["hooks"]) = (manifest.into(), helm_hooks.into());
        part.helm_payload = helm_record::payload(&release, &part.notes);
    }
    Ok(part)
}

/// An object may be rendered twice if it is the same both times. Of a namespace the first counts.
pub fn without_repeats(record: &mut Record) -> Result<(), Message> {
    let mut seen = HashMap::new();
    let mut differing = None;
    for part in &mut record.parts {
        part.objects.retain(
            |manifest| match seen.insert(manifest.key.clone(), manifest.digest) {
                None => true,
                Some(digest) => {
                    if digest != manifest.digest && !manifest.key.is_namespace() {
                        differing = Some(message!("rendered-twice", key = manifest.key));
                    }
                    false
                }
            },
        );
    }
    differing.map_or(Ok(()), Err)
}
