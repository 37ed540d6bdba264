//! Logging in, to web servers and to registries. A request goes anonymously first; when it is
//! turned away, each login that is known for the place is tried.

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{self, AUTHORIZATION};
use reqwest::{Method, Response, StatusCode};
use url::Url;
use wording::{Message, message};

use super::credentials::Found;
use super::http::{Body, Request, host_and_port, is_loopback, shown};
use super::{FetchError, Fetcher, Login, blocking};
use crate::image::ImageRef;

/// What a request is let in with. The default is nothing.
#[derive(Clone, Default)]
pub struct Grant {
    /// The value of `Authorization`.
    header: String,
    /// The secret that it was made from.
    secret: String,
}

impl Grant {
    fn basic(user: &str, password: &str) -> Self {
        Self {
            header: format!(
                "Basic {}",
                BASE64_STANDARD.encode(format!("{user}:{password}"))
            ),
            secret: password.to_owned(),
        }
    }

    fn bearer(token: &str, login: Option<&Login>) -> Self {
        Self {
            header: format!("Bearer {token}"),
            secret: login.map_or("", Login::secret).to_owned(),
        }
    }

    fn given_to(&self, request: &Request) -> Request {
        match self.header.as_str() {
            "" => request.clone(),
            value => request.clone().header(AUTHORIZATION, value),
        }
    }

    fn secrets(&self) -> [&str; 2] {
        let token = self.header.split_once(' ').map_or("", |(_, token)| token);
        [token, &self.secret]
    }
}

/// Servers that hide what is private answer strangers with 403 or 404, and ask for nothing.
fn may_want_login(response: &Response) -> bool {
    matches!(response.status().as_u16(), 401 | 403 | 404)
}

/// The parameters of the `Bearer` challenge, if the answer has one.
fn bearer_challenge(response: &Response) -> Option<String> {
    let mut challenges = response.headers().get_all(header::WWW_AUTHENTICATE).iter();
    challenges.find_map(|value| {
        let value = value.to_str().ok()?;
        Some(value[value.to_ascii_lowercase().find("bearer ")?..].to_owned())
    })
}

/// One parameter of a challenge.
fn parameter<'a>(challenge: &'a str, name: &str) -> Option<&'a str> {
    let starts = [' ', ','].map(|before| format!("{before}{name}="));
    let (_, rest) = starts
        .iter()
        .find_map(|start| challenge.split_once(start))?;
    match rest.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => rest.split([',', ' ']).next(),
    }
}

/// Adds to a denial why there was no login to offer.
fn with_login_trouble<T>(
    outcome: Result<T, FetchError>,
    trouble: Option<Message>,
) -> Result<T, FetchError> {
    match (outcome, trouble) {
        (Err(FetchError::Denied { what, words, .. }), Some(trouble)) => Err(FetchError::Denied {
            what,
            words: Some(Message::join(words.into_iter().chain([trouble]), "; ")),
            needs_login: true,
        }),
        (outcome, _) => outcome,
    }
}

fn percent_decoded(text: &str) -> String {
    let escaped = text
        .replace('+', "%2B")
        .replace('&', "%26")
        .replace('=', "%3D");
    let pairs = url::form_urlencoded::parse(escaped.as_bytes());
    pairs.map(|(text, _)| text).collect()
}

impl Fetcher {
    async fn logins(&self, place: String) -> Found {
        let credentials = self.options().credentials.clone();
        blocking(move || credentials.find(&place)).await
    }

    /// The first login for `host[:port][/path]`, if the credentials have one.
    pub async fn login(&self, place: &str) -> Option<Login> {
        self.logins(place.to_owned())
            .await
            .logins
            .into_iter()
            .next()
    }

