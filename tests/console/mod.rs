//! The console: its screens in this process, and the real binary on a pseudo-terminal.

pub mod fake_engine;
pub mod harness;
pub mod pty;

mod composer;
mod device;
mod jobs;
mod pages;
mod partitions;
mod shell;
mod tabs;
mod terminal;
mod tree;
mod views;
