//! Tests against a real API server.

mod manifests;
mod schemas;
mod suppliers;
