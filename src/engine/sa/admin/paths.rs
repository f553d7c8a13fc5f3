//! Paths, found by walking the tables in force. The rules are those of OpenSM's `osm_sa_path_record.c`.

use super::bounds::{Bounds, Capacity};
use super::groups::Groups;
use super::request::{Answer, Reply, Request, ensure, ensure_valid};
use super::subnet_index::EndPort;
use crate::engine::driver::multicast::MulticastLids;
use crate::types::{Gid, Guid, Lid, PKey};
use crate::wire::Layout;
use crate::wire::mad::Status;
use crate::wire::opa::lids::FIRST_SHORT_MULTICAST;
use crate::wire::sa::multicast::{LINK_LOCAL, scope_of};
use crate::wire::sa::path::{bit, multi_bit};
use crate::wire::sa::{self, Mask, Matcher, MultiPathRecord, PathRecord, Selector};

/// How many paths may be tried for each that fits in a reply, which bounds the work of a request that finds few.
const TRIES_PER_RECORD: usize = 2;
/// The preference of a path whose two LIDs lie at different offsets from their ports' base LIDs. It shares its way
/// there with one path and its way back with another.
const REDUNDANT_PREFERENCE: u8 = 2;

/// One end of a path.
#[derive(Clone, Copy)]
struct PathEnd<'a> {
    port: &'a EndPort,
    /// The port's own, or the alias by which the request named it.
    guid: Guid,
}

/// Collects the paths of one reply.
struct PathSearch<'a> {
    request: &'a Request,
    wanted: PathRecord,
    mask: Mask,
    bounds: Bounds,
    reply: Reply<'a>,
    tries_left: usize,
}

/// Such a request is quickly answered.
pub fn names_both_ends(request: &Request) -> bool {
    let mask = request.mask;
    (mask.has(bit::SLID) || mask.has(bit::SGID)) && (mask.has(bit::DLID) || mask.has(bit::DGID))
}

pub fn leads_to_group(wanted: &PathRecord, mask: Mask, multicast_lids: MulticastLids) -> bool {
    mask.has(bit::DGID) && wanted.dgid.is_multicast() || mask.has(bit::DLID) && multicast_lids.contains(wanted.dlid)
}

pub fn between_ports(request: &Request, wanted: PathRecord) -> Answer {
    let mask = request.mask;
    let has_whole_service_id = mask.has(bit::SERVICE_ID) == mask.has(bit::SERVICE_ID + 1);
    ensure(has_whole_service_id, Status::SA_INSUFFICIENT_COMPONENTS)?;
    let mut search = PathSearch::new(request, wanted, mask)?;
    let sgid = mask.given(bit::SGID, wanted.sgid);
    let dgid = mask.given(bit::DGID, wanted.dgid);
    let sources = named_ports(request, mask.given(bit::SLID, wanted.slid), sgid)?;
    let targets = named_ports(request, mask.given(bit::DLID, wanted.dlid), dgid)?;
    let is_table = search.reply.is_table();
    let max_per_pair = if is_table { search.max_paths() } else { 1 };
    let is_allowed =
        |port: &EndPort| request.may_see(port) && (!mask.has(bit::PKEY) || port.pkeys.contains(wanted.pkey));

    // Nearly every request names one pair, and must not pay for the lists below.
    if let ([from], [to]) = (sources, targets) {
        if is_allowed(from) && is_allowed(to) {
            search.add(PathEnd::new(from, sgid), PathEnd::new(to, dgid), max_per_pair)?;
        }
        return search.reply.finish();
    }

    let sources: Vec<&EndPort> = sources.iter().filter(|port| is_allowed(port)).collect();
    let targets: Vec<&EndPort> = targets.iter().filter(|port| is_allowed(port)).collect();
    ensure(!is_table || sources.len() * targets.len() <= search.tries_left, Status::SA_NO_RESOURCES)?;
    for to in &targets {
        for from in &sources {
            search.add(PathEnd::new(from, sgid), PathEnd::new(to, dgid), max_per_pair)?;
            if !is_table && search.reply.record_count() > 0 {
                return search.reply.finish();
            }
        }
    }
    search.reply.finish()
}

/// The port that a LID and a GID name, or with neither every port.
#[inline]
fn named_ports(request: &Request, lid: Option<Lid>, gid: Option<Gid>) -> Result<&[EndPort], Status> {
    let port = match (lid, gid) {
        (None, None) => return Ok(&request.index.ports),
        (Some(lid), None) => request.index.at_lid(lid),
        (None, Some(gid)) => request.port_with_gid(gid),
        (Some(lid), Some(gid)) => match (request.index.at_lid(lid), request.port_with_gid(gid)) {
            (Some(by_lid), Some(by_gid)) => {
                ensure_valid(by_lid.lid == by_gid.lid)?;
                Some(by_lid)
            }
            _ => None,
        },
    };
    Ok(port.map(std::slice::from_ref).unwrap_or_default())
}

