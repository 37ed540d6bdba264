//! What the results of operations are called in Russian, for the command line and the window alike.
//! Nothing here prints or knows of pages.

mod age;
pub mod infobases;
pub mod node;
pub mod objects;
mod reasons;
pub mod trial_balance;
pub mod voice;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use operations::people::Role;
use wording::{Language, Worded};

pub use age::age;
pub use reasons::event_reason;

pub fn russian(what: impl Worded) -> String {
    what.message().render(Language::Russian)
}

pub fn size(bytes: u64) -> String {
    russian(operations::objects::transfer::amount(bytes))
}

/// By the reader's clock.
pub fn moment(time: Timestamp) -> String {
    let local = time.to_zoned(TimeZone::system());
    local.strftime("%d.%m.%Y %H:%M").to_string()
}

/// A text from the cluster that cannot break a table or command a terminal.
pub fn one_line(text: &str) -> String {
    text.trim().replace(char::is_control, " ")
}

/// The role's name and its namespace.
pub fn role(role: &Role) -> [&str; 2] {
    match role {
        Role::Administrator => ["Администратор", "все"],
        Role::ChiefAccountant => ["Главбух", "все"],
        Role::BaseOperator { namespace } => ["Оператор баз", namespace],
        Role::Observer => ["Наблюдатель", "все"],
    }
}
