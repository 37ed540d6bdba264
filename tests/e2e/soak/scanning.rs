//! `scan` with the real trivy, and a database of three vulnerabilities in its format.

use harness::{Product, Registry, Shop, config_map, tool};
use serde_json::{Value, json};

const PAGE: usize = 4096;

fn page(number: u64, flags: u16, count: usize) -> Vec<u8> {
    [
        &number.to_le_bytes()[..],
        &flags.to_le_bytes(),
        &(count as u16).to_le_bytes(),
        &[0; 4],
    ]
    .concat()
}

/// A leaf page of a Bolt database. A map is a bucket, which is stored inline, and a string a value.
fn leaf(number: u64, bucket: &Value) -> Vec<u8> {
    let entries = bucket.as_object().unwrap();
    let (mut table, mut data) = (page(number, 2, entries.len()), Vec::new());
    for (at, (key, value)) in entries.iter().enumerate() {
        let stored = match value.as_str() {
            Some(text) => text.into(),
            None => [vec![0; 16], leaf(0, value)].concat(),
        };
        let offset = (entries.len() - at) * 16 + data.len();
        for field in [value.is_object().into(), offset, key.len(), stored.len()] {
            table.extend((field as u32).to_le_bytes());
        }
        data.extend([key.as_bytes(), &stored].concat());
    }
    [table, data].concat()
}

/// Two pages of metadata, an empty list of free pages, and the root.
fn bolt(root: &Value) -> Vec<u8> {
    let mut meta = [0xED0C_DAED, 2, PAGE as u32, 0]
        .map(u32::to_le_bytes)
        .concat();
    meta.extend([3, 0, 2, 4, 1].map(u64::to_le_bytes).concat());
    let fnv = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01B3);
    meta.extend(meta.iter().fold(0xCBF2_9CE4_8422_2325, fnv).to_le_bytes());
    let metadata = |number| [page(number, 4, 0), meta.clone()].concat();
    let pages = [metadata(0), metadata(1), page(2, 16, 0), leaf(3, root)];
    pages
        .map(|bytes| [vec![0; PAGE - bytes.len()], bytes])
        .map(|[zeros, bytes]| [bytes, zeros].concat())
        .concat()
}

fn write_database(shop: &Shop) {
    let fixed = |version: &str| json!({"FixedVersion": version}).to_string();
    let severity = |name: &str| json!({"Severity": name}).to_string();
    let root = json!({
        "alpine 3.20": {"musl": {"CVE-1": fixed("2.0.0-r0"), "CVE-2": fixed("2.0.0-r0"), "CVE-3": fixed("0.9.0-r0")}},
        "vulnerability": {"CVE-1": severity("HIGH"), "CVE-2": severity("LOW"), "CVE-3": severity("CRITICAL")},
    });
    shop.user.write("trivy/db/trivy.db", bolt(&root));
    shop.user.write(
        "trivy/db/metadata.json",
        json!({"Version": 2, "UpdatedAt": "2027-01-01T00:00:00Z"}).to_string(),
    );
}

/// A recipe with one image, which is Alpine with this version of musl, or else nothing known.
fn write_recipe(shop: &Shop, name: &str, version: &str, musl: Option<&str>) {
    let folder = format!("recipes/{name}-{version}");
    let product = Product::new(name, version).objects([config_map("image", "$(image:app)")]);
    product.write(&shop.user, &folder);
    let write = |path: &str, text: &str| shop.user.write(format!("{folder}/{path}"), text);
    write("images.yaml", "images: {app: {layers: [{dir: root}]}}");
    write("root/note", name);
    if let Some(musl) = musl {
        write("root/etc/alpine-release", "3.20.0\n");
        write(
            "root/lib/apk/db/installed",
            &format!("P:musl\nV:{musl}-r0\nA:x86_64\no:musl\n\n"),
        );
    }
}