/// Answers a MultiPathRecord. Paths that have no port in common come first.
pub fn between_sets(request: &Request) -> Answer {
    let multi: MultiPathRecord = request.record()?;
    request.require_components(&[multi_bit::SGID_COUNT, multi_bit::DGID_COUNT])?;
    let source_count = usize::from(multi.sgid_count);
    let target_count = usize::from(multi.dgid_count);
    let (gids, _) = request.packet.mad[sa::DATA + MultiPathRecord::SIZE..].as_chunks();
    ensure_valid(source_count > 0 && target_count > 0 && gids.len() >= source_count + target_count)?;
    let mut ends = Vec::new();
    for &bytes in &gids[..source_count + target_count] {
        let gid = Gid(u128::from_be_bytes(bytes));
        let port = request.port_with_gid(gid).filter(|port| request.may_see(port));
        ends.push(PathEnd::new(port.ok_or(Status::SA_INVALID_GID)?, Some(gid)));
    }
    let (sources, targets) = ends.split_at(source_count);

    let (wanted, mask) = multi.as_path(request.mask);
    let mut search = PathSearch::new(request, wanted, mask)?;
    let mut pairs_left = source_count * target_count;
    for shift in 0..target_count {
        for (i, &from) in sources.iter().enumerate() {
            let share = (search.max_paths() - search.reply.record_count()).div_ceil(pairs_left);
            search.add(from, targets[(i + shift) % target_count], share)?;
            pairs_left -= 1;
        }
    }
    search.reply.finish()
}

pub fn to_group(request: &Request, wanted: PathRecord, groups: &Groups) -> Answer {
    let mask = request.mask;
    let mut reply = Reply::new(request);
    let bounds = Bounds::of_path(&wanted, mask)?;
    let sgid = mask.given(bit::SGID, wanted.sgid);
    let sources = named_ports(request, mask.given(bit::SLID, wanted.slid), sgid)?;
    let source = if names_both_ends(request) { sources.first() } else { Some(request.sender()) };
    let group = if mask.has(bit::DGID) { groups.get(wanted.dgid) } else { groups.at_lid(wanted.dlid).next() };
    let (Some(source), Some(group)) = (source, group) else { return reply.finish() };
    let group = &group.record;
    let path = PathRecord {
        dgid: group.mgid,
        dlid: group.mlid,
        sgid: request.index.gid(PathEnd::new(source, sgid).guid),
        slid: mask.given(bit::SLID, wanted.slid).unwrap_or(source.lid),
        flow_label: group.flow_label,
        hop_limit: if scope_of(group.mgid) == LINK_LOCAL { group.hop_limit } else { u8::MAX },
        traffic_class: group.traffic_class,
        pkey: group.pkey,
        sl: group.sl,
        mtu: group.mtu,
        rate: group.rate,
        lifetime: group.lifetime,
        ..exact_path()
    };
    let compared = mask.only(&[bit::DLID, bit::FLOW_LABEL, bit::TRAFFIC_CLASS, bit::SL]);
    let is_as_asked = Matcher::new(&wanted, compared).matches(&path.to_bytes())
        && (!mask.has(bit::PKEY) || wanted.pkey.base() == group.pkey.base())
        && bounds.admit(group);
    let is_visible = request.may_see(source) && request.may_see_partition(group.pkey);
    if is_as_asked && is_visible && source.pkeys.contains(group.pkey) {
        reply.push(&path)?;
    }
    reply.finish()
}

/// A reply states its values, and does not bound them.
fn exact_path() -> PathRecord {
    PathRecord {
        mtu_selector: Selector::EXACTLY,
        rate_selector: Selector::EXACTLY,
        lifetime_selector: Selector::EXACTLY,
        ..PathRecord::default()
    }
}

impl<'a> PathEnd<'a> {
    fn new(port: &'a EndPort, named_by: Option<Gid>) -> Self {
        Self { port, guid: named_by.map_or(port.guid, Gid::guid) }
    }
}

impl<'a> PathSearch<'a> {
    #[inline]
    fn new(request: &'a Request, wanted: PathRecord, mask: Mask) -> Result<Self, Status> {
        let bounds = Bounds::of_path(&wanted, mask)?;
        let tries_left = request.max_records(PathRecord::SIZE) * TRIES_PER_RECORD;
        Ok(Self { request, wanted, mask, bounds, reply: Reply::new(request), tries_left })
    }

    fn max_paths(&self) -> usize {
        self.mask.given(bit::NUM_PATHS, self.wanted.num_paths.into()).unwrap_or(usize::MAX)
    }

