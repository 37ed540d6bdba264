use std::sync::Arc;

use proptest::prelude::*;

use super::*;
use crate::spec::{Requirement, Variant};
use crate::{Entry, Index};

/// `name version` and then: `dep@constraint`, `?optional@constraint`, `%capability`, `+provided`,
/// `!conflict`, or `yanked`.
fn entry(line: &str) -> (String, Entry) {
    let mut words = line.split(' ');
    let name = words.next().unwrap().to_owned();
    let mut spec = PackageSourceSpec {
        version: words.next().unwrap().into(),
        ..Default::default()
    };
    let mut variant = Variant {
        name: "default".into(),
        ..Default::default()
    };
    for word in words.filter(|word| !["yanked", ""].contains(word)) {
        let (target, version) = word.split_once('@').unwrap_or((word, ""));
        let package = target.trim_start_matches('?').to_owned();
        match word.split_at(1) {
            ("+", provided) => spec.provides.push(provided.into()),
            ("!", conflict) => spec.conflicts.push(conflict.into()),
            ("%", capability) => variant.requires.push(Requirement {
                capability: capability.into(),
                ..Default::default()
            }),
            (first, _) => variant.requires.push(Requirement {
                package,
                version: version.into(),
                optional: first == "?",
                ..Default::default()
            }),
        }
    }
    spec.variants.push(variant);
    (
        name,
        Entry {
            yanked: line.ends_with("yanked").then(|| "it eats data".into()),
            ..Entry::new(spec).unwrap()
        },
    )
}

fn repo(name: &str, priority: i32, lines: &str) -> RepositoryIndex {
    let mut index = Index::default();
    for (name, entry) in lines.split("; ").map(entry) {
        index.packages.entry(name).or_default().insert(entry);
    }
    RepositoryIndex {
        name: name.into(),
        priority,
        index: Arc::new(index),
    }
}

fn problem(installed: &str, requests: &str) -> Problem {
    let request = |word: &str| {
        let (name, constraint) = word.split_once('@').unwrap_or((word, ""));
        Request {
            name: name.into(),
            constraint: Constraint::optional(constraint).unwrap(),
            ..Default::default()
        }
    };
    let installed = installed
        .split("; ")
        .filter(|line| !line.is_empty())
        .map(entry);
    Problem {
        requests: requests.split(' ').map(request).collect(),
        installed: installed
            .map(|(name, entry)| Installed {
                name,
                spec: Some(entry.spec.unpacked()),
                ..Default::default()
            })
            .collect(),
        ..Default::default()
    }
}

fn outcome(offer: &str, problem: &Problem) -> String {
    match resolve(&Catalog::new([repo("main", 0, offer)]), problem) {
        Ok(Plan { steps, notices }) => {
            let steps = steps.iter().map(|step| {
                format!(
                    "{:?} {} {} ({})",
                    step.action, step.name, step.to, step.constraint
                )
            });
            Vec::from_iter(steps.chain(notices.iter().map(Notice::to_string))).join("; ")
        }
        Err(why) => why
            .to_string()
            .replace("no choice of versions satisfies all of this:\n  - ", "")
            .replace("\n  - ", "; "),
    }
}

#[test]
fn a_refusal_is_also_russian() {
    let catalog = Catalog::new([repo("main", 0, "a 1.0.0 b@^2; b 1.2.0")]);
    let why = wording::Message::from(resolve(&catalog, &problem("", "a")).unwrap_err());
    assert_eq!(
        why.render(wording::Language::Russian),
        "закупка невозможна:\n  заказан «a»\n  «a» 1.0.0 требует «b» ^2\n  \
         ни одна версия «b» не подходит под ^2; у поставщика «main» есть 1.2.0"
    );
}

