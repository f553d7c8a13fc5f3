//! Measures how good tables are.

use fastrand::Rng;

use super::graph::Destination;
use super::ids::ChannelId;
use super::working_tables::WorkingTables;

/// How many flows an estimate of bandwidth samples. Its error is then about a quarter of a percent.
const SAMPLED_FLOWS: usize = 40_000;
/// A small fabric has few different pairings, so fewer samples do.
const MOST_PAIRINGS_PER_PORT: usize = 4;

impl WorkingTables<'_> {
    /// In proportion to the pairs of routes that share a channel.
    pub fn contention(&self) -> f64 {
        self.weighted_loads().map(|load| f64::from(load).powi(2)).sum()
    }

    /// The weighted load of the busiest channel.
    pub fn peak_load(&self) -> f32 {
        self.weighted_loads().fold(0.0, f32::max)
    }

    /// The weighted load that the average route finds on a channel.
    #[expect(clippy::cast_possible_truncation, reason = "only the sums need the precision of f64")]
    pub fn typical_load(&self) -> f32 {
        let total: f64 = self.weighted_loads().map(f64::from).sum();
        (self.contention() / total).max(1.0) as f32
    }

    /// The mean share of line rate that end ports get when they are paired at random, from a fixed sample.
    pub fn bandwidth(&self) -> f64 {
        let mut ports = self.graph.base_destinations();
        let pairings = SAMPLED_FLOWS.div_ceil(ports.len().max(1)).min(ports.len() * MOST_PAIRINGS_PER_PORT);
        let mut rng = Rng::with_seed(0);
        let mut shares = 0.0;
        for _ in 0..pairings {
            rng.shuffle(&mut ports);
            shares += self.total_share(&ports);
        }
        shares / (pairings * ports.len()).max(1) as f64
    }

    /// The sum of the ports' shares of line rate, when each sends to the next. A flow gets what its busiest channel gives.
    fn total_share(&self, ports: &[&Destination]) -> f64 {
        let flows = || ports.iter().zip(ports.iter().cycle().skip(1)).map(|(from, to)| self.channels_between(from, to));
        let mut busy = vec![0.0; self.graph.channels.len()];
        flows().flatten().for_each(|channel| busy[channel] += self.graph.channels[channel].slowness);
        let bottlenecks = flows().map(|flow| flow.map(|channel| busy[channel]).fold(1.0, f32::max));
        bottlenecks.map(|bottleneck| 1.0 / f64::from(bottleneck)).sum()
    }

    /// The tables must not circle.
    fn channels_between(&self, from: &Destination, to: &Destination) -> impl Iterator<Item = ChannelId> {
        let leaf = from.egress.switch;
        self.channels_from(self.graph.hop(leaf, self.columns.entry(to.lid, leaf)), to.lid)
    }

    fn weighted_loads(&self) -> impl Iterator<Item = f32> {
        self.graph.channel_ids().map(|channel| self.load.weighted(self.graph, channel))
    }
}
