//! What each request does.

use std::collections::BTreeMap;
use std::time::Duration;

use http::{Request, Response, StatusCode};
use hyper::body::Incoming;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::streams::{self, Body, Download, Upload};
use super::{FAILURE_TRAILER, Refusal, logs, work};
use crate::console::Status;
use crate::control::{Control, Order};
use crate::init::Ending;
use crate::layout::{LOGS, RUN};

type Reply = Response<Body>;

pub async fn answer(request: Request<Incoming>, is_administrator: bool) -> Reply {
    let (head, body) = request.into_parts();
    let path = Vec::from_iter(head.uri.path().split('/').skip(1));
    let outcome = match (head.method.as_str(), &path[..]) {
        ("GET", ["v1", "health"]) => health().await,
        ("GET", ["v1", "ca"]) => authority(),
        _ if !is_administrator => Ok(refuse(
            StatusCode::UNAUTHORIZED,
            "this needs the administrator's certificate",
        )),
        (method, ["v1", path @ ..]) => {
            if method != "GET" {
                println!("{:.0} {method} {}", jiff::Timestamp::now(), head.uri.path());
            }
            administer(&head, path, body).await
        }
        _ => Ok(unknown()),
    };
    outcome.unwrap_or_else(|error| refuse(StatusCode::CONFLICT, format!("{error:#}")))
}

async fn administer(
    head: &http::request::Parts,
    path: &[&str],
    body: Incoming,
) -> anyhow::Result<Reply> {
    let query = url::form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
    let query = BTreeMap::from_iter(query.into_owned());
    let upload = Upload::new(body);
    match (head.method.as_str(), path) {
        ("GET", ["status"]) => json(&ask::<Status>(Order::Status).await?),
        ("GET", ["services", name, "log"]) => {
            let mut known = logs::names();
            known.extend(ask::<Status>(Order::Status).await?.services.into_keys());
            let name = service(name, known)?;
            let lines = query.get("lines").map_or(Ok(usize::MAX), |n| n.parse())?;
            stream(Download::of(move |out| {
                let tail = logs::Tail::open(LOGS.as_ref(), &name, lines, out)?;
                if query.contains_key("follow") {
                    tail.follow(out, Download::is_wanted)?;
                }
                Ok(())
            }))
        }
        ("POST", ["services", name, "restart"]) => {
            let known = ask::<Status>(Order::Status).await?.services.into_keys();
            afterwards(Order::Restart(service(name, known.collect())?), &())
        }
        ("POST", ["reboot"]) => afterwards(Order::End(Ending::Reboot), &()),
        ("POST", ["shutdown"]) => afterwards(Order::End(Ending::PowerOff), &()),
        ("POST", ["upgrade"]) => {
            let version = work::alone(upload, work::install_upgrade).await?;
            afterwards(Order::End(Ending::Reboot), &version)
        }
        _ => Ok(unknown()),
    }
}

fn service(name: &str, mut known: Vec<String>) -> anyhow::Result<String> {
    known.sort();
    known.dedup();
    anyhow::ensure!(
        known.iter().any(|other| other == name),
        "there is no such service; there are: {}",
        known.join(", ")
    );
    Ok(name.to_owned())
}

/// For a monitoring system. It tells no more than its status code does.
async fn health() -> anyhow::Result<Reply> {
    let status = ask::<Status>(Order::Status).await;
    Ok(match status.is_ok_and(|status| status.is_healthy()) {
        true => Reply::new(streams::whole("ok\n")),
        false => refuse(StatusCode::SERVICE_UNAVAILABLE, "not ready"),
    })
}

fn authority() -> anyhow::Result<Reply> {
    let certificate = fs_err::read(format!("{RUN}/ca.crt"))?;
    Ok(Reply::new(streams::whole(certificate)))
}

async fn ask<T: DeserializeOwned + Send + 'static>(order: Order) -> anyhow::Result<T> {
    tokio::task::spawn_blocking(|| Control::connect()?.ask(order)).await?
}

/// The order may end this process, so the reply goes first.
fn afterwards(order: Order, answer: &impl Serialize) -> anyhow::Result<Reply> {
    tokio::spawn(async {
        tokio::time::sleep(Duration::from_millis(200)).await;
        ask::<()>(order).await
    });
    json(answer)
}

fn json(value: &impl Serialize) -> anyhow::Result<Reply> {
    let reply = Response::builder().header("content-type", "application/json");
    Ok(reply.body(streams::whole(serde_json::to_vec(value)?))?)
}

fn stream(body: Body) -> anyhow::Result<Reply> {
    let reply = Response::builder().header("trailer", FAILURE_TRAILER);
    Ok(reply.body(body)?)
}

fn unknown() -> Reply {
    let cause = "the node does not know this request; it speaks /v1, and may be older than 1sctl";
    refuse(StatusCode::NOT_FOUND, cause)
}

fn refuse(code: StatusCode, cause: impl Into<String>) -> Reply {
    let error = cause.into();
    let mut reply = json(&Refusal { error }).unwrap_or_default();
    *reply.status_mut() = code;
    reply
}
