//! What changes something. Each command is one function, which asks what it needs as it goes.

mod backups;
mod certificates;
mod channels;
mod infobases;
mod members;
mod node;
mod objects;
mod packages;
mod people;
mod settings;

use std::sync::Arc;
use std::time::Duration;

use wording::{Message, bail};

use crate::jobs::{Done, Job};
use crate::params::Params;
use crate::request::Request;

/// A step that takes no longer is over before its page is shown.
const MOMENT: Duration = Duration::from_millis(700);

/// Starts a command, or moves on the one that the parameter `id` names.
pub async fn dispatch(request: &Request) -> Result<Arc<Job>, Message> {
    let jobs = &request.app.jobs;
    let named = || jobs.find(request);
    let job = match request.name.as_str() {
        "answer" => {
            named().inspect(|job| job.answer(request.get("question"), request.params.clone()))?
        }
        "cancel" => named().inspect(|job| job.cancel())?,
        "retry" => {
            let failed = named()?;
            let typed = failed.state().typed.clone();
            jobs.start(failed.request.clone(), typed, run)
        }
        _ => jobs.start(request.clone(), Params::default(), run),
    };
    let _ = tokio::time::timeout(MOMENT, job.until_idle()).await;
    Ok(job)
}

/// A consequence in the window's own words.
fn said(text: impl std::fmt::Display) -> Message {
    Message::verbatim(text)
}

async fn run(job: &Job) -> Done {
    macro_rules! by_name {
        ($($name:literal => $command:path,)*) => {
            match job.name.as_str() {
                $($name => Box::pin($command(job)).await,)*
                _ => bail!("no-view"),
            }
        };
    }
    by_name! {
        "base-create" => infobases::creation::create,
        "base-copy" => infobases::creation::copy,
        "base-dump" => infobases::dumps::dump,
        "base-update" => infobases::replacement::update,
        "base-restore" => infobases::replacement::restore,
        "base-undo" => infobases::replacement::undo,
        "base-lock" => infobases::sessions::lock,
        "base-unlock" => infobases::sessions::unlock,
        "base-login" => infobases::access::set_login,
        "base-access" => infobases::access::access,
        "base-delete" => infobases::creation::delete,
        "sessions-end" => infobases::sessions::end_sessions,
        "dump-download" => infobases::dumps::download,
        "dump-delete" => infobases::dumps::delete_dump,
        "launcher-list" => infobases::access::launcher_list,
        "platform" => infobases::platform::install_platform,
        "mark" => objects::mark,
        "delete" => objects::delete,
        "manifest" => objects::post_manifest,
        "site-upload" => objects::upload_site,
        "site-download" => objects::download_site,
        "buy" => packages::buy,
        "package-rollback" => packages::roll_back,
        "package-hold" => packages::hold,
        "package-suspend" => packages::suspend,
        "package-remove" => packages::remove,
        "supplier-add" => packages::add_supplier,
        "supplier-remove" => packages::remove_supplier,
        "node-add" => node::add,
        "node-forget" => node::forget,
        "node-reboot" => node::reboot,
        "node-shutdown" => node::shut_down,
        "node-upgrade" => node::upgrade,
        "node-rollback" => node::roll_back,
        "node-packages" => node::send_packages,
        "node-invite" => members::invite,
        "node-join" => members::join,
        "node-exclude" => members::exclude,
        "service-restart" => node::restart_service,
        "backup-download" => backups::download,
        "backup-store" => backups::store,
        "backup-schedule" => backups::schedule,
        "backup-unschedule" => backups::unschedule,
        "backup-restore" => backups::restore,
        "storage-connect" => backups::connect_storage,
        "storage-send" => backups::send,
        "storage-delete" => backups::delete_copy,
        "storage-disconnect" => backups::disconnect_storage,
        "authority-download" => certificates::download_authority,
        "authority-replace" => certificates::replace_authority,
        "certificate-upload" => certificates::upload,
        "certificate-order" => certificates::order,
        "certificate-remove" => certificates::remove,
        "https-only" => certificates::redirect,
        "person-add" => people::add_person,
        "person-password" => people::reset_password,
        "own-password" => people::change_password,
        "roles-update" => people::update_roles,
        "person-remove" => people::remove_person,
        "channel-mail" => channels::add_mail,
        "channel-telegram" => channels::add_telegram,
        "channel-webhook" => channels::add_webhook,
        "channel-trial" => channels::try_channel,
        "channel-remove" => channels::remove_channel,
        "time-zone" => settings::set_time_zone,
        "proxy" => settings::set_proxy,
        "image-policy" => settings::set_image_policy,
        "trust" => settings::set_authority,
    }
}
