//! What the subnet manager does about a trap: counts it, tells the SA, starts a sweep and logs it.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;

use crate::engine::driver::{Trap, TrapSubject};
use crate::engine::runtime::Events;
use crate::engine::runtime::meter::{Count, Meter};
use crate::engine::runtime::triggers::Triggers;
use crate::engine::subnet::NoticeSender;
use crate::model::event::{EventKind, Level, ManagerEvent};
use crate::model::fabric::{Fabric, PortRef};
use crate::types::{Gid, PortId};

/// In a storm, only this many traps in each period reach the event log. All are counted and acted on.
const LOGGED_PER_PERIOD: u32 = 10;
const LOG_PERIOD: Duration = Duration::from_secs(10);

pub struct TrapHandler {
    pub fabric: watch::Receiver<Arc<Fabric>>,
    pub notices: NoticeSender,
    pub sweeps: Arc<Triggers>,
    pub meter: Arc<Meter>,
    pub events: Events,
    pub log_quota: LogQuota,
}

#[derive(Default)]
pub struct LogQuota {
    period_began: Option<Instant>,
    used: u32,
}

impl TrapHandler {
    pub fn handle(&mut self, trap: Trap) {
        self.meter.add(trap.name.map_or(Count::OtherTraps, |name| Count::Trap { number: trap.number, name }));
        self.meter.add(Count::TrapsRepressed);

        let fabric = self.fabric.borrow().clone();
        let issuer = fabric.port_at(trap.issuer);
        let gid = issuer.map(|port| Gid::new(fabric[port].setup.subnet_prefix, fabric[port].guid));
        let _ = self.notices.send((trap.notice, gid.unwrap_or_default()));

        // Errors at a port may have retrained its link, so they call for a sweep as a change does.
        if trap.subject != TrapSubject::Other {
            self.sweeps.light(&format!("trap {}", trap.number), issuer.map(|port| fabric[port.node].guid));
        }
        match trap.subject {
            // The sweep says what has changed, which is more than the trap can.
            TrapSubject::Change => {}
            TrapSubject::PortErrors(port) => {
                let named = issuer.and_then(|issuer| fabric.find(PortId { port, ..fabric.id(issuer) }));
                self.log(&fabric, &trap, named.or(issuer));
            }
            TrapSubject::Other => self.log(&fabric, &trap, issuer),
        }
    }

    fn log(&mut self, fabric: &Fabric, trap: &Trap, source: Option<PortRef>) {
        let Some(left) = self.log_quota.take() else { return };
        let event = ManagerEvent::Trap {
            number: trap.number,
            name: trap.name.unwrap_or("unknown").into(),
            issuer: source.map_or_else(|| format!("LID {}", trap.issuer), |port| fabric.label(port)),
            is_last_logged: left == 0,
        };
        self.events.emit(
            Level::Warning,
            EventKind::Trap,
            event,
            source.map(|port| fabric.id(port)).into_iter().collect(),
        );
    }
}

impl LogQuota {
    /// How many more may be logged in this period, or None if this one may not.
    fn take(&mut self) -> Option<u32> {
        if self.period_began.is_none_or(|began| began.elapsed() >= LOG_PERIOD) {
            self.period_began = Some(Instant::now());
            self.used = 0;
        }
        self.used = self.used.saturating_add(1);
        LOGGED_PER_PERIOD.checked_sub(self.used)
    }
}
