//! Where logins are found, when they are sent, and what a refusal says.

use std::path::Path;

use harness::{FileServer, Registry, Reply};
use serde_json::{Value, json};

use super::transport::{published, reply};
use super::*;

/// `me:s3cret`.
const AUTH: &str = "bWU6czNjcmV0";

fn host(server: &FileServer) -> &str {
    server.url().trim_start_matches("http://")
}

fn header<'a>(headers: &'a http::HeaderMap, name: &str) -> &'a str {
    headers
        .get(name)
        .map_or("", |value| value.to_str().unwrap())
}

fn refusal(status: u16, code: &str, message: &str) -> Reply {
    let mut refusal = reply(status, None);
    *refusal.body_mut() = json!({"errors": [{"code": code, "message": message}]})
        .to_string()
        .into();
    refusal
}

/// Serves the user's price list to `me`, and answers all others with `status`.
fn private_site(user: &User, status: u16) -> FileServer {
    let root = user.path("site");
    FileServer::answering(move |request| {
        match header(request.headers(), "authorization").ends_with(AUTH) {
            true => FileServer::file(&root, request),
            false => reply(status, None),
        }
    })
}

fn read(user: &User, url: &str) -> Run {
    run(
        user,
        &format!("sbom --repo {url} --public-key key.pub --plain-http"),
    )
}

fn log_in(user: &User, server: &FileServer) {
    user.write(
        ".docker/config.json",
        json!({"auths": {host(server): {"auth": AUTH}}}).to_string(),
    );
}

#[test]
fn a_login_is_found_wherever_docker_and_helm_keep_it() {
    let user = published();
    let server = private_site(&user, 401);
    let host = host(&server);
    with_program(
        &user,
        "docker-credential-empty",
        r#"echo '{"Username": "", "Secret": ""}'"#,
    );
    with_program(&user, "docker-credential-broken", "echo s3cret; exit 1");
    let path = with_program(
        &user,
        "docker-credential-good",
        r#"echo '{"Username": "me", "Secret": "s3cret"}'"#,
    );
    let (good, stale) = (
        json!({host: {"auth": AUTH}}),
        json!({host: {"auth": "bWU6b2xk"}}),
    );
    let attempt = |config: Value| {
        user.write(".docker/config.json", config.to_string());
        read(&user, server.url()).env("PATH", &path)
    };
    for config in [
        json!({"auths": good, "credsStore": ""}),
        json!({"auths": good, "credsStore": "empty"}),
        json!({"auths": good, "credsStore": "broken"}),
        json!({"auths": good, "credsStore": "absent", "credHelpers": {host: ""}}),
        json!({"auths": {host: {"auth": ""}}, "credsStore": "good"}),
        json!({"auths": stale, "credsStore": "good"}),
        json!({"auths": null, "credsStore": "empty", "credHelpers": {host: "good"}}),
        json!({"auths": {format!("{host}/team"): {"auth": AUTH}}}),
        json!({"auths": {format!("https://{host}/v1/"): {"auth": AUTH}}}),
    ] {
        let output = attempt(config.clone()).run();
        assert_eq!(output.code, 0, "{config}: {output}");
    }
    let said = attempt(json!({"credsStore": "broken"})).fails();
    assert!(
        said.contains("docker-credential-broken failed") && !said.contains("s3cret"),
        "{said}"
    );

    let with_stale = || attempt(json!({"auths": stale}));
    assert_says(&with_stale().fails(), "was denied");
    with_stale()
        .env("DOCKER_AUTH_CONFIG", json!({"auths": good}).to_string())
        .ok();
    let repository =
        json!({"name": "team", "url": server.url(), "username": "me", "password": "s3cret"});
    user.write(
        ".config/helm/repositories.yaml",
        json!({"repositories": [repository]}).to_string(),
    );
    with_stale().ok();
}

#[test]
fn the_login_of_helm_registry_login_publishes() {
    let (user, registry) = (published(), Registry::secured());
    let (host, ca) = (registry.host(), registry.ca_file().display().to_string());
    let login = [
        "registry",
        "login",
        host,
        "--ca-file",
        &ca,
        "-u",
        Registry::USER,
        "--password-stdin",
    ];
    user.helm(&login).stdin(Registry::PASSWORD).ok();
    run(
        &user,
        &format!("publish recipes --to oci://{host}/prices --sign-key key.key --ca-file {ca}"),
    )
    .ok();
}

#[test]
fn a_server_that_hides_from_strangers_gets_the_login() {
    let user = published();
    for (status, anonymous) in [(403, "was denied"), (404, "was not found")] {
        let server = private_site(&user, status);
        assert_says(&read(&user, server.url()).fails(), anonymous);
        log_in(&user, &server);
        read(&user, server.url()).ok();
    }
}

