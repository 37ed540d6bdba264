//! Runs of the appliance that are too long for every change.

mod machine;
mod second_disk;
mod power;
