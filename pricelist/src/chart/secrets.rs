//! Secrets that lie in a chart's folder and are no part of the chart.

use globset::GlobBuilder;

use crate::archive::Files;

/// Endings of a `.env` that is meant to be shared.
const SAMPLES: [&str; 4] = ["example", "sample", "template", "dist"];
/// Folders whose keys protect nothing.
const TESTS: [&str; 3] = ["test", "tests", "testdata"];

fn looks_secret(path: &str, content: &[u8]) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let mut endings = name.split('.').skip(1);
    let is_env = name.starts_with('.')
        && endings.next() == Some("env")
        && !endings.any(|ending| SAMPLES.contains(&ending));
    let text = String::from_utf8_lossy(content);
    let is_key = text.trim_start().starts_with("-----BEGIN ") && text.contains("PRIVATE KEY");
    (is_env || is_key)
        && !text.trim().is_empty()
        && !path.split('/').any(|one| TESTS.contains(&one))
}

/// Whether a template has a string that fits the path, as a name, a glob or a `printf` format.
fn template_names(template: &str, path: &str) -> bool {
    let fits = |string: &str| {
        let pattern = string.replace("%s", "*");
        let glob = GlobBuilder::new(&pattern).literal_separator(true).build();
        glob.is_ok_and(|glob| glob.compile_matcher().is_match(path))
    };
    let is_word = |string: &&str| string.len() < 256 && !string.contains(char::is_whitespace);
    template.contains(".Files") && template.split(['"', '`']).filter(is_word).any(fits)
}

/// Whether a template or the values of a chart that holds the file name it.
fn is_named(files: &Files, path: &str) -> bool {
    let roots = path.match_indices('/').map(|(at, _)| at + 1).chain([0]);
    roots.map(|at| path.split_at(at)).any(|(root, path)| {
        files.iter().any(|(name, content)| {
            let text = || String::from_utf8_lossy(content);
            let ends_word = |c: char| c.is_whitespace() || "\"',[]{}".contains(c);
            match name.strip_prefix(root) {
                Some("values.yaml") => text().split(ends_word).any(|word| word == path),
                Some(name) => name.starts_with("templates/") && template_names(&text(), path),
                None => false,
            }
        })
    })
}

/// The `.env` files and private keys that nothing in their chart names.
pub fn stray_secrets(files: &Files) -> impl Iterator<Item = &String> {
    let stray = files
        .iter()
        .filter(|(path, content)| looks_secret(path, content) && !is_named(files, path));
    stray.map(|(path, _)| path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_stray_unless_its_chart_names_it() {
        let key = "-----BEGIN EC PRIVATE KEY-----\n";
        let files = [
            (".env", "A=1"),
            (".env.example", "A="),
            (".env.local", "A=1"),
            (".envrc", "use nix"),
            ("README.md", "Such as\n-----BEGIN PRIVATE KEY-----"),
            ("by-format/a.key", key),
            ("by-glob/a.key", key),
            ("by-glob/deeper/a.key", key),
            ("by-value.key", key),
            ("ca.crt", "-----BEGIN CERTIFICATE-----\n"),
            ("charts/sub/.env", "A=1"),
            ("charts/sub/id", key),
            ("charts/sub/templates/a.yaml", r#"{{ .Files.Get ".env" }}"#),
            ("empty/.env", "\n"),
            (
                "templates/a.yaml",
                r#"{{ .Files.Glob "by-glob/*" }} {{ .Values.env }}"#,
            ),
            (
                "templates/b.yaml",
                r#"{{ printf "by-format/%s.key" .Values.a | .Files.Get }}"#,
            ),
            ("templates/role.yaml", r#"verbs: ["*"]"#),
            ("tests/a.key", key),
            ("values.yaml", "key: 'by-value.key'"),
        ];
        let files = Files::from(files.map(|(path, text)| (path.into(), text.into())));
        assert_eq!(
            Vec::from_iter(stray_secrets(&files)),
            [
                ".env",
                ".env.local",
                "by-glob/deeper/a.key",
                "charts/sub/id"
            ]
        );
    }
}