#[test]
fn plans_and_refusals() {
    for (offer, installed, requests, expected) in [
        (
            "a 1.0.0 b@^1; b 1.2.0; b 2.0.0",
            "",
            "a",
            "Install b 1.2.0 (^1); Install a 1.0.0 (~1.0)",
        ),
        (
            "a 1.0.0 b@^1; b 1.2.0",
            "b 1.1.0",
            "a",
            "Keep b 1.1.0 (^1); Install a 1.0.0 (~1.0)",
        ),
        (
            "a 1.0.0; a 2.0.0 b@^2; b 2.0.0",
            "b 1.1.0",
            "a",
            "Upgrade b 2.0.0 (^2); Install a 2.0.0 (~2.0)",
        ),
        (
            "a 1.0.0; a 2.0.0",
            "a 2.0.0",
            "a@1",
            "Downgrade a 1.0.0 (1)",
        ),
        (
            "a 1.0.0 c@>=1; b 1.0.0 c@<2||3; c 1.5.0",
            "",
            "a b",
            "Install c 1.5.0 (<2, >=1 || 3, >=1); Install a 1.0.0 (~1.0); Install b 1.0.0 (~1.0)",
        ),
        (
            "a 1.0.0; a 1.0.1 gone",
            "",
            "a",
            "Install a 1.0.0 (~1.0, <=1.0.0); a is held at 1.0.0, because 1.0.1 does not fit the other packages",
        ),
        ("a 0.1.0; a 0.2.0-rc.2", "", "a", "Install a 0.1.0 (~0.1)"),
        (
            "a 0.1.0; a 0.2.0-rc.2",
            "a 0.2.0-rc.2",
            "a",
            "Keep a 0.2.0-rc.2 (~0.2.0-rc.2)",
        ),
        (
            "a 0.2.0-rc.2",
            "",
            "a",
            "Install a 0.2.0-rc.2 (~0.2.0-rc.2); a has no stable version that fits, so the prerelease 0.2.0-rc.2 is taken",
        ),
        (
            "a 0.2.0-rc.2",
            "",
            "a@~0.2",
            "a 0.2.0-rc.2 is a prerelease, which ~0.2 does not take; to take it, write ~0.2.0-rc.2",
        ),
        (
            "a 1.0.0 b@^1.0.0-0; b 1.0.0; b 1.1.0-rc.1",
            "",
            "a",
            "Install b 1.1.0-rc.1 (^1.0.0-0); Install a 1.0.0 (~1.0)",
        ),
        (
            "a 1.0.0+1; a 1.0.0+2",
            "",
            "a@>=1.0.0+2",
            "Install a 1.0.0+2 (>=1.0.0+2); the part after `+` in >=1.0.0+2 is ignored when versions of a are matched",
        ),
        (
            "coredns 1.0.0",
            "",
            "cordns",
            "no repository lists cordns; did you mean coredns?",
        ),
        (
            "a 1.0.0; a 1.1.0",
            "",
            "a@2",
            "no version of a matches 2; repository main has 1.1.0, 1.0.0",
        ),
        ("a 1.0.0; a 1.0.1 yanked", "", "a", "Install a 1.0.0 (~1.0)"),
        (
            "a 1.0.0; a 1.0.1 yanked",
            "",
            "a@1.0.1",
            "a 1.0.1 was withdrawn by its publisher: it eats data",
        ),
        (
            "b 2.0.0",
            "a 1.0.0 b@^1; b 1.0.0",
            "b@2",
            "b 2 is asked for; a 1.0.0 is installed; a 1.0.0 requires b ^1",
        ),
        (
            "b 1.0.0",
            "a 1.0.0 gone %lost",
            "b",
            "Install b 1.0.0 (~1.0)",
        ),
        (
            "a 1.0.0 b; c 1.0.0",
            "b 1.0.0 c",
            "a",
            "Install c 1.0.0 (~1.0); Keep b 1.0.0 (~1.0); Install a 1.0.0 (~1.0)",
        ),
        (
            "a 1.0.0 ?b@^1; b 1.0.0; b 2.0.0",
            "",
            "a",
            "Install a 1.0.0 (~1.0)",
        ),
        (
            "a 1.0.0 ?b@^1; b 1.0.0; b 2.0.0",
            "",
            "a b",
            "Install a 1.0.0 (~1.0); Install b 1.0.0 (~1.0)",
        ),
        (
            "a 1.0.0 %dns; y 1.0.0 +dns; x 1.0.0 +dns",
            "",
            "a",
            "Install x 1.0.0 (~1.0); Install a 1.0.0 (~1.0)",
        ),
        (
            "a 1.0.0 %dns; x 1.0.0 +dns",
            "y 1.0.0 +dns",
            "a",
            "Keep y 1.0.0 (~1.0); Install a 1.0.0 (~1.0)",
        ),
        (
            "a 1.0.0 %dns; a 1.1.0 %dns",
            "",
            "a",
            "a is asked for; a 1.1.0 and 1.0.0 require dns; no package provides dns",
        ),
        (
            "x 1.0.0 +dns",
            "y 1.0.0 +dns !dns",
            "x",
            "x is asked for; y 1.0.0 is installed; y 1.0.0 conflicts with dns, which x provides",
        ),
        (
            "x 1.0.0 !y",
            "y 1.0.0",
            "x",
            "x is asked for; y 1.0.0 is installed; x 1.0.0 conflicts with y",
        ),
        (
            "a 1.0.0 b; b 1.0.0 a",
            "",
            "a",
            "a and b require each other, so none could become ready",
        ),
    ] {
        assert_eq!(
            outcome(offer, &problem(installed, requests)),
            expected,
            "{offer} | {installed} | {requests}"
        );
    }
}

