//! Makes the SA's records out of Omni-Path's SMP attributes.

use super::{OmniPath, held, multicast};
use crate::engine::driver::agent::Agent;
use crate::engine::driver::multicast::MulticastBlock;
use crate::engine::driver::sa_records::{DeviceTable, TableBlock};
use crate::engine::driver::smp::RawSmp;
use crate::model::fabric::{Fabric, Node, Port, PortRef};
use crate::transport::client::{Policy, RequestError};
use crate::types::{Lid, PortNumber};
use crate::wire::mad::{Class, ClassPortInfo};
use crate::wire::opa::cable::{CableInfo, Window};
use crate::wire::opa::lids;
use crate::wire::opa::mad::with_count;
use crate::wire::opa::port_info::{PortInfo, capability3, port_type};
use crate::wire::opa::sa::{
    BufferControlRecord, CableInfoRecord, CongestionInfoRecord, MulticastForwardingRecord, NodeRecord, PKeyTableRecord,
    PortInfoRecord, ScToScRecord, ScToSlRecord, ScToVltRecord, SwitchInfoRecord, VlArbitrationRecord,
};
use crate::wire::opa::smp::{self, NodeInfo};
use crate::wire::opa::tables::{
    BufferControlTable, PKeyTable, ScToScTable, ScToSlTable, ScToVlntTable, ScToVlrTable, ScToVltTable, SlToScTable,
    VlArbitrationTable, id, pkey_modifier,
};
use crate::wire::{Attribute, Layout, ib, sa};

/// The tables that are read from the devices when somebody asks for them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Table {
    SlToSc,
    ScToSl,
    ScToSc,
    ScToVlt,
    ScToVlnt,
    ScToVlr,
    Arbitration,
    BufferControl,
    PKeys,
    Cable,
    CongestionInfo,
}

impl Table {
    fn attribute(self) -> u16 {
        match self {
            Self::SlToSc => SlToScTable::ID,
            Self::ScToSl => ScToSlTable::ID,
            Self::ScToSc => ScToScTable::ID,
            Self::ScToVlt => ScToVltTable::ID,
            Self::ScToVlnt => ScToVlntTable::ID,
            Self::ScToVlr => ScToVlrTable::ID,
            Self::Arbitration => VlArbitrationTable::ID,
            Self::BufferControl => BufferControlTable::ID,
            Self::PKeys => PKeyTable::ID,
            Self::Cable => CableInfo::ID,
            Self::CongestionInfo => id::CONGESTION_INFO,
        }
    }
}

/// InfiniBand's, without what concerns its own ports and speeds. The bits are `STL_SA_CAPABILITY*` in `stl_sa_types.h`.
pub fn class_port_info() -> ClassPortInfo {
    const MULTICAST_MULTIPATH_AND_MASK_MATCH: u16 = 0x2600;
    const MULTICAST_TOP_WHOLE_PORT_INFO_AND_SEND_ONLY_MEMBERS: u32 = 0x1048;
    ClassPortInfo {
        capability_mask: MULTICAST_MULTIPATH_AND_MASK_MATCH,
        capability_mask2: MULTICAST_TOP_WHOLE_PORT_INFO_AND_SEND_ONLY_MEMBERS,
        ..crate::engine::driver::ib::sa_records::class_port_info()
    }
}

pub fn node_record(node: &Node, end_port: PortNumber) -> NodeRecord {
    let port = node.end_port(end_port);
    let info = NodeInfo { port_guid: port.guid, local_port: end_port, ..held::node_info(node) };
    NodeRecord { lid: port.lid, info, description: held::node_description(node) }
}

/// The same for a client that speaks InfiniBand, such as saquery or the kernel.
pub fn infiniband_node_record(node: &Node, end_port: PortNumber) -> sa::NodeRecord {
    let NodeRecord { lid, info, description } = node_record(node, end_port);
    let info = ib::smp::NodeInfo {
        base_version: info.base_version,
        class_version: info.class_version,
        node_type: info.node_type,
        num_ports: info.num_ports,
        system_guid: info.system_guid,
        node_guid: info.node_guid,
        port_guid: info.port_guid,
        partition_cap: info.partition_cap,
        device_id: info.device_id,
        revision: info.revision,
        local_port: info.local_port,
        vendor_id: info.vendor_id,
    };
    sa::NodeRecord { lid, info, description }
}

pub fn port_info_record(node: &Node, port: &Port) -> PortInfoRecord {
    PortInfoRecord { end_port_lid: node.end_port(port.number).lid, port: port.number, info: held::port_info(port) }
}

/// A switch is set to forward every group. But opareport expects a record for each block up to the top, and takes
/// uninitialised memory for those that it does not get. So the top given here is that of the blocks in use.
pub fn switch_info_record(switch: &Node, multicast_blocks: u32) -> SwitchInfoRecord {
    let mut info = held::switch_info(switch);
    let groups = multicast_blocks * MulticastBlock::LIDS;
    let top_in_use = groups.checked_sub(1).map_or(Lid::NONE, |last| Lid(lids::FIRST_MULTICAST.0 + last));
    info.multicast_top = info.multicast_top.min(top_in_use);
    SwitchInfoRecord { lid: switch.end_port(0).lid, info }
}

