//! Tests that need no cluster.

mod bake;
mod docs;
mod language;
mod publishing;
mod version;
mod yaml;
