//! Packet captures: pcap files, and the MADs in them.

mod connections;
mod conversations;
mod filter;
mod frame;
mod headers;
mod keys;
mod latest;
mod layouts;
mod message;
mod reader;
mod writer;

pub use conversations::{Conversations, Failures, Responder, Summary};
pub use filter::Filter;
pub use frame::FrameKind;
pub use keys::blank_keys;
pub use latest::{FileStatus, Latest};
pub use message::{Direction, Message, Section};
pub use reader::{Contents, Tally, read};
pub use writer::{Passage, Record, Writer};
