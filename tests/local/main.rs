//! The local adapter, captures, and the codecs against other programs' bytes.

#![allow(clippy::unwrap_used, reason = "a panic is how this fails")]

mod adapter;
mod reading;
mod recorded;
mod recording;
#[path = "../support/mod.rs"]
pub mod support;
