//! Requests for sweeps, actions on ports and the SM's own counters.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::failure::ActionFailure;
use super::failure::Danger;
use super::status::SweepReport;
pub use crate::model::event::Action;
use crate::model::units::counted;
use crate::types::description::host_and_device;
use crate::types::hostlist;
use crate::types::{Name, PhysicalState, PortId, PortState, Rate};

super::requests!(Control {
    Sweep => SweepReport [writes],
    PlanAction => ActionPlan,
    Act => Vec<StepOutcome> [writes],
    ListDisabled => Vec<OutOfService>,
    ListDrained => Vec<OutOfService>,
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
    /// At most [`Self::MOST`]. A link may be named by either end, or by both.
    pub ports: Vec<PortId>,
}

impl PlanAction {
    pub const MOST: usize = 4096;

    pub fn on(action: Action, port: PortId) -> Self {
        Self { action, ports: vec![port] }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ActionPlan {
    pub action: Action,
    /// In the order in which they will be taken. There is at least one.
    pub steps: Vec<Step>,
    /// Why the other ports that were named are left alone.
    pub skipped: Vec<ActionFailure>,
    /// The adapters that all the steps together cut off, for a moment or until the ports are enabled.
    pub cut_off: Vec<Name>,
    /// Why it will be refused unless forced.
    pub danger: Option<Danger>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub port: PortId,
    /// The other end. The step is refused if this has changed by then.
    pub peer: Option<PortId>,
    /// Of the cable, or for a clear of the port alone.
    pub label: String,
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

    /// Such as `Reset the link leaf1:3 <-> node7:1?`.
    pub fn question(&self) -> String {
        let what = match (&self.steps[..], self.action) {
            ([step], Action::Clear | Action::Release) => step.label.clone(),
            ([step], _) => format!("the link {}", step.label),
            (steps, Action::Clear) => format!("these {} ports", steps.len()),
            (steps, _) => format!("these {} links", steps.len()),
        };
        match self.action {
            Action::Reset => format!("Reset {what}?"),
            Action::Disable => format!("Disable {what}?"),
            Action::Enable => format!("Enable {what}?"),
            Action::Clear => format!("Clear the hardware counters of {what}, for everyone?"),
            Action::Release => format!("Release {what} from quarantine?"),
            Action::Drain => format!("Drain {what}?"),
            Action::Undrain => format!("Undrain {what}?"),
        }
    }

    /// `1 adapter: cn7 mlx5_0`. Many are told by their hosts, in a folded list.
    pub fn list_adapters(adapters: &[Name]) -> String {
        const MOST_NAMED: usize = 3;

        let labels: Vec<String> = adapters.iter().map(ToString::to_string).collect();
        let count = counted(labels.len(), "adapter");
        if labels.len() <= MOST_NAMED {
            return format!("{count}: {}", labels.join(", "));
        }
        let hosts = labels.iter().map(|label| host_and_device(label).map_or(label.as_str(), |(host, _)| host));
        format!("{count}, of {}", hostlist::fold(hosts))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepOutcome {
    pub step: Step,
    /// None if it was not tried, since an earlier step had failed.
    pub result: Option<Result<ActionOutcome, ActionFailure>>,
}

impl StepOutcome {
    pub fn is_done(&self) -> bool {
        matches!(self.result, Some(Ok(_)))
    }

    /// It is done, and has come out as it should.
    pub fn is_good(&self) -> bool {
        matches!(&self.result, Some(Ok(outcome)) if !outcome.falls_short)
    }

    pub fn word(&self) -> &'static str {
        match self.result {
            Some(Ok(_)) => "done",
            Some(Err(_)) => "failed",
            None => "not tried",
        }
    }

    pub fn message(&self) -> String {
        match &self.result {
            Some(Ok(outcome)) => outcome.message.clone(),
            Some(Err(why)) => why.to_string(),
            None => self.step.label.clone(),
        }
    }

    /// `5 done, 1 failed, 6 not tried`.
    pub fn tally(outcomes: &[Self]) -> String {
        let count = |word| outcomes.iter().filter(|outcome| outcome.word() == word).count();
        let counts = ["done", "failed", "not tried"].map(|word| (count(word), word));
        let parts: Vec<String> =
            counts.iter().filter(|(count, _)| *count > 0).map(|(count, word)| format!("{count} {word}")).collect();
        parts.join(", ")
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
    /// It was done, but the link is not back or is slower than it should be, or its routes have not moved.
    pub falls_short: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListDisabled;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ListDrained;

/// A port that is disabled or drained, with what is known of who did that.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OutOfService {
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
