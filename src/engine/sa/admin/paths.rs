//! Paths, found by walking the tables in force.

use super::bounds::{Bounds, Grade};
use super::groups::Groups;
use super::request::{Reply, Request, check, valid};
use super::view::End;
use crate::types::{Gid, Guid, Lid, PKey};
use crate::wire::ib::lids::LidRanges;
use crate::wire::mad::Status;
use crate::wire::sa::multicast::{LINK_LOCAL, scope_of};
use crate::wire::sa::path::{bit, multi_bit};
use crate::wire::sa::{self, Mask, MultiPathRecord, PathRecord, Selector};
use crate::wire::{Layout, bits};

/// How many paths may be tried for each that fits in a reply.
const TRIES_PER_RECORD: usize = 2;
/// The preference of a path whose two LIDs lie at different offsets from their ports' base LIDs. It shares its way
/// there with one path and its way back with another.
const REDUNDANT: u8 = 2;

struct Finder<'a> {
    request: &'a Request,
    wanted: PathRecord,
    mask: Mask,
    bounds: Bounds,
    reply: Reply<'a>,
    tries: usize,
}

/// Whether the request names both ends, so that it is quickly answered.
pub fn is_narrow(request: &Request) -> bool {
    let names = |lid, gid| request.mask.has(lid) || request.mask.has(gid);
    names(bit::SLID, bit::SGID) && names(bit::DLID, bit::DGID)
}

pub fn leads_to_group(wanted: &PathRecord, mask: Mask) -> bool {
    mask.has(bit::DGID) && wanted.dgid.is_multicast() || mask.has(bit::DLID) && wanted.dlid.is_multicast()
}

pub fn between_ports(request: &Request, wanted: PathRecord) -> Result<Vec<u8>, Status> {
    let mask = request.mask;
    check(mask.has(bit::SERVICE_ID) == mask.has(bit::SERVICE_ID + 1), Status::SA_INSUFFICIENT_COMPONENTS)?;
    let mut finder = Finder::new(request, wanted, mask)?;
    let sources = named(request, mask.given(bit::SLID, wanted.slid), mask.given(bit::SGID, wanted.sgid))?;
    let targets = named(request, mask.given(bit::DLID, wanted.dlid), mask.given(bit::DGID, wanted.dgid))?;
    let is_table = finder.reply.is_table();
    let most = if is_table { mask.given(bit::NUM_PATHS, wanted.num_paths.into()).unwrap_or(usize::MAX) } else { 1 };
    let allowed = |end: &&End| request.sees(end) && (!mask.has(bit::PKEY) || end.keys.get(wanted.pkey).is_some());
    if let ([from], [to]) = (sources, targets) {
        if allowed(&from) && allowed(&to) {
            finder.add(from, to, most)?;
        }
        return finder.reply.finish();
    }

    let [sources, targets] = [sources, targets].map(|ends| ends.iter().filter(allowed).collect::<Vec<_>>());
    check(!is_table || sources.len() * targets.len() <= finder.tries, Status::SA_NO_RESOURCES)?;
    for (from, to) in targets.iter().flat_map(|to| sources.iter().map(move |from| (from, to))) {
        finder.add(from, to, most)?;
        if !is_table && finder.reply.len() > 0 {
            break;
        }
    }
    finder.reply.finish()
}

/// The port that a LID and a GID name, or with neither every port.
fn named(request: &Request, lid: Option<Lid>, gid: Option<Gid>) -> Result<&[End], Status> {
    let view = &request.view;
    let end = match (lid.map(|lid| view.at_lid(lid)), gid.map(|gid| view.at_gid(gid))) {
        (None, None) => return Ok(&view.ends),
        (Some(Some(one)), Some(Some(other))) => valid(one.lid == other.lid).map(|()| Some(one))?,
        (Some(end), None) | (None, Some(end)) => end,
        _ => None,
    };
    Ok(end.map(std::slice::from_ref).unwrap_or_default())
}

