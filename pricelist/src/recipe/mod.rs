//! Recipes: how a package is made from charts, manifests and files.
//!
//! A [`Builder`] turns a [`Recipe`] into a [`Draft`], which [`Draft::seal`] gives a build number
//! and an address. Equal inputs give equal bytes.

mod build;
mod chart;
mod documents;
mod folder;
mod format;
mod inspect;
mod scaffold;
mod sources;
mod tools;
mod verify;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use build::{Builder, Built, BuiltChart, Compiler, Draft, NO_ADDRESS, Naming};
pub(crate) use chart::described;
pub(crate) use folder::read_tree;
pub use inspect::{Inspection, container_images};
pub use scaffold::Scaffold;

use crate::Version;
use crate::fetch::FetchError;
use crate::image::{AssembleError, Definition};
use crate::spec::{is_default, is_package_name};

const RECIPE_FILE: &str = "recipe.yaml";
const IMAGES_FILE: &str = "images.yaml";
pub(crate) const DESCRIPTION: &str = "kubepkg.dev/description";
pub(crate) const HOME: &str = "kubepkg.dev/home";

/// Why a recipe could not be read or built.
#[derive(Debug, thiserror::Error)]
#[error("{package}: {cause}")]
pub struct BuildError {
    /// The package's name; the recipe's path if it could not be read.
    pub package: String,
    /// What went wrong.
    pub cause: Box<Cause>,
}

/// The cause of a [`BuildError`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// The recipe, or something that it names, is wrong.
    #[error("{0}")]
    Invalid(String),
    /// A source could not be fetched.
    #[error("source {0}: {1}")]
    Source(String, FetchError),
    /// An image could not be assembled.
    #[error("image {0}: {1}")]
    Image(String, AssembleError),
    /// A file could not be read or written.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl From<crate::chart::ChartError> for Cause {
    fn from(error: crate::chart::ChartError) -> Self {
        Self::invalid(error)
    }
}

impl Cause {
    fn invalid(problem: impl ToString) -> Self {
        Self::Invalid(problem.to_string())
    }
}

impl BuildError {
    fn new(package: impl ToString, cause: impl Into<Cause>) -> Self {
        Self {
            package: package.to_string(),
            cause: Box::new(cause.into()),
        }
    }

    /// Whether the recipe is sound, but something that it needs cannot be downloaded now.
    pub fn is_unavailable(&self) -> bool {
        use components::Error::{Download, Mmdebstrap};
        match &*self.cause {
            Cause::Source(_, error) => error.is_unavailable(),
            cause => matches!(
                cause,
                Cause::Image(
                    _,
                    AssembleError::Component(Download { .. } | Mmdebstrap { .. })
                )
            ),
        }
    }
}

/// The `metadata` of a recipe, which its PackageSource gets too.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Metadata {
    /// The package's name.
    pub name: String,
    /// Labels.
    #[serde(default, skip_serializing_if = "is_default")]
    pub labels: BTreeMap<String, String>,
    /// Annotations, such as `kubepkg.dev/description` and `kubepkg.dev/home`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub annotations: BTreeMap<String, String>,
}

/// A `recipe.yaml` that has been read and found sound, with the `images.yaml` beside it.
#[derive(Debug, Clone)]
pub struct Recipe {
    dir: PathBuf,
    metadata: Metadata,
    spec: format::Spec,
    images: BTreeMap<String, Definition>,
}

impl Recipe {
    /// Reads the recipe in a folder, or this very file.
    pub fn load(path: &Path) -> Result<Self, BuildError> {
        let file = if path.is_file() {
            path.to_owned()
        } else {
            path.join(RECIPE_FILE)
        };
        let dir = file
            .parent()
            .filter(|dir| *dir != Path::new(""))
            .unwrap_or(Path::new("."))
            .to_owned();
        if !file.exists() {
            return Err(BuildError::new(
                path.display(),
                Cause::invalid("there is no recipe.yaml; start one with `kubepkg init`"),
            ));
        }
        let text = userfiles::read_text(&file)
            .map_err(|error| BuildError::new(path.display(), Cause::invalid(error)))?;
        Self::parse(&text, dir, &file)
    }

    fn parse(text: &str, dir: PathBuf, shown: &Path) -> Result<Self, BuildError> {
        let invalid = |problem: &dyn std::fmt::Display| {
            BuildError::new(shown.display(), Cause::invalid(problem))
        };
        let format::RecipeFile {
            kind,
            metadata,
            spec,
            ..
        } = userfiles::yaml::from_str_strict(text).map_err(|error| invalid(&error))?;
        let mut problems = spec.problems();
        problems.extend((kind != "Recipe").then(|| format!("its kind is {kind:?}, not Recipe")));
        if !is_package_name(&metadata.name) {
            problems.push(format!("{:?} cannot name a package; use up to 63 lower-case Latin letters, digits and dashes", metadata.name));
        }
        match &problems[..] {
            [] => {}
            [only] => return Err(invalid(only)),
            many => {
                return Err(invalid(&format!(
                    "{} problems:\n  - {}",
                    many.len(),
                    many.join("\n  - ")
                )));
            }
        }
        let images = Some(dir.join(IMAGES_FILE))
            .filter(|file| file.exists())
            .map(|file| Definition::read_all(&file));
        let images = images
            .transpose()
            .map_err(|error| BuildError::new(&metadata.name, Cause::invalid(error)))?;
        Ok(Self {
            dir,
            metadata,
            spec,
            images: images.unwrap_or_default(),
        })
    }

    /// Reads every recipe under a folder, in the order of their names and versions. It does not
    /// look into hidden folders, nor into a recipe's own.
    pub fn find(root: &Path) -> Result<Vec<Self>, BuildError> {
        if !root.is_dir() || root.join(RECIPE_FILE).exists() {
            return Ok(vec![Self::load(root)?]);
        }
        let outside_recipes = |found: &crate::walk::Found| {
            !found.is_hidden() && !found.path.with_file_name(RECIPE_FILE).exists()
        };
        let found = crate::walk::walk(root, outside_recipes)
            .map_err(|error| BuildError::new(root.display(), error))?;
        let folders = found
            .iter()
            .filter(|found| found.path.join(RECIPE_FILE).exists());
        let mut recipes = folders
            .map(|found| Self::load(&found.path))
            .collect::<Result<Vec<_>, _>>()?;
        let key = |recipe: &Self| {
            (
                recipe.metadata.name.clone(),
                recipe.spec.version.clone(),
                recipe.spec.build,
            )
        };
        recipes.sort_by_cached_key(key);
        if let Some([a, b]) = recipes
            .windows(2)
            .find(|pair| key(&pair[0]) == key(&pair[1]))
        {
            let problem = format!(
                "{} and {} both make version {}",
                a.dir.display(),
                b.dir.display(),
                a.version()
            );
            return Err(BuildError::new(a.name(), Cause::Invalid(problem)));
        }
        if recipes.is_empty() {
            return Err(BuildError::new(
                root.display(),
                Cause::invalid("there is no recipe.yaml under it; start one with `kubepkg init`"),
            ));
        }
        Ok(recipes)
    }

    /// The package's name.
    pub fn name(&self) -> &str {
        &self.metadata.name
    }

    /// The version that it makes.
    pub fn version(&self) -> &Version {
        &self.spec.version
    }

    /// The build that it asks for.
    pub fn build(&self) -> u32 {
        self.spec.build
    }
}
