//! The records that the published fabric holds.

use super::request::{Answer, Request};
use super::subnet_index::EndPort;
use crate::engine::driver::multicast::MulticastBlock;
use crate::engine::sa::multicast::tables::MulticastTables;
use crate::model::fabric::{Fabric, Manager, Port};
use crate::types::Lid;
use crate::wire::field::Rule;
use crate::wire::mad::Status;
use crate::wire::sa::{LinearForwardingRecord, LinkRecord, Matcher, PortInfoRecord, SmInfoRecord};
use crate::wire::{Attribute, Layout, opa};

/// Each of these records starts with a LID, which has the first bit of the mask.
pub const LID_BIT: u8 = 0;

/// Whether the request is about one port, or the few managers, so that it is quickly answered.
pub fn is_quick(request: &Request) -> bool {
    request.mask.has(LID_BIT) || request.header.attribute == SmInfoRecord::ID
}

/// The end ports that the sender has asked about and may see. Any of a port's LIDs names it.
pub fn asked_ports(request: &Request) -> impl Iterator<Item = &EndPort> {
    let mut ports = &request.index.ports[..];
    if request.mask.has(LID_BIT) {
        // The shortest record serves to read the LID of any.
        let lid = if request.is_in_omni_path_dialect() {
            request.record::<opa::sa::LinkRecord>().map_or(Lid::NONE, |record| record.from_lid)
        } else {
            request.record::<LinkRecord>().map_or(Lid::NONE, |record| record.from_lid)
        };
        ports = request.index.at_lid(lid).map(std::slice::from_ref).unwrap_or_default();
    }
    // InfiniBand's records have no room for a larger LID.
    let fits = |port: &EndPort| port.lid < opa::lids::FIRST_SHORT_MULTICAST || request.is_in_omni_path_dialect();
    ports.iter().filter(move |port| fits(port) && request.may_see(port))
}

/// The ports that are reached by an end port's LID: itself, or every port of a switch.
pub fn ports_behind<'a>(fabric: &'a Fabric, end_port: &EndPort) -> &'a [Port] {
    let node = &fabric[end_port.at.node];
    if node.is_switch() { &node.ports } else { std::slice::from_ref(&fabric[end_port.at]) }
}

/// Matches all but the LID, which [`asked_ports`] has seen to.
pub fn matcher_without_lid<R: Layout>(request: &Request) -> Result<Matcher, Status> {
    Ok(Matcher::new(&request.record::<R>()?, request.mask.without(&[LID_BIT])))
}

pub fn reply_for_asked_ports<'a, R: Attribute, I: IntoIterator<Item = R>>(
    request: &'a Request,
    records_of: impl FnMut(&'a EndPort) -> I,
) -> Answer {
    let matcher = matcher_without_lid::<R>(request)?;
    request.reply_with_matching(&matcher, asked_ports(request).flat_map(records_of))
}

pub fn nodes(request: &Request) -> Answer {
    let index = &request.index;
    reply_for_asked_ports(request, |port| [index.driver.node_record(&index.fabric()[port.at.node], port.at.number)])
}

pub fn port_infos(request: &Request) -> Answer {
    const OPTIONS_BIT: u8 = 2;
    let index = &request.index;
    let wanted: PortInfoRecord = request.record()?;
    let options = request.mask.given(OPTIONS_BIT, wanted.options).unwrap_or(0);
    let matches_single_bits = request.header.modifier & PortInfoRecord::MATCH_CAPABILITY_BITS != 0;
    let compared = request.mask.without(&[LID_BIT, OPTIONS_BIT]);
    let matcher = Matcher::with_rules(&wanted, compared, |field| match field.rule {
        Rule::Special if matches_single_bits => Rule::Contains,
        _ => Rule::Equal,
    });
    let records = asked_ports(request).flat_map(|end_port| {
        let node = &index.fabric()[end_port.at.node];
        let known = ports_behind(index.fabric(), end_port).iter().filter(|port| port.known);
        known.filter_map(move |port| index.driver.port_info_record(node, port, options))
    });
    request.reply_with_matching(&matcher, records)
}

pub fn switch_infos(request: &Request) -> Answer {
    reply_for_asked_ports(request, |port| {
        let node = &request.index.fabric()[port.at.node];
        node.is_switch().then(|| request.index.driver.switch_info_record(node)).flatten()
    })
}

pub fn links(request: &Request) -> Answer {
    let index = &request.index;
    let mut wanted: LinkRecord = request.record()?;
    wanted.to_lid = index.at_lid(wanted.to_lid).map_or(Lid::NONE, |port| port.lid);
    request.reply_with_matching(&Matcher::new(&wanted, request.mask.without(&[LID_BIT])), linked_ports(request))
}

/// The cables of the asked ports, as far as the sender may see their other ends.
pub fn linked_ports(request: &Request) -> impl Iterator<Item = LinkRecord> {
    let index = &request.index;
    let link = move |from: &EndPort, port: &Port| {
        let peer = port.peer?;
        let to = index.at_lid(index.fabric().lid(peer))?;
        let record = LinkRecord { from_lid: from.lid, from_port: port.number, to_port: peer.number, to_lid: to.lid };
        request.may_see(to).then_some(record)
    };
    asked_ports(request)
        .flat_map(move |from| ports_behind(index.fabric(), from).iter().filter_map(move |port| link(from, port)))
}

pub fn sm_infos(request: &Request) -> Answer {
    let index = &request.index;
    let wanted: SmInfoRecord = request.record()?;
    let is_asked_for = |manager: &&Manager| {
        let is_named = !request.mask.has(LID_BIT) || index.position(wanted.lid) == index.position(manager.lid);
        is_named && index.at_lid(manager.lid).is_some_and(|port| request.may_see(port))
    };
    let managers = index.fabric().managers.iter().filter(is_asked_for);
    let records = managers.map(|manager| index.driver.sm_info_record(manager));
    request.reply_with_matching(&matcher_without_lid::<SmInfoRecord>(request)?, records)
}

pub fn linear_tables(request: &Request) -> Answer {
    const BLOCK_BIT: u8 = 1;
    let subnet = &request.index.subnet;
    let wanted: LinearForwardingRecord = request.record()?;
    let is_asked_for = move |block: u16| !request.mask.has(BLOCK_BIT) || block == wanted.block;
    reply_for_asked_ports(request, |port| {
        let table = subnet.routes.table(subnet.fabric[port.at.node].guid).unwrap_or_default();
        let in_use = &table[..table.len().min(subnet.fabric.top_lid().index() + 1)];
        let blocks = (0..).zip(in_use.chunks(LinearForwardingRecord::LIDS));
        let asked = blocks.filter(move |&(block, _)| is_asked_for(block));
        asked.map(|(block, exits)| LinearForwardingRecord::new(port.lid, block, exits))
    })
}

pub fn multicast_tables(request: &Request, tables: &MulticastTables) -> Answer {
    let index = &request.index;
    let empty = &MulticastBlock::default();
    reply_for_asked_ports(request, |port| {
        let node = &index.fabric()[port.at.node];
        let blocks = tables.block_numbers().filter(|&block| MulticastBlock::fits(block, node));
        blocks.flat_map(move |block| {
            index.driver.multicast_records(node, block, tables.get(block, node.guid).unwrap_or(empty))
        })
    })
}
