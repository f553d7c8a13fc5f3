//! Findings from routing's verdict on a fabric's forwarding tables.

use std::cmp::Reverse;

use crate::api::health::{Finding, FindingKind};
use crate::model::fabric::{Fabric, PortRef};
use crate::routing::{self, Routes};

/// Worst first.
pub fn route_findings(fabric: &Fabric, routes: &Routes) -> Vec<Finding> {
    let mut verdict = routing::verify(fabric, routes);
    let switch_id = |node| fabric.id(PortRef::new(node, 0));
    let mut findings = Vec::new();

    if let Some(message) = verdict.describe_credit_loop(fabric) {
        let ports = verdict.credit_loop.iter().map(|&port| fabric.id(port)).collect();
        findings.push(Finding::new(FindingKind::CreditLoop, &message, ports));
    }

    verdict.lost.sort_by_key(|lost| Reverse(lost.sources));
    for lost in &verdict.lost {
        let ports = vec![switch_id(lost.at), fabric.id(lost.to)];
        findings.push(Finding::new(FindingKind::LostRoute, &lost.describe(fabric), ports));
    }
    let listed: u64 = verdict.lost.iter().map(|lost| u64::from(lost.sources)).sum();
    if verdict.lost_pairs > listed {
        let message = format!("{} more routes from a switch to a LID are lost", verdict.lost_pairs - listed);
        findings.push(Finding::new(FindingKind::LostRoute, &message, Vec::new()));
    }

    verdict.overloaded.sort_by_key(|link| Reverse(link.routes));
    for link in &verdict.overloaded {
        findings.push(Finding::new(FindingKind::OverloadedLink, &link.describe(fabric), vec![fabric.id(link.port)]));
    }

    for &switch in &verdict.unknown {
        let message = format!("the forwarding table of {} could not be read", fabric.node_label(switch));
        findings.push(Finding::new(FindingKind::UnreadTable, &message, vec![switch_id(switch)]));
    }
    findings
}
