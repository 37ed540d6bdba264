//! The attacks that The Update Framework lists, each staged on a price list of the test's own.

use std::io::{Read, Write};
use std::time::Duration;

use harness::FileServer;
use jiff::Timestamp;
use pricelist::fetch::{FetchError, Seen, VerifiedIndex};
use pricelist::resolve::{Catalog, RepositoryIndex};
use signing::Refusal;

use super::*;

const DAY: i64 = 86_400;
const START: i64 = 1_800_000_000;

fn on_day(user: &User, day: i64, line: &str) -> Run {
    run(user, line).env("SOURCE_DATE_EPOCH", (START + day * DAY).to_string())
}

fn published() -> User {
    let user = maintainer();
    recipe(&user, "demo", "1.0.0", "");
    recipe(&user, "other", "1.0.0", "");
    on_day(&user, 0, &format!("{PUBLISH} --expires 30d")).ok();
    user
}

fn refresh(user: &User, trust: &Trust, seen: &Seen, day: i64) -> Result<VerifiedIndex, FetchError> {
    let now = Timestamp::from_second(START + day * DAY).unwrap();
    block_on(fetcher(user, Options::default()).index(&site(user), trust, seen, now, None))
}

#[track_caller]
fn refusal(outcome: Result<VerifiedIndex, FetchError>) -> Refusal {
    match outcome {
        Err(FetchError::Refused(refusal)) => refusal,
        other => panic!("not refused: {other:?}"),
    }
}

fn refresh_anew(user: &User, day: i64) -> Result<VerifiedIndex, FetchError> {
    refresh(user, &trust_in(user, "key.pub"), &Seen::default(), day)
}

fn restore(user: &User, files: &BTreeMap<PathBuf, Vec<u8>>) {
    files
        .iter()
        .for_each(|(path, content)| _ = user.write(Path::new("site").join(path), content));
}

/// What a subscriber gets for the newest chart of `demo`, reading from `url`.
fn demo_chart(user: &User, url: &str) -> Result<Vec<u8>, FetchError> {
    let chart = refresh_anew(user, 1).unwrap().index.packages["demo"].versions[0]
        .spec
        .charts()
        .next()
        .unwrap()
        .clone();
    block_on(fetcher(user, Options::default()).beside(url).chart(&chart))
}

#[test]
fn arbitrary_software_under_another_key_or_none() {
    let (user, stranger) = (published(), published());
    restore(&user, &files_under(&stranger.path("site")));
    assert_eq!(refusal(refresh_anew(&user, 1)), Refusal::BadSignature);
    std::fs::remove_file(user.path("site/index.yaml.sig")).unwrap();
    assert_eq!(refusal(refresh_anew(&user, 1)), Refusal::MissingSignature);
}

#[test]
fn wrong_software_from_the_same_publisher() {
    let user = published();
    std::fs::copy(
        user.path("site/charts/other/other-1.0.0-1.tgz"),
        user.path("site/charts/demo/demo-1.0.0-1.tgz"),
    )
    .unwrap();
    assert!(matches!(
        demo_chart(&user, &site(&user)),
        Err(FetchError::Mismatch { .. })
    ));
}

#[test]
fn rollback_to_an_index_before_a_yank() {
    let user = published();
    let old = files_under(&user.path("site"));
    on_day(
        &user,
        0,
        "yank demo@1.0.0 --from site --reason unsafe --sign-key key.key",
    )
    .ok();
    let current = refresh_anew(&user, 1).unwrap();
    assert_eq!(
        current.index.packages["demo"].versions[0].yanked.as_deref(),
        Some("unsafe")
    );
    restore(&user, &old);
    assert!(matches!(
        refusal(refresh(
            &user,
            &trust_in(&user, "key.pub"),
            &current.seen(),
            1
        )),
        Refusal::Replay { .. }
    ));

    // Nor does the publisher sign its successor, which subscribers would take.
    let renew = || on_day(&user, 2, "publish --renew --to site/ --sign-key key.key");
    let refusal = renew().fails();
    assert_eq!(files_under(&user.path("site")), old);
    let (_, memory) = refusal.split_once("on purpose, delete ").unwrap();
    std::fs::remove_file(memory.trim()).unwrap();
    renew().ok();
}

