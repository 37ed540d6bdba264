//! What every request passes first.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{HOST, ORIGIN, SET_COOKIE};
use axum::http::{HeaderName, HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use operations::people::Person;
use wording::{Message, message};

use crate::access::{self, Access, SECRET, header};
use crate::params::Params;
use crate::served::{ENTRANCE, Served};
use crate::{App, Home, pointers};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
                      connect-src 'self'; form-action 'none'; base-uri 'none'; frame-ancestors 'none'";

/// The page shows its text.
pub struct Refused(pub StatusCode, pub Message);

impl From<Message> for Refused {
    fn from(cause: Message) -> Self {
        Self(StatusCode::UNPROCESSABLE_ENTITY, cause)
    }
}

impl IntoResponse for Refused {
    fn into_response(self) -> Response {
        (self.0, pointers::explained(self.1)).into_response()
    }
}

/// Whoever has been let in: a person of the cluster, or else the user of this machine.
#[derive(Clone)]
pub struct Visitor(pub Option<Person>);

impl Visitor {
    /// What marks their jobs and files.
    pub fn account(&self) -> &str {
        self.0.as_ref().map_or("", Person::account)
    }
}

/// What the secret of this request was traded for.
#[derive(Clone)]
pub struct Token(pub String);

pub async fn guard(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let outcome = match &app.home {
        Home::Local(access) => locally(access, request, next).await,
        Home::Served(served) => in_pod(served, request, next).await,
    };
    let mut response = outcome.into_response();
    for (name, value) in [
        ("content-security-policy", POLICY),
        ("cross-origin-opener-policy", "same-origin"),
        ("cross-origin-resource-policy", "same-origin"),
        ("x-content-type-options", "nosniff"),
        ("referrer-policy", "same-origin"),
        ("cache-control", "no-store"),
    ] {
        let (name, value) = (
            HeaderName::from_static(name),
            HeaderValue::from_static(value),
        );
        response.headers_mut().insert(name, value);
    }
    response
}

async fn locally(access: &Access, mut request: Request, next: Next) -> Result<Response, Refused> {
    let (headers, is_read) = (request.headers(), request.method() == Method::GET);
    if !access::is_own(headers) {
        return Err(Refused(StatusCode::FORBIDDEN, message!("foreign")));
    }
    let query = Params::parse(&[request.uri().query().unwrap_or_default().as_bytes()]);
    let secret = (query.find(SECRET)).filter(|_| is_read && request.uri().path() == "/");
    let traded = secret.and_then(|secret| access.trade(secret));
    if !(traded.is_some() || access.has_token(headers) || is_read && access.has_cookie(headers)) {
        return Err(Refused(StatusCode::UNAUTHORIZED, message!("unauthorized")));
    }
    request.extensions_mut().insert(Visitor(None));
    let Some((cookie, token)) = traded else {
        return Ok(next.run(request).await);
    };
    request.extensions_mut().insert(Token(token.to_owned()));
    Ok(([(SET_COOKIE, cookie)], next.run(request).await).into_response())
}

/// There are no cookies, which a browser would also give to the sites on the node's other ports.
/// A `GET` gives only the empty frame, or a file whose ticket is known.
async fn in_pod(served: &Served, mut request: Request, next: Next) -> Result<Response, Refused> {
    let headers = request.headers();
    if header(headers, HeaderName::from_static("x-forwarded-proto")) != Some("https") {
        return Err(Refused(StatusCode::FORBIDDEN, message!("not-encrypted")));
    }
    let own = format!("https://{}", header(headers, HOST).unwrap_or_default());
    if header(headers, ORIGIN).is_some_and(|origin| origin != own) {
        return Err(Refused(StatusCode::FORBIDDEN, message!("foreign")));
    }
    if request.method() != Method::GET && !request.uri().path().starts_with(ENTRANCE) {
        let person = served.holder_of(access::token(headers).unwrap_or_default());
        let Some(person) = person.await? else {
            return Err(Refused(StatusCode::UNAUTHORIZED, message!("no-session")));
        };
        request.extensions_mut().insert(Visitor(Some(person)));
    }
    Ok(next.run(request).await)
}
