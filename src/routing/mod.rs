//! Unicast routes: computing, verifying, reading and writing the switches' forwarding tables.
//!
//! [`compute`] starts in `plan`. From cold, `spread` lays routes that go up and then down in the order that `levels`
//! finds, and `balance` and `shave` improve them unless they are even already. Tables that switches hold go to `mend`
//! instead. All work on a `draft`, one LID at a time: `search` finds the cheapest routes that `ranks` allow.

mod aliases;
mod balance;
mod changes;
mod damage;
mod draft;
mod graph;
mod ids;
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
mod tree;
mod verify;

pub use changes::{Change, changes};
pub use plan::{RoutingError, compute};
pub use rollout::{BlockRollout, Rollout, Shortfall, Write, WriteOutcome};
pub use tables::{BLOCK, Block, NO_ROUTE, Routes};
pub use verify::{Cause, Lost, Overload, Verdict, verify};
