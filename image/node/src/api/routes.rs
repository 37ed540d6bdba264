//! What each request does.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Context;
use http::{Request, Response, StatusCode};
use hyper::body::Incoming;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::streams::{self, Body, Download, Upload};
use super::{FAILURE_TRAILER, KEY_HEADER, Refusal, backups, logs, work};
use crate::backup::{self, Key};
use crate::console::{LastBackup, Status};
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
        ("POST", ["packages"]) => {
            let taken = work::alone(upload, |bundle| crate::bundles::take(bundle)).await?;
            ask::<()>(Order::Restart("kubepkg".to_owned())).await?;
            json(&taken)
        }
        ("POST", ["backup"]) => stream(backups::download(parsed(upload).await?)?),
        ("PUT", ["last-backup"]) => {
            let (time, file) = (parsed(upload).await?, None);
            json(
                &blocking(move || {
                    Ok(backup::note_good(
                        "/var".as_ref(),
                        &LastBackup { time, file },
                    )?)
                })
                .await?,
            )
        }
        ("GET", ["backups"]) => json(&blocking(backup::schedule::overview).await?),
        ("POST", ["backups"]) => json(&work::alone(upload, |_| backups::store_now()).await?),
        ("GET", ["backups", name]) => {
            let name = percent_encoding::percent_decode_str(name).decode_utf8()?;
            stream(backups::download_stored(name.into_owned()))
        }
        ("PUT", ["schedule"]) => {
            let begin = |upload: &mut Upload| backups::begin_schedule(upload.json()?);
            json(&work::alone(upload, begin).await?)
        }
        ("DELETE", ["schedule"]) => json(&work::alone(upload, |_| backups::end_schedule()).await?),
        ("POST", ["restore"]) => {
            let key = head
                .headers
                .get(KEY_HEADER)
                .context("the backup's key is missing")?;
            let (key, stored) = (Key(key.to_str()?.to_owned()), query.get("stored").cloned());
            let stage = move |upload: &mut Upload, turn| {
                backups::stage(&key, stored.as_deref(), upload, turn)
            };
            // If the caller goes away meanwhile, this future is dropped, and with it the restore.
            let staged = work::with_turn(upload, stage).await?;
            let reply = json(&staged.summary);
            tokio::spawn(async move {
                order_later(Order::Restore).await;
                drop(staged);
            });
            reply
        }
        ("POST", ["rollback"]) => {
            let version = work::alone(upload, |_| crate::vm::upgrade::fall_back()).await?;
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

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> anyhow::Result<T> {
    tokio::task::spawn_blocking(work).await?
}

async fn ask<T: DeserializeOwned + Send + 'static>(order: Order) -> anyhow::Result<T> {
    blocking(|| Control::connect()?.ask(order)).await
}

async fn parsed<T: DeserializeOwned + Send + 'static>(mut upload: Upload) -> anyhow::Result<T> {
    blocking(move || upload.json()).await
}

/// The order may end this process, so the reply goes first.
fn afterwards(order: Order, answer: &impl Serialize) -> anyhow::Result<Reply> {
    tokio::spawn(order_later(order));
    json(answer)
}

async fn order_later(order: Order) {
    tokio::time::sleep(Duration::from_millis(200)).await;
    let _ = ask::<()>(order).await;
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
