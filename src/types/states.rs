//! The kinds of node, and the states of ports and subnet managers. InfiniBand and Omni-Path number them alike.

use super::codes::codes;

codes! {
    pub struct NodeType(u8) {
        CA = 1 "ca",
        SWITCH = 2 "switch",
        ROUTER = 3 "router",
    }

    pub struct SmState(u8) {
        NOT_ACTIVE = 0 "not active",
        DISCOVERING = 1 "discovering",
        STANDBY = 2 "standby",
        MASTER = 3 "master",
    }

    /// The logical state. States are ordered as a link comes up.
    pub struct PortState(u8) {
        NO_CHANGE = 0 "NoChange",
        DOWN = 1 "Down",
        INIT = 2 "Init",
        ARMED = 3 "Armed",
        ACTIVE = 4 "Active",
    }

    pub struct PhysicalState(u8) {
        NO_CHANGE = 0 "NoChange",
        SLEEP = 1 "Sleep",
        POLLING = 2 "Polling",
        DISABLED = 3 "Disabled",
        TRAINING = 4 "Training",
        LINK_UP = 5 "LinkUp",
        ERROR_RECOVERY = 6 "ErrorRecovery",
        PHY_TEST = 7 "PhyTest",
    }
}
