//! Tests against a real API server.

mod bootstrap;
mod manifests;
mod packages;
mod schemas;
mod suppliers;
