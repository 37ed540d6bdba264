//! A command while it runs. It belongs to the window and not to a page, so it survives a reload.

mod answers;

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use operations::infobases::{DEFAULT_LIMIT, Waiting};
use operations::{Reporter, Transfer};
use presentation::russian;
use tokio::sync::{oneshot, watch};
use wording::{Context, Message, ensure, message};

pub use self::answers::Answers;
use crate::dialog::{Control, Dialog};
use crate::files::{Slot, name_of};
use crate::params::Params;
use crate::pointers::explained;
use crate::random_name;
use crate::request::Request;

/// How many of a visitor's that do not work now are remembered.
const KEPT: usize = 50;

pub type Done = Result<Outcome, Message>;

#[derive(Default)]
pub struct Outcome {
    pub text: String,
    /// Each with its label.
    pub facts: Vec<(&'static str, String)>,
    /// Facts with a password among them are shown only until then.
    pub secret_until: Option<Instant>,
    /// The name and the ticket of a file for the person.
    pub file: Option<(String, String)>,
}

impl Outcome {
    pub fn with_secret(self) -> Self {
        let secret_until = Some(Instant::now() + Duration::from_secs(10 * 60));
        Self {
            secret_until,
            ..self
        }
    }
}

pub fn done(text: impl Into<String>) -> Done {
    Ok(Outcome {
        text: text.into(),
        ..Outcome::default()
    })
}

pub enum Step {
    Working,
    Asking(Dialog, oneshot::Sender<Params>),
    Done(Outcome),
    Failed(String),
    Cancelled,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Level {
    Progress,
    Notice,
    Warning,
}

pub struct Progress {
    pub what: String,
    pub total: Option<u64>,
    pub passed: AtomicU64,
}

pub struct State {
    pub title: String,
    pub step: Step,
    pub log: Vec<(Level, String)>,
    pub progress: Weak<Progress>,
    /// The number of the present question, so that a late answer cannot agree to the next.
    pub question: u32,
    /// The answers so far but passwords, with which another attempt begins.
    pub typed: Params,
    /// The tickets of the files that it was given.
    uploads: Vec<String>,
}

pub struct Job {
    pub id: String,
    pub request: Request,
    pub started: Timestamp,
    state: Mutex<State>,
    /// Whether it works, as opposed to asking or having ended.
    is_working: watch::Sender<bool>,
}

impl std::ops::Deref for Job {
    type Target = Request;

    fn deref(&self) -> &Request {
        &self.request
    }
}

#[derive(Default)]
pub struct Jobs(Mutex<VecDeque<Arc<Job>>>);

impl Jobs {
    /// Those of the request's visitor, the newest first.
    pub fn all(&self, request: &Request) -> Vec<Arc<Job>> {
        let all = self.0.lock().unwrap();
        Vec::from_iter(all.iter().filter(|job| job.is_of(request)).cloned())
    }

    /// The one that the parameter `id` names.
    pub fn find(&self, request: &Request) -> Result<Arc<Job>, Message> {
        let found = (self.all(request).into_iter()).find(|job| job.id == request.get("id"));
        found.context(|| message!("no-job"))
    }

