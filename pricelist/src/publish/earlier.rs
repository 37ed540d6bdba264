//! Charts that were published without their own name and version, as upstream kubepkg and
//! Assnetes 0.1 publish them. What runs from one must not change because the publisher did.

use wording::bail;

use super::PublishError;
use crate::Listing;
use crate::archive::{self, Files};
use crate::chart::{self, CHART_FILE, IGNORE_FILE, Ignore};
use crate::fetch::Fetcher;
use crate::recipe::Draft;

/// Whether `old` is such a chart, and was made of the same source as `new`. It then lacks the
/// hidden files of a folder and those named like a folder's rule, and has a download's ignored ones.
pub fn is_made_of_the_same(old: &Files, new: &Files) -> bool {
    let (Some((before, false)), Some((now, true)), Ok(ignore)) = (
        chart::without_identity(old),
        chart::without_identity(new),
        Ignore::among(new),
    ) else {
        return false;
    };
    let same_rules = old.get(IGNORE_FILE) == new.get(IGNORE_FILE);
    let agrees = |path: &String| match (old.get(path), new.get(path)) {
        _ if path == CHART_FILE => before == now,
        (Some(old), Some(new)) => old == new,
        (Some(_), None) => same_rules && ignore.drops(path),
        (None, _) => path.split('/').any(|part| part.starts_with('.')) || ignore.skips(path, true),
    };
    old.keys().chain(new.keys()).all(agrees)
}

/// Refuses a new version whose templates would see another name than those of the one before it,
/// unless the recipe says which name it wants. Most charts name and select their objects by it.
pub async fn check_names(
    fetcher: &Fetcher,
    listing: &Listing,
    draft: &Draft,
) -> Result<(), PublishError> {
    for (name, own) in &draft.renamed {
        let mut charts = (listing.versions.iter()).flat_map(|entry| entry.spec.charts());
        let Some(newest) = charts.find(|chart| chart.name == *name) else {
            continue;
        };
        let old = match fetcher.chart(newest).await {
            Ok(tgz) => archive::unpack_chart(&tgz).unwrap_or_default(),
            Err(error) if error.is_transient() => return Err(error.into()),
            Err(_) => continue,
        };
        if chart::own_name(&old).is_none() && archive::wrapped_manifests(&old).is_none() {
            bail!(
                "publish-chart-renamed",
                package = draft.metadata.name,
                name,
                version = newest.version,
                own
            );
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str = "{name: db, version: 1.0.0-1}";
    const NEW: &str = "{name: db, version: 1.0.0-1, annotations: {kubepkg.dev/chart-name: pg}}";

    /// Each word is a path, which `=` and its content may follow.
    fn chart(metadata: &str, words: &str) -> Files {
        let files = words.split_whitespace();
        let files = files.map(|word| word.split_once('=').unwrap_or((word, "")));
        let files = files.chain([(CHART_FILE, metadata)]);
        Files::from_iter(files.map(|(path, text)| (path.into(), text.into())))
    }

    #[test]
    fn only_what_the_earlier_loader_did_otherwise_is_no_change() {
        for (old, new, same) in [
            ("a", "a .helmignore=build/ build files/.htaccess", true),
            ("a .helmignore=ci ci/a", "a .helmignore=ci", true),
            ("a", "a b", false),
            ("a", "a=changed", false),
            ("a .env", "a .env=changed", false),
            ("a b", "a .helmignore=b", false),
        ] {
            let found = is_made_of_the_same(&chart(OLD, old), &chart(NEW, new));
            assert_eq!(found, same, "{old} and {new}");
        }
        assert!(!is_made_of_the_same(&chart(NEW, ""), &chart(NEW, ".env")));
        let described = chart(&OLD.replace('}', ", description: a}"), "");
        assert!(!is_made_of_the_same(&described, &chart(NEW, "")));
    }
}