/// `block` is one of the model's, which holds several of the switch's.
pub fn multicast_records(switch: &Node, block: u32, held: &MulticastBlock) -> Vec<MulticastForwardingRecord> {
    let lid = switch.end_port(0).lid;
    let mut records = Vec::new();
    for position in multicast::positions(switch.port_count()) {
        let tables = (block * u32::from(multicast::BLOCKS)..).zip(multicast::tables_at(held, position));
        records.extend(tables.map(|(block, table)| MulticastForwardingRecord { lid, position, block, table }));
    }
    records
}

/// The blocks that one port has of a table.
pub fn table_blocks(fabric: &Fabric, at: PortRef, table: Table) -> Vec<TableBlock> {
    let node = &fabric[at.node];
    let lid = fabric.lid(at);
    let port = at.number;
    let info = held::port_info(&fabric[at]);
    let is_end_port = port == 0 || !node.is_switch();
    let has_vls = info.is_up() && (port != 0 || node.enhanced_port0);
    let one_port = PortInfo::modifier(port, 1);
    let mut blocks = Vec::new();
    let mut add = |modifier: u32, record: Vec<u8>| {
        let record_id = record.first_chunk().copied().unwrap_or_default();
        blocks.push(TableBlock { table: DeviceTable::OmniPath(table), at, record_id, modifier });
    };
    match table {
        Table::SlToSc | Table::ScToSl if is_end_port => {
            add(with_count(1), ScToSlRecord { lid, ..Default::default() }.to_bytes())
        }
        Table::CongestionInfo if is_end_port => add(0, CongestionInfoRecord { lid, ..Default::default() }.to_bytes()),
        Table::ScToSc if !is_end_port && info.is_up() => {
            for out_port in node.ports[1..].iter().filter(|other| other.is_up()).map(|other| other.number) {
                add(
                    ScToScTable::modifier(port, out_port),
                    ScToScRecord { lid, in_port: port, out_port, ..Default::default() }.to_bytes(),
                );
            }
        }
        Table::ScToVlr if !info.has3(capability3::VLR) => {}
        Table::ScToVlnt if port == 0 => {}
        Table::ScToVlt | Table::ScToVlnt | Table::ScToVlr if info.is_up() => {
            add(one_port, ScToVltRecord { lid, port, ..Default::default() }.to_bytes());
        }
        Table::BufferControl if has_vls => {
            add(one_port, BufferControlRecord { lid, port, ..Default::default() }.to_bytes())
        }
        Table::Arbitration if has_vls && !info.has3(capability3::AUTOMATIC_SCHEDULING) => {
            for block in 0..VlArbitrationTable::SECTIONS {
                add(
                    VlArbitrationTable::modifier(port, block),
                    VlArbitrationRecord { lid, port, block, ..Default::default() }.to_bytes(),
                );
            }
        }
        Table::PKeys if info.is_up() => {
            let capacity = if is_end_port { node.pkey_capacity } else { node.switch.pkey_capacity };
            for block in (0..).take(usize::from(capacity).div_ceil(PKeyTable::KEYS)) {
                let modifier = pkey_modifier(if is_end_port { 0 } else { port }, block, 1);
                add(modifier, PKeyTableRecord { lid, block, port, ..Default::default() }.to_bytes());
            }
        }
        Table::Cable if info.port_type == port_type::STANDARD && info.is_up() => {
            const LENGTH: u8 = 64;
            for address in (0..2 * Window::PAGE).step_by(LENGTH.into()) {
                let record = CableInfoRecord {
                    lid,
                    port,
                    length: LENGTH - 1,
                    address,
                    port_type: info.port_type,
                    ..Default::default()
                };
                add(Window { address, length: LENGTH }.modifier(port), record.to_bytes());
            }
        }
        _ => {}
    }
    blocks
}

impl OmniPath {
    /// Every record here is its 8 bytes of id and then the attribute.
    pub async fn read_table_block(
        &self,
        fabric: &Fabric,
        block: &TableBlock,
        table: Table,
        may_retry: bool,
    ) -> Result<Vec<u8>, RequestError> {
        let agent = Agent::of_port(fabric, block.at).ok_or(RequestError::TimedOut)?;
        let usual = self.client.policy(Class::DIRECTED);
        let policy = Some(if may_retry { usual } else { Policy { retries: 0, ..usual } });
        let get = RawSmp { agent, attribute: table.attribute(), modifier: block.modifier, data: None, policy };
        let (reply, _) = self.exchange(&get).await?;
        Ok([&block.record_id[..], smp::data(&reply)?].concat())
    }
}
