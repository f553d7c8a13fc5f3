//! From the store to a ranking and concerns. It takes plain data, and sends nothing.

use std::cmp::{Ordering, Reverse};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rustc_hash::{FxHashMap, FxHashSet};

use super::port_rules::{self, Peers};
use super::store::Store;
use super::verdicts::Verdicts;
use super::{device_rules, plan};
use crate::api::telemetry::{Coverage, End, Margin, RankedCable, Ranking, Verdict};
use crate::config::telemetry::Settings;
use crate::model::fabric::{Fabric, PortRef};
use crate::model::phy::{Concern, Device, Measure, PortPhy, Unavailable};
use crate::types::{Guid, PortId, Speed};

#[derive(Default)]
pub struct Assessment {
    pub ranking: Arc<Ranking>,
    /// About the ends of links.
    pub(super) concerns: Vec<(PortId, Concern)>,
    pub(super) verdicts: Arc<Verdicts>,
    pub(super) of_device: FxHashMap<Guid, Vec<Concern>>,
    pub(super) peers: Peers,
    standings: Standings,
}

impl Assessment {
    pub fn margin(&self, port: PortId) -> Option<Margin> {
        self.standings.get(port)?.margin
    }
}

pub struct Inputs<'a> {
    pub fabric: &'a Fabric,
    pub store: &'a Store,
    pub settings: &'a Settings,
    /// None is the present.
    pub at: Option<SystemTime>,
}

/// How one end stands.
#[derive(Clone, Copy, Default)]
struct Standing {
    margin: Option<Margin>,
    verdict: Verdict,
}

/// In the order of the ports.
#[derive(Default)]
struct Standings(Vec<(PortId, Standing)>);

impl Standings {
    fn get(&self, port: PortId) -> Option<Standing> {
        let index = self.0.binary_search_by_key(&port, |&(port, _)| port).ok()?;
        Some(self.0[index].1)
    }
}

impl Standing {
    /// The worse comes first.
    fn order(self, other: Self) -> Ordering {
        let decades = |standing: Self| standing.margin.map_or(f32::MAX, |margin| margin.decades);
        let has_finding = |standing: Self| Reverse(standing.verdict != Verdict::NoFinding);
        has_finding(self).cmp(&has_finding(other)).then(decades(self).total_cmp(&decades(other)))
    }
}

