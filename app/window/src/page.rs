//! What a tab shows, and the parts that pages are made of.
//!
//! A page is one HTML form. When it is refreshed, its fields are sent as the view's parameters,
//! and only its elements with `data-live` are replaced, so nothing that is being typed is.

use std::time::Duration;

use maud::{Markup, Render, html};
use operations::reports::Report;
use wording::Message;

use crate::grid::Grid;
use crate::params::address;
use crate::pointers::explained;
use crate::request::Request;

#[derive(Default)]
pub struct Page {
    pub title: String,
    /// If it is not that of the request.
    pub address: Option<String>,
    pub toolbar: Markup,
    pub body: Markup,
    /// The list below the body, which can be searched, sorted and exported.
    pub grid: Option<Grid>,
    /// What is exported, if that is not the grid.
    pub report: Option<Report>,
    /// The address at which the changes that concern it are told.
    pub changes: Option<String>,
    /// How often it is refreshed besides.
    pub every: Option<Duration>,
}

impl Page {
    pub fn new(title: impl Into<String>, body: Markup) -> Self {
        let title = title.into();
        Self {
            title,
            body,
            ..Self::default()
        }
    }

    /// A piece of another page.
    pub fn part(body: Markup) -> Self {
        Self::new("", body)
    }

    pub fn list(title: impl Into<String>, toolbar: Markup, grid: Grid) -> Self {
        let grid = Some(grid);
        Self {
            toolbar,
            grid,
            ..Self::new(title, html! {})
        }
    }

    /// Is refreshed when an object of this kind changes.
    pub fn following(self, request: &Request, kind: &str) -> Self {
        let changes = request.link("api/changes", &[("kind", kind), ("ns", request.get("ns"))]);
        Self {
            changes: Some(changes),
            ..self
        }
    }

    pub fn every(self, seconds: u64) -> Self {
        Self {
            every: Some(Duration::from_secs(seconds)),
            ..self
        }
    }

    pub fn report(self, request: &Request) -> Option<Report> {
        self.report.or(self.grid.map(|grid| grid.report(request)))
    }

    pub fn render(self, request: &Request) -> Markup {
        if self.title.is_empty() {
            return self.body;
        }
        let own = self
            .address
            .unwrap_or_else(|| address(&request.name, request.lasting()));
        let (has_grid, every) = (
            self.grid.is_some(),
            self.every.map(|every| every.as_millis()),
        );
        let can_export = has_grid || self.report.is_some();
        html! {
            form.view data-title=(self.title) data-address=(own) data-changes=[self.changes] data-every=[every] autocomplete="off" {
                .heading {
                    button.icon type="button" data-act="favourite" data-key="Ctrl+KeyD" aria-label="В избранное" title="В избранное (Ctrl+D)" { "☆" }
                    h1 data-live="title" { (self.title) }
                    button.icon type="button" data-act="close" data-key="Escape" aria-label="Закрыть" title="Закрыть (Esc)" { "×" }
                }
                .toolbar {
                    (self.toolbar)
                    span.gap {}
                    @if has_grid {
                        input type="hidden" name="in" value=(request.get("in"));
                        input type="search" name="q" value=(request.get("q")) data-refreshes data-key="Ctrl+KeyF" placeholder="Поиск (Ctrl+F)" aria-label="Поиск в списке";
                    }
                    (menu("Еще", html! {
                        (Button::act("Обновить", "reload").key("F5"))
                        @if has_grid { (Button::act("Настроить список…", "columns")) }
                        @if can_export { (Button::act("Вывести список в Excel", "export")) }
                        (Button::act("Печать", "print"))
                        (Button::act("Получить ссылку", "link"))
                    }))
                }
                p.failure role="alert" hidden {}
                (self.body)
                @if let Some(grid) = self.grid { (grid.render(request)) }
            }
        }
    }
}

/// What a press does is in `assets/actions.js`.
pub struct Button {
    label: String,
    act: &'static str,
    argument: Option<String>,
    key: Option<&'static str>,
    is_default: bool,
}

impl Button {
    pub fn act(label: &str, act: &'static str) -> Self {
        Self {
            label: label.to_owned(),
            act,
            argument: None,
            key: None,
            is_default: false,
        }
    }

    /// Opens a view or starts a command, in a tab of its own.
    pub fn open(label: &str, address: String) -> Self {
        Self::act(label, "open").with(address)
    }

    /// The same for the rows that are selected.
    pub fn for_rows(label: &str, address: String) -> Self {
        Self::act(label, "rows").with(address)
    }

    pub fn with(self, argument: String) -> Self {
        Self {
            argument: Some(argument),
            ..self
        }
    }

