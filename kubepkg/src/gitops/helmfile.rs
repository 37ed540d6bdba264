//! The one document of a `helmfile.yaml`.

use serde_json::{Value, json};

use super::{Planned, set_any};

pub(super) fn document(planned: &[Planned]) -> Value {
    let (mut urls, mut releases) = (Vec::new(), Vec::new());
    for one in planned {
        let (chart, url) = (&one.chart, one.chart.repository.trim_end_matches('/'));
        let repository = match urls.iter().position(|known| *known == url) {
            _ if one.is_in_registry() => url.to_owned(),
            Some(at) => format!("repo{}", at + 1),
            None => {
                urls.push(url);
                format!("repo{}", urls.len())
            }
        };
        let mut release = json!({
            "name": one.release.name,
            "namespace": one.release.namespace,
            "chart": format!("{repository}/{}", chart.name),
            "version": chart.version,
            "createNamespace": true,
            "wait": true,
            "labels": {"package": one.package},
        });
        set_any(
            &mut release,
            "needs",
            one.needs.iter().map(ToString::to_string).collect(),
        );
        set_any(&mut release, "values", one.values.iter().cloned().collect());
        releases.push(release);
    }
    let repositories = (1..)
        .zip(urls)
        .map(|(at, url)| json!({"name": format!("repo{at}"), "url": url}));
    let mut document = json!({"releases": releases});
    set_any(&mut document, "repositories", repositories.collect());
    document
}
