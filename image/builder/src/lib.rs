//! Bakes appliance images and runs them in QEMU or a sandbox.
