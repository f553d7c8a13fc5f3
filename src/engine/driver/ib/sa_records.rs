//! Makes the SA's records out of InfiniBand's SMP attributes.

use super::{InfiniBand, held};
use crate::engine::driver::sa_records::{DeviceTable, TableBlock};
use crate::model::fabric::{Fabric, Node, Port, PortRef};
use crate::transport::Address;
use crate::transport::client::{Policy, RequestError};
use crate::types::{PortNumber, Speed};
use crate::wire::ib::port_info::{capability, capability2};
use crate::wire::ib::smp::{GuidInfo, NodeInfo, PKeyTable, SlToVlTable, VlArbitrationTable};
use crate::wire::mad::{Class, ClassPortInfo, Status};
use crate::wire::sa::{
    GuidInfoRecord, NodeRecord, PKeyTableRecord, PathRate, PortInfoRecord, RateSet, SlToVlRecord, SwitchInfoRecord,
    VlArbitrationRecord,
};
use crate::wire::{Attribute, Layout};

/// The SA's capabilities: `OSM_CAP_*` and `OSM_CAP2_*` in OpenSM's `osm_base.h`.
mod sa_capability {
    pub const UD_MULTICAST: u16 = 1 << 9;
    pub const MULTIPATH: u16 = 1 << 10;
    pub const MATCH_CAPABILITY_MASK: u16 = 1 << 13;

    pub const MULTICAST_TOP: u32 = 1 << 3;
    pub const WHOLE_PORT_INFO: u32 = 1 << 6;
    pub const EXTENDED_SPEEDS: u32 = 1 << 7;
    pub const MULTICAST_SERVICES: u32 = 1 << 8;
    pub const MATCH_CAPABILITY_MASK2: u32 = 1 << 10;
    pub const SEND_ONLY_FULL_MEMBERS: u32 = 1 << 12;
    pub const WIDTH_2X: u32 = 1 << 13;
    pub const HDR: u32 = 1 << 15;
    pub const NDR: u32 = 1 << 17;
}

/// About a quarter of a second, as an exponent of 4.096 µs.
const RESPONSE_TIME: u8 = 16;
/// The rate codes that came with FDR and EDR.
const EXTENDED_RATES: [PathRate; 8] = [
    PathRate::G14,
    PathRate::G25,
    PathRate::G56,
    PathRate::G100,
    PathRate::G112,
    PathRate::G168,
    PathRate::G200,
    PathRate::G300,
];
/// The later rate codes, each with the capabilities of which a port must have one. As in OpenSM's
/// `ib_path_rate_2x_hdr_fixups`.
const LATER_RATES: [(PathRate, u16); 6] = [
    (PathRate::G28, capability2::WIDTH_2X),
    (PathRate::G50, capability2::WIDTH_2X | capability2::HDR),
    (PathRate::G400, capability2::HDR | capability2::NDR),
    (PathRate::G600, capability2::HDR | capability2::NDR),
    (PathRate::G800, capability2::NDR),
    (PathRate::G1200, capability2::NDR),
];

impl InfiniBand {
    pub fn known_path_rates(&self, port: &Port) -> RateSet {
        let info = held::port_info(port);
        let mut rates = RateSet::ALL;
        if !info.has(capability::EXTENDED_SPEEDS) {
            rates = EXTENDED_RATES.into_iter().fold(rates, RateSet::without);
        }
        let mask2 = if info.has(capability::MASK2) { info.capability_mask2 } else { 0 };
        for (rate, needed) in LATER_RATES {
            if mask2 & needed == 0 {
                rates = rates.without(rate);
            }
        }
        rates
    }

    pub fn node_record(&self, node: &Node, end_port: PortNumber) -> NodeRecord {
        let port = node.end_port(end_port);
        let info = NodeInfo { port_guid: port.guid, local_port: end_port, ..held::node_info(node) };
        NodeRecord { lid: port.lid, info, description: held::node_description(node) }
    }

    pub fn port_info_record(&self, node: &Node, port: &Port, options: u8) -> PortInfoRecord {
        let end_port = node.end_port(port.number);
        let mut info = held::port_info(port);
        // At an extended speed the old fields hold leftovers. A requester that knows only those is shown QDR, as by
        // OpenSM's `pir_rcv_new_pir`.
        let runs_extended = held::port_info(end_port).has(capability::EXTENDED_SPEEDS) && info.ext_speed_active != 0;
        if runs_extended && options & PortInfoRecord::KNOWS_EXTENDED_SPEEDS == 0 {
            let [_, qdr] = Speed::Qdr.code().to_be_bytes();
            info.speed_active |= qdr;
            info.speed_enabled |= qdr;
            info.speed_supported |= qdr;
        }
        PortInfoRecord { end_port_lid: end_port.lid, port: port.number, options, info }
    }

    pub fn switch_info_record(&self, switch: &Node) -> SwitchInfoRecord {
        SwitchInfoRecord { lid: switch.end_port(0).lid, info: held::switch_info(switch) }
    }

