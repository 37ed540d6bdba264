//! Files on their way between the browser and a cluster. Each lies in a folder of its own, under
//! a ticket that nobody can guess.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::Extension;
use axum::body::Body;
use axum::extract::{Path, RawQuery, State};
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_TYPE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use futures::TryStreamExt;
use operations::infobases::Output;
use operations::objects::transfer::amount;
use operations::people::Role;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tokio_util::io::{ReaderStream, StreamReader};
use userfiles::UnfinishedFolder;
use wording::{Context, Message, ensure, message};

use crate::guard::{Refused, Visitor};
use crate::params::Params;
use crate::{App, Home, random_name};

const LARGEST_UPLOAD: u64 = 256 << 30;
/// Of a file that waits for its command or for its download.
const LIFETIME: Duration = Duration::from_secs(2 * 3600);
/// Of one that a command has taken. It is longer than any operation waits.
const WHILE_HELD: Duration = Duration::from_secs(24 * 3600);
/// Enough to save a file a second time.
const AFTER_DOWNLOAD: Duration = Duration::from_secs(15 * 60);

/// A place for one file, which goes when this is dropped.
pub struct Slot {
    pub path: PathBuf,
    /// Of the visitor whose file it is.
    account: String,
    until: Instant,
    _folder: UnfinishedFolder,
}

impl Slot {
    pub fn output(&self) -> Output {
        Output {
            path: self.path.clone(),
            replace: false,
        }
    }
}

pub struct Files {
    folder: PathBuf,
    /// Whether the databases are on the same disk.
    is_on_node: bool,
    slots: Mutex<HashMap<String, Slot>>,
}

impl Files {
    /// Sweeps away what a window that was killed has left.
    pub fn new(is_on_node: bool) -> io::Result<Self> {
        let folder = userfiles::folders::cache().join("window");
        userfiles::remove_unfinished(&folder)?;
        let slots = Mutex::default();
        Ok(Self {
            folder,
            is_on_node,
            slots,
        })
    }

    /// Fails if a node's disk would be left with less than a twentieth, or than its kubelet needs.
    fn require_room(&self, for_bytes: u64) -> Result<(), Message> {
        if self.is_on_node {
            let disk = fs4::statvfs(&self.folder)?;
            let kept = (disk.total_space() / 20).clamp(512 << 20, 4 << 30);
            let free = disk.available_space().saturating_sub(kept);
            ensure!(for_bytes < free, "no-room", kept = amount(kept));
        }
        Ok(())
    }

