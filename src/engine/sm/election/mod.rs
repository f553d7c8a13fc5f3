//! Who is master. docs/subnet-manager.md gives the rules in an operator's words.
//!
//! A sweep finds the other managers (`census`), judges whether we could configure the fabric (`fitness`) and settles
//! our state (`state`). Between sweeps, `watch` polls the manager that we wait for, and answers those who ask us.

mod census;
mod fitness;
mod leader;
mod state;
mod watch;

pub use census::{Census, named_master, take_census};
pub use fitness::{Fitness, judge_fitness};
pub use leader::Leader;
pub use state::{Election, Handles};
pub use watch::{answer_query, poll};