    pub fn table_blocks(&self, fabric: &Fabric, at: PortRef, table: DeviceTable) -> Vec<TableBlock> {
        let node = &fabric[at.node];
        let lid = fabric.lid(at);
        let info = held::port_info(&fabric[at]);
        // An adapter answers for the port that the SMP came in by, so only a switch's modifier names one.
        let named_port = if node.is_switch() { at.number } else { 0 };
        let mut blocks = Vec::new();
        let mut add = |modifier: u32, record: Vec<u8>| {
            let record_id = record.first_chunk().copied().unwrap_or_default();
            blocks.push(TableBlock { table, at, record_id, modifier });
        };
        match table {
            DeviceTable::SlToVl => {
                let last_in_port = if node.is_switch() { node.port_count() } else { 0 };
                for in_port in 0..=last_in_port {
                    let record = SlToVlRecord { lid, in_port, out_port: named_port, ..Default::default() };
                    add(u32::from(in_port) << 8 | u32::from(named_port), record.to_bytes());
                }
            }
            DeviceTable::VlArbitration => {
                // Blocks 1 and 2 hold the low priority's entries, and 3 and 4 the high one's, 32 in each.
                for (first, entries) in [(1, info.vl_arbitration_low_cap), (3, info.vl_arbitration_high_cap)] {
                    for block in first..first + entries.div_ceil(32).min(2) {
                        let record = VlArbitrationRecord { lid, port: at.number, block, ..Default::default() };
                        add(u32::from(block) << 16 | u32::from(named_port), record.to_bytes());
                    }
                }
            }
            DeviceTable::OmniPath(_) => {}
            DeviceTable::Guids if named_port != 0 => {}
            DeviceTable::Guids => {
                for block in 0..info.guid_cap.div_ceil(8) {
                    add(block.into(), GuidInfoRecord { lid, block, ..Default::default() }.to_bytes());
                }
            }
            DeviceTable::PKeys => {
                let capacity = if named_port == 0 { node.pkey_capacity } else { node.switch.pkey_capacity };
                for block in (0..).take(usize::from(capacity).div_ceil(PKeyTable::KEYS)) {
                    let record = PKeyTableRecord { lid, block, port: at.number, ..Default::default() };
                    add(PKeyTable::modifier(named_port, block.into()), record.to_bytes());
                }
            }
        }
        blocks
    }

    pub async fn read_table_block(
        &self,
        fabric: &Fabric,
        block: &TableBlock,
        may_retry: bool,
    ) -> Result<Vec<u8>, RequestError> {
        let table = match block.table {
            DeviceTable::SlToVl => self.get_encoded::<SlToVlTable>(fabric, block, may_retry).await?,
            DeviceTable::VlArbitration => self.get_encoded::<VlArbitrationTable>(fabric, block, may_retry).await?,
            DeviceTable::Guids => self.get_encoded::<GuidInfo>(fabric, block, may_retry).await?,
            DeviceTable::OmniPath(_) => return Err(RequestError::Refused(Status::UNSUPPORTED_ATTRIBUTE)),
            DeviceTable::PKeys => match published_pkeys(fabric, block) {
                Some(table) => table.to_bytes(),
                None => self.get_encoded::<PKeyTable>(fabric, block, may_retry).await?,
            },
        };
        Ok([&block.record_id[..], &table].concat())
    }

    async fn get_encoded<A: Attribute>(
        &self,
        fabric: &Fabric,
        block: &TableBlock,
        may_retry: bool,
    ) -> Result<Vec<u8>, RequestError> {
        let route = fabric.route_to(block.at).ok_or(RequestError::TimedOut)?;
        let usual = self.client.policy(Class::DIRECTED);
        let policy = if may_retry { usual } else { Policy { retries: 0, ..usual } };
        let table: A = self.smp(route, block.modifier, None, Some(policy)).await?;
        Ok(table.to_bytes())
    }
}

fn published_pkeys(fabric: &Fabric, block: &TableBlock) -> Option<PKeyTable> {
    let number = (block.modifier & 0xffff) as usize;
    let keys = fabric[block.at].pkeys.as_ref()?.chunks(PKeyTable::KEYS).nth(number)?;
    let mut table = PKeyTable::default();
    table.pkeys[..keys.len()].copy_from_slice(keys);
    Some(table)
}

pub fn class_port_info() -> ClassPortInfo {
    use sa_capability::*;
    ClassPortInfo {
        base_version: 1,
        class_version: 2,
        capability_mask: UD_MULTICAST | MULTIPATH | MATCH_CAPABILITY_MASK,
        capability_mask2: MULTICAST_TOP
            | WHOLE_PORT_INFO
            | EXTENDED_SPEEDS
            | MULTICAST_SERVICES
            | MATCH_CAPABILITY_MASK2
            | SEND_ONLY_FULL_MEMBERS
            | WIDTH_2X
            | HDR
            | NDR,
        response_time: RESPONSE_TIME,
        redirect_qp: 1,
        redirect_qkey: Address::GSI_QKEY,
        trap_qkey: Address::GSI_QKEY,
        ..ClassPortInfo::default()
    }
}
