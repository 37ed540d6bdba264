//! The administrator's guide, followed on a node that another test has started.

use harness::{User, eventually};

use super::Node;
use super::web::{awaits, browser};
use crate::Programs;
use crate::manual::Page;

/// It leaves the example «бухгалтерия» as that was first posted, beside a second infobase.
pub fn infobases(node: &Node, user: &User) {
    assert!(Page::chapter("запуск").follow(user).contains("✓ проведён"));
    let shown = Page::chapter("базы").follow(user);
    let address = format!("http://127.0.0.1:{}", node.http_port());
    assert!(shown.contains(&format!("{address}/buh/")), "{shown}");
    let info = awaits("200", browser().get(format!("{address}/sklad/info")));
    assert!(info.contains("11.5.27.40"), "{info}");
    let dump = std::fs::read_to_string(user.path("склад.dt")).unwrap();
    assert!(dump.contains("11.5.26.88"), "{dump}");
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
