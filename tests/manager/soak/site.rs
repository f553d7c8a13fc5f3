//! The soak's fabric and its managers.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fabtop::api::control::Reload;
use fabtop::engine::{Options, Role};
use fabtop::formats::topology::shape;
use fabtop::sim::{Fault, Quirk};
use fabtop::types::{FabricKind, Guid, PortId};
use fastrand::Rng;
use tempfile::TempDir;
use tokio::time::{Instant, sleep, timeout};

use crate::manager::audit::Lids;
use crate::manager::isolation::tenant_on;
use crate::support::shorthands::{config, wait, write_secret};
use crate::support::{Lab, Running};

const SHAPES: [&str; 5] = ["fat-tree3:4", "torus:3,3,2,1", "fat-tree2:6", "random:12,3,2", "dragonfly-plus:3,4"];
/// The site's M_Key goes back and forth between these.
const M_KEYS: [u64; 2] = [0x77, 0x88];
const TENANTS: [u16; 2] = [0x10, 0x20];

pub struct Site {
    pub lab: Lab,
    pub rng: Rng,
    /// The first is at the fabric's origin, whose host is never switched off.
    pub seats: Vec<Seat>,
    pub adapters: Vec<PortId>,
    pub m_key: Option<u64>,
    /// The members of each partition. Empty if none is configured.
    pub tenants: BTreeMap<u16, Vec<PortId>>,
    /// The partitions of each adapter by any config that was in force since the fabric last settled with it in reach.
    pub ever_granted: BTreeSet<(PortId, u16)>,
    pub first_lids: Lids,
    /// Who ruled when the fabric last settled.
    pub master: Option<PortId>,
    pub pulled: BTreeSet<PortId>,
    pub off: BTreeSet<Guid>,
    /// What ends when the quiet spell begins.
    pub cures: Vec<Fault>,
    pub quirky: BTreeSet<Guid>,
    began: Instant,
    story: Vec<String>,
}

/// A place where a manager runs.
pub struct Seat {
    pub port: PortId,
    pub priority: Option<u8>,
    /// It has the highest priority, and no M_Key.
    pub is_keyless: bool,
    pub dir: TempDir,
    pub running: Option<Running>,
}

impl Site {
    pub async fn start(kind: FabricKind, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let lab = Lab::of_kind(kind, shape(SHAPES[usize::try_from(seed).unwrap() % SHAPES.len()]).unwrap());
        let adapter_nodes = lab.topology.nodes.iter().filter(|node| !node.is_switch());
        let adapters: Vec<PortId> = adapter_nodes.map(|node| PortId { guid: node.guid, port: 1 }).collect();
        let m_key = rng.bool().then_some(M_KEYS[0]);
        let seats = choose_seats(&adapters, &mut rng, m_key.is_some());
        for seat in &seats {
            // Sweeps then take long enough on the paused clock for faults to fall inside them.
            lab.fault(Fault::Delay { port: seat.port, by: Duration::from_millis(2) });
        }
        let mut site = Self {
            lab,
            rng,
            seats,
            adapters,
            m_key,
            tenants: BTreeMap::new(),
            ever_granted: BTreeSet::new(),
            first_lids: Lids::new(),
            master: None,
            pulled: BTreeSet::new(),
            off: BTreeSet::new(),
            cures: Vec::new(),
            quirky: BTreeSet::new(),
            began: Instant::now(),
            story: Vec::new(),
        };
        if site.rng.bool() {
            site.shuffle_tenants();
        }
        // The keyless one comes last, once there are keys for it to lack.
        let mut order: Vec<usize> = (0..site.seats.len()).collect();
        site.rng.shuffle(&mut order);
        order.sort_by_key(|&seat| site.seats[seat].is_keyless);
        for seat in order {
            site.start_manager(seat);
            wait(3).await;
        }
        wait(15).await;
        site.first_lids = site.lab.sound_within(5).await;
        site
    }

    pub fn note(&mut self, what: impl std::fmt::Display) {
        self.story.push(format!("{:9.3} {what}", self.began.elapsed().as_secs_f64()));
    }

    pub fn apply(&mut self, fault: &Fault) {
        let told = self.lab.sim.apply(fault).unwrap();
        self.note(told);
    }

    pub fn set_quirk(&mut self, node: Guid, quirk: Quirk) {
        self.note(format_args!("{node}: {quirk:?}"));
        self.lab.sim.set_quirk(node, quirk).unwrap();
        self.quirky.insert(node);
    }

    pub async fn pause(&mut self) {
        let longest = [20, 700, 12_000][self.rng.usize(..3)];
        sleep(Duration::from_millis(self.rng.u64(..longest))).await;
    }

    pub fn start_manager(&mut self, seat: usize) {
        self.note(format_args!("started manager {seat}"));
        let toml = self.write_files(seat);
        let Seat { port, dir, running, .. } = &mut self.seats[seat];
        let options = self.lab.options(Role::Manager, Some(*port));
        *running = Some(Running::spawn(Options {
            config: config(dir.path(), &toml),
            state_dir: Some(dir.path().into()),
            ..options
        }));
    }

