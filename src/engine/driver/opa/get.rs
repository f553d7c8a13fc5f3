//! The MADs behind `fabtop get`. A table comes in blocks, of which only those in use are read.

use super::{OmniPath, multicast, readings};
use crate::api::device::{Attribute, Content, Reading, Table};
use crate::api::failure::GetError;
use crate::engine::driver::agent::Agent;
use crate::engine::driver::get::{Question, fields, multicast_table, number, pkey_table, unicast_table, why_not};
use crate::transport::client::ib::attribute;
use crate::types::{NodeType, PortId, PortNumber};
use crate::wire;
use crate::wire::field::Value;
use crate::wire::mad::Method;
use crate::wire::opa::lids;
use crate::wire::opa::mad::with_count;
use crate::wire::opa::perf::{self, PortStatus};
use crate::wire::opa::port_info::{PortInfo, capability};
use crate::wire::opa::smp::{NodeDescription, NodeInfo, SmInfo, SwitchInfo};
use crate::wire::opa::tables::{BufferControlTable, ScToVltTable, SlToScTable, VlArbitrationTable};

/// A device that has said who it is.
struct Device<'a> {
    driver: &'a OmniPath,
    agent: Agent,
    info: NodeInfo,
    /// The one that is asked about.
    port: PortNumber,
}

impl OmniPath {
    pub async fn read_attribute(&self, question: Question) -> Result<Reading, GetError> {
        let Question { attribute, agent, .. } = question;
        let info: NodeInfo = self.get_from(agent, 0).await.map_err(why_not)?;
        let port = question.port_of(&readings::identity(&info))?;
        let device = Device { driver: self, agent: Agent { port_guid: info.port_guid, ..agent }, info, port };
        // Whatever the modifier says, an HFI answers for the port that is reached.
        let is_of_node = matches!(attribute, Attribute::NodeInfo | Attribute::NodeDescription);
        if !device.is_switch() && port != info.local_port && !is_of_node {
            return Err(GetError::OtherPort { reached: info.local_port });
        }
        let content = device.read(attribute).await?;
        Ok(Reading { attribute, port: PortId { guid: info.node_guid, port }, content })
    }
}

