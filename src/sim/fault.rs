//! Things that go wrong, and their repair.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::SimError;
use super::counters::Counter;
use super::link::TRAINING;
use super::model::{CableIx, Flapping, NodeIx};
use super::quirk::Quirk;
use super::world::{Event, World};
use crate::types::{Guid, Name, PortId, PortState, Rate, Speed, Width};
use crate::wire::ib::notice::Trap;

/// A fault on a cable names either of its ends. Nodes go by the GUID that the topology gave them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "fault", rename_all = "kebab-case", deny_unknown_fields)]
pub enum Fault {
    Pull {
        port: PortId,
    },
    /// Puts a pulled cable back.
    Plug {
        port: PortId,
    },
    /// Lays a new cable between two ports that have none, or whose cables are pulled.
    Connect {
        port: PortId,
        peer: PortId,
    },
    PowerOff {
        node: Guid,
    },
    /// The node comes back with no LID and empty tables.
    PowerOn {
        node: Guid,
    },
    /// The link drops now and then again `every` so often, `times` in all or else until it is repaired.
    Flap {
        port: PortId,
        #[serde(with = "humantime_serde")]
        every: Duration,
        #[serde(with = "humantime_serde", default = "training")]
        down_for: Duration,
        times: Option<u32>,
    },
    /// The link retrains at no more than this width and speed. With `until_reset`, its next training mends it.
    Degrade {
        port: PortId,
        width: Option<Width>,
        speed: Option<Speed>,
        #[serde(default)]
        until_reset: bool,
    },
    /// This share of the bits that `port` receives is damaged.
    BitErrors {
        port: PortId,
        rate: f64,
    },
    /// Each packet on the cable has this chance of being the first of `burst` that are lost.
    Loss {
        port: PortId,
        chance: f64,
        #[serde(default = "one")]
        burst: u32,
    },
    /// Each packet takes this long to cross the cable.
    Delay {
        port: PortId,
        #[serde(with = "humantime_serde")]
        by: Duration,
    },
    /// Ends flapping, degradation, bit errors, loss and delay.
    Repair {
        port: PortId,
    },
    /// The node's agents answer nothing. A switch goes on forwarding.
    Silence {
        node: Guid,
    },
    /// The node's agents answer this late.
    SlowAgents {
        node: Guid,
        #[serde(with = "humantime_serde")]
        by: Duration,
    },
    /// An NVIDIA switch says whether it routes adaptively.
    AdaptiveRouting {
        node: Guid,
        #[serde(default = "yes")]
        enabled: bool,
    },
    /// An NVIDIA adapter says whether it has virtual ports.
    VirtualPorts {
        node: Guid,
        #[serde(default = "yes")]
        enabled: bool,
    },
    /// An NVIDIA device says that it has this many planes.
    Planes {
        node: Guid,
        count: u8,
    },
    /// The node shows the GUIDs of another.
    DuplicateGuid {
        node: Guid,
        of: Guid,
    },
    /// Ends silence, slowness and a duplicate GUID.
    Restore {
        node: Guid,
    },
    SetCounter {
        port: PortId,
        counter: Counter,
        value: u64,
    },
    Rename {
        node: Guid,
        name: Name,
    },
    /// The port's agent sends a trap.
    Trap {
        port: PortId,
        number: Trap,
    },
}

fn training() -> Duration {
    TRAINING
}

fn yes() -> bool {
    true
}

fn one() -> u32 {
    1
}

pub fn require(holds: bool, otherwise: impl FnOnce() -> String) -> Result<(), SimError> {
    if holds { Ok(()) } else { Err(SimError::Invalid(otherwise())) }
}

impl Fault {
    /// The port at whose cable the fault is, if it needs one there.
    pub fn cable(&self) -> Option<PortId> {
        match *self {
            Self::Pull { port }
            | Self::Plug { port }
            | Self::Flap { port, .. }
            | Self::Degrade { port, .. }
            | Self::BitErrors { port, .. }
            | Self::Loss { port, .. }
            | Self::Delay { port, .. }
            | Self::Repair { port } => Some(port),
            _ => None,
        }
    }

