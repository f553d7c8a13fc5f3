//! Links going down and training.

use std::time::Duration;

use super::build::show_rate;
use super::counters::{Counter, Rates};
use super::model::{Cable, CableIx, PortIx};
use super::world::{Event, World};
use crate::types::link::Abilities;
use crate::types::{PhysicalState, PortState, Rate, Speed, Width};
use crate::wire::ib::notice::Trap;
use crate::wire::ib::port_info::{capability, capability2};

/// How long a link takes to train. Hardware needs a few seconds; this is just long enough to be seen.
pub const TRAINING: Duration = Duration::from_millis(500);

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
        let cable = &mut self.cables[index];
        cable.attempt = cable.attempt.wrapping_add(1);
        if cable.rate.take().is_none() {
            return;
        }
        cable.bounces += 1;
        if let Some(trouble) = cable.trouble.as_mut().filter(|trouble| trouble.until_reset) {
            (trouble.width, trouble.speed, trouble.until_reset) = (None, None, false);
        }
        for end in cable.ends {
            let port = &mut self.ports[end];
            port.peer = None;
            (port.info.state, port.info.physical_state) = (PortState::DOWN, port.info.link_down_default);
            show_rate(&mut port.info, Rate { width: Width::X4, speed: Speed::Sdr });
            port.counters.change_rates(self.now, |rates| *rates = Rates::default());
            port.counters.add(Counter::LinkDowned, 1);
            self.note_state_change(end);
        }
        self.disturb_traffic();
    }

    /// Brings the link to Init, if both ends are willing and share a rate.
    pub fn link_up(&mut self, index: CableIx) {
        let Some(rate) = self.negotiate(index) else { return };
        let cable = &mut self.cables[index];
        (cable.rate, cable.attempt) = (Some(rate), cable.attempt.wrapping_add(1));
        self.initialise(index);
        self.spread_bit_errors(index);
    }

    /// Puts both ends of a trained link into Init.
    pub fn initialise(&mut self, index: CableIx) {
        let Cable { ends: [a, b], rate: Some(rate), .. } = self.cables[index] else { return };
        for (end, peer) in [(a, b), (b, a)] {
            if matches!(rate.speed, Speed::Unknown(0x100..)) {
                // A device that trained at such a speed must have the field that shows it.
                let holder = self.end_port(end);
                let masks = &mut self.ports[holder].info;
                masks.capability_mask |= capability::EXTENDED_SPEEDS | capability::MASK2;
                masks.capability_mask2 |= capability2::EXTENDED_SPEEDS2;
            }
            let port = &mut self.ports[end];
            port.peer = Some(peer);
            (port.info.state, port.info.physical_state) = (PortState::INIT, PhysicalState::LINK_UP);
            show_rate(&mut port.info, rate);
            self.note_state_change(end);
        }
    }

    fn negotiate(&self, index: CableIx) -> Option<Rate> {
        let cable = &self.cables[index];
        let states = cable.ends.map(|end| self.ports[end].info.physical_state);
        // A sleeping port answers a polling one, but two sleepers never meet.
        let willing = !states.contains(&PhysicalState::DISABLED) && states != [PhysicalState::SLEEP; 2];
        if !cable.plugged || !willing || cable.ends.iter().any(|&end| !self.node_of(end).powered) {
            return None;
        }
        let best = self.abilities(cable.ends[0]).best_with(self.abilities(cable.ends[1]))?;
        let mut rate = Rate { width: best.width.min(cable.rated.width), speed: best.speed.min(cable.rated.speed) };
        if let Some(trouble) = &cable.trouble {
            rate.width = trouble.width.map_or(rate.width, |width| width.min(rate.width));
            rate.speed = trouble.speed.map_or(rate.speed, |speed| speed.min(rate.speed));
        }
        Some(rate)
    }

    fn abilities(&self, index: PortIx) -> Abilities {
        let port = &self.ports[index];
        port.info.abilities(&self.ports[self.end_port(index)].info).with_fdr10(port.fdr10_enabled)
    }

    /// Turns the cable's bit-error rate into errors a second at each end.
    pub fn spread_bit_errors(&mut self, index: CableIx) {
        let cable = &self.cables[index];
        let bits = cable.rate.and_then(Rate::bits_per_second).unwrap_or(0) as f64;
        let shares = cable.trouble.as_ref().map(|trouble| trouble.bit_errors).unwrap_or_default();
        for (end, share) in cable.ends.into_iter().zip(shares) {
            self.ports[end].counters.change_rates(self.now, |rates| rates.bit_errors = share * bits);
        }
    }

    pub fn flap(&mut self, index: CableIx, series: u32) {
        let cable = &mut self.cables[index];
        let Some(trouble) = cable.trouble.as_mut().filter(|_| cable.flap_series == series) else { return };
        let Some(mut flapping) = trouble.flapping.take() else { return };
        flapping.left = flapping.left.map(|left| left.saturating_sub(1));
        if flapping.left != Some(0) {
            trouble.flapping = Some(flapping);
            self.schedule(flapping.every, Event::Flap { cable: index, series });
        }
        self.retrain(index, flapping.down_for);
    }

    fn note_state_change(&mut self, port: PortIx) {
        let node = &mut self.nodes[self.ports[port].node];
        if let Some(switch) = &mut node.switch {
            switch.info.port_state_change = true;
            self.raise(port, Trap::LINK_STATE);
        }
    }
}
