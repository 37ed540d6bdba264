//! What each request does.

use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, Path, Query, Request};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::middleware::map_request;
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get, post, put};
use axum::{Json, Router};
use protocol::api::{Claim, KEY_HEADER, Refusal, Taken};
use protocol::backup::{Key, Overview, Summary};
use protocol::storage::{Contents, Terms};
use protocol::{LastBackup, Status};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use wording::{Context, Message, ensure, message};

use super::storage::Connected;
use super::streams::{Download, Upload, blocking};
use super::subject::Subject;
use super::{backups, exclusive, logs, members, schedule};
use crate::control::{self, Command};
use crate::layout::{LOGS, RUN};
use crate::owner;
use crate::platform::Ending;
use crate::vm::upgrade;

pub(super) struct Refused(StatusCode, Message);

impl From<Message> for Refused {
    fn from(cause: Message) -> Self {
        Self(StatusCode::CONFLICT, cause)
    }
}

impl IntoResponse for Refused {
    fn into_response(self) -> Response {
        (self.0, Json(Refusal::new(self.1))).into_response()
    }
}

pub(super) type Reply<T> = Result<Json<T>, Refused>;

fn open() -> Router {
    Router::new()
        .route("/v1/health", get(health))
        .route("/v1/ca", get(authority))
}

pub fn for_anyone() -> Router {
    let refuse = async || Refused(StatusCode::UNAUTHORIZED, message!("api-unauthorized"));
    open()
        .merge(members::for_anyone())
        .fallback(refuse)
        .method_not_allowed_fallback(refuse)
}

pub fn for_anyone_while_unowned() -> Router {
    let refuse = async || Refused(StatusCode::FORBIDDEN, message!("api-unowned"));
    open()
        .route("/v1/claim", post(claim))
        .layer(DefaultBodyLimit::max(16 << 10))
        .fallback(refuse)
        .method_not_allowed_fallback(refuse)
}

pub fn for_administrator() -> Router {
    let unknown = async || Refused(StatusCode::NOT_FOUND, message!("api-unknown"));
    open()
        .route("/v1/claim", post(async || Json(())))
        .route("/v1/status", get(status))
        .route("/v1/services/{name}/log", get(log))
        .route("/v1/services/{name}/restart", post(restart))
        .route(
            "/v1/reboot",
            post(async || afterwards(Command::End(Ending::Reboot), ())),
        )
        .route(
            "/v1/shutdown",
            post(async || afterwards(Command::End(Ending::PowerOff), ())),
        )
        .route("/v1/upgrade", post(install_upgrade))
        .route("/v1/rollback", post(roll_back))
        .route("/v1/packages", post(take_packages))
        .route("/v1/backup", post(back_up))
        .route("/v1/last-backup", put(note_backup))
        .route("/v1/backups", get(list_backups).post(store_backup))
        .route("/v1/backups/{name}", get(stored_backup))
        .route("/v1/schedule", put(begin_schedule).delete(end_schedule))
        .route(
            "/v1/storage",
            get(list_storage)
                .put(connect_storage)
                .delete(disconnect_storage),
        )
        .route("/v1/storage/terms", get(storage_terms))
        .route("/v1/storage/copies", post(send_backup))
        .route("/v1/storage/copies/{name}", delete(delete_copy))
        .route("/v1/restore", post(restore))
        .merge(members::for_administrator())
        .fallback(unknown)
        .method_not_allowed_fallback(unknown)
        .layer(map_request(log_changes))
}

async fn log_changes(request: Request) -> Request {
    let (method, path) = (request.method(), request.uri().path());
    if method != Method::GET {
        println!("{:.0} {method} {path}", jiff::Timestamp::now());
    }
    request
}

/// For a monitoring system. It tells no more than its status code does.
async fn health() -> Result<&'static str, Refused> {
    match status().await.is_ok_and(|status| status.is_healthy()) {
        true => Ok("ok\n"),
        false => Err(Refused(
            StatusCode::SERVICE_UNAVAILABLE,
            message!("api-not-ready"),
        )),
    }
}

