//! Tests that need no cluster.

mod docs;
mod language;
mod publishing;
mod version;
mod yaml;
