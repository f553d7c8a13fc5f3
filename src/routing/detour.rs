//! Repairs a LID where it broke: the switch whose entry leads nowhere sends it to a neighbour that still reaches it.
//!
//! That is all that most LIDs need after a cable or a spine is lost, and it costs no look at any other switch. It is
//! used only where the switch passes on no data but its own, since that of others may have better ways.

use super::graph::{Destination, Graph, Hop};
use super::ids::{ChannelId, SwitchId};
use super::search::IDLE_HOP_COST;
use super::tables::{NO_ROUTE, entry_of};
use super::working_tables::WorkingTables;
use crate::types::PortNumber;

/// A LID that more switches have lost is left to a search.
const MOST_LOST_SWITCHES: usize = 256;
/// A longer way is no detour worth having, or a circle.
const MOST_HOPS: usize = 16;

/// Whether detours may do for a LID that the `lost` switches do not reach.
pub fn suits(graph: &Graph, rows: &[&[PortNumber]], destination: &Destination, lost: &[SwitchId]) -> bool {
    let is_simple = |&switch: &SwitchId| {
        let entry = entry_of(rows[switch], destination.lid);
        let is_egress = destination.egresses().any(|egress| egress.switch == switch);
        let hands_data_on = graph.hop(switch, entry).reaches_switch() && own_routes(graph, destination, switch) > 0;
        entry != NO_ROUTE && !is_egress && !hands_data_on
    };
    lost.len() <= MOST_LOST_SWITCHES && lost.iter().all(is_simple)
}

/// How many routes to a LID start at a switch.
fn own_routes(graph: &Graph, destination: &Destination, switch: SwitchId) -> u32 {
    if destination.carries_data() { graph.switches[switch].senders } else { 0 }
}

pub struct Detours<'t, 'a> {
    tables: &'t mut WorkingTables<'a>,
    /// What a hop costs beside the routes that it meets, in routes.
    hop_cost: f32,
    /// The channels of the path that was followed last.
    path: Vec<ChannelId>,
}

impl<'t, 'a> Detours<'t, 'a> {
    pub fn new(tables: &'t mut WorkingTables<'a>) -> Self {
        Self { hop_cost: IDLE_HOP_COST * tables.typical_load(), tables, path: Vec::new() }
    }

    /// Returns whether all of `lost` now reach the LID. Either way, the load and the order of the channels still hold.
    pub fn lay(&mut self, destination: &Destination, lost: &[SwitchId]) -> bool {
        for &switch in lost {
            if !self.hop_from(switch, destination).reaches_switch() {
                self.lay_from(switch, destination);
            }
        }
        lost.iter().all(|&switch| self.follow(self.hop_from(switch, destination), destination))
    }

    fn lay_from(&mut self, switch: SwitchId, destination: &Destination) {
        let graph = self.tables.graph;
        let routes = own_routes(graph, destination, switch);
        let exits = graph.outgoing(switch).iter().map(|exit| exit.port);
        let rated = exits.filter_map(|port| Some((self.cost(graph.hop(switch, port), destination, routes)?, port)));
        let Some((_, port)) = rated.min_by(|(a, _), (b, _)| a.total_cmp(b)) else { return };
        self.follow(graph.hop(switch, port), destination);
        self.tables.columns.set(destination.lid, switch, port);
        self.tables.load.add_path(graph, &self.path, routes);
    }

    /// None if so many routes cannot go this way.
    fn cost(&mut self, first: Hop, destination: &Destination, routes: u32) -> Option<f32> {
        if !self.follow(first, destination) {
            return None;
        }
        if routes == 0 {
            return Some(self.path.len() as f32);
        }
        let WorkingTables { graph, load, order, .. } = &*self.tables;
        if !order.allows_path(&self.path) {
            return None;
        }
        let cost_of = |&channel: &ChannelId| {
            let slowness = graph.channels[channel].slowness;
            (self.hop_cost + (load.per_channel[channel] + routes) as f32) * slowness
        };
        // The busiest channel counts twice, as it is what slows a flow down.
        let costs = self.path.iter().map(cost_of);
        Some(costs.clone().sum::<f32>() + costs.fold(0.0, f32::max))
    }

    /// Whether the LID's entries deliver what comes by `first`. If so, `path` has the whole way.
    fn follow(&mut self, first: Hop, destination: &Destination) -> bool {
        self.path.clear();
        let mut hop = first;
        while hop.reaches_switch() && self.path.len() < MOST_HOPS {
            self.path.push(hop.channel);
            let port = self.tables.columns.entry(destination.lid, hop.to);
            if destination.egresses().any(|egress| egress.switch == hop.to && egress.port == port) {
                return true;
            }
            hop = self.tables.graph.hop(hop.to, port);
        }
        false
    }

    fn hop_from(&self, switch: SwitchId, destination: &Destination) -> Hop {
        self.tables.graph.hop(switch, self.tables.columns.entry(destination.lid, switch))
    }
}
