//! The local adapter, captures, and the codecs against other programs' bytes.

mod adapter;
pub mod connections;
mod reading;
mod recorded;
mod recording;
