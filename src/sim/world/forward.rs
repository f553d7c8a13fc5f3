//! A packet's journey, hop by hop, through the forwarding tables and over cables.

use std::time::Duration;

use super::frame::Frame;
use super::port::Port;
use super::state::World;
use super::table::PortIx;
use crate::formats::scenario::Counter;
use crate::types::{Lid, PKey};
use crate::wire::mad::MAD_SIZE;

/// A MAD with its packet headers and checksum, in words of 4 bytes.
const MAD_WORDS: u64 = 72;
/// A packet that has crossed more switches than this is going round in circles.
pub const MAX_HOPS: usize = 256;

/// One message on its way.
#[derive(Clone, Copy)]
pub struct Journey {
    pub frame: Frame,
    /// How many packets carry it.
    pub packets: u64,
    /// The length of each with its headers and checksum, in words of 4 bytes.
    pub packet_words: u64,
    /// The part of each that must fit a link's MTU.
    pub payload_bytes: usize,
    pub is_multicast: bool,
    /// What the cables and directed hops so far have added.
    pub delay: Duration,
}

impl Journey {
    pub fn of_mad(frame: Frame, mad: &[u8]) -> Self {
        Self {
            frame,
            packets: mad.len().div_ceil(MAD_SIZE) as u64,
            packet_words: MAD_WORDS,
            payload_bytes: MAD_SIZE,
            is_multicast: false,
            delay: Duration::ZERO,
        }
    }
}

impl World {
    /// The port by which the packet enters the node that has its LID.
    pub fn follow_tables(&mut self, from: PortIx, journey: &mut Journey) -> Option<PortIx> {
        let dlid = journey.frame.dlid;
        // Until a port is Active it passes only SMPs.
        let is_smp = journey.frame.service.is_none();
        let usable = |port: &Port| is_smp || port.is_active();
        if !usable(&self.ports[from]) {
            return None;
        }
        if self.ports[from].has_lid(dlid) {
            return Some(from);
        }
        let mut at = if self.node_of(from).is_switch() { from } else { self.cross(from, journey)? };
        for _ in 0..MAX_HOPS {
            let node = self.node_of(at);
            let Some(switch) = &node.switch else { return self.ports[at].has_lid(dlid).then_some(at) };
            let Some(exit) = switch.exit(dlid).and_then(|number| node.port(number)) else {
                self.count_discard(at, &[Counter::RcvSwitchRelayErrors, Counter::DlidMappingErrors]);
                return None;
            };
            if exit == node.first_port {
                let port0 = &self.ports[exit];
                return (port0.has_lid(dlid) && usable(port0)).then_some(at);
            }
            if exit == at {
                self.count_discard(at, &[Counter::RcvSwitchRelayErrors, Counter::LoopingErrors]);
                return None;
            }
            at = self.cross(exit, journey)?;
        }
        self.count_discard(at, &[Counter::XmitDiscards, Counter::SwitchLifetimeDiscards]);
        None
    }

    /// Takes the packet over the cable at `exit`, and gives the port at the other end.
    pub fn cross(&mut self, exit: PortIx, journey: &mut Journey) -> Option<PortIx> {
        let Some(entry) = self.ports[exit].peer else {
            self.count_discard(exit, &[Counter::XmitDiscards, Counter::InactiveDiscards]);
            return None;
        };
        if let Some(keys) = journey.frame.service
            && !self.passes_data(exit, entry, journey.frame.slid, keys.pkey)
        {
            return None;
        }
        if self.ports[exit].info.neighbor_mtu.bytes().is_some_and(|mtu| journey.payload_bytes > mtu.into()) {
            self.count_discard(exit, &[Counter::XmitDiscards, Counter::NeighborMtuDiscards]);
            return None;
        }
        let words = journey.packet_words * journey.packets;
        let (sent_by_kind, received_by_kind) = if journey.is_multicast {
            (Counter::MulticastXmitPackets, Counter::MulticastRcvPackets)
        } else {
            (Counter::UnicastXmitPackets, Counter::UnicastRcvPackets)
        };
        let counters = &mut self.ports[exit].counters;
        counters.add(Counter::XmitData, words);
        counters.add(Counter::XmitPackets, journey.packets);
        counters.add(sent_by_kind, journey.packets);
        if !self.survives_cable(exit, journey) {
            self.count_discard(exit, &[Counter::XmitDiscards]);
            self.count_discard(entry, &[Counter::RcvErrors, Counter::LocalPhysicalErrors]);
            return None;
        }
        let counters = &mut self.ports[entry].counters;
        counters.add(Counter::RcvData, words);
        counters.add(Counter::RcvPackets, journey.packets);
        counters.add(received_by_kind, journey.packets);
        Some(entry)
    }

    /// Whether a packet on a data VL may cross the link. Both ends must be Active, and a switch port checks the
    /// partition where PortInfo's PartitionEnforcementOutbound or Inbound tells it to.
    fn passes_data(&mut self, exit: PortIx, entry: PortIx, slid: Lid, pkey: PKey) -> bool {
        let sender = &self.ports[exit];
        let receiver = &self.ports[entry];
        if !sender.is_active() || !receiver.is_active() {
            self.count_discard(exit, &[Counter::XmitDiscards, Counter::InactiveDiscards]);
            return false;
        }
        if sender.omni_path.as_ref().is_some_and(|port| !port.can_send_data()) {
            self.count_discard(exit, &[Counter::XmitDiscards, Counter::HoqLifetimeDiscards]);
            return false;
        }
        if sender.info.enforce_outbound && !sender.pkeys().iter().any(|key| key.base() == pkey.base()) {
            self.count_discard(exit, &[Counter::XmitConstraintErrors]);
            return false;
        }
        // A limited member may not pass itself off as a full one.
        let covers = |key: &PKey| key.base() == pkey.base() && (key.is_full() || !pkey.is_full());
        let is_spoofed = receiver.omni_path.as_ref().is_some_and(|port| {
            self.node_of(entry).is_switch() && !self.node_of(exit).is_switch() && !port.admits_source(slid)
        });
        if is_spoofed || (receiver.info.enforce_inbound && !receiver.pkeys().iter().any(covers)) {
            self.count_discard(entry, &[Counter::RcvConstraintErrors]);
            return false;
        }
        true
    }

    /// Lets whatever is wrong with the cable at `exit` act on the packet.
    fn survives_cable(&mut self, exit: PortIx, journey: &mut Journey) -> bool {
        let Some(cable) = self.ports[exit].cable else { return false };
        let cable = &mut self.cables[cable];
        let receiving_side = 1 - cable.side(exit);
        let Some(faults) = &mut cable.faults else { return true };
        journey.delay = journey.delay.saturating_add(faults.delay);
        if faults.burst_left == 0 && self.random.f64() < faults.loss {
            faults.burst_left = faults.burst;
        }
        if faults.burst_left > 0 {
            faults.burst_left -= 1;
            return false;
        }
        let chance_of_damage = faults.bit_errors[receiving_side] * (journey.packet_words * 32) as f64;
        self.random.f64() >= chance_of_damage
    }

    pub fn count_discard(&mut self, port: PortIx, counters: &[Counter]) {
        for &counter in counters {
            self.ports[port].counters.add(counter, 1);
        }
    }
}
