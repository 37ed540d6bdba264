//! The form of an object of any kind.
//!
//! The page holds a [`Draft`] that its script never looks into. Each request brings it back with
//! what has been typed since, and gets the next one.

mod edits;
mod fields;

use cluster::object::text;
use manifest::{Field, display_name};
use maud::{Markup, html};
use operations::objects::editing::{Draft, Editor, Refusal, Remedy, Saving, memo_key};
use operations::objects::{Connection, Object};
use presentation::russian;
use serde_json::json;
use wording::{Context, Message, message};

use self::fields::Fields;
use crate::page::{Button, Page, menu, pages, part, sentence, words};
use crate::request::Request;
use crate::turns;

const FIELDS: &str = "Основное";
const SOURCE: &str = "Как .bsl";

/// A stored object's, a copy's, or a new one's. The parameters `spec.…` fill in a new one.
pub async fn open(request: &Request) -> Result<Page, Message> {
    let (connection, kind) = request.kind().await?;
    let editor = Editor::new(&connection, kind).await;
    if request.selected().is_err() {
        let mut draft = editor.blank();
        for (name, value) in request.pairs() {
            if let Some(field) = name.strip_prefix("spec.") {
                draft.edited["spec"][field] = json!(value);
            }
        }
        return Ok(render(request, &connection, &editor, &draft, None, html! {}).await);
    }
    let (connection, object) = request.object().await?;
    if !request.has("copy") {
        let draft = Draft::of(&object.json);
        return Ok(render(
            request,
            &connection,
            &editor,
            &draft,
            Some(&object),
            html! {},
        )
        .await);
    }
    let address = Some(request.link_to_object(&object) + "&copy=1");
    Ok(Page {
        address,
        ..render(
            request,
            &connection,
            &editor,
            &editor.copy(&object)?,
            None,
            html! {},
        )
        .await
    })
}

/// Takes in what was typed, and then does the parameter `_action`: `check`, `post`, or a change to
/// the form's rows. After a failure to take it in, the answer has only messages, so the page keeps its inputs.
pub async fn edit(request: &Request) -> Result<Page, Message> {
    let (connection, kind) = request.kind().await?;
    let editor = Editor::new(&connection, kind).await;
    let draft = serde_json::from_str::<Draft>(request.get("_draft")).ok();
    let mut draft = draft
        .filter(|it| it.edited["metadata"].is_object())
        .context(|| message!("form-damaged"))?;
    let taken = match request
        .find("_source")
        .filter(|_| request.has("_source-is-newer"))
    {
        Some(source) => {
            let _turn = turns::PROGRAMS.wait().await;
            let taken = editor.take_source(&mut draft, source);
            taken.map(|()| edits::Renames::new()).map_err(Refusal::from)
        }
        None => edits::take_inputs(&mut draft, request),
    };
    let renames = match taken {
        Ok(renames) => renames,
        Err(refusal) => return Ok(Page::part(messages(&refusal))),
    };
    let said = match request.get("_action") {
        "post" => match editor.save(&draft, Saving::Post).await {
            Ok(object) => {
                let text = format!(
                    "{} {}",
                    object.mention(),
                    object.kind.gender.agree("проведён")
                );
                let (draft, said) = (
                    Draft::of(&object.json),
                    html! { .messages data-posted=(text) {} },
                );
                return Ok(
                    render(request, &connection, &editor, &draft, Some(&object), said).await,
                );
            }
            Err(refusal) => refused(&mut draft, &refusal),
        },
        "check" => match editor.save(&draft, Saving::Check).await {
            Ok(_) => html! { .messages data-checked {} },
            Err(refusal) => refused(&mut draft, &refusal),
        },
        change => {
            edits::change_rows(&mut draft.edited, change, &renames);
            html! { .messages {} }
        }
    };
    Ok(Page::part(
        html! { div { @for piece in editable(request, &connection, &editor, &draft).await { (piece) } (said) } },
    ))
}

fn refused(draft: &mut Draft, refusal: &Refusal) -> Markup {
    if refusal.remedy == Remedy::Memo {
        edits::set(
            &mut draft.edited,
            &["metadata".into(), "annotations".into(), memo_key()],
            serde_json::Value::Null,
        );
    }
    messages(refusal)
}

