//! A packet's journey, hop by hop: along a directed route, through the forwarding tables, or both.

use std::time::Duration;

use super::counters::Counter;
use super::model::{Port, PortIx};
use super::world::{Event, World};
use crate::transport::GlobalRoute;
use crate::types::{DirectedRoute, Lid, PKey};
use crate::wire::Layout;
use crate::wire::ib::lids::LidRanges;
use crate::wire::ib::smp::{INITIAL_PATH, RETURN_PATH, SmpHeader};
use crate::wire::mad::{Class, Header, MAD_SIZE};

/// A MAD with its packet headers and checksum, in words of 4 bytes.
const MAD_WORDS: u64 = 72;
/// A packet that has crossed more switches than this is going round in circles.
pub const MAX_HOPS: usize = 256;
/// Where a directed SMP keeps its hop pointer.
const HOP_POINTER: usize = 6;

/// The packet headers around a MAD.
#[derive(Clone, Copy)]
pub struct Frame {
    pub slid: Lid,
    pub dlid: Lid,
    pub sl: u8,
    /// The partition and Q_Key of a packet for QP1. SMPs have neither.
    pub service: Option<(PKey, u32)>,
    /// As the receiver sees it: with the sender's GID.
    pub grh: Option<GlobalRoute>,
}

impl Frame {
    pub fn smp(slid: Lid, dlid: Lid) -> Self {
        Self { slid, dlid, sl: 0, service: None, grh: None }
    }
}

struct Journey {
    frame: Frame,
    packets: u64,
    delay: Duration,
}

impl World {
    /// Sends a whole MAD from an end port. One that is lost leaves only counters behind.
    pub fn transmit(&mut self, from: PortIx, frame: Frame, mad: &mut [u8]) {
        let Ok(header) = Header::decode(mad) else { return };
        if !self.node_of(from).powered {
            return;
        }
        let mut journey = Journey { frame, packets: mad.len().div_ceil(MAD_SIZE) as u64, delay: Duration::ZERO };
        let arrival = match header.class {
            Class::DIRECTED => self.follow_directions(from, &header, mad, &mut journey),
            _ => self.follow_tables(from, &mut journey),
        };
        let Some(port) = arrival else { return };
        if journey.delay.is_zero() {
            self.receive(port, journey.frame, mad);
        } else {
            self.schedule(journey.delay, Event::Arrive { port, frame: journey.frame, mad: mad.to_vec() });
        }
    }

    /// Up to three legs: by LID to where the directed part starts, along that, and by LID from its end.
    fn follow_directions(
        &mut self,
        from: PortIx,
        header: &Header,
        mad: &mut [u8],
        journey: &mut Journey,
    ) -> Option<PortIx> {
        let smp = SmpHeader::decode(mad).ok()?;
        let hops = usize::from(header.hop_count);
        let (first, last) = if header.returning { (smp.dr_dlid, smp.dr_slid) } else { (smp.dr_slid, smp.dr_dlid) };
        if hops > DirectedRoute::MAX_HOPS {
            return None;
        }
        let mut at = if first == Lid::PERMISSIVE { from } else { self.follow_tables(from, journey)? };
        for step in 0..hops {
            let number = if header.returning { mad[RETURN_PATH + hops - step] } else { mad[INITIAL_PATH + 1 + step] };
            let node = self.node_of(at);
            let exit = node.port(number)?;
            // An adapter sends its own packets by its own port, and passes on nobody else's.
            if !node.is_switch() && (step > 0 || exit != from) {
                return None;
            }
            at = self.cross(exit, journey)?;
            if !header.returning {
                mad[RETURN_PATH + 1 + step] = self.ports[at].number;
            }
        }
        mad[HOP_POINTER] = if header.returning { 0 } else { header.hop_count + 1 };
        let end = self.end_port(at);
        if last == Lid::PERMISSIVE || self.ports[end].has_lid(last) {
            if hops > 0 {
                journey.frame = Frame::smp(Lid::PERMISSIVE, Lid::PERMISSIVE);
            }
            return Some(at);
        }
        self.node_of(at).switch.as_ref()?;
        journey.frame = Frame::smp(self.ports[end].info.lid, last);
        self.follow_tables(end, journey)
    }