/// A front for a real registry that hands out tokens. `gate` may answer in its place; it is told
/// the method, the path, and whose token came: `me`'s, `anyone`'s, or nobody's. All else is
/// redirected to the registry.
fn front(
    registry: &Registry,
    gate: impl Fn(&str, &str, &str) -> Option<Reply> + Send + Sync + 'static,
) -> FileServer {
    let target = format!("http://{}", registry.host());
    FileServer::answering(move |request| {
        let (path, login) = (
            request.uri().path(),
            header(request.headers(), "authorization"),
        );
        let token = |name| Reply::new(json!({"token": name}).to_string().into());
        let mut answer = match path {
            "/token" if login.is_empty() => token("anyone"),
            "/token" if login.ends_with(AUTH) => token("me"),
            "/token" => refusal(401, "UNAUTHORIZED", "wrong password"),
            "/v2/" => reply(401, None),
            _ => gate(
                request.method().as_str(),
                path,
                login.trim_start_matches("Bearer "),
            )
            .unwrap_or_else(|| {
                reply(
                    307,
                    Some(("location", &format!("{target}{}", request.uri()))),
                )
            }),
        };
        if answer.status() == 401 {
            let realm = format!(
                r#"Bearer realm="http://{}/token""#,
                header(request.headers(), "host")
            );
            answer
                .headers_mut()
                .insert("www-authenticate", realm.parse().unwrap());
        }
        answer
    })
}

fn publish_to(user: &User, host: &str) -> Run {
    run(
        user,
        &format!("publish recipes --to oci://{host}/prices --sign-key key.key --plain-http"),
    )
}

#[test]
fn what_is_public_is_read_whatever_is_wrong_with_the_login() {
    let (user, registry) = (published(), Registry::plain());
    publish_to(&user, registry.host()).ok();
    let public = front(&registry, |_, _, who| {
        who.is_empty().then(|| reply(401, None))
    });
    let path = with_program(&user, "docker-credential-hung", "exec sleep 600");
    for config in [
        json!({"auths": {host(&public): {"auth": "bWU6b2xk"}}}).to_string(),
        json!({"credsStore": "absent"}).to_string(),
        json!({"credsStore": "hung"}).to_string(),
        "{ not JSON".to_owned(),
    ] {
        user.write(".docker/config.json", config);
        read(&user, &format!("oci://{}/prices", host(&public)))
            .env("PATH", &path)
            .ok();
    }
    for status in [403, 404] {
        let hidden = front(&registry, move |_, _, who| {
            (who != "me").then(|| reply(status, None))
        });
        log_in(&user, &hidden);
        read(&user, &format!("oci://{}/prices", host(&hidden))).ok();
    }
}

#[test]
fn the_first_publish_works_where_a_missing_repository_is_denied() {
    let (user, registry) = (published(), Registry::plain());
    let repositories = registry.storage().join("docker/registry/v2/repositories");
    let exists = move |path: &str| {
        let mut folders = Path::new(path.trim_start_matches("/v2/")).ancestors();
        folders.any(|name| repositories.join(name).join("_manifests").exists())
    };
    let quay = front(&registry, move |method, path, who| match method {
        _ if who != "me" => Some(reply(401, None)),
        "GET" | "HEAD" if !exists(path) => Some(refusal(401, "UNAUTHORIZED", "not authorized")),
        _ => None,
    });
    assert_says(&publish_to(&user, host(&quay)).fails(), "docker login");
    log_in(&user, &quay);
    publish_to(&user, host(&quay)).ok();
    recipe(&user, "second", "1.0.0", "");
    std::fs::remove_dir_all(user.path("recipes/demo")).unwrap();
    publish_to(&user, host(&quay)).ok();
    let both = read(&user, &format!("oci://{}/prices", host(&quay))).ok();
    assert!(both.contains("demo") && both.contains("second"), "{both}");
}

#[test]
fn a_registrys_explanation_is_shown_without_the_login_that_it_echoes() {
    let user = published();
    for (status, code, message) in [
        (403, "DENIED", "over quota"),
        (404, "NAME_UNKNOWN", "create the repository first"),
        (400, "NAME_INVALID", "no such project"),
    ] {
        let server = FileServer::answering(move |request| {
            let login = header(request.headers(), "authorization");
            match request.method().as_str() {
                _ if login.is_empty() => reply(401, None),
                "POST" => refusal(status, code, &format!("{message}\n{login} s3cret")),
                _ => reply(404, None),
            }
        });
        log_in(&user, &server);
        let said = publish_to(&user, host(&server)).fails();
        assert_says(&said, &format!("({code}: {message} Basic *** ***)"));
        assert!(!said.contains("docker login"), "{said}");
    }
}

#[test]
fn a_busy_server_is_left_alone_for_as_long_as_it_asks() {
    let user = published();
    let (root, asked) = (user.path("site"), std::sync::OnceLock::new());
    let server = FileServer::answering(move |request| {
        match asked
            .get_or_init(std::time::Instant::now)
            .elapsed()
            .as_secs()
        {
            0 | 1 => reply(429, Some(("retry-after", "2"))),
            _ => FileServer::file(&root, request),
        }
    });
    read(&user, server.url()).ok();
    assert_eq!(
        server.requests(),
        ["/index.yaml", "/index.yaml", "/index.yaml.sig"]
    );

    let closed = FileServer::answering(|_| reply(429, Some(("retry-after", "3600"))));
    assert_says(&read(&user, closed.url()).fails(), "try again in 3600 s");
    assert_eq!(closed.requests().len(), 1);
}
