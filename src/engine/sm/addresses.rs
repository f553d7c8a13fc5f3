//! The subnet's prefix, LMC and LIDs: from the config where it speaks, else as the fabric has them.

use std::collections::BTreeMap;

use super::lid_store::LidStore;
use super::lids::{self, Applicant, Block};
use crate::api::status::Warning;
use crate::config::sm::Settings;
use crate::engine::sweep::Journal;
use crate::model::fabric::{Fabric, PortRef};
use crate::model::finding::FindingKind;
use crate::types::{Gid, Guid, Lid};
use crate::wire::ib::lids::LidRanges;

/// Chosen on becoming master, so that a subnet cabled on later does not change them.
#[derive(Clone, Copy)]
pub struct Scheme {
    pub prefix: u64,
    pub lmc: u8,
}

impl Scheme {
    pub fn choose(fabric: &Fabric, settings: &Settings) -> Self {
        let addressed = || fabric.end_ports().filter(|(_, port)| port.lid.is_unicast());
        let prefixes = addressed().map(|(_, port)| port.info.gid_prefix).filter(|&prefix| prefix != 0);
        let lmcs = addressed().filter(|(at, _)| at.number != 0).map(|(_, port)| port.lmc);
        Self {
            prefix: settings
                .subnet_prefix
                .map(|prefix| prefix.0)
                .or_else(|| commonest(prefixes))
                .unwrap_or(Gid::DEFAULT_PREFIX),
            lmc: settings.lmc.or_else(|| commonest(lmcs)).unwrap_or(0),
        }
    }

    pub fn warnings(self, settings: &Settings) -> impl Iterator<Item = Warning> {
        let warning = |kind: FindingKind, what: String, key: &str| Warning {
            kind,
            message: format!("the fabric has {what}, which is kept; the config does not set sm.{key}"),
            ports: Vec::new(),
        };
        let prefix = (settings.subnet_prefix.is_none() && self.prefix != Gid::DEFAULT_PREFIX).then(|| {
            warning(
                FindingKind::UnconfiguredPrefix,
                format!("the subnet prefix {}", Guid(self.prefix)),
                "subnet_prefix",
            )
        });
        let lmc = (settings.lmc.is_none() && self.lmc != 0)
            .then(|| warning(FindingKind::UnconfiguredLmc, format!("LMC {}", self.lmc), "lmc"));
        prefix.into_iter().chain(lmc)
    }
}

fn commonest<T: Ord>(values: impl Iterator<Item = T>) -> Option<T> {
    let mut counts = BTreeMap::<T, usize>::new();
    values.for_each(|value| *counts.entry(value).or_default() += 1);
    counts.into_iter().max_by_key(|(_, count)| *count).map(|(value, _)| value)
}

/// Puts the planned LIDs into the model and the store. The ports get them in the next stage.
pub fn assign(fabric: &mut Fabric, store: &mut LidStore, scheme: Scheme, settings: &Settings, journal: &Journal<'_>) {
    // Ours first, then switches, then hosts leaf by leaf: the routes that share a cable then share few blocks.
    let mut ports: Vec<PortRef> = fabric.end_ports().filter(|(_, port)| port.known).map(|(at, _)| at).collect();
    ports.sort_by_key(|&at| (at != fabric.local, fabric[at].peer, at));
    let applicants: Vec<Applicant> = ports
        .iter()
        .map(|&at| {
            let port = &fabric[at];
            let own = port.info.lid.is_unicast().then_some(port.info.lmc);
            let lmc = if at.number == 0 { own.unwrap_or(0) } else { settings.lmc.or(own).unwrap_or(scheme.lmc) };
            Applicant { guid: port.guid, lid: port.info.lid, lmc, active: port.is_active() }
        })
        .collect();
    let room =
        fabric.switches().map(|(_, switch)| u32::from(switch.switch_info.linear_cap)).filter(|&cap| cap > 0).min();
    let top = room.map_or(Lid::LAST_UNICAST, |entries| Lid(entries - 1).min(Lid::LAST_UNICAST));

    let mut present = Vec::with_capacity(ports.len());
    for ((&at, port), lid) in ports.iter().zip(&applicants).zip(lids::plan(&applicants, &store.record, top)) {
        match lid {
            Some(lid) => present.push((port.guid, Block { lid, lmc: port.lmc })),
            None => journal.problem(format!("{}: no LID is left for it up to {top}", fabric.label(at))),
        }
        (fabric[at].lid, fabric[at].lmc) = (lid.unwrap_or_default(), port.lmc);
    }
    journal.did("LIDs assigned", ports.iter().filter(|&&at| fabric[at].lid != fabric[at].info.lid).count() as u64);
    store.note(&present);
    fabric.index_lids();
}
