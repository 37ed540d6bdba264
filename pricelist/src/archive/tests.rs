use proptest::prelude::*;

use super::*;

/// An archive of headers alone, whose names are not checked.
fn raw(entries: &[(&str, EntryType, u64)]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (name, kind, size) in entries {
        let mut header = header(*kind, 0o644, *size);
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_cksum();
        bytes.extend(header.as_bytes());
    }
    gzip(&bytes).unwrap()
}

#[test]
fn links_escapes_and_huge_entries_are_refused() {
    let file = |name| (name, EntryType::Regular, 0);
    for (entries, problem) in [
        (vec![("c/link", EntryType::Symlink, 0)], "is a link"),
        (vec![("c/link", EntryType::Link, 0)], "is a link"),
        (vec![("c/null", EntryType::Char, 0)], "special file"),
        (vec![file("c/../../x")], "leads outside"),
        (vec![file("/x")], "leads outside"),
        (vec![file("c\\..\\x")], "leads outside"),
        (vec![file("c/a"), file("./c/a")], "occurs twice"),
        (
            vec![("c/big", EntryType::Regular, 1 << 32)],
            "more than 512 MiB",
        ),
        (
            vec![("name", EntryType::GNULongName, 1 << 28)],
            "more than 512 MiB",
        ),
        (vec![file("c/Chart.yaml"), file("d/x")], "not a chart"),
        (vec![file("c/values.yaml")], "not a chart"),
    ] {
        let error = unpack_chart(&raw(&entries)).unwrap_err().to_string();
        assert!(error.contains(problem), "{entries:?}: {error}");
    }
    assert!(unpack_chart(&raw(&[file("c\\Chart.yaml")])).is_ok());
    assert!(matches!(unpack(b"<html>"), Err(ArchiveError::Damaged(_))));
}

#[test]
fn many_small_bombs_add_up() {
    let mut entry = header(EntryType::Regular, 0o644, 8 << 20);
    entry.set_path("c/zeros").unwrap();
    entry.set_cksum();
    let member = gzip(&[entry.as_bytes(), &vec![0; 8 << 20][..]].concat()).unwrap();
    assert!(matches!(
        unpack(&member.repeat(70)),
        Err(ArchiveError::TooLarge { .. })
    ));
}

#[test]
fn only_the_plain_loop_counts_as_wrapped() {
    let chart = |template: &str| {
        Files::from([
            (TEMPLATE_PATH.into(), template.into()),
            ("manifests/0000-a".into(), b"a".into()),
        ])
    };
    let respelled = format!("{{{{/* why */}}}}\n{}", TEMPLATE.replace("$file", "$p"));
    for template in [TEMPLATE, &respelled] {
        assert_eq!(
            wrapped_manifests(&chart(template)),
            Some(vec![("manifests/0000-a", &b"a"[..])])
        );
    }
    assert_eq!(
        wrapped_manifests(&chart(
            &TEMPLATE.replace("$.Files.Get $file", "tpl ($.Files.Get $file) $")
        )),
        None
    );
    let mut more = chart(TEMPLATE);
    more.insert("templates/other.yaml".into(), Vec::new());
    assert_eq!(wrapped_manifests(&more), None);
}

proptest! {
    #![proptest_config(proptest::test_runner::Config { cases: 100, ..crate::seeded() })]

    #[test]
    fn what_is_packed_unpacks_and_no_damage_panics(
        files in prop::collection::btree_map("[a-zя ]{1,90}(/[a-zя]{1,90}){0,2}", any::<Vec<u8>>(), 1..4),
        (at, byte) in (0..1024usize, any::<u8>()),
    ) {
        prop_assert_eq!(&under(unpack(&pack(&files, "top/").unwrap()).unwrap(), "top"), &files);
        let mut damaged = tar(&files, "").unwrap();
        damaged[at] = byte;
        let read = unpack(&gzip(&damaged).unwrap()).unwrap_or_default();
        prop_assert!(read.keys().all(|path| clean_path(path).as_ref() == Some(path)));
    }
}
