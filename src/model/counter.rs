//! The counters of a port. Each is declared once here, for the console, JSON, the metrics and the history.

use std::fmt;
use std::ops::{Index, IndexMut};

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::types::FabricKind;

/// What one count stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Events,
    Packets,
    /// Data, in words of so many bytes.
    Words {
        bytes: u64,
    },
    /// Time, in ticks whose length depends on the device.
    Ticks,
}

/// What a rise of the counter means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CounterClass {
    /// The port's own cable has damaged something on its way to this end.
    CableError,
    /// Anything else that does not happen at a healthy port.
    Fault,
    /// The port had data to send, and no credit for it.
    Congestion,
    Traffic,
}

/// All that is fixed about a counter.
#[derive(Clone, Copy, Debug)]
pub struct CounterSpec {
    /// As perfquery spells it. JSON and the history file know the counter by this name.
    pub name: &'static str,
    /// In plain words, as in `1 symbol error`.
    pub singular: &'static str,
    /// As in `12 symbol errors`.
    pub plural: &'static str,
    pub unit: Unit,
    pub class: CounterClass,
    /// Its width on a device that has no 64-bit form of it. A counter sticks at its maximum until it is cleared.
    pub narrow_bits: u32,
    /// The middle of its Prometheus name, as in `infiniband_switch_port_symbol_error_total`.
    pub metric: &'static str,
}

macro_rules! counters {
    ($($variant:ident {
        name: $name:literal,
        label: $singular:literal / $plural:literal,
        unit: $unit:expr,
        class: $class:ident,
        narrow_bits: $bits:literal,
        metric: $metric:literal,
    })*) => {
        /// Faults come first, then what moves on any busy port. Nothing that is stored depends on the order.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum Counter {
            $(#[serde(rename = $name)] $variant,)*
        }

        impl Counter {
            pub const COUNT: usize = [$($name),*].len();
            pub const ALL: [Self; Self::COUNT] = [$(Self::$variant),*];

            pub const fn spec(self) -> &'static CounterSpec {
                match self {
                    $(Self::$variant => &CounterSpec {
                        name: $name,
                        singular: $singular,
                        plural: $plural,
                        unit: $unit,
                        class: CounterClass::$class,
                        narrow_bits: $bits,
                        metric: $metric,
                    },)*
                }
            }
        }
    };
}

