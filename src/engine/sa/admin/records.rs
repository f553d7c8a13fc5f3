//! The records that the published fabric holds.

use super::request::Request;
use super::view::End;
use crate::engine::sa::multicast::{Tables, positions};
use crate::model::fabric::{Fabric, Port, PortRef};
use crate::types::{Key, Lid, Speed};
use crate::wire::field::Rule;
use crate::wire::ib::port_info::{PortInfo, capability};
use crate::wire::ib::smp::{LinearForwardingTable, NO_ROUTE, NodeInfo, SmInfo};
use crate::wire::mad::{ClassPortInfo, Status};
use crate::wire::sa::*;
use crate::wire::{Attribute, Layout};

/// Each of these records starts with a LID, which has the first bit of the mask.
const LID: u8 = 0;

/// Whether the request names one port, so that it is quickly answered.
pub fn is_narrow(request: &Request) -> bool {
    request.mask.has(LID) || request.header.attribute == SmInfoRecord::ID
}

/// The ports that the sender may see and has asked about. Any of a port's LIDs names it.
pub fn ends(request: &Request) -> impl Iterator<Item = &End> {
    let view = &request.view;
    let named = request.record::<LinkRecord>().ok().and_then(|start| view.at_lid(start.from_lid));
    let ends = if request.mask.has(LID) { named.map(std::slice::from_ref).unwrap_or_default() } else { &view.ends };
    ends.iter().filter(|end| request.sees(end))
}

/// An end port itself, or every port of a switch.
pub fn ports<'a>(fabric: &'a Fabric, end: &End) -> &'a [Port] {
    let node = &fabric[end.at.node];
    if node.is_switch() { &node.ports } else { std::slice::from_ref(&fabric[end.at]) }
}

/// Matches what [`ends`] has not.
pub fn matcher<R: Layout>(request: &Request) -> Result<Matcher, Status> {
    Ok(Matcher::new(&request.record::<R>()?, request.mask.without(&[LID])))
}

fn of_ends<'a, R: Attribute, I: IntoIterator<Item = R>>(
    request: &'a Request,
    records: impl FnMut(&'a End) -> I,
) -> Result<Vec<u8>, Status> {
    request.all(&matcher::<R>(request)?, ends(request).flat_map(records))
}

pub fn nodes(request: &Request) -> Result<Vec<u8>, Status> {
    of_ends(request, |end| {
        let node = &request.view.fabric()[end.at.node];
        let info = NodeInfo { port_guid: end.guid, local_port: end.at.number, ..node.info };
        [NodeRecord { lid: end.lid, info, description: node.raw_description }]
    })
}

pub fn port_infos(request: &Request) -> Result<Vec<u8>, Status> {
    const OPTIONS: u8 = 2;
    let (fabric, wanted) = (request.view.fabric(), request.record::<PortInfoRecord>()?);
    let options = request.mask.given(OPTIONS, wanted.options).unwrap_or(0);
    let some_bits = request.header.modifier & PortInfoRecord::MATCH_CAPABILITY_BITS != 0;
    let matcher = Matcher::with_rules(&wanted, request.mask.without(&[LID, OPTIONS]), |field| match field.rule {
        Rule::Special if some_bits => Rule::Contains,
        _ => Rule::Equal,
    });
    let records = ends(request).flat_map(|end| {
        let old_speeds = options & PortInfoRecord::KNOWS_EXTENDED_SPEEDS == 0
            && fabric[end.at].info.has(capability::EXTENDED_SPEEDS);
        ports(fabric, end).iter().filter(|port| port.known).map(move |port| {
            let info = if old_speeds && port.info.ext_speed_active != 0 { at_least_qdr(port.info) } else { port.info };
            PortInfoRecord { end_port_lid: end.lid, port: port.number, options, info }
        })
    });
    request.all(&matcher, records)
}

/// For a requester that knows no extended speeds, to which the old fields would show a leftover.
fn at_least_qdr(mut info: PortInfo) -> PortInfo {
    for speeds in [&mut info.speed_active, &mut info.speed_enabled, &mut info.speed_supported] {
        *speeds |= Speed::Qdr.code() as u8;
    }
    info
}

