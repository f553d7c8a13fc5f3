//! The SMPs behind `fabtop get`. A table comes in blocks, of which only those in use are read.

use super::qos::{ENTRIES_PER_BLOCK, FIRST_HIGH_BLOCK, FIRST_LOW_BLOCK, MOST_ENTRIES};
use super::{InfiniBand, readings};
use crate::api::device::{Attribute, Content, Reading, Table};
use crate::api::failure::GetError;
use crate::engine::driver::agent::Agent;
use crate::engine::driver::get::{Question, fields, multicast_table, number, pkey_table, unicast_table, why_not};
use crate::types::{Guid, Lid, NodeType, PortId, PortNumber};
use crate::wire;
use crate::wire::field::Value;
use crate::wire::ib::lids::LidRanges;
use crate::wire::ib::port_info::{PortInfo, capability};
use crate::wire::ib::smp::{
    GuidInfo, LinearForwardingTable, MellanoxPortInfo, NodeDescription, NodeInfo, SlToVlTable, SmInfo, SwitchInfo,
    VlArbitrationTable,
};

const GUIDS_PER_BLOCK: usize = 8;

/// A device that has said who it is.
struct Device<'a> {
    driver: &'a InfiniBand,
    agent: Agent,
    info: NodeInfo,
    /// The one that is asked about.
    port: PortNumber,
}

impl InfiniBand {
    pub async fn read_attribute(&self, question: Question) -> Result<Reading, GetError> {
        let Question { attribute, agent, .. } = question;
        let info: NodeInfo = self.get_from(agent, 0).await.map_err(why_not)?;
        let port = question.port_of(&readings::identity(&info))?;
        let device = Device { driver: self, agent: Agent { port_guid: info.port_guid, ..agent }, info, port };
        let content = device.read(attribute).await?;
        Ok(Reading { attribute, port: PortId { guid: info.node_guid, port }, content })
    }
}

