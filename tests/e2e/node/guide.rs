//! The administrator's guide, followed on a node that another test has started.

use harness::{User, eventually};

use super::Node;
use crate::Programs;
use crate::manual::Page;

/// The first chapter, and then the example «бухгалтерия», which the later ones work with.
pub fn infobases(node: &Node, user: &User) {
    assert!(Page::chapter("запуск").follow(user).contains("✓ проведён"));
    user.ctl(&["провести", "--пример", "бухгалтерия", "--ждать"])
        .ok();
    let shown = user.ctl(&["база", "список"]).ok();
    let address = format!("http://127.0.0.1:{}/buh/", node.http_port());
    assert!(shown.contains(&address), "{shown}");
}

/// The chapters that need [`infobases`] first. The period stays closed afterwards.
pub fn upkeep(user: &User) {
    let period = Page::chapter("период").replace("01.06.2027", "01.06.2999");
    period.follow(user);
    let console = period.texts("console")[0].lines().next().unwrap();
    let words = Vec::from_iter(console.split(' ').skip(2));
    eventually("the trainee to be refused", || {
        match user.ctl(&words).run() {
            refusal if refusal.stderr.contains("Период закрыт") => Ok(()),
            other => Err(other),
        }
    });
    for chapter in ["копии", "обновление", "неполадки"] {
        Page::chapter(chapter).follow(user);
    }
}
