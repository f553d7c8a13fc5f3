//! The SA's records that repeat a device's own attributes, which differ from one kind of fabric to another.

use super::multicast::MulticastBlock;
use super::{Driver, RequestError};
use crate::model::fabric::{Fabric, Manager, Node, Port, PortRef};
use crate::types::PortNumber;
use crate::wire::mad::ClassPortInfo;
use crate::wire::sa::{MulticastForwardingRecord, NodeRecord, PortInfoRecord, RateSet, SmInfoRecord, SwitchInfoRecord};

/// The tables that the snapshot lacks, or has only for some ports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DeviceTable {
    SlToVl,
    VlArbitration,
    Guids,
    PKeys,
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
            Self::InfiniBand(ib) => ib.sa_class_port_info(),
        }
    }

    /// The rates whose codes an end port's driver can be expected to know.
    pub fn known_path_rates(&self, port: &Port) -> RateSet {
        match self {
            Self::InfiniBand(ib) => ib.known_path_rates(port),
        }
    }

    pub fn node_record(&self, node: &Node, end_port: PortNumber) -> NodeRecord {
        match self {
            Self::InfiniBand(ib) => ib.node_record(node, end_port),
        }
    }

    /// `options` are those of the request.
    pub fn port_info_record(&self, node: &Node, port: &Port, options: u8) -> PortInfoRecord {
        match self {
            Self::InfiniBand(ib) => ib.port_info_record(node, port, options),
        }
    }

    pub fn switch_info_record(&self, switch: &Node) -> SwitchInfoRecord {
        match self {
            Self::InfiniBand(ib) => ib.switch_info_record(switch),
        }
    }

    /// It never shows an SM_Key.
    pub fn sm_info_record(&self, manager: &Manager) -> SmInfoRecord {
        match self {
            Self::InfiniBand(ib) => ib.sm_info_record(manager),
        }
    }

    pub fn multicast_records(
        &self,
        switch: &Node,
        block: u32,
        held: &MulticastBlock,
    ) -> Vec<MulticastForwardingRecord> {
        match self {
            Self::InfiniBand(ib) => ib.multicast_records(switch, block, held),
        }
    }

    /// The blocks that one port has of a table.
    pub fn table_blocks(&self, fabric: &Fabric, at: PortRef, table: DeviceTable) -> Vec<TableBlock> {
        match self {
            Self::InfiniBand(ib) => ib.table_blocks(fabric, at, table),
        }
    }

    /// The block's whole record, encoded. It comes from the snapshot if that has it, and else from the device.
    pub async fn read_table_block(
        &self,
        fabric: &Fabric,
        block: &TableBlock,
        may_retry: bool,
    ) -> Result<Vec<u8>, RequestError> {
        match self {
            Self::InfiniBand(ib) => ib.read_table_block(fabric, block, may_retry).await,
        }
    }
}