pub fn switch_infos(request: &Request) -> Result<Vec<u8>, Status> {
    of_ends(request, |end| {
        let node = &request.view.fabric()[end.at.node];
        node.is_switch().then_some(SwitchInfoRecord { lid: end.lid, info: node.switch_info })
    })
}

pub fn links(request: &Request) -> Result<Vec<u8>, Status> {
    let (view, mut wanted) = (&request.view, request.record::<LinkRecord>()?);
    wanted.to_lid = view.at_lid(wanted.to_lid).map_or(Lid::NONE, |end| end.lid);
    let records = ends(request).flat_map(|from| {
        ports(view.fabric(), from).iter().filter_map(|port| {
            let peer: PortRef = port.peer?;
            let to = view.at_lid(view.fabric().lid(peer)).filter(|to| request.sees(to))?;
            Some(LinkRecord { from_lid: from.lid, from_port: port.number, to_port: peer.number, to_lid: to.lid })
        })
    });
    request.all(&Matcher::new(&wanted, request.mask.without(&[LID])), records)
}

/// No SM_Key is ever shown.
pub fn sm_infos(request: &Request) -> Result<Vec<u8>, Status> {
    let (view, wanted) = (&request.view, request.record::<SmInfoRecord>()?);
    let named = request.mask.given(LID, view.index(wanted.lid));
    let managers = view.fabric().managers.iter().filter(|sm| named.is_none_or(|named| named == view.index(sm.lid)));
    let records = managers.filter(|sm| view.at_lid(sm.lid).is_some_and(|end| request.sees(end))).map(|sm| {
        let (guid, activity_count, priority, state) = (sm.port_guid, sm.activity, sm.priority, sm.state);
        SmInfoRecord { lid: sm.lid, info: SmInfo { guid, sm_key: Key(0), activity_count, priority, state } }
    });
    request.all(&matcher::<SmInfoRecord>(request)?, records)
}

pub fn linear_tables(request: &Request) -> Result<Vec<u8>, Status> {
    const BLOCK: u8 = 1;
    let (subnet, wanted) = (&request.view.subnet, request.record::<LinearForwardingRecord>()?);
    let only = request.mask.given(BLOCK, wanted.block);
    of_ends(request, |end| {
        let table = subnet.routes.table(subnet.fabric[end.at.node].guid).unwrap_or_default();
        let used = &table[..table.len().min(subnet.fabric.top_lid().index() + 1)];
        let blocks = used.chunks(LinearForwardingTable::LIDS).zip(0..);
        blocks.filter(move |(_, block)| only.is_none_or(|only| only == *block)).map(|(ports, block)| {
            let ports = std::array::from_fn(|i| ports.get(i).copied().unwrap_or(NO_ROUTE));
            LinearForwardingRecord { lid: end.lid, block, ports }
        })
    })
}

pub fn multicast_tables(request: &Request, tables: &Tables) -> Result<Vec<u8>, Status> {
    of_ends(request, |end| {
        let node = &request.view.fabric()[end.at.node];
        tables.blocks.iter().flat_map(move |(&block, rows)| {
            positions(node, block).map(move |position| {
                let port_masks = rows.get(&(node.guid, position)).copied().unwrap_or_default();
                MulticastForwardingRecord { lid: end.lid, position, block, port_masks }
            })
        })
    })
}

pub fn class_port_info() -> ClassPortInfo {
    const UD_MULTICAST: u16 = 1 << 9;
    const MULTIPATH: u16 = 1 << 10;
    const CAPABILITY_MATCH: u16 = 1 << 13;
    /// MulticastFDBTop, whole PortInfoRecords, extended speeds, services on groups, matching of CapabilityMask2,
    /// send-only full members, 2x links, HDR and NDR.
    const FURTHER: [u8; 9] = [3, 6, 7, 8, 10, 12, 13, 15, 17];
    ClassPortInfo {
        base_version: 1,
        class_version: 2,
        capability_mask: UD_MULTICAST | MULTIPATH | CAPABILITY_MATCH,
        capability_mask2: Mask::of(&FURTHER).0 as u32,
        // About a quarter of a second.
        response_time: 16,
        redirect_qp: 1,
        redirect_qkey: crate::transport::Address::GSI_QKEY,
        trap_qkey: crate::transport::Address::GSI_QKEY,
        ..ClassPortInfo::default()
    }
}
