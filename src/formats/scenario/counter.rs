//! The counters that a simulated port keeps.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! counters {
    ($($name:ident $label:literal,)*) => {
        /// A counter, written as perfquery names it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum Counter {
            $(#[serde(rename = $label)] $name,)*
        }

        impl Counter {
            const NAMES: &[&str] = &[$($label),*];
            pub const ALL: &[Self] = &[$(Self::$name),*];
        }
    };
}

// The four data counters come first, because the simulator keeps more about them in a short array. Those that
// only Omni-Path has come last.
counters! {
    XmitData "PortXmitData",
    RcvData "PortRcvData",
    XmitPackets "PortXmitPkts",
    RcvPackets "PortRcvPkts",
    UnicastXmitPackets "PortUnicastXmitPkts",
    UnicastRcvPackets "PortUnicastRcvPkts",
    MulticastXmitPackets "PortMulticastXmitPkts",
    MulticastRcvPackets "PortMulticastRcvPkts",
    SymbolErrors "SymbolErrorCounter",
    LinkErrorRecoveries "LinkErrorRecoveryCounter",
    LinkDowned "LinkDownedCounter",
    RcvErrors "PortRcvErrors",
    RcvRemotePhysicalErrors "PortRcvRemotePhysicalErrors",
    RcvSwitchRelayErrors "PortRcvSwitchRelayErrors",
    XmitDiscards "PortXmitDiscards",
    XmitConstraintErrors "PortXmitConstraintErrors",
    RcvConstraintErrors "PortRcvConstraintErrors",
    LocalLinkIntegrityErrors "LocalLinkIntegrityErrors",
    ExcessiveBufferOverruns "ExcessiveBufferOverrunErrors",
    Vl15Dropped "VL15Dropped",
    XmitWait "PortXmitWait",
    Qp1Dropped "QP1Dropped",
    LocalPhysicalErrors "PortLocalPhysicalErrors",
    MalformedPacketErrors "PortMalformedPktErrors",
    BufferOverrunErrors "PortBufferOverrunErrors",
    DlidMappingErrors "PortDLIDMappingErrors",
    VlMappingErrors "PortVLMappingErrors",
    LoopingErrors "PortLoopingErrors",
    InactiveDiscards "PortInactiveDiscards",
    NeighborMtuDiscards "PortNeighborMTUDiscards",
    SwitchLifetimeDiscards "PortSwLifetimeLimitDiscards",
    HoqLifetimeDiscards "PortSwHOQLifetimeLimitDiscards",
    UncorrectableErrors "UncorrectableErrors",
    ConfigErrors "FMConfigErrors",
    CongestionDiscards "SwPortCongestion",
    RcvFecn "PortRcvFECN",
    RcvBecn "PortRcvBECN",
    MarkFecn "PortMarkFECN",
    XmitTimeCongested "PortXmitTimeCong",
}

impl Counter {
    /// By perfquery's name, in any case.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|counter| counter.name().eq_ignore_ascii_case(name))
    }

    pub fn is_omni_path_only(self) -> bool {
        self as usize >= Self::UncorrectableErrors as usize
    }

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}

impl fmt::Display for Counter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