#[test]
fn ignored_requirements_and_served_apis_pull_nothing_in() {
    let mut problem = problem("", "a");
    problem.ignore.push("c".into());
    problem.served_apis.insert("x.io/v1".into());
    let offer = "a 1.0.0 b %api:x.io/v1; b 1.0.0 c; x 1.0.0 +api:x.io/v1";
    assert_eq!(
        outcome(offer, &problem),
        "Install b 1.0.0 (~1.0); Install a 1.0.0 (~1.0)"
    );
}

#[test]
fn a_fixed_package_and_a_missing_variant_are_named() {
    let mut held = problem("b 1.0.0", "a");
    held.installed[0].fixed = true;
    assert!(outcome("a 1.0.0 b@2; b 2.0.0", &held).contains("b cannot change its version"));
    let mut other = problem("", "a");
    other.requests[0].variant = Some("ha".into());
    assert_eq!(
        outcome("a 1.0.0", &other),
        "a cannot be had in the variant ha; its variants are: default"
    );
}

#[test]
fn a_lower_priority_supplier_cannot_shadow_a_name() {
    let catalog = Catalog::new([
        repo("a-stranger", 0, "a 99.0.0"),
        repo("own", 10, "a 1.0.0"),
    ]);
    let plan = resolve(&catalog, &problem("", "a")).unwrap();
    assert_eq!(
        (
            plan.steps[0].to.as_str(),
            plan.steps[0].repository.as_deref()
        ),
        ("1.0.0", Some("own"))
    );
    let newest = "99".parse().unwrap();
    assert!(
        catalog
            .select("a", &newest, None, None)
            .unwrap_err()
            .to_string()
            .contains("a-stranger has one, but is outranked")
    );
    assert!(
        catalog
            .select("a", &newest, Some("a-stranger"), None)
            .is_ok()
    );
}

#[test]
fn selection_keeps_a_yanked_or_prerelease_version_that_is_installed() {
    let catalog = Catalog::new([repo("main", 0, "a 1.0.0; a 1.1.0 yanked; a 2.0.0-rc.1")]);
    for (current, expected) in [
        ("0.9.0", "1.0.0"),
        ("1.1.0", "1.1.0"),
        ("2.0.0-rc.0", "2.0.0-rc.1"),
    ] {
        let current: Version = current.parse().unwrap();
        let (_, entry) = catalog
            .select("a", &Constraint::default(), None, Some((&current, 0)))
            .unwrap();
        assert_eq!(entry.version.as_str(), expected);
    }
}

