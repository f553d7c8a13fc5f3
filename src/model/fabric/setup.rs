//! What a subnet manager sets on ports and switches, and the limits within which it must stay.

use crate::types::{Lid, Mtu, SourceLids};

/// A port's settings as the device holds them. An external port of a switch has no addresses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PortSetup {
    pub lid: Lid,
    pub lmc: u8,
    pub subnet_prefix: u64,
    pub sm_lid: Lid,
    pub sm_sl: u8,
    /// An exponent: the time is 4.096 µs times 2 to this power.
    pub subnet_timeout: u8,
    pub mtu: Mtu,
    pub data_vls: u8,
    pub vl_high_limit: u8,
    /// An exponent, as `subnet_timeout` is.
    pub head_of_queue_lifetime: u8,
    pub vl_stall_count: u8,
    /// Whether a switch's port checks the P_Keys of the packets that come in, and of those that go out.
    pub enforce_inbound: bool,
    pub enforce_outbound: bool,
    /// How many errors make the port send trap 129, and trap 130.
    pub link_error_threshold: u8,
    pub overrun_threshold: u8,
    /// What an external port of an Omni-Path switch lets its neighbour send from. None if it does not check.
    pub sources: Option<SourceLids>,
}

/// Whether an end port obeys our Sets. A switch has one M_Key, on port 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MKeyState {
    /// It holds the key that it should, or none is configured for it and it has none.
    #[default]
    Right,
    /// It obeys us, but has yet to be given the configured key.
    Outdated,
    /// It holds a key that we do not know.
    Locked,
}

/// What a port can do. A switch shows the flags on port 0 only.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PortCapabilities {
    pub mtu: Mtu,
    pub data_vls: u8,
    /// A subnet manager runs on it (IsSM).
    pub runs_sm: bool,
    /// It can be told to register its groups and services with the SA again.
    pub client_reregister: bool,
}

/// A switch's tables and settings. All zero on other nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SwitchSetup {
    /// How many LIDs the unicast table holds, and the multicast table.
    pub linear_capacity: u32,
    pub multicast_capacity: u32,
    /// The highest LID that it forwards.
    pub linear_top: Lid,
    /// How long a packet may stay in the switch, as an exponent of 4.096 µs.
    pub lifetime: u8,
    /// A port has gone up or down since the master last acknowledged that.
    pub port_state_changed: bool,
    /// How many P_Keys each external port holds.
    pub pkey_capacity: u16,
    pub can_enforce_inbound: bool,
    pub can_enforce_outbound: bool,
}
