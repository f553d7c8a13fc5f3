//! Creating, joining, leaving and listing multicast groups. The checks are those of OpenSM's
//! `osm_sa_mcmember_record.c`.

use super::bounds::{Bounds, Capacity};
use super::groups::{Group, Groups, Member, Origin};
use super::refused_joins::RefusedJoins;
use super::request::{Answer, Request, ensure, ensure_valid};
use super::subnet_index::EndPort;
use crate::config::sa::Settings;
use crate::model::event::{GroupSetting, JoinRefusal};
use crate::types::{FabricKind, Gid, Guid, PKey};
use crate::wire::Layout;
use crate::wire::mad::Status;
use crate::wire::sa::multicast::{self, LINK_LOCAL, bit, join};
use crate::wire::sa::{Mask, Matcher, McMemberRecord};

const NEEDED_TO_JOIN: [u8; 3] = [bit::MGID, bit::PORT_GID, bit::JOIN_STATE];
const NEEDED_TO_CREATE: [u8; 5] = [bit::QKEY, bit::PKEY, bit::SL, bit::FLOW_LABEL, bit::TRAFFIC_CLASS];
/// What a join may demand of a group. The MLID is not among them: after a takeover a port may still give the old one.
const DEMANDS: [(GroupSetting, &[u8]); 9] = [
    (GroupSetting::Partition, &[bit::PKEY]),
    (GroupSetting::QKey, &[bit::QKEY]),
    (GroupSetting::Mtu, &[bit::MTU_SELECTOR, bit::MTU]),
    (GroupSetting::Rate, &[bit::RATE_SELECTOR, bit::RATE]),
    (GroupSetting::Lifetime, &[bit::LIFETIME_SELECTOR, bit::LIFETIME]),
    (GroupSetting::ServiceLevel, &[bit::SL]),
    (GroupSetting::TrafficClass, &[bit::TRAFFIC_CLASS]),
    (GroupSetting::FlowLabel, &[bit::FLOW_LABEL]),
    (GroupSetting::HopLimit, &[bit::HOP_LIMIT]),
];

enum JoinError {
    /// The request is at fault.
    Invalid(Status),
    /// The fabric or its config is, so the operator should hear of it.
    Refused(JoinRefusal),
}

impl From<Status> for JoinError {
    fn from(status: Status) -> Self {
        Self::Invalid(status)
    }
}

impl From<JoinRefusal> for JoinError {
    fn from(reason: JoinRefusal) -> Self {
        Self::Refused(reason)
    }
}

pub fn join(request: &Request, groups: &mut Groups, refused: &mut RefusedJoins, limits: &Settings) -> Answer {
    let (wanted, port) = membership(request)?;
    match add_member(request, &wanted, port, groups, limits) {
        Ok(record) => {
            refused.note_success(port.guid, record.mgid);
            request.reply_with(&record)
        }
        Err(JoinError::Invalid(status)) => Err(status),
        Err(JoinError::Refused(reason)) => {
            // No port gets another blamed by joining in its name.
            if may_change(request, port, None) {
                refused.note_refusal(port.guid, wanted.mgid, reason);
            }
            Err(status_of(reason))
        }
    }
}

fn status_of(reason: JoinRefusal) -> Status {
    use JoinRefusal::*;
    match reason {
        Rate { .. } | Mtu { .. } | NotInPartition { .. } | OtherSetting(_) => Status::SA_INVALID_REQUEST,
        NoBroadcastGroup { .. } | NoSuchGroup => Status::SA_INSUFFICIENT_COMPONENTS,
        NoMulticastLid { .. } | TooManyGroups | TooManyGroupsOfPort | TooManyMemberships => Status::SA_NO_RESOURCES,
    }
}

