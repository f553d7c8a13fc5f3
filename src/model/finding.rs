//! The kinds of findings. Each is declared once here, for `check`, the console, the metrics and the manual.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// Worth knowing and no fault, such as a port disabled on purpose. `check` lists these only when asked.
    Note,
    Warning,
    Error,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        })
    }
}

/// The part of the fabric that a finding is about. The console has a tile for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Area {
    Cables,
    Links,
    Traffic,
    Nodes,
    Manager,
}

/// All that is fixed about a kind of finding.
#[derive(Clone, Copy, Debug)]
pub struct FindingSpec {
    /// As JSON and the metrics show it. Users' programs depend on it.
    pub name: &'static str,
    /// The usual one. The circumstances of a single finding may raise or lower it.
    pub severity: Severity,
    pub area: Area,
    pub title: &'static str,
    /// The word after a count of such findings, as in `2 flapping`. None for those that are not worth counting.
    pub tally: Option<&'static str>,
    pub explanation: &'static str,
    /// What to do.
    pub advice: &'static str,
}

macro_rules! finding_kinds {
    ($($variant:ident {
        name: $name:literal,
        severity: $severity:ident,
        area: $area:ident,
        title: $title:literal,
        tally: $tally:expr,
        explanation: $explanation:literal,
        advice: $advice:literal,
    })*) => {
        /// Findings of one severity are listed in this order, in which causes come before their effects.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum FindingKind {
            $(#[doc = $explanation] #[serde(rename = $name)] $variant,)*
        }

        impl FindingKind {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub const fn spec(self) -> &'static FindingSpec {
                match self {
                    $(Self::$variant => &FindingSpec {
                        name: $name,
                        severity: Severity::$severity,
                        area: Area::$area,
                        title: $title,
                        tally: $tally,
                        explanation: $explanation,
                        advice: $advice,
                    },)*
                }
            }
        }
    };
}

