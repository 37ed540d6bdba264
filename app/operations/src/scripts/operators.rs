//! Running operators from their folders, and taking up what is saved there.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use operator::{Operator, Options, Placement};
use tokio_util::sync::CancellationToken;
use wording::{Message, message};

use super::files::is_program;
use crate::Reporter;

/// How often the folders are looked at. A save counts when they have then stood still as long.
const LOOK: Duration = Duration::from_millis(300);

/// Each file's path, size and time of change.
type Snapshot = Vec<(PathBuf, u64, Option<SystemTime>)>;

/// The operators' folders, and their files as they were last loaded.
struct Sources {
    folders: Vec<PathBuf>,
    loaded: Snapshot,
}

impl Sources {
    fn snapshot(&self) -> Snapshot {
        let walk = |folder| walkdir::WalkDir::new(folder).sort_by_file_name();
        let entries = self.folders.iter().flat_map(walk).flatten();
        let own = entries.filter(|entry| Operator::owns(entry.path()) || is_program(entry.path()));
        own.filter_map(|entry| {
            let about = entry.path().metadata().ok()?;
            Some((entry.into_path(), about.len(), about.modified().ok()))
        })
        .collect()
    }

    fn load(&mut self) -> Result<Vec<Operator>, operator::Error> {
        self.loaded = self.snapshot();
        Operator::load(&self.folders)
    }

    /// Waits for a save that compiles.
    async fn saved(&mut self, reporter: &dyn Reporter) -> Vec<Operator> {
        let mut last = self.loaded.clone();
        loop {
            tokio::time::sleep(LOOK).await;
            let before = std::mem::replace(&mut last, self.snapshot());
            if last == before && last != self.loaded {
                match self.load() {
                    Ok(operators) => return operators,
                    Err(error) => reporter
                        .progress(message!("operate-edits-refused", cause = error.to_string())),
                }
            }
        }
    }
}

/// Operators that have compiled.
pub struct Operators {
    sources: Sources,
    operators: Vec<Operator>,
}

impl Operators {
    /// Each folder is an operator's, or holds operators' folders.
    pub fn load(folders: Vec<PathBuf>) -> Result<Self, Message> {
        let loaded = Snapshot::new();
        let mut sources = Sources { folders, loaded };
        let operators = sources.load().map_err(Message::verbatim)?;
        Ok(Self { sources, operators })
    }

    pub fn first_name(&self) -> String {
        self.operators[0].name()
    }

    /// Works until `stop`. Outside a pod, each save that compiles restarts the operators.
    pub async fn serve(
        self,
        client: kube::Client,
        options: Options,
        stop: &CancellationToken,
        reporter: &dyn Reporter,
    ) -> Result<(), Message> {
        let Self {
            mut sources,
            mut operators,
        } = self;
        if matches!(options.placement, Placement::Pod) {
            let ended = operator::run(client, operators, options, stop.cancelled()).await;
            return ended.map_err(Message::verbatim);
        }
        let mut is_first = true;
        loop {
            let mut next = None;
            let ends = async { next = stop.run_until_cancelled(sources.saved(reporter)).await };
            let ended = operator::run(client.clone(), operators, options.clone(), ends).await;
            match ended {
                Ok(()) => {}
                Err(error) if is_first || stop.is_cancelled() => {
                    return Err(Message::verbatim(error));
                }
                // The cluster may refuse a kind as it was saved; the next save can mend that.
                Err(error) => {
                    reporter.progress(message!("operate-stopped", cause = error.to_string()));
                    if next.is_none() {
                        next = stop.run_until_cancelled(sources.saved(reporter)).await;
                    }
                }
            }
            let Some(saved) = next else { return Ok(()) };
            reporter.progress(message!("operate-edits-taken"));
            (operators, is_first) = (saved, false);
        }
    }
}
