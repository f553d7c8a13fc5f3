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
        OFFLINE = 9 "Offline",
        TEST = 11 "Test",
    }

    /// Why an Omni-Path link last went down (`OPA_LINKDOWN_REASON_*` in the kernel's `opa_port_info.h`).
    pub struct LinkDownReason(u8) {
        NONE = 0 "none",
        BAD_PACKET_LENGTH = 2 "bad packet length",
        PACKET_TOO_LONG = 3 "packet too long",
        PACKET_TOO_SHORT = 4 "packet too short",
        BAD_SLID = 5 "bad SLID",
        BAD_DLID = 6 "bad DLID",
        BAD_L2 = 7 "bad L2 header",
        BAD_SC = 8 "bad SC",
        BAD_MID_TAIL = 10 "bad body or tail flit",
        PREEMPT_ERROR = 12 "preemption error",
        PREEMPT_VL15 = 13 "VL15 preempted",
        BAD_VL_MARKER = 14 "bad VL marker",
        BAD_HEAD_DISTANCE = 17 "bad head distance",
        BAD_TAIL_DISTANCE = 18 "bad tail distance",
        BAD_CONTROL_DISTANCE = 19 "bad control distance",
        BAD_CREDIT_ACK = 20 "bad credit acknowledgement",
        UNSUPPORTED_VL_MARKER = 21 "unsupported VL marker",
        BAD_PREEMPT = 22 "bad preemption",
        BAD_CONTROL_FLIT = 23 "bad control flit",
        MULTICAST_LIMIT = 24 "multicast limit exceeded",
        BUFFER_OVERRUN = 32 "excessive buffer overruns",
        UNKNOWN = 33 "unknown",
        REBOOT = 35 "reboot",
        NEIGHBOR_UNKNOWN = 36 "the neighbour gave no reason",
        BOUNCED = 39 "bounced by a manager",
        SPEED_POLICY = 40 "speed outside policy",
        WIDTH_POLICY = 41 "width outside policy",
        DISCONNECTED = 49 "disconnected",
        NO_CABLE = 50 "no cable installed",
        NOT_INSTALLED = 51 "not installed",
        CHASSIS_CONFIG = 52 "chassis configuration",
        FAR_END_NOT_INSTALLED = 54 "far end not installed",
        POWER_POLICY = 56 "power policy",
        LINK_SPEED_POLICY = 57 "link speed policy",
        LINK_WIDTH_POLICY = 58 "link width policy",
        SWITCH_MANAGEMENT = 60 "switch management",
        DISABLED = 61 "disabled by a manager",
        TRANSIENT = 63 "transient",
    }
}
