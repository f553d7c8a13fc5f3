//! Starts each area of the engine with the handles that it needs, and passes it the requests that are its to answer.

use std::cell::RefCell;
use std::net::TcpListener;
use std::rc::Rc;
use std::sync::Arc;

use super::memory::{self, Memory};
use super::options::Role;
use super::parts::Parts;
use super::runtime::tasks::{EssentialTask, spawn_essential};
use super::{
    actions, control, counters, device, health, history, local, metrics, partitions, rehearsal, report, sa, sm, sweep,
    table, telemetry,
};
use crate::api::{Answer, Asker, Call, Command, Failure, Handle};
use crate::sim::Simulator;
use crate::transport::capture::Capture;

/// What only one area uses.
pub struct Equipment {
    pub simulator: Option<Simulator>,
    pub capture: Option<Arc<Capture>>,
    pub metrics: Option<TcpListener>,
}

pub struct Services {
    control: control::Service,
    counters: counters::Service,
    device: device::Service,
    health: health::Service,
    history: history::Service,
    local: local::Service,
    partitions: partitions::Service,
    sa: sa::Service,
    table: table::Service,
    /// A report is made from the answers of other areas.
    engine: Handle,
    telemetry: telemetry::Service,
    rehearsal: rehearsal::Service,
}

impl Services {
    pub fn start(parts: &Parts, equipment: Equipment) -> Self {
        let memory = start_memory(parts);
        let counters = start_counters(parts, &memory);
        let telemetry = start_telemetry(parts, &counters);
        let health = start_health(parts, &counters, &telemetry, &memory);
        if let Some(listener) = equipment.metrics {
            start_metrics(parts, &counters, &telemetry, listener);
        }
        let history = start_history(parts, &counters, &health);
        Self {
            sa: start_sa(parts),
            engine: parts.handle.clone(),
            table: table::Service::new(parts.handle.clone(), counters.clone(), history.clone()),
            device: device::Service { driver: parts.driver.clone(), engine: parts.handle.clone() },
            history,
            control: start_control(parts, memory),
            local: start_local(parts, equipment.capture),
            rehearsal: rehearsal::Service::start(equipment.simulator, parts.events.clone()),
            partitions: start_partitions(parts),
            counters,
            telemetry,
            health,
        }
    }

    pub async fn serve(self: Rc<Self>, Call { command, asker, mut reply }: Call) {
        tokio::select! {
            answer = self.answer(command, asker) => drop(reply.send(answer)),
            () = reply.closed() => {}
        }
    }

    async fn answer(&self, command: Command, asker: Asker) -> Result<Answer, Failure> {
        match command {
            Command::Control(command) => self.control.handle(command).await.map(Answer::Control),
            Command::Counters(command) => self.counters.handle(command).await.map(Answer::Counters),
            Command::Device(command) => self.device.handle(command, asker).await.map(Answer::Device),
            Command::Health(command) => self.health.handle(command).await.map(Answer::Health),
            Command::History(command) => self.history.handle(command).await.map(Answer::History),
            Command::Local(command) => self.local.handle(command, asker).await.map(Answer::Local),
            Command::Mutes(command) => self.health.handle_mutes(command).await.map(Answer::Mutes),
            Command::Partitions(command) => {
                self.partitions.handle(command, asker, &self.sa).await.map(Answer::Partitions)
            }
            Command::Report(command) => report::handle(&self.engine, command).await.map(Answer::Report),
            Command::Sa(command) => self.sa.handle(command, asker).await.map(Answer::Sa),
            Command::Sim(command) => self.rehearsal.handle(command).await.map(Answer::Sim),
            Command::Table(command) => self.table.handle(command).await.map(Answer::Table),
            Command::Telemetry(command) => self.telemetry.handle(command).await.map(Answer::Telemetry),
        }
    }
}

fn start_memory(parts: &Parts) -> Memory {
    Memory::start(memory::Handles {
        engine: parts.handle.clone(),
        clock: parts.clock.clone(),
        events: parts.events.clone(),
        sweeps: parts.sweeps.clone(),
        settings: parts.settings.clone(),
        state_files: parts.state_files.clone(),
        continuous: parts.continuous,
        stores: parts.role != Role::DryRun,
    })
}

fn start_counters(parts: &Parts, memory: &Memory) -> counters::Service {
    counters::Service::start(counters::Handles {
        driver: parts.driver.clone(),
        clock: parts.clock.clone(),
        settings: parts.settings.clone(),
        engine: parts.handle.clone(),
        sweeps: parts.sweeps.clone(),
        summary: parts.publish.summary.clone(),
        memory: memory.clone(),
        continuous: parts.continuous,
    })
}

fn start_telemetry(parts: &Parts, counters: &counters::Service) -> telemetry::Service {
    telemetry::Service::start(telemetry::Handles {
        driver: parts.driver.clone(),
        counters: counters.clone(),
        clock: parts.clock.clone(),
        settings: parts.settings.clone(),
        events: parts.events.clone(),
        engine: parts.handle.clone(),
        sweeps: parts.sweeps.clone(),
        state_files: parts.state_files.clone(),
        continuous: parts.continuous,
    })
}

fn start_partitions(parts: &Parts) -> partitions::Service {
    partitions::Service {
        driver: parts.driver.clone(),
        engine: parts.handle.clone(),
        settings: parts.settings.clone(),
        clock: parts.clock.clone(),
    }
}

