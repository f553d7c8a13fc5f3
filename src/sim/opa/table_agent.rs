//! The tables of ports: P_Keys, the maps from service levels to VLs, buffers, arbitration and congestion control.

use super::request::{Request, Served, ensure};
use crate::sim::world::{PortIx, TableId, World};
use crate::types::{PKey, PortState};
use crate::wire::mad::Status;
use crate::wire::opa::mad::{count_in, port_in};
use crate::wire::opa::tables::{
    ALL_PORTS, ASYNCHRONOUS, BufferControlTable, NO_ROUTE, PKeyTable, ScToSlTable, ScToVlntTable, ScToVlrTable,
    ScToVltTable, SlToScTable, VlArbitrationTable, id,
};
use crate::wire::{Attribute, Layout};

/// What every map holds after power-on.
pub const IDENTITY: [u8; 32] = [
    0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30,
    31,
];

/// The sizes of the congestion attributes, in bytes.
const SWITCH_CONGESTION_SETTING: usize = 76;
const SWITCH_PORT_CONGESTION_SETTING: usize = 4;
const HFI_CONGESTION_SETTING: usize = 198;
const HFI_CONGESTION_BLOCK: usize = 128;
const PORT_GROUP_BLOCK: usize = 64;

impl World {
    pub(super) fn serve_omni_path_pkeys(&mut self, request: &mut Request<'_>) -> Served {
        let [_, number, ..] = request.modifier.to_be_bytes();
        let index = self.named_ports(request.arrival, number, 1)?[0];
        let node = self.node_of(index);
        let capacity = usize::from(match &node.switch {
            Some(switch) if index != node.first_port => switch.info.partition_enforcement_cap,
            _ => node.info.partition_cap,
        });
        // No table here has more than one block.
        ensure(request.count(PKeyTable::SIZE)? == 1 && request.modifier & 0x7ff == 0)?;
        if let Some(PKeyTable { pkeys }) = request.new_value(0) {
            let pkeys = &pkeys[..capacity.min(PKeyTable::KEYS)];
            // An HFI will not be locked out of the management partition (`set_pkeys` in hfi1).
            ensure(node.is_switch() || pkeys.contains(&PKey::DEFAULT.with_membership(false)))?;
            let used = pkeys.iter().rposition(|&key| key != PKey(0)).map_or(0, |last| last + 1);
            self.ports[index].extras_mut().pkeys = Some(pkeys[..used].to_vec());
        }
        request.push(&PKeyTable { pkeys: std::array::from_fn(|slot| self.ports[index].pkey_at(slot)) });
        Ok(())
    }

    /// Serves the tables that are only stored.
    pub(super) fn serve_table(&mut self, request: &mut Request<'_>) -> Served {
        let is_switch = self.node_of(request.arrival).is_switch();
        match request.attribute {
            SlToScTable::ID | ScToSlTable::ID => self.serve_own_table(request, 0, 0, &IDENTITY),
            ScToVltTable::ID | ScToVlntTable::ID => {
                self.check_link_is_not_in_use(request)?;
                self.serve_port_tables(request, 0, &IDENTITY)
            }
            ScToVlrTable::ID if is_switch => self.serve_port_tables(request, 0, &IDENTITY),
            BufferControlTable::ID => self.serve_port_tables(request, 0, &[0; BufferControlTable::SIZE]),
            VlArbitrationTable::ID => {
                let [_, section, ..] = request.modifier.to_be_bytes();
                ensure(section < VlArbitrationTable::SECTIONS)?;
                self.serve_port_tables(request, section.into(), &[0; VlArbitrationTable::SIZE])
            }
            id::CONGESTION_INFO if !request.is_set => {
                // How many blocks the congestion control table has, and how many entries the log.
                request.push_bytes(&[0, 0, if is_switch { 0 } else { 2 }, 96]);
                Ok(())
            }
            id::SWITCH_CONGESTION_SETTING if is_switch => {
                self.serve_own_table(request, 0, 0, &[0; SWITCH_CONGESTION_SETTING])
            }
            id::SWITCH_PORT_CONGESTION_SETTING if is_switch => {
                let size = usize::from(count_in(request.modifier)) * SWITCH_PORT_CONGESTION_SETTING;
                self.serve_own_table(request, 0, request.modifier, &vec![0; size])
            }
            id::HFI_CONGESTION_SETTING => self.serve_own_table(request, 0, 0, &[0; HFI_CONGESTION_SETTING]),
            id::HFI_CONGESTION_TABLE => {
                let size = 2 + usize::from(request.count(HFI_CONGESTION_BLOCK)?) * HFI_CONGESTION_BLOCK;
                self.serve_own_table(request, 0, request.modifier, &vec![0; size])
            }
            id::PORT_GROUP_TABLE | id::PORT_GROUP_FORWARDING_TABLE if is_switch => {
                let empty = if request.attribute == id::PORT_GROUP_TABLE { 0 } else { NO_ROUTE };
                let first = request.modifier & 0x00ff_ffff;
                for step in 0..request.count(PORT_GROUP_BLOCK)? {
                    self.serve_own_table(request, step.into(), first + u32::from(step), &[empty; PORT_GROUP_BLOCK])?;
                }
                Ok(())
            }
            _ => Err(Status::UNSUPPORTED_ATTRIBUTE),
        }
    }