    pub async fn kill_manager(&mut self, seat: usize) {
        self.note(format_args!("killed manager {seat}"));
        let Some(running) = self.seats[seat].running.take() else { return };
        let files = running.parts.state_files.clone();
        drop(running);
        // The disk runs on real time, so a write that is under way would otherwise end at no definite moment.
        files.flush().await;
        sleep(Duration::from_millis(1)).await;
    }

    /// Has every manager read the site's keys and partitions again.
    pub async fn reload_all(&mut self) {
        for seat in 0..self.seats.len() {
            let toml = self.write_files(seat);
            std::fs::write(self.seats[seat].dir.path().join("config.toml"), toml).unwrap();
            if let Some(running) = &self.seats[seat].running {
                running.resume();
                timeout(Duration::from_secs(60), running.ask(Reload)).await.unwrap().unwrap();
            }
        }
    }

    /// Writes the seat's keys, and returns its config.
    fn write_files(&self, seat: usize) -> String {
        let Seat { priority, is_keyless, dir, .. } = &self.seats[seat];
        let keys = match self.m_key {
            Some(key) if !is_keyless => format!("m_key = {key}\nold_m_key = {}", M_KEYS[0] ^ M_KEYS[1] ^ key),
            _ => String::new(),
        };
        write_secret(&dir.path().join("keys"), &keys);
        // Counters and history play no part here, and would take most of the time.
        let mut toml = String::from("keys_file = 'keys'\ncounters.interval = '24h'\nhistory.size_mb = 0\n");
        toml.extend(priority.map(|priority| format!("sm.priority = {priority}\n")));
        toml.extend(self.tenants.iter().map(|(&pkey, members)| tenant_on(self.lab.kind, pkey, members)));
        if self.lab.kind == FabricKind::OmniPath && !self.tenants.is_empty() {
            // There only a full member of the management partition can send an SMP.
            let seats: Vec<PortId> = self.seats.iter().map(|seat| seat.port).collect();
            toml += &tenant_on(FabricKind::OmniPath, 0x7fff, &seats);
        }
        toml
    }

    pub fn change_m_key(&mut self) {
        self.m_key = self.m_key.map(|key| M_KEYS[0] ^ M_KEYS[1] ^ key);
        self.note("changed the M_Key");
    }

    /// Gives the first tenant new members, and either does the same for the second or deletes it.
    pub fn shuffle_tenants(&mut self) {
        self.tenants.clear();
        for &pkey in &TENANTS[..self.rng.usize(1..=TENANTS.len())] {
            let members: Vec<PortId> = self.adapters.iter().copied().filter(|_| self.rng.bool()).collect();
            self.ever_granted.extend(members.iter().map(|&member| (member, pkey)));
            self.tenants.insert(pkey, members);
        }
        self.note("changed the partitions");
    }

    /// Ends every fault but pulled cables and nodes that are off.
    pub async fn cure(&mut self) {
        for cure in std::mem::take(&mut self.cures) {
            self.apply(&cure);
        }
        for node in std::mem::take(&mut self.quirky) {
            self.lab.sim.set_quirk(node, Quirk::AnswerAll).unwrap();
            self.lab.sim.set_quirk(node, Quirk::Slow(Duration::ZERO)).unwrap();
        }
        for seat in 0..self.seats.len() {
            match &self.seats[seat].running {
                Some(running) => running.resume(),
                None if !self.off.contains(&self.seats[seat].port.guid) => self.start_manager(seat),
                None => {}
            }
        }
        self.note("quiet");
    }

    /// The last faults, and the last events of each manager.
    pub fn story(&self) -> String {
        let mut lines = self.story[self.story.len().saturating_sub(24)..].to_vec();
        for (index, seat) in self.seats.iter().enumerate() {
            lines.push(format!(
                "manager {index} at {}, priority {:?}, keyless {}",
                seat.port, seat.priority, seat.is_keyless
            ));
            let Some(running) = &seat.running else { continue };
            let events = running.events.borrow();
            let now = running.parts.clock.now();
            for event in events.since(events.last_sequence().saturating_sub(40)) {
                let time = self.began.elapsed().saturating_sub(now.duration_since(event.time).unwrap_or_default());
                lines.push(format!("{:9.3} {}", time.as_secs_f64(), event.message()));
            }
        }
        lines.join("\n")
    }
}

/// One to three managers, with priorities or without, and on a fabric with a key sometimes a fourth that lacks it.
fn choose_seats(adapters: &[PortId], rng: &mut Rng, has_m_key: bool) -> Vec<Seat> {
    let mut ports = adapters.to_vec();
    rng.shuffle(&mut ports[1..]);
    let mut ports = ports.into_iter();
    let mut seat = |priority, is_keyless| Seat {
        port: ports.next().unwrap(),
        priority,
        is_keyless,
        dir: tempfile::tempdir().unwrap(),
        running: None,
    };
    let some_have_priorities = rng.bool();
    let mut seats = Vec::new();
    for _ in 0..rng.usize(1..=3) {
        seats.push(seat((some_have_priorities && rng.bool()).then(|| rng.u8(..3)), false));
    }
    if has_m_key && rng.bool() {
        seats.push(seat(Some(10), true));
    }
    seats
}
