//! Helm as a renderer of templates, and nothing more.

use std::collections::{HashMap, VecDeque};
use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::process::{Output, Stdio};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use cluster::Cluster;
use pricelist::archive;
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::OnceCell;
use wording::{Message, message};

use super::chart::{Chart, NOTES};
use super::gateway::{ExpectedCluster, Gateway};
use super::scratch::Scratch;
use super::values::exact_integers;
use crate::manifests;
use crate::manifests::Document;
use crate::record::{Operation, Part};

const TIME_LIMIT: Duration = Duration::from_secs(600);
/// Helm renders the deepest template first, so this one can set what `helm template` has no flag for.
const FIRST_TEMPLATE: &str = "templates/z/z/z/z/z/z/z/z/z/z/z/z/z/z/z/z/release.yaml";
/// `helm template` drops the notes, so this template, the last to be rendered, repeats them.
const NOTES_TEMPLATE: &str = "templates/!notes.yaml";
/// Helm writes its output into this folder. Were it to print it, it would first parse every object
/// again and look up its kind, which doubles its time and fails on a kind that is yet to come.
const OUTPUT: &str = "rendered";
/// Helm loads all of an archive, whereas to a folder it would apply `.helmignore` a second time.
const CHART: &str = "./chart.tgz";

/// Helm 4: the one that was named, else the one on the path, else conda-forge's. It is looked for
/// only when a chart needs it.
pub struct Helm {
    named: Option<PathBuf>,
    found: OnceCell<PathBuf>,
}

impl Helm {
    /// Also deletes what the renderings of a killed process have left.
    pub fn new(named: Option<PathBuf>) -> Self {
        Scratch::sweep();
        Self {
            named,
            found: OnceCell::new(),
        }
    }

    async fn find(&self) -> Result<PathBuf, Message> {
        let on_path = || components::installed("helm");
        if let Some(program) = self.named.clone().or_else(on_path) {
            let version = bound_to_us(&program)
                .args(["version", "--short"])
                .output()
                .await;
            if version.is_ok_and(|version| version.stdout.starts_with(b"v4.")) {
                return std::path::absolute(program).map_err(Message::from);
            }
            if self.named.is_some() {
                return Err(message!("not-helm-4", program));
            }
        }
        let fetch = || components::Cache::default().conda_program("kubernetes-helm", "helm");
        crate::compute(fetch)
            .await
            .map_err(|cause| message!("needs-helm", cause))
    }

    /// The chart's CRDs, objects and hooks, and its notes. Dropping the future ends Helm.
    pub async fn render(
        &self,
        chart: &Chart,
        part: &Part,
        values: &Value,
        cluster: &Cluster,
        expected: ExpectedCluster,
    ) -> Result<(Vec<Document>, String), Message> {
        // Templates see the kinds of the enabled subcharts' CRDs, and only Helm can say which those
        // are. So it is shown them all, and asked again if some prove to be disabled.
        let mut crds = super::crd_names(&chart.definitions_of_subcharts());
        let with = |crds: &[Value]| super::with_crds(expected.discovery.clone(), crds);
        let run = |discovery| {
            let objects = expected.objects.clone();
            self.run(
                chart,
                part,
                values,
                cluster,
                ExpectedCluster { discovery, objects },
            )
        };
        let hoped = with(&crds);
        let rendered = run(hoped.clone()).await?;
        let definitions = rendered.0.iter().filter(|one| one.is_definition());
        let brought = definitions.flat_map(|one| super::crd_names(std::slice::from_ref(one)));
        let brought = Vec::from_iter(brought);
        crds.retain(|crd| brought.contains(crd));
        let coming = with(&crds);
        if coming.resources().count() == hoped.resources().count() {
            return Ok(rendered);
        }
        run(coming).await
    }

    async fn run(
        &self,
        chart: &Chart,
        part: &Part,
        values: &Value,
        cluster: &Cluster,
        expected: ExpectedCluster,
    ) -> Result<(Vec<Document>, String), Message> {
        let program = self.found.get_or_try_init(|| self.find()).await?;
        let integers = exact_integers(values)?;
        let run = async {
            let (folder, gateway) = (Scratch::create()?, Gateway::open().await?);
            fs_err::write(folder.path().join(CHART), packed(chart, part)?)?;
            fs_err::write(folder.path().join("kubeconfig"), gateway.kubeconfig()?)?;
            let command = template(program, folder.path(), part, &integers);
            let output = tokio::select! {
                output = output_for(command, values) => output?,
                never = gateway.serve(cluster.clone(), expected) => match never {},
            };
            std::io::Result::Ok(crate::compute(move || collect(folder.path(), &output)).await)
        };
        match tokio::time::timeout(TIME_LIMIT, run).await {
            Ok(Ok(outcome)) => outcome,
            Ok(Err(cause)) => Err(message!("helm-not-run", cause)),
            Err(_) => Err(message!("helm-too-slow")),
        }
    }
}

/// A command whose process ends when it is dropped and, on Linux, when ours is killed.
fn bound_to_us(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.kill_on_drop(true);
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{Signal, getpid, getppid, set_parent_process_death_signal};
        let us = getpid();
        // The signal comes when the spawning thread ends, and the runtime's workers last as we do.
        let follow = move || {
            set_parent_process_death_signal(Some(Signal::KILL))?;
            let in_time = (getppid() == Some(us)).then_some(());
            in_time.ok_or(rustix::io::Errno::SRCH.into())
        };
        // SAFETY: it makes two system calls, and neither allocates nor takes a lock.
        #[expect(unsafe_code)]
        unsafe {
            command.pre_exec(follow);
        }
    }
    command
}

