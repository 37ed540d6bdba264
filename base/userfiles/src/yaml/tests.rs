use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde::Deserialize;
use serde_json::{Value, json};

use wording::Language::Russian;

use super::*;

#[test]
fn reads_as_kubectl_does() {
    for (text, expected) in [
        (
            "[yes, No, on, OFF, y, n, tRUE, 'yes']",
            json!([true, false, true, false, true, false, "tRUE", "yes"]),
        ),
        (
            "[0644, 0o17, 0x1F, 0b11, -0x10, 1_000, +7, 089]",
            json!([420, 15, 31, 3, -16, 1000, 7, 89]),
        ),
        (
            "[1e3, 1.0, .5, 1.5e-3, 1.2.3, 1e999, 0x, -]",
            json!([1000, 1, 0.5, 0.0015, "1.2.3", "1e999", "0x", "-"]),
        ),
        (
            "[9007199254740993, 18446744073709551615]",
            json!([9007199254740993u64, u64::MAX]),
        ),
        (
            "[2001-12-14, 12:30, ~, null, '']",
            json!(["2001-12-14", "12:30", null, null, ""]),
        ),
        ("[!!str 1, !!int '2', !!binary aGk=]", json!(["1", 2, "hi"])),
        (
            "{on: 1, 0x10: 2, a: 1, a: 2}",
            json!({"true": 1, "16": 2, "a": 2}),
        ),
        (
            "a: &a {p: 1, q: 1}\nb: {<<: [*a, {p: 3, r: 3}], q: 2}",
            json!({"a": {"p": 1, "q": 1}, "b": {"p": 1, "q": 2, "r": 3}}),
        ),
        ("\u{feff}a: |\r\n  b\r\n  c\r\n", json!({"a": "b\nc\n"})),
        ("[я, -, {a: -}]", json!(["я", "-", {"a": "-"}])),
        ("# nothing", json!(null)),
    ] {
        assert_eq!(from_str::<Value>(text), Ok(expected), "{text}");
    }
}

/// Why the reader is ours. No option of serde-saphyr gives these values, and a wrapper cannot
/// mend them, since it is not told how a scalar was typed.
#[test]
fn serde_saphyr_reads_other_values_than_kubectl() {
    for (text, kubectl) in [
        ("[tar, -f, -]", json!(["tar", "-f", "-"])),
        ("a: |\n  b", json!({"a": "b"})),
        ("tRUE", json!("tRUE")),
        ("1.0", json!(1)),
        ("1_", json!(1)),
        ("1e999", json!("1e999")),
        ("on: 1", json!({"true": 1})),
    ] {
        let options = serde_saphyr::options! { legacy_octal_numbers: true };
        let theirs = serde_saphyr::from_str_with_options::<Value>(text, options);
        assert_ne!(theirs.ok().as_ref(), Some(&kubectl), "{text}");
        assert_eq!(from_str(text), Ok(kubectl), "{text}");
    }
}

/// Why the writer is ours. A published chart's digest covers its `Chart.yaml`, and serde-saphyr
/// either puts a version in quotes or leaves them off `yes`.
#[test]
fn serde_saphyr_writes_other_bytes_than_were_published() {
    let chart = json!({"name": "yes", "version": "1.2.3"});
    let published = "name: \"yes\"\nversion: 1.2.3\n";
    assert_eq!(value_to_string(&chart), published);
    for yaml_12 in [false, true] {
        let options = serde_saphyr::ser_options! { yaml_12: yaml_12, no_lang_directive: true };
        let theirs = serde_saphyr::to_string_with_options(&chart, options);
        assert_ne!(theirs.unwrap(), published);
    }
}

#[test]
fn errors_are_also_russian() {
    for (text, expected) in [
        (
            "\nbuild: -1",
            "строка 2: нужно целое число, 0 или больше, а указано число -1",
        ),
        (
            "bulid: 1",
            "строка 1: неизвестное поле `bulid`; может быть, `build`?",
        ),
        ("version: \"1", "строка 1: не закрыта кавычка"),
    ] {
        let error = from_str_strict::<Sample>(text).unwrap_err();
        assert_eq!(error.message().render(Russian), expected);
    }
}

#[test]
fn empty_documents_are_left_out() {
    assert_eq!(
        documents("---\n# a\n---\na: 1\n---\n---\nb: 2\n"),
        Ok(vec![json!({"a": 1}), json!({"b": 2})])
    );
    assert_eq!(documents(&"---\na: 1\n".repeat(3000)).unwrap().len(), 3000);
}

#[derive(Debug, Default, Deserialize, PartialEq)]
#[serde(default)]
struct Sample {
    version: String,
    build: u32,
    names: Vec<String>,
}

#[test]
fn typed_text_is_kept_as_typed() {
    let read: Sample = from_str("version: 1.10\nnames:\nother: 1").unwrap();
    assert_eq!(
        read,
        Sample {
            version: "1.10".into(),
            ..Sample::default()
        }
    );
}

