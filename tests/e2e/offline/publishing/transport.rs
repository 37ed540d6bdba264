use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use harness::{FileServer, Reply};
use pricelist::fetch::{Credentials, FetchError, IndexFiles, Seen, VerifiedIndex};

use super::*;

pub fn published() -> User {
    let user = maintainer();
    recipe(&user, "demo", "1.0.0", "");
    run(&user, PUBLISH).ok();
    user
}

pub fn reply(status: u16, header: Option<(&'static str, &str)>) -> Reply {
    let mut reply = Reply::default();
    *reply.status_mut() = status.try_into().unwrap();
    header
        .into_iter()
        .for_each(|(name, value)| _ = reply.headers_mut().insert(name, value.parse().unwrap()));
    reply
}

fn fetch(
    user: &User,
    url: &str,
    options: Options,
    previous: Option<&IndexFiles>,
) -> Result<VerifiedIndex, FetchError> {
    block_on(fetcher(user, options).index(
        url,
        &trust_in(user, "key.pub"),
        &Seen::default(),
        jiff::Timestamp::now(),
        previous,
    ))
}

#[test]
fn a_login_goes_to_its_own_origin_only_and_into_no_message() {
    let user = published();
    let (root, leaked) = (user.path("site"), Arc::new(Mutex::new(Vec::new())));
    let heard = leaked.clone();
    let storage = FileServer::answering(move |request| {
        heard.lock().unwrap().push(
            request.headers().contains_key("authorization")
                || request.headers().contains_key("referer"),
        );
        FileServer::file(&root, request)
    });
    let target = storage.url().to_owned();
    let front =
        FileServer::answering(
            move |request| match request.headers().get("authorization") {
                Some(login) if login == "Basic bWU6czNAY3JldA==" => reply(
                    302,
                    Some(("location", &format!("{target}{}", request.uri().path()))),
                ),
                _ => reply(401, None),
            },
        );
    let host = front.url().trim_start_matches("http://");
    let secret =
        format!(r#"{{"auths": {{"{host}": {{"username": "me", "password": "s3@cret"}}}}}}"#);
    fetch(
        &user,
        front.url(),
        Options {
            credentials: Credentials::default().with_config_json(secret),
            ..Options::default()
        },
        None,
    )
    .unwrap();
    fetch(
        &user,
        &format!("http://me:s3%40cret@{host}"),
        Options::default(),
        None,
    )
    .unwrap();
    assert_eq!(*leaked.lock().unwrap(), [false; 4]);
    for url in [
        "http://me:hunter2@HOST",
        "http://HOST/index.yaml?token=hunter2",
        "oci://me:hunter2@HOST/x",
        "ftp://me:hunter2@HOST",
    ] {
        let error = fetch(&user, &url.replace("HOST", host), Options::default(), None).unwrap_err();
        assert!(!format!("{error} {error:?}").contains("hunter2"), "{error}");
    }
}

#[test]
fn an_unchanged_index_is_not_downloaded_again() {
    let user = published();
    let (root, bodies) = (user.path("site"), Arc::new(AtomicUsize::new(0)));
    let sent = bodies.clone();
    let server = FileServer::answering(move |request| {
        if request
            .headers()
            .get("if-none-match")
            .is_some_and(|etag| etag == "\"one\"")
        {
            return reply(304, None);
        }
        sent.fetch_add(usize::from(request.uri().path() == "/index.yaml"), SeqCst);
        let mut file = FileServer::file(&root, request);
        file.headers_mut()
            .insert("etag", "\"one\"".parse().unwrap());
        file
    });
    let first = fetch(&user, server.url(), Options::default(), None).unwrap();
    let again = fetch(&user, server.url(), Options::default(), Some(&first.files)).unwrap();
    assert_eq!((again.digest, bodies.load(SeqCst)), (first.digest, 1));
    let stored = IndexFiles::from_bytes(&first.files.to_bytes()).unwrap();
    assert_eq!(
        stored
            .verify(&trust_in(&user, "key.pub"), &first.seen(), None)
            .unwrap()
            .digest,
        first.digest
    );

    // The tag is stale now, which the new signature gives away.
    run(&user, &format!("{PUBLISH} --renew")).ok();
    assert_ne!(
        fetch(&user, server.url(), Options::default(), Some(&first.files))
            .unwrap()
            .digest,
        first.digest
    );
}

#[test]
fn retries_and_redirects_are_bounded() {
    let user = published();
    let (root, count) = (user.path("site"), AtomicUsize::new(0));
    let shaky = FileServer::answering(move |request| {
        if count.fetch_add(1, SeqCst) < 2 {
            reply(503, None)
        } else {
            FileServer::file(&root, request)
        }
    });
    fetch(&user, shaky.url(), Options::default(), None).unwrap();
    let file = format!("file://{}/index.yaml", site(&user));
    for (status, location, requests, cause) in [
        (503, String::new(), 3, "503 Service Unavailable"),
        (404, String::new(), 1, "was not found"),
        (302, "/again".into(), 6, "more than 5 times"),
        (302, file, 1, "less safe"),
    ] {
        let server = FileServer::answering(move |_| reply(status, Some(("location", &location))));
        assert_says(
            &fetch(&user, server.url(), Options::default(), None)
                .unwrap_err()
                .to_string(),
            cause,
        );
        assert_eq!(server.requests().len(), requests);
    }
    let offline = fetch(
        &user,
        shaky.url(),
        Options {
            offline: true,
            ..Options::default()
        },
        None,
    );
    assert!(matches!(offline, Err(FetchError::Offline(_))));
}

#[test]
fn a_copy_of_a_folder_serves_its_own_charts() {
    let user = maintainer();
    let (original, copy) = (
        FileServer::start(user.path("nothing")),
        FileServer::start(user.path("site")),
    );
    recipe(&user, "demo", "1.0.0", "");
    run(&user, &format!("{PUBLISH} --base-url {}", original.url())).ok();
    subscribe(&user, copy.url(), Options::default()).unwrap();
    assert_eq!(original.requests(), [""; 0]);
}

#[test]
fn a_proxy_is_used_but_never_asked_for_an_invalid_host() {
    let user = published();
    let proxy = FileServer::start(user.path("site"));
    let sbom = |url: &str| {
        run(&user, &format!("sbom --repo {url} --public-key key.pub"))
            .env("HTTP_PROXY", proxy.url())
    };
    assert_says(
        &sbom("http://prices.invalid").fails(),
        "published without an address",
    );
    assert_eq!(proxy.requests(), [""; 0]);
    sbom("http://prices.localhost").ok();
    assert_eq!(proxy.requests(), ["/index.yaml", "/index.yaml.sig"]);
}
