//! Links going down and training.

use std::time::Duration;

use super::cable::RateLimit;
use super::counters::Rates;
use super::state::World;
use super::table::{CableIx, PortIx};
use super::timers::Event;
use crate::formats::scenario::Counter;
use crate::types::link::Abilities;
use crate::types::{PhysicalState, PortState, Rate, Speed, Width};
use crate::wire::ib::notice::Trap;

/// What a port without a link shows as its active rate.
const IDLE_RATE: Rate = Rate { width: Width::X4, speed: Speed::Sdr };

impl World {
    /// Takes the link down, and lets it come back after `wait` if it then can.
    pub fn retrain(&mut self, cable: CableIx, wait: Duration) {
        self.link_down(cable);
        self.schedule(wait, Event::Trained { cable, attempt: self.cables[cable].attempt });
    }

    pub fn finish_training(&mut self, cable: CableIx, attempt: u32) {
        if self.cables[cable].attempt == attempt {
            self.link_up(cable);
        }
    }

    /// Takes the link down, or breaks off its training.
    pub fn link_down(&mut self, index: CableIx) {
        if self.cables[index].rate.is_some() {
            self.note_link_down(index);
        }
        let cable = &mut self.cables[index];
        cable.attempt = cable.attempt.wrapping_add(1);
        let was_up = cable.rate.take().is_some();
        if !was_up {
            return;
        }
        cable.bounces += 1;
        if let Some(faults) = &mut cable.faults
            && faults.limit.until_reset
        {
            faults.limit = RateLimit::default();
        }
        for end in cable.ends {
            let port = &mut self.ports[end];
            port.peer = None;
            port.info.state = PortState::DOWN;
            port.info.physical_state = port.info.link_down_default;
            port.counters.change_rates(self.now, |rates| *rates = Rates::default());
            port.counters.add(Counter::LinkDowned, 1);
            self.show_rate(end, IDLE_RATE);
            self.note_state_change(end);
        }
        if self.is_omni_path() {
            self.note_link_loss(index);
        }
        self.disturb_traffic();
    }

    /// Narrows an Omni-Path link to the lanes that still work, while it stays up.
    pub fn drop_lanes(&mut self, index: CableIx) {
        if self.cables[index].rate.is_none() {
            return;
        }
        self.cables[index].rate = self.negotiate(index);
        self.spread_bit_errors(index);
        self.disturb_traffic();
        for end in self.cables[index].ends {
            self.raise(end, Trap::LINK_WIDTH);
        }
    }

    /// Brings the link to Init, if both ends are willing and share a rate.
    pub fn link_up(&mut self, index: CableIx) {
        let Some(rate) = self.negotiate(index) else { return };
        self.settle_cable(index);
        let cable = &mut self.cables[index];
        cable.rate = Some(rate);
        cable.attempt = cable.attempt.wrapping_add(1);
        self.enter_init(index);
        self.spread_bit_errors(index);
    }

    /// Puts both ends of a trained link into Init.
    pub fn enter_init(&mut self, cable: CableIx) {
        let Some(rate) = self.cables[cable].rate else { return };
        for end in self.cables[cable].ends {
            let port = &mut self.ports[end];
            port.peer = Some(self.cables[cable].other_end(end));
            port.info.state = PortState::INIT;
            port.info.physical_state = PhysicalState::LINK_UP;
            self.show_rate(end, rate);
            self.note_state_change(end);
        }
    }

    fn negotiate(&self, index: CableIx) -> Option<Rate> {
        let cable = &self.cables[index];
        let [a, b] = cable.ends;
        let states = [self.ports[a].info.physical_state, self.ports[b].info.physical_state];
        // A sleeping port answers a polling one, but two sleepers never meet.
        let willing = !states.contains(&PhysicalState::DISABLED) && states != [PhysicalState::SLEEP; 2];
        let powered = self.node_of(a).powered && self.node_of(b).powered;
        if !(cable.plugged && willing && powered) {
            return None;
        }
        let best = self.abilities(a).best_with(self.abilities(b))?;
        let limit = cable.faults.as_ref().map(|faults| faults.limit).unwrap_or_default();
        let width = best.width.min(cable.rated.width).min(limit.width.unwrap_or(best.width));
        let speed = best.speed.min(cable.rated.speed).min(limit.speed.unwrap_or(best.speed));
        Some(Rate { width, speed })
    }

    fn abilities(&self, index: PortIx) -> Abilities {
        let port = &self.ports[index];
        if let Some(own) = &port.omni_path {
            return own.info.abilities();
        }
        let masks = &self.ports[self.end_port(index)].info;
        port.info.abilities(masks).with_fdr10(port.fdr10_enabled)
    }

    /// Turns the cable's bit-error rate into errors a second at each end.
    pub fn spread_bit_errors(&mut self, index: CableIx) {
        let cable = &self.cables[index];
        let bits = cable.rate.and_then(Rate::bits_per_second).unwrap_or(0) as f64;
        let shares = cable.faults.as_ref().map(|faults| faults.bit_errors).unwrap_or_default();
        let rate = cable.rate;
        for (end, share) in cable.ends.into_iter().zip(shares) {
            let share = share + rate.map_or(0.0, |rate| self.escaping_errors(end, rate));
            self.ports[end].counters.change_rates(self.now, |rates| rates.bit_errors = share * bits);
        }
    }

    /// Drops a flapping link, and sets the timer for the next drop.
    pub fn flap(&mut self, index: CableIx, series: u32) {
        let cable = &mut self.cables[index];
        if cable.flap_series != series {
            return;
        }
        let Some(faults) = &mut cable.faults else { return };
        let Some(mut flapping) = faults.flapping.take() else { return };
        flapping.drops_left = flapping.drops_left.map(|left| left.saturating_sub(1));
        if flapping.drops_left != Some(0) {
            faults.flapping = Some(flapping);
            self.schedule(flapping.every, Event::Flap { cable: index, series });
        }
        self.retrain(index, flapping.down_for);
    }

    /// Only a switch tells of its links, by SwitchInfo's PortStateChange and by trap 128.
    fn note_state_change(&mut self, port: PortIx) {
        let node = &mut self.nodes[self.ports[port].node];
        if let Some(switch) = &mut node.switch {
            switch.info.port_state_change = true;
            self.raise(port, Trap::LINK_STATE);
        }
    }
}
