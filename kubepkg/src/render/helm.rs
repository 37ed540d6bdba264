//! Helm as a renderer of templates, and nothing more.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::process::Output;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use tokio::process::Command;
use tokio::sync::OnceCell;

use super::chart::{Chart, NOTES};
use super::documents::{self, Document};
use super::gateway::{Gateway, Outlook};
use super::values::exact_integers;
use crate::cluster::Cluster;
use crate::record::{Occasion, Part};

const TIME_LIMIT: Duration = Duration::from_secs(600);
/// Helm renders the deepest template first, so this one can set what `helm template` has no flag for.
const FIRST_TEMPLATE: &str = "templates/z/z/z/z/z/z/z/z/z/z/z/z/z/z/z/z/release.yaml";
/// `helm template` drops the notes, so this template, the last to be rendered, repeats them.
const NOTES_TEMPLATE: &str = "templates/!notes.yaml";
/// Helm writes its output into this folder. Were it to print it, it would first parse every object
/// again and look up its kind, which doubles its time and fails on a kind that is yet to come.
const OUTPUT: &str = "rendered";

/// Helm 4: the one that was named, else the one on the path, else conda-forge's. It is looked for
/// only when a chart needs it.
pub struct Helm {
    named: Option<PathBuf>,
    found: OnceCell<PathBuf>,
}

impl Helm {
    pub fn new(named: Option<PathBuf>) -> Self {
        Self {
            named,
            found: OnceCell::new(),
        }
    }

    async fn find(&self) -> Result<PathBuf, String> {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let on_path = || {
            std::env::split_paths(&path)
                .map(|folder| folder.join("helm"))
                .find(|file| file.is_file())
        };
        if let Some(program) = self.named.clone().or_else(on_path) {
            let version = Command::new(&program)
                .args(["version", "--short"])
                .output()
                .await;
            if version.is_ok_and(|version| version.stdout.starts_with(b"v4.")) {
                return std::path::absolute(program).map_err(|cause| cause.to_string());
            }
            if self.named.is_some() {
                return Err(format!(
                    "{} is not Helm 4, which this chart needs",
                    program.display()
                ));
            }
        }
        let tree = crate::compute(|| components::Cache::default().conda("kubernetes-helm")).await;
        tree.map(|tree| tree.join("bin/helm")).map_err(|cause| {
            format!("this chart needs Helm 4; put it on the path or pass --helm ({cause})")
        })
    }

    /// The chart's CRDs, objects and hooks, and its notes.
    pub async fn render(
        &self,
        chart: &Chart,
        part: &Part,
        values: &Value,
        cluster: &Cluster,
        outlook: Outlook,
    ) -> Result<(Vec<Document>, String), String> {
        let program = self.found.get_or_try_init(|| self.find()).await?;
        let integers = exact_integers(values)?;
        let run = async {
            let folder = tempfile::Builder::new()
                .prefix("kubepkg-render-")
                .tempdir()?;
            #[cfg(unix)]
            std::fs::set_permissions(
                folder.path(),
                std::os::unix::fs::PermissionsExt::from_mode(0o700),
            )?;
            let gateway = Gateway::open().await?;
            lay_out(folder.path(), chart, part, values, &gateway.kubeconfig()?)?;
            let mut command = template(program, folder.path(), part, &integers);
            let output = tokio::select! {
                output = command.output() => output?,
                never = gateway.serve(cluster.clone(), outlook) => match never {},
            };
            std::io::Result::Ok(crate::compute(move || collect(folder.path(), &output)).await)
        };
        match tokio::time::timeout(TIME_LIMIT, run).await {
            Ok(Ok(outcome)) => outcome,
            Ok(Err(cause)) => Err(format!("Helm cannot be run: {cause}")),
            Err(_) => Err("Helm did not finish rendering in ten minutes".to_owned()),
        }
    }
}

