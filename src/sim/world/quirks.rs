//! How one node's agents differ from the ideal ones.

use std::time::Duration;

use super::phy::{Firmware, HardwareFaults};
use crate::types::PortNumber;
use crate::wire::ib::perf;
use crate::wire::ib::port_info::PortInfo;
use crate::wire::mad::{Class, Header, Method, Status};

#[derive(Default)]
pub struct Quirks {
    pub silent: bool,
    pub answer_delay: Duration,
    pub vl15: Option<Vl15Buffer>,
    pub refused: Vec<Refusal>,
    pub ignored: Vec<Ignored>,
    pub flaky: Vec<Flakiness>,
    pub shy_extended_speeds: bool,
    pub perf_capabilities: Option<PerfCapabilities>,
    pub adaptive_routing: bool,
    pub virtual_ports: bool,
    pub planes: u8,
    pub large_lids: bool,
    pub firmware: Firmware,
    pub hardware: HardwareFaults,
}

pub struct Refusal {
    pub class: Class,
    pub attribute: u16,
    pub status: Status,
}

pub struct Ignored {
    pub class: Class,
    pub attribute: u16,
    /// The port that the request asks about. None is any.
    pub port: Option<PortNumber>,
    pub only_sets: bool,
}

pub struct Flakiness {
    /// The port by which the request comes in. None is any.
    pub arrival: Option<PortNumber>,
    /// None is any.
    pub attribute: Option<u16>,
    pub chance: f64,
}

/// The two masks in the performance agent's ClassPortInfo.
#[derive(Clone, Copy)]
pub struct PerfCapabilities {
    pub mask: u16,
    pub mask2: u32,
}

impl Quirks {
    pub fn refusal(&self, header: &Header) -> Option<Status> {
        let refusal = self.refused.iter().find(|refusal| asks_for(header, refusal.class, refusal.attribute))?;
        Some(refusal.status)
    }

    /// The chance that a request is dropped. The latest rule that covers its port decides.
    pub fn drop_chance(&self, header: &Header, arrival: PortNumber) -> Option<f64> {
        let rule = self.flaky.iter().rfind(|rule| rule.arrival.is_none_or(|port| port == arrival))?;
        rule.attribute.is_none_or(|attribute| attribute == header.attribute).then_some(rule.chance)
    }

    /// Whether the request, which is for the end port numbered `own`, goes unanswered.
    pub fn ignores(&self, header: &Header, mad: &[u8], own: PortNumber) -> bool {
        let applies = |rule: &Ignored| {
            asks_for(header, rule.class, rule.attribute)
                && (!rule.only_sets || header.method == Method::SET)
                && rule.port.is_none_or(|port| is_about(port, header, mad, own))
        };
        self.silent || self.ignored.iter().any(applies)
    }
}

/// Either class of SMP stands for both.
fn asks_for(header: &Header, class: Class, attribute: u16) -> bool {
    let same_class = header.class == class || (header.class.is_smp() && class.is_smp());
    same_class && header.attribute == attribute
}

fn is_about(port: PortNumber, header: &Header, mad: &[u8], own: PortNumber) -> bool {
    if header.class == Class::PERF {
        return mad.get(perf::DATA + perf::PORT_SELECT) == Some(&port);
    }
    // 0 stands for the end port that the request is for.
    let named = PortInfo::port_in(header.modifier);
    named == port || (named == 0 && own == port)
}

/// The queue in front of a subnet management agent. VL15 has no flow control, so what finds it full is dropped.
pub struct Vl15Buffer {
    pub depth: u32,
    /// How long the agent takes over each SMP.
    pub service: Duration,
    pub busy_until: Duration,
}

impl Vl15Buffer {
    /// How long until an SMP that arrives now is answered, or None if there is no room for it.
    pub fn enqueue(&mut self, now: Duration) -> Option<Duration> {
        let wait = self.busy_until.saturating_sub(now) + self.service;
        if wait > self.service.saturating_mul(self.depth) {
            return None;
        }
        self.busy_until = now + wait;
        Some(wait)
    }
}
