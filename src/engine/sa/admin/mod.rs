//! The subnet administrator's state and its answers. No I/O: a request's bytes go in, and a reply's come out.

mod alias_guids;
mod bounds;
mod configured_groups;
pub(super) mod dispatch;
pub(super) mod groups;
mod guid_tables;
mod joins;
pub(super) mod last_word;
mod omni_path;
mod paths;
mod pkey_set;
mod quota;
pub(super) mod records;
mod refused_joins;
pub(super) mod registrations;
pub(super) mod request;
mod reregistration;
mod route_summaries;
mod route_walk;
mod services;
pub(super) mod state;
pub(super) mod subnet_index;
pub(super) mod subscriptions;

pub use dispatch::Outcome;
pub use registrations::Registrations;
pub use state::Admin;
pub use subnet_index::SubnetIndex;