async fn authority() -> Result<String, Refused> {
    Ok(fs_err::read_to_string(format!("{RUN}/ca.crt")).map_err(Message::from)?)
}

/// All callers together get one guess a second. It comes after the wait, so leaving early gains nothing.
async fn claim(body: Bytes) -> Reply<()> {
    static TURN: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
    let (claim, _turn) = (parse::<Claim>(&body)?, TURN.lock().await);
    tokio::time::sleep(Duration::from_secs(1)).await;
    let shown = ask::<Status>(Command::Status).await?.claim_code;
    let digits = |code: &str| String::from_iter(code.chars().filter(char::is_ascii_digit));
    // The status may not yet have heard of the last claim.
    let outcome = match shown.filter(|_| !owner::outlasts_the_root()) {
        None => Err(message!("claim-closed")),
        Some(shown) if digits(&shown) != digits(&claim.code) => Err(message!("claim-wrong-code")),
        Some(_) => owner::hand_over(&claim.authority),
    };
    Ok(Json(outcome?))
}

async fn status() -> Reply<Status> {
    Ok(Json(ask(Command::Status).await?))
}

#[derive(Deserialize)]
struct LogQuery {
    lines: Option<usize>,
    follow: Option<String>,
}

async fn log(Path(name): Path<String>, Query(query): Query<LogQuery>) -> Result<Response, Refused> {
    check_service(&name, logs::names()).await?;
    Ok(Download::of(move |out| {
        let tail = logs::Tail::open(LOGS.as_ref(), &name, query.lines.unwrap_or(usize::MAX), out)?;
        if query.follow.is_some() {
            tail.follow(out, Download::is_wanted)?;
        }
        Ok(())
    }))
}

async fn restart(Path(name): Path<String>) -> Reply<()> {
    check_service(&name, Vec::new()).await?;
    afterwards(Command::Restart(name), ())
}

/// It must be one of this boot's, or among the `known`.
async fn check_service(name: &String, mut known: Vec<String>) -> Result<(), Message> {
    known.extend(ask::<Status>(Command::Status).await?.services.into_keys());
    known.sort();
    known.dedup();
    ensure!(known.contains(name), "api-no-service", known);
    Ok(())
}

async fn install_upgrade(body: Body) -> Reply<String> {
    let version = exclusive::run(body, |bundle| upgrade::install(bundle)).await?;
    afterwards(Command::End(Ending::Reboot), version)
}

async fn roll_back(body: Body) -> Reply<String> {
    let version = exclusive::run(body, |_| upgrade::fall_back()).await?;
    // The other slot may have no image policy, and no pod would start for want of its webhook.
    let withdraw = async {
        let client = crate::configs::client("prepare").await?;
        Ok::<_, Message>(kubepkg::controller::withdraw_image_policy(client).await?)
    };
    if let Ok(Err(cause)) = tokio::time::timeout(Duration::from_secs(10), withdraw).await {
        println!("the image policy was not withdrawn: {cause}");
    }
    afterwards(Command::End(Ending::Reboot), version)
}

async fn take_packages(body: Body) -> Reply<Taken> {
    let taken = exclusive::run(body, |bundle| {
        members::refuse_on_worker().and_then(|()| crate::bundles::take(bundle))
    })
    .await?;
    ask::<()>(Command::Restart("kubepkg".to_owned())).await?;
    Ok(Json(taken))
}

#[derive(Deserialize)]
struct BackupQuery {
    worker: Option<String>,
    file: Option<String>,
}

async fn back_up(Query(query): Query<BackupQuery>, body: Bytes) -> Result<Response, Refused> {
    let (recipient, permit) = (parse(&body)?, exclusive::permit()?);
    Ok(Download::of(move |out| {
        let _permit = permit;
        Subject(query.worker.as_deref()).write(&recipient, out)
    }))
}

