//! Packages and indexes of tens of megabytes.

use std::io::Read;
use std::process::Stdio;

use harness::{Product, Shop, config_map};
use serde_json::json;

use super::supply::{REPOSITORIES, repository};
use super::{PACKAGES, assert_has, shop, value};

#[test]
fn a_package_of_twenty_megabytes_installs_upgrades_and_rolls_back() {
    let shop = shop();
    let _operator = shop.operator("");
    // Random letters and digits, which hardly compress.
    let noise = |seed: u64| {
        let mut random = fastrand::Rng::with_seed(seed);
        String::from_iter(std::iter::repeat_with(|| random.alphanumeric()).take(800_000))
    };
    let large = |version, first| {
        let seeds = (0..25).map(|at| (at, if at == 0 { first } else { at }));
        seeds.fold(Product::new("large", version), |product, (at, seed)| {
            product.objects([config_map(&format!("part-{at}"), &noise(seed))])
        })
    };
    shop.publish([large("1.0.0", 100), large("2.0.0", 200)]);
    shop.subscribe();
    for (command, seed) in [
        ("install large@1.0.0 -y --wait", 100),
        ("install large@2.0.0 -y --wait", 200),
        ("rollback large --wait", 100),
    ] {
        shop.run(command).ok();
        assert!(
            value(&shop, "large", "part-0") == noise(seed)
                && value(&shop, "large", "part-24") == noise(24),
            "{command}"
        );
    }
    assert_has(
        &shop.row("large")["message"].to_string(),
        &["too large for Helm's record"],
    );
    assert!(shop.names("/api/v1/namespaces/large/secrets").is_empty());
}

#[test]
fn an_index_of_fifty_megabytes_is_served_in_bounded_memory() {
    let shop = shop();
    let index = harness::large_index(3600);
    assert!(
        (50_000_000..64 << 20).contains(&index.len()),
        "{}",
        index.len()
    );
    shop.user.write("site/index.yaml", &index);
    shop.create(
        REPOSITORIES,
        &repository(
            "site",
            json!({"url": format!("{}/index.yaml", shop.server.url()), "allowUnsigned": true}),
        ),
    );
    let peak = peak_at_the_question(&shop, "install p3500");
    println!("the command's peak: {peak} MiB");
    assert!(peak < 256, "{peak} MiB");

    let operator = shop.operator("");
    shop.until(
        &format!("{REPOSITORIES}/site"),
        "/status/packages",
        json!(3600),
    );
    shop.create(PACKAGES, &json!({"apiVersion": "kubepkg.dev/v1", "kind": "Package", "metadata": {"name": "p1500"}, "spec": {"version": "<1.8"}}));
    shop.until(
        "/apis/kubepkg.dev/v1/packagesources/p1500",
        "/spec/version",
        json!("1.7.0"),
    );
    shop.refresh();
    let peak = operator.mebibytes("VmHWM");
    println!("the controller's peak: {peak} MiB");
    assert!(peak < 256, "{peak} MiB");

    shop.user
        .write("site/index.yaml", index + &"#\n".repeat(8 << 20));
    shop.refresh();
    assert_has(
        &shop.run("repo list").ok(),
        &["64 MiB", "the last verified index stays in use"],
    );
}

/// The peak of a command that has made its plan and asks whether to go on, in MiB.
fn peak_at_the_question(shop: &Shop, words: &str) -> u64 {
    let mut command = shop.run(words).into_command();
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut stderr, mut said) = (child.stderr.take().unwrap(), Vec::new());
    while !said.ends_with(b"[y/N]") {
        let mut byte = [0];
        assert_eq!(
            stderr.read(&mut byte).unwrap(),
            1,
            "{}",
            String::from_utf8_lossy(&said)
        );
        said.extend(byte);
    }
    let peak = harness::mebibytes(child.id(), "VmHWM");
    assert_eq!(child.wait().unwrap().code(), Some(1));
    peak
}
