//! The steps of a publish: build everything, decide everything, upload, and only then sign.

use std::path::Path;

use wording::{Message, bail, message};

use super::store::{Backend, Store};
use super::{
    Destination, Options, PublishError, Published, Release, Signer, artifacts, difference, earlier,
};
use crate::fetch::Fetcher;
use crate::image::{Image, ImageRef};
use crate::phrases::did_you_mean;
use crate::recipe::{
    Builder, Built, DESCRIPTION, Draft, HOME, Metadata, NO_ADDRESS, Naming, Recipe,
};
use crate::{Constraint, Entry, Index, Version};

/// Builds every recipe under `recipes`, adds what is new to the index at `to`, and signs it.
pub async fn publish(
    fetcher: &Fetcher,
    recipes: &Path,
    to: &Destination,
    options: &Options,
) -> Result<Published, PublishError> {
    let mut recipes = Recipe::find(recipes)?;
    let mut report = Published::default();
    for name in options
        .skip
        .iter()
        .filter(|name| !recipes.iter().any(|recipe| recipe.name() == *name))
    {
        let hint = did_you_mean(name, recipes.iter().map(Recipe::name));
        report
            .warnings
            .push(message!("publish-nothing-to-skip", name, hint));
    }
    recipes.retain(|recipe| !options.skip.iter().any(|name| name == recipe.name()));
    let builder = Builder::new(
        fetcher,
        options.components.clone(),
        options.own.clone(),
        options.compiler.clone(),
    );
    // Opening a folder would create it.
    let (stand_in, mut to) = (
        options.dry_run.then(tempfile::tempdir).transpose()?,
        to.clone(),
    );
    if let (Some(stand_in), Destination::Directory { path, .. }) = (&stand_in, &mut to)
        && !path.exists()
    {
        stand_in.path().clone_into(path);
    }
    let mut store = Store::open(fetcher, &to, &options.signer).await?;
    let (mut uploads, mut claimed) = (Vec::new(), Vec::new());
    for recipe in &recipes {
        options
            .progress
            .iter()
            .for_each(|tell| tell(&format!("{} {}", recipe.name(), recipe.version())));
        let draft = match builder.draft(recipe, &store.naming).await {
            Err(error) if options.skip_unavailable && error.is_unavailable() => {
                report.unavailable.push(error);
                continue;
            }
            outcome => outcome?,
        };
        let (mut built, is_new) = decide(
            &store,
            recipe,
            &draft,
            options.next_build,
            &mut report.warnings,
        )
        .await?;
        let release = Release {
            package: recipe.name().into(),
            version: built.spec.version.clone(),
            build: built.spec.build,
        };
        let entry = Entry::new(built.spec.clone()).map_err(Message::from)?;
        if is_new {
            options.signer.check_no_key_in(&built, recipe)?;
            if let Some(listing) = store.base.index.packages.get(recipe.name()) {
                earlier::check_names(&store.fetcher, listing, &draft).await?;
            }
            built.check_no_stray_secrets()?;
            if !built.images.is_empty()
                && matches!(&store.naming, Naming::Directory(base) if base != NO_ADDRESS)
            {
                report.warnings.push(message!(
                    "publish-images-in-folder",
                    package = recipe.name()
                ));
            }
            claimed.push((release.clone(), entry.clone()));
            report.added.push(release);
        } else {
            let listed = store.index.packages[recipe.name()].get(&entry.version, entry.build);
            if listed.is_some_and(|listed| listed.yanked.is_some()) {
                report.warnings.push(message!(
                    "publish-stays-yanked",
                    package = release.package,
                    version = release.version,
                    build = release.build
                ));
            }
            report.unchanged.push(release);
        }
        list(&mut store.index, &built.metadata, entry);
        report.warnings.extend(draft.warnings);
        // A directory is mended where it lacks something; a registry is not asked about each blob.
        if is_new || matches!(store.backend, Backend::Directory(_)) {
            built
                .charts
                .retain(|chart| built.spec.charts().any(|pinned| *pinned == chart.reference));
            uploads.push(built);
        }
    }
    // A root or a key that will be refused should be so before anything is uploaded.
    let (_, warnings) = options.signer.sign(&store.base, store.index.clone())?;
    if options.dry_run {
        report.url = store.url();
        (report.warnings).extend(warnings.into_iter().chain(unmet_requirements(&store.index)));
        return Ok(report);
    }
    match &store.backend {
        Backend::Directory(directory) => {
            let carried = if options.leave_images {
                Vec::new()
            } else {
                fetch_listed_images(&store.fetcher, &uploads, &mut report.warnings).await?
            };
            directory.upload(fetcher, &uploads, carried).await?;
            if let Some(builds) = options.builds_with_images {
                directory.prune(&store.index, builds, &uploads, fetcher.cache())?;
            }
        }
        Backend::Registry(_) => {
            for built in &uploads {
                artifacts::upload(&store.fetcher, built).await?;
            }
        }
    }
    let index = finish(store, &options.signer, &mut report).await?;
    for (
        Release {
            package,
            version,
            build,
        },
        ours,
    ) in claimed
    {
        if index.packages[&package]
            .get(&ours.version, build)
            .is_none_or(|there| there.digest != ours.digest)
        {
            let differences = vec![message!("publish-raced")];
            return Err(PublishError::Changed {
                package,
                version,
                build,
                next: build + 1,
                differences,
            });
        }
    }
    report.warnings.extend(unmet_requirements(&index));
    Ok(report)
}

