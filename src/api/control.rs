//! Requests for sweeps, actions on ports and the SM's own counters.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::failure::Danger;
use super::status::SweepReport;
pub use crate::model::event::Action;
use crate::types::{Name, PhysicalState, PortId, PortState, Rate};

super::requests!(Control {
    Sweep => SweepReport [writes],
    PlanAction => ActionPlan,
    Act => ActionOutcome [writes],
    ListDisabled => Vec<DisabledPort>,
    ReadStats => Stats,
    ResetStats => () [writes],
    Reload => () [writes],
});

/// Sweeps the whole fabric, and answers when that is done.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sweep {
    /// Be content with the first sweep, whether it is running or over.
    pub only_if_first: bool,
}

impl Sweep {
    pub const NOW: Self = Self { only_if_first: false };
    pub const FIRST: Self = Self { only_if_first: true };
}

/// Asks what an action would do, for the confirmation. It changes nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlanAction {
    pub action: Action,
    pub port: PortId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ActionPlan {
    pub action: Action,
    pub port: PortId,
    /// The other end. The action is refused if this has changed by then.
    pub peer: Option<PortId>,
    /// A sentence that names both ends, such as `Reset the link leaf1:3 <-> node7:1?`.
    pub question: String,
    /// The adapters that would lose the rest of the fabric, for a moment or until the port is enabled.
    pub cut_off: Vec<Name>,
    /// Why it will be refused unless forced.
    pub danger: Option<Danger>,
}

/// Carries out a plan that the operator has confirmed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Act {
    pub plan: ActionPlan,
    pub force: bool,
    pub reason: Option<String>,
    /// Who asks. The daemon fills this in from the socket; None is the engine's own user.
    pub user: Option<String>,
}

/// The name for [`Act::user`]. It may ask a directory service, and so block.
pub fn user_name(uid: u32) -> String {
    match nix::unistd::User::from_uid(uid.into()) {
        Ok(Some(user)) => user.name,
        _ => format!("uid {uid}"),
    }
}

impl ActionPlan {
    pub fn confirm(self, reason: Option<String>, force: bool) -> Act {
        Act { plan: self, force, reason, user: None }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ActionOutcome {
    /// The end that got the Set.
    pub port: PortId,
    /// The state reached, if it could be read.
    pub state: Option<(PortState, PhysicalState)>,
    pub rate: Option<Rate>,
    pub message: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListDisabled;

/// A port that is physically disabled, with what is known of who did that.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DisabledPort {
    pub port: PortId,
    /// The port with its last peer.
    pub label: String,
    pub note: Option<ActionNote>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ActionNote {
    pub time: SystemTime,
    pub user: Name,
    pub reason: Option<Name>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReadStats;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ResetStats;

/// Reads the config again. If it is bad, the settings in force stay.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reload;

/// The engine's own counters.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stats {
    /// Sorted by group. The group `peaks` holds the highest values seen, and `receive` present ones.
    pub rows: Vec<StatsRow>,
    /// The latest sweeps that were full or found something, newest first.
    pub sweeps: Vec<SweepReport>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StatsRow {
    pub group: String,
    pub name: String,
    /// The value can fall as well as rise.
    pub gauge: bool,
    /// Since the last successful sweep ended.
    pub this_sweep: u64,
    pub last_sweep: u64,
    pub total: u64,
}
