//! Values from the command line.

use pricelist::spec::Variant;
use serde_json::{Map, Value, json};
use wording::message;

use super::Error;
use crate::api::PackageSpec;
use crate::render::assignments::assign;
use crate::render::values::merge;

/// Values for the one package that is asked for.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    /// The component that they are for; needed if the package has several.
    pub component: Option<String>,
    /// Whether the component's earlier values are dropped first.
    pub reset: bool,
    /// The contents of values files, lowest first.
    pub files: Vec<Map<String, Value>>,
    /// Assignments in the form of Helm's `--set`, each with whether its values are always strings.
    pub assignments: Vec<(String, bool)>,
}

impl Settings {
    /// The values by themselves, laid over nothing.
    pub fn values(&self) -> Result<Map<String, Value>, Error> {
        let mut values = json!({});
        self.lay_over(&mut values)?;
        Ok(values.as_object().cloned().unwrap_or_default())
    }

    fn lay_over(&self, values: &mut Value) -> Result<(), Error> {
        for file in &self.files {
            merge(values, &Value::Object(file.clone()));
        }
        for (text, strings) in &self.assignments {
            assign(values, text, *strings)?;
        }
        Ok(())
    }

    /// Whether they change nothing.
    pub fn is_empty(&self) -> bool {
        !self.reset && self.files.is_empty() && self.assignments.is_empty()
    }

    pub(super) fn apply(&self, variant: &Variant, spec: &mut PackageSpec) -> Result<(), Error> {
        let installed = variant.components.iter().filter(|component| {
            component
                .install
                .as_ref()
                .is_some_and(|install| install.phase.is_empty())
        });
        let names = Vec::from_iter(installed.map(|component| component.name.as_str()));
        let name = match (&self.component, &names[..]) {
            (Some(name), _) => name,
            (None, [only]) => *only,
            (None, []) => {
                return Err(Error::Invalid(message!("takes-no-values")));
            }
            (None, _) => {
                return Err(Error::Invalid(message!(
                    "which-component",
                    names = names.join(", ")
                )));
            }
        };
        let component = spec.components.entry(name.to_owned()).or_default();
        if self.reset {
            component.values_from.clear();
        }
        let mut values = Value::Object(
            component
                .values
                .take()
                .filter(|_| !self.reset)
                .unwrap_or_default(),
        );
        self.lay_over(&mut values)?;
        crate::render::values::exact_integers(&values)?;
        component.values = values
            .as_object()
            .filter(|values| !values.is_empty())
            .cloned();
        spec.components
            .retain(|_, component| *component != Default::default());
        Ok(())
    }
}
