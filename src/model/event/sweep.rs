//! What a sweep has found changed, and how it ended. Cables and nodes are named as they were at the time.

use serde::{Deserialize, Serialize};

use crate::model::sweep::{SweepFailure, SweepReport};
use crate::types::{Name, Rate};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum SweepEvent {
    #[error("link down: {cable}")]
    LinkDown { cable: String },
    #[error("link up: {cable}{}", rate.map(|rate| format!(" at {rate}")).unwrap_or_default())]
    LinkUp { cable: String, rate: Option<Rate> },
    #[error("link down: {cable}, {} between two sweeps", if *times == 1 { "once".into() } else { format!("{times} times") })]
    Flapped { cable: String, times: u64 },
    #[error("{cable} runs at {now}, no longer {before}")]
    RateChanged { cable: String, before: Rate, now: Rate },
    #[error("{node} has joined")]
    NodeJoined { node: String },
    #[error("{node} is out of reach")]
    NodeLeft { node: String },
    #[error("{node} has stopped answering")]
    NodeSilent { node: String },
    #[error("{node} answers again")]
    NodeAnswers { node: String },
    #[error("{node} was called {before}")]
    NodeRenamed { node: String, before: Name },
    #[error("the master SM is {port}")]
    NewMaster { port: String },
    #[error("there is no master SM")]
    NoMaster,
    #[error("and {0} more changes of the topology")]
    MoreChanges(usize),
    #[error("{0}")]
    Finished(Box<SweepReport>),
    #[error("the sweep failed: {0}")]
    Failed(SweepFailure),
}
