//! `журнал`

use std::io::{ErrorKind, Write};

use anyhow::{Context, bail};
use futures::AsyncBufReadExt;
use serde_json::Value;

use super::api::{Cluster, with_query};
use crate::output;
use crate::russian::Global;

#[derive(clap::Args)]
pub struct Logs {
    /// Имя пода
    #[arg(value_name = "ПОД")]
    pod: String,
    /// Контейнер, если в поде их несколько
    #[arg(
        long = "контейнер",
        visible_alias = "container",
        short = 'c',
        value_name = "ИМЯ"
    )]
    container: Option<String>,
    /// Показывать новые записи, пока контейнер работает
    #[arg(long = "следить", visible_alias = "follow", short = 'f')]
    follow: bool,
    /// Начать с этого числа последних записей
    #[arg(long = "последние", visible_alias = "tail", value_name = "ЧИСЛО")]
    tail: Option<u32>,
    /// Журнал прошлого запуска контейнера
    #[arg(long = "прошлый", visible_alias = "previous", short = 'p')]
    previous: bool,
}

impl Logs {
    fn container(&self, pod: &Value) -> anyhow::Result<String> {
        let lists = ["containers", "initContainers", "ephemeralContainers"]
            .map(|list| pod["spec"][list].as_array());
        let names = Vec::from_iter(
            lists
                .into_iter()
                .flatten()
                .flatten()
                .filter_map(|container| container["name"].as_str()),
        );
        let usual = pod["metadata"]["annotations"]["kubectl.kubernetes.io/default-container"]
            .as_str()
            .or(names.first().copied())
            .unwrap_or_default();
        let chosen = self
            .container
            .as_deref()
            .map_or(usual.to_owned(), manifest::api_name);
        if !names.contains(&chosen.as_str()) {
            bail!("в поде нет контейнера {chosen}; есть: {}", names.join(", "));
        }
        if self.container.is_none() && names.len() > 1 {
            output::note(format!(
                "Показан контейнер {chosen} из: {}",
                names.join(", ")
            ));
        }
        Ok(chosen)
    }

    pub async fn run(self, global: &Global) -> anyhow::Result<()> {
        let cluster = Cluster::connect(global).await?;
        let (pod, path) = cluster
            .named(&cluster.resource("Pod").await?, &self.pod)
            .await
            .context("журнал не получен")?;
        let container = self.container(&pod)?;
        if pod["spec"]["nodeName"].is_null() {
            bail!(
                "под «{}» ещё не назначен на узел, и журнала у него нет; причину покажет «1sctl описать под {}»",
                self.pod,
                manifest::api_name(&self.pod)
            );
        }
        let (follow, previous, tail) = (
            self.follow.to_string(),
            self.previous.to_string(),
            self.tail.map(|count| count.to_string()),
        );
        let mut query = vec![
            ("container", container.as_str()),
            ("follow", &follow),
            ("previous", &previous),
        ];
        query.extend(tail.as_deref().map(|count| ("tailLines", count)));
        let request =
            http::Request::get(with_query(&format!("{path}/log"), &query)).body(Vec::new())?;
        let mut log = std::pin::pin!(
            cluster
                .client
                .request_stream(request)
                .await
                .context("журнал не получен")?
        );
        let mut screen = std::io::stdout();
        loop {
            let chunk = log.fill_buf().await.context("журнал оборвался")?;
            let length = chunk.len();
            match screen.write_all(chunk).and_then(|()| screen.flush()) {
                Err(error) if error.kind() != ErrorKind::BrokenPipe => return Err(error.into()),
                Ok(()) if length > 0 => log.consume_unpin(length),
                _ => return Ok(()),
            }
        }
    }
}
