//! Tests that need no cluster.

mod bake;
mod check;
mod commands;
mod docs;
mod language;
mod modules;
mod no_cluster;
mod publishing;
mod version;
mod yaml;