    /// Refuses figures that make no sense on any fabric.
    pub fn check(&self) -> Result<(), SimError> {
        let share = |name, value: f64| require((0.0..=1.0).contains(&value), || format!("{name} must be from 0 to 1"));
        match *self {
            Self::Flap { every, down_for, times, .. } => {
                require(every >= Duration::from_millis(10), || "every must be at least 10ms".into())?;
                require(every > down_for, || "every must be longer than down_for, or the link never returns".into())?;
                require(times != Some(0), || "times must be at least 1".into())
            }
            Self::Degrade { width, speed, .. } => {
                require(width.is_some() || speed.is_some(), || "degrade needs a width or a speed".into())
            }
            Self::BitErrors { rate, .. } => share("rate", rate),
            Self::Loss { chance, burst, .. } => {
                share("chance", chance).and(require(burst > 0, || "burst must be at least 1".into()))
            }
            Self::DuplicateGuid { node, of } => require(node != of, || "a node cannot duplicate itself".into()),
            Self::Rename { ref name, .. } => require(name.raw().len() <= 64, || "a name has at most 64 bytes".into()),
            _ => Ok(()),
        }
    }
}

impl World {
    pub fn apply(&mut self, fault: &Fault) -> Result<String, SimError> {
        fault.check()?;
        match *fault {
            Fault::Pull { port } => self.on_cable(port, |world, cable| {
                world.cables[cable].plugged = false;
                world.link_down(cable);
                "pulled".into()
            }),
            Fault::Plug { port } => self.on_cable(port, |world, cable| {
                if !std::mem::replace(&mut world.cables[cable].plugged, true) {
                    world.retrain(cable, TRAINING);
                }
                "plugged in".into()
            }),
            Fault::Connect { port, peer } => {
                let ends = [self.find_port(port)?, self.find_port(peer)?];
                let cable = self.add_cable(ends, Rate { width: Width::X12, speed: Speed::Xdr })?;
                self.retrain(cable, TRAINING);
                self.on_cable(port, |_, _| "plugged in".into())
            }
            Fault::PowerOff { node } => self.on_node(node, |world, node| world.power(node, false)),
            Fault::PowerOn { node } => self.on_node(node, |world, node| world.power(node, true)),
            Fault::Flap { port, every, down_for, times } => self.on_cable(port, |world, index| {
                let cable = &mut world.cables[index];
                cable.trouble().flapping = Some(Flapping { every, down_for, left: times });
                cable.flap_series += 1;
                world.schedule(Duration::ZERO, Event::Flap { cable: index, series: world.cables[index].flap_series });
                format!("flaps every {}", humantime::format_duration(every))
            }),
            Fault::Degrade { port, width, speed, until_reset } => self.on_cable(port, |world, cable| {
                world.limit(cable, width, speed, until_reset);
                let limits: Vec<_> =
                    [width.map(|w| w.to_string()), speed.map(|s| s.to_string())].into_iter().flatten().collect();
                format!("limited to {}{}", limits.join(" "), if until_reset { " until it is reset" } else { "" })
            }),
            Fault::BitErrors { port, rate } => {
                let receiver = self.find_port(port)?;
                self.on_cable(port, |world, index| {
                    let cable = &mut world.cables[index];
                    let side = usize::from(cable.ends[1] == receiver);
                    cable.trouble().bit_errors[side] = rate;
                    world.spread_bit_errors(index);
                    format!("has a bit-error rate of {rate:e} towards {}", world.label(receiver))
                })
            }
            Fault::Loss { port, chance, burst } => self.on_cable(port, |world, cable| {
                let trouble = world.cables[cable].trouble();
                (trouble.loss, trouble.burst, trouble.burst_left) = (chance, burst, 0);
                format!("loses packets, {burst} at a time, with a chance of {chance}")
            }),
            Fault::Delay { port, by } => self.on_cable(port, |world, cable| {
                world.cables[cable].trouble().delay = by;
                format!("delays packets by {}", humantime::format_duration(by))
            }),
            Fault::Repair { port } => self.on_cable(port, |world, cable| {
                let trouble = world.cables[cable].trouble.take().unwrap_or_default();
                if trouble.width.is_some() || trouble.speed.is_some() {
                    world.retrain(cable, TRAINING);
                }
                world.spread_bit_errors(cable);
                "repaired".into()
            }),
            Fault::Silence { node } => self.on_node(node, |world, node| {
                world.nodes[node].quirks.silent = true;
                "answers nothing".into()
            }),
            Fault::SlowAgents { node, by } => {
                self.set_quirk(node, Quirk::Slow(by))?;
                self.on_node(node, |_, _| format!("answers {} late", humantime::format_duration(by)))
            }
            Fault::AdaptiveRouting { node, enabled } => {
                self.set_quirk(node, Quirk::AdaptiveRouting(enabled))?;
                self.on_node(node, |_, _| format!("has adaptive routing {}", if enabled { "on" } else { "off" }))
            }
            Fault::VirtualPorts { node, enabled } => {
                self.set_quirk(node, Quirk::VirtualPorts(enabled))?;
                self.on_node(node, |_, _| format!("has virtual ports {}", if enabled { "on" } else { "off" }))
            }
            Fault::Planes { node, count } => {
                self.set_quirk(node, Quirk::Planes(count))?;
                self.on_node(node, |_, _| format!("has a plane count of {count}"))
            }
            Fault::DuplicateGuid { node, of } => {
                let twin = self.find_node(of)?;
                self.on_node(node, |world, node| {
                    world.set_twin(node, Some(twin));
                    format!("shows the GUID of {}", world.nodes[twin].label())
                })
            }
            Fault::Restore { node } => self.on_node(node, |world, node| {
                world.nodes[node].quirks.silent = false;
                world.nodes[node].quirks.answer_delay = Duration::ZERO;
                world.set_twin(node, None);
                "answers as itself".into()
            }),
            Fault::SetCounter { port, counter, value } => {
                let port = self.find_port(port)?;
                self.ports[port].counters.settle(self.now);
                self.ports[port].counters.set(counter, value);
                Ok(format!("{counter} of {} set to {value}", self.label(port)))
            }
            Fault::Rename { node, ref name } => self.on_node(node, |world, node| {
                world.nodes[node].description = name.clone();
                world.raise_renamed(world.usual_port(&world.nodes[node]));
                format!("renamed to {name}")
            }),
            Fault::Trap { port, number } => {
                let port = self.find_port(port)?;
                self.raise(port, number);
                Ok(format!("{} sends trap {}", self.label(port), number.0))
            }
        }
    }

