//! Creating, joining, leaving and listing multicast groups, with the standard's checks.

use super::bounds::{Bounds, Grade};
use super::groups::{Group, Groups, Member};
use super::request::{Request, check, valid};
use super::view::End;
use crate::config::sa::Settings;
use crate::types::Gid;
use crate::wire::Layout;
use crate::wire::mad::Status;
use crate::wire::sa::multicast::{LINK_LOCAL, bit, join, scope_of};
use crate::wire::sa::{Matcher, McMemberRecord};

/// In bits 16 to 31 of a group's GID: the SA has made it up.
const SA_SIGNATURE: u16 = 0xa01b;
const IPOIB_SIGNATURES: [u16; 2] = [0x401b, 0x601b];
const TO_JOIN: [u8; 3] = [bit::MGID, bit::PORT_GID, bit::JOIN_STATE];
const TO_CREATE: [u8; 5] = [bit::QKEY, bit::PKEY, bit::SL, bit::FLOW_LABEL, bit::TRAFFIC_CLASS];

pub fn join(request: &Request, groups: &mut Groups, limits: &Settings) -> Result<Vec<u8>, Status> {
    let (wanted, port) = membership(request)?;
    let (bounds, sender) = (Bounds::of_group(&wanted, request.mask)?, request.sender().guid);
    let proxy = (port.guid != sender).then_some(sender);
    let (mgid, held) = match groups.get(wanted.mgid) {
        Some(group) => {
            let (held, needed) = (group.members.get(&port.guid).copied(), Grade::of_group(&group.record));
            let matcher =
                Matcher::new(&wanted, request.mask.without(&[bit::PORT_GID, bit::JOIN_STATE, bit::PROXY_JOIN]));
            // A port that joins again after a takeover may still give the old master's LID.
            let as_asked = McMemberRecord { mlid: wanted.mlid, scope: wanted.scope, ..group.record };
            valid(matcher.matches(&as_asked.to_bytes()) && suits(request, &wanted, &bounds, group))?;
            valid(may_change(request, port, held) && port.keys.get(group.record.pkey).is_some())?;
            valid(port.grade().least(needed) == needed)?;
            held.map_or_else(|| groups.has_room_for_member(limits), |_| Ok(()))?;
            (wanted.mgid, held.unwrap_or_default().state)
        }
        None => {
            let record = new_group(request, &wanted, port, &bounds, groups)?;
            groups.has_room_for_member(limits)?;
            groups.create(record, Some(sender), limits)?;
            (record.mgid, 0)
        }
    };
    let member = Member { state: held | wanted.join_state, proxy };
    groups.set_member(mgid, port.guid, member);
    request.one(&groups.get(mgid).ok_or(Status::SA_NO_RESOURCES)?.record_of(wanted.port_gid, member))
}

pub fn leave(request: &Request, groups: &mut Groups) -> Result<Vec<u8>, Status> {
    let (wanted, port) = membership(request)?;
    let group = groups.get(wanted.mgid).ok_or(Status::SA_INVALID_REQUEST)?;
    let held = *group.members.get(&port.guid).ok_or(Status::SA_INVALID_REQUEST)?;
    valid(wanted.join_state & !held.state == 0 && may_change(request, port, Some(held)))?;
    let member = Member { state: held.state & !wanted.join_state, ..held };
    let reply = request.one(&group.record_of(wanted.port_gid, member));
    groups.set_member(wanted.mgid, port.guid, member);
    reply
}

