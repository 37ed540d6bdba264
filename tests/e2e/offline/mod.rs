//! Tests that need no cluster.

mod version;
