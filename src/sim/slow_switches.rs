//! A model of the time that SMPs take on real devices. Without it they take none.
//!
//! A switch's hardware forwards a LID-routed packet, but hands a directed one to port 0 at every hop. VL15 has no flow
//! control, so an SMP that finds the buffer full is dropped. Those rules are the standard's. The figures are assumed.

use std::num::NonZeroU32;
use std::time::Duration;

use super::simulator::Simulator;
use super::world::Vl15Buffer;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlowSwitches {
    /// What each hop of a directed route adds, on the way out and again on the way back.
    pub hop_time: Duration,
    /// How long an agent takes over an SMP. It serves one at a time.
    pub agent_time: Duration,
    /// How many SMPs an agent holds, with the one that it is serving.
    pub vl15_buffer: NonZeroU32,
}

impl Default for SlowSwitches {
    fn default() -> Self {
        Self {
            hop_time: Duration::from_micros(5),
            agent_time: Duration::from_micros(100),
            vl15_buffer: NonZeroU32::new(8).expect("8 is not 0"),
        }
    }
}

impl Simulator {
    /// Applies the model to every switch, and to the agents of adapters too.
    ///
    /// tokio's timers count whole milliseconds, so for shorter times drive it with [`Self::run_precisely`].
    pub fn slow_down(&self, model: SlowSwitches) {
        self.with(|world| {
            world.directed_hop_time = model.hop_time;
            for node in world.nodes.iter_mut() {
                let depth = model.vl15_buffer.get();
                node.quirks.vl15 = Some(Vl15Buffer { depth, service: model.agent_time, busy_until: world.now });
            }
        });
    }
}
