//! Our YAML beside kubectl's.

use harness::{FileServer, User};
use serde_json::{Value, json};
use userfiles::yaml;

const SCALARS: &str = "y Y yes No NO on OFF tRUE true ~ null Null 0 -0 +1 007 089 0o17 0x1F 0X1f -0x10 0b11 -0b11 1_000 _1 1_ 0x_1 \
    1. .5 -.5 +.5 1.0 1.10 1e3 1E3 1e-7 1e+3 1.5e300 1e999 1.2.3 1,000 123456789 9007199254740993 9223372036854775807 \
    12:30 1:2:3 2001-12-14 2001-12-14T21:59:43Z 2001-12-14t21:59:43.10-05:00 = 0x 0b 1e .e1 ... 500m 1Gi да";

const STRUCTURES: &str = "
  flow: [tar, -f, -, {a: -}, 'a''b', \"\\u044f\\x41\\e\", a:b, http://x/y]
  keys: {on: 1, 0x10: 2, 1.5: 3}
  base: &base {p: 1, q: 1}
  merged: {<<: *base, q: 2}
  tagged: [!!str 1, !!int '2', !!float 3, !!binary aGk=, !custom x]
  folded: >-
    a
    b

    c
  kept: |+
    a

  plain: a
    b # comment
  empty:
";

/// The `spec` that kubectl finds in a manifest.
fn kubectl_reads(user: &User, manifest: &str) -> Value {
    let unused = FileServer::start(user.path("nothing"));
    let args = [
        "label",
        "--local",
        "-f",
        "-",
        "-o",
        "json",
        "a=b",
        "--server",
        unused.url(),
    ];
    serde_json::from_str::<Value>(&user.kubectl(&args).stdin(manifest).ok()).unwrap()["spec"].take()
}

#[test]
fn we_read_what_kubectl_reads_and_it_reads_what_we_write() {
    let user = User::new();
    let head = "apiVersion: example.org/v1\nkind: Sample\nmetadata: {name: sample}\n";
    let scalars = String::from_iter(
        SCALARS
            .split_whitespace()
            .map(|text| format!("  '{text}': {text}\n")),
    );
    let manifest = format!("{head}spec:{STRUCTURES}{scalars}");
    let (ours, theirs) = (
        yaml::from_str::<Value>(&manifest).unwrap()["spec"].take(),
        kubectl_reads(&user, &manifest),
    );
    for (key, value) in theirs.as_object().unwrap() {
        assert_eq!(&ours[key], value, "{key}");
    }
    assert_eq!(ours, theirs);

    let spec = json!({"text": Vec::from_iter(SCALARS.split_whitespace()), "typed": ours});
    assert_eq!(
        kubectl_reads(
            &user,
            &format!("{head}{}", yaml::value_to_string(&json!({ "spec": spec })))
        ),
        spec
    );
}
