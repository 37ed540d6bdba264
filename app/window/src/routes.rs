//! What each address answers.
//!
//! A `GET` gives only the empty frame, whose script then asks for the same address with a `POST`.
//! So a link can open a view, and never run a command.

use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, FromRequest, Path, State};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::middleware::from_fn_with_state;
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post, put};
use maud::{DOCTYPE, html};
use operations::objects::transfer::amount;
use operations::reports::Format;
use wording::{Context, message};

use crate::access::{CALLER, header};
use crate::guard::{Refused, Token, Visitor, guard};
use crate::params::Params;
use crate::request::Request;
use crate::served::{ENTRANCE, entrance};
use crate::threads::apart;
use crate::{App, Home, changes, commands, files, form, views};

/// Of a form's fields together, as they are sent. An object of the largest size is there thrice.
const LARGEST_FORM: usize = 32 << 20;
const MOST_FIELDS: usize = 100_000;
/// The form of one who has not entered.
const LARGEST_ENTRY: usize = 32 << 10;

macro_rules! assets {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../assets/", $name)))),*] };
}

const ASSETS: [(&str, &str); 15] = assets!(
    "icon.svg",
    "style.css",
    "main.js",
    "actions.js",
    "console.js",
    "cells.js",
    "columns.js",
    "dom.js",
    "entrance.js",
    "form.js",
    "frame.js",
    "grid.js",
    "keys.js",
    "server.js",
    "tabs.js"
);

pub fn all(app: Arc<App>) -> Router {
    let unknown = async || Refused(StatusCode::NOT_FOUND, message!("no-view"));
    Router::new()
        .route("/", get(frame).post(view))
        .route("/{view}", get(frame).post(view))
        .route("/do/{command}", post(command))
        .route(
            &format!("{ENTRANCE}{{step}}"),
            post(entrance::answer).layer(DefaultBodyLimit::max(LARGEST_ENTRY)),
        )
        .route(
            "/api/changes",
            post(async |request: Request| changes::follow(request)),
        )
        .route("/api/upload", put(files::receive))
        .route("/files/{ticket}", get(files::send))
        .route("/assets/{name}", get(asset))
        .fallback(unknown)
        .method_not_allowed_fallback(unknown)
        .layer(from_fn_with_state(app.clone(), guard))
        .with_state(app)
}

async fn frame(State(app): State<Arc<App>>, request: axum::extract::Request) -> Html<String> {
    let token = request.extensions().get::<Token>();
    let page = html! {
        (DOCTYPE)
        html lang="ru" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                @if let Some(Token(token)) = token { meta name="token" content=(token); }
                @if let Home::Served(_) = app.home { meta name="entrance" content=(ENTRANCE); }
                title { "1Ж:Предприятие" }
                link rel="icon" href="/assets/icon.svg";
                link rel="stylesheet" href="/assets/style.css";
                script type="module" src="/assets/main.js" {}
            }
            body { noscript { "Окну нужен JavaScript. Разрешите его для этого адреса." } }
        }
    };
    Html(page.into_string())
}

async fn asset(Path(name): Path<String>) -> Result<impl IntoResponse, Refused> {
    let found = ASSETS.iter().find(|(known, _)| *known == name);
    let (_, content) = found.ok_or(Refused(StatusCode::NOT_FOUND, message!("no-view")))?;
    let media_type = match name.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    Ok(([(CONTENT_TYPE, media_type)], *content))
}

/// The name is the last part of the path, which for every view and command is plain ASCII.
impl FromRequest<Arc<App>> for Request {
    type Rejection = Refused;

    async fn from_request(sent: axum::extract::Request, app: &Arc<App>) -> Result<Self, Refused> {
        let (mut head, body) = sent.into_parts();
        let visitor = head.extensions.remove::<Visitor>();
        let visitor = visitor.ok_or(Refused(StatusCode::UNAUTHORIZED, message!("no-session")))?;
        let body = axum::body::to_bytes(body, LARGEST_FORM)
            .await
            .map_err(|_| {
                let cause = message!("too-large", limit = amount(LARGEST_FORM as u64));
                Refused(StatusCode::PAYLOAD_TOO_LARGE, cause)
            })?;
        Ok(Self {
            app: app.clone(),
            name: (head.uri.path().rsplit('/').next().unwrap_or_default()).to_owned(),
            params: Params::parse_at_most(
                MOST_FIELDS,
                &[head.uri.query().unwrap_or_default().as_bytes(), &body],
            )?,
            caller: header(&head.headers, CALLER).unwrap_or_default().to_owned(),
            visitor,
        })
    }
}

async fn view(request: Request) -> Result<Response, Refused> {
    let answer = apart(async move || {
        let page = views::show(&request).await?;
        if !request.has("_export") {
            return Ok(Html(page.render(&request).into_string()).into_response());
        }
        let name = files::disposition(&format!("{}.xlsx", page.title));
        let report = page.report(&request).context(|| message!("no-view"))?;
        Ok(([(CONTENT_DISPOSITION, name)], report.encode(Format::Xlsx)?).into_response())
    });
    Ok(answer.await?)
}

async fn command(request: Request) -> Result<Html<String>, Refused> {
    let page = apart(async move || {
        let page = match request.name.as_str() {
            "edit" => form::edit(&request).await?,
            _ => views::job(&*commands::dispatch(&request).await?),
        };
        Ok(page.render(&request).into_string())
    });
    Ok(Html(page.await?))
}
