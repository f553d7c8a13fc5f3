//! What nodes, ports and cables hold.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Index, IndexMut};
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::counters::Counters;
use super::quirk::Quirks;
use super::traps::PendingTrap;
use crate::types::{Guid, Lid, Name, NodeType, PKey, PortNumber, PortState, Rate, Speed, Width};
use crate::wire::ib::port_info::PortInfo;
use crate::wire::ib::smp::{GuidInfo, NO_ROUTE, NodeInfo, SlToVlTable, SwitchInfo, VlArbitrationTable};

/// A vector that only its own kind of index fits.
pub struct Table<I, T>(Vec<T>, PhantomData<I>);

impl<I, T> Table<I, T> {
    pub fn with_capacity(capacity: usize) -> Self {
        Self(Vec::with_capacity(capacity), PhantomData)
    }
}

impl<I, T> Deref for Table<I, T> {
    type Target = Vec<T>;

    fn deref(&self) -> &Vec<T> {
        &self.0
    }
}

impl<I, T> DerefMut for Table<I, T> {
    fn deref_mut(&mut self) -> &mut Vec<T> {
        &mut self.0
    }
}

macro_rules! indices {
    ($($name:ident),*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct $name(pub u32);

        impl<T> Index<$name> for Table<$name, T> {
            type Output = T;

            fn index(&self, index: $name) -> &T {
                &self.0[index.0 as usize]
            }
        }

        impl<T> IndexMut<$name> for Table<$name, T> {
            fn index_mut(&mut self, index: $name) -> &mut T {
                &mut self.0[index.0 as usize]
            }
        }
    )*};
}
indices!(NodeIx, PortIx, CableIx);

pub struct Node {
    /// Its identity in the topology, whatever `info` is made to say.
    pub guid: Guid,
    pub info: NodeInfo,
    pub description: Name,
    /// From a name map.
    pub alias: Option<Name>,
    /// Port 0 of a switch, or port 1. The others follow it.
    pub first_port: PortIx,
    /// Its fastest link, which decides what generation of device it is taken for.
    pub generation: Speed,
    pub switch: Option<Box<Switch>>,
    pub powered: bool,
    /// The node whose GUIDs it shows in place of its own.
    pub twin: Option<NodeIx>,
    pub quirks: Quirks,
}

impl Node {
    pub fn is_switch(&self) -> bool {
        self.info.node_type == NodeType::SWITCH
    }

    pub fn port(&self, number: PortNumber) -> Option<PortIx> {
        let offset = number.checked_sub(u8::from(!self.is_switch()))?;
        (number <= self.info.num_ports).then_some(PortIx(self.first_port.0 + u32::from(offset)))
    }

    /// All of them, a switch's port 0 included.
    pub fn ports(&self) -> impl Iterator<Item = PortIx> + use<> {
        let count = u32::from(self.info.num_ports) + u32::from(self.is_switch());
        (self.first_port.0..self.first_port.0 + count).map(PortIx)
    }

    pub fn label(&self) -> String {
        let name = self.alias.as_ref().unwrap_or(&self.description);
        if name.raw().is_empty() { self.guid.to_string() } else { name.to_string() }
    }
}

#[derive(Default)]
pub struct Switch {
    pub info: SwitchInfo,
    /// As long as the last block that was written.
    pub linear: Vec<PortNumber>,
    /// By block, and by which 16 ports.
    pub multicast: FxHashMap<(u16, u8), [u16; 32]>,
}

impl Switch {
    pub fn exit(&self, lid: Lid) -> Option<PortNumber> {
        self.linear.get(lid.index()).copied().filter(|&port| port != NO_ROUTE && lid <= self.info.linear_top)
    }
}

pub struct Port {
    pub node: NodeIx,
    pub number: PortNumber,
    pub guid: Guid,
    /// The cable that belongs here, even while it is pulled.
    pub cable: Option<CableIx>,
    /// The far end, while the link is up.
    pub peer: Option<PortIx>,
    /// The best that it was built for.
    pub top_rate: Rate,
    pub info: PortInfo,
    pub fdr10_supported: bool,
    pub fdr10_enabled: bool,
    pub counters: Counters,
    /// Most ports never need these.
    pub extras: Option<Box<Extras>>,
}

#[derive(Default)]
pub struct Extras {
    /// None until written: the default key, at index 0.
    pub pkeys: Option<Vec<PKey>>,
    pub guids: FxHashMap<u32, GuidInfo>,
    /// By input port.
    pub sl_to_vl: FxHashMap<PortNumber, SlToVlTable>,
    /// Low priority, then high.
    pub arbitration: [VlArbitrationTable; 2],
    pub traps: Vec<PendingTrap>,
    /// When the M_Key's protection lapses, unless the right key is seen first.
    pub lease_ends: Option<Duration>,
}

impl Port {
    pub fn extras(&mut self) -> &mut Extras {
        self.extras.get_or_insert_default()
    }

    /// The start of the P_Key table. The rest is empty.
    pub fn pkeys(&self) -> &[PKey] {
        self.extras.as_ref().and_then(|extras| extras.pkeys.as_deref()).unwrap_or(&[PKey::DEFAULT])
    }

    pub fn has_lid(&self, lid: Lid) -> bool {
        self.info.lid != Lid::NONE && lid.0 >> self.info.lmc == self.info.lid.0 >> self.info.lmc
    }

    pub fn is_active(&self) -> bool {
        self.info.state == PortState::ACTIVE
    }
}

pub struct Cable {
    pub ends: [PortIx; 2],
    pub plugged: bool,
    /// What the topology says it runs at, which it never exceeds.
    pub rated: Rate,
    /// The rate while the link is up.
    pub rate: Option<Rate>,
    /// Counts the times that training began or was broken off.
    pub attempt: u32,
    pub bounces: u32,
    /// Counts the times that flapping was started or stopped.
    pub flap_series: u32,
    pub trouble: Option<Box<Trouble>>,
}

impl Cable {
    pub fn new(ends: [PortIx; 2], rated: Rate) -> Self {
        Self { ends, plugged: true, rated, rate: None, attempt: 0, bounces: 0, flap_series: 0, trouble: None }
    }

    pub fn trouble(&mut self) -> &mut Trouble {
        self.trouble.get_or_insert_default()
    }
}

/// What is wrong with a cable.
#[derive(Default)]
pub struct Trouble {
    pub width: Option<Width>,
    pub speed: Option<Speed>,
    /// `width` and `speed` hold for one training only.
    pub until_reset: bool,
    /// The share of bits that arrive damaged at each end.
    pub bit_errors: [f64; 2],
    /// The chance that a packet starts a burst of losses.
    pub loss: f64,
    pub burst: u32,
    pub burst_left: u32,
    pub delay: Duration,
    pub flapping: Option<Flapping>,
}

impl Trouble {
    pub fn list(&self) -> Vec<&'static str> {
        let all = [
            (self.flapping.is_some(), "flapping"),
            (self.width.is_some(), "narrow"),
            (self.speed.is_some(), "slow"),
            (self.bit_errors != [0.0; 2], "bit errors"),
            (self.loss > 0.0, "loss"),
            (!self.delay.is_zero(), "delay"),
        ];
        all.into_iter().filter_map(|(present, name)| present.then_some(name)).collect()
    }
}

#[derive(Clone, Copy)]
pub struct Flapping {
    pub every: Duration,
    pub down_for: Duration,
    pub left: Option<u32>,
}
