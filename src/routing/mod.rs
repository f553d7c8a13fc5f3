//! Unicast routes: computing, verifying, reading and writing the switches' forwarding tables.
//!
//! [`compute`] starts in `plan`. From cold, `spread` lays routes that go up and then down in the order that `levels`
//! finds, and `balance` and `shave` improve them unless they are even already. Tables that switches hold go to `mend`
//! instead. All work on a `draft`, one LID at a time: `search` finds the cheapest routes that `ranks` allow.

mod aliases;
mod balance;
mod damage;
mod draft;
mod graph;
mod levels;
mod mend;
mod plan;
mod ranks;
mod rollout;
mod search;
mod shave;
mod spread;
mod tables;
mod traffic;
mod transfer;
mod tree;
mod verify;

pub use plan::{RoutingError, compute};
pub use tables::Routes;
pub use transfer::{Change, Programmed, changes, program, read};
pub use verify::{Cause, Lost, Overload, Verdict, verify};