async fn finish(
    store: Store,
    signer: &Signer,
    report: &mut Published,
) -> Result<Index, PublishError> {
    report.url = store.url();
    let (signed, warnings) = store.commit(signer).await?;
    report.expires = signed.index.expires;
    report.warnings.extend(warnings);
    if let Some(at) = report
        .expires
        .filter(|at| signer.now.is_none() && *at <= jiff::Timestamp::now())
    {
        report
            .warnings
            .push(message!("publish-already-expired", at));
    }
    Ok(signed.index)
}

/// Adds a version unless it is there. The newest version describes the package.
pub(super) fn list(index: &mut Index, metadata: &Metadata, entry: Entry) {
    let listing = index.packages.entry(metadata.name.clone()).or_default();
    if listing
        .versions
        .first()
        .is_none_or(|newest| entry.version >= newest.version)
    {
        [listing.description, listing.home] = [DESCRIPTION, HOME]
            .map(|key| metadata.annotations.get(key).cloned().unwrap_or_default());
    }
    if listing.get(&entry.version, entry.build).is_none() {
        listing.insert(entry);
    }
}

/// The package under the build that it gets, and whether that is new.
async fn decide(
    store: &Store,
    recipe: &Recipe,
    draft: &Draft,
    next_build: bool,
    warnings: &mut Vec<Message>,
) -> Result<(Built, bool), PublishError> {
    let listing = store.index.packages.get(recipe.name());
    let builds = listing
        .iter()
        .flat_map(|one| &one.versions)
        .filter(|entry| entry.version == *recipe.version());
    let highest = builds
        .map(|entry| entry.build)
        .max()
        .unwrap_or(0)
        .max(recipe.build());
    let mut build = if next_build { highest } else { recipe.build() };
    loop {
        let mut built = draft.seal(build)?;
        let differences = match listing.and_then(|listing| listing.get(recipe.version(), build)) {
            Some(published) => {
                match difference::of_package(&store.fetcher, &published.spec, &built, warnings)
                    .await?
                {
                    none if none.is_empty() => {
                        return Ok((
                            Built {
                                spec: published.spec.unpacked(),
                                ..built
                            },
                            false,
                        ));
                    }
                    differences => differences,
                }
            }
            None if matches!(store.backend, Backend::Directory(_)) => return Ok((built, true)),
            None => match artifacts::reuse_tags(&store.fetcher, &mut built, warnings).await {
                Err(PublishError::Changed { differences, .. }) => differences,
                outcome => return outcome.map(|()| (built, true)),
            },
        };
        if !next_build {
            // An earlier `--next-build` may have published this very content.
            let newest = listing.and_then(|listing| listing.get(recipe.version(), highest));
            let is_there = match newest.filter(|_| highest > build) {
                Some(newest) => difference::of_package(
                    &store.fetcher,
                    &newest.spec,
                    &draft.seal(highest)?,
                    warnings,
                )
                .await?
                .is_empty(),
                None => false,
            };
            let (package, version) = (recipe.name().into(), recipe.version().to_string());
            return Err(PublishError::Changed {
                package,
                version,
                build,
                next: if is_there { highest } else { highest + 1 },
                differences,
            });
        }
        build += 1;
    }
}

