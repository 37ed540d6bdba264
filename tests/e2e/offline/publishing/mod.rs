//! A maintainer publishes; a subscriber verifies.

mod attacks;
mod bundle;
mod charts;
mod directory;
mod gitops;
mod logins;
mod manual;
mod matching;
mod recipes;
mod registry;
mod repositories;
mod scripts;
mod slips;
mod transport;
mod upstream;
mod vendors;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use harness::{Run, User};
use pricelist::fetch::{Fetcher, Options};
use pricelist::seed::{Seeded, Wanted};
use pricelist::{BlobCache, Index};
use signing::Trust;

use crate::Programs;
use crate::maintainer::*;

fn index(user: &User, site: &str) -> Index {
    Index::parse(&std::fs::read(user.path(site).join("index.yaml")).unwrap())
        .unwrap()
        .0
}

/// The image `demo/app:1.0.0` as the site's index pins it.
fn demo_image(user: &User) -> pricelist::image::ImageRef {
    let index = index(user, "site");
    let listed = index.entries().flat_map(|(_, entry)| &entry.spec.images);
    let mut pinned = listed.filter(|image| image.contains("/demo/app:1.0.0@sha256:"));
    pinned.next().unwrap().parse().unwrap()
}

fn files_under(root: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let (mut files, mut open) = (BTreeMap::new(), vec![root.to_owned()]);
    while let Some(path) = open.pop() {
        match std::fs::read_dir(&path) {
            Ok(entries) => open.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) => {
                _ = files.insert(
                    path.strip_prefix(root).unwrap().to_owned(),
                    std::fs::read(path).unwrap(),
                )
            }
        }
    }
    files
}

fn trust_in(user: &User, file: &str) -> Trust {
    Trust::Keys(vec![
        pricelist::publish::read_public_key(&user.path(file)).unwrap(),
    ])
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Runtime::new().unwrap().block_on(future)
}

/// Verifies a price list under `key.pub` with all its charts and images, as a bake does.
fn subscribe(user: &User, from: &str, options: Options) -> Result<Seeded, String> {
    let dir = tempfile::tempdir().unwrap();
    let fetcher = Fetcher::new(BlobCache::new(dir.path().join("cache")), options).unwrap();
    let (trust, now) = (trust_in(user, "key.pub"), jiff::Timestamp::now());
    block_on(pricelist::seed::seed(
        &fetcher,
        from,
        &trust,
        now,
        &Wanted::default(),
        &dir.path().join("seed"),
    ))
    .map_err(|error| error.to_string())
}

fn site(user: &User) -> String {
    user.path("site").display().to_string()
}

fn plain_http() -> Options {
    Options {
        plain_http_everywhere: true,
        ..Options::default()
    }
}

/// A subscriber's fetcher, with a cache in the user's home.
fn fetcher(user: &User, options: Options) -> Fetcher {
    Fetcher::new(BlobCache::new(user.path("subscriber")), options).unwrap()
}

/// Gives the user a shell script in `~/bin`, and returns a `PATH` that has it.
fn with_program(user: &User, name: &str, script: &str) -> String {
    // A child writes it: a file that this process had open could not be run by another test's fork.
    let write = r#"mkdir -p bin && cat > "bin/$0" && chmod +x "bin/$0""#;
    user.command("sh", &["-c", write, name])
        .stdin(format!("#!/bin/sh\n{script}\n"))
        .ok();
    format!(
        "{}:{}",
        user.path("bin").display(),
        std::env::var("PATH").unwrap()
    )
}

const RECIPE: &str = "recipes/demo/recipe.yaml";
const CRD: &str = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: things.example.org}\n";

fn chart_files(user: &User, file: &str) -> BTreeMap<String, String> {
    let files = pricelist::archive::unpack_chart(
        &std::fs::read(user.path("site/charts").join(file)).unwrap(),
    )
    .unwrap();
    files
        .into_iter()
        .map(|(path, content)| (path, String::from_utf8(content).unwrap()))
        .collect()
}