    /// Runs `work`, which writes into a slot, for as long as there is room.
    pub async fn while_room<T>(
        &self,
        work: impl Future<Output = Result<T, Message>>,
    ) -> Result<T, Message> {
        let watch = async {
            loop {
                self.require_room(0)?;
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        };
        tokio::select! {
            biased;
            full = watch => full,
            outcome = work => outcome,
        }
    }

    pub fn slot(&self, visitor: &Visitor, name: &str) -> Result<Slot, Message> {
        let is_one_name = std::path::Path::new(name)
            .file_name()
            .is_some_and(|it| it == name);
        ensure!(is_one_name, "bad-file-name", name);
        userfiles::check_path(name)?;
        let folder = UnfinishedFolder::create(&self.folder)?;
        #[cfg(unix)]
        fs_err::set_permissions(
            folder.path(),
            std::os::unix::fs::PermissionsExt::from_mode(0o700),
        )?;
        Ok(Slot {
            path: folder.path().join(name),
            account: visitor.account().to_owned(),
            until: Instant::now(),
            _folder: folder,
        })
    }

    /// Gives its ticket.
    pub fn keep(&self, mut slot: Slot) -> String {
        slot.until = Instant::now() + LIFETIME;
        let ticket = random_name();
        self.slots.lock().unwrap().insert(ticket.clone(), slot);
        ticket
    }

    fn with_slot<T>(&self, ticket: &str, work: impl FnOnce(&mut Slot) -> T) -> Result<T, Message> {
        let outcome = self.slots.lock().unwrap().get_mut(ticket).map(work);
        outcome.context(|| message!("no-file"))
    }

    pub fn path(&self, ticket: &str) -> Result<PathBuf, Message> {
        self.with_slot(ticket, |slot| slot.path.clone())
    }

    /// A command has taken it.
    pub fn hold(&self, ticket: &str) {
        let _ = self.with_slot(ticket, |slot| slot.until = Instant::now() + WHILE_HELD);
    }

    pub fn release(&self, ticket: &str) {
        self.slots.lock().unwrap().remove(ticket);
    }

    /// Never ends.
    pub async fn keep_sweeping(&self) {
        loop {
            tokio::time::sleep(Duration::from_secs(60)).await;
            self.slots
                .lock()
                .unwrap()
                .retain(|_, slot| slot.until > Instant::now());
        }
    }

    pub fn clear(&self) {
        self.slots.lock().unwrap().clear();
    }
}

pub fn name_of(path: &std::path::Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

pub fn disposition(name: &str) -> String {
    format!(
        "attachment; filename*=UTF-8''{}",
        utf8_percent_encode(name, NON_ALPHANUMERIC)
    )
}

/// Answers with the ticket.
pub async fn receive(
    State(app): State<Arc<App>>,
    Extension(visitor): Extension<Visitor>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
    body: Body,
) -> Result<String, Refused> {
    // The server reads no more than a request declares.
    let length = headers
        .get(CONTENT_LENGTH)
        .and_then(|it| it.to_str().ok()?.parse::<u64>().ok());
    let Some(length) = length.filter(|length| *length <= LARGEST_UPLOAD) else {
        let cause = message!("too-large", limit = amount(LARGEST_UPLOAD));
        return Err(Refused(StatusCode::PAYLOAD_TOO_LARGE, cause));
    };
    let role = visitor.0.as_ref().map(|person| &person.role);
    if let Some(Role::Observer | Role::ChiefAccountant) = role {
        return Err(Refused(StatusCode::FORBIDDEN, message!("no-uploads")));
    }
    let params = Params::parse(&[query.unwrap_or_default().as_bytes()]);
    let slot = app.files.slot(&visitor, params.get("name"))?;
    // The page asks with a size and no file first, since a browser may not hear a refusal while it sends.
    let announced = params.get("size").parse::<u64>().ok();
    // The file goes on to a volume of the same disk.
    (app.files).require_room(announced.unwrap_or(length).saturating_mul(2))?;
    if announced.is_some() {
        return Ok(String::new());
    }
    let write = async {
        let mut file = tokio::fs::File::create(&slot.path).await?;
        let mut content = StreamReader::new(body.into_data_stream().map_err(io::Error::other));
        tokio::io::copy_buf(&mut content, &mut file).await
    };
    let write = async { (write.await).map_err(|cause| message!("upload-failed", cause)) };
    app.files.while_room(write).await?;
    Ok(app.files.keep(slot))
}

pub async fn send(
    State(app): State<Arc<App>>,
    Path(ticket): Path<String>,
) -> Result<impl IntoResponse, Refused> {
    let (path, account) =
        (app.files).with_slot(&ticket, |it| (it.path.clone(), it.account.clone()))?;
    if let Home::Served(served) = &app.home
        && !served.is_inside(&account).await?
    {
        return Err(Refused(StatusCode::UNAUTHORIZED, message!("no-session")));
    }
    let file = tokio::fs::File::open(&path).await.map_err(Message::from)?;
    (app.files).with_slot(&ticket, |it| it.until = Instant::now() + AFTER_DOWNLOAD)?;
    let length = file.metadata().await.map_err(Message::from)?.len();
    let headers = [
        (CONTENT_TYPE, "application/octet-stream".to_owned()),
        (CONTENT_LENGTH, length.to_string()),
        (CONTENT_DISPOSITION, disposition(&name_of(&path))),
    ];
    Ok((
        headers,
        Body::from_stream(ReaderStream::with_capacity(file, 1 << 18)),
    ))
}
