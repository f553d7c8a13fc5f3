//! Whether this SM could configure the fabric, judged by what a sweep has read. It sends nothing.

use crate::config::Config;
use crate::config::sm::Settings;
use crate::formats::partitions::Partition;
use crate::model::fabric::{Fabric, MKeyState, PortRef};
use crate::model::standing::{KeySource, Obstacle};
use crate::types::FabricKind;

#[derive(Clone, Debug, PartialEq)]
pub enum Fitness {
    Fit,
    /// It could configure most of the fabric. That beats no manager, and loses to any other.
    Limited(Obstacle),
    Unfit(Obstacle),
}

/// `is_managing` says that we have configured the fabric already, so a vendor's feature has nothing more to lose.
pub fn judge_fitness(fabric: &Fabric, config: &Config, is_managing: bool) -> Fitness {
    if let Some(&port) = fabric.foreign_managers.first() {
        return Fitness::Unfit(Obstacle::ForeignManager { port: fabric.label_id(port) });
    }
    if fabric.kind() == FabricKind::OmniPath && asks_for_qos(&config.sm) {
        return Fitness::Unfit(Obstacle::QosOnOmniPath);
    }
    let by_keys = judge_keys(fabric, config);
    if matches!(by_keys, Fitness::Unfit(_)) {
        return by_keys;
    }
    // From protection level 2 on, a wrong key shows only as silence.
    let silent_links = fabric.unexplored_active_ports().count();
    if !is_managing && silent_links > fabric.counts().cables {
        return Fitness::Unfit(Obstacle::MostlySilent { links: silent_links });
    }
    let at_risk = fabric.features.iter().find(|used| !config.sm.ignore_features.contains(&used.feature));
    match at_risk {
        Some(&used) if !is_managing => Fitness::Unfit(Obstacle::Feature(used)),
        _ => by_keys,
    }
}

fn asks_for_qos(settings: &Settings) -> bool {
    let has_own_level = |partition: &Partition| partition.sl != 0 || partition.groups.iter().any(|group| group.sl != 0);
    settings.qos != Default::default()
        || settings.sm_sl.is_some_and(|sl| sl != 0)
        || settings.partitions.iter().any(has_own_level)
}

/// A few locked adapters do not count against us. Otherwise any host could depose the master by setting its own key.
fn judge_keys(fabric: &Fabric, config: &Config) -> Fitness {
    let locked: Vec<PortRef> =
        fabric.end_ports().filter(|(_, port)| port.m_key == MKeyState::Locked).map(|(at, _)| at).collect();
    let locked_switches: Vec<PortRef> = locked.iter().copied().filter(|port| port.number == 0).collect();
    let obstacle = |first: PortRef| {
        let source = if config.keys.by_port.contains_key(&fabric[first].guid) {
            KeySource::Guid2MKey
        } else if config.keys.m_key.is_some() {
            KeySource::KeysFile
        } else {
            KeySource::None
        };
        Obstacle::WrongMKey { count: locked.len(), first: fabric.label(first), source }
    };

    let is_mostly_locked =
        locked.len() * 2 > fabric.end_ports().count() || locked_switches.len() * 2 > fabric.counts().switches;
    match locked_switches.first() {
        _ if locked.contains(&fabric.local) => Fitness::Unfit(obstacle(fabric.local)),
        Some(&switch) if is_mostly_locked => Fitness::Unfit(obstacle(switch)),
        None if is_mostly_locked => Fitness::Unfit(obstacle(locked[0])),
        Some(&switch) => Fitness::Limited(obstacle(switch)),
        None => Fitness::Fit,
    }
}
