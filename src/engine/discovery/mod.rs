//! Finds the nodes and cables of a fabric: by walking it, or for a port that cannot send SMPs by asking the SA.

mod carry_over;
mod from_sa;
mod pulled_cables;
mod survey;
mod walk;

pub use from_sa::ask_the_sa;
pub use pulled_cables::without_pulled_cables;
pub use walk::{Discovered, Request, discover};
