//! Recipes: how a package is made from charts, manifests and files.
//!
//! A [`Builder`] turns a [`Recipe`] into a [`Draft`], which [`Draft::seal`] gives a build number
//! and an address. Equal inputs give equal bytes.

mod build;
mod builder;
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
use wording::{Message, Worded, message};

pub use build::{Built, BuiltChart, Draft, NO_ADDRESS, Naming};
pub use builder::{Builder, Compiler};
pub(crate) use chart::described;
pub(crate) use folder::read_tree;
pub use inspect::{Inspection, container_images};
pub use scaffold::Scaffold;

use crate::Version;
use crate::fetch::FetchError;
use crate::image::{AssembleError, Definition};
use crate::phrases::{bullets, in_source, quoted};
use crate::spec::{is_default, is_package_name};

const RECIPE_FILE: &str = "recipe.yaml";
const IMAGES_FILE: &str = "images.yaml";
pub(crate) const DESCRIPTION: &str = "kubepkg.dev/description";
pub(crate) const HOME: &str = "kubepkg.dev/home";

/// Why a recipe could not be read or built.
#[derive(Debug, thiserror::Error, Worded)]
#[worded("build-failed")]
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
    #[error(transparent)]
    Invalid(#[from] Message),
    /// A source could not be fetched.
    Source(String, FetchError),
    /// An image could not be assembled.
    Image(String, AssembleError),
    /// A file could not be read or written.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Worded for Cause {
    fn message(&self) -> Message {
        match self {
            Self::Invalid(problem) => problem.clone(),
            Self::Source(name, cause) => in_source(name, cause),
            Self::Image(name, cause) => message!("the-image", name).because(cause),
            Self::Io(cause) => cause.message(),
        }
    }
}

shown_as_message!(Cause);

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
            return Err(BuildError::new(path.display(), message!("recipe-absent")));
        }
        let text = userfiles::read_text(&file)
            .map_err(|error| BuildError::new(path.display(), error.message()))?;
        Self::parse(&text, dir, &file)
    }

    fn parse(text: &str, dir: PathBuf, shown: &Path) -> Result<Self, BuildError> {
        let invalid = |problem: Message| BuildError::new(shown.display(), problem);
        let format::RecipeFile {
            kind,
            metadata,
            spec,
            ..
        } = userfiles::yaml::from_str_strict(text).map_err(|error| invalid(error.into()))?;
        let mut problems = spec.problems();
        problems.extend(
            (kind != "Recipe").then(|| message!("recipe-wrong-kind", kind = quoted(&kind))),
        );
        if !is_package_name(&metadata.name) {
            problems.push(message!("recipe-bad-name", name = quoted(&metadata.name)));
        }
        match &problems[..] {
            [] => {}
            [only] => return Err(invalid(only.clone())),
            many => {
                return Err(invalid(message!(
                    "recipe-problems",
                    count = many.len(),
                    all = bullets(many)
                )));
            }
        }
        let images = Some(dir.join(IMAGES_FILE))
            .filter(|file| file.exists())
            .map(|file| Definition::read_all(&file));
        let images = images
            .transpose()
            .map_err(|error| BuildError::new(&metadata.name, error))?;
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
            let problem = message!(
                "recipe-same-version",
                one = a.dir,
                other = b.dir,
                version = a.version()
            );
            return Err(BuildError::new(a.name(), problem));
        }
        if recipes.is_empty() {
            return Err(BuildError::new(
                root.display(),
                message!("recipe-none-under"),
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

    /// The files that the `dir` layers of its images take, each with its image's name.
    pub(crate) fn image_files(&self) -> Result<Vec<(&str, PathBuf)>, BuildError> {
        let mut all = Vec::new();
        for (name, definition) in &self.images {
            let files = (definition.local_files(&self.dir))
                .map_err(|error| BuildError::new(self.name(), Cause::Image(name.clone(), error)))?;
            all.extend(files.into_iter().map(|file| (name.as_str(), file)));
        }
        Ok(all)
    }

    /// The build that it asks for.
    pub fn build(&self) -> u32 {
        self.spec.build
    }
}
