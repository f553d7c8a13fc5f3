//! Things that go wrong, and their repair.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::counter::Counter;
use crate::types::{FabricKind, Guid, Name, PortId, Speed, Width};
use crate::wire::ib::notice::Trap;

/// How long a simulated link takes to train. Hardware needs a few seconds; this is just long enough to be seen.
pub const TRAINING_TIME: Duration = Duration::from_millis(500);
/// Anything faster would keep the simulator busy with nothing else.
const FASTEST_FLAPPING: Duration = Duration::from_millis(10);
/// The size of NodeDescription.
const LONGEST_NAME: usize = 64;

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
        #[serde(with = "humantime_serde", default = "training_time")]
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
    /// The raw bit error rate at `port` grows to `rate` within `over`, from `from` or else from what it is. FEC hides
    /// those errors from the classic counters for as long as it can.
    Decay {
        port: PortId,
        from: Option<f64>,
        rate: f64,
        #[serde(with = "humantime_serde", default)]
        over: Duration,
    },
    /// `port` receives this much less light, on one lane or on all.
    Dim {
        port: PortId,
        lane: Option<u8>,
        decibels: f64,
    },
    /// The module in `port` is this hot.
    Overheat {
        port: PortId,
        celsius: f64,
    },
    /// A sound cable with another serial number takes the place of this one.
    ReplaceCable {
        port: PortId,
    },
    /// An Omni-Path port rates the signal that it receives, from 1 to 5.
    LinkQuality {
        port: PortId,
        quality: u8,
    },
    /// Each packet on the cable has this chance of being the first of `burst` that are lost.
    Loss {
        port: PortId,
        chance: f64,
        #[serde(default = "single_packet")]
        burst: u32,
    },
    /// Each packet takes this long to cross the cable.
    Delay {
        port: PortId,
        #[serde(with = "humantime_serde")]
        by: Duration,
    },
    /// Ends flapping, degradation, bit errors, decay, dimming, heat, poor quality, loss and delay.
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
    /// An NVIDIA or Omni-Path switch says whether it routes adaptively.
    AdaptiveRouting {
        node: Guid,
        #[serde(default = "switched_on")]
        enabled: bool,
    },
    /// An NVIDIA adapter says whether it has virtual ports.
    VirtualPorts {
        node: Guid,
        #[serde(default = "switched_on")]
        enabled: bool,
    },
    /// An NVIDIA device says that it has this many planes.
    Planes {
        node: Guid,
        count: u8,
    },
    /// The node's chip is this hot.
    HotChip {
        node: Guid,
        celsius: f64,
    },
    /// One of a switch's fans stops. They count from 1, as do its power supplies.
    StopFan {
        node: Guid,
        fan: u8,
    },
    FailSupply {
        node: Guid,
        supply: u8,
    },
    /// The node says that it runs this firmware, such as `[31, 2010, 4102]`.
    Firmware {
        node: Guid,
        version: [u32; 3],
    },
    /// The node shows the GUIDs of another.
    DuplicateGuid {
        node: Guid,
        of: Guid,
    },
    /// Ends silence, slowness, a duplicate GUID, and every fault of the node's hardware and firmware.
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

fn training_time() -> Duration {
    TRAINING_TIME
}

fn switched_on() -> bool {
    true
}

fn single_packet() -> u32 {
    1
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
            | Self::Decay { port, .. }
            | Self::Dim { port, .. }
            | Self::Overheat { port, .. }
            | Self::ReplaceCable { port }
            | Self::LinkQuality { port, .. }
            | Self::Loss { port, .. }
            | Self::Delay { port, .. }
            | Self::Repair { port } => Some(port),
            _ => None,
        }
    }

    /// Refuses what only the other kind of fabric has.
    pub fn check_kind(&self, kind: FabricKind) -> Result<(), String> {
        let widths: &[Width] = if kind == FabricKind::OmniPath { &Width::OMNI_PATH } else { &Width::INFINIBAND };
        let lacked = match *self {
            Self::Degrade { width: Some(width), .. } if width.lanes().is_some() && !widths.contains(&width) => {
                format!("width of {width}")
            }
            Self::Degrade { speed: Some(speed), .. } if speed.kind() != kind => format!("speed {speed}"),
            Self::LinkQuality { .. } if kind == FabricKind::InfiniBand => "link quality".into(),
            Self::SetCounter { counter, .. } if counter.is_omni_path_only() && kind == FabricKind::InfiniBand => {
                format!("counter {counter}")
            }
            Self::Decay { .. }
            | Self::Dim { .. }
            | Self::Overheat { .. }
            | Self::HotChip { .. }
            | Self::StopFan { .. }
            | Self::FailSupply { .. }
            | Self::Firmware { .. }
                if kind == FabricKind::OmniPath =>
            {
                "simulated physical layer".into()
            }
            _ => return Ok(()),
        };
        Err(format!("{kind} has no {lacked}"))
    }

    /// Refuses figures that make no sense on any fabric.
    pub fn check(&self) -> Result<(), &'static str> {
        let is_share = |value: f64| (0.0..=1.0).contains(&value);
        let is_raw_ber = |value: f64| (1e-18..=0.01).contains(&value);
        match *self {
            Self::Flap { every, .. } if every < FASTEST_FLAPPING => Err("every must be at least 10ms"),
            Self::Flap { every, down_for, .. } if every <= down_for => {
                Err("every must be longer than down_for, or the link never returns")
            }
            Self::Flap { times: Some(0), .. } => Err("times must be at least 1"),
            Self::Degrade { width: None, speed: None, .. } => Err("degrade needs a width or a speed"),
            Self::BitErrors { rate, .. } if !is_share(rate) => Err("rate must be from 0 to 1"),
            Self::Decay { from, rate, .. } if !from.into_iter().chain([rate]).all(is_raw_ber) => {
                Err("from and rate must be from 1e-18 to 0.01")
            }
            Self::Dim { lane: Some(4..), .. } => Err("lane must be from 0 to 3"),
            Self::Dim { decibels, .. } if !(0.0..=40.0).contains(&decibels) => Err("decibels must be from 0 to 40"),
            Self::Overheat { celsius, .. } | Self::HotChip { celsius, .. } if !(1.0..=127.0).contains(&celsius) => {
                Err("celsius must be from 1 to 127")
            }
            Self::LinkQuality { quality: 0 | 6.., .. } => Err("quality must be from 1 to 5"),
            Self::Loss { chance, .. } if !is_share(chance) => Err("chance must be from 0 to 1"),
            Self::Loss { burst: 0, .. } => Err("burst must be at least 1"),
            Self::DuplicateGuid { node, of } if node == of => Err("a node cannot duplicate itself"),
            Self::Rename { ref name, .. } if name.raw().len() > LONGEST_NAME => Err("a name has at most 64 bytes"),
            _ => Ok(()),
        }
    }
}
