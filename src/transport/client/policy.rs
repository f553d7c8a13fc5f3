//! How long one request is pursued.

use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Policy {
    pub timeout: Duration,
    pub retries: u8,
    /// How often Busy is met by waiting and asking again. After that the Busy reply is returned.
    pub busy_retries: u8,
}

impl Policy {
    /// One packet, for a request that must not take effect twice or a caller that retries by itself.
    pub fn once(timeout: Duration) -> Self {
        Self { timeout, retries: 0, busy_retries: 0 }
    }
}
