//! `match`.

use clap::Args;
use operations::Reporter;
use pricelist::{Constraint, Version};
use wording::{Message, message};

use super::Context;
use crate::failure::Failure;
use crate::output;
use crate::translation::Translated;

#[derive(Args)]
pub struct Match {
    /// Such as ~1.2, ^1, ">=1.2 <2" or "1.x || 2.x"
    #[arg(allow_hyphen_values = true)]
    #[arg(ru("ОГРАНИЧЕНИЕ", "Например, ~1.2, ^1, \">=1.2 <2\" или \"1.x || 2.x\""))]
    constraint: String,
    /// The versions to try
    #[arg(
        required = true,
        value_name = "VERSION",
        ru("ВЕРСИЯ", "Версии, которые нужно сверить")
    )]
    versions: Vec<String>,
}

impl Match {
    fn parse(&self) -> Result<(Constraint, Vec<Version>), Message> {
        let versions = self.versions.iter().map(|text| Version::lenient(text));
        Ok((self.constraint.parse()?, Result::from_iter(versions)?))
    }

    pub fn run(self, context: &Context<'_>) -> Result<(), Failure> {
        let terminal = context.terminal;
        let (constraint, versions) = self.parse().map_err(|cause| {
            terminal.progress(message!("error", cause));
            Failure::Exit(2)
        })?;
        if constraint.names_metadata() {
            terminal.notice(message!("match-metadata"));
        }
        let fitting = Vec::from_iter(versions.iter().filter(|one| constraint.matches(one)));
        if !fitting.is_empty() {
            return Ok(fitting.into_iter().try_for_each(output::line)?);
        }
        let refused = (versions.iter()).filter(|one| constraint.refuses_as_prerelease(one));
        if let Some(version) = refused.max() {
            let wider = Constraint::following(version);
            terminal.progress(message!("match-prerelease", version, constraint, wider));
        }
        Err(Failure::Exit(1))
    }
}
