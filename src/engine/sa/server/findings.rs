//! What the SA cannot do for the hosts. Each such thing is a finding while it lasts, and an event when it begins.

use std::rc::Rc;

use super::handles::Handles;
use super::term::Term;
use crate::api::status::Warning;
use crate::model::event::{JoinRefusal, SaEvent};
use crate::model::finding::FindingKind;
use crate::types::PortId;
use crate::types::name::printable;

/// Of the ports whose joins were refused, this many are named for each kind of finding. The rest are counted.
const NAMED_PORTS: usize = 10;

pub struct Findings {
    handles: Rc<Handles>,
    current: Vec<Problem>,
}

#[derive(PartialEq)]
struct Problem {
    kind: FindingKind,
    event: SaEvent,
    port: Option<PortId>,
}

impl Findings {
    pub fn new(handles: Rc<Handles>) -> Self {
        Self { handles, current: Vec::new() }
    }

    /// `term` is None while we do not serve.
    pub fn update(&mut self, term: Option<&Term>, store_fault: Option<SaEvent>) {
        let mut problems = term.map(problems_of).unwrap_or_default();
        if let Some(event) = store_fault {
            problems.push(Problem { kind: FindingKind::UnreadableRecords, event, port: None });
        }
        if problems == self.current {
            return;
        }
        for problem in &problems {
            // A count that rises, or a port that tries one group after another, is no news.
            if !self.current.iter().any(|known| known.kind == problem.kind && known.port == problem.port) {
                self.handles.warn(problem.event.clone(), problem.port.into_iter().collect());
            }
        }
        let warnings = problems.iter().map(Problem::to_warning).collect();
        self.handles.status.send_modify(|status| status.sa_warnings = warnings);
        self.current = problems;
    }
}

impl Problem {
    fn to_warning(&self) -> Warning {
        let message = printable(&self.event.to_string()).into_owned();
        Warning { kind: self.kind, message, ports: self.port.into_iter().collect() }
    }
}

fn problems_of(term: &Term) -> Vec<Problem> {
    let mut problems = refused_joins(term, FindingKind::JoinRefused);
    problems.extend(refused_joins(term, FindingKind::MulticastFull));
    let count = term.admin.borrow().groups_left_out;
    if count > 0 {
        let event = SaEvent::ConfiguredGroupsLeftOut { count };
        problems.push(Problem { kind: FindingKind::MulticastFull, event, port: None });
    }
    if term.trees_have_credit_loop.get() {
        let event = SaEvent::MulticastCreditLoop;
        problems.push(Problem { kind: FindingKind::MulticastCreditLoop, event, port: None });
    }
    problems
}

fn refused_joins(term: &Term, kind: FindingKind) -> Vec<Problem> {
    let admin = term.admin.borrow();
    let fabric = admin.index.fabric();
    let mut problems = Vec::new();
    let mut unnamed = 0;
    for (guid, refused) in admin.refused_joins.iter().filter(|(_, refused)| kind_of(refused.reason) == kind) {
        let Some(port) = admin.index.at_guid(guid) else { continue };
        if problems.len() == NAMED_PORTS {
            unnamed += 1;
            continue;
        }
        let event = SaEvent::JoinRefused { port: fabric.label(port.at), group: refused.mgid, reason: refused.reason };
        problems.push(Problem { kind, event, port: Some(fabric.id(port.at)) });
    }
    if unnamed > 0 {
        problems.push(Problem { kind, event: SaEvent::MoreJoinsRefused { ports: unnamed }, port: None });
    }
    problems
}

fn kind_of(reason: JoinRefusal) -> FindingKind {
    match reason {
        JoinRefusal::NoMulticastLid { .. } => FindingKind::MulticastFull,
        _ => FindingKind::JoinRefused,
    }
}
