//! How often each cable went down by a fault of its own: not by an operator, and not with all of its switch or host.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::extent::Cable;
use super::facts::Facts;
use crate::api::counters::Counter;
use crate::types::{Guid, PortId};

/// With fewer links than this, that all fell says nothing of the device itself.
const FEWEST_LINKS_FOR_A_RESTART: usize = 2;

pub struct Downs {
    pub unexplained: FxHashMap<Cable, u64>,
    pub switch_restarts: BTreeMap<Guid, u64>,
    /// By the host's name, with one of its adapters.
    pub host_restarts: BTreeMap<String, (Guid, u64)>,
}

impl Downs {
    /// `cables` are all of the fabric's, since a restart shows only in all of a device's.
    pub fn of<'a>(facts: &Facts, cables: impl Iterator<Item = &'a Cable> + Clone) -> Self {
        let fabric = &*facts.fabric;
        let unexplained = cables.clone().map(|&cable| (cable, count(facts, cable))).collect();
        let mut downs = Self { unexplained, switch_restarts: BTreeMap::new(), host_restarts: BTreeMap::new() };

        let is_on_switch = |end: &PortId| fabric.is_or_was_switch(end.guid);
        let mut of_switch = BTreeMap::<Guid, Vec<Cable>>::new();
        let mut of_host = BTreeMap::<String, Vec<Cable>>::new();
        for &cable in cables {
            for end in cable {
                if is_on_switch(&end) {
                    of_switch.entry(end.guid).or_default().push(cable);
                } else if let Some(host) = fabric.hosts().of_adapter(end.guid).filter(|host| host.is_named()) {
                    of_host.entry(host.name.to_string()).or_default().push(cable);
                }
            }
        }
        // A host may be off while its switch restarts, so only the links between switches tell.
        for (switch, cables) in of_switch {
            let trunks: Vec<Cable> = cables.iter().copied().filter(|cable| cable.iter().all(is_on_switch)).collect();
            if let Some(restarts) = downs.take_restarts(&trunks, &cables) {
                downs.switch_restarts.insert(switch, restarts);
            }
        }
        for (host, cables) in of_host {
            if let Some(restarts) = downs.take_restarts(&cables, &cables) {
                downs.host_restarts.insert(host, (cables[0][1].guid, restarts));
            }
        }
        downs
    }

    /// How often all of `telling` went down. That many downs are then explained for each of `cables`.
    fn take_restarts(&mut self, telling: &[Cable], cables: &[Cable]) -> Option<u64> {
        let restarts = telling.iter().map(|cable| self.unexplained[cable]).min()?;
        if restarts == 0 || telling.len() < FEWEST_LINKS_FOR_A_RESTART {
            return None;
        }
        for &cable in cables {
            self.unexplained.entry(cable).and_modify(|downs| *downs = downs.saturating_sub(restarts));
        }
        Some(restarts)
    }
}

/// A counter misses the downs of a device that restarts, and the log misses those between two sweeps.
fn count(facts: &Facts, cable: Cable) -> u64 {
    let counted = |end: &PortId| Some(facts.counters.get(end)?.cells[Counter::LinkDowned]?.rise);
    let logged = |end: &PortId| Some(facts.downs.get(end)?.len() as u64);
    let downs = cable.iter().filter_map(counted).chain(cable.iter().filter_map(logged)).max().unwrap_or(0);
    downs.saturating_sub(takedowns(facts, cable))
}

pub fn takedowns(facts: &Facts, cable: Cable) -> u64 {
    cable.iter().filter_map(|end| facts.takedowns.get(end)).map(|times| times.len() as u64).max().unwrap_or(0)
}
