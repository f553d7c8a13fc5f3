//! What went wrong on fabtop's own host: with the engine, its socket, its settings or its simulator.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum HostFailure {}
