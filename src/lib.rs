//! fabtop is a program: see its README. These modules are public for its own tests and benchmarks, and may change
//! in any release.

#[doc(hidden)]
pub mod api;
#[doc(hidden)]
pub mod cli;
#[doc(hidden)]
pub mod config;
#[doc(hidden)]
pub mod engine;
#[doc(hidden)]
pub mod formats;
#[doc(hidden)]
pub mod model;
#[doc(hidden)]
pub mod routing;
#[doc(hidden)]
pub mod sim;
#[doc(hidden)]
pub mod socket;
#[doc(hidden)]
pub mod transport;
#[doc(hidden)]
pub mod types;
#[doc(hidden)]
pub mod ui;
#[doc(hidden)]
pub mod wire;
