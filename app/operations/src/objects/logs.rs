//! A pod's log.

use cluster::object::{list, text};
use cluster::{Resource, with_query};
use futures::AsyncBufRead;
use manifest::api_name;
use serde_json::Value;
use wording::{Context, Message, ensure, message};

use super::connection::Connection;
use crate::Reporter;

pub struct LogOptions {
    /// Needed only if the pod's usual one is not meant.
    pub container: Option<String>,
    pub follow: bool,
    /// How many of the last lines to begin with.
    pub tail: Option<u32>,
    /// The log of the container's previous run.
    pub previous: bool,
}

fn container(pod: &Value, given: Option<&str>, reporter: &dyn Reporter) -> Result<String, Message> {
    let lists = ["containers", "initContainers", "ephemeralContainers"];
    let all = lists.iter().flat_map(|field| list(&pod["spec"][field]));
    let names = Vec::from_iter(all.map(|container| text(&container["name"])));
    let usual = pod["metadata"]["annotations"]["kubectl.kubernetes.io/default-container"].as_str();
    let usual = usual.or(names.first().copied()).unwrap_or_default();
    let chosen = given.map_or(usual.to_owned(), api_name);
    ensure!(
        names.contains(&chosen.as_str()),
        "log-no-container",
        chosen,
        names
    );
    if given.is_none() && names.len() > 1 {
        reporter.progress(message!("log-container", chosen, names));
    }
    Ok(chosen)
}

pub async fn log(
    connection: &Connection,
    name: &str,
    options: &LogOptions,
    reporter: &dyn Reporter,
) -> Result<impl AsyncBufRead + use<>, Message> {
    let (pods, failed) = (connection.kind_of(&Resource::pods()), || {
        message!("log-failed")
    });
    let pod = connection.named(&pods, name).await.context(failed)?;
    let container = container(&pod.json, options.container.as_deref(), reporter)?;
    let is_placed = !pod.json["spec"]["nodeName"].is_null();
    ensure!(is_placed, "log-unscheduled", name, latin = api_name(name));
    let tail = options.tail.map(|count| count.to_string());
    let query = [
        ("container", &*container),
        ("follow", &options.follow.to_string()),
        ("previous", &options.previous.to_string()),
        ("tailLines", tail.as_deref().unwrap_or_default()),
    ];
    let path = with_query(&format!("{}/log", pod.path()), &query);
    connection.cluster.stream(&path).await.context(failed)
}
