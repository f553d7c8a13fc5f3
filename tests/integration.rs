//! Every test that needs no other program, linked as one binary. `cargo test --test integration manager` runs a folder.

#![allow(clippy::unwrap_used, reason = "a panic is how this fails")]

mod commands;
mod console;
mod counters;
mod files;
mod hosts;
mod layout;
mod local;
mod manager;
mod omni_path;
mod phy;
mod report;
mod routing;
mod sa;
mod simulator;
mod support;
