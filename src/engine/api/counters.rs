//! Counters and rates.

use serde::{Deserialize, Serialize};

/// Load and errors, rolled up.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {}

super::requests!(Counters {});
