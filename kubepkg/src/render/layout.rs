//! Which components a Package has, where they go and in what order.

use pricelist::spec::{Component, Install, Variant};
use serde_json::{Value, json};
use wording::{Message, message};

use super::Passed;
use super::values::merge;
use crate::api::Package;
use crate::phrases::suggest;
use crate::record::Release;

/// An enabled component.
#[derive(Debug)]
pub struct Placed<'a> {
    pub component: &'a Component,
    pub install: &'a Install,
    pub release: Release,
    /// Those passed by other packages, under the Package's own.
    pub values: Value,
}

impl Placed<'_> {
    pub fn is_pre_upgrade(&self) -> bool {
        self.install.phase == "PreUpgrade"
    }
}

/// The enabled components, depth first by `dependsOn` and else as listed.
pub fn layout<'a>(
    variant: &'a Variant,
    package: &Package,
    passed: &Passed,
) -> Result<Vec<Placed<'a>>, Message> {
    let spec = &package.spec;
    let names = || variant.components.iter().map(|component| &component.name);
    if let Some(unknown) = spec
        .components
        .keys()
        .find(|name| !names().any(|known| known == *name))
    {
        let known = message!("it-has", names = Vec::from_iter(names()));
        let hint = suggest(userfiles::nearest(unknown, names()), known);
        return Err(message!("no-component", unknown, hint));
    }
    let mut enabled = Vec::new();
    for component in &variant.components {
        let settings = spec
            .components
            .get(&component.name)
            .cloned()
            .unwrap_or_default();
        let Some(install) = component
            .install
            .as_ref()
            .filter(|_| settings.enabled != Some(false))
        else {
            continue;
        };
        let first = |texts: &[&String]| {
            texts
                .iter()
                .find(|text| !text.is_empty())
                .map(|text| (*text).clone())
        };
        let release = Release {
            name: first(&[
                &settings.release_name,
                &instance_release(package, &component.name, install),
                &install.release_name,
                &component.name,
            ])
            .unwrap_or_default(),
            namespace: first(&[
                &settings.namespace,
                &spec.target_namespace,
                &install.namespace,
            ])
            .ok_or_else(|| message!("no-namespace", name = component.name))?,
        };
        if release.name.len() > 53 || !pricelist::spec::is_package_name(&release.name) {
            return Err(message!(
                "wrong-release-name",
                name = format!("{:?}", release.name)
            ));
        }
        if let Some(twin) = enabled
            .iter()
            .flatten()
            .find(|other: &&Placed| other.release == release)
        {
            return Err(message!(
                "same-release",
                one = twin.component.name,
                other = component.name,
                release
            ));
        }
        let mut values = passed.get(&component.name).cloned().unwrap_or(json!({}));
        merge(
            &mut values,
            &Value::Object(settings.values.unwrap_or_default()),
        );
        enabled.push(Some(Placed {
            component,
            install,
            release,
            values,
        }));
    }
    let mut ordered = Vec::new();
    for at in 0..enabled.len() {
        visit(at, &mut enabled, &mut Vec::new(), &mut ordered)?;
    }
    Ok(ordered)
}

/// A further instance names its releases after itself. The rule looks at one component alone, so
/// that a version with more of them renames none.
fn instance_release(package: &Package, component: &str, install: &Install) -> String {
    let published = &package.spec.package;
    match [component, &install.release_name].contains(&published.as_str()) {
        _ if published.is_empty() => String::new(),
        true => package.name().to_owned(),
        false => format!("{}-{component}", package.name()),
    }
}

fn visit<'a>(
    at: usize,
    left: &mut [Option<Placed<'a>>],
    path: &mut Vec<&'a str>,
    ordered: &mut Vec<Placed<'a>>,
) -> Result<(), Message> {
    let Some(placed) = left[at].take() else {
        return Ok(());
    };
    let name = &placed.component.name;
    path.push(name);
    for needed in &placed.install.depends_on {
        if path.contains(&needed.as_str()) {
            return Err(message!(
                "component-circle",
                path = path.join(" → "),
                needed
            ));
        }
        if let Some(next) = left.iter().position(|other| {
            other
                .as_ref()
                .is_some_and(|other| other.component.name == *needed)
        }) {
            visit(next, left, path, ordered)?;
        }
        match ordered.iter().find(|other| other.component.name == *needed) {
            None => {
                return Err(message!("component-lacks", name, needed));
            }
            Some(other) if other.is_pre_upgrade() && !placed.is_pre_upgrade() => {
                return Err(message!("component-needs-pre-upgrade", name, needed));
            }
            Some(_) => {}
        }
    }
    path.pop();
    ordered.push(placed);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn order(components: &[(&str, &[&str])], spec: Value) -> Result<String, Message> {
        let component = |(name, needs): &(&str, &[&str])| json!({"name": name, "path": "p", "install": {"namespace": "n", "dependsOn": needs}});
        let variant = json!({"name": "default", "components": Vec::from_iter(components.iter().map(component))});
        let variant = serde_json::from_value(variant).unwrap();
        let placed = layout(
            &variant,
            &Package::new("own", serde_json::from_value(spec).unwrap()),
            &Passed::new(),
        )?;
        Ok(placed.iter().map(|placed| &*placed.release.name).collect())
    }

    #[test]
    fn components_follow_their_dependencies_and_else_the_list() {
        let chain: &[(&str, &[&str])] = &[("a", &["c"]), ("b", &[]), ("c", &[])];
        assert_eq!(order(chain, json!({})).unwrap(), "cab");
        assert_eq!(
            order(
                chain,
                json!({"components": {"b": {"enabled": false}, "a": {"releaseName": "x"}}})
            )
            .unwrap(),
            "cx"
        );
        assert_eq!(
            order(chain, json!({"package": "a"})).unwrap(),
            "own-cownown-b"
        );
        for (components, spec, cause) in [
            (
                chain,
                json!({"components": {"c": {"enabled": false}}}),
                "missing or disabled",
            ),
            (
                chain,
                json!({"components": {"d": {}}}),
                "no component d; it has: a, b, c",
            ),
            (
                chain,
                json!({"components": {"a": {"releaseName": "b"}}}),
                "both the release n/b",
            ),
            (&[("a", &["b"]), ("b", &["a"])], json!({}), "a → b → a"),
        ] {
            let error = order(components, spec).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
