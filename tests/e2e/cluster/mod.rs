//! Tests against a real API server.

mod bootstrap;
mod manifests;
mod schemas;
mod suppliers;
