//! From what a person asks for to a plan.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use kubepkg::{
    Access, Indexes, InstallPlan, InstallRequest, Manager, Placement, SearchResult, Settings,
    Unpublished,
};
use pricelist::recipe::{Builder, NO_ADDRESS, Naming, Recipe};
use pricelist::resolve::Request;
use wording::{Message, ensure, message};

use super::ChartSource;
use crate::build_tools::compiler;
use crate::reporter::warn_of;
use crate::{Network, Reporter};

/// What is to be installed, upgraded or adopted.
#[derive(Default)]
pub struct InstallOptions {
    /// Each is `NAME` or `NAME@CONSTRAINT`.
    pub packages: Vec<String>,
    pub build: Option<u32>,
    pub variant: Option<String>,
    pub repository: Option<String>,
    /// Requirements to do without.
    pub without: Vec<String>,
    /// A recipe to build and install without publishing it.
    pub from: Option<PathBuf>,
    /// A chart to install under the one name in `packages`.
    pub chart: Option<ChartSource>,
    pub settings: Settings,
    pub placement: Placement,
    /// Makes it an adoption. It maps a component to the namespace and name of its Helm release.
    pub adopt: Option<BTreeMap<String, (String, String)>>,
    pub annotations: BTreeMap<String, String>,
    /// How charts are reached from this machine.
    pub access: Access,
}

impl InstallOptions {
    async fn request(
        mut self,
        manager: &Manager,
        indexes: &Indexes,
        reporter: &dyn Reporter,
    ) -> Result<InstallRequest, Message> {
        let mut unpublished = Vec::from_iter(self.chart_package(manager, indexes, reporter).await?);
        // A constraint is on the instance, after whichever name it was typed.
        if let (Some(published), [name]) = (&mut self.placement.instance_of, &mut self.packages[..])
            && let Some(at) = published.find('@')
        {
            *name += &published.split_off(at);
        }
        if let Some(folder) = &self.from {
            let built = build(folder).await?;
            self.packages.push(built.name.clone());
            unpublished.push(built);
        }
        let mut requests = Vec::<Request>::new();
        let mut places = BTreeMap::new();
        for typed in &self.packages {
            let (name, constraint) = match typed.split_once('@') {
                Some((name, constraint)) => (name, constraint.parse()?),
                None => (typed.as_str(), Default::default()),
            };
            let place = *places.entry(name).or_insert(requests.len());
            match requests.get_mut(place) {
                Some(earlier) => earlier.constraint = earlier.constraint.and(&constraint),
                None => requests.push(Request {
                    name: name.to_owned(),
                    constraint,
                    variant: self.variant.clone(),
                    repository: self.repository.clone(),
                }),
            }
        }
        Ok(InstallRequest {
            requests,
            build: self.build,
            access: self.access,
            ignore: self.without,
            settings: self.settings,
            placement: self.placement,
            adopt: self.adopt,
            annotations: self.annotations,
            unpublished,
            ..InstallRequest::default()
        })
    }
}

/// What gets a purchase past the production calendar for an hour.
pub fn memo_annotations(text: String) -> BTreeMap<String, String> {
    let until = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(1);
    BTreeMap::from([
        (crate::objects::editing::memo_key(), text),
        (
            format!("{}/zapiska-do", cluster::OPERATOR_GROUP),
            format!("{until:.0}"),
        ),
    ])
}

async fn build(folder: &Path) -> Result<Unpublished, Message> {
    let (recipe, fetcher) = (Recipe::load(folder)?, Network::default().fetcher()?);
    let builder = Builder::new(&fetcher, components::Cache::default(), None, compiler());
    let naming = Naming::Directory(NO_ADDRESS.into());
    let draft = builder.draft(&recipe, &naming).await?;
    let built = draft.seal(recipe.build())?;
    ensure!(built.images.is_empty(), "install-unpublished-images");
    Ok(Unpublished {
        name: built.metadata.name,
        spec: built.spec,
        charts: built.charts.into_iter().map(|chart| chart.tgz).collect(),
        renamed: draft.renamed,
        from_chart: false,
    })
}

pub(super) async fn indexes(
    manager: &Manager,
    reporter: &dyn Reporter,
) -> Result<Indexes, Message> {
    let indexes = manager.indexes().await?;
    warn_of(reporter, &indexes.warnings);
    Ok(indexes)
}

/// The packages on offer that have `term` in their name or description.
pub async fn search(
    manager: &Manager,
    term: &str,
    reporter: &dyn Reporter,
) -> Result<Vec<SearchResult>, Message> {
    let indexes = indexes(manager, reporter).await?;
    let found = indexes.search(term)?;
    if let (true, Some(nearest)) = (found.is_empty(), indexes.nearest(term)) {
        reporter.progress(message!("search-nearest", nearest));
    }
    Ok(found)
}

/// A request and the indexes that it is resolved against. It changes nothing in the cluster.
pub struct Planner<'a> {
    manager: &'a Manager,
    request: InstallRequest,
    indexes: Indexes,
    repository: Option<String>,
}

impl<'a> Planner<'a> {
    pub async fn new(
        manager: &'a Manager,
        options: InstallOptions,
        reporter: &dyn Reporter,
    ) -> Result<Self, Message> {
        let indexes = indexes(manager, reporter).await?;
        Ok(Self {
            manager,
            repository: options.repository.clone(),
            request: options.request(manager, &indexes, reporter).await?,
            indexes,
        })
    }

    /// Settles a name that [`plan`](Self::plan) found [ambiguous](kubepkg::Error::Ambiguous).
    pub fn choose(&mut self, package: &str, repository: String) {
        let chosen = &mut self.request.repositories;
        chosen.insert(package.to_owned(), repository);
    }

    /// The plan for [`Manager::install`].
    pub async fn plan(&mut self, reporter: &dyn Reporter) -> Result<InstallPlan, kubepkg::Error> {
        let plan = loop {
            let (request, indexes) = (self.request.clone(), self.indexes.clone());
            let outcome = self.manager.plan(request, indexes).await;
            match (outcome, self.repository.clone()) {
                (
                    Err(kubepkg::Error::Ambiguous {
                        package,
                        repositories,
                    }),
                    Some(named),
                ) if repositories.contains(&named) => self.choose(&package, named),
                (outcome, _) => break outcome?,
            }
        };
        for notice in &plan.notices {
            reporter.notice(notice.clone());
        }
        for name in plan.held() {
            reporter.notice(message!("install-held", name));
        }
        if !self.manager.is_served().await? {
            reporter.notice(message!("install-adds-kinds", group = self.manager.group()));
        }
        Ok(plan)
    }
}
