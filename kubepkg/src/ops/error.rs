//! Why an operation failed.

use cluster::ApiError;
use wording::{Message, Worded, message};

use super::row::Row;
use crate::failure::ReconcileError;
use crate::phrases::{all_of, suggest};

/// Why an operation failed. Each message ends with the next step where there is one.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A request to the API server failed.
    Api(#[from] ApiError),
    /// The cluster serves no Packages.
    NoPackageManager,
    /// There is no Repository.
    NoRepositories,
    /// There is no such Package.
    NotInstalled {
        /// As it was typed.
        name: String,
        /// An installed package with a similar name.
        nearest: Option<String>,
    },
    /// There is no such Repository.
    NoSuchRepository {
        /// As it was typed.
        name: String,
        /// A repository with a similar name.
        nearest: Option<String>,
    },
    /// An index cannot be had or believed.
    Repository {
        /// The Repository's name.
        name: String,
        /// What is wrong with it.
        cause: Message,
    },
    /// Several repositories have an equal claim to a name.
    Ambiguous {
        /// The name.
        package: String,
        /// Those that list it.
        repositories: Vec<String>,
    },
    /// No set of versions meets all constraints.
    Unsatisfiable(#[from] pricelist::resolve::Unsatisfiable),
    /// A package cannot be removed.
    Required {
        /// The package that was to be removed.
        package: String,
        /// Its dependents, each with its constraint.
        by: Vec<String>,
    },
    /// A package failed while it was waited for.
    Failed(Box<Row>),
    /// The time ran out; the controller goes on.
    TimedOut(Vec<Row>),
    /// The request cannot be met as it stands.
    Invalid(#[from] Message),
}

impl Worded for Error {
    fn message(&self) -> Message {
        match self {
            Self::Api(cause @ ApiError::Unreachable(_)) => message!("error-unreachable", cause),
            Self::Api(cause) if cause.is(401) => message!("error-unauthorized", cause),
            Self::Api(cause) if cause.is(409) => message!("error-conflict", cause),
            Self::Api(cause) => cause.message(),
            Self::NoPackageManager => message!("error-no-package-manager"),
            Self::NoRepositories => message!("error-no-repositories"),
            Self::NotInstalled { name, nearest } => {
                let hint = suggest(nearest.as_ref(), message!("see-list"));
                message!("error-not-installed", name, hint)
            }
            Self::NoSuchRepository { name, nearest } => {
                let hint = suggest(nearest.as_ref(), message!("see-repositories"));
                message!("error-no-such-repository", name, hint)
            }
            Self::Repository { name, cause } => message!("error-repository", name, cause),
            Self::Ambiguous {
                package,
                repositories,
            } => {
                message!(
                    "error-ambiguous",
                    package,
                    repositories = all_of(repositories)
                )
            }
            Self::Unsatisfiable(cause) => cause.message(),
            Self::Required { package, by } => message!("error-required", package, by = *by),
            Self::Failed(row) => {
                message!(
                    "error-failed",
                    name = row.name,
                    state = row.state(),
                    message = row.message
                )
            }
            Self::TimedOut(rows) => {
                let rows = rows.iter().map(|row| {
                    message!(
                        "timed-out-row",
                        name = row.name,
                        state = row.state(),
                        message = row.message
                    )
                });
                message!("error-timed-out", rows = Message::join(rows, ""))
            }
            Self::Invalid(message) => message.clone(),
        }
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.message().fmt(f)
    }
}

impl From<Error> for Message {
    fn from(error: Error) -> Self {
        error.message()
    }
}

impl From<ReconcileError> for Error {
    fn from(error: ReconcileError) -> Self {
        match error {
            ReconcileError::Api(error) => error.into(),
            other => Self::Invalid(other.into()),
        }
    }
}
