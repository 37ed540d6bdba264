//! Runs that are too long for every change.

mod bitrix;
mod browser;
mod fleet;
mod gitops;
mod guest_agent;
mod hardship;
mod hardware;
mod machine;
mod network;
mod office;
mod power;
mod release;
mod restores;
mod scanning;
mod second_disk;
mod trial;
mod upgrades;
mod vendor;
mod windows;
mod workers;
mod years;