impl Device<'_> {
    async fn read(&self, attribute: Attribute) -> Result<Content, GetError> {
        match attribute {
            Attribute::NodeInfo => Ok(fields(&self.info)),
            Attribute::NodeDescription => Ok(fields(&self.get::<NodeDescription>(0).await?)),
            Attribute::PortInfo => Ok(fields(&self.port_info().await?)),
            Attribute::SwitchInfo => Ok(fields(&self.get::<SwitchInfo>(0).await?)),
            Attribute::PKeys => self.pkeys().await,
            Attribute::SlToVl => self.sl_to_vl().await,
            Attribute::VlArbitration => self.arbitration().await,
            Attribute::Guids => self.guids().await,
            Attribute::Lft => self.unicast_routes().await,
            Attribute::Mft => self.multicast_routes().await,
            Attribute::SmInfo => self.sm_info().await,
            Attribute::BufferControl | Attribute::PortStatus | Attribute::CableInfo => Err(GetError::Unsupported),
            // To another vendor's device the id may mean something else.
            Attribute::MellanoxPortInfo if !self.info.has_mellanox_port_info() => Err(GetError::Unsupported),
            Attribute::MellanoxPortInfo => Ok(fields(&self.get::<MellanoxPortInfo>(self.port.into()).await?)),
        }
    }

    async fn get<A: wire::Attribute>(&self, modifier: u32) -> Result<A, GetError> {
        self.driver.get_from(self.agent, modifier).await.map_err(why_not)
    }

    fn is_switch(&self) -> bool {
        self.info.node_type == NodeType::SWITCH
    }

    /// The port as the modifier of a table names it. An adapter has only the tables of the port that is reached.
    fn table_port(&self) -> Result<PortNumber, GetError> {
        if self.is_switch() {
            Ok(self.port)
        } else if self.port == self.info.local_port {
            Ok(0)
        } else {
            Err(GetError::OtherPort { reached: self.info.local_port })
        }
    }

    /// That of the port which holds the capability masks.
    async fn end_port_info(&self) -> Result<PortInfo, GetError> {
        self.get(if self.is_switch() { 0 } else { self.port.into() }).await
    }

    async fn port_info(&self) -> Result<PortInfo, GetError> {
        let masks = self.end_port_info().await?;
        self.get(PortInfo::modifier(self.port, Some(&masks))).await
    }

    async fn sm_info(&self) -> Result<Content, GetError> {
        self.table_port()?;
        // Nobody would answer.
        if !self.end_port_info().await?.has(capability::IS_SM) {
            return Err(GetError::NoManager);
        }
        Ok(fields(&self.get::<SmInfo>(0).await?))
    }

    async fn pkeys(&self) -> Result<Content, GetError> {
        let port = self.table_port()?;
        let slots = usize::from(match port {
            0 => self.info.partition_cap,
            _ => self.get::<SwitchInfo>(0).await?.partition_enforcement_cap,
        });
        Ok(pkey_table(self.driver.read_pkeys(self.agent, port, slots).await.map_err(why_not)?))
    }

    /// A switch has a table for each port that a packet may come in by.
    async fn sl_to_vl(&self) -> Result<Content, GetError> {
        let output = self.table_port()?;
        let last_input = if self.is_switch() { self.info.num_ports } else { 0 };
        let mut rows = Vec::new();
        for input in 0..=last_input {
            let table: SlToVlTable = self.get(u32::from(input) << 8 | u32::from(output)).await?;
            rows.push([number(input), number(output), Value::List(table.vls.map(u64::from).into())]);
        }
        Ok(Content::Table(Table::new(["in_port", "out_port", "vl_of_each_sl"], rows)))
    }

    async fn arbitration(&self) -> Result<Content, GetError> {
        let port = self.table_port()?;
        if self.is_switch() && port == 0 && !self.get::<SwitchInfo>(0).await?.enhanced_port0 {
            return Err(GetError::Unsupported);
        }
        let info = self.port_info().await?;
        let mut rows = Vec::new();
        for (priority, first_block, capacity) in [
            ("low", FIRST_LOW_BLOCK, info.vl_arbitration_low_cap),
            ("high", FIRST_HIGH_BLOCK, info.vl_arbitration_high_cap),
        ] {
            let slots = usize::from(capacity).min(MOST_ENTRIES);
            let mut entries = Vec::new();
            for block in (first_block..).take(slots.div_ceil(ENTRIES_PER_BLOCK)) {
                entries.extend(self.get::<VlArbitrationTable>(block << 16 | u32::from(port)).await?.entries);
            }
            for (slot, entry) in (0..).zip(entries).take(slots) {
                let [vl, weight] = entry.to_be_bytes();
                rows.push([Value::text(priority), Value::Number(slot), number(vl & 0xf), number(weight)]);
            }
        }
        Ok(Content::Table(Table::new(["priority", "slot", "vl", "weight"], rows)))
    }

    async fn guids(&self) -> Result<Content, GetError> {
        self.table_port()?;
        let slots = usize::from(self.end_port_info().await?.guid_cap);
        let mut guids = Vec::new();
        for block in (0..).take(slots.div_ceil(GUIDS_PER_BLOCK)) {
            guids.extend(self.get::<GuidInfo>(block).await?.guids);
        }
        let used = (0..).zip(guids).take(slots).filter(|(_, guid)| *guid != Guid(0));
        let rows = used.map(|(slot, guid)| [Value::Number(slot), Value::text(guid)]);
        Ok(Content::Table(Table::new(["slot", "guid"], rows)))
    }

    /// A switch drops what is above LinearFDBTop, whatever its table holds there.
    async fn unicast_routes(&self) -> Result<Content, GetError> {
        let top = self.get::<SwitchInfo>(0).await?.linear_top;
        let length = if top.is_unicast() { top.index() + 1 } else { 0 };
        let mut exits = Vec::new();
        for block in (0..).take(length.div_ceil(LinearForwardingTable::LIDS)) {
            exits.extend(self.get::<LinearForwardingTable>(block).await?.ports);
        }
        exits.truncate(length);
        Ok(unicast_table(exits))
    }

    async fn multicast_routes(&self) -> Result<Content, GetError> {
        let switch: SwitchInfo = self.get(0).await?;
        let first = Lid::FIRST_MULTICAST.0;
        let mut count = u32::from(switch.multicast_cap).min(Lid::PERMISSIVE.0 - first);
        // MulticastFDBTop is 0 on a switch that does not use it.
        if switch.multicast_top.is_assigned() {
            count = count.min((switch.multicast_top.0 + 1).saturating_sub(first));
        }
        let read_block = |block| self.driver.read_multicast_block_at(self.agent, self.info.num_ports, block);
        multicast_table(count, self.info.num_ports, read_block, |place| format!("{:#06x}", first + place)).await
    }
}
