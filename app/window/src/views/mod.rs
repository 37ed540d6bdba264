//! The pages that only read.

mod administration;
mod charts;
mod fleet;
mod frame;
mod infobases;
mod jobs;
mod lists;
mod monitor;
mod node;
mod object;
mod packages;
mod queries;
mod reports;
mod setup;

use wording::{Message, bail};

pub use self::jobs::job;
use crate::form;
use crate::page::Page;
use crate::request::Request;

type Shown = Result<Page, Message>;

pub async fn show(request: &Request) -> Shown {
    match request.name.as_str() {
        "" => frame::launch(request),
        "frame" => Ok(frame::frame(request)),
        "user" => frame::user(request).await,
        "voice" => Ok(frame::voice(request)),
        "monitor" => Ok(monitor::monitor(request)),
        "monitor-verdict" => monitor::verdict(request).await,
        "monitor-bases" => monitor::bases(request).await,
        "monitor-resources" => monitor::resources(request).await,
        "monitor-charts" => charts::charts(request).await,
        "setup" => setup::steps(request).await,
        "bases" => infobases::list(request).await,
        "base" => infobases::one(request).await,
        "site-files" => infobases::site_files(request).await,
        "list" => lists::objects(request).await,
        "kinds" => lists::kinds(request).await,
        "search" => lists::search(request).await,
        "marked" => lists::marked(request).await,
        "events" => lists::events(request).await,
        "object" => form::open(request).await,
        "object-state" => object::state(request).await,
        "object-status" => object::status(request).await,
        "object-events" => object::events(request).await,
        "object-log" => object::log(request).await,
        "object-movements" => object::movements(request).await,
        "query" => queries::console(request).await,
        "query-text" => Ok(queries::highlighted(request)),
        "query-tables" => queries::tables(request).await,
        "balance" => reports::balance(request).await,
        "balance-card" => reports::card(request).await,
        "restarts" => reports::restarts(request).await,
        "packages" => packages::bought(request).await,
        "package" => packages::history(request).await,
        "price-list" => packages::offered(request).await,
        "suppliers" => packages::suppliers(request).await,
        "branches" => fleet::members(request).await,
        "sets" => fleet::sets(request).await,
        "set" => fleet::set(request).await,
        "node" => node::status(request).await,
        "nodes" => node::members(request).await,
        "node-log" => node::log(request).await,
        "backups" => node::backups(request).await,
        "storage" => node::storage(request).await,
        "certificates" => administration::certificates(request).await,
        "people" => administration::people(request).await,
        "channels" => administration::channels(request).await,
        "settings" => administration::settings(request).await,
        "jobs" => Ok(jobs::list(request)),
        "job" => Ok(job(&*request.app.jobs.find(request)?)),
        _ => bail!("no-view"),
    }
}