// The widths are those of the fields of PerfMgt's PortCounters. The metrics' names are infiniband_exporter's.
counters! {
    SymbolErrors {
        name: "SymbolErrorCounter",
        label: "symbol error" / "symbol errors",
        unit: Unit::Events,
        class: CableError,
        narrow_bits: 16,
        metric: "symbol_error",
    }
    LinkRecoveries {
        name: "LinkErrorRecoveryCounter",
        label: "link recovery" / "link recoveries",
        unit: Unit::Events,
        class: CableError,
        narrow_bits: 8,
        metric: "link_error_recovery",
    }
    LinkDowned {
        name: "LinkDownedCounter",
        label: "link down" / "link downs",
        unit: Unit::Events,
        class: Fault,
        narrow_bits: 8,
        metric: "link_downed",
    }
    RcvErrors {
        name: "PortRcvErrors",
        label: "receive error" / "receive errors",
        unit: Unit::Packets,
        class: CableError,
        narrow_bits: 16,
        metric: "receive_errors",
    }
    RemotePhysicalErrors {
        name: "PortRcvRemotePhysicalErrors",
        label: "remote error" / "remote errors",
        unit: Unit::Packets,
        class: Fault,
        narrow_bits: 16,
        metric: "receive_remote_physical_errors",
    }
    RelayErrors {
        name: "PortRcvSwitchRelayErrors",
        label: "relay error" / "relay errors",
        unit: Unit::Packets,
        class: Fault,
        narrow_bits: 16,
        metric: "receive_switch_relay_errors",
    }
    XmitDiscards {
        name: "PortXmitDiscards",
        label: "discard" / "discards",
        unit: Unit::Packets,
        class: Fault,
        narrow_bits: 16,
        metric: "transmit_discards",
    }
    XmitConstraintErrors {
        name: "PortXmitConstraintErrors",
        label: "send constraint error" / "send constraint errors",
        unit: Unit::Packets,
        class: Fault,
        narrow_bits: 8,
        metric: "transmit_constraint_errors",
    }
    RcvConstraintErrors {
        name: "PortRcvConstraintErrors",
        label: "receive constraint error" / "receive constraint errors",
        unit: Unit::Packets,
        class: Fault,
        narrow_bits: 8,
        metric: "receive_constraint_errors",
    }
    IntegrityErrors {
        name: "LocalLinkIntegrityErrors",
        label: "integrity error" / "integrity errors",
        unit: Unit::Events,
        class: CableError,
        narrow_bits: 4,
        metric: "local_link_integrity_errors",
    }
    BufferOverruns {
        name: "ExcessiveBufferOverrunErrors",
        label: "buffer overrun" / "buffer overruns",
        unit: Unit::Events,
        class: CableError,
        narrow_bits: 4,
        metric: "excessive_buffer_overrun_errors",
    }
    Qp1Dropped {
        name: "QP1Dropped",
        label: "QP1 drop" / "QP1 drops",
        unit: Unit::Packets,
        class: Fault,
        narrow_bits: 16,
        metric: "qp1_dropped",
    }
    Vl15Dropped {
        name: "VL15Dropped",
        label: "VL15 drop" / "VL15 drops",
        unit: Unit::Packets,
        class: Fault,
        narrow_bits: 16,
        metric: "vl15_dropped",
    }
    UncorrectableErrors {
        name: "UncorrectableErrors",
        label: "uncorrectable error" / "uncorrectable errors",
        unit: Unit::Events,
        class: CableError,
        narrow_bits: 8,
        metric: "uncorrectable_errors",
    }
    ConfigErrors {
        name: "FMConfigErrors",
        label: "configuration error" / "configuration errors",
        unit: Unit::Events,
        class: CableError,
        narrow_bits: 64,
        metric: "fm_config_errors",
    }
    XmitWait {
        name: "PortXmitWait",
        label: "wait tick" / "wait ticks",
        unit: Unit::Ticks,
        class: Congestion,
        narrow_bits: 32,
        metric: "transmit_wait",
    }
    XmitData {
        name: "PortXmitData",
        label: "data sent" / "data sent",
        unit: Unit::Words { bytes: 4 },
        class: Traffic,
        narrow_bits: 32,
        metric: "transmit_data_bytes",
    }
    RcvData {
        name: "PortRcvData",
        label: "data received" / "data received",
        unit: Unit::Words { bytes: 4 },
        class: Traffic,
        narrow_bits: 32,
        metric: "receive_data_bytes",
    }
    XmitPackets {
        name: "PortXmitPkts",
        label: "packet sent" / "packets sent",
        unit: Unit::Packets,
        class: Traffic,
        narrow_bits: 32,
        metric: "transmit_packets",
    }
    RcvPackets {
        name: "PortRcvPkts",
        label: "packet received" / "packets received",
        unit: Unit::Packets,
        class: Traffic,
        narrow_bits: 32,
        metric: "receive_packets",
    }
    UnicastXmitPackets {
        name: "PortUnicastXmitPkts",
        label: "unicast sent" / "unicast sent",
        unit: Unit::Packets,
        class: Traffic,
        narrow_bits: 64,
        metric: "unicast_transmit_packets",
    }
    UnicastRcvPackets {
        name: "PortUnicastRcvPkts",
        label: "unicast received" / "unicast received",
        unit: Unit::Packets,
        class: Traffic,
        narrow_bits: 64,
        metric: "unicast_receive_packets",
    }
    MulticastXmitPackets {
        name: "PortMulticastXmitPkts",
        label: "multicast sent" / "multicast sent",
        unit: Unit::Packets,
        class: Traffic,
        narrow_bits: 64,
        metric: "multicast_transmit_packets",
    }
    MulticastRcvPackets {
        name: "PortMulticastRcvPkts",
        label: "multicast received" / "multicast received",
        unit: Unit::Packets,
        class: Traffic,
        narrow_bits: 64,
        metric: "multicast_receive_packets",
    }
}

impl Counter {
    /// How many of [`Self::ALL`], from the first, count faults.
    pub const FAULTS: usize = {
        let mut faults = 0;
        let mut index = 0;
        while index < Self::COUNT {
            if matches!(Self::ALL[index].spec().class, CounterClass::CableError | CounterClass::Fault) {
                assert!(index == faults, "fault counters must be declared before all others");
                faults += 1;
            }
            index += 1;
        }
        faults
    };

    /// How many follow those.
    pub const OTHERS: usize = Self::COUNT - Self::FAULTS;

    /// Its place in [`Self::ALL`].
    pub const fn index(self) -> usize {
        self as usize
    }