    /// A physical key, as the browser's `code` names it, after any `Ctrl+` and `Shift+`.
    pub fn key(self, key: &'static str) -> Self {
        Self {
            key: Some(key),
            ..self
        }
    }

    /// The yellow one, which Ctrl+Enter presses.
    pub fn default(self) -> Self {
        Self {
            is_default: true,
            ..self.key("Ctrl+Enter")
        }
    }
}

impl Render for Button {
    fn render(&self) -> Markup {
        let hint = self.key.map(|key| key.replace("Key", ""));
        html! {
            button.default[self.is_default] type="button" data-act=(self.act) data-argument=[&self.argument] data-key=[self.key] title=[hint] { (self.label) }
        }
    }
}

pub fn menu(label: &str, items: Markup) -> Markup {
    html! { details.menu { summary { (label) } .items { (items) } } }
}

/// Another view, which is fetched when it comes into sight and at each refresh.
pub fn part(address: String) -> Markup {
    html! { div data-part=(address) { p.quiet { "Пожалуйста, подождите…" } } }
}

/// Pages of a form, of which one is shown.
pub fn pages(all: &[(&str, Markup)]) -> Markup {
    html! {
        .pages {
            .strip role="group" aria-label="Страницы" {
                @for (number, (name, _)) in all.iter().enumerate() {
                    button type="button" data-act="page" data-argument=(name) aria-pressed=(number == 0) { (name) }
                }
            }
            @for (number, (name, content)) in all.iter().enumerate() {
                .page data-page=(name) hidden[number > 0] { (content) }
            }
        }
    }
}

/// Values with their labels. Those that are empty are left out.
pub fn facts<L: AsRef<str>>(lines: impl IntoIterator<Item = (L, String)>) -> Markup {
    html! {
        dl.facts {
            @for (label, value) in lines {
                @if !value.is_empty() { dt { (label.as_ref()) } dd { (linked(&value)) } }
            }
        }
    }
}

/// A link if it is the address of a site, and else a text.
pub fn linked(text: &str) -> Markup {
    let is_web = url::Url::parse(text).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
    html! {
        @if is_web && !text.contains(' ') { a href=(text) target="_blank" rel="noreferrer" { (text) } } @else { (text) }
    }
}

/// A part of a page that could not be read, while the others could.
pub fn or_cause(part: Result<Markup, Message>) -> Markup {
    part.unwrap_or_else(|cause| html! { p.warning { (sentence(&explained(cause))) } })
}

pub fn select(choices: &[(String, String)], chosen: &str) -> Markup {
    html! {
        @if choices.iter().all(|(value, _)| value != chosen) { option value=(chosen) selected { (chosen) } }
        @for (value, label) in choices { option value=(value) selected[value == chosen] { (label) } }
    }
}

/// With a capital letter.
pub fn sentence(text: &str) -> String {
    let mut letters = text.chars();
    letters
        .next()
        .into_iter()
        .flat_map(char::to_uppercase)
        .chain(letters)
        .collect()
}

/// `ЗаявкиНаТом` is «Заявки на том». Abbreviations and Latin names stay as they are.
pub fn words(name: &str) -> String {
    if name.is_ascii() {
        return name.to_owned();
    }
    let (letters, mut text) = (Vec::from_iter(name.chars()), String::new());
    for (at, letter) in letters.iter().enumerate() {
        let is_lower = |at: usize| letters.get(at).is_some_and(|it| it.is_lowercase());
        let starts_word = at > 0 && letter.is_uppercase() && (is_lower(at - 1) || is_lower(at + 1));
        let is_preposition = !is_lower(at + 1) && is_lower(at + 2);
        if starts_word && letters[at - 1] != ' ' {
            text.push(' ');
        }
        match starts_word && (is_lower(at + 1) || is_preposition) {
            true => text.extend(letter.to_lowercase()),
            false => text.push(*letter),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_is_shown_as_words() {
        for (name, words) in [
            ("ЗаявкиНаТом", "Заявки на том"),
            ("СоздаётсяВКластере", "Создаётся в кластере"),
            ("ТомСУБД", "Том СУБД"),
            ("ТолькоHTTPS", "Только HTTPS"),
            ("HTTPСервисы", "HTTP сервисы"),
            ("hostPID", "hostPID"),
        ] {
            assert_eq!(super::words(name), words);
        }
    }

    #[test]
    fn only_the_address_of_a_site_becomes_a_link() {
        let is_link = |text| super::linked(text).into_string().starts_with("<a ");
        let texts = [
            "https://a/b",
            "javascript:alert(1)",
            "/do/mark",
            "<a href=x>",
        ];
        assert_eq!(texts.map(is_link), [true, false, false, false]);
    }
}
