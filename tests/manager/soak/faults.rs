//! What the soak does to a site.

use std::time::Duration;

use fabtop::sim::{Fault, Quirk};
use fabtop::types::{Guid, PortId, SmState};
use fabtop::wire::Attribute;
use fabtop::wire::ib::port_info::PortInfo;
use fabtop::wire::ib::smp::{LinearForwardingTable, PKeyTable};
use tokio::time::sleep;

use super::site::Site;
use crate::support::shorthands::wait;

impl Site {
    pub async fn strike(&mut self) {
        match self.rng.u8(..20) {
            0..=4 => self.pull_or_plug(),
            5 | 6 => self.power_off_or_on().await,
            7..=9 => self.reboot().await,
            10 | 11 => self.lose_packets(),
            12 => self.silence_any(),
            13 | 14 => {
                let seat = self.any_seat();
                self.restart(seat).await;
            }
            15 => {
                let seat = self.any_seat();
                self.kill_manager(seat).await;
            }
            16 => self.stop_for(70_000).await,
            _ => self.strike_harmlessly().await,
        }
    }

    pub async fn strike_harmlessly(&mut self) {
        match self.rng.u8(..8) {
            0 => self.stop_for(20_000).await,
            1 => self.silence_a_bystander(),
            2 => {
                // A lone manager may be restarted too, since nobody can take its place.
                let seat = self.any_seat();
                let able = self.seats.iter().filter(|seat| !seat.is_keyless).count();
                if able == 1 || self.master != Some(self.seats[seat].port) {
                    self.restart(seat).await;
                }
            }
            3 => {
                let node = self.any_node();
                let attribute = [LinearForwardingTable::ID, PKeyTable::ID, PortInfo::ID][self.rng.usize(..3)];
                if !self.hosts_a_manager(node) {
                    self.set_quirk(node, Quirk::IgnoreSets { attribute });
                }
            }
            4 => {
                let node = self.any_node();
                self.set_quirk(node, Quirk::Slow(Duration::from_millis(300)));
            }
            5 if !self.tenants.is_empty() => {
                self.shuffle_tenants();
                self.reload_all().await;
            }
            6 if self.m_key.is_some() => {
                self.change_m_key();
                self.reload_all().await;
            }
            _ => self.stop_for(7000).await,
        }
    }

    /// With adaptive routing on and every manager restarted, none may take the fabric.
    pub async fn vendor_features_round(&mut self) -> Result<(), String> {
        let switches: Vec<Guid> =
            self.lab.topology.nodes.iter().filter(|node| node.is_switch()).map(|node| node.guid).collect();
        let set_adaptive_routing = |site: &Self, on| {
            switches.iter().for_each(|&switch| site.lab.sim.set_quirk(switch, Quirk::AdaptiveRouting(on)).unwrap());
        };
        self.note("adaptive routing is on");
        for seat in 0..self.seats.len() {
            self.kill_manager(seat).await;
        }
        set_adaptive_routing(self, true);
        self.cure().await;
        wait(70).await;
        let reach = self.lab.reach();
        let in_reach = self.seats.iter().filter(|seat| reach.peers.contains_key(&seat.port));
        if in_reach.filter_map(|seat| seat.running.as_ref()).any(|running| running.sm_state() == SmState::MASTER) {
            return Err("a manager has taken a fabric that uses adaptive routing".into());
        }
        set_adaptive_routing(self, false);
        self.reload_all().await;
        Ok(())
    }

    fn pull_or_plug(&mut self) {
        let port = self.any_cable();
        let is_time_to_plug = self.pulled.len() > self.rng.usize(..5);
        if is_time_to_plug && let Some(port) = self.pulled.pop_first() {
            self.apply(&Fault::Plug { port });
        } else if self.pulled.insert(port) {
            self.apply(&Fault::Pull { port });
        }
    }

    async fn power_off_or_on(&mut self) {
        let node = self.any_node();
        match self.off.pop_first() {
            Some(node) => self.apply(&Fault::PowerOn { node }),
            None => self.power_off(node).await,
        }
    }

    async fn reboot(&mut self) {
        let node = self.any_node();
        if !self.off.contains(&node) {
            self.power_off(node).await;
            sleep(Duration::from_millis(self.rng.u64(..3000))).await;
            self.off.remove(&node);
            self.apply(&Fault::PowerOn { node });
        }
    }

    async fn power_off(&mut self, node: Guid) {
        self.off.insert(node);
        self.apply(&Fault::PowerOff { node });
        if let Some(seat) = self.seats.iter().position(|seat| seat.port.guid == node) {
            self.kill_manager(seat).await;
        }
    }

    fn lose_packets(&mut self) {
        let port = self.any_cable();
        if !self.pulled.contains(&port) {
            let fault = Fault::Loss { port, chance: self.rng.f64() * 0.6, burst: self.rng.u32(1..8) };
            self.apply(&fault);
            self.cures.push(Fault::Repair { port });
        }
    }

    fn silence_any(&mut self) {
        let node = self.any_node();
        self.apply(&Fault::Silence { node });
        self.cures.push(Fault::Restore { node });
    }

    /// A node that no manager needs in order to see the fabric at all.
    fn silence_a_bystander(&mut self) {
        let node = self.any_node();
        let is_needed =
            self.hosts_a_manager(node) || self.seats.iter().any(|seat| self.lab.peer(seat.port).guid == node);
        if !is_needed {
            self.apply(&Fault::Silence { node });
            self.cures.push(Fault::Restore { node });
        }
    }

    async fn restart(&mut self, seat: usize) {
        self.kill_manager(seat).await;
        sleep(Duration::from_millis(self.rng.u64(1..3000))).await;
        if !self.off.contains(&self.seats[seat].port.guid) {
            self.start_manager(seat);
        }
    }

    /// As SIGSTOP and SIGCONT, with time afterwards to answer a poll.
    async fn stop_for(&mut self, longest_millis: u64) {
        let seat = self.any_seat();
        let time = Duration::from_millis(self.rng.u64(..longest_millis));
        self.note(format_args!("stopped manager {seat} for {time:?}"));
        if let Some(running) = &self.seats[seat].running {
            running.suspend();
            sleep(time).await;
            running.resume();
            wait(3).await;
        }
    }

    fn hosts_a_manager(&self, node: Guid) -> bool {
        self.seats.iter().any(|seat| seat.port.guid == node)
    }

    fn any_seat(&mut self) -> usize {
        self.rng.usize(..self.seats.len())
    }

    fn any_cable(&mut self) -> PortId {
        let cables = &self.lab.topology.cables;
        cables[self.rng.usize(..cables.len())].a
    }

    /// Any but the origin, which is the first.
    fn any_node(&mut self) -> Guid {
        let nodes = &self.lab.topology.nodes;
        nodes[self.rng.usize(1..nodes.len())].guid
    }
}
