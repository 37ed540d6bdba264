//! Real servers and a command runner for the end-to-end tests.
