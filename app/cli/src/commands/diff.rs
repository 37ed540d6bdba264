//! The changes to objects, as text.

use kubepkg::{Effect, ObjectChange};
use serde_json::Value;
use wording::{Message, message};

use super::Context;
use super::listings::cell;
use crate::terminal::Terminal;

/// Prints the changes after a blank line, if there are any.
pub fn print_any(context: &Context<'_>, changes: &[ObjectChange]) -> Result<(), Message> {
    match changes {
        [] => Ok(()),
        _ => context.print(format!("\n{}", describe(context.terminal, changes))),
    }
}

pub fn describe(terminal: Terminal, changes: &[ObjectChange]) -> String {
    if changes.is_empty() {
        return terminal.text(message!("diff-empty"));
    }
    let mut lines = Vec::new();
    for (at, change) in changes.iter().enumerate() {
        if at == 0 || changes[at - 1].package != change.package {
            lines.push(format!("{}:", change.package));
        }
        let object = &change.object;
        let line = match &change.effect {
            Effect::Create => format!("+ {object}"),
            Effect::Update(_) => format!("~ {object}"),
            Effect::Delete => format!("- {object}"),
            Effect::Hook(event) => terminal.text(message!("diff-hook", object, event)),
            Effect::Note(remark) => terminal.text(message!("diff-note", object, remark)),
            Effect::Leave(command) => terminal.text(message!("diff-leave", object, command)),
            Effect::Refuse(cause) => terminal.text(message!("diff-refuse", object, cause)),
        };
        lines.push(format!("  {}", cell(&line)));
        if let Effect::Update(fields) = &change.effect {
            lines.extend(fields.iter().flat_map(|field| {
                describe_field(&field.path, field.before.as_ref(), field.after.as_ref())
            }));
        }
    }
    lines.join("\n")
}

/// Texts of several lines are compared line by line.
fn describe_field(path: &str, before: Option<&Value>, after: Option<&Value>) -> Vec<String> {
    if let (Some(Value::String(before)), Some(Value::String(after))) = (before, after)
        && (before.trim_end().contains('\n') || after.trim_end().contains('\n'))
    {
        let diff = similar::TextDiff::from_lines(before, after);
        let changed = diff
            .iter_all_changes()
            .filter(|change| change.tag() != similar::ChangeTag::Equal);
        let lines = changed.map(|change| {
            format!(
                "        {} {}",
                change.tag(),
                change.value().replace(char::is_control, " ").trim_end()
            )
        });
        return [format!("      {path}:")]
            .into_iter()
            .chain(lines)
            .collect();
    }
    let shown = |value: Option<&Value>| {
        let json = value.map_or("∅".to_owned(), Value::to_string);
        json.char_indices()
            .nth(200)
            .map_or(json.clone(), |(end, _)| format!("{}…", &json[..end]))
    };
    vec![format!(
        "      {path}: {} → {}",
        shown(before),
        shown(after)
    )]
}