    pub const fn name(self) -> &'static str {
        self.spec().name
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|counter| counter.name() == name)
    }

    /// In plain words, as in `12 symbol errors`.
    pub const fn label(self) -> &'static str {
        self.spec().plural
    }

    pub const fn is_fault(self) -> bool {
        self.index() < Self::FAULTS
    }

    pub fn faults() -> impl Iterator<Item = Self> + Clone {
        Self::ALL.into_iter().take(Self::FAULTS)
    }

    /// Those that ports of this kind of fabric are read for.
    pub fn of(kind: FabricKind) -> impl Iterator<Item = Self> + Clone {
        Self::ALL.into_iter().filter(move |counter| match counter {
            Self::UncorrectableErrors | Self::ConfigErrors => kind == FabricKind::OmniPath,
            // Omni-Path has counters of these two names, but they rise on healthy links, so they are only details.
            Self::IntegrityErrors | Self::LinkRecoveries => kind == FabricKind::InfiniBand,
            Self::SymbolErrors | Self::Qp1Dropped | Self::Vl15Dropped => kind == FabricKind::InfiniBand,
            Self::UnicastXmitPackets | Self::UnicastRcvPackets => kind == FabricKind::InfiniBand,
            _ => true,
        })
    }

    /// The value at which it sticks. `is_wide` says that it was read as 64 bits.
    pub const fn maximum(self, is_wide: bool) -> u64 {
        if is_wide { u64::MAX } else { u64::MAX >> (64 - self.spec().narrow_bits) }
    }

    pub fn is_cable_error(self) -> bool {
        self.spec().class == CounterClass::CableError
    }

    /// How many bytes one count stands for. Only the data counters have this.
    pub const fn bytes_each(self) -> Option<u64> {
        match self.spec().unit {
            Unit::Words { bytes } => Some(bytes),
            Unit::Events | Unit::Packets | Unit::Ticks => None,
        }
    }
}

impl fmt::Display for Counter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A bit for each counter. It grows with the declarations above.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct CounterSet([u32; Counter::COUNT.div_ceil(32)]);

impl CounterSet {
    pub fn contains(self, counter: Counter) -> bool {
        self.0[counter.index() / 32] & Self::bit(counter) != 0
    }

    pub fn insert(&mut self, counter: Counter) {
        self.0[counter.index() / 32] |= Self::bit(counter);
    }

    pub fn remove(&mut self, counter: Counter) {
        self.0[counter.index() / 32] &= !Self::bit(counter);
    }

    pub fn set(&mut self, counter: Counter, is_member: bool) {
        if is_member { self.insert(counter) } else { self.remove(counter) }
    }

    pub fn is_empty(self) -> bool {
        self == Self::default()
    }

    pub fn iter(self) -> impl Iterator<Item = Counter> {
        Counter::ALL.into_iter().filter(move |&counter| self.contains(counter))
    }

    fn bit(counter: Counter) -> u32 {
        1 << (counter.index() % 32)
    }
}

impl FromIterator<Counter> for CounterSet {
    fn from_iter<I: IntoIterator<Item = Counter>>(counters: I) -> Self {
        let mut set = Self::default();
        for counter in counters {
            set.insert(counter);
        }
        set
    }
}

/// A value for each counter. Unlike a bare array, it has `Default` and serde at any length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PerCounter<T>(pub [T; Counter::COUNT]);

impl<T> PerCounter<T> {
    pub fn from_fn(value_of: impl FnMut(Counter) -> T) -> Self {
        Self(Counter::ALL.map(value_of))
    }

    pub fn iter(&self) -> impl Iterator<Item = (Counter, &T)> {
        Counter::ALL.into_iter().zip(&self.0)
    }
}

impl<T: Default> Default for PerCounter<T> {
    fn default() -> Self {
        Self::from_fn(|_| T::default())
    }
}

impl<T> Index<Counter> for PerCounter<T> {
    type Output = T;

    fn index(&self, counter: Counter) -> &T {
        &self.0[counter.index()]
    }
}

impl<T> IndexMut<Counter> for PerCounter<T> {
    fn index_mut(&mut self, counter: Counter) -> &mut T {
        &mut self.0[counter.index()]
    }
}

impl<T: Serialize> Serialize for PerCounter<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.as_slice().serialize(serializer)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for PerCounter<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let values = Vec::<T>::deserialize(deserializer)?;
        let length = values.len();
        values.try_into().map(Self).map_err(|_| D::Error::invalid_length(length, &"a value for each counter"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_holds_each_counter_apart_from_all_others() {
        for counter in Counter::ALL {
            let mut set = CounterSet::from_iter([counter]);
            assert_eq!(set.iter().collect::<Vec<_>>(), [counter]);
            set.remove(counter);
            assert!(set.is_empty());
        }
    }

    #[test]
    fn no_two_counters_share_a_name_or_a_metric() {
        for counter in Counter::ALL {
            assert_eq!(Counter::from_name(counter.name()), Some(counter));
            let same_metric = Counter::ALL.iter().filter(|other| other.spec().metric == counter.spec().metric);
            assert_eq!(same_metric.count(), 1, "{counter}");
        }
    }
}
