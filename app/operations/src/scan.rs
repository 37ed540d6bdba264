//! Known vulnerabilities in the images that packages pin, as trivy finds them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use cluster::object::{list, text};
use pricelist::image::ImageRef;
use pricelist::seed::Chosen;
use serde_json::Value;
use wording::{Message, ensure, message};

use crate::Reporter;
use crate::build_tools::components;

/// As trivy spells them, the worst first.
pub const SEVERITIES: [&str; 5] = ["CRITICAL", "HIGH", "MEDIUM", "LOW", "UNKNOWN"];

/// How images are scanned.
pub struct Scan {
    /// If absent, the one on the path, else conda-forge's.
    pub trivy: Option<PathBuf>,
    pub arguments: Vec<String>,
    /// Where copies of the images are.
    pub mirror: Option<ImageRef>,
}

/// What is known of one image.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Verdict {
    /// How many distinct vulnerabilities it has of each of the [`SEVERITIES`].
    Counts([usize; 5]),
    /// There is nothing to judge it by.
    Unknown(Message),
    /// The scanner failed.
    Failed(Message),
}

/// One image of one package, or a package that pins none.
pub struct Finding {
    pub package: String,
    pub image: Option<String>,
    pub verdict: Verdict,
}

fn judge(report: &Value) -> Verdict {
    let results = list(&report["Results"]);
    let has_system = report["Metadata"]["OS"].is_object();
    // For a system that it knows by name but has no data on, trivy gives no result either.
    if results.is_empty() || has_system && !results.iter().any(|one| one["Class"] == "os-pkgs") {
        return Verdict::Unknown(message!("scan-unrecognised"));
    }
    let mut found = [const { BTreeSet::new() }; 5];
    for one in results
        .iter()
        .flat_map(|result| list(&result["Vulnerabilities"]))
    {
        let rank = SEVERITIES.iter().position(|name| one["Severity"] == *name);
        found[rank.unwrap_or(SEVERITIES.len() - 1)].insert(text(&one["VulnerabilityID"]));
    }
    Verdict::Counts(found.map(|names| names.len()))
}

impl Scan {
    /// The findings by package. An image that several packages pin is scanned once.
    pub async fn run(
        &self,
        packages: &[Chosen],
        reporter: &Arc<dyn Reporter>,
    ) -> Result<Vec<Finding>, Message> {
        let trivy = self.program(reporter).await?;
        let (mut verdicts, mut findings) = (BTreeMap::new(), Vec::new());
        for Chosen { name, spec, .. } in packages {
            for image in BTreeSet::from_iter(&spec.images) {
                if !verdicts.contains_key(image) {
                    reporter.progress(message!("scan-scanning", image));
                    let verdict = self.scan(&trivy, image).await;
                    verdicts.insert(image, verdict.unwrap_or_else(Verdict::Failed));
                }
                findings.push(Finding {
                    package: name.clone(),
                    image: Some(image.clone()),
                    verdict: verdicts[image].clone(),
                });
            }
            if spec.images.is_empty() && spec.components().next().is_some() {
                findings.push(Finding {
                    package: name.clone(),
                    image: None,
                    verdict: Verdict::Unknown(message!("scan-no-pins")),
                });
            }
        }
        findings.sort_by_key(|one| (one.image.is_none(), one.package.clone(), one.image.clone()));
        findings.dedup_by(|a, b| (&a.package, &a.image) == (&b.package, &b.image));
        Ok(findings)
    }

    async fn program(&self, reporter: &Arc<dyn Reporter>) -> Result<PathBuf, Message> {
        if let Some(program) = (self.trivy.clone()).or_else(|| components::installed("trivy")) {
            return Ok(program);
        }
        let cache = components(reporter);
        let fetched = tokio::task::spawn_blocking(move || cache.conda_program("trivy", "trivy"));
        (fetched.await.map_err(Message::quote)?).map_err(|cause| message!("scan-no-trivy", cause))
    }

    async fn scan(&self, trivy: &Path, image: &str) -> Result<Verdict, Message> {
        let mut image: ImageRef = image.parse()?;
        let Some(digest) = image.digest else {
            return Ok(Verdict::Unknown(message!("scan-no-digest")));
        };
        if let Some(mirror) = &self.mirror {
            image = mirror.mirror_of(&image.name())?.pinned(digest);
        }
        let mut command = tokio::process::Command::new(trivy);
        command.args(["image", "--quiet", "--format", "json", "--scanners", "vuln"]);
        command.args(&self.arguments).arg(image.to_string());
        let output = command
            .stdin(Stdio::null())
            .kill_on_drop(true)
            .output()
            .await;
        let output = output.map_err(|cause| message!("scan-no-trivy", cause))?;
        let said = String::from_utf8_lossy(&output.stderr);
        let words = Message::quote(Vec::from_iter(said.split_whitespace()).join(" "));
        ensure!(output.status.success(), "scan-failed", words);
        let report = serde_json::from_slice(&output.stdout);
        Ok(judge(
            &report.map_err(|words| message!("scan-failed", words))?,
        ))
    }
}

/// Fails if an image could not be scanned. With a `threshold`, an index into [`SEVERITIES`], it also
/// fails unless every package is known to have nothing that bad.
pub fn check(findings: &[Finding], threshold: Option<usize>) -> Result<(), Message> {
    let packages = |is_at_fault: &dyn Fn(&Verdict) -> bool| {
        let faulty = findings.iter().filter(|one| is_at_fault(&one.verdict));
        Vec::from_iter(BTreeSet::from_iter(faulty.map(|one| one.package.clone())))
    };
    let names = packages(&|verdict| matches!(verdict, Verdict::Failed(_)));
    ensure!(names.is_empty(), "scan-incomplete", names);
    let Some(threshold) = threshold else {
        return Ok(());
    };
    let names = packages(&|verdict| match verdict {
        Verdict::Counts(counts) => counts.iter().take(threshold + 1).any(|count| *count > 0),
        _ => true,
    });
    ensure!(
        names.is_empty(),
        "scan-not-passed",
        names,
        severity = SEVERITIES[threshold]
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_an_image_that_was_understood_can_pass() {
        let hole = |id, severity| json!({"VulnerabilityID": id, "Severity": severity});
        let holes = [
            hole("a", "HIGH"),
            hole("a", "HIGH"),
            hole("b", "LOW"),
            hole("c", "?"),
        ];
        let counted = judge(&json!({"Results": [{"Vulnerabilities": holes}]}));
        assert_eq!(counted, Verdict::Counts([0, 1, 0, 1, 1]));
        let passes = |verdict: &Verdict| {
            let findings = [Finding {
                package: "a".into(),
                image: None,
                verdict: verdict.clone(),
            }];
            [None, Some(0), Some(1)].map(|threshold| check(&findings, threshold).is_ok())
        };
        assert_eq!(passes(&counted), [true, true, false]);
        assert_eq!(passes(&judge(&json!({}))), [true, false, false]);
        let half =
            json!({"Metadata": {"OS": {"Family": "fedora"}}, "Results": [{"Class": "lang-pkgs"}]});
        assert_eq!(passes(&judge(&half)), [true, false, false]);
        assert_eq!(passes(&Verdict::Failed(Message::verbatim(""))), [false; 3]);
    }
}
