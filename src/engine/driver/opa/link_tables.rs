//! The tables without which a port sends no data: service levels to SCs to VLs, arbitration, and buffers.
//!
//! One service level carries data. It goes on SC0 and VL0, which gets all of the buffer that VL15 does not need. The
//! others are mapped to SC15 and so are refused, as opa-fm does with those of no virtual fabric.

use super::{OmniPath, held};
use crate::engine::driver::agent::Agent;
use crate::model::fabric::{Fabric, Port, PortRef};
use crate::transport::client::RequestError;
use crate::types::PortState;
use crate::wire::Attribute;
use crate::wire::opa::mad::with_count;
use crate::wire::opa::port_info::{MANAGEMENT_VL, PortInfo, PortStateInfo, START_CONFIGURATION, capability3};
use crate::wire::opa::smp::Aggregate;
use crate::wire::opa::tables::{
    BufferControlTable, MANAGEMENT_SC, ScToScTable, ScToSlTable, ScToVlntTable, ScToVlrTable, ScToVltTable,
    SlToScTable, VlArbitrationTable,
};

/// The SL that an SC without one is given.
const NO_SL: u8 = 15;

/// What one port is to be given. It is sent as one Aggregate.
#[derive(Default)]
pub struct LinkTables {
    names: Vec<&'static str>,
    parts: Vec<u8>,
}

impl LinkTables {
    /// None if the port needs nothing. A port has to be in Init for its maps to be changed.
    pub fn for_port(fabric: &Fabric, at: PortRef) -> Option<Self> {
        let node = &fabric[at.node];
        let port = &fabric[at];
        let mut tables = Self::default();
        if port.state == PortState::INIT {
            let neighbor = if at.number == 0 { port } else { &fabric[port.peer?] };
            tables.add_link(port, neighbor.known.then_some(neighbor)?);
        }
        if at.number == 0 {
            // Port 0 may be Active from the start. A switch that has booted shows it by links that are in Init.
            node.ports.iter().find(|port| port.state == PortState::INIT)?;
            tables.add_service_levels();
            // Between external ports, an SC stays what it is.
            let everywhere = ScToScTable::modifier(1, 1) | ScToScTable::ALL_INPUTS | ScToScTable::ALL_OUTPUTS;
            tables.add(
                everywhere,
                &ScToScTable { scs: std::array::from_fn(|sc| u8::try_from(sc).unwrap_or(MANAGEMENT_SC)) },
            );
        } else if port.state == PortState::INIT && !node.is_switch() {
            tables.add_service_levels();
        }
        (!tables.names.is_empty()).then_some(tables)
    }

    pub fn description(&self) -> String {
        self.names.join(", ")
    }

    fn add<A: Attribute>(&mut self, modifier: u32, value: &A) {
        self.names.push(A::NAME);
        Aggregate::push(&mut self.parts, A::ID, modifier, &value.to_bytes());
    }

    fn add_service_levels(&mut self) {
        self.add(with_count(1), &SlToScTable { scs: only_first(MANAGEMENT_SC) });
        self.add(with_count(1), &ScToSlTable { sls: only_first(NO_SL) });
    }

    fn add_link(&mut self, port: &Port, neighbor: &Port) {
        let info = held::port_info(port);
        let modifier = PortInfo::modifier(port.number, 1);
        // If the link bounces from here on, the port loses this mark with its tables, and refuses to be armed.
        self.add(modifier | START_CONFIGURATION, &PortStateInfo::default());
        let vls = only_first(MANAGEMENT_VL);
        self.add(modifier, &ScToVltTable { vls });
        self.add(modifier, &ScToVlntTable { vls });
        if info.has3(capability3::VLR) {
            self.add(modifier, &ScToVlrTable { vls });
        }
        if !info.has3(capability3::AUTOMATIC_SCHEDULING) {
            let mut low = VlArbitrationTable::default();
            low.entries[0] = u16::from_be_bytes([0, u8::MAX]);
            self.add(VlArbitrationTable::modifier(port.number, VlArbitrationTable::LOW), &low);
        }
        self.add(modifier, &buffers(&held::port_info(neighbor)));
    }
}

/// A map in which 0 goes to 0, and all others to `unused`.
fn only_first(unused: u8) -> [u8; 32] {
    std::array::from_fn(|index| if index == 0 { 0 } else { unused })
}

/// A port's credits stand for the space in its neighbour's buffer.
fn buffers(neighbor: &PortInfo) -> BufferControlTable {
    let mut table = BufferControlTable::default();
    table.set_dedicated(MANAGEMENT_VL, neighbor.vl15_init);
    table.set_dedicated(0, neighbor.buffer_space.saturating_sub(neighbor.vl15_init));
    table
}

impl OmniPath {
    /// An agent that will not take the tables together gets them one by one.
    pub async fn write_link_tables(&self, agent: Agent, tables: &LinkTables) -> Result<(), RequestError> {
        let count = u32::try_from(tables.names.len()).unwrap_or(0);
        match self.set_bytes(agent, Aggregate::ID, count, &tables.parts).await {
            Err(RequestError::Refused(_)) => {}
            outcome => return outcome,
        }
        let parts: Vec<(Aggregate, &[u8])> = Aggregate::parts(&tables.parts, count).collect();
        for (part, data) in parts {
            self.set_bytes(agent, part.part_attribute, part.part_modifier, data).await?;
        }
        Ok(())
    }
}