/// Runs Helm with the values on its standard input, so that they are in no file.
async fn output_for(mut command: Command, values: &Value) -> std::io::Result<Output> {
    command.stdin(Stdio::piped());
    let mut helm = (command.stdout(Stdio::piped()).stderr(Stdio::piped())).spawn()?;
    let (input, text) = (helm.stdin.take(), userfiles::yaml::value_to_string(values));
    let feed = async move {
        let mut input = input.ok_or(std::io::ErrorKind::BrokenPipe)?;
        input.write_all(text.as_bytes()).await
    };
    let (fed, output) = tokio::join!(feed, helm.wait_with_output());
    let output = output?;
    // A Helm that failed before it read them has the better explanation.
    if output.status.success() {
        fed?;
    }
    Ok(output)
}

/// The chart with our own two templates.
fn packed(chart: &Chart, part: &Part) -> std::io::Result<Vec<u8>> {
    let mut files = chart.files.clone();
    let install = part.operation == Operation::Install;
    let facts = [
        ("Revision", part.helm_revision.to_string()),
        ("IsInstall", install.to_string()),
        ("IsUpgrade", (!install).to_string()),
    ];
    let facts =
        facts.map(|(name, value)| format!("{{{{- $_ := set .Release {name:?} {value} -}}}}"));
    files.insert(FIRST_TEMPLATE.to_owned(), facts.concat().into());
    if files.contains_key(NOTES) {
        files.insert(
            NOTES_TEMPLATE.to_owned(),
            br#"notes: {{ include (print .Template.BasePath "/NOTES.txt") . | replace "<no value>" "" | b64enc | quote }}"#.into(),
        );
    }
    archive::pack_quickly(&files, "chart/")
}

fn template(program: &Path, folder: &Path, part: &Part, integers: &[String]) -> Command {
    let mut command = bound_to_us(program);
    command.current_dir(folder);
    command
        .env_clear()
        .env("HOME", folder)
        .env("KUBECONFIG", folder.join("kubeconfig"));
    // Without it a Windows program cannot open a socket.
    command.envs(std::env::var_os("SystemRoot").map(|root| ("SystemRoot", root)));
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
    command.args(["--qps=1000", "--burst-limit=1000", "--values=-"]);
    command.arg(format!("--output-dir={OUTPUT}"));
    command.arg(format!("--namespace={}", part.release.namespace));
    command.args(
        integers
            .iter()
            .map(|assignment| format!("--set={assignment}")),
    );
    command.args(["--", &part.release.name, CHART]);
    command
}

/// The documents in Helm's order, and the notes. Helm names a file each time it adds a piece to it.
fn collect(folder: &Path, output: &Output) -> Result<(Vec<Document>, String), Message> {
    if !output.status.success() {
        let complaint = String::from_utf8_lossy(&output.stderr);
        let complaint = complaint
            .split_once("Error: ")
            .map_or(&*complaint, |(_, error)| error);
        let lines = complaint
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with("Use --debug"));
        return Err(message!(
            "helm-failed",
            words = Message::quote(Vec::from_iter(lines).join(" "))
        ));
    }
    let (log, wrote) = (
        String::from_utf8_lossy(&output.stdout),
        format!("wrote {OUTPUT}{MAIN_SEPARATOR}"),
    );
    let mut files = HashMap::<&str, VecDeque<String>>::new();
    let (mut rendered, mut notes) = (Vec::new(), Vec::new());
    for source in log.lines().filter_map(|line| line.strip_prefix(&wrote)) {
        if !files.contains_key(source) {
            let text = std::fs::read_to_string(folder.join(OUTPUT).join(source))
                .map_err(|cause| message!("helm-output-unreadable", source, cause))?;
            let heading = format!("---\n# Source: {source}\n");
            files.insert(
                source,
                text.split(&heading).skip(1).map(str::to_owned).collect(),
            );
        }
        let piece = files.get_mut(source).and_then(VecDeque::pop_front);
        let documents = manifests::split(
            &source.replace(MAIN_SEPARATOR, "/"),
            &piece.ok_or_else(|| unexpected(Message::verbatim(source)))?,
        )?;
        match documents
            .first()
            .and_then(|document| document.objects.first())
        {
            Some(object) if source.ends_with(NOTES_TEMPLATE) => {
                notes = BASE64_STANDARD
                    .decode(cluster::object::text(&object["notes"]))
                    .unwrap_or_default();
            }
            _ => rendered.extend(documents),
        }
    }
    // Objects that went unread would be taken for objects that the chart has dropped.
    match files.iter().find(|(_, pieces)| !pieces.is_empty()) {
        Some((source, _)) => Err(unexpected(Message::verbatim(source))),
        None if files.is_empty()
            && folder
                .join(OUTPUT)
                .read_dir()
                .is_ok_and(|mut all| all.next().is_some()) =>
        {
            Err(unexpected(message!("the-chart")))
        }
        None => Ok((rendered, String::from_utf8_lossy(&notes).into_owned())),
    }
}

fn unexpected(source: Message) -> Message {
    message!("helm-output-unexpected", source)
}
