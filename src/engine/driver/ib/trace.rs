//! The SMPs and SA queries of a trace.

use super::{InfiniBand, held};
use crate::config::Config;
use crate::engine::driver::kinds::Driver;
use crate::engine::driver::trace::{Forwarding, LivePort};
use crate::model::fabric::{Fabric, PortRef};
use crate::types::{Lid, PKey, PortNumber};
use crate::wire::Attribute;
use crate::wire::ib::lids::LidRanges;
use crate::wire::ib::port_info::PortInfo;
use crate::wire::ib::smp::{LinearForwardingTable, NO_ROUTE, PKeyTable, SwitchInfo};
use crate::wire::sa::{LinearForwardingRecord, Mask, PathRecord};

impl InfiniBand {
    pub async fn live_port(&self, fabric: &Fabric, port: PortRef) -> Option<LivePort> {
        let modifier = held::port_modifier(&fabric[port.node], port.number);
        let info: PortInfo = self.get_at(fabric, port, modifier).await?;
        let lid = if info.lid.is_unicast() { info.lid } else { Lid::NONE };
        Some(LivePort { lid, state: info.state })
    }

    pub async fn live_forwarding(&self, fabric: &Fabric, switch: PortRef, lid: Lid) -> Option<Forwarding> {
        // A switch drops what is above SwitchInfo's LinearFDBTop, whatever its table holds there.
        let info: SwitchInfo = self.get_at(fabric, switch, 0).await?;
        if lid > info.linear_top {
            return Some(Forwarding::NoRoute);
        }
        let table: LinearForwardingTable = self.get_at(fabric, switch, block_of(lid)?.into()).await?;
        Some(forwarding_in(&table.ports, lid))
    }

    pub async fn live_pkeys(&self, fabric: &Fabric, port: PortRef) -> Option<Vec<PKey>> {
        let blocks = usize::from(fabric[port.node].pkey_capacity).div_ceil(PKeyTable::KEYS).max(1);
        let mut pkeys = Vec::new();
        for block in 0..blocks {
            let table: PKeyTable = self.get_at(fabric, port, PKeyTable::modifier(0, block)).await?;
            pkeys.extend(table.pkeys.into_iter().filter(|pkey| pkey.base() != 0));
        }
        Some(pkeys)
    }

    async fn get_at<A: Attribute>(&self, fabric: &Fabric, port: PortRef, modifier: u32) -> Option<A> {
        if fabric.from_sa {
            return None;
        }
        self.get(fabric.route_to(port)?, modifier).await.ok()
    }
}

pub async fn forwarding_from_sa(driver: &Driver, config: &Config, switch: Lid, lid: Lid) -> Option<Forwarding> {
    let template = LinearForwardingRecord { lid: switch, block: block_of(lid)?, ..Default::default() };
    let mask = Mask::named::<LinearForwardingRecord>(&["lid", "block"]);
    let records = driver.sa_table(config, &template, mask).await.ok()?;
    Some(forwarding_in(&records.first()?.ports, lid))
}

pub async fn pkey_of_path(driver: &Driver, config: &Config, from: Lid, to: Lid) -> Option<PKey> {
    let template = PathRecord { slid: from, dlid: to, ..Default::default() };
    let mask = Mask::named::<PathRecord>(&["slid", "dlid"]);
    let paths = driver.sa_table(config, &template, mask).await.ok()?;
    Some(paths.first()?.pkey)
}

/// The block of the linear forwarding table that holds the LID.
fn block_of(lid: Lid) -> Option<u16> {
    u16::try_from(lid.index() / LinearForwardingTable::LIDS).ok()
}

fn forwarding_in(block: &[PortNumber], lid: Lid) -> Forwarding {
    match block[lid.index() % LinearForwardingTable::LIDS] {
        NO_ROUTE => Forwarding::NoRoute,
        port => Forwarding::ToPort(port),
    }
}