    /// Adds up to `max_paths` between two ports, the least redundant first.
    fn add(&mut self, from: PathEnd, to: PathEnd, mut max_paths: usize) -> Result<(), Status> {
        let Some(pkey) = self.shared_partition(from.port, to.port) else { return self.count_try() };
        let (first_slid, slids) = self.lids_to_try(from.port, bit::SLID, self.wanted.slid);
        let (first_dlid, dlids) = self.lids_to_try(to.port, bit::DLID, self.wanted.dlid);
        let equal_offsets = (0..slids.min(dlids)).map(|offset| (offset, offset));
        let all_offsets = (0..slids).flat_map(|source| (0..dlids).map(move |target| (source, target)));
        let unequal_offsets = all_offsets.filter(|(source, target)| source != target);
        for (source, target) in equal_offsets.chain(unequal_offsets) {
            if max_paths == 0 {
                break;
            }
            self.count_try()?;
            if let Some(path) = self.path(from, Lid(first_slid.0 + source), to, Lid(first_dlid.0 + target), pkey) {
                let preference = if source == target { 0 } else { REDUNDANT_PREFERENCE };
                self.reply.push(&PathRecord { preference, ..path })?;
                max_paths -= 1;
            }
        }
        Ok(())
    }

    /// The first, and how many.
    fn lids_to_try(&self, port: &EndPort, mask_bit: u8, asked: Lid) -> (Lid, u32) {
        if self.mask.has(mask_bit) { (asked, 1) } else { (port.lid, 1 << port.lmc) }
    }

    fn count_try(&mut self) -> Result<(), Status> {
        self.tries_left = self.tries_left.checked_sub(1).ok_or(Status::SA_NO_RESOURCES)?;
        Ok(())
    }

    /// The key of a partition in which the two ports may talk, and which the sender may know of.
    #[inline]
    fn shared_partition(&self, from: &EndPort, to: &EndPort) -> Option<PKey> {
        let is_usable = |key: PKey| {
            let joins_them = from.lid == to.lid || to.pkeys.get(key).is_some_and(|theirs| key.admits(theirs));
            joins_them && self.request.may_see_partition(key)
        };
        match self.mask.given(bit::PKEY, self.wanted.pkey) {
            Some(asked) => is_usable(from.pkeys.get(asked)?).then_some(asked),
            None => from.pkeys.iter().find(|&key| is_usable(key)),
        }
    }

    #[inline]
    fn path(&self, from: PathEnd, slid: Lid, to: PathEnd, dlid: Lid, pkey: PKey) -> Option<PathRecord> {
        let index = &self.request.index;
        let wanted = &self.wanted;
        let mask = self.mask;
        // The record has 16 bits for each, and an Omni-Path LID that was cut to those would be another port's.
        if slid.max(dlid) >= FIRST_SHORT_MULTICAST {
            return None;
        }
        let trip = index.round_trip(from.port, slid, to.port, dlid);
        let there = trip.there?;
        if trip.back.is_none() && mask.has(bit::REVERSIBLE) && wanted.reversible {
            return None;
        }
        // Each end hands the rate to its adapter's driver, which refuses a code that is newer than itself.
        let known_rates = from.port.known_rates.intersection(to.port.known_rates);
        // A connection uses one MTU both ways. A slower way back only slows it down.
        let capacity = Capacity {
            mtu: trip.back.map_or(there.mtu, |back| back.mtu.min(there.mtu)),
            rate_rank: known_rates.round_down(there.rate_rank),
        };
        if self.bounds.rate.is_exact() && !self.bounds.rate.admits(capacity.rate_rank) {
            return None;
        }
        let is_loopback = from.port.lid == to.port.lid;
        let chosen = self.bounds.choose(capacity, known_rates, if is_loopback { 0 } else { index.lifetime })?;
        let raw_traffic = mask.has(bit::RAW_TRAFFIC) && wanted.raw_traffic;
        Some(PathRecord {
            service_id: mask.given(bit::SERVICE_ID, wanted.service_id).unwrap_or(0),
            dgid: index.gid(to.guid),
            sgid: index.gid(from.guid),
            dlid,
            slid,
            raw_traffic,
            traffic_class: mask.given(bit::TRAFFIC_CLASS, wanted.traffic_class).unwrap_or(0),
            flow_label: mask.given(bit::FLOW_LABEL, wanted.flow_label).unwrap_or(0),
            hop_limit: mask.given(bit::HOP_LIMIT, wanted.hop_limit).unwrap_or(0),
            reversible: trip.back.is_some(),
            pkey: if raw_traffic { PKey(0) } else { pkey },
            sl: mask.given(bit::SL, wanted.sl).unwrap_or_else(|| index.service_level(pkey)),
            mtu: chosen.mtu,
            rate: chosen.rate,
            lifetime: chosen.lifetime,
            ..exact_path()
        })
    }
}