    /// A table that the node has once. `place` is where the block lies in the request.
    fn serve_own_table(&mut self, request: &mut Request<'_>, place: usize, block: u32, factory: &[u8]) -> Served {
        ensure(factory.len() <= request.room)?;
        let end = self.end_port(request.arrival);
        self.serve_block(request, place, &[end], block, factory);
        Ok(())
    }

    /// A table that each port has.
    fn serve_port_tables(&mut self, request: &mut Request<'_>, block: u32, factory: &[u8]) -> Served {
        let ports = self.ports_with_table(request, factory.len())?;
        if self.is_for_all_ports(request) {
            self.serve_block(request, 0, &ports, block, factory);
        } else {
            for (place, port) in ports.into_iter().enumerate() {
                self.serve_block(request, place, &[port], block, factory);
            }
        }
        Ok(())
    }

    fn is_for_all_ports(&self, request: &Request<'_>) -> bool {
        request.modifier & ALL_PORTS != 0 && self.node_of(request.arrival).is_switch()
    }

    fn ports_with_table(&self, request: &Request<'_>, size: usize) -> Served<Vec<PortIx>> {
        let first = port_in(request.modifier);
        let count = request.count(size)?;
        if !self.is_for_all_ports(request) {
            return self.named_ports(request.arrival, first, count);
        }
        let ports: Vec<PortIx> = self.node_of(request.arrival).ports().skip(first.into()).collect();
        ensure(!ports.is_empty()).map(|()| ports)
    }

    /// Packets in flight would change VL, so the maps are closed once a port is Armed. A switch has a way to change the
    /// one for sending, which the modifier asks for (`__subn_set_opa_sc_to_vlt` and `_vlnt` in hfi1).
    fn check_link_is_not_in_use(&self, request: &Request<'_>) -> Served {
        if !request.is_set {
            return Ok(());
        }
        if request.attribute == ScToVltTable::ID && request.modifier & ASYNCHRONOUS != 0 {
            return ensure(self.node_of(request.arrival).is_switch());
        }
        let is_in_use =
            |&port: &PortIx| self.ports[port].number != 0 && self.ports[port].info.state >= PortState::ARMED;
        ensure(!self.ports_with_table(request, IDENTITY.len())?.iter().any(is_in_use))
    }

    /// Stores one of a Set's blocks at each of `ports`, and answers with what the first holds.
    fn serve_block(&mut self, request: &mut Request<'_>, place: usize, ports: &[PortIx], block: u32, factory: &[u8]) {
        let id = TableId { attribute: request.attribute, block };
        if request.is_set {
            for &port in ports {
                self.omni_path_port_mut(port).tables.insert(id, request.block(place, factory.len()).into());
            }
        }
        request.push_bytes(self.omni_path_port_mut(ports[0]).tables.get(&id).map_or(factory, |held| held));
    }
}