/// Returns the member's record.
fn add_member(
    request: &Request,
    wanted: &McMemberRecord,
    port: &EndPort,
    groups: &mut Groups,
    limits: &Settings,
) -> Result<McMemberRecord, JoinError> {
    let bounds = Bounds::of_group(wanted, request.mask)?;
    let sender = request.sender().guid;
    let guid = wanted.port_gid.guid();
    let mut mgid = wanted.mgid;
    let mut held = None;
    if let Some(group) = groups.get(mgid) {
        held = group.members.get(&guid).copied();
        ensure_in_partition(port, group.record.pkey)?;
        ensure_valid(may_change(request, port, held) && request.may_see_partition(group.record.pkey))?;
        ensure_as_asked(request.mask, wanted, &bounds, group)?;
        ensure_link_carries(port, &group.record)?;
        if held.is_none() {
            groups.ensure_room_for_member(limits)?;
        }
    } else {
        let record = new_group(request, wanted, port, &bounds, groups)?;
        groups.ensure_room_for_member(limits)?;
        groups.create(record, Origin::CreatedBy(sender), limits)?;
        mgid = record.mgid;
    }
    let held = held.unwrap_or_default();
    let member = Member {
        port: port.guid,
        join_state: held.join_state | wanted.join_state,
        unconfirmed: held.unconfirmed & !wanted.join_state,
        proxy: (port.guid != sender).then_some(sender),
    };
    groups.set_member(mgid, guid, member);
    let group = groups.get(mgid).ok_or(Status::SA_NO_RESOURCES)?;
    Ok(group.record_of(wanted.port_gid, member))
}

pub fn leave(request: &Request, groups: &mut Groups) -> Answer {
    let (wanted, port) = membership(request)?;
    let guid = wanted.port_gid.guid();
    let group = groups.get(wanted.mgid).ok_or(Status::SA_INVALID_REQUEST)?;
    let held = *group.members.get(&guid).ok_or(Status::SA_INVALID_REQUEST)?;
    let holds_all_states = wanted.join_state & !held.join_state == 0;
    ensure_valid(holds_all_states && may_change(request, port, Some(held)))?;
    let member = Member { join_state: held.join_state & !wanted.join_state, ..held };
    let reply = request.reply_with(&group.record_of(wanted.port_gid, member));
    groups.set_member(wanted.mgid, guid, member);
    reply
}

/// With the SA key, a record for each member. Without it, one for each group, with no port in it.
///
/// A holder of the key who names port GID 0 gets those of all groups. No other query shows a tenant's empty group.
pub fn list(request: &Request, groups: &Groups) -> Answer {
    let wanted: McMemberRecord = request.record()?;
    let mask = request.mask;
    let bounds = Bounds::of_group(&wanted, mask)?;
    let wants_groups = request.trusted && mask.has(bit::PORT_GID) && wanted.port_gid == Gid(0);
    let asked_member = if wants_groups { None } else { mask.given(bit::PORT_GID, wanted.port_gid.guid()) };
    let found = groups.select(mask.given(bit::MGID, wanted.mgid)).filter(|group| {
        let has_member = asked_member.is_none_or(|guid| group.members.contains_key(&guid));
        let has_lid = !mask.has(bit::MLID) || wanted.mlid == group.record.mlid;
        has_member && has_lid && matches_special_fields(request, &wanted, &bounds, group)
    });
    if !request.trusted || wants_groups {
        let matcher = Matcher::new(&wanted, mask.without(&[bit::PORT_GID, bit::JOIN_STATE]));
        return request.reply_with_matching(&matcher, found.map(|group| group.record));
    }
    let guids = asked_member.map_or(Guid(0)..=Guid(u64::MAX), |guid| guid..=guid);
    // opa-fm also lists a group that has no member, and its tools have no other way to ask for those.
    let lists_empty_groups = request.index.driver.kind() == FabricKind::OmniPath && asked_member.is_none();
    let records = found.flat_map(|group| {
        let members = group.members.range(guids.clone());
        let empty_group = (lists_empty_groups && group.members.is_empty()).then_some(group.record);
        members.map(|(&guid, &member)| group.record_of(request.index.gid(guid), member)).chain(empty_group)
    });
    request.reply_with_matching(&Matcher::new(&wanted, mask.without(&[bit::PORT_GID])), records)
}

/// The record of a join or a leave, and the port that it is for.
fn membership(request: &Request) -> Result<(McMemberRecord, &EndPort), Status> {
    let wanted: McMemberRecord = request.record()?;
    request.require_components(&NEEDED_TO_JOIN)?;
    ensure(request.index.is_local(wanted.port_gid), Status::SA_INVALID_GID)?;
    let port = request.port_with_gid(wanted.port_gid).ok_or(Status::SA_INVALID_REQUEST)?;
    ensure_valid(request.may_see(port) && wanted.join_state != 0)?;
    Ok((wanted, port))
}

/// A membership belongs to its port, and to a proxy that made it.
fn may_change(request: &Request, port: &EndPort, held: Option<Member>) -> bool {
    let sender = request.sender().guid;
    request.trusted || port.guid == sender || held.is_some_and(|held| held.proxy == Some(sender))
}

