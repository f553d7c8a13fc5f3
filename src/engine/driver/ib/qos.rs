//! The tables that map service levels to VLs (SLtoVLMappingTable), and share a link among them (VLArbitrationTable).

use super::{InfiniBand, held};
use crate::config::qos::{PortKind, Qos};
use crate::engine::driver::agent::Agent;
use crate::model::fabric::Node;
use crate::transport::client::RequestError;
use crate::types::PortNumber;
use crate::wire::Layout;
use crate::wire::ib::port_info::capability;
use crate::wire::ib::smp::{SlToVlTable, VlArbitrationTable};

/// A service level that is mapped to VL15 is dropped.
const DROP: u8 = 15;
/// In the modifier of a Set(SLtoVLMappingTable), where SwitchInfo's OptimizedSLtoVLMappingProgramming offers it.
const ALL_INPUT_PORTS: u32 = 1 << 17;
/// Blocks 1 and 2 hold the entries of low priority, and 3 and 4 those of high priority.
pub(super) const FIRST_LOW_BLOCK: u32 = 1;
pub(super) const FIRST_HIGH_BLOCK: u32 = 3;
pub(super) const ENTRIES_PER_BLOCK: usize = 32;
pub(super) const MOST_ENTRIES: usize = 64;

pub enum Table {
    SlToVl { get_modifier: u32, set_modifier: u32, table: SlToVlTable },
    Arbitration { modifier: u32, table: VlArbitrationTable },
}

impl Table {
    pub fn description(&self) -> String {
        match self {
            Self::SlToVl { set_modifier, .. } => format!("{} {set_modifier:#x}", SlToVlTable::NAME),
            Self::Arbitration { modifier, .. } => format!("{} {modifier:#x}", VlArbitrationTable::NAME),
        }
    }
}

/// A link with fewer VLs than the config names folds the others onto those that it has.
pub fn tables(node: &Node, number: PortNumber, kind: PortKind, qos: &Qos) -> Vec<Table> {
    let info = held::port_info(&node.ports[usize::from(number)]);
    let data_vls = info.operational_vls.count();
    let port = if node.is_switch() { u32::from(number) } else { 0 };
    let mut tables = Vec::new();
    let own = qos.of(kind);
    let fold = |vls: [u8; 16]| SlToVlTable { vls: vls.map(|vl| if vl == DROP { vl } else { vl % data_vls }) };
    if kind == PortKind::SwitchPort0 {
        // As in OpenSM's `qos_extports_setup`, what comes in from outside goes by the table of the external ports.
        let from_outside = qos.of(PortKind::SwitchPort).sl_to_vl;
        for input in 0..=u32::from(node.port_count()) {
            let vls = if input == 0 { own.sl_to_vl } else { from_outside };
            tables.extend(vls.map(|vls| Table::SlToVl {
                get_modifier: input << 8,
                set_modifier: input << 8,
                table: fold(vls),
            }));
        }
    } else if let Some(vls) = own.sl_to_vl
        && (node.is_switch() || info.has(capability::SL_MAPPING))
    {
        tables.extend(sl_to_vl(node, port, fold(vls)));
    }
    let priorities = [
        (FIRST_LOW_BLOCK, own.arbitration_low, info.vl_arbitration_low_cap),
        (FIRST_HIGH_BLOCK, own.arbitration_high, info.vl_arbitration_high_cap),
    ];
    for (first_block, weights, capacity) in priorities {
        // A port that can have only one data VL has no such table.
        if let Some(weights) = weights
            && info.vl_cap.count() > 1
        {
            let mut entries: Vec<u16> =
                weights.iter().map(|&(vl, weight)| u16::from_be_bytes([vl % data_vls, weight])).collect();
            entries.resize(usize::from(capacity).min(MOST_ENTRIES), 0);
            for (block, entries) in (first_block..).zip(entries.chunks(ENTRIES_PER_BLOCK)) {
                let entries = std::array::from_fn(|index| entries.get(index).copied().unwrap_or(0));
                tables.push(Table::Arbitration { modifier: block << 16 | port, table: VlArbitrationTable { entries } });
            }
        }
    }
    tables
}

/// A switch has a table for each pair of an input and an output port.
fn sl_to_vl(node: &Node, output: u32, table: SlToVlTable) -> Vec<Table> {
    if held::switch_info(node).optimized_sl_to_vl & 1 != 0 {
        return vec![Table::SlToVl { get_modifier: output, set_modifier: ALL_INPUT_PORTS | output, table }];
    }
    let last_input = if node.is_switch() { u32::from(node.port_count()) } else { 0 };
    let modifiers = (0..=last_input).map(|input| input << 8 | output);
    modifiers.map(|modifier| Table::SlToVl { get_modifier: modifier, set_modifier: modifier, table }).collect()
}

impl InfiniBand {
    pub async fn holds_qos_table(&self, agent: Agent, wanted: &Table) -> Result<bool, RequestError> {
        Ok(match wanted {
            Table::SlToVl { get_modifier, table, .. } => {
                self.get_from::<SlToVlTable>(agent, *get_modifier).await? == *table
            }
            Table::Arbitration { modifier, table } => {
                self.get_from::<VlArbitrationTable>(agent, *modifier).await? == *table
            }
        })
    }

    pub async fn write_qos_table(&self, agent: Agent, wanted: &Table) -> Result<(), RequestError> {
        match wanted {
            Table::SlToVl { set_modifier, table, .. } => self.set_at(agent, *set_modifier, table).await.map(drop),
            Table::Arbitration { modifier, table } => self.set_at(agent, *modifier, table).await.map(drop),
        }
    }
}