/// The paths between two sets of ports. Those that have no port in common come first.
pub fn between_sets(request: &Request) -> Result<Vec<u8>, Status> {
    let multi: MultiPathRecord = request.record()?;
    request.require(&[multi_bit::SGID_COUNT, multi_bit::DGID_COUNT])?;
    let counts = [multi.sgid_count, multi.dgid_count].map(usize::from);
    let gids = request.packet.mad[sa::DATA + MultiPathRecord::SIZE..].chunks_exact(16).take(counts[0] + counts[1]);
    valid(!counts.contains(&0) && gids.len() == counts[0] + counts[1])?;
    let end = |gid| request.view.at_gid(Gid::new(bits::read(gid, 0, 64), Guid(bits::read(gid, 64, 64))));
    let ends = gids.map(|gid| end(gid).filter(|end| request.sees(end)).ok_or(Status::SA_INVALID_GID));
    let ends = ends.collect::<Result<Vec<_>, _>>()?;
    let (sources, targets) = ends.split_at(counts[0]);

    let (wanted, mask) = multi.as_path(request.mask);
    let mut finder = Finder::new(request, wanted, mask)?;
    let most = mask.given(bit::NUM_PATHS, wanted.num_paths.into()).unwrap_or(usize::MAX);
    let mut pairs = sources.len() * targets.len();
    for (shift, (i, from)) in (0..targets.len()).flat_map(|shift| sources.iter().enumerate().map(move |it| (shift, it)))
    {
        let share = (most - finder.reply.len()).div_ceil(pairs);
        finder.add(from, targets[(i + shift) % targets.len()], share)?;
        pairs -= 1;
    }
    finder.reply.finish()
}

pub fn to_group(request: &Request, wanted: PathRecord, groups: &Groups) -> Result<Vec<u8>, Status> {
    let (mask, mut reply) = (request.mask, Reply::new(request));
    let bounds = Bounds::of_path(&wanted, mask)?;
    let sources = named(request, mask.given(bit::SLID, wanted.slid), mask.given(bit::SGID, wanted.sgid))?;
    let source = if is_narrow(request) { sources.first() } else { Some(request.sender()) };
    let group = if mask.has(bit::DGID) { groups.record(wanted.dgid) } else { groups.record_at(wanted.dlid) };
    let (Some(source), Some(group)) = (source, group) else { return reply.finish() };
    let path = PathRecord {
        dgid: group.mgid,
        dlid: group.mlid,
        sgid: request.view.gid(source.guid),
        slid: mask.given(bit::SLID, wanted.slid).unwrap_or(source.lid),
        flow_label: group.flow_label,
        hop_limit: if scope_of(group.mgid) == LINK_LOCAL { group.hop_limit } else { u8::MAX },
        traffic_class: group.traffic_class,
        pkey: group.pkey,
        sl: group.sl,
        mtu: group.mtu,
        rate: group.rate,
        lifetime: group.lifetime,
        ..exact()
    };
    let compared = Mask(mask.0 & Mask::of(&[bit::DLID, bit::FLOW_LABEL, bit::TRAFFIC_CLASS, bit::SL]).0);
    let fits = sa::Matcher::new(&wanted, compared).matches(&path.to_bytes())
        && (!mask.has(bit::PKEY) || wanted.pkey.base() == group.pkey.base())
        && bounds.admit(group);
    if fits && request.sees(source) && request.is_in(group.pkey) && source.keys.get(group.pkey).is_some() {
        reply.push(&path)?;
    }
    reply.finish()
}

fn exact() -> PathRecord {
    let [mtu_selector, rate_selector, lifetime_selector] = [Selector::EXACTLY; 3];
    PathRecord { mtu_selector, rate_selector, lifetime_selector, ..PathRecord::default() }
}

impl<'a> Finder<'a> {
    fn new(request: &'a Request, wanted: PathRecord, mask: Mask) -> Result<Self, Status> {
        let (bounds, tries) = (Bounds::of_path(&wanted, mask)?, request.room(PathRecord::SIZE).max(1));
        Ok(Self { request, wanted, mask, bounds, reply: Reply::new(request), tries: tries * TRIES_PER_RECORD })
    }