/// Other people's images that the packages list, as far as they can be had.
async fn fetch_listed_images(
    fetcher: &Fetcher,
    packages: &[Built],
    warnings: &mut Vec<Message>,
) -> Result<Vec<(ImageRef, Image)>, PublishError> {
    let mut carried = Vec::new();
    for built in packages {
        let listed = built
            .spec
            .images
            .iter()
            .filter_map(|text| text.parse::<ImageRef>().ok())
            .filter(|image| image.digest.is_some());
        for reference in Vec::from_iter(
            listed.filter(|listed| !built.images.iter().any(|(own, _)| own == listed)),
        ) {
            match fetcher.image(&reference).await {
                Ok(image) => carried.push((reference, image)),
                Err(error) if error.is_unavailable() => warnings.push(message!(
                    "publish-image-not-copied",
                    package = built.metadata.name,
                    error
                )),
                Err(error) => return Err(error.into()),
            }
        }
    }
    Ok(carried)
}

fn unmet_requirements(index: &Index) -> Vec<Message> {
    let offered = || index.entries().filter(|(_, entry)| entry.yanked.is_none());
    let mut warnings = Vec::new();
    for (name, entry) in index
        .packages
        .iter()
        .filter_map(|(name, listing)| Some((name, listing.latest()?)))
    {
        for need in entry
            .spec
            .variants
            .iter()
            .flat_map(|variant| variant.requirements())
        {
            let constraint = Constraint::optional(&need.version).unwrap_or_default();
            let meets = |(other, entry): (&str, &Entry)| match need.package.as_str() {
                "" => other == need.capability || entry.spec.provides.contains(&need.capability),
                package => other == package && constraint.matches(&entry.version),
            };
            if !need.optional && !need.capability.starts_with("api:") && !offered().any(meets) {
                let wanted = format!("{} {constraint}", need.target());
                warnings.push(message!(
                    "publish-unmet-requirement",
                    name,
                    version = entry.version,
                    wanted = wanted.trim_end()
                ));
            }
        }
    }
    warnings.dedup();
    warnings
}

async fn open_existing(
    fetcher: &Fetcher,
    at: &Destination,
    signer: &Signer,
) -> Result<Store, PublishError> {
    let nothing = || PublishError::Invalid(message!("publish-nothing-there"));
    if matches!(at, Destination::Directory { path, .. } if !path.exists()) {
        return Err(nothing());
    }
    Some(Store::open(fetcher, at, signer).await?)
        .filter(|store| store.base.index.generated.is_some())
        .ok_or_else(nothing)
}

/// Signs the index again with a new date and expiry, building nothing.
pub async fn renew(
    fetcher: &Fetcher,
    at: &Destination,
    signer: &Signer,
) -> Result<Published, PublishError> {
    let (signer, mut report) = (
        Signer {
            renew: true,
            ..signer.clone()
        },
        Published::default(),
    );
    finish(
        open_existing(fetcher, at, &signer).await?,
        &signer,
        &mut report,
    )
    .await?;
    Ok(report)
}

/// Withdraws one build of a version, or all of them; with no `reason`, offers them again.
/// Returns the builds, and what the publisher should know.
pub async fn yank(
    fetcher: &Fetcher,
    at: &Destination,
    signer: &Signer,
    (package, version, build): (&str, &Version, Option<u32>),
    reason: Option<&str>,
) -> Result<(Vec<u32>, Vec<Message>), PublishError> {
    let mut store = open_existing(fetcher, at, signer).await?;
    let versions = store
        .index
        .packages
        .get_mut(package)
        .into_iter()
        .flat_map(|listing| &mut listing.versions);
    let mut builds = Vec::new();
    for entry in versions
        .filter(|entry| entry.version == *version && build.is_none_or(|build| build == entry.build))
    {
        entry.yanked = reason.map(str::to_owned);
        builds.push(entry.build);
    }
    if builds.is_empty() {
        let there = store
            .index
            .packages
            .get(package)
            .into_iter()
            .flat_map(|listing| listing.versions.iter().take(8));
        let there = Vec::from_iter(there.map(|entry| {
            message!(
                "publish-build",
                version = entry.version,
                build = entry.build
            )
        }));
        let there = if there.is_empty() {
            message!("publish-no-package", package)
        } else {
            message!("publish-builds", there)
        };
        bail!("publish-version-absent", package, there);
    }
    let mut report = Published::default();
    let index = finish(store, signer, &mut report).await?;
    report.warnings.extend(unmet_requirements(&index));
    Ok((builds, report.warnings))
}