#[test]
fn fast_forward_of_the_date() {
    let user = published();
    let honest = files_under(&user.path("site"));
    on_day(&user, 3650, "publish --renew --to site --sign-key key.key").ok();
    assert!(matches!(
        refusal(refresh_anew(&user, 1)),
        Refusal::FromTheFuture(_)
    ));
    restore(&user, &honest);
    refresh_anew(&user, 1).unwrap();
}

#[test]
fn freeze_on_an_old_index() {
    let user = published();
    let warning = |day| {
        refresh_anew(&user, day)
            .unwrap()
            .expiry_warning(Timestamp::from_second(START + day * DAY).unwrap())
    };
    assert_eq!(warning(22), None);
    assert_says(&warning(24).unwrap().to_string(), "must renew it");
    assert!(matches!(
        refusal(refresh_anew(&user, 30)),
        Refusal::Expired { .. }
    ));
    let packages = index(&user, "site").packages;
    on_day(&user, 29, "publish --renew --to site --sign-key key.key").ok();
    assert_eq!(refresh_anew(&user, 58).unwrap().index.packages, packages);
}

/// Fetches an index from a server that sends `piece` for ever, with a pause after each.
fn from_endless_server(piece: Vec<u8>, pause: Duration, read_timeout: Duration) -> FetchError {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || -> std::io::Result<()> {
        let (mut stream, _) = listener.accept()?;
        _ = stream.read(&mut [0; 4096])?;
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        loop {
            stream.write_all(&piece)?;
            std::thread::sleep(pause);
        }
    });
    let fetcher = fetcher(
        &User::new(),
        Options {
            read_timeout,
            ..Options::default()
        },
    );
    block_on(fetcher.index(
        &url,
        &Trust::Unsigned,
        &Seen::default(),
        Timestamp::MIN,
        None,
    ))
    .unwrap_err()
}

#[test]
fn endless_data() {
    let error = from_endless_server(vec![b'#'; 1 << 20], Duration::ZERO, harness::PATIENCE);
    assert_says(&error.to_string(), "larger than the limit of 64 MiB");
}

#[test]
fn slow_retrieval() {
    let error = from_endless_server(
        vec![b'#'],
        Duration::from_millis(20),
        Duration::from_millis(400),
    );
    assert!(matches!(error, FetchError::TooSlow(_)), "{error}");
}

#[test]
fn extraneous_dependencies() {
    let user = published();
    edit(
        &user,
        "site/index.yaml",
        "          name: default\n",
        "          name: default\n          dependsOn: [other]\n",
    );
    assert_eq!(refusal(refresh_anew(&user, 1)), Refusal::BadSignature);
    let unsigned = refresh(&user, &Trust::Unsigned, &Seen::default(), 1).unwrap_err();
    assert_says(
        &unsigned.to_string(),
        "the digest of demo 1.0.0 does not match its spec",
    );
}

#[test]
fn mix_and_match_of_two_publishes() {
    let user = published();
    let old = files_under(&user.path("site"));
    edit(
        &user,
        "recipes/demo/manifests/greeting.yaml",
        "hello",
        "mended",
    );
    on_day(&user, 1, &format!("{PUBLISH} --next-build")).ok();
    user.write(
        "site/charts/demo/demo-1.0.0-2.tgz",
        &old[Path::new("charts/demo/demo-1.0.0-1.tgz")],
    );
    assert!(matches!(
        demo_chart(&user, &site(&user)),
        Err(FetchError::Mismatch { .. })
    ));
    user.write("site/index.yaml.sig", &old[Path::new("index.yaml.sig")]);
    assert_eq!(refusal(refresh_anew(&user, 1)), Refusal::BadSignature);
}

#[test]
fn a_malicious_mirror_poisons_no_cache() {
    let user = published();
    let mirror = FileServer::answering(|_| harness::Reply::new("something else".into()));
    assert!(matches!(
        demo_chart(&user, mirror.url()),
        Err(FetchError::Mismatch { .. })
    ));
    assert_eq!(
        demo_chart(&user, &site(&user)).unwrap(),
        std::fs::read(user.path("site/charts/demo/demo-1.0.0-1.tgz")).unwrap()
    );
}