    /// Acts on the cable at a port. The message names the cable, then what `act` says.
    fn on_cable(&mut self, at: PortId, act: impl FnOnce(&mut Self, CableIx) -> String) -> Result<String, SimError> {
        let (port, cable) = (self.find_port(at)?, self.find_cable(at)?);
        let [a, b] = self.cables[cable].ends;
        let (near, far) = (self.label(port), self.label(if a == port { b } else { a }));
        Ok(format!("cable from {near} to {far} {}", act(self, cable)))
    }

    fn on_node(&mut self, guid: Guid, act: impl FnOnce(&mut Self, NodeIx) -> String) -> Result<String, SimError> {
        let node = self.find_node(guid)?;
        let name = self.nodes[node].label();
        Ok(format!("{name} {}", act(self, node)))
    }

    fn cables_of(&self, node: NodeIx) -> Vec<CableIx> {
        self.nodes[node].ports().filter_map(|port| self.ports[port].cable).collect()
    }

    fn power(&mut self, node: NodeIx, on: bool) -> String {
        if std::mem::replace(&mut self.nodes[node].powered, on) != on {
            self.cables_of(node).into_iter().for_each(|cable| self.retrain(cable, TRAINING));
            self.boot(node);
        }
        if on { "powered on" } else { "powered off" }.into()
    }

    /// A device gets another GUID only by restarting, so links that are in use bounce.
    fn set_twin(&mut self, node: NodeIx, twin: Option<NodeIx>) {
        if std::mem::replace(&mut self.nodes[node].twin, twin) != twin {
            for cable in self.cables_of(node) {
                if self.in_use(cable) {
                    self.retrain(cable, TRAINING);
                }
            }
        }
    }

    /// A link that no SM has brought up yet is taken to have trained that way, and does not bounce.
    fn limit(&mut self, cable: CableIx, width: Option<Width>, speed: Option<Speed>, until_reset: bool) {
        if self.in_use(cable) {
            self.retrain(cable, TRAINING);
        }
        let trouble = self.cables[cable].trouble();
        (trouble.width, trouble.speed, trouble.until_reset) = (width, speed, until_reset);
        if self.cables[cable].rate.is_some() {
            self.link_up(cable);
        }
    }

    fn in_use(&self, cable: CableIx) -> bool {
        self.cables[cable].ends.iter().any(|&end| self.ports[end].info.state > PortState::INIT)
    }
}
