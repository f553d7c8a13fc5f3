//! `link-downs.json`: when each link went down in the last day, and which of those times were the link's own fault.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::engine::runtime::state_file::Stored;
use crate::model::fabric::{Fabric, PortRef};
use crate::types::PortId;

const DAY: Duration = Duration::from_secs(86_400);
/// A link that flaps for hours tells no more than its latest downs do.
const MOST_KEPT: usize = 16;
/// A sweep may see a link fall this long after an operator has reset it.
const ACTION_REACH: Duration = Duration::from_secs(60);
/// Links that fall within this of each other have one cause. A booting host takes its links down more than once.
const TOGETHER: Duration = Duration::from_secs(180);
/// A link retrains in less than this, and no host boots in less.
const LONG_OUTAGE: Duration = Duration::from_secs(60);

/// A cable by its ends, the lesser first.
pub type CableId = [PortId; 2];

pub fn cable_id([a, b]: [PortId; 2]) -> CableId {
    [a.min(b), a.max(b)]
}

/// A link that has gone down again and again.
#[derive(Clone, Debug, PartialEq)]
pub struct Unsteady {
    pub ends: CableId,
    /// Oldest first.
    pub downs: Vec<SystemTime>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "StoredLog", into = "StoredLog")]
pub struct DownLog(BTreeMap<CableId, LinkLog>);

#[derive(Serialize, Deserialize)]
struct StoredLog {
    links: Vec<(CableId, LinkLog)>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct LinkLog {
    downs: Vec<Down>,
    /// When the adapter's own counter of link-downs rose. It does not if the adapter was off.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    counted_by_adapter: Vec<humantime_serde::Serde<SystemTime>>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Down {
    #[serde(with = "humantime_serde")]
    time: SystemTime,
    #[serde(with = "humantime_serde")]
    back: Option<SystemTime>,
    by_operator: bool,
}

impl From<StoredLog> for DownLog {
    fn from(stored: StoredLog) -> Self {
        Self(stored.links.into_iter().collect())
    }
}

impl From<DownLog> for StoredLog {
    fn from(log: DownLog) -> Self {
        Self { links: log.0.into_iter().collect() }
    }
}

impl Stored for DownLog {
    const FILE: &'static str = "link-downs.json";
    const VERSION: u32 = 1;
    const IS_LARGE: bool = true;
}

fn apart(a: SystemTime, b: SystemTime) -> Duration {
    a.duration_since(b).unwrap_or_else(|earlier| earlier.duration())
}

fn push_capped<T>(list: &mut Vec<T>, item: T) {
    list.drain(..(list.len() + 1).saturating_sub(MOST_KEPT));
    list.push(item);
}

impl DownLog {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn fell(&mut self, cable: CableId, time: SystemTime, by_operator: bool) {
        push_capped(&mut self.0.entry(cable).or_default().downs, Down { time, back: None, by_operator });
    }

    pub fn rose(&mut self, cable: CableId, time: SystemTime) {
        if let Some(down) = self.0.get_mut(&cable).and_then(|link| link.downs.last_mut()) {
            down.back.get_or_insert(time);
        }
    }

    /// It went down `times`, and was back before a sweep looked.
    pub fn flapped(&mut self, cable: CableId, times: u64, time: SystemTime, by_operator: bool) {
        for _ in 0..times.min(MOST_KEPT as u64) {
            self.fell(cable, time, by_operator);
            self.rose(cable, time);
        }
    }

    pub fn counted_by_adapter(&mut self, cable: CableId, times: u64, time: SystemTime) {
        for _ in 0..times.min(MOST_KEPT as u64) {
            push_capped(&mut self.0.entry(cable).or_default().counted_by_adapter, time.into());
        }
    }

    /// Whether a link has fallen so lately that the log of actions may yet explain it.
    pub fn has_recent_downs(&self, now: SystemTime) -> bool {
        let mut downs = self.0.values().flat_map(|link| &link.downs);
        downs.any(|down| !down.by_operator && apart(down.time, now) < ACTION_REACH)
    }

