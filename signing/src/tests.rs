use jiff::Timestamp;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use serde_json::json;

use crate::*;

fn keys<const N: usize>() -> [PrivateKey; N] {
    std::array::from_fn(|_| PrivateKey::generate().unwrap())
}

fn time(text: &str) -> Timestamp {
    text.parse().unwrap()
}

/// A root whose root role needs all of `owners`, signed by `signers`.
fn root(version: u32, owners: &[&PrivateKey], signers: &[&PrivateKey]) -> SignedRoot {
    let mut signed = Root {
        version,
        expires: time("2030-01-01T00:00:00Z"),
        keys: Default::default(),
        roles: Roles::default(),
        delegations: vec![],
    };
    let keyids = signed.enrol(&owners.iter().map(|key| key.public()).collect::<Vec<_>>());
    signed.roles = Roles {
        index: Role {
            keyids: keyids.clone(),
            threshold: 1,
        },
        root: Role {
            keyids,
            threshold: owners.len(),
        },
    };
    let signatures = Signatures(
        signers
            .iter()
            .map(|key| key.sign(&signed.message()))
            .collect(),
    );
    SignedRoot { signed, signatures }
}

#[test]
fn go_json_escapes_and_floats() {
    let value = json!([
        "<a&b>\u{2028}/я\u{1}\u{8}\n",
        1.0,
        0.5,
        1e-6,
        1e-7,
        1e20,
        1e21,
        0.0
    ]);
    let expected = r#"["\u003ca\u0026b\u003e\u2028/я\u0001\b\n",1,0.5,0.000001,1e-7,100000000000000000000,1e+21,0]"#;
    assert_eq!(String::from_utf8(go_json(&value)).unwrap(), expected);
}

#[test]
fn keys_survive_pem_and_mix_ups_are_named() {
    let [key] = keys();
    let (private, public) = (key.to_pem(), key.public().to_pem());
    assert_eq!(
        PrivateKey::from_pem(&private).unwrap().public(),
        key.public()
    );
    assert_eq!(
        PublicKey::from_pem(&format!("\u{feff}{}", public.replace('\n', "\r\n  "))),
        Ok(key.public())
    );
    assert_eq!(
        PublicKey::from_pem(&private),
        Err(KeyError::PrivateForPublic)
    );
    assert_eq!(
        PrivateKey::from_pem(&public).unwrap_err(),
        KeyError::PublicForPrivate
    );
    assert_eq!(
        PublicKey::from_pem("hello"),
        Err(KeyError::NotPem("PUBLIC KEY"))
    );
    assert_eq!(
        format!("{key:?}"),
        format!("PrivateKey({})", key.public().id())
    );
}

#[test]
fn any_changed_byte_breaks_a_signature() {
    let signers = keys::<1>();
    let trusted = [signers[0].public()];
    let file = Signatures::of(b"index", &signers).to_file().into_bytes();
    let accepted = |file: &[u8], message: &[u8]| {
        Signatures::parse(file).is_ok_and(|s| s.any_valid(message, &trusted))
    };
    assert!(accepted(&file, b"index"));
    assert!(!accepted(&file, b"indeX"));
    for at in 0..file.len() {
        let mut changed = file.clone();
        changed[at] ^= 0x40;
        assert!(!accepted(&changed, b"index"), "byte {at}");
    }
}

#[test]
fn a_key_counts_once_however_often_it_signs() {
    let [a, b] = keys();
    let bare = Signature {
        keyid: String::new(),
        ..a.sign(b"m")
    };
    let mut signatures = Signatures(vec![a.sign(b"m"), a.sign(b"m"), bare]);
    let trusted = [a.public(), a.public(), b.public()];
    assert_eq!(signatures.signers(b"m", &trusted), 1);
    signatures.sign(b"m", &b);
    assert_eq!(
        Signatures::parse(signatures.to_file().as_bytes())
            .unwrap()
            .signers(b"m", &trusted),
        2
    );
}