#[test]
fn trivy_counts_vulnerabilities_and_nothing_unscanned_is_clean() {
    let (shop, registry) = (
        Shop::start(env!("CARGO_BIN_EXE_kubepkg"), "kubepkg.dev"),
        Registry::plain(),
    );
    write_database(&shop);
    write_recipe(&shop, "app", "1.0.0", Some("1.0.0"));
    write_recipe(&shop, "app", "2.0.0", Some("2.0.0"));
    write_recipe(&shop, "odd", "1.0.0", None);
    Product::new("bare", "1.0.0")
        .objects([config_map("a", "")])
        .write(&shop.user, "recipes/bare");
    let (host, flags) = (registry.host(), "--public-key key.pub --plain-http");
    shop.run(&format!(
        "publish recipes --to oci://{host}/prices --sign-key key.key --plain-http"
    ))
    .ok();
    let offline = "--cache-dir=trivy --skip-db-update --offline-scan --skip-version-check --disable-telemetry --image-src=remote --insecure";
    let offline = String::from_iter(
        offline
            .split(' ')
            .map(|flag| format!(" --trivy-arg {flag}")),
    );
    let scan = |words: &str| {
        shop.run(&format!("scan {words}{offline} --trivy"))
            .arg(tool("trivy", "trivy"))
            .run()
    };
    let listed = |words: &str| scan(&format!("{words} --repo oci://{host}/prices {flags}"));
    let counts = |table: &str| {
        let rows = table.lines().skip(1).take_while(|line| !line.is_empty());
        Vec::from_iter(rows.map(|line| {
            let cells = Vec::from_iter(line.split_whitespace());
            format!("{} {}", cells[0], cells[2..].concat())
        }))
    };

    let all = listed("app@1.0.0 odd bare").result().unwrap();
    assert_eq!(
        counts(&all),
        ["app 01010", "odd ?????", "bare ?????"],
        "{all}"
    );
    assert!(
        all.contains("bare was not scanned: it pins no images"),
        "{all}"
    );
    for (words, code) in [
        ("app@1.0.0 --fail-on critical", 0),
        ("app@1.0.0 --fail-on HIGH", 1),
        ("app --fail-on low", 0),
        ("odd --fail-on critical", 1),
        ("bare --fail-on critical", 1),
    ] {
        assert_eq!(listed(words).code, code, "{words}");
    }

    // Only one of the two images is in the mirror.
    shop.run(&format!(
        "bundle create app@1.0.0 --repo oci://{host}/prices {flags}"
    ))
    .ok();
    shop.run(&format!(
        "bundle import bundle.tar --mirror {host}/mirror {flags}"
    ))
    .ok();
    let partly = listed(&format!("app@1.0.0 odd --mirror oci://{host}/mirror"));
    assert_eq!(
        (partly.code, counts(&partly.stdout).join(", ")),
        (1, "app 01010, odd ?????".into()),
        "{partly}"
    );
    assert!(partly.stdout.contains("trivy failed"), "{partly}");

    // After a rollback the selected version is the mended one, and the running one is not.
    shop.run(&format!(
        "repo add site oci://{host}/prices --public-key key.pub --plain-http-registry {host}"
    ))
    .ok();
    let _operator = shop.operator("");
    for words in ["install app@1.0.0", "install app@2.0.0", "rollback app"] {
        shop.run(&format!("{words} -y --wait")).ok();
    }
    assert_eq!(counts(&scan("--cluster").result().unwrap()), ["app 01010"]);
    shop.run("sbom --cluster -o all.json --timestamp 2027-01-31T12:00:00Z")
        .ok();
    let bill: Value =
        serde_json::from_slice(&std::fs::read(shop.user.path("all.json")).unwrap()).unwrap();
    assert_eq!(bill["metadata"]["timestamp"], "2027-01-31T12:00:00Z");
    assert_eq!(
        bill["dependencies"][0]["ref"]
            .as_str()
            .unwrap()
            .split('-')
            .next(),
        Some("package:app@1.0.0")
    );
    let own = shop
        .run("bundle create app --variant default --plain-http -o own.tar")
        .ok();
    assert!(own.contains("2.0.0") && own.contains("site"), "{own}");
}
