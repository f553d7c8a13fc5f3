//! Gives each data LID a *main path*: the least used one between its leaf and the top.
//!
//! Routes that join it meet only routes to the same LID from there on. On a complete fat tree every downward channel
//! then serves one LID, as in D-mod-k, however it is cabled.

use super::graph::{Channel, Destination, Graph};
use super::ids::ChannelId;
use super::up_down::UpDownOrder;

/// No tree has so many levels.
pub const MOST_STEPS: u8 = 15;

/// One channel of a main path, pointing down.
#[derive(Clone, Copy)]
pub struct Step {
    pub channel: ChannelId,
    /// How many main paths came through its upper switch before. It picks among equal ways to that switch.
    pub serial: u32,
}

/// By LID, the main path of each base LID that carries data, from the bottom.
pub fn main_paths(graph: &Graph, up_down: &UpDownOrder) -> Vec<Vec<Step>> {
    let uplinks_of = |switch| {
        let is_uplink = |channel: &&Channel| up_down.remoteness[channel.to] < up_down.remoteness[switch];
        graph.outgoing(switch).iter().filter(is_uplink).collect()
    };
    let uplinks: Vec<Vec<&Channel>> = graph.switch_ids().map(uplinks_of).collect();
    let mut paths_on_channel = vec![0_u32; graph.channels.len()];
    let mut paths_on_switch = vec![0_u32; graph.switch_count()];
    let mut climb = |destination: &Destination| {
        let mut at = destination.egress.switch;
        let mut path = Vec::new();
        for _ in 0..MOST_STEPS {
            let usage = |uplink: &&&Channel| {
                let weighted_paths = (paths_on_channel[uplink.reverse] + 1) as f32 * uplink.slowness;
                (weighted_paths.to_bits(), paths_on_switch[uplink.to])
            };
            let Some(uplink) = uplinks[at].iter().min_by_key(usage) else { break };
            path.push(Step { channel: uplink.reverse, serial: paths_on_switch[uplink.to] });
            paths_on_channel[uplink.reverse] += 1;
            paths_on_switch[uplink.to] += 1;
            at = uplink.to;
        }
        path
    };
    let mut paths = vec![Vec::new(); graph.table_length()];
    for destination in graph.base_destinations() {
        paths[destination.lid.index()] = climb(destination);
    }
    paths
}
