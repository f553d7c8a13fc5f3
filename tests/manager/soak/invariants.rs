//! What must hold of a site. The fabric is judged by what the simulated devices hold.

use std::cmp::Reverse;

use fabtop::types::{FabricKind, PKey, PortId, PortState, SmState};

use super::site::{Seat, Site};
use crate::manager::audit::CREDIT_LOOP;
use crate::support::until;

const MOST_SMPS_IN_FLIGHT: usize = 32;

impl Site {
    /// At any moment: no tenant can use a partition that it has not been granted, and the fabric is not flooded.
    pub fn check_always(&self) -> Result<(), String> {
        let is_active = |port: PortId| self.lab.state_of(port) == PortState::ACTIVE;
        let carrying = self.adapters.iter().copied().filter(|&port| is_active(port) && is_active(self.lab.peer(port)));
        for adapter in carrying {
            if !self.tenants.is_empty() {
                self.check_restrained(adapter)?;
            }
        }
        for seat in &self.seats {
            let most = self.lab.sim.most_smps_in_flight(seat.port).unwrap();
            if most > MOST_SMPS_IN_FLIGHT {
                return Err(format!("{} has had {most} SMPs in flight", seat.port));
            }
        }
        Ok(())
    }

    fn check_restrained(&self, adapter: PortId) -> Result<(), String> {
        let keys =
            self.lab.keys_let_through(adapter).ok_or_else(|| format!("{adapter} is Active with no enforcement"))?;
        // A manager's own port must be a full member of the default partition.
        let may_be_full = self.seats.iter().any(|seat| seat.port == adapter);
        let is_granted = |&key: &u16| match key {
            0x7fff => true,
            0xffff => may_be_full,
            _ => self.ever_granted.contains(&(adapter, PKey(key).base())),
        };
        if keys.iter().all(is_granted) { Ok(()) } else { Err(format!("{adapter} can use {keys:x?}")) }
    }

    /// While nothing has killed the master or broken a link: every pair is still routed, and nobody has taken over.
    pub async fn check_undisturbed(&self) -> Result<(), String> {
        let Some(master) = self.master else { return Ok(()) };
        // While one set of tables replaces another, the mix of the two may have a credit loop. The end result must not.
        if self.lab.audit().is_err_and(|why| why == CREDIT_LOOP) {
            let managers = || self.masters().filter_map(|seat| seat.running.as_ref());
            until("the sweep ends", || managers().all(|manager| manager.status.borrow().progress.is_none())).await;
        }
        self.check_routes_and_lids()?;
        match self.masters().find(|seat| seat.port != master) {
            Some(usurper) => Err(format!("{} has taken the fabric from a living master", usurper.port)),
            None => Ok(()),
        }
    }

    /// After a quiet spell, in the part of the fabric that the origin is in: one able manager rules, and every port is
    /// Active and routed, with the LID that it began with, the site's M_Key and exactly its partitions.
    pub fn check_settled(&mut self) -> Result<(), String> {
        let reach = self.lab.reach();
        self.master = None;
        if reach.peers.is_empty() {
            return Ok(());
        }
        let masters: Vec<&Seat> = self.masters().collect();
        let [master] = masters[..] else { return Err(format!("there are {} masters", masters.len())) };
        self.check_routes_and_lids()?;
        if master.is_keyless || !self.lab.obeys(master.port) {
            return Err(format!("{} says that it is master, but does not rule", master.port));
        }
        let rank = |seat: &Seat| (seat.priority.unwrap_or(0), Reverse(seat.port));
        let better = |seat: &&Seat| seat.priority.is_some() && !seat.is_keyless && rank(seat) > rank(master);
        if let Some(better) = self.running_in_reach().find(better) {
            return Err(format!("{} should rule by its priority", better.port));
        }
        let master = master.port;

        for port in self.lab.audit()?.into_keys() {
            if self.lab.sim.m_key(port).unwrap().0 != self.m_key.unwrap_or(0) {
                return Err(format!("{port} has the wrong M_Key"));
            }
        }
        for adapter in self.adapters.clone().into_iter().filter(|port| reach.peers.contains_key(port)) {
            if !self.tenants.is_empty() {
                self.check_partitions(adapter, adapter == master)?;
            }
        }
        self.master = Some(master);
        Ok(())
    }

    fn check_partitions(&mut self, adapter: PortId, is_master: bool) -> Result<(), String> {
        let joined = self.tenants.iter().filter(|(_, members)| members.contains(&adapter));
        let mut wanted: Vec<u16> = joined.map(|(&pkey, _)| pkey | 0x8000).collect();
        let is_omni_path = self.lab.kind == FabricKind::OmniPath;
        let manages = is_master || (is_omni_path && self.seats.iter().any(|seat| seat.port == adapter));
        wanted.push(if manages { 0xffff } else { 0x7fff });
        wanted.sort_unstable();
        let mut held = self.lab.pkeys(adapter);
        // An HFI has its management keys in slots 1 and 2, and holds the limited one beside the full one.
        let management_slot = usize::from(is_omni_path);
        let management_key = self.lab.sim.pkeys(adapter).unwrap()[management_slot];
        held.retain(|&key| !(is_omni_path && manages && key == 0x7fff));
        held.sort_unstable();
        if held != wanted
            || self.lab.keys_let_through(adapter).as_ref() != Some(&wanted)
            || management_key.base() != 0x7fff
        {
            return Err(format!(
                "{adapter} holds {held:x?} with {management_key} in slot {management_slot}, not {wanted:x?}, or its switch port differs"
            ));
        }
        self.ever_granted.retain(|&(port, pkey)| port != adapter || wanted.contains(&(pkey | 0x8000)));
        Ok(())
    }

    fn check_routes_and_lids(&self) -> Result<(), String> {
        match self.lab.audit()?.into_iter().find(|(port, lid)| self.first_lids[port] != *lid) {
            Some((port, lid)) => Err(format!("{port} went from LID {} to {lid}", self.first_lids[&port])),
            None => Ok(()),
        }
    }

    fn masters(&self) -> impl Iterator<Item = &Seat> {
        self.running_in_reach().filter(|seat| seat.running.as_ref().is_some_and(|sm| sm.sm_state() == SmState::MASTER))
    }

    fn running_in_reach(&self) -> impl Iterator<Item = &Seat> {
        let reach = self.lab.reach();
        self.seats.iter().filter(move |seat| seat.running.is_some() && reach.peers.contains_key(&seat.port))
    }
}