async fn note_backup(
    Query(BackupQuery { worker, file }): Query<BackupQuery>,
    body: Bytes,
) -> Reply<()> {
    let last = LastBackup {
        time: parse(&body)?,
        file,
    };
    Ok(Json(
        blocking(move || Subject(worker.as_deref()).note(&last)).await?,
    ))
}

async fn list_backups() -> Reply<Overview> {
    Ok(Json(blocking(schedule::overview).await?))
}

async fn store_backup(body: Body) -> Reply<String> {
    Ok(Json(exclusive::run(body, |_| backups::store_now()).await?))
}

async fn stored_backup(Path(name): Path<String>) -> Response {
    Download::of(move |out| {
        backups::with_named(&name, |file| Ok(std::io::copy(file, out).map(drop)?))
    })
}

async fn begin_schedule(body: Bytes) -> Reply<String> {
    let new = parse(&body)?;
    Ok(Json(
        exclusive::run(Body::empty(), |_| backups::begin_schedule(new)).await?,
    ))
}

async fn end_schedule(body: Body) -> Reply<()> {
    Ok(Json(
        exclusive::run(body, |_| backups::end_schedule()).await?,
    ))
}

async fn list_storage() -> Reply<Contents> {
    Ok(Json(blocking(|| Connected::required()?.contents()).await?))
}

async fn storage_terms() -> Reply<Option<Terms>> {
    Ok(Json(Connected::read()?.map(Connected::terms)))
}

async fn connect_storage(body: Bytes) -> Reply<()> {
    let new = parse(&body)?;
    Ok(Json(
        exclusive::run(Body::empty(), |_| backups::set_storage(Some(new))).await?,
    ))
}

async fn disconnect_storage(body: Body) -> Reply<()> {
    Ok(Json(
        exclusive::run(body, |_| backups::set_storage(None)).await?,
    ))
}

async fn send_backup(body: Body) -> Reply<String> {
    Ok(Json(exclusive::run(body, |_| backups::send_now()).await?))
}

async fn delete_copy(Path(name): Path<String>) -> Reply<()> {
    Ok(Json(
        blocking(move || Connected::required()?.remote()?.delete(&name)).await?,
    ))
}

#[derive(Deserialize)]
struct RestoreQuery {
    stored: Option<String>,
}

async fn restore(
    Query(query): Query<RestoreQuery>,
    headers: HeaderMap,
    body: Body,
) -> Reply<Summary> {
    let key = headers.get(KEY_HEADER).and_then(|key| key.to_str().ok());
    let key = Key(key.context(|| message!("api-no-key"))?.to_owned());
    let stage = move |upload: &mut Upload, permit| {
        backups::stage(&key, query.stored.as_deref(), upload, permit)
    };
    // If the caller goes away meanwhile, this future is dropped, and with it the restore.
    let staged = exclusive::with_permit(body, stage).await?;
    let summary = staged.summary.clone();
    tokio::spawn(async move {
        ask_later(Command::Restore).await;
        drop(staged);
    });
    Ok(Json(summary))
}

/// Unlike axum's `Json`, this asks for no content type, which clients do not send.
pub(super) fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Message> {
    serde_json::from_slice(body).map_err(Message::quote)
}

pub(super) async fn ask<T: DeserializeOwned + Send + 'static>(
    command: Command,
) -> Result<T, Message> {
    blocking(|| control::ask(command)).await
}

/// The command may end this process, so the reply goes first.
pub(super) fn afterwards<T>(command: Command, answer: T) -> Reply<T> {
    tokio::spawn(ask_later(command));
    Ok(Json(answer))
}

async fn ask_later(command: Command) {
    tokio::time::sleep(Duration::from_millis(200)).await;
    let _ = ask::<()>(command).await;
}