#[test]
fn rotation_needs_the_old_keys_and_the_new() {
    let [old, new] = keys();
    let first = root(1, &[&old], &[&old]).to_file();
    let after = |next: SignedRoot| {
        let mut chain = RootChain::start(first.as_bytes(), &[old.public()], 1)?;
        chain
            .push(next.to_file().as_bytes())
            .map(|()| chain.newest().version)
    };
    assert_eq!(after(root(2, &[&new], &[&old, &new])), Ok(2));
    assert!(matches!(
        after(root(2, &[&new], &[&new])),
        Err(Refusal::Threshold { .. })
    ));
    assert!(matches!(
        after(root(2, &[&new], &[&old])),
        Err(Refusal::Threshold { .. })
    ));
    assert!(matches!(
        after(root(3, &[&new], &[&old, &new])),
        Err(Refusal::InvalidRoot(_))
    ));
    assert!(RootChain::start(first.as_bytes(), &[new.public()], 1).is_err());
}

#[test]
fn rollback_fork_and_expiry_of_a_root_are_refused() {
    let [key] = keys();
    let first = root(1, &[&key], &[&key]);
    let chain = RootChain::start(first.to_file().as_bytes(), &[key.public()], 1).unwrap();
    let now = time("2027-01-01T00:00:00Z");
    let pin = |version, digest: &str| RootPin {
        version,
        digest: digest.into(),
    };
    assert!(
        chain
            .current(Some(&pin(1, &first.signed.digest())), now)
            .is_ok()
    );
    assert_eq!(
        chain.current(Some(&pin(1, "sha256:0")), now),
        Err(Refusal::RootFork(1))
    );
    assert_eq!(
        chain.current(Some(&pin(2, "")), now),
        Err(Refusal::RootRollback {
            offered: 1,
            seen: 2
        })
    );
    assert!(matches!(
        chain.current(None, first.signed.expires),
        Err(Refusal::Expired { .. })
    ));
}

#[test]
fn unsound_roots_are_refused() {
    let [key] = keys();
    let good = root(1, &[&key], &[&key]);
    let mut without_role = json!(good);
    without_role["signed"]["roles"]
        .as_object_mut()
        .unwrap()
        .remove("index");
    for (file, problem) in [
        (
            good.to_file().replace("threshold: 1", "threshold: 0"),
            "threshold of `root` is 0",
        ),
        (
            good.to_file().replace("threshold: 1", "threshold: 2"),
            "threshold of `root` is 2",
        ),
        (
            good.to_file().replace(&key.public().id(), "abcd"),
            "is filed under the id abcd",
        ),
        (good.to_file() + "  extra: 1\n", "unknown field `extra`"),
        (without_role.to_string(), "missing field `index`"),
    ] {
        let error = SignedRoot::parse(file.as_bytes()).unwrap_err().to_string();
        assert!(error.contains(problem), "{error}");
    }
}

#[test]
fn root_keys_win_over_public_keys_and_those_over_unsigned() {
    let [key] = keys();
    let pems = [key.public().to_pem()];
    assert!(matches!(
        Trust::from_pems(&pems, Some((&pems, 1)), true),
        Ok(Trust::Root { .. })
    ));
    assert!(matches!(
        Trust::from_pems(&pems, None, true),
        Ok(Trust::Keys(_))
    ));
    assert_eq!(Trust::from_pems(&[], None, true), Ok(Trust::Unsigned));
    assert_eq!(Trust::from_pems(&[], None, false), Err(TrustError::NoKeys));
    assert!(Trust::from_pems(&[], Some((&pems, 0)), true).is_err());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_root_is_refused_or_means_the_same(at in any::<Index>(), byte in any::<u8>()) {
        let [key] = keys();
        let good = root(1, &[&key], &[&key]);
        let mut file = good.to_file().into_bytes();
        *at.get_mut(&mut file) = byte;
        if let Ok(chain) = RootChain::start(&file, &[key.public()], 1) {
            prop_assert_eq!(chain.newest(), &good.signed);
        }
    }
}
