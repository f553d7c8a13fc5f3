//! What the SA is given by the rest of the engine.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{broadcast, watch};
use tokio::task::yield_now;
use tokio::time::sleep;

use crate::api::status::Status;
use crate::engine::driver::Driver;
use crate::engine::found_ports::FoundPorts;
use crate::engine::runtime::meter::Meter;
use crate::engine::runtime::triggers::Triggers;
use crate::engine::runtime::{Events, Settings, StateFiles};
use crate::engine::subnet::Subnet;
use crate::model::event::{EventKind, Level, SaEvent};
use crate::types::{Gid, PortId};
use crate::wire::sa::Notice;

/// During a sweep the SA rests this many times as long as it has worked, up to the limit.
const REST_FACTOR_IN_SWEEP: u32 = 5;
const LONGEST_REST: Duration = Duration::from_millis(500);

pub struct Handles {
    pub driver: Driver,
    pub settings: Settings,
    pub events: Events,
    pub meter: Arc<Meter>,
    /// Only to see whether a sweep is running.
    pub sweeps: Arc<Triggers>,
    pub state_files: StateFiles,
    /// The SA reads the SM's state, and writes `sa_warnings`.
    pub status: watch::Sender<Status>,
    /// A manager that sweeps once and exits leaves the trees, the hosts and the stored records as they are.
    pub continuous: bool,
}

/// What the SM tells the SA.
pub struct Inputs {
    /// Some while we are the master.
    pub subnet: watch::Receiver<Option<Arc<Subnet>>>,
    pub found_ports: broadcast::Receiver<Arc<FoundPorts>>,
    /// The devices' traps, each with its issuer.
    pub notices: broadcast::Receiver<(Notice, Gid)>,
    /// Changes when the engine is about to stop. Dropping it says that the SA is ready for that.
    pub stopping: watch::Receiver<()>,
}

impl Handles {
    pub(super) fn warn(&self, event: SaEvent, ports: Vec<PortId>) {
        self.events.emit(Level::Warning, EventKind::Sa, event, ports);
    }

    /// Lets others run after this much work, as measured by the real clock: a paused one shows no work.
    pub(super) async fn give_way(&self, worked: Duration) {
        if self.sweeps.is_sweeping() {
            sleep((worked * REST_FACTOR_IN_SWEEP).min(LONGEST_REST)).await;
        } else {
            yield_now().await;
        }
    }
}
