//! Groups and subscriptions are kept in InfiniBand's records. These turn a request in Omni-Path's into one in those,
//! and its reply back.

use rustc_hash::FxHashSet;

use crate::engine::sa::admin::groups::Groups;
use crate::engine::sa::admin::joins;
use crate::engine::sa::admin::request::{Answer, Reply, Request};
use crate::types::{Gid, Lid};
use crate::wire::Attribute;
use crate::wire::mad::{Method, Status};
use crate::wire::opa::lids::{self, FIRST_SHORT_MULTICAST};
use crate::wire::opa::sa::{InformInfoRecord, McMemberRecord};
use crate::wire::sa::{self, Mask, Matcher, multicast::bit};

/// The bits of the two masks that differ, Omni-Path's first.
const MOVED_BITS: [(u8, u8); 3] = [(17, bit::JOIN_STATE), (18, bit::PROXY_JOIN), (19, bit::MLID)];
/// Those that are the same: up to the scope, but for the MLID and the flow label.
const SHARED_BITS: u64 = 0xffff & !(1 << bit::MLID | 1 << bit::FLOW_LABEL);

pub fn group_request(request: &Request) -> Result<Request, Status> {
    let wanted: McMemberRecord = request.record()?;
    let mut mask = request.mask.0 & SHARED_BITS;
    for (ours, theirs) in MOVED_BITS {
        mask |= u64::from(request.mask.has(ours)) << theirs;
    }
    // Omni-Path's record has no flow label, and InfiniBand's needs one to make a group.
    if request.header.method == Method::SET && request.mask.has(bit::QKEY) {
        mask |= 1 << bit::FLOW_LABEL;
    }
    let offset = wanted.mlid.0.checked_sub(lids::FIRST_MULTICAST.0);
    let record = sa::McMemberRecord {
        mgid: wanted.mgid,
        port_gid: wanted.port_gid,
        qkey: wanted.qkey,
        mlid: offset.map_or(wanted.mlid, |offset| Lid(FIRST_SHORT_MULTICAST.0 + offset).min(lids::SHORT_PERMISSIVE)),
        mtu_selector: wanted.mtu_selector,
        mtu: wanted.mtu,
        traffic_class: wanted.traffic_class,
        pkey: wanted.pkey,
        rate_selector: wanted.rate_selector,
        rate: wanted.rate,
        lifetime_selector: wanted.lifetime_selector,
        lifetime: wanted.lifetime,
        sl: wanted.sl,
        flow_label: 0,
        hop_limit: wanted.hop_limit,
        scope: wanted.scope,
        join_state: wanted.join_state,
        proxy_join: wanted.proxy_join,
    };
    Ok(request.in_infiniband_dialect(&record, Mask(mask)))
}

/// Omni-Path's tools also expect the groups that have no member, each with a port GID of 0.
pub fn list_groups(request: &Request, groups: &Groups) -> Answer {
    let mut translated = group_request(request)?;
    let mut records: Vec<sa::McMemberRecord> = records_in(&joins::list(&translated, groups)?)?.collect();
    if request.trusted && request.header.method == Method::GET_TABLE && !request.mask.has(bit::PORT_GID) {
        let joined: FxHashSet<Gid> = records.iter().map(|member| member.mgid).collect();
        translated.trusted = false;
        let all = joins::list(&translated, groups)?;
        records.extend(records_in::<sa::McMemberRecord>(&all)?.filter(|group| !joined.contains(&group.mgid)));
    }
    reply_with_members(request, records)
}

pub fn group_reply(request: &Request, reply: &[u8]) -> Answer {
    reply_with_members(request, records_in(reply)?)
}

fn reply_with_members(request: &Request, members: impl IntoIterator<Item = sa::McMemberRecord>) -> Answer {
    let mut translated = Reply::new(request);
    for member in members {
        translated.push(&McMemberRecord {
            mgid: member.mgid,
            port_gid: member.port_gid,
            qkey: member.qkey,
            mtu_selector: member.mtu_selector,
            mtu: member.mtu,
            traffic_class: member.traffic_class,
            pkey: member.pkey,
            rate_selector: member.rate_selector,
            rate: member.rate,
            lifetime_selector: member.lifetime_selector,
            lifetime: member.lifetime,
            sl: member.sl,
            hop_limit: member.hop_limit,
            scope: member.scope,
            join_state: member.join_state,
            proxy_join: member.proxy_join,
            mlid: Lid(lids::FIRST_MULTICAST.0 + member.mlid.0.saturating_sub(FIRST_SHORT_MULTICAST.0)),
        })?;
    }
    translated.finish()
}

/// It asks for all, since the two records name a subscriber differently.
pub fn subscriptions_request(request: &Request) -> Request {
    let mut all = request.in_infiniband_dialect(&sa::InformInfoRecord::default(), Mask::ANY);
    all.header.method = Method::GET_TABLE;
    all
}

pub fn subscriptions_reply(request: &Request, reply: &[u8]) -> Answer {
    let record = |sa::InformInfoRecord { subscriber_gid, number, info }| {
        Some(InformInfoRecord {
            subscriber_lid: request.port_with_gid(subscriber_gid)?.lid,
            number,
            gid: info.gid,
            lid_begin: if info.lid_begin == sa::InformInfo::ANY_LID { lids::PERMISSIVE } else { info.lid_begin },
            lid_end: info.lid_end,
            generic: info.generic,
            subscribe: info.subscribe,
            notice_type: info.notice_type,
            trap: info.trap,
            qpn: info.qpn,
            response_time: info.response_time,
            producer: info.producer,
        })
    };
    let matcher = Matcher::new(&request.record::<InformInfoRecord>()?, request.mask);
    request.reply_with_matching(&matcher, records_in(reply)?.filter_map(record))
}

fn records_in<R: Attribute>(reply: &[u8]) -> Result<impl Iterator<Item = R>, Status> {
    let records = sa::records_in(reply, R::SIZE).map_err(|_| Status::SA_NO_RESOURCES)?;
    Ok(records.filter_map(|record| R::decode(record).ok()))
}