impl Inputs<'_> {
    pub fn assess(&self, revision: u64, pass_took: Option<Duration>) -> Assessment {
        // The readings of all ports would not fit in memory at once, so each is unpacked once for either pass.
        let linked = || plan::cabled_ports(self.fabric).filter_map(|at| Some((self.fabric.id(at), self.speed(at)?)));
        let peers = Peers::among(linked().map(|(port, speed)| (self.phy(port), speed)));
        let mut assessment = Assessment::default();

        let mut verdicts = Verdicts::default();
        let mut standings = Standings(Vec::with_capacity(linked().count()));
        let mut coverage = Coverage::default();
        let mut hot_modules = FxHashSet::default();
        for (port, speed) in linked() {
            let phy = self.phy(port);
            let limits = port_rules::limits(&phy, speed, self.settings);
            let concerns = port_rules::concerns(&phy, speed, &limits, &peers);
            let margin = port_rules::margin(&phy, &limits);
            standings.0.push((port, Standing { margin, verdict: Verdict::of(&concerns) }));
            let module = phy.link.module.as_ref().ok().map(|module| &module.id);
            for concern in concerns {
                // A twin-port transceiver is one hot thing.
                let is_repeat =
                    matches!(concern, Concern::HotModule { .. }) && !hot_modules.insert((port.guid, module.cloned()));
                if !is_repeat {
                    verdicts.add_for_port(self.fabric, port, &concern, module);
                    assessment.concerns.push((port, concern));
                }
            }
            verdicts.note_unseen_at(port, &phy);
            add_to_coverage(&mut coverage, &phy);
        }
        coverage.missing.sort_by_key(|&(why, count)| (Reverse(count), why));
        assessment.of_device = self.assess_devices(&mut verdicts);
        assessment.ranking = Arc::new(Ranking { revision, cables: self.rank(&standings), coverage, pass_took });
        Assessment { peers, standings, verdicts: Arc::new(verdicts), ..assessment }
    }

    pub fn end(&self, port: PortId, peers: &Peers) -> End {
        let phy = self.phy(port);
        let Some(speed) = self.fabric.find(port).and_then(|at| self.speed(at)) else {
            return End { port, phy: without_signal(phy), margin: None, concerns: Vec::new(), limits: None };
        };
        let limits = port_rules::limits(&phy, speed, self.settings);
        let concerns = port_rules::concerns(&phy, speed, &limits, peers);
        End { port, margin: port_rules::margin(&phy, &limits), concerns, limits: Some(limits), phy }
    }

    pub fn device(&self, node: Guid) -> Option<&Device> {
        if self.settings.enabled && self.at.is_none() { self.store.device(node) } else { None }
    }

    pub fn why_unread(&self) -> Unavailable {
        if self.settings.enabled { Unavailable::NotRead } else { Unavailable::TurnedOff }
    }

    fn phy(&self, port: PortId) -> PortPhy {
        let stored = if self.settings.enabled { self.store.phy(port) } else { None };
        match (stored, self.at) {
            (Some(phy), None) => phy,
            (Some(phy), Some(time)) => phy.as_of(time),
            (None, _) => PortPhy::unavailable(self.why_unread()),
        }
    }

    /// None while the link is down.
    fn speed(&self, at: PortRef) -> Option<Speed> {
        self.fabric[at].rate.map(|rate| rate.speed)
    }

    fn assess_devices(&self, verdicts: &mut Verdicts) -> FxHashMap<Guid, Vec<Concern>> {
        let devices = || self.fabric.nodes().filter_map(|(_, node)| Some((node.guid, self.device(node.guid)?)));
        let mut concerns = Vec::new();
        for (guid, device) in devices() {
            concerns.extend(device_rules::concerns(device).into_iter().map(|concern| (vec![guid], concern)));
            verdicts.note_unseen_of(guid, device);
        }
        let firmware = devices().filter_map(|(guid, device)| Some((guid, device.firmware.as_ref().ok()?)));
        concerns.extend(device_rules::odd_firmware(firmware));

        let mut of_device: FxHashMap<Guid, Vec<Concern>> = FxHashMap::default();
        for (nodes, concern) in concerns {
            verdicts.add_for_devices(self.fabric, &nodes, &concern);
            for node in nodes {
                of_device.entry(node).or_default().push(concern.clone());
            }
        }
        of_device
    }

    fn rank(&self, standings: &Standings) -> Vec<RankedCable> {
        let mut listed_down = FxHashSet::default();
        let mut cables = Vec::with_capacity(self.fabric.counts().cables);
        for at in plan::cabled_ports(self.fabric) {
            let Some(far) = self.fabric.far_id(at) else { continue };
            let near = self.fabric.id(at);
            let is_up = self.fabric[at].peer.is_some();
            let is_new = if is_up { near < far } else { listed_down.insert([near.min(far), near.max(far)]) };
            if !is_new {
                continue;
            }
            // The far end of a link that is down may be part of another by now.
            let standing = |port| if is_up { standings.get(port).unwrap_or_default() } else { Standing::default() };
            let mut ends = [near, far].map(|port| (port, standing(port)));
            ends.sort_by(|(_, a), (_, b)| a.order(*b));
            let [(worse, of_worse), (better, of_better)] = ends;
            let margins = of_worse.margin.into_iter().chain(of_better.margin);
            let margin = margins.min_by(|a, b| a.decades.total_cmp(&b.decades));
            cables.push(RankedCable {
                ends: [worse, better],
                margin,
                verdict: of_worse.verdict.max(of_better.verdict),
            });
        }
        let standing = |cable: &RankedCable| Standing { margin: cable.margin, verdict: cable.verdict };
        cables.sort_by(|a, b| standing(a).order(standing(b)));
        cables
    }
}

/// A link that is down keeps its cable and its trend. What it counted while it was up is not its present state.
fn without_signal(phy: PortPhy) -> PortPhy {
    PortPhy { read_at: phy.read_at, link: phy.link, trend: phy.trend, ..PortPhy::unavailable(Unavailable::LinkDown) }
}

fn add_to_coverage(coverage: &mut Coverage, phy: &PortPhy) {
    match phy.stale.map_or_else(|| phy.rate(Measure::Effective), Err) {
        Ok(rate) => {
            let longest = phy.since_clear.get(Measure::Effective).map_or(0.0, |long| long.bits).max(rate.bits);
            coverage.measured += 1;
            coverage.too_few_bits += usize::from(longest < Measure::Effective.bits_needed());
        }
        Err(why) => match coverage.missing.iter_mut().find(|(known, _)| *known == why) {
            Some((_, count)) => *count += 1,
            None => coverage.missing.push((why, 1)),
        },
    }
}