fn messages(refusal: &Refusal) -> Markup {
    html! {
        .messages role="alert" {
            h2 { "Сообщения" }
            @for fault in &refusal.faults {
                @let cause = sentence(&russian(&fault.cause));
                p { @if fault.field.is_empty() { (cause) } @else { (Button::act(&cause, "field").with(fault.field.clone())) } }
            }
            @match refusal.remedy {
                Remedy::Reread => (Button::act("Перечитать", "reload")),
                Remedy::Memo => (Button::act("Написать служебную записку", "field").with(fields::MEMO.to_owned())),
                Remedy::Correct => {}
            }
        }
    }
}

/// The fields, and the source.
async fn editable(
    request: &Request,
    connection: &Connection,
    editor: &Editor<'_>,
    draft: &Draft,
) -> [Markup; 2] {
    let fields = Fields::new(request, connection, editor, draft).await;
    [
        html! { div data-piece="fields" { input type="hidden" name="_draft" value=(json!(draft)); (fields.render()) } },
        html! { div data-piece="source" { textarea.code name="_source" rows="24" spellcheck="false" wrap="off" aria-label="Исходник" { "\n" (editor.source(draft)) } } },
    ]
}

/// Commands that begin a document which names this one.
fn based_on(request: &Request, connection: &Connection, object: &Object) -> Vec<Button> {
    let (schemas, field, name) = (
        connection.schemas(),
        &object.kind.title,
        display_name(&object.json),
    );
    let names_it = |kind: &manifest::Kind<'_>| {
        let spec = Field::root(&schemas, kind.api_version, kind.kind).declared("spec");
        kind.api_version == manifest::OWN_API_VERSION
            && spec.is_some_and(|spec| spec.declared(field).is_some())
    };
    let (filled, namespace) = (
        format!("spec.{field}"),
        text(&object.json["metadata"]["namespace"]),
    );
    let button = |kind: manifest::Kind<'_>| {
        Button::open(
            &words(kind.singular),
            request.link(
                "object",
                &[("kind", kind.singular), ("ns", namespace), (&filled, &name)],
            ),
        )
    };
    connection
        .dictionary
        .kinds()
        .filter(names_it)
        .map(button)
        .collect()
}

async fn render(
    request: &Request,
    connection: &Connection,
    editor: &Editor<'_>,
    draft: &Draft,
    stored: Option<&Object>,
    said: Markup,
) -> Page {
    let (kind, metadata) = (editor.kind.word(), &draft.edited["metadata"]);
    let own = [
        ("kind", &*kind),
        ("ns", text(&metadata["namespace"])),
        ("name", text(&metadata["name"])),
    ];
    let [fields, source] = editable(request, connection, editor, draft).await;
    let mut all = vec![(FIELDS, fields), (SOURCE, source)];
    let mut toolbar = html! {
        (Button::act("Провести и закрыть", "post-and-close").default())
        (Button::act("Записать", "check").key("Ctrl+KeyS"))
        (Button::act("Провести", "post"))
    };
    let mut page = Page::new(
        format!("{} (создание)", words(&editor.kind.title)),
        html! {},
    );
    if let Some(object) = stored {
        let views = [
            ("Состояние", "object-status", true),
            ("События", "object-events", true),
            ("Журнал", "object-log", kind == "Под"),
            ("Копии", "site-files", kind == "Сайт"),
            ("Движения документа", "object-movements", true),
        ];
        let views = views.into_iter().filter(|(.., is_there)| *is_there);
        all.extend(views.map(|(name, view, _)| (name, part(request.link(view, &own)))));
        let derived = based_on(request, connection, object);
        toolbar = html! {
            (toolbar)
            (Button::open("Пометить на удаление / Снять пометку", request.command("mark", &own)))
            (Button::open("Скопировать", request.link("object", &[&own[..], &[("copy", "1")]].concat())))
            @if !derived.is_empty() { (menu("Создать на основании", html! { @for button in &derived { (button) } })) }
        };
        page.title = format!(
            "{} ({})",
            display_name(&object.json),
            words(&object.kind.title)
        );
        page.address = Some(request.link("object", &own));
        page.changes = Some(request.link("api/changes", &own[..2]));
    }
    let state = draft.version().map(|version| {
        request.link(
            "object-state",
            &[&own[..], &[("version", version)]].concat(),
        )
    });
    let body = html! {
        div data-edit=(request.command("edit", &own[..2])) data-secret[draft.is_secret()] {
            @if let Some(state) = state { (part(state)) }
            p.warning.draft hidden { "Это черновик: он записан в этом браузере и не проведён. " (Button::act("Удалить черновик", "drop-draft")) }
            (pages(&all))
            @if said.0.is_empty() { .messages {} } @else { (said) }
        }
    };
    Page {
        toolbar,
        body,
        ..page
    }
}
