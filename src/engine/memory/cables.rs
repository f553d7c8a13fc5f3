//! `cables.json`: every cable that has been seen. One that dies while no fabtop runs is missed at the next start.

use std::time::SystemTime;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::engine::runtime::state_file::Stored;
use crate::model::fabric::{Fabric, KnownEnd, LostCable};
use crate::types::faceplate::Faceplate;
use crate::types::{Guid, Name, NodeType, PortId, PortNumber};

/// A node's place in the list of nodes and its port, for each end.
type Ends = (usize, PortNumber, usize, PortNumber);

#[derive(Default, Serialize, Deserialize)]
pub struct SeenCables {
    /// When those in `up` were last seen.
    #[serde(with = "humantime_serde")]
    seen: Option<SystemTime>,
    nodes: Vec<SeenNode>,
    up: Vec<Ends>,
    lost: Vec<Lost>,
}

#[derive(Serialize, Deserialize)]
struct SeenNode {
    guid: Guid,
    name: Name,
    has_namesake: bool,
    /// NodeInfo's NodeType.
    kind: u8,
    system_guid: Guid,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    faceplate: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Lost {
    ends: Ends,
    #[serde(with = "humantime_serde")]
    last_up: SystemTime,
    disabled: [bool; 2],
    forgotten: bool,
}

impl Stored for SeenCables {
    const FILE: &'static str = "cables.json";
    const VERSION: u32 = 1;
    const IS_LARGE: bool = true;

    fn fault(&self) -> Option<String> {
        let mut ends = self.up.iter().chain(self.lost.iter().map(|lost| &lost.ends));
        ends.any(|&(a, _, b, _)| a.max(b) >= self.nodes.len()).then(|| "a cable leads to no node".into())
    }
}

impl SeenCables {
    pub fn of(fabric: &Fabric, now: SystemTime) -> Self {
        let mut nodes = Vec::new();
        let mut places = FxHashMap::default();
        let mut place = |end: &KnownEnd| {
            *places.entry(end.port.guid).or_insert_with(|| {
                nodes.push(SeenNode {
                    guid: end.port.guid,
                    name: end.name.clone(),
                    has_namesake: end.has_namesake,
                    kind: end.kind.0,
                    system_guid: end.system_guid,
                    faceplate: end.faceplate.map(|faceplate| faceplate.name().into()),
                });
                nodes.len() - 1
            })
        };
        let mut ends = |[a, b]: &[KnownEnd; 2]| (place(a), a.port.port, place(b), b.port.port);

        let outside = fabric.cables().filter(|cable| !fabric[cable.a.node].internal && !fabric[cable.b.node].internal);
        let up = outside
            .map(|cable| ends(&[cable.a, cable.b].map(|end| KnownEnd::of(&fabric[end.node], end.number))))
            .collect();
        let lost = fabric.lost_cables.iter().map(|cable| Lost {
            ends: ends(&cable.ends),
            last_up: cable.last_up,
            disabled: cable.ends.each_ref().map(|end| end.is_disabled),
            forgotten: cable.forgotten,
        });
        let lost = lost.collect();
        Self { seen: Some(now), nodes, up, lost }
    }

    /// All of them, as they stand until a sweep finds them again.
    pub fn into_lost(self) -> Vec<LostCable> {
        let end = |node: usize, port, is_disabled| {
            let node = &self.nodes[node];
            KnownEnd {
                port: PortId { guid: node.guid, port },
                name: node.name.clone(),
                has_namesake: node.has_namesake,
                kind: NodeType(node.kind),
                system_guid: node.system_guid,
                faceplate: node.faceplate.as_deref().and_then(Faceplate::from_name),
                is_disabled,
            }
        };
        let cable = |(a, a_port, b, b_port): Ends, disabled: [bool; 2], last_up| {
            LostCable::new([end(a, a_port, disabled[0]), end(b, b_port, disabled[1])], last_up)
        };
        let seen = self.seen.unwrap_or(SystemTime::UNIX_EPOCH);
        let were_up = self.up.iter().map(|&ends| cable(ends, [false; 2], seen));
        let were_lost = self
            .lost
            .iter()
            .map(|lost| LostCable { forgotten: lost.forgotten, ..cable(lost.ends, lost.disabled, lost.last_up) });
        were_up.chain(were_lost).collect()
    }
}
