//! The standard counters of a port.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! counters {
    ($($variant:ident $name:literal $label:literal,)*) => {
        /// Faults come first, then what moves on any busy port. Stored history depends on this order.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum Counter {
            $(#[serde(rename = $name)] $variant,)*
        }

        impl Counter {
            pub const ALL: [Self; Self::COUNT] = [$(Self::$variant),*];

            /// As perfquery spells it.
            pub fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }

            /// In plain words, as in `12 symbol errors`.
            pub fn label(self) -> &'static str {
                [$($label),*][self as usize]
            }
        }
    };
}

counters! {
    SymbolErrors "SymbolErrorCounter" "symbol errors",
    LinkRecoveries "LinkErrorRecoveryCounter" "link recoveries",
    LinkDowned "LinkDownedCounter" "link downs",
    RcvErrors "PortRcvErrors" "receive errors",
    RemotePhysicalErrors "PortRcvRemotePhysicalErrors" "remote errors",
    RelayErrors "PortRcvSwitchRelayErrors" "relay errors",
    XmitDiscards "PortXmitDiscards" "discards",
    XmitConstraintErrors "PortXmitConstraintErrors" "send constraint errors",
    RcvConstraintErrors "PortRcvConstraintErrors" "receive constraint errors",
    IntegrityErrors "LocalLinkIntegrityErrors" "integrity errors",
    BufferOverruns "ExcessiveBufferOverrunErrors" "buffer overruns",
    Qp1Dropped "QP1Dropped" "QP1 drops",
    Vl15Dropped "VL15Dropped" "VL15 drops",
    XmitWait "PortXmitWait" "wait ticks",
    XmitData "PortXmitData" "data sent",
    RcvData "PortRcvData" "data received",
    XmitPackets "PortXmitPkts" "packets sent",
    RcvPackets "PortRcvPkts" "packets received",
    UnicastXmitPackets "PortUnicastXmitPkts" "unicast sent",
    UnicastRcvPackets "PortUnicastRcvPkts" "unicast received",
    MulticastXmitPackets "PortMulticastXmitPkts" "multicast sent",
    MulticastRcvPackets "PortMulticastRcvPkts" "multicast received",
}

impl Counter {
    pub const COUNT: usize = 22;
    /// How many of [`Self::ALL`] count faults.
    pub const FAULTS: usize = 13;

    pub fn is_fault(self) -> bool {
        (self as usize) < Self::FAULTS
    }

    /// Whether it tells of damage on the port's own cable, as received at this end.
    pub fn is_cable_error(self) -> bool {
        use Counter::*;
        matches!(self, SymbolErrors | LinkRecoveries | RcvErrors | IntegrityErrors | BufferOverruns)
    }

    /// How many bytes one count stands for. Only the data counters have this.
    pub fn bytes_each(self) -> Option<u64> {
        matches!(self, Self::XmitData | Self::RcvData).then_some(4)
    }
}

impl fmt::Display for Counter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