    /// Adds up to `most` paths between two ports, the least redundant first.
    fn add(&mut self, from: &End, to: &End, mut most: usize) -> Result<(), Status> {
        let Some(pkey) = self.partition(from, to) else { return self.spend() };
        let lids = |end: &End, bit, lid| if self.mask.has(bit) { (lid, 1) } else { (end.lid, 1_u32 << end.lmc) };
        let ((slid, slids), (dlid, dlids)) =
            (lids(from, bit::SLID, self.wanted.slid), lids(to, bit::DLID, self.wanted.dlid));
        let alike = (0..slids.min(dlids)).map(|i| (i, i));
        let mixed = (0..slids).flat_map(|s| (0..dlids).map(move |d| (s, d))).filter(|(s, d)| s != d);
        for (s, d) in alike.chain(mixed) {
            if most == 0 {
                break;
            }
            self.spend()?;
            if let Some(path) = self.path((from, Lid(slid.0 + s)), (to, Lid(dlid.0 + d)), pkey) {
                self.reply.push(&PathRecord { preference: if s == d { 0 } else { REDUNDANT }, ..path })?;
                most -= 1;
            }
        }
        Ok(())
    }

    fn spend(&mut self) -> Result<(), Status> {
        self.tries = self.tries.checked_sub(1).ok_or(Status::SA_NO_RESOURCES)?;
        Ok(())
    }

    /// The key of a partition in which the two ports may talk, and which the sender may know of.
    fn partition(&self, from: &End, to: &End) -> Option<PKey> {
        let joins = |key: PKey| from.lid == to.lid || to.keys.get(key).is_some_and(|theirs| key.admits(theirs));
        let usable = |key: &PKey| joins(*key) && self.request.is_in(*key);
        match self.mask.given(bit::PKEY, self.wanted.pkey) {
            Some(asked) => from.keys.get(asked).filter(usable).map(|_| asked),
            None => from.keys.iter().find(usable),
        }
    }

    #[inline]
    fn path(&self, from: (&End, Lid), to: (&End, Lid), pkey: PKey) -> Option<PathRecord> {
        let (view, wanted, mask) = (&self.request.view, &self.wanted, self.mask);
        let [there, back] = view.walk(from, to);
        let there = there.filter(|_| back.is_some() || !(mask.has(bit::REVERSIBLE) && wanted.reversible))?;
        // A connection uses one MTU both ways. A slower way back only slows it down.
        let grade = Grade { mtu: there.least(back.unwrap_or(there)).mtu, ..there };
        if self.bounds.rate.is_exact() && !self.bounds.rate.admits(grade.rate) {
            return None;
        }
        let (mtu, rate, lifetime) =
            self.bounds.settle(grade, if from.0.lid == to.0.lid { 0 } else { view.lifetime })?;
        let raw_traffic = mask.has(bit::RAW_TRAFFIC) && wanted.raw_traffic;
        Some(PathRecord {
            service_id: mask.given(bit::SERVICE_ID, wanted.service_id).unwrap_or(0),
            dgid: view.gid(to.0.guid),
            sgid: view.gid(from.0.guid),
            dlid: to.1,
            slid: from.1,
            raw_traffic,
            traffic_class: mask.given(bit::TRAFFIC_CLASS, wanted.traffic_class).unwrap_or(0),
            flow_label: mask.given(bit::FLOW_LABEL, wanted.flow_label).unwrap_or(0),
            hop_limit: mask.given(bit::HOP_LIMIT, wanted.hop_limit).unwrap_or(0),
            reversible: back.is_some(),
            pkey: if raw_traffic { PKey(0) } else { pkey },
            sl: mask.given(bit::SL, wanted.sl).unwrap_or_else(|| view.service_level(pkey)),
            mtu,
            rate,
            lifetime,
            ..exact()
        })
    }
}
