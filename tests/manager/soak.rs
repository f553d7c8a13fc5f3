//! Random faults, seeded. After each quiet spell the fabric must pass the audit with the LIDs that it began with.
//!
//! The long run: `FABTOP_SOAK_FAULTS=10000 cargo test --profile quick --test manager soak -- --nocapture`.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use fabtop::engine::{Options, Role};
use fabtop::sim::Fault;
use fabtop::types::{Guid, PortId};
use fastrand::Rng;
use tokio::time::sleep;

use crate::support::{Lab, Running};
use crate::tools::config;

const SHAPES: [&str; 5] = ["fat-tree3:4", "torus:3,3,2,1", "fat-tree2:6", "random:12,3,2", "dragonfly-plus:3,4"];
const FAULTS_PER_FABRIC: usize = 50;
/// Longer than the back-off after failed sweeps and a quarantine for timeouts together.
const QUIET: Duration = Duration::from_secs(60);

struct Soak<'a> {
    lab: Lab,
    state: &'a Path,
    rng: Rng,
    sm: Option<Running>,
    pulled: BTreeSet<PortId>,
    off: BTreeSet<Guid>,
    /// What ends when the quiet spell begins.
    cures: Vec<Fault>,
    story: Vec<String>,
}

impl Soak<'_> {
    fn start_sm(&mut self) {
        // Counters and history play no part here, and would take most of the time.
        let config = config(self.state, "counters.interval = '1h'");
        let options = Options { config, state_dir: Some(self.state.into()), ..self.lab.options(Role::Manager, None) };
        self.sm = Some(Running::spawn(options));
    }

    fn apply(&mut self, fault: Fault) {
        self.story.push(self.lab.sim.apply(&fault).unwrap());
    }

    async fn strike(&mut self) {
        let (rng, topology) = (&mut self.rng, &self.lab.topology);
        let port = topology.cables[rng.usize(..topology.cables.len())].a;
        // The first node is the SM's own.
        let node = topology.nodes[rng.usize(1..topology.nodes.len())].guid;
        match rng.u8(..10) {
            0..=2 => match self.pulled.first().copied().filter(|_| self.pulled.len() > rng.usize(..5)) {
                Some(port) if self.pulled.remove(&port) => self.apply(Fault::Plug { port }),
                _ if self.pulled.insert(port) => self.apply(Fault::Pull { port }),
                _ => self.story.push("nothing".into()),
            },
            3 => match self.off.pop_first() {
                Some(node) => self.apply(Fault::PowerOn { node }),
                None if self.off.insert(node) => self.apply(Fault::PowerOff { node }),
                None => {}
            },
            4 | 5 if !self.off.contains(&node) => {
                self.apply(Fault::PowerOff { node });
                sleep(Duration::from_millis(self.rng.u64(..3000))).await;
                self.apply(Fault::PowerOn { node });
            }
            6 | 7 if !self.pulled.contains(&port) => {
                let (chance, burst) = (rng.f64() * 0.6, rng.u32(1..8));
                self.apply(Fault::Loss { port, chance, burst });
                self.cures.push(Fault::Repair { port });
            }
            8 => {
                self.apply(Fault::Silence { node });
                self.cures.push(Fault::Restore { node });
            }
            _ => {
                self.story.push("restarted the SM".into());
                self.sm = None;
                sleep(Duration::from_millis(self.rng.u64(1..3000))).await;
                self.start_sm();
            }
        }
    }
}

async fn soak(seed: u64) {
    let (lab, state) = (Lab::shape(SHAPES[seed as usize % SHAPES.len()]), tempfile::tempdir().unwrap());
    // Sweeps then take long enough on the paused clock for faults to fall inside them.
    lab.fault(Fault::Delay { port: lab.sim.origin(), by: Duration::from_millis(2) });
    let (pulled, off, cures, story) = Default::default();
    let mut soak = Soak { lab, state: state.path(), rng: Rng::with_seed(seed), sm: None, pulled, off, cures, story };
    soak.start_sm();
    let lids = soak.lab.sound_within(5).await;

    let mut struck = 0;
    while struck < FAULTS_PER_FABRIC {
        for _ in 0..soak.rng.usize(1..=6).min(FAULTS_PER_FABRIC - struck) {
            soak.strike().await;
            struck += 1;
            let longest = [20, 700, 12_000][soak.rng.usize(..3)];
            sleep(Duration::from_millis(soak.rng.u64(..longest))).await;
        }
        std::mem::take(&mut soak.cures).into_iter().for_each(|cure| soak.apply(cure));
        soak.story.push("quiet".into());
        sleep(QUIET).await;

        let verdict = match soak.lab.reach().peers.is_empty() {
            true => Ok(()),
            false => soak.lab.audit().and_then(|now| match now.iter().find(|&(port, lid)| lids[port] != *lid) {
                Some((port, lid)) => Err(format!("{port} went from LID {} to {lid}", lids[port])),
                None => Ok(()),
            }),
        };
        if let Err(why) = verdict {
            let events = soak.sm.as_ref().unwrap().events.borrow().clone();
            let log: Vec<String> =
                events.since(events.last_sequence().saturating_sub(30)).map(|event| event.message()).collect();
            panic!("seed {seed}: {why}\n{:#?}\n{log:#?}", &soak.story[soak.story.len().saturating_sub(15)..]);
        }
    }
}

#[test]
fn the_fabric_recovers_from_random_faults() {
    let setting = |name, default: u64| std::env::var(name).map_or(default, |number| number.parse().unwrap());
    let (first, faults) = (setting("FABTOP_SOAK_SEED", 0), setting("FABTOP_SOAK_FAULTS", 250));
    for seed in first..first + faults.div_ceil(FAULTS_PER_FABRIC as u64) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().start_paused(true).build().unwrap();
        tokio::task::LocalSet::new().block_on(&runtime, soak(seed));
    }
    println!("{faults} faults, and every audit passed");
}