    /// The port by which the packet enters the node that has its LID.
    fn follow_tables(&mut self, from: PortIx, journey: &mut Journey) -> Option<PortIx> {
        let Frame { dlid, service, .. } = journey.frame;
        let usable = |port: &Port| service.is_none() || port.is_active();
        if !usable(&self.ports[from]) {
            return None;
        }
        if self.ports[from].has_lid(dlid) {
            return Some(from);
        }
        let mut at = if self.node_of(from).is_switch() { from } else { self.cross(from, journey)? };
        for _ in 0..MAX_HOPS {
            let node = self.node_of(at);
            let exit = match &node.switch {
                Some(switch) => switch.exit(dlid).and_then(|number| node.port(number)),
                None => return self.ports[at].has_lid(dlid).then_some(at),
            };
            match exit {
                Some(exit) if exit == node.first_port => {
                    return (self.ports[exit].has_lid(dlid) && usable(&self.ports[exit])).then_some(at);
                }
                Some(exit) if exit != at => at = self.cross(exit, journey)?,
                Some(_) => return self.discard(at, &[Counter::RcvSwitchRelayErrors, Counter::LoopingErrors]),
                None => return self.discard(at, &[Counter::RcvSwitchRelayErrors, Counter::DlidMappingErrors]),
            }
        }
        self.discard(at, &[Counter::XmitDiscards, Counter::SwitchLifetimeDiscards])
    }

    /// Takes the packet over the cable at `exit`.
    fn cross(&mut self, exit: PortIx, journey: &mut Journey) -> Option<PortIx> {
        let Some(entry) = self.ports[exit].peer else {
            return self.discard(exit, &[Counter::XmitDiscards, Counter::InactiveDiscards]);
        };
        if let Some((pkey, _)) = journey.frame.service {
            let (out, into) = (&self.ports[exit], &self.ports[entry]);
            if !out.is_active() || !into.is_active() {
                return self.discard(exit, &[Counter::XmitDiscards, Counter::InactiveDiscards]);
            }
            if out.info.enforce_outbound && !out.pkeys().iter().any(|key| key.base() == pkey.base()) {
                return self.discard(exit, &[Counter::XmitConstraintErrors]);
            }
            // A limited member may not pass itself off as a full one.
            let covers = |key: &PKey| key.base() == pkey.base() && (key.is_full() || !pkey.is_full());
            if into.info.enforce_inbound && !into.pkeys().iter().any(covers) {
                return self.discard(entry, &[Counter::RcvConstraintErrors]);
            }
        }
        let counters = &mut self.ports[exit].counters;
        counters.add(Counter::XmitData, MAD_WORDS * journey.packets);
        counters.add(Counter::XmitPackets, journey.packets);
        counters.add(Counter::UnicastXmitPackets, journey.packets);
        if !self.survives(exit, journey) {
            self.discard(exit, &[Counter::XmitDiscards]);
            return self.discard(entry, &[Counter::RcvErrors, Counter::LocalPhysicalErrors]);
        }
        let counters = &mut self.ports[entry].counters;
        counters.add(Counter::RcvData, MAD_WORDS * journey.packets);
        counters.add(Counter::RcvPackets, journey.packets);
        counters.add(Counter::UnicastRcvPackets, journey.packets);
        Some(entry)
    }

    /// Lets whatever is wrong with the cable at `exit` act on the packet.
    fn survives(&mut self, exit: PortIx, journey: &mut Journey) -> bool {
        let Some(cable) = self.ports[exit].cable else { return false };
        let cable = &mut self.cables[cable];
        let Some(trouble) = &mut cable.trouble else { return true };
        journey.delay = journey.delay.saturating_add(trouble.delay);
        if trouble.burst_left == 0 && self.random.f64() < trouble.loss {
            trouble.burst_left = trouble.burst;
        }
        if trouble.burst_left > 0 {
            trouble.burst_left -= 1;
            return false;
        }
        let bit_errors = trouble.bit_errors[usize::from(cable.ends[0] == exit)];
        self.random.f64() >= bit_errors * (MAD_WORDS * 32) as f64
    }

    pub fn discard(&mut self, port: PortIx, counters: &[Counter]) -> Option<PortIx> {
        counters.iter().for_each(|&counter| self.ports[port].counters.add(counter, 1));
        None
    }
}