    pub fn start(
        &self,
        request: Request,
        typed: Params,
        command: impl AsyncFnOnce(&Job) -> Done + Send + 'static,
    ) -> Arc<Job> {
        let state = State {
            title: "Выполнение команды".to_owned(),
            step: Step::Working,
            log: Vec::new(),
            progress: Weak::new(),
            question: 0,
            uploads: Vec::new(),
            typed,
        };
        let job = Arc::new(Job {
            id: random_name(),
            started: Timestamp::now(),
            state: state.into(),
            is_working: watch::Sender::new(true),
            request,
        });
        let (mut all, mut idle) = (self.0.lock().unwrap(), 0..KEPT);
        all.retain(|old| {
            let stays = !old.is_of(&job) || *old.is_working.borrow() || idle.next().is_some();
            if !stays {
                old.cancel();
            }
            stays
        });
        all.push_front(job.clone());
        let (runtime, own, judge) = (tokio::runtime::Handle::current(), job.clone(), job.clone());
        let thread = tokio::task::spawn_blocking(move || runtime.block_on(command(&own)));
        tokio::spawn(async move {
            judge.finish(
                thread
                    .await
                    .unwrap_or_else(|cause| Err(message!("crashed", cause))),
            );
        });
        job
    }
}

impl Job {
    fn is_of(&self, request: &Request) -> bool {
        self.visitor.account() == request.visitor.account()
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn set_step(&self, state: &mut State, step: Step) -> Step {
        self.is_working.send_replace(matches!(step, Step::Working));
        std::mem::replace(&mut state.step, step)
    }

    fn finish(&self, outcome: Done) {
        // It may have brought new kinds, or new keys.
        self.app.clusters.forget(self.scope());
        let mut state = self.state();
        let step = match outcome {
            _ if matches!(state.step, Step::Cancelled) => Step::Cancelled,
            Ok(outcome) => Step::Done(outcome),
            Err(cause) => Step::Failed(self.shorten(&state, &explained(cause))),
        };
        if !matches!(step, Step::Failed(_)) {
            self.release_uploads(&state);
        }
        self.set_step(&mut state, step);
    }

    /// The person knows an uploaded file by its name, not by where the window has put it.
    pub fn shorten(&self, state: &State, text: &str) -> String {
        let paths = state
            .uploads
            .iter()
            .flat_map(|ticket| self.app.files.path(ticket));
        paths.fold(text.to_owned(), |text, path| {
            text.replace(&*path.to_string_lossy(), &name_of(&path))
        })
    }

    /// Returns once it asks or has ended.
    pub async fn until_idle(&self) {
        let _ = self
            .is_working
            .subscribe()
            .wait_for(|is_working| !is_working)
            .await;
    }

    pub fn answer(&self, question: &str, answers: Params) {
        let mut state = self.state();
        if matches!(state.step, Step::Asking(..))
            && state.question.to_string() == question
            && let Step::Asking(_, sender) = self.set_step(&mut state, Step::Working)
        {
            let _ = sender.send(answers);
        }
    }

    /// Ends one that asks, and drops the files that a failed one kept for another attempt.
    pub fn cancel(&self) {
        let mut state = self.state();
        match state.step {
            Step::Asking(..) => drop(self.set_step(&mut state, Step::Cancelled)),
            Step::Failed(_) => self.release_uploads(&state),
            Step::Working | Step::Done(_) | Step::Cancelled => {}
        }
    }

    fn release_uploads(&self, state: &State) {
        state
            .uploads
            .iter()
            .for_each(|ticket| self.app.files.release(ticket));
    }

    pub fn title(&self, title: impl Into<String>) {
        self.state().title = title.into();
    }

    /// Fails if the person cancels.
    pub async fn ask(&self, dialog: Dialog) -> Result<Answers<'_>, Message> {
        let labels = |fits: fn(&crate::dialog::Input) -> bool| {
            Vec::from_iter(
                dialog
                    .inputs
                    .iter()
                    .filter(|it| fits(it))
                    .map(|it| it.label),
            )
        };
        let required = labels(|input| input.is_required);
        let files = labels(|input| matches!(input.control, Control::File(_)));
        let kept = labels(|input| !input.control.is_secret());
        let (sender, receiver) = oneshot::channel();
        {
            let mut state = self.state();
            state.question += 1;
            self.set_step(&mut state, Step::Asking(dialog, sender));
        }
        let params: Params = receiver.await.map_err(Message::quote)?;
        let mut state = self.state();
        kept.into_iter()
            .for_each(|label| state.typed.add(label, params.get(label)));
        state.uploads.extend(
            files
                .into_iter()
                .filter_map(|label| Some(params.filled(label)?.to_owned())),
        );
        (state.uploads.iter()).for_each(|ticket| self.app.files.hold(ticket));
        for field in required {
            ensure!(params.has(field), "not-filled", field);
        }
        Ok(Answers { job: self, params })
    }

    /// Nothing is asked about nothing.
    pub async fn confirm(
        &self,
        button: &str,
        intro: impl Into<String>,
        consequences: &[Message],
    ) -> Result<(), Message> {
        if !consequences.is_empty() {
            self.ask(Dialog::new(button, intro).consequences(consequences))
                .await?;
        }
        Ok(())
    }

    pub fn waiting(&self) -> Waiting<'_> {
        Waiting {
            reporter: self,
            limit: DEFAULT_LIMIT,
        }
    }

    /// A place for a file that the person will save.
    pub fn slot(&self, name: &str) -> Result<Slot, Message> {
        self.app.files.slot(&self.visitor, name)
    }

    /// Ends with the file in `slot`, which the person's browser saves.
    pub fn hand_over(&self, text: impl Into<String>, slot: Slot) -> Done {
        let file = Some((name_of(&slot.path), self.app.files.keep(slot)));
        Ok(Outcome {
            file,
            ..done(text)?
        })
    }

    fn log(&self, level: Level, message: Message) {
        let mut state = self.state();
        let text = self.shorten(&state, &russian(message));
        state.log.push((level, text));
    }
}

impl Reporter for Job {
    fn progress(&self, message: Message) {
        self.log(Level::Progress, message);
    }

    fn notice(&self, message: Message) {
        self.log(Level::Notice, message);
    }

    fn warning(&self, message: Message) {
        self.log(Level::Warning, message);
    }

    fn transfer(&self, what: Option<Message>, total: Option<u64>) -> Box<dyn Transfer> {
        let what = what.map_or("Передача".to_owned(), russian);
        let progress = Arc::new(Progress {
            what,
            total,
            passed: AtomicU64::new(0),
        });
        self.state().progress = Arc::downgrade(&progress);
        Box::new(Passing(progress))
    }
}

struct Passing(Arc<Progress>);

impl Transfer for Passing {
    fn advance(&self, bytes: u64) {
        self.0.passed.fetch_add(bytes, Ordering::Relaxed);
    }
}
