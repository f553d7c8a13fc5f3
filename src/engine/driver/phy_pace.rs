//! When a request about the physical layer may go.

use std::time::Duration;

use super::pacer::{Pacer, Queue};
use crate::engine::runtime::triggers::Triggers;

/// On a fabric in turmoil one sweep follows another, and its cables are then most worth reading.
const LONGEST_WAIT_FOR_SWEEPS: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub struct Pace<'a> {
    pub pacer: &'a Pacer,
    pub queue: Queue,
    /// The sweeps to give way to. Each step of a repair would otherwise wait for the slowest busy firmware.
    pub sweeps: &'a Triggers,
}

impl Pace<'_> {
    /// Waits until one request may go.
    pub async fn wait(self) {
        self.pacer.wait_for_slot(self.queue).await;
        let _ = tokio::time::timeout(LONGEST_WAIT_FOR_SWEEPS, self.sweeps.idle()).await;
    }
}
