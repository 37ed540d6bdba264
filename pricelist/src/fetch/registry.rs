//! The OCI distribution protocol, over the bounded transport of `http`.

use std::collections::HashMap;

use reqwest::header::{self, AUTHORIZATION};
use reqwest::{Method, Response, StatusCode};
use url::Url;

use super::error::{expect_digest, optional};
use super::http::{Body, Request, basic, header_text, retried, shown};
use super::{FetchError, Fetcher, Login, MAX_MANIFEST};
use crate::Digest;
use crate::image::{Descriptor, INDEX, Image, ImageRef, MANIFEST, Manifest};

const DOCKER_TYPES: &str = "application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json";
const MAX_TAG_PAGES: usize = 1000;
const MAX_TAGS: usize = 200_000;

/// What was learnt from registries so far.
#[derive(Default)]
pub struct Sessions {
    /// `Authorization` values: by registry for passwords, by repository for tokens.
    authorization: HashMap<String, String>,
    /// A repository known to hold a blob, from which others on its registry can mount it.
    holders: HashMap<(String, Digest), String>,
}

/// One parameter of a `WWW-Authenticate` header.
fn parameter<'a>(challenge: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = challenge.split_once(&format!("{name}="))?;
    match rest.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => rest.split([',', ' ']).next(),
    }
}

impl Fetcher {
    pub(super) fn endpoint(&self, place: &ImageRef, path: &str) -> Result<Url, FetchError> {
        let scheme = self.options().scheme_for(&place.registry);
        let host = if place.registry == "docker.io" {
            "registry-1.docker.io"
        } else {
            &place.registry
        };
        Url::parse(&format!("{scheme}://{host}/v2/{}/{path}", place.repository))
            .map_err(|error| FetchError::invalid(place, error))
    }

    /// Sends a request to a registry, logging in when it asks.
    pub(super) async fn call(
        &self,
        place: &ImageRef,
        request: Request,
    ) -> Result<Response, FetchError> {
        let (url, home) = (request.url.clone(), self.endpoint(place, "")?.origin());
        let known = self.sessions(|all| {
            all.authorization
                .get(&place.name())
                .or(all.authorization.get(&place.registry))
                .cloned()
        });
        let first = match known.filter(|_| url.origin() == home) {
            Some(value) => request.clone().header(AUTHORIZATION, &value),
            None => request.clone(),
        };
        let mut response = self.send(first).await?;
        // A host that was redirected to does not get to say where the login is sent.
        let from_home = url.origin() == home && response.url().origin() == home;
        if response.status() == StatusCode::UNAUTHORIZED && from_home {
            let challenge = header_text(&response, header::WWW_AUTHENTICATE)
                .unwrap_or_default()
                .to_owned();
            let writing = ![Method::GET, Method::HEAD].contains(&request.method);
            let (key, value) = match self.login(&place.registry).await? {
                login if challenge.to_lowercase().starts_with("bearer") => (
                    place.name(),
                    self.token(place, &challenge, writing, login).await?,
                ),
                Some(Login::Password { user, password }) => {
                    (place.registry.clone(), basic(&user, &password))
                }
                _ => return Err(FetchError::Denied(place.name())),
            };
            response = self.send(request.header(AUTHORIZATION, &value)).await?;
            self.sessions(|all| all.authorization.insert(key, value));
        }
        self.accept(&url, response)
            .await
            .map_err(|error| match error {
                FetchError::Denied(_) => FetchError::Denied(place.name()),
                other => other,
            })
    }