impl Device<'_> {
    async fn read(&self, attribute: Attribute) -> Result<Content, GetError> {
        match attribute {
            Attribute::NodeInfo => Ok(fields(&self.info)),
            Attribute::NodeDescription => Ok(fields(&self.get::<NodeDescription>(0).await?)),
            Attribute::PortInfo => Ok(fields(&self.get::<PortInfo>(self.one_port()).await?)),
            Attribute::SwitchInfo => Ok(fields(&self.get::<SwitchInfo>(0).await?)),
            Attribute::PKeys => self.pkeys().await,
            Attribute::SlToVl => self.sl_to_vl().await,
            Attribute::VlArbitration => self.arbitration().await,
            Attribute::Lft => self.unicast_routes().await,
            Attribute::Mft => self.multicast_routes().await,
            Attribute::SmInfo => self.sm_info().await,
            Attribute::BufferControl => self.buffers().await,
            Attribute::PortStatus => self.port_status().await,
            Attribute::CableInfo => {
                let module = self.driver.read_module(self.agent, self.port).await.map_err(why_not)?;
                Ok(Content::Fields(module.ok_or(GetError::Unsupported)?.facts()))
            }
            Attribute::Guids | Attribute::MellanoxPortInfo => Err(GetError::Unsupported),
        }
    }

    async fn get<A: wire::Attribute>(&self, modifier: u32) -> Result<A, GetError> {
        self.driver.get_from(self.agent, modifier).await.map_err(why_not)
    }

    fn is_switch(&self) -> bool {
        self.info.node_type == NodeType::SWITCH
    }

    fn one_port(&self) -> u32 {
        PortInfo::modifier(self.port, 1)
    }

    async fn end_port_info(&self) -> Result<PortInfo, GetError> {
        self.get(PortInfo::modifier(if self.is_switch() { 0 } else { self.port }, 1)).await
    }

    async fn sm_info(&self) -> Result<Content, GetError> {
        // Nobody would answer.
        if !self.end_port_info().await?.has(capability::IS_SM) {
            return Err(GetError::NoManager);
        }
        Ok(fields(&self.get::<SmInfo>(0).await?))
    }

    /// The performance agent is reached only by LID.
    async fn port_status(&self) -> Result<Content, GetError> {
        let client = &self.driver.client;
        let request = PortStatus { port: self.port, ..PortStatus::default() };
        let request = perf::request(Method::GET, 1, &request, PortStatus::REQUEST_SIZE);
        let reply =
            client.request(client.service(self.end_port_info().await?.lid), request, None).await.map_err(why_not)?;
        Ok(fields(&attribute::<PortStatus>(&reply, perf::DATA).map_err(why_not)?))
    }

    async fn pkeys(&self) -> Result<Content, GetError> {
        let port = if self.is_switch() { self.port } else { 0 };
        let slots = usize::from(match port {
            0 => self.info.partition_cap,
            _ => self.get::<SwitchInfo>(0).await?.partition_enforcement_cap,
        });
        Ok(pkey_table(self.driver.read_pkeys(self.agent, port, slots).await.map_err(why_not)?))
    }

    /// A service level becomes an SC where it enters the fabric, and each port has a VL for each SC.
    async fn sl_to_vl(&self) -> Result<Content, GetError> {
        let SlToScTable { scs } = self.get(with_count(1)).await?;
        let ScToVltTable { vls } = self.get(self.one_port()).await?;
        let rows = (0..).zip(scs).map(|(sl, sc)| [Value::Number(sl), number(sc), number(vls[usize::from(sc % 32)])]);
        Ok(Content::Table(Table::new(["sl", "sc", "vl"], rows)))
    }

    async fn arbitration(&self) -> Result<Content, GetError> {
        let info: PortInfo = self.get(self.one_port()).await?;
        let mut rows = Vec::new();
        for (priority, section, capacity) in [
            ("low", VlArbitrationTable::LOW, info.vl_arbitration_low_cap),
            ("high", VlArbitrationTable::HIGH, info.vl_arbitration_high_cap),
        ] {
            let table: VlArbitrationTable = self.get(VlArbitrationTable::modifier(self.port, section)).await?;
            for (slot, entry) in (0..).zip(table.entries).take(capacity.into()) {
                let [vl, weight] = entry.to_be_bytes();
                rows.push([Value::text(priority), Value::Number(slot), number(vl & 0x1f), number(weight)]);
            }
        }
        Ok(Content::Table(Table::new(["priority", "slot", "vl", "weight"], rows)))
    }

    async fn buffers(&self) -> Result<Content, GetError> {
        let table: BufferControlTable = self.get(self.one_port()).await?;
        let credits = |limit: u16| Value::Number(limit.into());
        let of_vls = (0..).zip(table.limits.as_chunks::<2>().0).filter(|(_, limits)| **limits != [0, 0]);
        let mut rows: Vec<_> =
            of_vls.map(|(vl, &[dedicated, shared])| [Value::Number(vl), credits(dedicated), credits(shared)]).collect();
        rows.push([Value::text("all"), credits(0), credits(table.overall_shared_limit)]);
        Ok(Content::Table(Table::new(["vl", "dedicated", "shared"], rows)))
    }

    /// A switch drops what is above LinearFDBTop, whatever its table holds there.
    async fn unicast_routes(&self) -> Result<Content, GetError> {
        let top = readings::switch(&self.get(0).await?).setup.linear_top;
        let exits = self.driver.read_forwarding_table(self.agent, top.index() + 1).await.map_err(why_not)?;
        Ok(unicast_table(exits))
    }

    async fn multicast_routes(&self) -> Result<Content, GetError> {
        let switch: SwitchInfo = self.get(0).await?;
        let first = lids::FIRST_MULTICAST.0;
        let below_top = switch.multicast_top.0.checked_sub(first).map_or(0, |last| last + 1);
        let count = below_top.min(switch.multicast_cap).min(multicast::LIDS.count);
        let read_block = |block| self.driver.read_multicast_block(self.agent, self.info.num_ports, block);
        multicast_table(count, self.info.num_ports, read_block, |place| format!("{:#010x}", first + place)).await
    }
}
