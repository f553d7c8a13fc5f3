//! The records that the published fabric holds.

use crate::engine::driver::multicast::MulticastBlock;
use crate::engine::driver::opa::sa_records;
use crate::engine::sa::admin::records::{
    LID_BIT, asked_ports, linked_ports, matcher_without_lid, ports_behind, reply_for_asked_ports,
};
use crate::engine::sa::admin::request::{Answer, Request};
use crate::engine::sa::multicast::tables::MulticastTables;
use crate::model::fabric::Manager;
use crate::types::Lid;
use crate::wire::opa::sa::{LinearForwardingRecord, LinkRecord, SmInfoRecord};
use crate::wire::opa::smp::SmInfo;
use crate::wire::sa::{self, Matcher};

pub fn nodes(request: &Request) -> Answer {
    reply_for_asked_ports(request, |port| {
        [sa_records::node_record(&request.index.fabric()[port.at.node], port.at.number)]
    })
}

pub fn port_infos(request: &Request) -> Answer {
    let fabric = request.index.fabric();
    reply_for_asked_ports(request, |end_port| {
        let node = &fabric[end_port.at.node];
        let known = ports_behind(fabric, end_port).iter().filter(|port| port.known);
        known.map(move |port| sa_records::port_info_record(node, port))
    })
}

pub fn switch_infos(request: &Request, tables: &MulticastTables) -> Answer {
    reply_for_asked_ports(request, |port| {
        let node = &request.index.fabric()[port.at.node];
        node.is_switch().then(|| sa_records::switch_info_record(node, blocks_in_use(tables)))
    })
}

pub fn links(request: &Request) -> Answer {
    let mut wanted: LinkRecord = request.record()?;
    wanted.to_lid = request.index.at_lid(wanted.to_lid).map_or(Lid::NONE, |port| port.lid);
    let record =
        |sa::LinkRecord { from_lid, from_port, to_port, to_lid }| LinkRecord { from_lid, from_port, to_port, to_lid };
    request.reply_with_matching(
        &Matcher::new(&wanted, request.mask.without(&[LID_BIT])),
        linked_ports(request).map(record),
    )
}

/// It never shows an SM_Key.
pub fn sm_infos(request: &Request) -> Answer {
    let record = |manager: &Manager| {
        let Manager { lid, port_guid: guid, activity: activity_count, priority, state, .. } = *manager;
        SmInfoRecord {
            lid,
            info: SmInfo { guid, activity_count, priority, initial_priority: priority, state, ..SmInfo::default() },
        }
    };
    let managers = &request.index.fabric().managers;
    let asked = managers.iter().filter(|manager| asked_ports(request).any(|port| port.lid == manager.lid));
    request.reply_with_matching(&matcher_without_lid::<SmInfoRecord>(request)?, asked.map(record))
}

pub fn linear_tables(request: &Request) -> Answer {
    let subnet = &request.index.subnet;
    reply_for_asked_ports(request, |port| {
        let table = subnet.routes.table(subnet.fabric[port.at.node].guid).unwrap_or_default();
        let in_use = &table[..table.len().min(subnet.fabric.top_lid().index() + 1)];
        (0..).zip(in_use.chunks(sa::LinearForwardingRecord::LIDS)).map(|(block, exits)| {
            let ports = sa::LinearForwardingRecord::new(port.lid, 0, exits).ports;
            LinearForwardingRecord { lid: port.lid, block, ports }
        })
    })
}

pub fn multicast_tables(request: &Request, tables: &MulticastTables) -> Answer {
    let empty = &MulticastBlock::default();
    reply_for_asked_ports(request, |port| {
        let node = &request.index.fabric()[port.at.node];
        let blocks = (0..blocks_in_use(tables)).filter(|&block| MulticastBlock::fits(block, node));
        blocks.flat_map(move |block| {
            sa_records::multicast_records(node, block, tables.get(block, node.guid).unwrap_or(empty))
        })
    })
}

fn blocks_in_use(tables: &MulticastTables) -> u32 {
    tables.block_numbers().max().map_or(0, |last| last + 1)
}
