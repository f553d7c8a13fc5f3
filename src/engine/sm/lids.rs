//! Decides each port's LID. Nothing here touches the fabric.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::types::{Guid, Lid};
use crate::wire::ib::lids::LidRanges;

/// A base LID and the 2^lmc LIDs that start there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Block {
    pub lid: Lid,
    pub lmc: u8,
}

/// By port GUID, the LIDs given out before, also to ports that are away.
pub type Record = BTreeMap<Guid, Block>;

pub struct Applicant {
    pub guid: Guid,
    /// What the port holds now.
    pub lid: Lid,
    /// The LMC that it is to have.
    pub lmc: u8,
    /// It may be carrying traffic, so a new LID would break connections.
    pub active: bool,
}

/// A LID for each applicant, in order, or None when none is left. No LID is above `top`.
///
/// A valid LID is kept. Of two ports with the same one it stays with the port on record, then with an active one.
/// A port without one gets its recorded LID back, or else the lowest that is neither used nor on record.
pub fn plan(applicants: &[Applicant], record: &Record, top: Lid) -> Vec<Option<Lid>> {
    let mut taken = vec![false; top.index() + 1];
    taken[0] = true;
    let mut lids = vec![None; applicants.len()];
    let recorded = |port: &Applicant| record.get(&port.guid).map(|block| block.lid);
    type Claim<'a> = &'a dyn Fn(&Applicant) -> Option<Lid>;
    let claims: [Claim; 5] = [
        &|port| recorded(port).filter(|&lid| lid == port.lid),
        &|port| port.active.then_some(port.lid),
        &|port| recorded(port).filter(|_| !port.lid.is_unicast()),
        &|port| Some(port.lid),
        &recorded,
    ];
    for claim in claims {
        for (port, lid) in applicants.iter().zip(&mut lids).filter(|(_, lid)| lid.is_none()) {
            *lid = claim(port).filter(|&wanted| take(&mut taken, wanted, port.lmc));
        }
    }

    let mut spoken_for = taken.clone();
    for lid in record.values().flat_map(|block| block.lid.range(block.lmc)) {
        if let Some(slot) = spoken_for.get_mut(lid.index()) {
            *slot = true;
        }
    }
    // The LIDs of ports that are away are used only once all others are gone.
    for mut unavailable in [Some(spoken_for), None] {
        let mut next_by_lmc = [1u32; 8];
        for (port, lid) in applicants.iter().zip(&mut lids).filter(|(_, lid)| lid.is_none()) {
            let next = &mut next_by_lmc[usize::from(port.lmc)];
            let mut candidates = (next.next_multiple_of(1 << port.lmc)..=top.0).step_by(1 << port.lmc).map(Lid);
            *lid = candidates.find(|&lid| {
                unavailable.as_mut().is_none_or(|used| take(used, lid, port.lmc)) && take(&mut taken, lid, port.lmc)
            });
            *next = lid.map_or(top.0, |lid| lid.0) + 1;
        }
    }
    lids
}

/// Marks a block as taken, if it is aligned, in range and free.
fn take(taken: &mut [bool], lid: Lid, lmc: u8) -> bool {
    let size = 1 << lmc;
    let block = taken.get_mut(lid.index()..lid.index() + size).filter(|_| lid.index().is_multiple_of(size));
    block.filter(|block| !block.contains(&true)).map(|block| block.fill(true)).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Ports are `(lid, lmc, active)`, with GUIDs from 1. The record is `(guid, lid)`.
    fn planned(ports: &[(u32, u8, bool)], record: &[(u64, u32)], top: u32) -> Vec<u32> {
        let applicant = |(guid, &(lid, lmc, active))| Applicant { guid: Guid(guid), lid: Lid(lid), lmc, active };
        let applicants: Vec<_> = (1..).zip(ports).map(applicant).collect();
        let record = record.iter().map(|&(guid, lid)| (Guid(guid), Block { lid: Lid(lid), lmc: 0 })).collect();
        plan(&applicants, &record, Lid(top)).into_iter().map(|lid| lid.map_or(0, |lid| lid.0)).collect()
    }

    #[test]
    fn valid_lids_are_kept_and_new_ones_are_the_lowest_free() {
        let ports = [(0, 0, false), (2, 0, false), (0xffff, 0, true), (200, 0, true), (9, 0, true)];
        assert_eq!(planned(&ports, &[], 100), [1, 2, 3, 4, 9]);
    }

    #[test]
    fn a_clash_goes_to_the_port_on_record_then_to_the_active_one() {
        assert_eq!(planned(&[(5, 0, true), (5, 0, true)], &[(2, 5)], 100), [1, 5]);
        assert_eq!(planned(&[(5, 0, false), (5, 0, true)], &[], 100), [1, 5]);
    }

    #[test]
    fn a_rebooted_port_gets_its_lid_back_and_an_absent_ones_is_spared() {
        assert_eq!(planned(&[(0, 0, false), (0, 0, false)], &[(2, 7), (99, 1)], 100), [2, 7]);
        assert_eq!(planned(&[(0, 0, false), (0, 0, false), (0, 0, false)], &[(99, 1)], 2), [2, 1, 0]);
    }

    #[test]
    fn blocks_are_aligned() {
        assert_eq!(planned(&[(0, 0, false), (6, 2, true), (8, 2, true), (0, 0, false)], &[], 100), [1, 4, 8, 2]);
    }
}
