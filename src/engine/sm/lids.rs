//! Decides each port's LID. Nothing here touches the fabric.

use std::collections::BTreeMap;

use crate::types::{Guid, Lid};

/// A base LID and the 2^lmc LIDs that start there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LidBlock {
    pub lid: Lid,
    pub lmc: u8,
}

impl LidBlock {
    pub fn lids(&self) -> impl Iterator<Item = Lid> + use<> {
        self.lid.range(self.lmc)
    }
}

/// By port GUID, the LIDs given out before, also to ports that are away.
pub type Record = BTreeMap<Guid, LidBlock>;

pub struct Applicant {
    pub guid: Guid,
    /// What the port holds now.
    pub lid: Lid,
    /// The LMC that it is to have.
    pub lmc: u8,
    /// It may be carrying traffic, so a new LID would break connections.
    pub is_active: bool,
}

/// The LIDs that there are to give.
#[derive(Default)]
pub struct Space {
    pub top: Lid,
    /// The highest LID that the switches forwarded when we took over. One below it that no port holds may belong to a
    /// host that is off, and that we have never seen.
    pub used_before: Lid,
    /// In use by ports beyond a node that does not answer.
    pub hidden: Vec<Lid>,
}

/// A LID for each applicant, in order, or None when none is left.
///
/// A valid LID is kept. Of two ports with the same one it stays with the port on record, then with an active one.
/// A port without one gets its recorded LID back, or else the lowest that no port is known or likely to have had.
pub fn plan(applicants: &[Applicant], record: &Record, space: &Space) -> Vec<Option<Lid>> {
    let mut taken = LidSet::up_to(space.top);
    let mut lids = vec![None; applicants.len()];
    let recorded = |port: &Applicant| record.get(&port.guid).map(|block| block.lid);
    // Grants each port that has no LID yet the one that it claims, if that is free.
    let mut grant = |taken: &mut LidSet, claim: &dyn Fn(&Applicant) -> Option<Lid>| {
        for (port, lid) in applicants.iter().zip(&mut lids).filter(|(_, lid)| lid.is_none()) {
            *lid = claim(port).filter(|&lid| taken.take(LidBlock { lid, lmc: port.lmc }));
        }
    };
    grant(&mut taken, &|port| recorded(port).filter(|&lid| lid == port.lid));
    grant(&mut taken, &|port| port.is_active.then_some(port.lid));
    grant(&mut taken, &|port| if port.lid.is_assigned() { None } else { recorded(port) });
    taken.extend(space.hidden.iter().copied());
    grant(&mut taken, &|port| Some(port.lid));
    grant(&mut taken, &recorded);

    let mut spoken_for = taken.clone();
    spoken_for.extend(record.values().flat_map(LidBlock::lids));
    spoken_for.extend((1..=space.used_before.0).map(Lid));
    give_lowest(applicants, &mut lids, space.top, |block| spoken_for.take(block) && taken.take(block));
    // The LIDs of ports that are away are used only once all others are gone.
    give_lowest(applicants, &mut lids, space.top, |block| taken.take(block));
    lids
}

/// Gives each port that has no LID yet the lowest block that `take` grants.
fn give_lowest(applicants: &[Applicant], lids: &mut [Option<Lid>], top: Lid, mut take: impl FnMut(LidBlock) -> bool) {
    // For each LMC, where the search goes on.
    let mut next_by_lmc = [1u32; 8];
    for (port, lid) in applicants.iter().zip(lids).filter(|(_, lid)| lid.is_none()) {
        let next = &mut next_by_lmc[usize::from(port.lmc)];
        let mut aligned = (next.next_multiple_of(1 << port.lmc)..=top.0).step_by(1 << port.lmc).map(Lid);
        *lid = aligned.find(|&lid| take(LidBlock { lid, lmc: port.lmc }));
        *next = lid.unwrap_or(top).0 + 1;
    }
}

/// Indexed by LID.
#[derive(Clone)]
struct LidSet(Vec<bool>);

impl LidSet {
    /// It holds only 0, which is no LID.
    fn up_to(top: Lid) -> Self {
        let mut members = vec![false; top.index() + 1];
        members[0] = true;
        Self(members)
    }

    /// Adds a block if it is aligned, in range and free. Returns whether it was.
    fn take(&mut self, block: LidBlock) -> bool {
        let first = block.lid.index();
        let size = 1 << block.lmc;
        match self.0.get_mut(first..first + size) {
            Some(members) if first.is_multiple_of(size) && !members.contains(&true) => {
                members.fill(true);
                true
            }
            _ => false,
        }
    }

    fn extend(&mut self, lids: impl Iterator<Item = Lid>) {
        for lid in lids {
            if let Some(member) = self.0.get_mut(lid.index()) {
                *member = true;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Ports are `(lid, lmc, active)`, with GUIDs from 1. The record is `(guid, lid)`.
    fn planned(ports: &[(u32, u8, bool)], record: &[(u64, u32)], top: u32) -> Vec<u32> {
        let applicant =
            |(guid, &(lid, lmc, active))| Applicant { guid: Guid(guid), lid: Lid(lid), lmc, is_active: active };
        let applicants: Vec<_> = (1..).zip(ports).map(applicant).collect();
        let record = record.iter().map(|&(guid, lid)| (Guid(guid), LidBlock { lid: Lid(lid), lmc: 0 })).collect();
        plan(&applicants, &record, &Space { top: Lid(top), ..Space::default() })
            .into_iter()
            .map(|lid| lid.map_or(0, |lid| lid.0))
            .collect()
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

    #[test]
    fn gaps_that_another_master_left_are_filled_last_and_hidden_lids_never() {
        let applicants: Vec<_> =
            (1..=4).map(|guid| Applicant { guid: Guid(guid), lid: Lid::NONE, lmc: 0, is_active: false }).collect();
        let space = Space { top: Lid(4), used_before: Lid(2), hidden: vec![Lid(1)] };
        assert_eq!(plan(&applicants, &Record::new(), &space), [Some(Lid(3)), Some(Lid(4)), Some(Lid(2)), None]);
    }
}
