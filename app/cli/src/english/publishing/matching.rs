//! `match`.

use clap::Args;
use pricelist::{Constraint, Version};

use crate::failure::Exit;
use crate::output;

#[derive(Args)]
pub struct Match {
    /// Such as ~1.2, ^1, ">=1.2 <2" or "1.x || 2.x"
    #[arg(allow_hyphen_values = true)]
    constraint: String,
    /// The versions to try
    #[arg(required = true, value_name = "VERSION")]
    versions: Vec<String>,
}

impl Match {
    pub fn run(self) -> anyhow::Result<()> {
        let invalid = |error: &dyn std::error::Error| {
            output::note(format!("error: {error}"));
            Exit(2)
        };
        let constraint: Constraint = self.constraint.parse().map_err(|error| invalid(&error))?;
        let versions = self
            .versions
            .iter()
            .map(|text| Version::lenient(text))
            .collect::<Result<Vec<_>, _>>()
            .map_err(|error| invalid(&error))?;
        if constraint.names_metadata() {
            output::note("note: the part after `+` is ignored when versions are matched");
        }
        let fitting = Vec::from_iter(
            versions
                .iter()
                .filter(|version| constraint.matches(version)),
        );
        if !fitting.is_empty() {
            return Ok(fitting.into_iter().try_for_each(output::line)?);
        }
        if let Some(version) = versions
            .iter()
            .filter(|version| constraint.refuses_as_prerelease(version))
            .max()
        {
            output::note(format!(
                "{version} is a prerelease, which {constraint} does not take; to take it, write {}",
                Constraint::following(version)
            ));
        }
        Err(Exit(1).into())
    }
}