    async fn token(
        &self,
        place: &ImageRef,
        challenge: &str,
        writing: bool,
        login: Option<Login>,
    ) -> Result<String, FetchError> {
        let realm = parameter(challenge, "realm").and_then(|realm| Url::parse(realm).ok());
        let realm =
            realm.filter(|realm| realm.scheme() == "https" || self.is_plain(&place.registry));
        let mut realm = realm.ok_or_else(|| {
            FetchError::invalid(&place.registry, "it names no https address to log in at")
        })?;
        let scope = format!(
            "repository:{}:{}",
            place.repository,
            if writing { "pull,push" } else { "pull" }
        );
        let mut fields = vec![
            (
                "service",
                parameter(challenge, "service").unwrap_or_default(),
            ),
            ("scope", &scope),
        ];
        let request = if let Some(Login::IdentityToken(token)) = &login {
            fields.extend([
                ("grant_type", "refresh_token"),
                ("client_id", "assnetes"),
                ("refresh_token", token),
            ]);
            let form = url::form_urlencoded::Serializer::new(String::new())
                .extend_pairs(fields)
                .finish();
            let request = Request {
                body: Body::Bytes(form.into()),
                ..Request::new(Method::POST, realm.clone())
            };
            request.header(header::CONTENT_TYPE, "application/x-www-form-urlencoded")
        } else {
            realm.query_pairs_mut().extend_pairs(fields);
            match &login {
                Some(Login::Password { user, password }) => {
                    Request::new(Method::GET, realm.clone())
                        .header(AUTHORIZATION, &basic(user, password))
                }
                _ => Request::new(Method::GET, realm.clone()),
            }
        };
        let response = self.accept(&realm, self.send(request).await?).await?;
        let answer: serde_json::Value =
            serde_json::from_slice(&self.body(&realm, response, 1 << 20).await?)
                .unwrap_or_default();
        let token = answer["token"].as_str().or(answer["access_token"].as_str());
        Ok(format!(
            "Bearer {}",
            token.ok_or_else(|| FetchError::Denied(place.name()))?
        ))
    }

    /// A manifest from its registry, checked against the reference's digest if that has one.
    pub(crate) async fn pull_manifest(
        &self,
        place: &ImageRef,
    ) -> Result<(Vec<u8>, Manifest), FetchError> {
        let url = &self.endpoint(place, &format!("manifests/{}", place.selector()))?;
        let request = &Request::new(Method::GET, url.clone()).header(
            header::ACCEPT,
            &format!("{MANIFEST}, {INDEX}, {DOCKER_TYPES}"),
        );
        let bytes = retried(|| async move {
            self.body(url, self.call(place, request.clone()).await?, MAX_MANIFEST)
                .await
        })
        .await;
        let bytes = optional(bytes)?.ok_or_else(|| FetchError::NotFound(place.to_string()))?;
        place.digest.map_or(Ok(()), |expected| {
            expect_digest(place, expected, Digest::of(&bytes))
        })?;
        let manifest =
            Manifest::parse(&bytes).map_err(|error| FetchError::invalid(place, error))?;
        Ok((bytes, manifest))
    }

    /// A blob from a registry, past the cache.
    pub(crate) async fn pull_blob(
        &self,
        place: &ImageRef,
        digest: Digest,
        limit: u64,
    ) -> Result<Vec<u8>, FetchError> {
        let url = &self.endpoint(place, &format!("blobs/{digest}"))?;
        let bytes = retried(|| async move {
            self.body(
                url,
                self.call(place, Request::new(Method::GET, url.clone()))
                    .await?,
                limit,
            )
            .await
        })
        .await?;
        expect_digest(shown(url), digest, Digest::of(&bytes))?;
        Ok(bytes)
    }

    /// Every tag of a repository; none if it does not exist.
    pub(crate) async fn tags(&self, place: &ImageRef) -> Result<Vec<String>, FetchError> {
        #[derive(serde::Deserialize)]
        struct Page {
            tags: Option<Vec<String>>,
        }
        let (mut tags, mut url) = (Vec::new(), self.endpoint(place, "tags/list")?);
        for _ in 0..MAX_TAG_PAGES {
            let Some(response) = optional(
                retried(|| self.call(place, Request::new(Method::GET, url.clone()))).await,
            )?
            else {
                return Ok(tags);
            };
            let next = header_text(&response, header::LINK)
                .and_then(|link| url.join(link.split(['<', '>']).nth(1)?).ok());
            let page =
                serde_json::from_slice::<Page>(&self.body(&url, response, MAX_MANIFEST).await?);
            tags.extend(
                page.map_err(|error| FetchError::invalid(shown(&url), error))?
                    .tags
                    .unwrap_or_default(),
            );
            let Some(next) = next else { return Ok(tags) };
            if tags.len() > MAX_TAGS {
                break;
            }
            url = next;
        }
        Err(FetchError::invalid(place, "its list of tags does not end"))
    }