fn start_health(
    parts: &Parts,
    counters: &counters::Service,
    telemetry: &telemetry::Service,
    memory: &Memory,
) -> health::Service {
    health::Service::start(health::Handles {
        telemetry: telemetry.clone(),
        driver: parts.driver.clone(),
        counters: counters.clone(),
        settings: parts.settings.clone(),
        events: parts.events.clone(),
        engine: parts.handle.clone(),
        health: parts.publish.health.clone(),
        memory: memory.clone(),
        continuous: parts.continuous,
    })
}

fn start_metrics(parts: &Parts, counters: &counters::Service, telemetry: &telemetry::Service, listener: TcpListener) {
    let handles = metrics::Handles {
        telemetry: telemetry.clone(),
        counters: counters.clone(),
        driver: parts.driver.clone(),
        engine: parts.handle.clone(),
        events: parts.events.clone(),
        meter: parts.meter.clone(),
    };
    metrics::start(handles, listener);
}

fn start_history(parts: &Parts, counters: &counters::Service, health: &health::Service) -> history::Service {
    history::Service::start(history::Handles {
        counters: counters.clone(),
        health: health.clone(),
        engine: parts.handle.clone(),
        settings: parts.settings.clone(),
        events: parts.events.clone(),
        state_files: parts.state_files.clone(),
        continuous: parts.continuous,
    })
}

fn start_local(parts: &Parts, capture: Option<Arc<Capture>>) -> local::Service {
    let handles = local::Handles {
        driver: parts.driver.clone(),
        handle: parts.handle.clone(),
        events: parts.events.clone(),
        sweeps: parts.sweeps.clone(),
    };
    local::Service::start(handles, capture, parts.continuous)
}

/// Every engine can ask an SA. Only a manager runs one.
fn start_sa(parts: &Parts) -> sa::Service {
    if parts.role == Role::Manager {
        let handles = sa::Handles {
            driver: parts.driver.clone(),
            settings: parts.settings.clone(),
            events: parts.events.clone(),
            meter: parts.meter.clone(),
            sweeps: parts.sweeps.clone(),
            state_files: parts.state_files.clone(),
            status: parts.publish.status.clone(),
            continuous: parts.continuous,
        };
        let inputs = sa::Inputs {
            subnet: parts.subnet.subscribe(),
            found_ports: parts.found_ports.subscribe(),
            notices: parts.notices.subscribe(),
            stopping: parts.stopping.subscribe(),
        };
        spawn_essential(EssentialTask::Sa, sa::serve(handles, inputs));
    }
    sa::Service::new(parts.driver.clone(), parts.settings.clone(), parts.subnet.subscribe())
}

fn start_control(parts: &Parts, memory: Memory) -> control::Service {
    let quarantine = sm::Quarantine::new(parts.clock.clone(), parts.events.clone(), parts.meter.clone());
    let quarantine = Rc::new(RefCell::new(quarantine));
    let drains = Rc::<RefCell<sm::Drains>>::default();
    let reports = sweep::Reports::default();
    let sweeps = run_sweeps(parts.clone(), memory, quarantine.clone(), drains.clone(), reports.clone());
    spawn_essential(EssentialTask::Sweeper, sweeps);
    let actions = actions::Handles {
        driver: parts.driver.clone(),
        handle: parts.handle.clone(),
        clock: parts.clock.clone(),
        events: parts.events.clone(),
        sweeps: parts.sweeps.clone(),
        quarantine,
        drains,
    };
    control::Service {
        driver: parts.driver.clone(),
        events: parts.events.clone(),
        meter: parts.meter.clone(),
        sweeps: parts.sweeps.clone(),
        status: parts.handle.status.clone(),
        config: parts.config.clone(),
        reports,
        actions: Rc::new(actions::Actions::new(actions, &parts.state_files)),
        continuous: parts.continuous,
    }
}

async fn run_sweeps(
    parts: Parts,
    memory: Memory,
    quarantine: Rc<RefCell<sm::Quarantine>>,
    drains: Rc<RefCell<sm::Drains>>,
    reports: sweep::Reports,
) {
    let manager = start_manager(&parts, quarantine, drains).await;
    let handles = sweep::Handles {
        driver: parts.driver.clone(),
        settings: parts.settings.clone(),
        clock: parts.clock.clone(),
        events: parts.events.clone(),
        meter: parts.meter.clone(),
        sweeps: parts.sweeps.clone(),
        fabric: parts.publish.fabric.clone(),
        status: parts.publish.status.clone(),
        found_ports: parts.found_ports.clone(),
        memory,
        continuous: parts.continuous,
    };
    sweep::Sweeper::new(handles, manager, reports).run().await;
}

/// None for a watcher.
async fn start_manager(
    parts: &Parts,
    quarantine: Rc<RefCell<sm::Quarantine>>,
    drains: Rc<RefCell<sm::Drains>>,
) -> Option<sm::Manager> {
    let mode = match parts.role {
        Role::ReadOnly | Role::Observer => return None,
        Role::Manager if parts.continuous => sm::Mode::Resident,
        Role::Manager => sm::Mode::Once,
        Role::DryRun => sm::Mode::DryRun,
    };
    let handles = sm::Handles {
        driver: parts.driver.clone(),
        settings: parts.settings.clone(),
        events: parts.events.clone(),
        state_files: parts.state_files.clone(),
        meter: parts.meter.clone(),
        sweeps: parts.sweeps.clone(),
        fabric: parts.handle.fabric.clone(),
        status: parts.publish.status.clone(),
        subnet: parts.subnet.clone(),
        notices: parts.notices.clone(),
        quarantine,
        drains,
    };
    Some(sm::Manager::start(mode, handles).await)
}
