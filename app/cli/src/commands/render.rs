//! `render`.

use clap::{Args, ValueEnum};
use kubepkg::gitops::{self, Format};
use wording::Message;

use super::Context;
use super::selection::SelectionFlags;
use crate::output;
use crate::translation::Translated;

#[derive(Clone, Copy, ValueEnum)]
enum Tool {
    Flux,
    Argo,
    Helmfile,
}

#[derive(Args)]
#[command(mut_arg("packages", |flag| flag.required(true).help("Each comes with its requirements").ru("ПАКЕТ[@ОГРАНИЧЕНИЕ]", "Каждый берётся со всем, что ему нужно")))]
pub struct Render {
    /// The tool to write for
    #[arg(long = "format", value_name = "TOOL", default_value = "flux")]
    #[arg(ru("--формат ПРОГРАММА", "Для какой программы писать"))]
    tool: Tool,
    /// The namespace that Argo CD runs in
    #[arg(long, value_name = "NAME", default_value = "argocd")]
    #[arg(ru("--подразделение-argo ИМЯ", "Подразделение, где работает Argo CD"))]
    argo_namespace: String,
    /// The Applications' project
    #[arg(long, value_name = "NAME", default_value = "default")]
    #[arg(ru("--проект-argo ИМЯ", "Проект приложений Argo CD"))]
    argo_project: String,
    /// Have Flux reach registries without TLS, as this command then does too
    #[arg(
        long,
        ru(
            "--flux-без-tls",
            "Пусть Flux, как и эта команда, обращается к реестрам без TLS"
        )
    )]
    insecure: bool,
    #[command(flatten)]
    selection: SelectionFlags,
}

impl Render {
    pub async fn run(mut self, context: &Context<'_>) -> Result<(), Message> {
        self.selection.network.registries.plain_http |= self.insecure;
        let selection = self.selection.selection(context).await?;
        let format = match self.tool {
            Tool::Flux => Format::Flux {
                insecure: self.insecure,
            },
            Tool::Argo => Format::Argo {
                namespace: self.argo_namespace,
                project: self.argo_project,
            },
            Tool::Helmfile => Format::Helmfile,
        };
        let packages = selection.chosen().await?;
        let (documents, warnings) = gitops::render(&packages, &format, &selection.fetcher).await?;
        operations::warn_of(&context.terminal, &warnings);
        Ok(output::documents(&documents)?)
    }
}