#[test]
fn key_compromise_below_the_threshold_and_recovery_by_rotation() {
    let user = published();
    let ok = |line: &str| on_day(&user, 0, line).ok();
    ["a", "b", "second", "team", "fresh"]
        .iter()
        .for_each(|name| _ = ok(&format!("repo keygen {name}")));
    ok(
        "trust root new --root-key a.pub --root-key b.pub --root-threshold 2 --index-key key.pub --index-key second.pub \
        --index-threshold 2 --delegate team=oth* --delegate-key team=team.pub",
    );
    ok("trust sign root.yaml --key a.key");
    assert_says(
        &on_day(&user, 0, &format!("{PUBLISH} --root root.yaml")).fails(),
        "1 of the 2 signatures",
    );
    ok("trust sign root.yaml --key b.key");
    let pems = ["a.pub", "b.pub"].map(|file| std::fs::read_to_string(user.path(file)).unwrap());
    let trust = Trust::from_pems(&[], Some((&pems, 2)), false).unwrap();

    ok(&format!("{PUBLISH} --root root.yaml"));
    assert!(matches!(
        refusal(refresh(&user, &trust, &Seen::default(), 1)),
        Refusal::Threshold {
            valid: 1,
            threshold: 2,
            ..
        }
    ));
    ok("trust sign site/index.yaml --key second.key");
    let first = refresh(&user, &trust, &Seen::default(), 1).unwrap();
    assert_eq!(
        Vec::from_iter(first.index.packages.keys()),
        ["demo"],
        "the index keys alone cannot publish for the team"
    );
    assert_says(&first.warnings[0].to_string(), "other 1.0.0 is left out");
    let (honest, seen) = (files_under(&user.path("site")), first.seen());

    ok("trust root next root.yaml --root-key a.pub --root-threshold 1 -o taken.yaml");
    ok("trust sign taken.yaml --key a.key");
    ["site/root.yaml", "site/root/2.yaml"]
        .iter()
        .for_each(|to| _ = std::fs::copy(user.path("taken.yaml"), user.path(to)).unwrap());
    assert!(matches!(
        refusal(refresh(&user, &trust, &seen, 1)),
        Refusal::Threshold {
            valid: 1,
            threshold: 2,
            ..
        }
    ));
    std::fs::remove_file(user.path("site/root/2.yaml")).unwrap();
    restore(&user, &honest);

    ok("trust root next root.yaml --index-key fresh.pub --index-threshold 1");
    ok("trust sign root-2.yaml --key a.key --key b.key");
    ok(
        "publish recipes --to site --root root-2.yaml --sign-key fresh.key --sign-key team.key --previous-key key.pub",
    );
    let second = refresh(&user, &trust, &seen, 1).unwrap();
    assert_eq!(
        (
            second.index.packages.len(),
            second.root.as_ref().unwrap().version
        ),
        (2, 2)
    );
    assert_says(
        &on_day(
            &user,
            1,
            &format!("{PUBLISH} --renew --previous-key fresh.pub"),
        )
        .fails(),
        "none of the signing keys is an index key",
    );
    restore(&user, &honest);
    assert_eq!(
        refusal(refresh(&user, &trust, &second.seen(), 1)),
        Refusal::RootRollback {
            offered: 1,
            seen: 2
        }
    );
}

#[test]
fn shadowing_by_a_supplier_of_lower_priority() {
    let (own, stranger) = (published(), maintainer());
    recipe(&stranger, "demo", "99.0.0", "");
    on_day(&stranger, 0, PUBLISH).ok();
    let repo = |name: &str, priority, user| RepositoryIndex {
        name: name.into(),
        priority,
        index: refresh_anew(user, 1).unwrap().index,
    };
    let catalog = Catalog::new([repo("a-stranger", 0, &stranger), repo("own", 1, &own)]);
    let chosen = Wanted {
        variant: None,
        packages: vec!["demo".into()],
        ignore: vec![],
    }
    .choose(&catalog)
    .unwrap();
    assert_eq!(
        (
            chosen[0].repository.as_str(),
            chosen[0].spec.version.as_str()
        ),
        ("own", "1.0.0")
    );
}
