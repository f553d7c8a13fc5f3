//! The SA's records that repeat a device's own attributes, which differ from one kind of fabric to another.

use super::multicast::MulticastBlock;
use super::{Driver, RequestError, ib, opa};
use crate::model::fabric::{Fabric, Manager, Node, Port, PortRef};
use crate::types::{Key, PortNumber};
use crate::wire::ib::smp::SmInfo;
use crate::wire::mad::{ClassPortInfo, Status};
use crate::wire::sa::{
    MulticastForwardingRecord, NodeRecord, PathRate, PortInfoRecord, RateSet, SmInfoRecord, SwitchInfoRecord,
};

/// The tables that the snapshot lacks, or has only for some ports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DeviceTable {
    SlToVl,
    VlArbitration,
    Guids,
    PKeys,
    OmniPath(opa::sa_records::Table),
}

/// As much of a device's table as one record holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TableBlock {
    pub table: DeviceTable,
    pub at: PortRef,
    /// The start of its record: the LID, and the numbers of its ports and its block.
    pub record_id: [u8; 8],
    pub(super) modifier: u32,
}

impl Driver {
    /// What our SA says that it can do.
    pub fn sa_class_port_info(&self) -> ClassPortInfo {
        match self {
            Self::InfiniBand(_) => ib::sa_records::class_port_info(),
            Self::OmniPath(_) => opa::sa_records::class_port_info(),
        }
    }

    /// The rates whose codes an end port's driver can be expected to know.
    pub fn known_path_rates(&self, port: &Port) -> RateSet {
        match self {
            Self::InfiniBand(ib) => ib.known_path_rates(port),
            Self::OmniPath(_) => RateSet::up_to(PathRate::G100).without(PathRate::G28).without(PathRate::G50),
        }
    }

    pub fn node_record(&self, node: &Node, end_port: PortNumber) -> NodeRecord {
        match self {
            Self::InfiniBand(ib) => ib.node_record(node, end_port),
            Self::OmniPath(_) => opa::sa_records::infiniband_node_record(node, end_port),
        }
    }

    /// `options` are those of the request. None on Omni-Path, whose ports do not fit this record.
    pub fn port_info_record(&self, node: &Node, port: &Port, options: u8) -> Option<PortInfoRecord> {
        match self {
            Self::InfiniBand(ib) => Some(ib.port_info_record(node, port, options)),
            Self::OmniPath(_) => None,
        }
    }

    pub fn switch_info_record(&self, switch: &Node) -> Option<SwitchInfoRecord> {
        match self {
            Self::InfiniBand(ib) => Some(ib.switch_info_record(switch)),
            Self::OmniPath(_) => None,
        }
    }

    /// It never shows an SM_Key.
    pub fn sm_info_record(&self, manager: &Manager) -> SmInfoRecord {
        let info = SmInfo {
            guid: manager.port_guid,
            sm_key: Key(0),
            activity_count: manager.activity,
            priority: manager.priority,
            state: manager.state,
        };
        SmInfoRecord { lid: manager.lid, info }
    }

    pub fn multicast_records(
        &self,
        switch: &Node,
        block: u32,
        held: &MulticastBlock,
    ) -> Vec<MulticastForwardingRecord> {
        match self {
            Self::InfiniBand(ib) => ib.multicast_records(switch, block, held),
            Self::OmniPath(_) => Vec::new(),
        }
    }

    /// The blocks that one port has of a table.
    pub fn table_blocks(&self, fabric: &Fabric, at: PortRef, table: DeviceTable) -> Vec<TableBlock> {
        match (self, table) {
            (Self::InfiniBand(ib), _) => ib.table_blocks(fabric, at, table),
            (Self::OmniPath(_), DeviceTable::OmniPath(table)) => opa::sa_records::table_blocks(fabric, at, table),
            (Self::OmniPath(_), _) => Vec::new(),
        }
    }

    /// The block's whole record, encoded. It comes from the snapshot if that has it, and else from the device.
    pub async fn read_table_block(
        &self,
        fabric: &Fabric,
        block: &TableBlock,
        may_retry: bool,
    ) -> Result<Vec<u8>, RequestError> {
        match (self, block.table) {
            (Self::InfiniBand(ib), _) => ib.read_table_block(fabric, block, may_retry).await,
            (Self::OmniPath(opa), DeviceTable::OmniPath(table)) => {
                opa.read_table_block(fabric, block, table, may_retry).await
            }
            (Self::OmniPath(_), _) => Err(RequestError::Refused(Status::UNSUPPORTED_ATTRIBUTE)),
        }
    }
}