    /// A GET from a web server. A stored login is never sent in the clear across a network, unless
    /// the host is marked as plain HTTP.
    pub(super) async fn get(&self, mut request: Request) -> Result<Response, FetchError> {
        let url = &request.url.clone();
        let host = host_and_port(url);
        let mut own = Grant::default();
        if !url.username().is_empty() {
            let password = percent_decoded(url.password().unwrap_or_default());
            own = Grant::basic(&percent_decoded(url.username()), &password);
            _ = (request.url.set_username(""), request.url.set_password(None));
        }
        let mut response = self.send(own.given_to(&request)).await?;
        let mut found = Found::default();
        let is_safe = url.scheme() == "https" || is_loopback(url) || self.is_plain(host);
        if is_safe && may_want_login(&response) {
            found = self.logins(format!("{host}{}", url.path())).await;
        }
        for login in &found.logins {
            if let Login::Password { user, password } = login
                && may_want_login(&response)
            {
                let grant = Grant::basic(user, password);
                response = self.send(grant.given_to(&request)).await?;
            }
        }
        with_login_trouble(self.accept(shown(url), response, None).await, found.trouble)
    }

    /// Sends a request to a registry, logging in if need be.
    pub(super) async fn call(
        &self,
        place: &ImageRef,
        request: Request,
    ) -> Result<Response, FetchError> {
        let home = self.endpoint(place, "")?.origin();
        let is_home = request.url.origin() == home;
        let known = self.sessions(|all| all.grants.get(&place.name()).cloned());
        let known = known.filter(|_| is_home);
        let is_known = known.is_some();
        let grant = known.unwrap_or_default();
        let response = self.send(grant.given_to(&request)).await?;
        // A host that was redirected to does not get to say where the login is sent.
        let wants_login = is_home
            && response.url().origin() == home
            && may_want_login(&response)
            && !(is_known && response.status() == StatusCode::NOT_FOUND);
        let challenge = bearer_challenge(&response);
        let outcome = self.check_response(place, &request, response, &grant).await;
        match outcome {
            Err(refusal) if wants_login => {
                Box::pin(self.log_in(place, &request, challenge, refusal)).await
            }
            outcome => outcome,
        }
    }

    async fn check_response(
        &self,
        place: &ImageRef,
        request: &Request,
        response: Response,
        grant: &Grant,
    ) -> Result<Response, FetchError> {
        let what = match response.status().as_u16() {
            401 | 403 => place.name(),
            404 if request.url.path().contains("/manifests/") => place.to_string(),
            _ => shown(&request.url),
        };
        self.accept(what, response, Some(&grant.secrets())).await
    }

    async fn log_in(
        &self,
        place: &ImageRef,
        request: &Request,
        mut challenge: Option<String>,
        refusal: FetchError,
    ) -> Result<Response, FetchError> {
        let Found { logins, trouble } = self.logins(place.name()).await;
        if challenge.is_none() && !logins.is_empty() {
            // The root of the API tells how to log in, even where nothing else does.
            let mut root = request.url.clone();
            root.set_path("/v2/");
            root.set_query(None);
            let response = self.send(Request::new(Method::GET, root)).await?;
            challenge = bearer_challenge(&response)
                .filter(|_| response.url().origin() == request.url.origin());
        }
        let challenge = challenge.as_deref();
        let mut denial = None;
        for login in &logins {
            match self.call_as(Some(login), place, request, challenge).await {
                Err(error @ FetchError::Denied { .. }) => _ = denial.get_or_insert(error),
                outcome => return outcome,
            }
        }
        // What is public stays within reach of one whose login has expired.
        let anonymous = match challenge {
            Some(_) if denial.is_none() || request.only_reads() => {
                self.call_as(None, place, request, challenge).await
            }
            _ => Err(refusal),
        };
        let outcome = anonymous.map_err(|error| match (denial, error) {
            (Some(denial), _) => denial,
            (None, FetchError::Denied { what, words, .. }) if request.only_reads() => {
                FetchError::Denied {
                    what,
                    words,
                    needs_login: true,
                }
            }
            (None, error) => error,
        });
        with_login_trouble(outcome, trouble)
    }

