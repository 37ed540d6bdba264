//! Tests against a real API server.

mod bootstrap;
mod manifests;
pub mod operators;
mod packages;
mod schemas;
mod suppliers;
