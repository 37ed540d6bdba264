//! A plan, as it is shown by itself and before the question.

use std::collections::BTreeMap;

use kubepkg::{InstallPlan, Remediation, SYSTEM_NAMESPACE};
use pricelist::resolve::{Action, Step};
use serde_json::{Value, json};
use wording::{Message, message};

use super::listings::{cell, table, with_build};
use crate::terminal::Terminal;

fn requirers(step: &Step) -> Vec<&String> {
    step.required_by.iter().map(|(name, _)| name).collect()
}

pub fn as_json(plan: &InstallPlan) -> Vec<Value> {
    let step = |step: &Step| {
        json!({
            "action": step.action,
            "package": step.name,
            "from": step.from,
            "to": step.to,
            "fromBuild": plan.build_before(step),
            "toBuild": step.spec.build,
            "constraint": plan.constraint(step),
            "repository": step.repository,
            "requested": step.requested,
            "requiredBy": requirers(step),
            "undo": plan.remediation(step),
        })
    };
    plan.steps.iter().map(step).collect()
}

fn row(terminal: Terminal, plan: &InstallPlan, step: &Step) -> [String; 6] {
    let why = match step.requested {
        true => message!("plan-requested"),
        false => message!("plan-required", by = requirers(step)),
    };
    let moves = step.from.as_ref().is_some_and(|from| *from != step.to);
    let action = match step.action {
        _ if !plan.adopted(step).is_empty() && !moves => message!("plan-adopt"),
        Action::Keep if plan.changes(step) => message!("plan-reapply"),
        Action::Keep => message!("plan-keep"),
        Action::Install => message!("plan-install"),
        Action::Upgrade => message!("plan-upgrade"),
        Action::Downgrade => message!("plan-downgrade"),
    };
    let from = step.from.as_ref();
    let from = from.map(|from| with_build(from.as_str(), plan.build_before(step)));
    [
        terminal.text(action),
        step.name.clone(),
        from.map(|from| terminal.text(from)).unwrap_or_default(),
        terminal.text(with_build(step.to.as_str(), Some(step.spec.build))),
        step.repository.clone().unwrap_or_default(),
        terminal.text(why),
    ]
}

fn on_failure(remediation: Remediation, names: Vec<&str>) -> Message {
    let why = match remediation {
        Remediation::Automatic => return message!("plan-undone", names),
        Remediation::NotSafe => message!("plan-not-safe"),
        Remediation::NotAtomic => message!("plan-not-atomic"),
        Remediation::ReleaseMoves => message!("plan-release-moves"),
    };
    let name = match names[..] {
        [only] => Message::verbatim(only),
        _ => message!("plan-any-package"),
    };
    message!("plan-not-undone", names, why, name)
}

/// The steps, the releases that they take over, and what follows if they fail.
pub fn describe(terminal: Terminal, plan: &InstallPlan) -> String {
    let (mut remarks, mut remediations) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for step in &plan.steps {
        let name = step.name.as_str();
        for adopted in plan.adopted(step) {
            let (release, chart) = (adopted.release(), cell(&adopted.chart()));
            let taken = message!("plan-takes-over", name, release, chart);
            let values = adopted
                .secret
                .iter()
                .map(|secret| message!("plan-values-secret", namespace = SYSTEM_NAMESPACE, secret));
            remarks.push(Message::join([taken].into_iter().chain(values), "; "));
        }
        if let Some(remediation) = plan.remediation(step) {
            remediations.entry(remediation).or_default().push(name);
        }
    }
    remarks.extend((remediations.into_iter()).map(|(what, names)| on_failure(what, names)));
    let rows = plan.steps.iter().map(|step| row(terminal, plan, step));
    let steps = table(terminal, message!("plan-header"), rows);
    let remarks = terminal.text(Message::join(remarks, "\n"));
    format!("{steps}\n\n{remarks}").trim_end().to_owned()
}
