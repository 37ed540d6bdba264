//! Commands that run, ask or have ended.

use std::sync::atomic::Ordering;
use std::time::Instant;

use maud::html;
use presentation::objects::Mark;
use presentation::size;

use crate::grid::{Grid, Row, cells};
use crate::jobs::{Job, Level, Step};
use crate::page::{Button, Page, facts, sentence};
use crate::request::Request;

fn standing(step: &Step) -> (Mark, &'static str, &'static str) {
    match step {
        Step::Working => (Mark::Waiting, "working", "выполняется"),
        Step::Asking(..) => (Mark::Waiting, "asking", "ждёт ответа"),
        Step::Done(_) => (Mark::Posted, "done", "выполнена"),
        Step::Failed(_) => (Mark::Failed, "failed", "ошибка"),
        Step::Cancelled => (Mark::Deleted, "cancelled", "отменена"),
    }
}

pub fn job(job: &Job) -> Page {
    let (state, id) = (job.state(), ("id", &*job.id));
    let (_, step, _) = standing(&state.step);
    let has_more_to_say = state.log.iter().any(|(level, _)| *level != Level::Progress);
    let is_brief = matches!(&state.step, Step::Done(it) if it.facts.is_empty() && it.file.is_none() && !has_more_to_say);
    let cancel = job.command("cancel", &[id]);
    let body = html! {
        .job data-live="job" data-step=(step) data-brief[is_brief] data-cancel=(cancel) {
            @if !state.log.is_empty() {
                ol.steps { @for (level, text) in &state.log { li.warning[*level != Level::Progress] { (sentence(text.trim_start_matches(['○', '✓', ' ']))) } } }
            }
            @match &state.step {
                Step::Working => {
                    @if let Some(progress) = state.progress.upgrade() {
                        @let passed = progress.passed.load(Ordering::Relaxed);
                        label { (sentence(&progress.what)) " " progress value=[progress.total.map(|_| passed)] max=[progress.total] {} " " (size(passed)) }
                    } @else { progress aria-label="Выполняется" {} }
                    p.quiet { "Пожалуйста, подождите. Вкладку можно закрыть: операция останется в списке «Длительные операции»." }
                }
                Step::Asking(dialog, _) => {
                    @let answer = job.command("answer", &[id, ("question", &state.question.to_string())]);
                    (dialog.render(&state.typed, &job.app.files, answer, |text| job.shorten(&state, text)))
                    " " (Button::act("Отмена", "close"))
                }
                Step::Done(outcome) => {
                    .verdict.well { h2 { (outcome.text) } }
                    @if outcome.secret_until.is_some_and(|end| end < Instant::now()) {
                        p.quiet { "Пароль показывается только десять минут." }
                    } @else { (facts(outcome.facts.iter().cloned())) }
                    @if let Some((name, ticket)) = &outcome.file { p { a.button download href={ "/files/" (ticket) } { "Сохранить " (name) } } }
                    (Button::act("Закрыть", "close").default())
                }
                Step::Failed(cause) => {
                    .verdict.unwell role="alert" { h2 { "Не получилось" } p.cause { (sentence(cause)) } }
                    (Button::act("Повторить", "answer").with(job.command("retry", &[id])).default())
                    " " (Button::act("Закрыть", "close"))
                }
                Step::Cancelled => p { "Операция отменена." }
            }
        }
    };
    Page {
        address: Some(job.link("job", &[id])),
        ..Page::new(&state.title, body)
    }
}

pub fn list(request: &Request) -> Page {
    let mut all = request.app.jobs.all(request);
    all.retain(|job| job.scope() == request.scope());
    let row = |job: &std::sync::Arc<Job>| {
        let state = job.state();
        let (mark, _, words) = standing(&state.step);
        Row {
            mark: Some(mark),
            link: Some(job.link("job", &[("id", &job.id)])),
            ..Row::new(cells![&*state.title, job.started, words])
        }
    };
    let grid = Grid::new(
        &["Операция", "Начата", "Состояние"],
        all.iter().map(row),
        "С запуска окна операций не было.",
    );
    Page::list("Длительные операции", html! {}, grid).every(2)
}
