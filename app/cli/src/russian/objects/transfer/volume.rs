//! A server cluster's volume of dumps, reached through its central server. That image needs only
//! a shell and the usual small tools.

use anyhow::{Context, bail, ensure};
use futures::stream::BoxStream;
use manifest::{Schemas, api_name, display_name};
use serde_json::Value;

use super::super::api::Cluster;

const CONTAINER: &str = "ragent";

pub struct Volume<'a> {
    client: &'a kube::Client,
    pod: String,
}

/// If `name` is a Выгрузка: its file, and the server cluster on whose volume that is.
pub async fn backup(
    cluster: &Cluster,
    name: &str,
) -> anyhow::Result<Option<(String, Option<String>)>> {
    let kind = cluster.resource("Выгрузка").await?;
    let mut found = None;
    let choose = |backup: Value| {
        if bsl::fold(&display_name(&backup)) == bsl::fold(name)
            || backup["metadata"]["name"] == name
        {
            found = Some(backup);
        }
    };
    (cluster.list(&kind, Some(&cluster.namespace), "", choose)).await?;
    let Some(backup) = found else {
        return Ok(None);
    };
    let field = |object: &Value, part: &str, name: &str| {
        let object = manifest::to_russian(object, &Schemas::built_in());
        let text = object[part][name].as_str();
        text.filter(|text| !text.is_empty()).map(str::to_owned)
    };
    let file = field(&backup, "Состояние", "Файл").with_context(|| {
        format!("у выгрузки «{name}» ещё нет файла; её фазу покажет «1sctl получить выгрузки»")
    })?;
    let owner = field(&backup, "Состояние", "КластерСерверов");
    Ok(Some((file, owner)))
}

impl<'a> Volume<'a> {
    /// Of the named server cluster, or else of the namespace's only one.
    pub async fn find(cluster: &'a Cluster, name: Option<&str>) -> anyhow::Result<Self> {
        let (namespace, mut all) = (&cluster.namespace, Vec::new());
        let kind = cluster.resource("КластерСерверов").await?;
        (cluster.list(&kind, Some(namespace), "", |one| all.push(one))).await?;
        let known =
            Vec::from_iter(all.iter().map(|one| format!("«{}»", display_name(one)))).join(", ");
        let is_named =
            |one: &&Value| name.is_none_or(|name| one["metadata"]["name"] == api_name(name));
        let chosen = match Vec::from_iter(all.iter().filter(is_named))[..] {
            [only] => only,
            _ if all.is_empty() => bail!(
                "в подразделении {namespace} нет кластеров серверов; укажите другое флагом -n"
            ),
            _ => bail!("укажите в --кластер один из кластеров серверов: {known}"),
        };
        let latin = chosen["metadata"]["name"].as_str().unwrap_or_default();
        let usual = format!("{latin}-central-0");
        let central = chosen["status"]["ЦентральныйПод"].as_str();
        let pod = (cluster.resource("Pod").await?).path(namespace, central.unwrap_or(&usual));
        let found = cluster.find(&pod).await?;
        ensure!(
            found.is_some_and(|pod| pod["status"]["phase"] == "Running"),
            "центральный сервер кластера «{}» не запущен; причину покажет \
             «1sctl описать КластерСерверов {latin} -n {namespace}»",
            display_name(chosen)
        );
        let client = &cluster.client;
        Ok(Self { client, pod })
    }

    /// Runs a script in the volume's folder. Its arguments stay text.
    pub async fn run(
        &self,
        script: &str,
        arguments: &[&str],
        input: Option<BoxStream<'_, Vec<u8>>>,
        output: impl FnMut(&[u8]) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let script = format!("cd /vygruzki\n{script}");
        let words = [&["sh", "-ec", &script, "sh"], arguments].concat();
        let words = Vec::from_iter(words.into_iter().map(str::to_owned));
        let (code, errors) =
            operator::exec(self.client, &self.pod, CONTAINER, &words, input, output).await?;
        let errors = String::from_utf8_lossy(&errors);
        ensure!(code == 0, "в поде: {} (код {code})", errors.trim());
        Ok(())
    }

    async fn ask(&self, script: &str, arguments: &[&str]) -> anyhow::Result<String> {
        let mut answer = Vec::new();
        let keep = |data: &[u8]| {
            answer.extend(data);
            Ok(())
        };
        self.run(script, arguments, None, keep).await?;
        Ok(String::from_utf8_lossy(&answer).into_owned())
    }

    pub async fn checksum(&self, name: &str) -> anyhow::Result<Option<String>> {
        let answer = (self.ask(r#"[ ! -e "./$1" ] || sha256sum <"./$1""#, &[name])).await?;
        Ok(answer.split_whitespace().next().map(str::to_owned))
    }

    pub async fn free_bytes(&self) -> anyhow::Result<u64> {
        let answer = self.ask("stat -fc '%a %S' .", &[]).await?;
        let numbers = answer.split_whitespace().map(str::parse::<u64>);
        (numbers.product::<Result<_, _>>()).context("под не назвал свободное место")
    }

    /// Names and sizes of the finished files.
    pub async fn files(&self) -> anyhow::Result<Vec<(String, u64)>> {
        let script = r#"for file in ./*; do [ ! -f "$file" ] || stat -Lc '%s %n' "$file"; done"#;
        let file = |line: &str| {
            let (size, name) = line.split_once(" ./")?;
            Some((name.to_owned(), size.parse().ok()?))
        };
        Ok((self.ask(script, &[]).await?.lines().filter_map(file)).collect())
    }
}
