//! The requests about a cluster of several nodes.

use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, Path, Query};
use axum::routing::{delete, get, post};
use axum::{Extension, Json, Router};
use protocol::members::{Grant, Invited, Pace, Standing};
use wording::{Message, bail};

use super::exclusive;
use super::routes::{Reply, afterwards, ask, parse};
use crate::control::Command;
use crate::members::presence::{self, Caller};
use crate::members::{drain, rollout, tickets};
use crate::platform::Ending;
use crate::worker;

pub fn for_anyone() -> Router {
    let enrol = async |body: Bytes| -> Reply<Grant> { Ok(Json(tickets::enrol(&parse(&body)?)?)) };
    Router::new()
        .route("/v1/enrolment", post(enrol))
        .layer(DefaultBodyLimit::max(16 << 10))
}

pub fn for_workers() -> Router {
    let answer = async |Extension(caller): Extension<Caller>, body: Bytes| -> Reply<Standing> {
        Ok(Json(presence::answer(caller, parse(&body)?).await?))
    };
    Router::new().route("/v1/heartbeat", post(answer))
}

pub fn for_administrator() -> Router {
    Router::new()
        .route("/v1/tickets", post(invite))
        .route("/v1/join", post(join))
        .route("/v1/members", get(async || reply(presence::list())))
        .route(
            "/v1/members/{name}",
            delete(async |Path(name): Path<String>| reply(drain::exclude(&name).await)),
        )
        .route(
            "/v1/members/{name}/volumes",
            get(async |Path(name): Path<String>| reply(drain::claims(&name).await)),
        )
        .route(
            "/v1/members/{name}/drain",
            post(async |Path(name): Path<String>| reply(drain::drain(&name).await)),
        )
        .route("/v1/rollout", post(upgrade_all))
}

fn reply<T>(outcome: Result<T, Message>) -> Reply<T> {
    Ok(Json(outcome?))
}

pub fn refuse_on_worker() -> Result<(), Message> {
    match worker::current() {
        Some(worker) => bail!("worker-not-for-it", host = worker.ticket.host),
        None => Ok(()),
    }
}

async fn invite(body: Bytes) -> Reply<Invited> {
    refuse_on_worker()?;
    reply(tickets::invite(parse(&body)?))
}

async fn join(body: Bytes) -> Reply<()> {
    let (joining, status, _permit) = (
        parse(&body)?,
        ask(Command::Status).await?,
        exclusive::permit()?,
    );
    // The reboot must follow a stored join even if the caller has gone.
    let join = tokio::spawn(async move {
        worker::join(joining, &status).await?;
        afterwards(Command::End(Ending::Reboot), ())
    });
    join.await.map_err(Message::quote)?
}

async fn upgrade_all(Query(pace): Query<Pace>, body: Body) -> Reply<String> {
    let begin = move |bundle: &mut super::streams::Upload| {
        refuse_on_worker().and_then(|()| rollout::begin(bundle, pace))
    };
    match exclusive::run(body, begin).await? {
        (version, true) => afterwards(Command::End(Ending::Reboot), version),
        (version, false) => Ok(Json(version)),
    }
}
