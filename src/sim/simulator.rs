//! The handle on a simulation, and its clock.

use std::io;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::{Notify, broadcast};
use tokio::time::Instant;

use super::error::SimError;
use super::faults::Quirk;
use super::precise_timer::PreciseTimer;
use super::world::{Event, World};
use crate::formats;
use crate::formats::scenario::{Fault, Offer, Scenario, Step};
use crate::formats::topology::Topology;
use crate::types::{FabricKind, Guid, Name, PortNumber};

/// A handle on one simulated fabric. Clones share it.
#[derive(Clone)]
pub struct Simulator(Arc<Shared>);

struct Shared {
    world: Mutex<World>,
    started: Instant,
    /// Wakes [`Simulator::run`] when something falls due before its alarm.
    rescheduled: Notify,
}

impl Simulator {
    /// A fabric as it is before any SM has run: links trained, tables empty, and LIDs as the topology gives them.
    pub fn new(topology: &Topology, seed: u64) -> Result<Self, SimError> {
        Self::of_kind(FabricKind::InfiniBand, topology, seed)
    }

    /// As [`Self::new`]. Any topology can be built of Omni-Path's devices.
    pub fn of_kind(kind: FabricKind, topology: &Topology, seed: u64) -> Result<Self, SimError> {
        let world = Mutex::new(World::build(topology, kind, seed)?);
        Ok(Self(Arc::new(Shared { world, started: Instant::now(), rescheduled: Notify::new() })))
    }

    /// Breaks or mends something, and says what was done.
    pub fn apply(&self, fault: &Fault) -> Result<String, SimError> {
        self.with(|world| world.apply(fault))
    }

    /// Takes one step now, and says what was done.
    pub fn take(&self, step: &Step) -> Result<String, SimError> {
        self.with(|world| world.take(step))
    }

    /// Starts a scenario, whose times count from now. If any entry is wrong, nothing happens.
    pub fn play(&self, scenario: &Scenario) -> Result<(), formats::Error> {
        self.with(|world| {
            world.schedule_scenario(scenario)?;
            world.advance(world.now);
            Ok(())
        })
    }

    /// Makes a node behave as some real devices do.
    pub fn set_quirk(&self, node: Guid, quirk: Quirk) -> Result<(), SimError> {
        self.with(|world| world.set_quirk(node, quirk))
    }

    /// Faults of the port's cable, then of the node, then traffic. In each group, repairs come first.
    pub fn offers(&self, node: Guid, port: Option<PortNumber>) -> Result<Vec<Offer>, SimError> {
        self.with(|world| world.offers(node, port))
    }

    /// The faults that are in force, each with the step that ends it.
    pub fn repairs(&self) -> Vec<Offer> {
        self.with(|world| world.repairs())
    }

    /// Gives nodes the names that scenarios, commands and messages know them by. Their descriptions stay.
    pub fn name_nodes(&self, name: impl Fn(Guid) -> Option<Name>) {
        self.with(|world| {
            for node in world.nodes.iter_mut() {
                node.alias = name(node.guid);
            }
        });
    }

    /// What a scenario does from now on, or why it could not.
    pub fn journal(&self) -> broadcast::Receiver<Result<String, SimError>> {
        self.with(|world| world.journal.subscribe())
    }

    /// Drives whatever takes time. It never ends, and sleeps while nothing is due.
    pub async fn run(self) {
        loop {
            let alarm = self.with(|world| world.timers.set_alarm());
            let rescheduled = self.0.rescheduled.notified();
            match alarm {
                Some(due) => drop(tokio::time::timeout_at(self.0.started + due, rescheduled).await),
                None => rescheduled.await,
            }
        }
    }

    /// As [`Self::run`], but to the microsecond and by the real clock. It ends only if the timer fails.
    pub async fn run_precisely(self) -> io::Result<()> {
        let mut timer = PreciseTimer::new()?;
        loop {
            let alarm = self.with(|world| world.timers.set_alarm());
            let rescheduled = self.0.rescheduled.notified();
            match alarm {
                Some(due) => tokio::select! {
                    slept = timer.sleep(due.saturating_sub(self.0.started.elapsed())) => slept?,
                    () = rescheduled => {}
                },
                None => rescheduled.await,
            }
        }
    }

    /// Brings the world up to the present and lends it.
    pub(super) fn with<T>(&self, act: impl FnOnce(&mut World) -> T) -> T {
        let mut world = self.0.world.lock().unwrap_or_else(PoisonError::into_inner);
        world.advance(self.0.started.elapsed());
        let result = act(&mut world);
        world.tell_statuses();
        if world.timers.take_rescheduled() {
            self.0.rescheduled.notify_one();
        }
        result
    }
}

impl World {
    /// Lets everything happen that is due by `now`, each at its own time.
    fn advance(&mut self, now: Duration) {
        let now = now.max(self.now);
        while let Some((due, event)) = self.timers.pop_due(now) {
            self.now = self.now.max(due);
            self.handle(event);
        }
        self.now = now;
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Arrive { port, frame, mut mad } => self.receive(port, frame, &mut mad),
            Event::Depart { port, frame, mut mad } => self.transmit(port, frame, &mut mad),
            Event::Datagram { port, frame, datagram } => self.receive_datagram(port, frame, *datagram),
            Event::Timeout { client, request } => self.time_out(client, request),
            Event::Trained { cable, attempt } => self.finish_training(cable, attempt),
            Event::Flap { cable, series } => self.flap(cable, series),
            Event::SendTrap { port, transaction } => self.send_trap(port, transaction),
            Event::LeaseEnds { port } => self.end_lease(port),
            Event::Step(step) => {
                let outcome = self.take(&step);
                // Nobody need be reading the journal.
                let _ = self.journal.send(outcome);
            }
            Event::Reroute => self.route_traffic(),
            Event::TrafficEnds { job } => self.stop_job(job),
        }
    }
}