/// Whether packages at these majors (0 for absent) meet each other's demands.
fn consistent(lines: &[String], majors: [usize; 4]) -> bool {
    let major = |name: &str| majors[usize::from(name.as_bytes()[0] - b'a')];
    let present = lines
        .iter()
        .map(|line| entry(line))
        .filter(|(name, one)| one.version.semver.major as usize == major(name));
    present.into_iter().all(|(_, Entry { spec, .. })| {
        let met = |one: &Requirement| match major(&one.package) {
            0 => one.optional,
            major => one
                .version
                .parse::<Constraint>()
                .unwrap()
                .matches(&Version::lenient(&major.to_string()).unwrap()),
        };
        spec.variants[0].requires.iter().all(met)
            && spec.conflicts.iter().all(|name| major(name) == 0)
    })
}

/// Version `h` of each of `holes + 1` packages needs its own version of the `h`th of `holes` others.
fn pigeonholes(holes: usize) -> String {
    let pigeons = 1..=holes + 1;
    let needs = String::from_iter(pigeons.clone().map(|i| format!(" p{i}")));
    let pairs = pigeons.flat_map(|i| (1..=holes).map(move |h| (i, h)));
    let lines = pairs.map(|(i, h)| format!("; p{i} {h}.0.0 h{h}@{i}.0.0; h{h} {i}.0.0"));
    format!("root 1.0.0{needs}{}", String::from_iter(lines))
}

#[test]
fn a_search_that_explodes_is_given_up_and_a_small_one_is_explained() {
    let refusal = |holes| outcome(&pigeonholes(holes), &problem("", "root"));
    assert!(refusal(4).contains("p5 4.0.0 requires h4 5.0.0"));
    assert_eq!(refusal(11), Fact::TooHard.to_string());
}

#[test]
fn a_long_chain_is_planned_in_order_or_refused_for_its_last_link() {
    let link = |at: usize| {
        format!(
            "p{at} 1.0.0 +c{at} !old{at} {}{}",
            ["p", "%c"][at % 2],
            at + 1
        )
    };
    let chain = Vec::from_iter((0..10_001).map(link)).join("; ");
    let whole = Catalog::new([repo("main", 0, &format!("{chain}; p10001 1.0.0"))]);
    let plan = resolve(&whole, &problem("", "p0")).unwrap();
    let names = plan.steps.iter().rev().map(|step| step.name.clone());
    assert!(names.eq((0..=10_001).map(|at| format!("p{at}"))));
    assert!(outcome(&chain, &problem("", "p0")).contains("no repository lists p10001"));
}

proptest! {
    #![proptest_config(proptest::test_runner::Config { cases: 150, ..crate::seeded() })]

    #[test]
    fn finds_a_plan_exactly_when_trying_everything_does(
        a in prop::collection::vec(r"( \??[bcd]@[<>]?[12]| ![bcd]){1,3}", 2),
        b in prop::collection::vec(r"( \??[cd]@[<>]?[12]| ![cd]){0,2}", 2),
        c in prop::collection::vec(r"( \??d@[<>]?[12]| ![bd]){0,2}", 2),
    ) {
        let all = ["a", "b", "c", "d"].into_iter().zip([a, b, c, vec![String::new(); 2]]);
        let lines = Vec::from_iter(all.flat_map(|(name, needs)| (1..).zip(needs).map(move |(major, needs)| format!("{name} {major}.0.0{needs}"))));
        let best = (27..81).rev().find(|n| consistent(&lines, [n / 27, n / 9 % 3, n / 3 % 3, n % 3])).map(|n| n / 27);
        let plan = resolve(&Catalog::new([repo("main", 0, &lines.join("; "))]), &problem("", "a")).ok();
        let majors = plan.map(|plan| ["a", "b", "c", "d"].map(|name| {
            plan.steps.iter().find(|step| step.name == name).map_or(0, |step| step.to.semver.major as usize)
        }));
        prop_assert_eq!(majors.map(|majors| majors[0]), best);
        prop_assert!(majors.is_none_or(|majors| consistent(&lines, majors)));
    }
}
