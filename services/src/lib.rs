//! Small programs that run in pods.