/// With the SA key, a record for each member. Without it, one for each group, with no port in it.
pub fn list(request: &Request, groups: &Groups) -> Result<Vec<u8>, Status> {
    let (wanted, mask, view) = (request.record::<McMemberRecord>()?, request.mask, &request.view);
    let bounds = Bounds::of_group(&wanted, mask)?;
    let port = mask.given(bit::PORT_GID, wanted.port_gid.guid());
    let hidden: &[u8] = if request.trusted { &[bit::PORT_GID] } else { &[bit::PORT_GID, bit::JOIN_STATE] };
    let found = groups.select(mask.given(bit::MGID, wanted.mgid)).filter(|group| {
        let has_port = port.is_none_or(|port| group.members.contains_key(&port));
        let at_lid = !mask.has(bit::MLID) || wanted.mlid == group.record.mlid;
        has_port && at_lid && suits(request, &wanted, &bounds, group)
    });
    let records = found.flat_map(|group| {
        let range = port.unwrap_or_default()..=port.unwrap_or(crate::types::Guid(u64::MAX));
        let members = group.members.range(range).take_while(|_| request.trusted);
        let members = members.map(|(&port, &member)| group.record_of(view.gid(port), member));
        members.chain((!request.trusted).then_some(group.record))
    });
    request.all(&Matcher::new(&wanted, mask.without(hidden)), records)
}

/// The record of a join or a leave, and the port that it is for.
fn membership(request: &Request) -> Result<(McMemberRecord, &End), Status> {
    let wanted: McMemberRecord = request.record()?;
    request.require(&TO_JOIN)?;
    check(request.view.is_local(wanted.port_gid), Status::SA_INVALID_GID)?;
    let port = request.view.at_gid(wanted.port_gid).filter(|port| request.sees(port) && wanted.join_state != 0);
    Ok((wanted, port.ok_or(Status::SA_INVALID_REQUEST)?))
}

/// A membership belongs to its port, and to a proxy that made it.
fn may_change(request: &Request, port: &End, held: Option<Member>) -> bool {
    let sender = request.sender().guid;
    request.trusted || port.guid == sender || held.is_some_and(|held| held.proxy == Some(sender))
}

/// The checks that the field table leaves open.
fn suits(request: &Request, wanted: &McMemberRecord, bounds: &Bounds, Group { record, .. }: &Group) -> bool {
    let partition = !request.mask.has(bit::PKEY) || wanted.pkey.base() == record.pkey.base();
    partition && request.is_in(record.pkey) && bounds.admit(record)
}

fn new_group(
    request: &Request,
    wanted: &McMemberRecord,
    port: &End,
    bounds: &Bounds,
    groups: &Groups,
) -> Result<McMemberRecord, Status> {
    valid(wanted.join_state & join::OWNING != 0)?;
    request.require(&TO_CREATE)?;
    valid(request.is_in(wanted.pkey) && port.keys.get(wanted.pkey).is_some())?;
    let mgid = if wanted.mgid == Gid(0) {
        // The standard lets a proxy create a group for another port. Nobody else sends to a group that is this new.
        made_up_gid(request, request.mask.given(bit::SCOPE, wanted.scope).unwrap_or(LINK_LOCAL), groups)
    } else {
        valid(is_valid(wanted.mgid) && may_change(request, port, None))?;
        wanted.mgid
    };
    let (mtu, rate, lifetime) = bounds.settle(port.grade(), request.view.lifetime).ok_or(Status::SA_INVALID_REQUEST)?;
    let mlid = request.mask.given(bit::MLID, wanted.mlid).unwrap_or_default();
    let hop_limit = request.mask.given(bit::HOP_LIMIT, wanted.hop_limit).unwrap_or(0);
    Ok(McMemberRecord { mgid, mlid, mtu, rate, lifetime, hop_limit, ..*wanted })
}

fn is_valid(mgid: Gid) -> bool {
    let (reserved_flags, signature) = ((mgid.0 >> 117) & 7, (mgid.0 >> 96) as u16);
    let ours = signature == SA_SIGNATURE && scope_of(mgid) == LINK_LOCAL;
    mgid.is_multicast() && (IPOIB_SIGNATURES.contains(&signature) || reserved_flags == 0 && !ours)
}

/// It is random, so that it repeats none that an earlier master has given out.
fn made_up_gid(request: &Request, scope: u8, groups: &Groups) -> Gid {
    let head = (0xff10 | u128::from(scope)) << 16 | u128::from(SA_SIGNATURE);
    loop {
        let mgid = Gid(head << 96 | u128::from(request.view.subnet.prefix) << 32 | u128::from(fastrand::u32(..)));
        if groups.get(mgid).is_none() {
            return mgid;
        }
    }
}