    /// Uploads a blob, unless the repository has it.
    pub(crate) async fn push_blob(
        &self,
        place: &ImageRef,
        digest: Digest,
        body: Body,
    ) -> Result<(), FetchError> {
        let (key, body) = (&(place.registry.clone(), digest), &body);
        retried(|| async move {
            let probe = Request::new(
                Method::HEAD,
                self.endpoint(place, &format!("blobs/{digest}"))?,
            );
            if optional(self.call(place, probe).await)?.is_some() {
                return Ok(());
            }
            let plain = self.endpoint(place, "blobs/uploads/")?;
            let mut start = plain.clone();
            if let Some(holder) = self.sessions(|all| all.holders.get(key).cloned()) {
                start
                    .query_pairs_mut()
                    .append_pair("mount", &digest.to_string())
                    .append_pair("from", &holder);
            }
            let response = match self
                .call(place, Request::new(Method::POST, start.clone()))
                .await
            {
                Err(FetchError::Denied(_)) if start != plain => {
                    self.call(place, Request::new(Method::POST, plain)).await?
                }
                outcome => outcome?,
            };
            if response.status() == StatusCode::CREATED {
                return Ok(());
            }
            let target = header_text(&response, header::LOCATION)
                .and_then(|location| start.join(location).ok());
            let mut target = target.ok_or_else(|| {
                FetchError::invalid(place, "the registry gave no address to upload to")
            })?;
            target
                .query_pairs_mut()
                .append_pair("digest", &digest.to_string());
            let upload = Request {
                body: body.clone(),
                ..Request::new(Method::PUT, target)
            };
            self.call(
                place,
                upload.header(header::CONTENT_TYPE, "application/octet-stream"),
            )
            .await
            .map(drop)
        })
        .await?;
        self.sessions(|all| all.holders.insert(key.clone(), place.repository.clone()));
        Ok(())
    }

    /// Writes a manifest under the reference's digest, else its tag.
    pub(crate) async fn push_manifest(
        &self,
        place: &ImageRef,
        media_type: &str,
        body: Body,
    ) -> Result<(), FetchError> {
        let url = self.endpoint(place, &format!("manifests/{}", place.selector()))?;
        let request = Request {
            body,
            ..Request::new(Method::PUT, url)
        }
        .header(header::CONTENT_TYPE, media_type);
        retried(|| self.call(place, request.clone()))
            .await
            .map(drop)
    }

    /// Pushes an image from the cache under the reference's tag, or by digest if it has none, and
    /// returns the pinned reference. What the registry already has is not uploaded.
    pub async fn push_image(&self, image: &Image, to: &ImageRef) -> Result<ImageRef, FetchError> {
        let pinned = to.pinned(image.manifest.digest);
        let top = if to.tag.is_some() {
            ImageRef {
                digest: None,
                ..to.clone()
            }
        } else {
            pinned.clone()
        };
        if optional(self.pull_manifest(&top).await)?
            .is_some_and(|(bytes, _)| Digest::of(bytes) == image.manifest.digest)
        {
            return Ok(pinned);
        }
        for Descriptor { digest, .. } in &image.blobs {
            self.push_blob(to, *digest, Body::Cached(*digest)).await?;
        }
        for child in &image.children {
            self.push_manifest(
                &to.pinned(child.digest),
                &child.media_type,
                Body::Cached(child.digest),
            )
            .await?;
        }
        self.push_manifest(
            &top,
            &image.manifest.media_type,
            Body::Cached(image.manifest.digest),
        )
        .await?;
        Ok(pinned)
    }
}
