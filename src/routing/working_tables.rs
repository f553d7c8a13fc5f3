//! Tables being worked on, with the load that they give and the channel order that they are to keep.

use rayon::prelude::*;

use super::channel_order::ChannelOrder;
use super::columns::Columns;
use super::graph::{Destination, Graph, Hop};
use super::ids::ChannelId;
use super::load::Load;
use crate::types::Lid;

/// Fewer are looked at sooner than another thread wakes.
const FEWEST_CHANNELS_PER_THREAD: usize = 8192;

#[derive(Clone)]
pub struct WorkingTables<'a> {
    pub graph: &'a Graph,
    pub columns: Columns,
    /// Whoever changes a column must keep this up to date.
    pub load: Load,
    pub order: ChannelOrder,
}

impl WorkingTables<'_> {
    /// Whether all data keeps to the order of the channels.
    pub fn is_in_order(&self) -> bool {
        let is_entered_in_order =
            |onto| self.load.dependents(self.graph, onto).all(|from| self.order.allows(from, onto));
        let channels = (0..self.graph.channels.len()).into_par_iter().with_min_len(FEWEST_CHANNELS_PER_THREAD);
        channels.map(ChannelId::new).all(is_entered_in_order)
    }

    /// The channels that start with `first` and then follow a LID's entries, which must not circle.
    pub fn channels_from(&self, first: Hop, lid: Lid) -> impl Iterator<Item = ChannelId> {
        self.graph.path_by(first, move |switch| self.columns.entry(lid, switch)).map(|hop| hop.channel)
    }

    pub fn has_credit_loop(&self) -> bool {
        self.load.credit_loop(self.graph).is_some()
    }

    /// Those of the destinations to which some sender's route makes a turn that the order forbids.
    pub fn out_of_order<'d>(&self, destinations: &[&'d Destination]) -> Vec<&'d Destination> {
        destinations.par_iter().copied().filter(|destination| self.has_forbidden_turn(destination)).collect()
    }

    fn has_forbidden_turn(&self, destination: &Destination) -> bool {
        let graph = self.graph;
        let column = self.columns.get(destination.lid);
        let mut seen = vec![false; graph.switch_count()];
        for mut at in graph.switch_ids().filter(|&switch| graph.has_senders(switch)) {
            let mut came_by = ChannelId::NONE;
            loop {
                let hop = graph.hop(at, column[at]);
                if !hop.reaches_switch() {
                    break;
                }
                if came_by != ChannelId::NONE && !self.order.allows(came_by, hop.channel) {
                    return true;
                }
                if seen[at] {
                    break;
                }
                seen[at] = true;
                came_by = hop.channel;
                at = hop.to;
            }
        }
        false
    }

    /// How many cables between switches no entry points to, from either end.
    pub fn unused_cables(&self) -> usize {
        let graph = self.graph;
        let is_used = |id: ChannelId| {
            let channel = &graph.channels[id];
            let leaves_by_it =
                |destination: &Destination| self.columns.entry(destination.lid, channel.from) == channel.port;
            self.load.per_channel[id] > 0 || graph.destinations().iter().any(leaves_by_it)
        };
        let is_unused_cable = |&id: &ChannelId| {
            let reverse = graph.channels[id].reverse;
            id < reverse && !is_used(id) && !is_used(reverse)
        };
        graph.channel_ids().filter(is_unused_cable).count()
    }
}