#[test]
fn errors_name_the_line() {
    for (text, expected) in [
        (
            "version: a\nbulid: 1",
            "line 2: unknown field `bulid`; did you mean `build`?",
        ),
        (
            "\nbuild: many",
            "line 2: expected a whole number, 0 or more, found the text \"many\"",
        ),
        (
            "names:\n- a\n- {b: c}",
            "line 3: expected text, found a map",
        ),
        ("build: 1\nbuild: 2", "line 2: the key `build` is repeated"),
        (
            "build: 1\n---\nbuild: 2",
            "line 3: a second document begins here, but one was expected",
        ),
        (
            "names: &a [*a]",
            "line 1: an alias stands inside its own anchor",
        ),
    ] {
        assert_eq!(
            from_str_strict::<Sample>(text).unwrap_err().to_string(),
            expected
        );
    }
    let pasted = from_str::<Value>("a:\u{a0}1\nb: 2\n").unwrap_err();
    assert!(pasted.to_string().contains("line 1 has a no-break space"));
    assert_eq!(
        from_str::<Value>("a: 1\nb: c: d\n").unwrap_err().line,
        Some(2)
    );
}

#[test]
fn alias_bombs_and_deep_nesting_are_refused() {
    let chain = |count: usize, width: usize| {
        let level = |n: usize| {
            format!(
                "a{n}: &a{n} [{}]\n",
                vec![format!("*a{}", n - 1); width].join(",")
            )
        };
        format!("a0: &a0 x\n{}", (1..count).map(level).collect::<String>())
    };
    let refusal = |text: &str| from_str::<Value>(text).unwrap_err().message.to_string();
    assert_eq!(
        refusal(&"- &a\n".repeat(100_001)),
        "more than 100000 anchors"
    );
    assert!(refusal(&"?\n".repeat(500_001)).starts_with("more than 1000000 values"));
    assert_eq!(refusal(&chain(30, 9)), "aliases expand to more than 32 MiB");
    assert_eq!(refusal(&chain(200, 1)), "nested more than 128 levels deep");
    assert_eq!(
        refusal(&"- ".repeat(200)),
        "nested more than 128 levels deep"
    );
    assert!(from_str::<Value>(&"[".repeat(100_000)).is_err());
}

#[test]
fn writes_sorted_blocks_and_quotes_what_could_be_misread() {
    let value = json!({"b": [{"k": "a\nb\n", "e": {}}, [1, 1e-7]], "a": "1.2.3"});
    assert_eq!(
        value_to_string(&value),
        "a: 1.2.3\nb:\n- e: {}\n  k: |\n    a\n    b\n- - 1\n  - 1.0e-7\n"
    );
    for text in [
        "yes",
        "on",
        "n",
        "0755",
        "1e3",
        "null",
        "12:30",
        "2027-01-02",
        "<<",
        "=",
        "",
        "1_0",
        "a: b",
        "1e999",
    ] {
        assert_eq!(value_to_string(&json!(text)), format!("\"{text}\"\n"));
    }
    let long = json!({"a": {"k".repeat(2000): [1]}});
    assert_eq!(from_str::<Value>(&value_to_string(&long)), Ok(long));
}

fn values() -> impl Strategy<Value = Value> {
    let text = || {
        prop_oneof![
            "[ -~\n\t]{0,8}",
            "[0-9eExob_.:+-]{0,6}",
            "[a \n#:-]{0,8}",
            "(?s).{0,5}"
        ]
    };
    let leaf = prop_oneof![
        text().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<Option<bool>>().prop_map(|value| json!(value)),
        any::<f64>()
            .prop_filter("whole", |f| f.is_finite() && f.fract() != 0.0)
            .prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 32, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::btree_map(text(), inner, 0..4).prop_map(|map| json!(map)),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn what_is_written_reads_back(value in values()) {
        prop_assert_eq!(from_str::<Value>(&value_to_string(&value)), Ok(value));
    }

    #[test]
    fn errors_always_have_a_line(text in "([a1 \n:,?&*!|>'\"#\\[\\]{}-]|<<|&a |\\*a ){0,24}") {
        prop_assert!(documents(&text).err().is_none_or(|error| error.line.is_some()));
    }
}

#[test]
fn a_large_map_is_drained_until_an_entry_may_be_referred_to() {
    let text =
        "kind: a\nall:\n  x: [1, -]\n  y: {all: {z: 2}}\n  v: &v 3\n  w: *v\nother: {x: 4}\n";
    let read = |key: super::Node, value: super::Node| {
        let value: serde_json::Value = value.read().unwrap();
        format!("{} {value}", key.text().unwrap())
    };
    let (stream, drained) = super::Stream::parse_draining(text, Some("all"), &read).unwrap();
    assert_eq!(drained, [r#"x [1,"-"]"#, r#"y {"all":{"z":2}}"#]);
    assert_eq!(
        stream.only().unwrap().read::<serde_json::Value>().unwrap(),
        serde_json::json!({"kind": "a", "all": {"v": 3, "w": 3}, "other": {"x": 4}})
    );
}
