//! The Kubernetes client, for objects of any kind.
//!
//! [`connect`] finds a cluster, and [`Cluster`] sends it requests. Nothing here prints or logs:
//! every failure is an [`ApiError`], which has a message in both languages.

pub mod alerts;
mod client;
pub mod connect;
pub mod diagnose;
mod discovery;
mod error;
pub mod events;
pub mod exec;
pub mod health;
pub mod lease;
pub mod object;
mod resource;
pub mod settings;
mod warnings;
mod watch;

pub use client::{Apply, Cluster, Form, Json, Live, Validation, View, with_query};
pub use discovery::{Discovery, Served};
pub use error::{ApiError, Outage, absent_is_none, certificate_refusal, unmatched_value};
pub use resource::{Resource, segment};
pub use warnings::with_warnings;
pub use watch::Change;

wording::catalogue!();

/// The namespace of the accounts through which people act.
pub const PEOPLE_NAMESPACE: &str = "assnetes-people";

/// The group of the people who may do everything.
pub const ADMINISTRATORS_GROUP: &str = "assnetes:administrator";

/// The name of the window's package, and of its Service in [`PEOPLE_NAMESPACE`].
pub const WINDOW: &str = "okno";

/// The port of an appliance that leads to the window and to nothing else.
pub const WINDOW_PORT: u16 = 8383;

/// The API group of the kinds of operators in the 1C language: `оркестратор.бух`.
pub const OPERATOR_GROUP: &str = "xn--80ajopdiccfkc.xn--90a0bg";
