//! `download URL FILE`, for an image that has no curl. BusyBox's wget verifies no certificate, and
//! cannot reach HTTPS through a proxy.

use std::io::Write;
use std::time::Duration;

use anyhow::{Context, bail};

const SILENCE: Duration = Duration::from_secs(120);

/// The proxy and the authorities come from the environment.
pub async fn run(words: &[String]) -> anyhow::Result<()> {
    let [url, file] = words else {
        bail!("Нужны адрес и имя файла");
    };
    components::use_tls();
    // The address may hold a token.
    let failed = reqwest::Error::without_url;
    let client = reqwest::Client::builder().read_timeout(SILENCE).build()?;
    let answer = client.get(url).send().await;
    let mut answer = (answer.and_then(reqwest::Response::error_for_status))
        .map_err(failed)
        .context("Файл не получен")?;
    let mut file = fs_err::File::create(file)?;
    while let Some(piece) = answer.chunk().await.map_err(failed)? {
        file.write_all(&piece)?;
    }
    Ok(())
}
