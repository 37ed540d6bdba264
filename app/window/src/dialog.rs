//! The questions that a command asks.

use maud::{Markup, html};
use operations::people::Password;
use presentation::russian;
use protocol::pki::Authority;
use wording::{Message, ensure, message};

use crate::files::{Files, name_of};
use crate::page::{Button, select, sentence};
use crate::params::Params;

pub const KEY: &str = "Ключ восстановления";
const NEW_PASSWORD: [&str; 2] = ["Новый пароль", "Он же ещё раз"];

/// The answer to the input [`KEY`].
pub fn key_in(answers: &Params) -> Result<Option<Authority>, Message> {
    let parse = |text| Authority::parse(text).map_err(|_| message!("not-a-key"));
    answers.filled(KEY).map(parse).transpose()
}

/// The answer to [`Dialog::with_new_password`].
pub fn new_password_in(answers: &Params) -> Result<Password, Message> {
    let [first, second] = NEW_PASSWORD.map(|label| answers.get(label));
    ensure!(first == second, "passwords-differ");
    Password::new(first)
}

#[derive(Default)]
pub struct Dialog {
    intro: String,
    /// What a person agrees to.
    consequences: Vec<String>,
    pub inputs: Vec<Input>,
    button: String,
}

/// Its label is also the name under which its answer comes.
pub struct Input {
    pub label: &'static str,
    pub control: Control,
    pub is_required: bool,
    hint: &'static str,
    initial: String,
}

pub enum Control {
    Text,
    /// One that the browser should not fill in.
    Password,
    /// With the next, what a person logs in by.
    UserName,
    OwnPassword,
    /// A file that is sent as a text, and so never lies on the window's disk.
    Key,
    Lines,
    Flag,
    Count,
    Time,
    Moment,
    /// With the extensions that the browser offers. Its answer is a ticket.
    File(&'static str),
    /// Each value with its label.
    Choice(Vec<(String, String)>),
}

impl Control {
    /// Its answer is not kept for another attempt.
    pub fn is_secret(&self) -> bool {
        matches!(self, Self::Password | Self::OwnPassword | Self::Key)
    }

    /// One of these, or none.
    pub fn one_of(names: impl IntoIterator<Item = String>) -> Self {
        let names = [String::new()].into_iter().chain(names);
        Self::Choice(names.map(|name| (name.clone(), name)).collect())
    }

    pub fn choice(all: &[&str]) -> Self {
        Self::Choice(
            all.iter()
                .map(|name| ((*name).to_owned(), (*name).to_owned()))
                .collect(),
        )
    }
}

impl Dialog {
    pub fn new(button: &str, intro: impl Into<String>) -> Self {
        let (button, intro) = (button.to_owned(), intro.into());
        Self {
            button,
            intro,
            ..Self::default()
        }
    }

    pub fn consequences(mut self, all: &[Message]) -> Self {
        self.consequences.extend(all.iter().map(russian));
        self
    }

    pub fn input(mut self, label: &'static str, control: Control, hint: &'static str) -> Self {
        let initial = match &control {
            Control::Choice(all) => all.first().map(|(value, _)| value.clone()),
            _ => None,
        };
        let (initial, is_required) = (initial.unwrap_or_default(), false);
        self.inputs.push(Input {
            label,
            control,
            is_required,
            hint,
            initial,
        });
        self
    }

    pub fn with_new_password(self) -> Self {
        let first = self.input(
            NEW_PASSWORD[0],
            Control::Password,
            "От 10 знаков; подойдёт фраза",
        );
        (first
            .required()
            .input(NEW_PASSWORD[1], Control::Password, ""))
        .required()
    }

    /// The last input must be filled in.
    pub fn required(mut self) -> Self {
        self.inputs
            .last_mut()
            .into_iter()
            .for_each(|it| it.is_required = true);
        self
    }

    /// The last input begins with this.
    pub fn initially(mut self, value: impl ToString) -> Self {
        self.inputs
            .last_mut()
            .into_iter()
            .for_each(|it| it.initial = value.to_string());
        self
    }

    pub fn inputs(&self, typed: &Params, files: &Files) -> Markup {
        html! { .fields { @for input in &self.inputs { (input.render(typed, files)) } } }
    }

    /// `typed` is what an earlier attempt was given, and `shorten` is applied to each consequence.
    pub fn render(
        &self,
        typed: &Params,
        files: &Files,
        answer: String,
        shorten: impl Fn(&str) -> String,
    ) -> Markup {
        let button = Button::act(&self.button, "answer").with(answer);
        html! {
            p { (self.intro) }
            @if !self.consequences.is_empty() {
                ul.consequences { @for line in &self.consequences { li { (sentence(&shorten(line))) } } }
            }
            (self.inputs(typed, files))
            // A habit of pressing Ctrl+Enter twice must not agree to a loss.
            @if self.consequences.is_empty() { (button.default()) } @else { span.danger { (button) } }
        }
    }
}

impl Input {
    fn render(&self, typed: &Params, files: &Files) -> Markup {
        let (name, required) = (self.label, self.is_required);
        let value = typed.find(name).unwrap_or(&self.initial);
        let plain =
            |kind: &str| html! { input type=(kind) name=(name) value=(value) required[required]; };
        let control = match &self.control {
            Control::Text => plain("text"),
            Control::Time => plain("time"),
            Control::Moment => plain("datetime-local"),
            Control::Count => {
                html! { input type="number" min="0" name=(name) value=(value) required[required]; }
            }
            Control::Password => {
                html! { input type="password" name=(name) autocomplete="new-password" required[required]; }
            }
            Control::UserName => {
                html! { input type="text" name=(name) autocomplete="username" required[required]; }
            }
            Control::OwnPassword => {
                html! { input type="password" name=(name) autocomplete="current-password" required[required]; }
            }
            Control::Key => html! { input type="file" data-as-text=(name) required[required]; },
            Control::Lines => {
                html! { textarea.code name=(name) rows="16" spellcheck="false" required[required] { "\n" (value) } }
            }
            Control::Flag => {
                html! { input type="checkbox" name=(name) checked[!value.is_empty()]; }
            }
            Control::Choice(all) => {
                html! { select name=(name) required[required] { (select(all, value)) } }
            }
            Control::File(extensions) => {
                let earlier = files.path(value).ok().map(|path| name_of(&path));
                html! {
                    span.file {
                        input type="file" accept=(extensions) required[required && earlier.is_none()];
                        input type="hidden" name=(name) value=[earlier.as_ref().map(|_| value)];
                        output { (earlier.unwrap_or_default()) }
                        button type="button" data-act="unfile" aria-label="Убрать файл" { "×" }
                    }
                }
            }
        };
        html! {
            .field {
                label { span.name { (name) } (control) }
                @if !self.hint.is_empty() { small { (self.hint) } }
            }
        }
    }
}