    /// Lays the down that is nearest in time to each action at the operator's door. Says whether that is news.
    pub fn excuse(&mut self, actions: &[(PortId, SystemTime)]) -> bool {
        let mut by_port = BTreeMap::<PortId, Vec<SystemTime>>::new();
        for &(port, time) in actions {
            by_port.entry(port).or_default().push(time);
        }
        let mut is_news = false;
        for (cable, link) in &mut self.0 {
            for &action in cable.iter().filter_map(|end| by_port.get(end)).flatten() {
                // The log of actions has whole seconds, so its time is never later than the down.
                let following =
                    link.downs.iter_mut().filter(|down| (action..action + ACTION_REACH).contains(&down.time));
                if let Some(down) = following.min_by_key(|down| down.time) {
                    is_news |= !std::mem::replace(&mut down.by_operator, true);
                }
            }
        }
        is_news
    }

    /// When operators took each link down.
    pub fn takedowns(&self) -> impl Iterator<Item = (CableId, SystemTime)> {
        let downs = self.0.iter().flat_map(|(&cable, link)| link.downs.iter().map(move |down| (cable, down)));
        downs.filter(|(_, down)| down.by_operator).map(|(cable, down)| (cable, down.time))
    }

    pub fn expire(&mut self, now: SystemTime) {
        self.0.retain(|_, link| {
            link.downs.retain(|down| apart(down.time, now) < DAY);
            link.counted_by_adapter.retain(|time| apart(**time, now) < DAY);
            !link.downs.is_empty() || !link.counted_by_adapter.is_empty()
        });
    }

    /// The links that are up, and have gone down by themselves at least `least` times in the last day.
    pub fn unsteady(&self, fabric: &Fabric, now: SystemTime, least: usize) -> Vec<Unsteady> {
        let mut unsteady = Vec::new();
        for (&cable, link) in self.0.iter().filter(|(_, link)| link.downs.len() >= least) {
            let [Some(a), Some(b)] = cable.map(|end| fabric.find(end)) else { continue };
            if fabric[a].peer != Some(b) {
                continue;
            }
            let own = link.downs.iter().filter(|down| !down.by_operator && apart(down.time, now) < DAY);
            let mut downs: Vec<SystemTime> = own.map(|down| down.time).collect();
            for end in [a, b] {
                self.drop_restarts(fabric, end, link, &mut downs);
            }
            if downs.len() >= least {
                unsteady.push(Unsteady { ends: cable, downs });
            }
        }
        unsteady
    }

    /// Takes out the downs that a restart of the switch or host at `end` explains.
    fn drop_restarts(&self, fabric: &Fabric, end: PortRef, link: &LinkLog, downs: &mut Vec<SystemTime>) {
        let node = &fabric[end.node];
        let others = other_cables(fabric, end);
        if !others.is_empty() || node.is_switch() {
            let fell_near = |cable: &&CableId, time| {
                self.0.get(*cable).is_some_and(|other| other.downs.iter().any(|down| apart(down.time, time) < TOGETHER))
            };
            downs.retain(|&time| others.iter().filter(|cable| fell_near(cable, time)).count() * 2 <= others.len());
            return;
        }
        // With one link there is nothing to compare. A reboot shows as a long outage, or as a counter that starts anew.
        let outages = link.downs.iter().map(|down| (down.time, down.back.unwrap_or(down.time)));
        let reboots: Vec<_> = outages.filter(|&(down, back)| apart(down, back) >= LONG_OUTAGE).collect();
        downs.retain(|&time| reboots.iter().all(|&(down, back)| apart(time, down).min(apart(time, back)) >= TOGETHER));
        downs.drain(..downs.len().saturating_sub(link.counted_by_adapter.len()));
    }
}

/// The other cables of a host, or those of a switch to other switches. Its hosts go up and down by themselves.
fn other_cables(fabric: &Fabric, end: PortRef) -> Vec<CableId> {
    let node = &fabric[end.node];
    if node.is_switch() {
        let ports = node.ports.iter().filter(|port| port.number != end.number);
        let trunks =
            ports.filter_map(|port| Some((port.number, port.peer.filter(|peer| fabric[peer.node].is_switch())?)));
        let others: Vec<_> =
            trunks.map(|(port, peer)| cable_id([PortId { guid: node.guid, port }, fabric.id(peer)])).collect();
        // That the only other one fell too may be chance.
        return if others.len() > 1 { others } else { Vec::new() };
    }
    let links = fabric.hosts().of_adapter(node.guid).into_iter().flat_map(|host| &host.links);
    let others = links.filter(|link| link.is_present && link.port != fabric.id(end));
    others.filter_map(|link| Some(cable_id([link.port, link.switch_port?]))).collect()
}
