//! A report's facts as sentences, for Markdown and JSON alike.

use std::fmt::{self, Display};

use super::{CableEnd, Criterion, Evidence, Gap, Remark, Report};
use crate::model::units::{counted, span};
use crate::types::time;

impl Report {
    /// `FAIL: 2 cables to replace and 1 other fault, in 3 d on 512 cables`
    pub fn verdict(&self) -> String {
        let length = self.span.end.duration_since(self.span.start).unwrap_or_default();
        let extent = format!("in {} on {}", span(length), counted(self.covered.cables, "cable"));
        let cables = format!("{} to replace", counted(self.cables.len(), "cable"));
        match (self.cables.len(), self.faults.len()) {
            (0, 0) => format!("PASS: no limit was exceeded {extent}"),
            (_, 0) => format!("FAIL: {cables}, {extent}"),
            (0, faults) => format!("FAIL: {}, {extent}", counted(faults, "fault")),
            (_, faults) => format!("FAIL: {cables} and {}, {extent}", counted(faults, "other fault")),
        }
    }

    pub fn limit(&self, criterion: Criterion) -> String {
        let at_most = |count: u64| if count == 0 { "none".into() } else { format!("at most {count}") };
        match criterion {
            Criterion::Errors => format!("{} on any cable", at_most(self.terms.most_errors)),
            Criterion::LinkDowns => {
                format!(
                    "{} on any cable, but for operators' actions and hosts' restarts",
                    at_most(self.terms.most_downs)
                )
            }
            Criterion::BitErrors => {
                "below each rate's limit, and at the end none is climbing or near FEC's limit".into()
            }
            Criterion::LightAndHeat => "at the end, clear of each module's own alarms and even across lanes".into(),
            Criterion::Links => "at the end, each is Active at the rate of its peers".into(),
            Criterion::Cabling if self.plan.is_some() => "at the end, as the plan and as its peers".into(),
            Criterion::Cabling => "at the end, as its peers".into(),
            Criterion::Devices => {
                "at the end, all answer, with every fan and power supply and below their limits".into()
            }
            Criterion::Subnet => "at the end, one subnet manager is master, and has no warning".into(),
            Criterion::Counted => "both ends of each cable were read, and no error counter is full".into(),
        }
    }

    pub fn result(&self, criterion: Criterion) -> &'static str {
        match self.failures(criterion) {
            0 if self.has_judged(criterion) => "pass",
            0 => "not measured",
            _ => "fail",
        }
    }
}

impl Criterion {
    pub fn title(self) -> &'static str {
        match self {
            Self::Errors => "Link errors",
            Self::LinkDowns => "Link downs",
            Self::BitErrors => "Bit error rates",
            Self::LightAndHeat => "Light and heat",
            Self::Links => "Links",
            Self::Cabling => "Cabling",
            Self::Devices => "Devices",
            Self::Subnet => "Subnet",
            Self::Counted => "Counters",
        }
    }
}

/// `leaf01:38 (19/2)`
impl Display for CableEnd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.node, self.port.port)?;
        self.label.iter().try_for_each(|label| write!(f, " ({label})"))
    }
}

impl Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Errors { port, rises } => write!(f, "{port} counted {}", listed(rises)),
            Self::Downs { link, count, times: when, may_be_restart } => {
                write!(f, "{link} went down {}", times(*count))?;
                if !when.is_empty() {
                    let which = if when.len() as u64 == *count { "at" } else { "among others at" };
                    write!(f, ", {which} {}", listed(when.iter().copied().map(time::stamp)))?;
                }
                f.write_str(if *may_be_restart { "; a restart of the host would look the same" } else { "" })
            }
            Self::SwitchRestarts { node, count } => {
                write!(f, "{node} lost all its links to other switches {}, as in a restart", times(*count))
            }
            Self::BitErrors { port, concern } => write!(f, "{port} {concern}"),
            Self::Uncounted { port } => write!(f, "the counters of {port} were not read up to the end"),
            Self::Saturated { port } => write!(f, "{port} has a full error counter: clear it, and run again"),
            Self::Finding { message, .. } => f.write_str(message),
        }
    }
}

impl Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::HostRestarts { host, count } => {
                write!(f, "{host} lost all its links {}, as in a restart", times(*count))
            }
            Self::TakenDown { link, count } => write!(f, "an operator took {link} down {}", times(*count)),
            Self::Replaced { link, at } => {
                write!(f, "{link} got another cable at {}, and is judged from then on", time::stamp(*at))
            }
            Self::Note { message } => f.write_str(message),
        }
    }
}

impl Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Before(first) => write!(f, "the time before {}, of which there is no history", time::stamp(*first)),
            Self::After(last) => write!(f, "the time after {}, of which there is no history", time::stamp(*last)),
            Self::OtherCables(count) => write!(f, "{} in other parts of the fabric", counted(*count, "cable")),
            Self::NoPlan => f.write_str("whether the cables are where they should be, since no plan was given"),
            Self::UnmeasuredEnds(count) => {
                write!(f, "the bit error rates over the span at {}", counted(*count, "cable end"))
            }
            Self::BrieflyMeasuredEnds(count) => write!(
                f,
                "low bit error rates after FEC at {}: a verdict takes 3e15 bits, which is 125 minutes at NDR",
                counted(*count, "cable end")
            ),
            Self::IdleCables(count) => {
                write!(f, "{} under load, since the mean load there was below 1%", counted(*count, "cable"))
            }
            Self::Traffic => f.write_str("congestion and discards, which depend on the jobs"),
            Self::Routes => f.write_str("the forwarding tables"),
            Self::Blind(spot) => spot.fmt(f),
        }
    }
}

fn listed(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn times(count: u64) -> String {
    if count == 1 { "once".into() } else { format!("{count} times") }
}