    async fn call_as(
        &self,
        login: Option<&Login>,
        place: &ImageRef,
        request: &Request,
        challenge: Option<&str>,
    ) -> Result<Response, FetchError> {
        let (grant, is_vouched_for) = match (login, challenge) {
            (Some(Login::RegistryToken(token)), _) => (Grant::bearer(token, login), false),
            (_, Some(challenge)) => {
                let token = self.token(login, place, request, challenge).await?;
                (Grant::bearer(&token, login), login.is_some())
            }
            (Some(Login::Password { user, password }), None) => {
                (Grant::basic(user, password), false)
            }
            (_, None) => (Grant::default(), false),
        };
        let response = self.send(grant.given_to(request)).await?;
        let mut outcome = self.check_response(place, request, response, &grant).await;
        match &mut outcome {
            Err(FetchError::Denied {
                words, needs_login, ..
            }) => *needs_login &= !is_vouched_for || words.is_none(),
            _ => _ = self.sessions(|all| all.grants.insert(place.name(), grant)),
        }
        outcome
    }

    async fn token(
        &self,
        login: Option<&Login>,
        place: &ImageRef,
        wanted: &Request,
        challenge: &str,
    ) -> Result<String, FetchError> {
        let realm = parameter(challenge, "realm").and_then(|realm| Url::parse(realm).ok());
        let realm =
            realm.filter(|realm| realm.scheme() == "https" || self.is_plain(&place.registry));
        let mut realm = realm.ok_or_else(|| {
            FetchError::invalid(&place.registry, message!("fetch-no-login-address"))
        })?;
        let actions = if wanted.only_reads() {
            "pull"
        } else {
            "pull,push"
        };
        let repository = format!("repository:{}:", place.repository);
        let own = format!("{repository}{actions}");
        // A proxy may know the repository by another name, and a mount reads a second one.
        let named = parameter(challenge, "scope").unwrap_or_default();
        let others = named
            .split_whitespace()
            .filter(|scope| !scope.starts_with(&repository));
        let scopes = Vec::from_iter([own.as_str()].into_iter().chain(others));
        let service = parameter(challenge, "service").map(|service| ("service", service));
        let mut grant = Grant::default();
        let request = if let Some(Login::IdentityToken(token)) = login {
            grant.secret.clone_from(token);
            let form = url::form_urlencoded::Serializer::new(String::new())
                .extend_pairs(service)
                .append_pair("scope", &scopes.join(" "))
                .append_pair("grant_type", "refresh_token")
                .append_pair("client_id", "assnetes")
                .append_pair("refresh_token", token)
                .finish();
            let request = Request {
                body: Body::Bytes(form.into()),
                ..Request::new(Method::POST, realm.clone())
            };
            request.header(header::CONTENT_TYPE, "application/x-www-form-urlencoded")
        } else {
            let scopes = scopes.iter().map(|scope| ("scope", scope));
            realm
                .query_pairs_mut()
                .extend_pairs(service)
                .extend_pairs(scopes);
            if let Some(Login::Password { user, password }) = login {
                grant = Grant::basic(user, password);
            }
            grant.given_to(&Request::new(Method::GET, realm.clone()))
        };
        let response = self.send(request).await?;
        let what = match response.status().as_u16() {
            401 | 403 => place.name(),
            _ => shown(&realm),
        };
        let response = self.accept(what, response, Some(&grant.secrets())).await?;
        let answer: serde_json::Value =
            serde_json::from_slice(&self.body(&realm, response, 1 << 20).await?)
                .unwrap_or_default();
        let token = ["token", "access_token"]
            .iter()
            .find_map(|field| answer[field].as_str().filter(|token| !token.is_empty()));
        token.map(str::to_owned).ok_or_else(|| FetchError::Denied {
            what: place.name(),
            words: None,
            needs_login: true,
        })
    }
}
