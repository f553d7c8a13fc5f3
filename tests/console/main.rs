//! The console: its screens in this process, and the real binary on a pseudo-terminal.

#![allow(clippy::unwrap_used, reason = "a panic is how this fails")]

#[path = "../support/mod.rs"]
pub mod support;

pub mod pty;
pub mod rig;
pub mod stage;

mod composer;
mod jobs;
mod pages;
mod shell;
mod terminal;
mod tree;
mod views;