finding_kinds! {
    NoMaster {
        name: "no_master",
        severity: Error,
        area: Manager,
        title: "No master",
        tally: None,
        explanation: "No subnet manager is master.",
        advice: "Start one, such as: fabtop daemon --sm",
    }
    SeveralMasters {
        name: "several_masters",
        severity: Error,
        area: Manager,
        title: "Rival masters",
        tally: None,
        explanation: "More than one subnet manager is master.",
        advice: "Managers ignore each other when their SM_Keys differ. Give them one key, or stop one.",
    }
    CannotManage {
        name: "cannot_manage",
        severity: Error,
        area: Manager,
        title: "Cannot manage",
        tally: None,
        explanation: "This subnet manager lacks a key, or will not manage the fabric.",
        advice: "Correct the setting that the finding names, or leave the fabric to another manager.",
    }
    DuplicateGuid {
        name: "duplicate_guid",
        severity: Error,
        area: Nodes,
        title: "Same GUID",
        tally: Some("duplicate"),
        explanation: "Two devices claim one GUID.",
        advice: "Unplug one of the two, and give it a GUID of its own.",
    }
    DuplicateLid {
        name: "duplicate_lid",
        severity: Error,
        area: Nodes,
        title: "Same LID",
        tally: Some("duplicate"),
        explanation: "Two ports claim one LID.",
        advice: "Make sure that only one subnet manager is master, and let it sweep.",
    }
    SwitchDown {
        name: "switch_down",
        severity: Error,
        area: Nodes,
        title: "Switch down",
        tally: Some("gone"),
        explanation: "A switch that was seen is gone, with whatever only it leads to.",
        advice: "Check its power. If it was removed on purpose: fabtop forget NODE",
    }
    HostAbsent {
        name: "host_absent",
        severity: Error,
        area: Nodes,
        title: "Host absent",
        tally: Some("absent"),
        explanation: "A host that `check --hosts` names is not on the fabric, or a link of it is not Active.",
        advice: "Check that it runs, that its adapters are up, and that they tell its name (rdma-ndd).",
    }
    MissingRail {
        name: "missing_rail",
        severity: Error,
        area: Nodes,
        title: "Missing rail",
        tally: Some("short"),
        explanation: "Several hosts lack the same rail, which their peers have.",
        advice: "Check that rail's leaf and its power, then the hosts' adapters. Until then, keep large jobs off these hosts.",
    }
    CreditLoop {
        name: "credit_loop",
        severity: Error,
        area: Manager,
        title: "Credit loop",
        tally: None,
        explanation: "The routes form a ring of buffers, which can deadlock.",
        advice: "Choose a routing engine that suits the topology.",
    }
    LostRoute {
        name: "lost_route",
        severity: Error,
        area: Manager,
        title: "Lost route",
        tally: None,
        explanation: "The route from a switch to a LID does not arrive.",
        advice: "Let the subnet manager sweep, and see its log.",
    }
    CableErrors {
        name: "cable_errors",
        severity: Warning,
        area: Cables,
        title: "Bad cable",
        tally: Some("bad"),
        explanation: "A cable damages what it carries.",
        advice: "Clean and reseat both ends. If the errors go on, replace the cable.",
    }
    Flapping {
        name: "flapping",
        severity: Error,
        area: Links,
        title: "Flapping",
        tally: Some("flapping"),
        explanation: "A link keeps going down.",
        advice: "Disable the port, so that routes settle, and then replace the cable.",
    }
    MissingAdapter {
        name: "missing_adapter",
        severity: Error,
        area: Nodes,
        title: "No adapter",
        tally: Some("short"),
        explanation: "A host has fewer adapters than its peers.",
        advice: "Run ibstat on the host. If the adapter is there, check its cable; if not, its slot and driver.",
    }
    LinkDown {
        name: "link_down",
        severity: Warning,
        area: Links,
        title: "Link down",
        tally: Some("down"),
        explanation: "A link between nodes that were seen is down.",
        advice: "Check the cable, and the power at its far end. If it was removed on purpose: fabtop forget PORT",
    }
    Stuck {
        name: "stuck",
        severity: Error,
        area: Links,
        title: "Stuck",
        tally: Some("stuck"),
        explanation: "A link stays in Init or Armed.",
        advice: "The link has trained, but no subnet manager activates it. See the manager's log.",
    }
    Degraded {
        name: "degraded",
        severity: Warning,
        area: Links,
        title: "Degraded",
        tally: Some("degraded"),
        explanation: "A link is narrower or slower than both ends support and have enabled.",
        advice: "Reset the link, so that it trains again. If it stays slow, reseat or replace the cable.",
    }
    LinkQuality {
        name: "link_quality",
        severity: Warning,
        area: Links,
        title: "Poor link quality",
        tally: Some("poor link"),
        explanation: "An Omni-Path port rates the signal that it receives below 4, on a scale from 1 to 5.",
        advice: "Reseat both ends of the cable, and replace it if that does not help.",
    }
    RepeatedDowns {
        name: "repeated_downs",
        severity: Warning,
        area: Links,
        title: "Unsteady link",
        tally: Some("unsteady"),
        explanation: "A link has gone down again within 24 hours, with no reboot or operator behind it.",
        advice: "Clean and reseat both ends at the next chance. If it goes down again, replace the cable.",
    }
    SlowLink {
        name: "slow_link",
        severity: Warning,
        area: Links,
        title: "Slow link",
        tally: Some("slow"),
        explanation: "A link is slower than the others of its kind.",
        advice: "Reset the link. If it stays slow, check the cable's type and the speeds that both ends have enabled.",
    }
    FewUplinks {
        name: "few_uplinks",
        severity: Warning,
        area: Links,
        title: "Few uplinks",
        tally: Some("short"),
        explanation: "A switch has fewer uplinks than its peers.",
        advice: "Check the cables in the ports that are down. If it is built so, mute the switch.",
    }
    SwappedRails {
        name: "swapped_rails",
        severity: Warning,
        area: Cables,
        title: "Swapped rails",
        tally: Some("miscabled"),
        explanation: "Two adapters of a host are each on the leaf of the other.",
        advice: "Swap the two cables back, at the host.",
    }
    WrongLeaf {
        name: "wrong_leaf",
        severity: Warning,
        area: Cables,
        title: "Wrong leaf",
        tally: Some("miscabled"),
        explanation: "An adapter is on another leaf than the same adapter of its peers.",
        advice: "Move its cable to the leaf that its peers use.",
    }
    UnevenCabling {
        name: "uneven_cabling",
        severity: Warning,
        area: Cables,
        title: "Uneven cabling",
        tally: Some("uneven"),
        explanation: "A switch spreads its uplinks over the tier above less evenly than its peers.",
        advice: "Move cables until it has as many to each switch above as its peers have.",
    }
    BitErrorRate {
        name: "bit_error_rate",
        severity: Warning,
        area: Cables,
        title: "Bit errors",
        tally: Some("failing"),
        explanation: "A link's bit error rate is over its limit.",
        advice: "Clean and reseat both ends. If the rate stays high, replace the cable.",
    }
    FecMargin {
        name: "fec_margin",
        severity: Warning,
        area: Cables,
        title: "FEC margin",
        tally: Some("failing"),
        explanation: "A link's codewords take nearly all that forward error correction can mend.",
        advice: "Clean and reseat both ends before it loses packets. If that does not help, replace the cable.",
    }
    BerClimbing {
        name: "ber_climbing",
        severity: Warning,
        area: Cables,
        title: "Decaying link",
        tally: Some("failing"),
        explanation: "A link's raw bit error rate has been climbing for hours.",
        advice: "Look at its light and heat, and plan to replace the cable.",
    }
    BerOutlier {
        name: "ber_outlier",
        severity: Warning,
        area: Cables,
        title: "Noisy link",
        tally: Some("noisy"),
        explanation: "A link's raw bit error rate is far worse than that of its peers.",
        advice: "Clean and reseat both ends at the next chance.",
    }
    Light {
        name: "light",
        severity: Warning,
        area: Cables,
        title: "Light",
        tally: Some("dim"),
        explanation: "The light on a lane is dim, too bright or uneven.",
        advice: "Clean both connectors, and look for a sharp bend. If it stays so, replace the fibre or the sending module.",
    }
    Heat {
        name: "heat",
        severity: Warning,
        area: Nodes,
        title: "Heat",
        tally: Some("hot"),
        explanation: "A module or a chip is near its own limit of temperature, or beyond it.",
        advice: "Check the airflow, the fans and the temperature at the inlet.",
    }
    Fan {
        name: "fan",
        severity: Warning,
        area: Nodes,
        title: "Fan",
        tally: Some("fan"),
        explanation: "A fan of a switch has stopped, or is too slow.",
        advice: "Reseat the fan's drawer, or replace it.",
    }
    PowerSupply {
        name: "power_supply",
        severity: Warning,
        area: Nodes,
        title: "Power supply",
        tally: Some("power"),
        explanation: "A power supply of a switch is fitted, and delivers nothing.",
        advice: "Check its cord and its feed, then replace it.",
    }
    Firmware {
        name: "firmware",
        severity: Note,
        area: Nodes,
        title: "Firmware",
        tally: Some("firmware"),
        explanation: "A device runs other firmware than most with the same PSID.",
        advice: "Bring them to one version. To list them: fabtop inventory",
    }
    Congestion {
        name: "congestion",
        severity: Warning,
        area: Traffic,
        title: "Congestion",
        tally: Some("hot spot"),
        explanation: "A stall starts at this port, and others wait behind it.",
        advice: "More is sent this way than the link carries.",
    }
    Bounced {
        name: "bounced",
        severity: Warning,
        area: Links,
        title: "Bounced",
        tally: Some("bounced"),
        explanation: "A link went down and came back.",
        advice: "If nobody touched it and it happens again, reseat the cable.",
    }
    ConstraintErrors {
        name: "constraint_errors",
        severity: Warning,
        area: Traffic,
        title: "Wrong P_Key",
        tally: Some("dropping"),
        explanation: "A port drops packets of a partition that it is not in.",
        advice: "A host uses a partition that this port is not in.",
    }
    Disabled {
        name: "disabled",
        severity: Note,
        area: Links,
        title: "Disabled",
        tally: Some("disabled"),
        explanation: "A port is disabled.",
        advice: "To see who disabled it and why: fabtop port disabled",
    }
    Drained {
        name: "drained",
        severity: Note,
        area: Links,
        title: "Drained",
        tally: Some("drained"),
        explanation: "An operator has moved the routes off a link.",
        advice: "To see whether it is safe to pull: fabtop port drained. To use it again: fabtop port undrain",
    }
    Discards {
        name: "discards",
        severity: Warning,
        area: Traffic,
        title: "Discards",
        tally: Some("dropping"),
        explanation: "A port discards packets instead of sending them.",
        advice: "Its detail counters tell congestion from a wrong MTU.",
    }
    Excluded {
        name: "excluded",
        severity: Warning,
        area: Links,
        title: "Marked down",
        tally: Some("kept out"),
        explanation: "Our subnet manager keeps routes off a link that it could not configure.",
        advice: "See the manager's log. The link is used again once it can be configured.",
    }
    ForeignSmKey {
        name: "foreign_sm_key",
        severity: Warning,
        area: Manager,
        title: "Foreign SM_Key",
        tally: None,
        explanation: "A subnet manager has another SM_Key.",
        advice: "It will neither hand over nor be handed over to. Give both one key, or stop it.",
    }
    HostDown {
        name: "host_down",
        severity: Note,
        area: Nodes,
        title: "Host down",
        tally: Some("down"),
        explanation: "A host is off or unplugged.",
        advice: "If the host is running, check its adapter and cable.",
    }
    JoinRefused {
        name: "join_refused",
        severity: Warning,
        area: Manager,
        title: "Join refused",
        tally: None,
        explanation: "A port cannot join a multicast group, so its IPoIB interface may stay down.",
        advice: "Mend the reason that is named: the port's partition, its link, the group's settings or a limit of the SA.",
    }
    ManagementDrops {
        name: "management_drops",
        severity: Warning,
        area: Traffic,
        title: "Dropped MADs",
        tally: Some("dropping"),
        explanation: "A port drops management packets.",
        advice: "Some tool sends management packets faster than this device takes them.",
    }
    MulticastCreditLoop {
        name: "multicast_credit_loop",
        severity: Warning,
        area: Manager,
        title: "Multicast loop",
        tally: None,
        explanation: "The multicast trees and the unicast routes form a ring of buffers, which can deadlock.",
        advice: "Restore the cables that are down, or give the groups an SL with a VL of its own.",
    }
    MulticastFull {
        name: "multicast_full",
        severity: Warning,
        area: Manager,
        title: "Multicast full",
        tally: None,
        explanation: "The switches have no multicast LID left for new groups.",
        advice: "See which groups hold them with: fabtop query mcmember",
    }
    OverloadedLink {
        name: "overloaded_link",
        severity: Warning,
        area: Manager,
        title: "Overloaded link",
        tally: None,
        explanation: "A link carries far more routes than its neighbours.",
        advice: "Let the subnet manager route the fabric anew.",
    }
    Quarantined {
        name: "quarantined",
        severity: Warning,
        area: Links,
        title: "Quarantined",
        tally: Some("kept out"),
        explanation: "Our subnet manager keeps routes off a link that flaps.",
        advice: "Replace the cable. To use the link again at once: fabtop port release",
    }
    RelayErrors {
        name: "relay_errors",
        severity: Warning,
        area: Traffic,
        title: "Relay errors",
        tally: Some("dropping"),
        explanation: "A switch cannot forward packets that come in at a port.",
        advice: "Packets come in for a LID that has no route.",
    }
    Saturated {
        name: "saturated",
        severity: Note,
        area: Cables,
        title: "Saturated",
        tally: Some("saturated"),
        explanation: "A fault counter is stuck at its maximum, so new errors are unseen.",
        advice: "Clear the port's counters.",
    }
    Silent {
        name: "silent",
        severity: Warning,
        area: Nodes,
        title: "Silent",
        tally: Some("silent"),
        explanation: "A node does not answer.",
        advice: "Its link is up. The node may be hung, or the route to it broken.",
    }
    UnconfiguredLmc {
        name: "unconfigured_lmc",
        severity: Warning,
        area: Manager,
        title: "Unconfigured LMC",
        tally: None,
        explanation: "Our subnet manager keeps an LMC that its config does not set.",
        advice: "Set sm.lmc.",
    }
    UnconfiguredPartitions {
        name: "unconfigured_partitions",
        severity: Warning,
        area: Manager,
        title: "Unconfigured partitions",
        tally: None,
        explanation: "Our subnet manager keeps partitions that its config does not name.",
        advice: "Name them in the partitions file.",
    }
    UnconfiguredPrefix {
        name: "unconfigured_prefix",
        severity: Warning,
        area: Manager,
        title: "Unconfigured prefix",
        tally: None,
        explanation: "Our subnet manager keeps a subnet prefix that its config does not set.",
        advice: "Set sm.subnet_prefix.",
    }
    Unexplored {
        name: "unexplored",
        severity: Warning,
        area: Nodes,
        title: "Unexplored",
        tally: Some("unknown"),
        explanation: "What is behind a port is unknown.",
        advice: "Look at the device at the other end. It may be hung, or guarded by an M_Key.",
    }
    UnreadableRecords {
        name: "unreadable_records",
        severity: Warning,
        area: Manager,
        title: "Unreadable records",
        tally: None,
        explanation: "The SA cannot read its stored records, and stores no new ones.",
        advice: "Move the file away, or run the newer fabtop that wrote it.",
    }
    UnreadTable {
        name: "unread_table",
        severity: Warning,
        area: Manager,
        title: "Unread table",
        tally: None,
        explanation: "The forwarding table of a switch could not be read.",
        advice: "Routes through this switch are unchecked. Check again once it answers.",
    }
    VendorFeatures {
        name: "vendor_features",
        severity: Note,
        area: Manager,
        title: "Vendor features",
        tally: None,
        explanation: "Adaptive routing, virtual ports or several planes are in use.",
        advice: "fabtop's subnet manager does not program these. Leave this fabric to its vendor's manager.",
    }
    PlanMissing {
        name: "plan_missing",
        severity: Error,
        area: Cables,
        title: "Missing cable",
        tally: Some("off plan"),
        explanation: "A cable of the plan is not there.",
        advice: "Plug it in, or correct the plan.",
    }
    PlanSwapped {
        name: "plan_swapped",
        severity: Warning,
        area: Cables,
        title: "Swapped cables",
        tally: Some("off plan"),
        explanation: "Two cables have traded one end each.",
        advice: "Swap them back, or correct the plan.",
    }
    PlanMoved {
        name: "plan_moved",
        severity: Warning,
        area: Cables,
        title: "Moved cable",
        tally: Some("off plan"),
        explanation: "A cable is in another port than planned.",
        advice: "Move it back, or correct the plan.",
    }
    PlanDegraded {
        name: "plan_degraded",
        severity: Warning,
        area: Cables,
        title: "Slower than planned",
        tally: Some("off plan"),
        explanation: "A link is narrower or slower than planned.",
        advice: "Reset the link. If it stays slow, check the cable's type.",
    }
    PlanReplaced {
        name: "plan_replaced",
        severity: Warning,
        area: Nodes,
        title: "Replaced device",
        tally: Some("off plan"),
        explanation: "Another device stands in a planned node's place.",
        advice: "If it was replaced on purpose, correct the plan.",
    }
    PlanExtra {
        name: "plan_extra",
        severity: Warning,
        area: Cables,
        title: "Extra cable",
        tally: Some("off plan"),
        explanation: "A cable is not in the plan.",
        advice: "Remove it, or add it to the plan.",
    }
    PlanUnknown {
        name: "plan_unknown",
        severity: Warning,
        area: Cables,
        title: "Unchecked cable",
        tally: Some("off plan"),
        explanation: "The fabric or the plan was not explored as far as a cable.",
        advice: "Compare again once every node answers.",
    }
}

impl FindingKind {
    pub const fn name(self) -> &'static str {
        self.spec().name
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|kind| kind.name() == name)
    }
}

impl fmt::Display for FindingKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