fn ensure_in_partition(port: &EndPort, pkey: PKey) -> Result<(), JoinRefusal> {
    let pkey = pkey.with_membership(false);
    if port.pkeys.contains(pkey) { Ok(()) } else { Err(JoinRefusal::NotInPartition { pkey }) }
}

/// An existing group must have all that a join demands.
fn ensure_as_asked(mask: Mask, wanted: &McMemberRecord, bounds: &Bounds, group: &Group) -> Result<(), JoinRefusal> {
    let held = group.record.to_bytes();
    let meets = |mask: Mask, bounds: &Bounds| {
        let in_partition = !mask.has(bit::PKEY) || wanted.pkey.base() == group.record.pkey.base();
        in_partition && bounds.admit(&group.record) && Matcher::new(wanted, mask).matches(&held)
    };
    // Nearly every join passes, so the demands are tried one by one only to name the one that fails.
    if meets(mask.without(&[bit::MLID, bit::SCOPE, bit::PORT_GID, bit::JOIN_STATE, bit::PROXY_JOIN]), bounds) {
        return Ok(());
    }
    for (setting, bits) in DEMANDS {
        let mask = mask.only(bits);
        if !Bounds::of_group(wanted, mask).is_ok_and(|bounds| meets(mask, &bounds)) {
            return Err(JoinRefusal::OtherSetting(setting));
        }
    }
    Ok(())
}

/// The fields that a [`Matcher`] leaves to its caller.
fn matches_special_fields(request: &Request, wanted: &McMemberRecord, bounds: &Bounds, group: &Group) -> bool {
    let in_partition = !request.mask.has(bit::PKEY) || wanted.pkey.base() == group.record.pkey.base();
    in_partition && request.may_see_partition(group.record.pkey) && bounds.admit(&group.record)
}

/// As OpenSM's `validate_port_caps`.
fn ensure_link_carries(port: &EndPort, group: &McMemberRecord) -> Result<(), JoinRefusal> {
    let link = port.capacity();
    let needed = Capacity::of_group(group);
    if link.mtu < needed.mtu {
        return Err(JoinRefusal::Mtu { needed: needed.mtu, link: link.mtu });
    }
    if link.rate_rank < needed.rate_rank {
        return Err(JoinRefusal::Rate { needed_megabits: needed.megabits(), link_megabits: link.megabits() });
    }
    Ok(())
}

fn new_group(
    request: &Request,
    wanted: &McMemberRecord,
    port: &EndPort,
    bounds: &Bounds,
    groups: &Groups,
) -> Result<McMemberRecord, JoinError> {
    // This is no fault: IPoIB tries to join each group that it sends to, whether or not anybody listens.
    ensure_valid(wanted.join_state & join::OWNING != 0)?;
    if !request.mask.has_all(&NEEDED_TO_CREATE) {
        return Err(JoinError::Refused(match wanted.mgid {
            mgid if multicast::is_broadcast(mgid) => {
                JoinRefusal::NoBroadcastGroup { pkey: multicast::ipoib_partition(mgid) }
            }
            _ => JoinRefusal::NoSuchGroup,
        }));
    }
    ensure_in_partition(port, wanted.pkey)?;
    ensure_valid(request.may_see_partition(wanted.pkey))?;
    let mgid = if wanted.mgid == Gid(0) {
        // The standard lets a proxy create a group for another port. Nobody else sends to a group that is this new.
        make_up_gid(request, request.mask.given(bit::SCOPE, wanted.scope).unwrap_or(LINK_LOCAL), groups)
    } else {
        ensure_valid(multicast::may_be_asked_for(wanted.mgid) && may_change(request, port, None))?;
        wanted.mgid
    };
    let chosen = bounds.choose(port.capacity(), port.known_rates, request.index.lifetime);
    let chosen = chosen.ok_or(Status::SA_INVALID_REQUEST)?;
    Ok(McMemberRecord {
        mgid,
        mlid: request.mask.given(bit::MLID, wanted.mlid).unwrap_or_default(),
        mtu: chosen.mtu,
        rate: chosen.rate,
        lifetime: chosen.lifetime,
        hop_limit: request.mask.given(bit::HOP_LIMIT, wanted.hop_limit).unwrap_or(0),
        ..*wanted
    })
}

/// It is random, so that it repeats none that an earlier master has given out.
fn make_up_gid(request: &Request, scope: u8, groups: &Groups) -> Gid {
    loop {
        let mgid = multicast::assigned_gid(scope, request.index.subnet.prefix, fastrand::u32(..));
        if groups.get(mgid).is_none() {
            return mgid;
        }
    }
}
