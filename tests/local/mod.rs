//! The local adapter, captures, and the codecs against other programs' bytes.

mod adapter;
mod reading;
mod recorded;
mod recording;
