//! `sbom`, `scan` and `images --cluster`: what is in packages.

use std::path::PathBuf;

use clap::Args;
use clap::builder::PossibleValuesParser;
use operations::scan::{self, Finding, SEVERITIES, Verdict};
use pricelist::image::ImageRef;
use pricelist::seed::Chosen;
use serde_json::{Value, json};
use wording::{Message, ensure, message};

use super::Context;
use super::listings::{lines, table};
use super::selection::SelectionFlags;
use crate::output;
use crate::translation::Translated;

#[derive(Args)]
struct SubjectFlags {
    /// Take the versions that the cluster runs
    #[arg(long = "cluster", conflicts_with_all = ["packages", "repo", "without"])]
    #[arg(ru("--кластер", "Взять версии, которые работают в кластере"))]
    installed: bool,
    #[command(flatten)]
    selection: SelectionFlags,
}

impl SubjectFlags {
    async fn packages(self, context: &Context<'_>) -> Result<Vec<Chosen>, Message> {
        match self.installed {
            true => Ok(context.manager().await?.running().await?),
            false => self.selection.selection(context).await?.chosen().await,
        }
    }
}

#[derive(Args)]
pub struct Sbom {
    /// The file to write, instead of standard output
    #[arg(short, long, value_name = "FILE")]
    #[arg(ru("--выход ФАЙЛ", "Записать в этот файл, а не напечатать"))]
    output: Option<PathBuf>,
    /// Date it, as in 2027-01-31T12:00:00Z; without a date, equal packages give equal bytes
    #[arg(long, value_name = "TIME")]
    #[arg(ru(
        "--дата ВРЕМЯ",
        "Поставить дату, например 2027-01-31T12:00:00Z; без неё одинаковые пакеты дают одинаковый файл"
    ))]
    timestamp: Option<jiff::Timestamp>,
    #[command(flatten)]
    subject: SubjectFlags,
}

impl Sbom {
    pub async fn run(self, context: &Context<'_>) -> Result<(), Message> {
        let mut document = pricelist::sbom::cyclonedx(&self.subject.packages(context).await?);
        if let Some(time) = self.timestamp {
            document["metadata"]["timestamp"] = json!(time);
        }
        Ok(match self.output {
            Some(file) => userfiles::write_atomic(file, format!("{document:#}\n")),
            None => output::line(format!("{document:#}")),
        }?)
    }
}

#[derive(Args)]
pub struct Scan {
    /// The scanner; by default the one on the path, else conda-forge's
    #[arg(long, value_name = "FILE")]
    #[arg(ru("--сканер ФАЙЛ", "Сканер; по умолчанию из PATH, иначе с conda-forge"))]
    trivy: Option<PathBuf>,
    /// A further argument for it; may be repeated
    #[arg(long, value_name = "ARGUMENT", allow_hyphen_values = true)]
    #[arg(ru(
        "--аргумент-сканера АРГУМЕНТ",
        "Ещё один аргумент для него; можно повторять"
    ))]
    trivy_arg: Vec<String>,
    /// Scan the images' copies in this registry path
    #[arg(long, value_name = "oci://HOST/PATH")]
    #[arg(ru(
        "--зеркало oci://ХОСТ/ПУТЬ",
        "Проверять копии образов в этом месте реестра"
    ))]
    mirror: Option<String>,
    /// Exit with 1 unless every package is known to have nothing of this severity or worse
    #[arg(long, value_name = "SEVERITY", ignore_case = true, value_parser = PossibleValuesParser::new(&SEVERITIES[..4]))]
    #[arg(ru(
        "--отказ-при УРОВЕНЬ",
        "Завершиться с кодом 1, если есть уязвимости этого уровня и выше или их наличие неизвестно"
    ))]
    fail_on: Option<String>,
    #[command(flatten)]
    subject: SubjectFlags,
}

fn row(one: &Finding) -> [String; 7] {
    std::array::from_fn(|column| match (column, &one.verdict) {
        (0, _) => one.package.clone(),
        (1, _) => one.image.clone().unwrap_or_default(),
        (_, Verdict::Counts(counts)) => counts[column - 2].to_string(),
        _ => "?".to_owned(),
    })
}

fn cause(one: &Finding) -> Option<&Message> {
    match &one.verdict {
        Verdict::Counts(_) => None,
        Verdict::Unknown(cause) | Verdict::Failed(cause) => Some(cause),
    }
}

fn as_json(one: &Finding) -> Value {
    let counts = match one.verdict {
        Verdict::Counts(counts) => Value::from_iter(SEVERITIES.into_iter().zip(counts)),
        _ => Value::Null,
    };
    json!({"package": one.package, "image": one.image, "counts": counts, "notScanned": cause(one).map(Message::to_string)})
}

impl Scan {
    pub async fn run(self, context: &Context<'_>) -> Result<(), Message> {
        let terminal = context.terminal;
        let scan = scan::Scan {
            trivy: self.trivy,
            arguments: self.trivy_arg,
            mirror: self.mirror.as_deref().map(ImageRef::prefix).transpose()?,
        };
        let findings = scan
            .run(&self.subject.packages(context).await?, &terminal.shared())
            .await?;
        context.show(&Vec::from_iter(findings.iter().map(as_json)), || {
            let remarks = lines(
                terminal,
                findings.iter().filter_map(|one| {
                    let what = one.image.as_ref().unwrap_or(&one.package);
                    Some(message!("scan-not-scanned", what, cause = cause(one)?))
                }),
            );
            let rows = table(terminal, message!("scan-header"), findings.iter().map(row));
            format!("{rows}\n{remarks}").trim_end().to_owned()
        })?;
        let is_it = |name: &&str| {
            self.fail_on
                .iter()
                .any(|own| own.eq_ignore_ascii_case(name))
        };
        scan::check(&findings, SEVERITIES.iter().position(is_it))
    }
}

pub async fn unpinned_images(context: &Context<'_>) -> Result<(), Message> {
    let (terminal, all) = (
        context.terminal,
        context.manager().await?.unpinned_images().await?,
    );
    let row = |one: &kubepkg::UnpinnedImage| {
        let packages = Vec::from_iter(one.packages.iter().cloned()).join(",");
        [
            one.namespace.clone(),
            one.owner.clone(),
            one.image.clone(),
            packages,
        ]
    };
    context.show(&all, || match all.is_empty() {
        true => terminal.text(message!("images-all-pinned")),
        false => table(terminal, message!("images-header"), all.iter().map(row)),
    })?;
    ensure!(all.is_empty(), "images-unpinned");
    Ok(())
}
