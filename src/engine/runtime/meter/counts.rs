//! Everything that the engine counts, each with its group and name.
//!
//! Those appear in `fabtop stats` and as labels of metrics, so scripts rely on them and they never change.

use std::borrow::Cow;

use crate::types::SmState;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Group {
    Attributes,
    Multicast,
    Packets,
    Peaks,
    Receive,
    ReplyStatuses,
    Sa,
    SaReports,
    SaRequests,
    SaStatuses,
    StateChanges,
    Traps,
}

impl Group {
    pub fn name(self) -> &'static str {
        match self {
            Self::Attributes => "attributes",
            Self::Multicast => "multicast",
            Self::Packets => "packets",
            Self::Peaks => "peaks",
            Self::Receive => "receive",
            Self::ReplyStatuses => "reply statuses",
            Self::Sa => "SA",
            Self::SaReports => "SA reports",
            Self::SaRequests => "SA requests",
            Self::SaStatuses => "SA statuses",
            Self::StateChanges => "state changes",
            Self::Traps => "traps",
        }
    }
}

/// The standard's name for a method, an attribute or a status, from the driver's tables. None if it has none there,
/// so that a stranger's packets cannot make new rows without end.
pub type WireName = Option<&'static str>;

/// Something that only ever rises.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Count {
    FullSweeps,
    LightSweeps,
    SweepsFailed,
    LinksQuarantined,
    PortsFailed,
    /// This SM has entered the state.
    Entered(SmState),

    /// A generic trap that the standard names.
    Trap {
        number: u16,
        name: &'static str,
    },
    OtherTraps,
    TrapsRepressed,

    MulticastRounds,
    MulticastRowsWritten,

    SaRequest {
        method: WireName,
        record: WireName,
    },
    SaStatus(WireName),
    SaDuplicates,
    SaInvalid,
    SaRepliesNotSent,
    SaDropped(DropReason),
    ReportsAnswered,
    ReportsUnanswered,
    SubscribersOvertaken,

    // The driver supplies the rest, in `PacketStats`.
    Sent,
    DirectedSmps,
    LidRoutedSmps,
    PerfPackets,
    SaPackets,
    Retransmits,
    RetriesExhausted,
    UnmatchedReplies,
    Malformed,
    RequestsNotServed,
    ReceiveDrops,
    Request {
        method: &'static str,
        attribute: &'static str,
    },
    ReplyStatus {
        code: u16,
        name: WireName,
    },
}

/// Why the SA has left a packet unanswered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum DropReason {
    TooShort,
    NoRequest,
    WrongKey,
    QueueFull,
    /// We are not the master, or have yet to finish the first sweep.
    NotServing,
    UnknownSender,
    WaitedTooLong,
}

impl Count {
    pub fn row(self) -> (Group, Cow<'static, str>) {
        let or_other = |name: WireName| name.unwrap_or("other");
        match self {
            Self::FullSweeps => (Group::StateChanges, "full sweeps".into()),
            Self::LightSweeps => (Group::StateChanges, "light sweeps".into()),
            Self::SweepsFailed => (Group::StateChanges, "sweeps failed".into()),
            Self::LinksQuarantined => (Group::StateChanges, "links quarantined".into()),
            Self::PortsFailed => (Group::StateChanges, "ports failed".into()),
            Self::Entered(state) => (Group::StateChanges, format!("to {state}").into()),

            Self::Trap { number, name } => (Group::Traps, format!("{number} {name}").into()),
            Self::OtherTraps => (Group::Traps, "any other".into()),
            Self::TrapsRepressed => (Group::Traps, "repressed".into()),

            Self::MulticastRounds => (Group::Multicast, "rounds".into()),
            Self::MulticastRowsWritten => (Group::Multicast, "rows written".into()),

            Self::SaRequest { method, record } => {
                (Group::SaRequests, format!("{} {}", or_other(method), or_other(record)).into())
            }
            Self::SaStatus(name) => (Group::SaStatuses, or_other(name).into()),
            Self::SaDuplicates => (Group::Sa, "duplicates".into()),
            Self::SaInvalid => (Group::Sa, "malformed or invalid".into()),
            Self::SaRepliesNotSent => (Group::Sa, "replies not sent".into()),
            Self::SaDropped(DropReason::TooShort) => (Group::Sa, "dropped: too short".into()),
            Self::SaDropped(DropReason::NoRequest) => (Group::Sa, "dropped: no request".into()),
            Self::SaDropped(DropReason::WrongKey) => (Group::Sa, "dropped: wrong key".into()),
            Self::SaDropped(DropReason::QueueFull) => (Group::Sa, "dropped: queue full".into()),
            Self::SaDropped(DropReason::NotServing) => (Group::Sa, "dropped: not serving".into()),
            Self::SaDropped(DropReason::UnknownSender) => (Group::Sa, "dropped: unknown sender".into()),
            Self::SaDropped(DropReason::WaitedTooLong) => (Group::Sa, "dropped: waited too long".into()),
            Self::ReportsAnswered => (Group::SaReports, "answered".into()),
            Self::ReportsUnanswered => (Group::SaReports, "unanswered".into()),
            Self::SubscribersOvertaken => (Group::SaReports, "subscribers overtaken".into()),

            Self::Sent => (Group::Packets, "sent".into()),
            Self::DirectedSmps => (Group::Packets, "directed SMPs".into()),
            Self::LidRoutedSmps => (Group::Packets, "LID-routed SMPs".into()),
            Self::PerfPackets => (Group::Packets, "PerfMgt".into()),
            Self::SaPackets => (Group::Packets, "SA".into()),
            Self::Retransmits => (Group::Packets, "retransmits".into()),
            Self::RetriesExhausted => (Group::Packets, "retries exhausted".into()),
            Self::UnmatchedReplies => (Group::Packets, "late or duplicate replies".into()),
            Self::Malformed => (Group::Packets, "malformed".into()),
            Self::RequestsNotServed => (Group::Packets, "requests not served".into()),
            Self::ReceiveDrops => (Group::Receive, "drops".into()),
            Self::Request { method, attribute } => (Group::Attributes, format!("{method} {attribute}").into()),
            Self::ReplyStatus { name: Some(name), .. } => (Group::ReplyStatuses, name.into()),
            Self::ReplyStatus { code, name: None } => (Group::ReplyStatuses, format!("status {code:#06x}").into()),
        }
    }
}

/// Something whose highest value is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Peak {
    SaRequestsInProgress,
    SweepMillis,
}

impl Peak {
    pub fn name(self) -> &'static str {
        match self {
            Self::SaRequestsInProgress => "SA requests in progress",
            Self::SweepMillis => "sweep time (ms)",
        }
    }
}

/// Something that is shown as it is now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gauge {
    QueueLength,
    LargestBatch,
    PoolSize,
    SmpWindow,
}

impl Gauge {
    pub fn name(self) -> &'static str {
        match self {
            Self::QueueLength => "queue length",
            Self::LargestBatch => "largest batch",
            Self::PoolSize => "pool size",
            Self::SmpWindow => "SMP window",
        }
    }
}

/// What has passed the port since the engine started. `Driver::packet_stats` supplies it.
#[derive(Clone, Debug, Default)]
pub struct PacketStats {
    /// A count that is listed twice is added up.
    pub counts: Vec<(Count, u64)>,
    pub gauges: Vec<(Gauge, usize)>,
}
