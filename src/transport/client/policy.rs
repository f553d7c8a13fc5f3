//! How long a request is pursued, and how it can fail.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use crate::transport::TransportError;
use crate::wire::WireError;
use crate::wire::mad::Status;

/// However many retries are configured, a timeout grows no further than this many times the configured one.
pub(super) const LONGEST_TIMEOUT_FACTOR: u32 = 8;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RequestError {
    #[error("no answer")]
    TimedOut,
    #[error("refused: {0}")]
    Refused(Status),
    #[error("malformed reply: {0}")]
    Malformed(#[from] WireError),
    #[error(transparent)]
    Transport(#[from] TransportError),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Policy {
    /// For the first try. A device's agent gets twice as long with each retry, and longer if it is known to be slow.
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

    /// Only the last and longest of its tries, for an agent that is probably silent but may have become slow.
    pub fn last_try_only(self) -> Self {
        let factor = 2_u32.saturating_pow(self.retries.into()).min(LONGEST_TIMEOUT_FACTOR);
        Self { timeout: self.timeout * factor, retries: 0, ..self }
    }
}

/// The time that many requests may lose to timeouts, summed. Once it is spent, none of them is retried.
pub struct TimeoutBudget {
    left: Mutex<Duration>,
}

impl TimeoutBudget {
    pub fn new(total: Duration) -> Self {
        Self { left: Mutex::new(total) }
    }

    pub fn is_spent(&self) -> bool {
        self.left.lock().unwrap_or_else(PoisonError::into_inner).is_zero()
    }

    pub(super) fn spend(&self, lost: Duration) {
        let mut left = self.left.lock().unwrap_or_else(PoisonError::into_inner);
        *left = left.saturating_sub(lost);
    }
}