fn lay_out(
    folder: &Path,
    chart: &Chart,
    part: &Part,
    values: &Value,
    kubeconfig: &str,
) -> std::io::Result<()> {
    let write = |name: &str, content: &[u8]| {
        let path = folder.join(name);
        fs_err::create_dir_all(path.parent().unwrap_or(folder))?;
        fs_err::write(path, content)
    };
    // The files are what is left after `.helmignore`; it must not be applied a second time.
    for (name, content) in chart
        .files
        .iter()
        .filter(|(name, _)| *name != ".helmignore")
    {
        write(&format!("chart/{name}"), content)?;
    }
    let install = part.occasion == Occasion::Install;
    let facts = [
        ("Revision", part.helm_revision.to_string()),
        ("IsInstall", install.to_string()),
        ("IsUpgrade", (!install).to_string()),
    ];
    let facts =
        facts.map(|(name, value)| format!("{{{{- $_ := set .Release {name:?} {value} -}}}}"));
    write(
        &format!("chart/{FIRST_TEMPLATE}"),
        facts.concat().as_bytes(),
    )?;
    if chart.files.contains_key(NOTES) {
        write(
            &format!("chart/{NOTES_TEMPLATE}"),
            br#"notes: {{ include (print .Template.BasePath "/NOTES.txt") . | replace "<no value>" "" | b64enc | quote }}"#,
        )?;
    }
    write(
        "values.yaml",
        userfiles::yaml::value_to_string(values).as_bytes(),
    )?;
    write("kubeconfig", kubeconfig.as_bytes())
}

fn template(program: &Path, folder: &Path, part: &Part, integers: &[String]) -> Command {
    let mut command = Command::new(program);
    command
        .current_dir(folder)
        .kill_on_drop(true)
        .stdin(std::process::Stdio::null());
    command
        .env_clear()
        .env("HOME", folder)
        .env("KUBECONFIG", folder.join("kubeconfig"));
    // The process is short, and would spend much of its time collecting garbage.
    command.env("GOGC", "400");
    // `--is-upgrade` only spares Helm its own check of who owns each object.
    command.args([
        "template",
        "--dry-run=server",
        "--is-upgrade",
        "--include-crds",
        "--disable-openapi-validation",
    ]);
    command.args(["--qps=1000", "--burst-limit=1000", "--values=values.yaml"]);
    command.arg(format!("--output-dir={OUTPUT}"));
    command.arg(format!("--namespace={}", part.release.namespace));
    command.args(
        integers
            .iter()
            .map(|assignment| format!("--set={assignment}")),
    );
    command.args(["--", &part.release.name, "./chart"]);
    command
}

/// The documents in Helm's order, and the notes. Helm names a file each time it adds a piece to it.
fn collect(folder: &Path, output: &Output) -> Result<(Vec<Document>, String), String> {
    if !output.status.success() {
        let complaint = String::from_utf8_lossy(&output.stderr);
        let complaint = complaint
            .split_once("Error: ")
            .map_or(&*complaint, |(_, error)| error);
        let lines = complaint
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with("Use --debug"));
        return Err(format!(
            "Helm cannot render it: {}",
            Vec::from_iter(lines).join(" ")
        ));
    }
    let (log, wrote) = (
        String::from_utf8_lossy(&output.stdout),
        format!("wrote {OUTPUT}/"),
    );
    let mut files = HashMap::<&str, VecDeque<String>>::new();
    let (mut rendered, mut notes) = (Vec::new(), Vec::new());
    for source in log.lines().filter_map(|line| line.strip_prefix(&wrote)) {
        if !files.contains_key(source) {
            let text =
                std::fs::read_to_string(folder.join(OUTPUT).join(source)).map_err(|cause| {
                    format!("what Helm rendered of {source} cannot be read: {cause}")
                })?;
            let heading = format!("---\n# Source: {source}\n");
            files.insert(
                source,
                text.split(&heading).skip(1).map(str::to_owned).collect(),
            );
        }
        let piece = files.get_mut(source).and_then(VecDeque::pop_front);
        let documents = documents::split(source, &piece.ok_or_else(|| unexpected(source))?)?;
        match documents
            .first()
            .and_then(|document| document.objects.first())
        {
            Some(object) if source.ends_with(NOTES_TEMPLATE) => {
                notes = BASE64_STANDARD
                    .decode(crate::object::text(&object["notes"]))
                    .unwrap_or_default();
            }
            _ => rendered.extend(documents),
        }
    }
    // Objects that went unread would be taken for objects that the chart has dropped.
    match files.iter().find(|(_, pieces)| !pieces.is_empty()) {
        Some((source, _)) => Err(unexpected(source)),
        None if files.is_empty()
            && folder
                .join(OUTPUT)
                .read_dir()
                .is_ok_and(|mut all| all.next().is_some()) =>
        {
            Err(unexpected("the chart"))
        }
        None => Ok((rendered, String::from_utf8_lossy(&notes).into_owned())),
    }
}

fn unexpected(source: &str) -> String {
    format!(
        "Helm's account of what it rendered of {source} cannot be followed; pass Helm 4.2 as --helm"
    )
}
