//! Why an operation failed.

use cluster::ApiError;

use crate::Row;

/// Why an operation failed. Each message ends with the next step where there is one.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A request to the API server failed.
    #[error("{0}{hint}", hint = api_hint(.0))]
    Api(#[from] ApiError),
    /// The cluster serves no Packages.
    #[error("this cluster has no package manager; install it with `kubepkg bootstrap`")]
    NoPackageManager,
    /// There is no Repository.
    #[error(
        "this cluster has no repositories; add one with `kubepkg repo add NAME URL --public-key FILE`"
    )]
    NoRepositories,
    /// There is no such Package.
    #[error(
        "the package {name} is not installed; {}",
        guess(nearest, "kubepkg list")
    )]
    NotInstalled {
        /// As it was typed.
        name: String,
        /// An installed package with a similar name.
        nearest: Option<String>,
    },
    /// There is no such Repository.
    #[error(
        "there is no repository {name}; {}",
        guess(nearest, "kubepkg repo list")
    )]
    NoSuchRepository {
        /// As it was typed.
        name: String,
        /// A repository with a similar name.
        nearest: Option<String>,
    },
    /// An index cannot be had or believed.
    #[error("repository {name}: {cause}")]
    Repository {
        /// The Repository's name.
        name: String,
        /// What is wrong with it.
        cause: String,
    },
    /// Several repositories have an equal claim to a name.
    #[error(
        "the repositories {} each offer a package {package}; choose one with `kubepkg install {package} --repository NAME`",
        repositories.join(" and ")
    )]
    Ambiguous {
        /// The name.
        package: String,
        /// Those that list it.
        repositories: Vec<String>,
    },
    /// No set of versions meets all constraints.
    #[error(transparent)]
    Unsatisfiable(#[from] pricelist::resolve::Unsatisfiable),
    /// A package cannot be removed.
    #[error(
        "{package} is required by {}; remove those too, or pass --exclude to let them do without it",
        by.join(", ")
    )]
    Required {
        /// The package that was to be removed.
        package: String,
        /// Its dependents, each with its constraint.
        by: Vec<String>,
    },
    /// A package failed while it was waited for.
    #[error("{} is not ready ({}): {}", .0.name, .0.reason, .0.message)]
    Failed(Box<Row>),
    /// The time ran out; the controller goes on.
    #[error("timed out; the controller goes on, see `kubepkg list`{}", waiting(.0))]
    TimedOut(Vec<Row>),
    /// The request cannot be met as it stands.
    #[error("{0}")]
    Invalid(String),
}

fn guess(nearest: &Option<String>, command: &str) -> String {
    nearest.as_ref().map_or(format!("see `{command}`"), |name| {
        format!("did you mean {name}?")
    })
}

fn waiting(rows: &[Row]) -> String {
    rows.iter()
        .map(|row| format!("\n  {}: {}", row.name, row.message))
        .collect()
}

fn api_hint(error: &ApiError) -> &'static str {
    match error {
        ApiError::Unreachable(_) => {
            "; check that it runs, and that the kubeconfig and its context name the right one"
        }
        error if error.is(401) => {
            "; the kubeconfig's credentials are not accepted, so get new ones"
        }
        error if error.is(409) => "; it was changed meanwhile, so run the command again",
        _ => "",
    }
}

impl From<crate::engine::Fault> for Error {
    fn from(fault: crate::engine::Fault) -> Self {
        match fault {
            crate::engine::Fault::Api(error) => error.into(),
            other => Self::Invalid(other.to_string()),
        }
    }
}
