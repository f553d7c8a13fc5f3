//! The console: its screens in this process, and the real binary on a pseudo-terminal.

#![allow(clippy::unwrap_used, reason = "a panic is how this fails")]

#[path = "../support/mod.rs"]
pub mod support;

pub mod fake_engine;
pub mod harness;
pub mod pty;

mod composer;
mod jobs;
mod pages;
mod shell;
mod tabs;
mod terminal;
mod tree;
mod views;
