//! Finds the nodes and cables of a fabric: by walking it, or for a port that cannot send SMPs by asking the SA.

mod carry_over;
mod from_sa;
mod survey;
mod walk;

pub use from_sa::ask_the_sa;
pub use walk::{Discovered, Request, discover};
