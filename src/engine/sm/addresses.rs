//! The subnet's prefix, LMC and LIDs: from the config where it speaks, else as the fabric has them.

use std::collections::BTreeMap;

use super::lid_store::LidStore;
use super::lids::{self, Applicant, LidBlock, Space};
use crate::config::sm::Settings;
use crate::engine::journal::Journal;
use crate::model::event::ManagerWarning;
use crate::model::fabric::{Fabric, PortRef};
use crate::model::sweep::{SweepProblem, Work};
use crate::types::{Gid, Guid, Lid};

/// Chosen on becoming master, so that a subnet cabled on later does not change them.
#[derive(Clone, Copy)]
pub struct Scheme {
    pub prefix: u64,
    pub lmc: u8,
}

impl Scheme {
    pub fn choose(fabric: &Fabric, settings: &Settings) -> Self {
        let addressed = || fabric.end_ports().filter(|(_, port)| port.lid.is_assigned());
        let prefixes = addressed().map(|(_, port)| port.setup.subnet_prefix).filter(|&prefix| prefix != 0);
        let lmcs = addressed().filter(|(at, _)| at.number != 0).map(|(_, port)| port.lmc);
        let configured_prefix = settings.subnet_prefix.map(|prefix| prefix.0);
        Self {
            prefix: configured_prefix.or_else(|| commonest(prefixes)).unwrap_or(Gid::DEFAULT_PREFIX),
            lmc: settings.lmc.or_else(|| commonest(lmcs)).unwrap_or(0),
        }
    }

    pub fn warnings(self, settings: &Settings) -> Vec<ManagerWarning> {
        let mut warnings = Vec::new();
        if settings.subnet_prefix.is_none() && self.prefix != Gid::DEFAULT_PREFIX {
            warnings.push(ManagerWarning::KeptPrefix(Guid(self.prefix)));
        }
        if settings.lmc.is_none() && self.lmc != 0 {
            warnings.push(ManagerWarning::KeptLmc(self.lmc));
        }
        warnings
    }

    /// Puts the planned LIDs into the model and the store. The ports get them in the next stage.
    pub fn assign_lids(
        self,
        fabric: &mut Fabric,
        store: &mut LidStore,
        space: &Space,
        settings: &Settings,
        journal: &Journal,
    ) {
        // Ours first, then switches, then adapters leaf by leaf: the routes that share a cable then share few blocks.
        let mut ports: Vec<PortRef> = fabric.end_ports().filter(|(_, port)| port.known).map(|(at, _)| at).collect();
        ports.sort_by_cached_key(|&at| (at != fabric.local, fabric[at].peer, at));
        let applicants: Vec<Applicant> = ports.iter().map(|&at| self.applicant(fabric, at, settings)).collect();
        let planned = lids::plan(&applicants, &store.record, space);

        let mut present = Vec::with_capacity(ports.len());
        for ((&at, applicant), lid) in ports.iter().zip(&applicants).zip(planned) {
            match lid {
                Some(lid) => present.push((applicant.guid, LidBlock { lid, lmc: applicant.lmc })),
                None => journal.problem(SweepProblem::NoLidLeft { port: fabric.label(at), top: space.top }),
            }
            fabric[at].lid = lid.unwrap_or(Lid::NONE);
            fabric[at].lmc = applicant.lmc;
        }
        let changed = ports.iter().filter(|&&at| fabric[at].lid != fabric[at].setup.lid).count();
        journal.did(Work::LidsAssigned, changed as u64);
        store.note(&present);
        fabric.index_lids();
    }

    fn applicant(self, fabric: &Fabric, at: PortRef, settings: &Settings) -> Applicant {
        let port = &fabric[at];
        let own_lmc = port.setup.lid.is_assigned().then_some(port.setup.lmc);
        let lmc = if at.number == 0 { own_lmc.unwrap_or(0) } else { settings.lmc.or(own_lmc).unwrap_or(self.lmc) };
        Applicant { guid: port.guid, lid: port.setup.lid, lmc, is_active: port.is_active() }
    }
}

/// The highest LID that every switch can forward, and that is no higher than `last_unicast`.
pub fn highest_usable_lid(fabric: &Fabric, last_unicast: Lid) -> Lid {
    let capacities = fabric.switches().map(|(_, switch)| switch.switch.linear_capacity).filter(|&entries| entries > 0);
    capacities.min().map_or(last_unicast, |entries| Lid(entries - 1).min(last_unicast))
}

fn commonest<T: Ord>(values: impl Iterator<Item = T>) -> Option<T> {
    let mut counts = BTreeMap::<T, usize>::new();
    for value in values {
        *counts.entry(value).or_default() += 1;
    }
    counts.into_iter().max_by_key(|(_, count)| *count).map(|(value, _)| value)
}
