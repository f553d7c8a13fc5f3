//! The subnet administrator (SA), and the operator's queries to any subnet's SA.
//!
//! `admin` holds the records and works out the answers, without I/O. `server` feeds it requests and runs the tasks
//! around it, one of which keeps the switches in step with the groups through `multicast`.

pub mod admin;
mod memberships;
mod multicast;
mod queries;
mod server;

pub use queries::Service;
pub use server::{Handles, Inputs, serve};
