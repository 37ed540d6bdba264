//! One package with all its objects, as they are now.

use cluster::health::Health;
use serde::Serialize;
use wording::{Message, message};

use super::rendering::Past;
use super::{Error, Manager, Row};
use crate::engine::{Engine, examine, together};
use crate::render::values_from::Mask;

/// A package's state, and what it rests on.
#[derive(Debug, Clone, Serialize)]
pub struct PackageHealth {
    /// As a listing has it.
    #[serde(flatten)]
    pub row: Row,
    /// The packages that it waits for, each with whether that is ready.
    pub requires: Vec<(String, bool)>,
    /// Those of its newest revision.
    pub components: Vec<ComponentHealth>,
}

/// One component.
#[derive(Debug, Clone, Serialize)]
pub struct ComponentHealth {
    /// Its name.
    pub name: String,
    /// Its release's namespace and name.
    pub release: String,
    /// In the order of their application.
    pub objects: Vec<ObjectHealth>,
}

/// One object.
#[derive(Debug, Clone, Serialize)]
pub struct ObjectHealth {
    /// Its kind, namespace and name.
    pub object: String,
    /// How it is.
    pub state: ObjectState,
    /// Why it is not ready.
    #[serde(serialize_with = "crate::phrases::english_or_empty")]
    pub cause: Option<Message>,
}

/// How an object is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub enum ObjectState {
    /// It is ready, or a Job that has run.
    Ready,
    /// It may yet become so.
    Waiting,
    /// It does not exist, or will not become ready by itself.
    Failed,
}

impl Manager {
    /// Reads every object of the package, so it is right even where no controller runs.
    pub async fn status(&self, name: &str) -> Result<PackageHealth, Error> {
        let (package, past) = (self.package(name).await?, Past::of(self, name).await?);
        let engine = Engine::new(&self.store, Default::default());
        let hidden = (past.newest.as_ref()).map_or(&[][..], |record| &record.hidden_values);
        let mask = Mask::of(&engine.cluster, &package)
            .await
            .with(&package, hidden);
        let applied = past.last().is_some_and(|(_, applied)| applied);
        let mut components = Vec::new();
        for part in past.newest.iter().flat_map(|record| &record.parts) {
            let looks = (part.objects.iter()).map(|one| examine(&engine, one, &part.health_checks));
            let mut objects = Vec::new();
            for (manifest, health) in part.objects.iter().zip(together(looks).all().await) {
                let (state, cause) = match health? {
                    Some(Health::Ready) => (ObjectState::Ready, None),
                    None if applied && manifest.runs_once() => (ObjectState::Ready, None),
                    Some(Health::Waiting(cause)) => (ObjectState::Waiting, Some(cause)),
                    Some(Health::Failed(cause)) => (ObjectState::Failed, Some(cause)),
                    None => (ObjectState::Failed, Some(message!("object-missing"))),
                };
                objects.push(ObjectHealth {
                    object: manifest.key.to_string(),
                    state,
                    cause: cause.map(|cause| mask.message(cause)),
                });
            }
            components.push(ComponentHealth {
                name: part.name.clone(),
                release: part.release.to_string(),
                objects,
            });
        }
        let requires = package.status.dependencies.iter();
        Ok(PackageHealth {
            row: Row::of(&package),
            requires: requires
                .map(|(name, one)| (name.clone(), one.ready))
                .collect(),
            components,
        })
    }
}
