//! Charts that only wrap plain manifests, and so need no renderer.

use super::Files;

pub const TEMPLATE_PATH: &str = "templates/manifests.yaml";
/// Emits the files as they are, so that `{{` in a manifest stays text.
pub const TEMPLATE: &str = "{{- range $file, $_ := .Files.Glob \"manifests/*\" }}\n---\n{{ $.Files.Get $file }}\n{{- end }}\n";

/// The files of a chart that emits this text, less its `Chart.yaml`.
pub fn wrap_manifests(text: String) -> Files {
    let files = [
        (TEMPLATE_PATH, TEMPLATE.to_owned()),
        ("manifests/all.yaml", text),
    ];
    Files::from(files.map(|(path, content)| (path.to_owned(), content.into())))
}

/// The files under `manifests/` in order, if all that the chart does is emit them unchanged.
/// Files under `crds/` are not among them.
pub fn wrapped_manifests(chart: &Files) -> Option<Vec<(&str, &[u8])>> {
    let rendered = |path: &&String| path.starts_with("templates/") || path.starts_with("charts/");
    let plain = chart.keys().filter(rendered).eq([TEMPLATE_PATH])
        && is_the_loop(str::from_utf8(&chart[TEMPLATE_PATH]).ok()?)?;
    let manifests = chart.iter().filter(|(path, _)| {
        path.strip_prefix("manifests/")
            .is_some_and(|name| !name.contains('/'))
    });
    plain.then(|| {
        manifests
            .map(|(path, content)| (path.as_str(), &content[..]))
            .collect()
    })
}

/// Compares word by word, since other publishers space, comment and name the same loop otherwise.
fn is_the_loop(template: &str) -> Option<bool> {
    let mut pieces = template.split("{{");
    let mut words = Vec::from_iter(pieces.next()?.split_whitespace());
    for piece in pieces {
        let (action, text) = piece.split_once("}}")?;
        let action = action.trim_matches(|c: char| c == '-' || c.is_whitespace());
        if !action.starts_with("/*") {
            words.extend(action.split([' ', ',']).filter(|word| !word.is_empty()));
        }
        words.extend(text.split_whitespace());
    }
    Some(matches!(
        words[..],
        ["range", name, _, ":=", ".Files.Glob", "\"manifests/*\"", "---", "$.Files.Get", same, "end"] if name == same
    ))
}
