//! Why an operation on packages or price lists failed.

use wording::{Message, Worded};

/// Each variant has the message of its cause.
#[derive(Debug, thiserror::Error, Worded)]
pub enum Error {
    /// The operation's own refusal.
    #[worded(transparent)]
    Refused(#[from] Message),
    #[worded(transparent)]
    Io(#[from] std::io::Error),
    #[worded(transparent)]
    Read(#[from] userfiles::ReadError),
    #[worded(transparent)]
    Fetch(#[from] pricelist::fetch::FetchError),
    #[worded(transparent)]
    KeyFile(#[from] pricelist::publish::KeyFileError),
    #[worded(transparent)]
    Publish(#[from] pricelist::publish::PublishError),
    #[worded(transparent)]
    Packages(#[from] kubepkg::Error),
    #[worded(transparent)]
    Decode(#[from] userfiles::DecodeError),
    #[worded(transparent)]
    Build(#[from] pricelist::recipe::BuildError),
    #[worded(transparent)]
    Bundle(#[from] pricelist::bundle::BundleError),
    #[worded(transparent)]
    Seed(#[from] pricelist::seed::SeedError),
    #[worded(transparent)]
    Assemble(#[from] pricelist::image::AssembleError),
    #[worded(transparent)]
    ImageRef(#[from] pricelist::image::ImageRefError),
    #[worded(transparent)]
    Version(#[from] pricelist::VersionError),
    #[worded(transparent)]
    Constraint(#[from] pricelist::ConstraintError),
    #[worded(transparent)]
    Trust(#[from] signing::TrustError),
    #[worded(transparent)]
    Root(#[from] signing::Refusal),
}
