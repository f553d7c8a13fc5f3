//! Directed routes, by the rules of the kernel's smi.c.

use crate::sim::world::{Frame, Journey, PortIx, World};
use crate::types::{DirectedRoute, Lid};
use crate::wire::Layout;
use crate::wire::ib::lids::LidRanges;
use crate::wire::ib::smp::{HOP_POINTER, INITIAL_PATH, RETURN_PATH, SmpHeader};
use crate::wire::mad::{Header, MAD_SIZE, base_version};
use crate::wire::opa;

/// What a directed SMP of either dialect says of its way.
struct Directions {
    /// None is the permissive LID.
    dr_slid: Option<Lid>,
    dr_dlid: Option<Lid>,
    /// Where the two paths start, in bytes.
    initial_path: usize,
    return_path: usize,
}

impl Directions {
    fn of(header: &Header, mad: &[u8]) -> Option<Self> {
        let given = |lid: Lid| (lid != Lid::PERMISSIVE && lid != opa::lids::PERMISSIVE).then_some(lid);
        let (dr_slid, dr_dlid, initial_path, return_path) = if header.base_version == base_version::OMNI_PATH {
            mad.get(..opa::smp::DIRECTED_DATA)?;
            let smp = opa::smp::DirectedHeader::decode(mad).ok()?;
            (smp.dr_slid, smp.dr_dlid, opa::smp::INITIAL_PATH, opa::smp::RETURN_PATH)
        } else {
            let smp = SmpHeader::decode(mad.get(..MAD_SIZE)?).ok()?;
            (smp.dr_slid, smp.dr_dlid, INITIAL_PATH, RETURN_PATH)
        };
        Some(Self { dr_slid: given(dr_slid), dr_dlid: given(dr_dlid), initial_path, return_path })
    }
}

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
        let directions = Directions::of(header, mad).ok_or("the SMP is shorter than its paths")?;
        let starts_here = !header.returning && directions.dr_slid.is_none();
        if starts_here && !self.node_of(from).is_switch() && mad[directions.initial_path + 1] != self.ports[from].number
        {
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
        let directions = Directions::of(header, mad)?;
        let sender = if header.returning { directions.dr_dlid } else { directions.dr_slid };
        let receiver = if header.returning { directions.dr_slid } else { directions.dr_dlid };

        let start = if sender.is_none() { from } else { self.follow_tables(from, journey)? };
        let arrival = self.follow_path(from, start, header, &directions, mad, journey)?;
        let end = self.end_port(arrival);
        let Some(receiver) = receiver.filter(|&lid| !self.ports[end].has_lid(lid)) else {
            if header.hop_count > 0 {
                journey.frame = Frame::smp(Lid::PERMISSIVE, Lid::PERMISSIVE);
            }
            return Some(arrival);
        };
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
        directions: &Directions,
        mad: &mut [u8],
        journey: &mut Journey,
    ) -> Option<PortIx> {
        let hops = usize::from(header.hop_count);
        let mut at = start;
        for step in 0..hops {
            let number = if header.returning {
                mad[directions.return_path + hops - step]
            } else {
                mad[directions.initial_path + 1 + step]
            };
            let node = self.node_of(at);
            let exit = node.port(number)?;
            // An adapter sends its own packets by its own port, and passes on nobody else's.
            if !node.is_switch() && (step > 0 || exit != sender) {
                return None;
            }
            at = self.cross(exit, journey)?;
            journey.delay = journey.delay.saturating_add(self.directed_hop_time);
            if !header.returning {
                mad[directions.return_path + 1 + step] = self.ports[at].number;
            }
        }
        mad[HOP_POINTER] = if header.returning { 0 } else { header.hop_count + 1 };
        Some(at)
    }
}
