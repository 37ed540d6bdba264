//! Tests that need no cluster.

mod publishing;
mod version;
