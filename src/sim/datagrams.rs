//! Hosts' own packets, which follow the switches' unicast and multicast tables as they stand.

use std::time::Duration;

use super::world::{Datagram, DatagramHeader, Event, Frame, HostEvent, Journey, MAX_HOPS, PortIx, World};
use crate::formats::scenario::Counter;
use crate::types::{Lid, PortNumber};
use crate::wire::ib::lids::LidRanges;
use crate::wire::ib::smp::MulticastForwardingTable;

/// The LRH, BTH, DETH and ICRC, which is what the data counters see around a payload.
const HEADER_BYTES: usize = 8 + 12 + 8 + 4;
const GRH_BYTES: usize = 40;

impl World {
    /// Takes a datagram for an ordinary queue pair to every port that the tables lead to.
    pub fn carry(&mut self, from: PortIx, frame: Frame, datagram: &Datagram) {
        let payload_bytes = datagram.payload.len();
        let grh_bytes = if datagram.header.has_grh() { GRH_BYTES } else { 0 };
        let mut journey = Journey {
            frame,
            packets: 1,
            packet_words: (HEADER_BYTES + grh_bytes + payload_bytes).div_ceil(4) as u64,
            payload_bytes,
            is_multicast: frame.dlid.is_multicast(),
            delay: Duration::ZERO,
        };
        let arrivals = if journey.is_multicast {
            self.replicate(from, journey)
        } else {
            Vec::from_iter(self.follow_tables(from, &mut journey).map(|port| (port, journey.delay)))
        };
        for (port, delay) in arrivals {
            if delay.is_zero() {
                self.receive_datagram(port, frame, datagram.clone());
            } else {
                self.schedule(delay, Event::Datagram { port, frame, datagram: Box::new(datagram.clone()) });
            }
        }
    }

    /// The adapters' ports that get a copy, each with its delay. A port gets as many copies as the tables make.
    fn replicate(&mut self, from: PortIx, mut journey: Journey) -> Vec<(PortIx, Duration)> {
        let mut arrivals = Vec::new();
        if !self.ports[from].is_active() {
            return arrivals;
        }
        let mut copies = Vec::from_iter(self.cross(from, &mut journey).map(|entry| (entry, journey)));
        // A tree enters each switch once. Tables with a loop would make copies for ever.
        let mut switch_visits_left = self.nodes.len() + MAX_HOPS;
        while let Some((entry, journey)) = copies.pop() {
            if !self.node_of(entry).is_switch() {
                arrivals.push((entry, journey.delay));
                continue;
            }
            if switch_visits_left == 0 {
                self.count_discard(entry, &[Counter::XmitDiscards, Counter::SwitchLifetimeDiscards]);
                continue;
            }
            switch_visits_left -= 1;
            for exit in self.multicast_exits(entry, journey.frame.dlid) {
                let mut copy = journey;
                copies.extend(self.cross(exit, &mut copy).map(|entry| (entry, copy)));
            }
        }
        arrivals
    }

    /// The external ports in a switch's entry for the MLID, apart from the one that the packet came in by.
    fn multicast_exits(&self, entry: PortIx, mlid: Lid) -> Vec<PortIx> {
        const LIDS: u32 = MulticastForwardingTable::LIDS;
        const PORTS: u8 = MulticastForwardingTable::PORTS;
        let node = self.node_of(entry);
        let Some(switch) = &node.switch else { return Vec::new() };
        // A MulticastFDBTop of 0 leaves the whole table in use.
        let top = switch.info.multicast_top;
        if top != Lid::NONE && mlid > top {
            return Vec::new();
        }
        let offset = mlid.0 - Lid::FIRST_MULTICAST.0;
        let is_listed = |number: &PortNumber| {
            let masks = switch.multicast.get(&(offset / LIDS, number / PORTS));
            masks.is_some_and(|masks| masks[(offset % LIDS) as usize] & (1 << (number % PORTS)) != 0)
        };
        let listed = (1..=node.info.num_ports).filter(is_listed).filter_map(|number| node.port(number));
        listed.filter(|&exit| exit != entry).collect()
    }

    /// The port checks the P_Key. The Q_Key is for the host to check, which has the queue pairs.
    pub fn receive_datagram(&mut self, end: PortIx, frame: Frame, datagram: Datagram) {
        let Some(keys) = frame.service else { return };
        if !self.hosts.contains_key(&end) {
            return;
        }
        let Some(pkey_index) = self.check_pkey(end, &frame, keys.pkey) else { return };
        let path_bits = self.ports[end].path_bits_of(frame.dlid);
        let header = DatagramHeader { lid: frame.slid, path_bits, pkey_index, pkey: keys.pkey, ..datagram.header };
        self.tell_host(end, HostEvent::Datagram(Datagram { header, ..datagram }));
    }
}
