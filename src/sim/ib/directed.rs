//! Directed routes, by the rules of the kernel's smi.c.

use crate::sim::world::{Frame, Journey, PortIx, World};
use crate::types::{DirectedRoute, Lid};
use crate::wire::Layout;
use crate::wire::ib::lids::LidRanges;
use crate::wire::ib::smp::{HOP_POINTER, INITIAL_PATH, RETURN_PATH, SmpHeader};
use crate::wire::mad::Header;

impl World {
    /// What `smi_handle_dr_smp_send` demands of a directed SMP that starts here.
    pub fn check_directions(&self, from: PortIx, header: &Header, mad: &[u8]) -> Result<(), &'static str> {
        let hops = header.hop_count;
        if usize::from(hops) > DirectedRoute::MAX_HOPS {
            return Err("a directed route has at most 63 hops");
        }
        if header.returning != header.method.is_response() {
            return Err("a directed SMP has its direction bit set if, and only if, it is a response");
        }
        if hops == 0 {
            return Ok(());
        }
        let start_of_route = if header.returning { hops + 1 } else { 0 };
        if header.hop_pointer != start_of_route {
            return Err("the hop pointer is not at the start of the route");
        }
        let smp = SmpHeader::decode(mad).unwrap_or_default();
        let starts_here = !header.returning && smp.dr_slid == Lid::PERMISSIVE;
        if starts_here && !self.node_of(from).is_switch() && mad[INITIAL_PATH + 1] != self.ports[from].number {
            return Err("a directed route from an adapter must leave by the port that sends it");
        }
        Ok(())
    }

    /// Gives the port by which the SMP arrives. Its way has up to three legs: by LID to where the directed part
    /// starts, along that, and by LID from its end. The permissive LID in DrSLID or DrDLID leaves a leg out.
    pub fn follow_directions(
        &mut self,
        from: PortIx,
        header: &Header,
        mad: &mut [u8],
        journey: &mut Journey,
    ) -> Option<PortIx> {
        if usize::from(header.hop_count) > DirectedRoute::MAX_HOPS {
            return None;
        }
        let smp = SmpHeader::decode(mad).ok()?;
        let sender = if header.returning { smp.dr_dlid } else { smp.dr_slid };
        let receiver = if header.returning { smp.dr_slid } else { smp.dr_dlid };

        let start = if sender == Lid::PERMISSIVE { from } else { self.follow_tables(from, journey)? };
        let arrival = self.follow_path(from, start, header, mad, journey)?;
        let end = self.end_port(arrival);
        if receiver == Lid::PERMISSIVE || self.ports[end].has_lid(receiver) {
            if header.hop_count > 0 {
                journey.frame = Frame::smp(Lid::PERMISSIVE, Lid::PERMISSIVE);
            }
            return Some(arrival);
        }
        if !self.node_of(arrival).is_switch() {
            return None;
        }
        journey.frame = Frame::smp(self.ports[end].info.lid, receiver);
        self.follow_tables(end, journey)
    }

    /// The directed leg. A request notes each port of entry in its return path, which the response then retraces.
    fn follow_path(
        &mut self,
        sender: PortIx,
        start: PortIx,
        header: &Header,
        mad: &mut [u8],
        journey: &mut Journey,
    ) -> Option<PortIx> {
        let hops = usize::from(header.hop_count);
        let mut at = start;
        for step in 0..hops {
            let number = if header.returning { mad[RETURN_PATH + hops - step] } else { mad[INITIAL_PATH + 1 + step] };
            let node = self.node_of(at);
            let exit = node.port(number)?;
            // An adapter sends its own packets by its own port, and passes on nobody else's.
            if !node.is_switch() && (step > 0 || exit != sender) {
                return None;
            }
            at = self.cross(exit, journey)?;
            if !header.returning {
                mad[RETURN_PATH + 1 + step] = self.ports[at].number;
            }
        }
        mad[HOP_POINTER] = if header.returning { 0 } else { header.hop_count + 1 };
        Some(at)
    }
}
