//! The server of the node's own API, which [`protocol::api`] describes.

mod backups;
mod exclusive;
mod logs;
mod members;
mod routes;
mod schedule;
pub mod server;
mod storage;
mod streams;
mod subject;
mod tokens;
