//! Hosts and rails, the odd ones out, and what is remembered or muted.

mod cases;
mod causes;
mod memory;
mod muting;
mod peers;
mod prolog;
mod screens;

use fabtop::api::health::{Check, Finding, Severity};
use fabtop::types::{Guid, PortId};

use crate::support::{Lab, Running};

/// Two units of four hosts, `gpu0001` to `gpu0008`, with four rails each. The leaves, `leaf000-r0` to `leaf001-r3`, have
/// their hosts on ports 1 to 4 and a cable to each of four spines on ports 5 to 8.
const POD: &str = "rails:2,4,4";

impl Running {
    /// Each finding that is no note, as `kind: message`.
    async fn all_faults(&self) -> Vec<String> {
        worded(&self.ask(Check::default()).await.unwrap().findings)
    }

    async fn faults_of(&self, hosts: &str) -> Vec<String> {
        worded(&self.ask(Check { window: None, hosts: Some(hosts.into()) }).await.unwrap().findings)
    }
}

fn worded(findings: &[Finding]) -> Vec<String> {
    let faults = findings.iter().filter(|finding| finding.severity > Severity::Note);
    faults.map(|finding| format!("{}: {}", finding.kind, finding.message)).collect()
}

/// Checks that there is one fault for each beginning, in their order.
#[track_caller]
fn assert_faults(faults: &[String], beginnings: &[&str]) {
    let agree =
        faults.len() == beginnings.len() && faults.iter().zip(beginnings).all(|(it, start)| it.starts_with(start));
    assert!(agree, "{faults:#?} are not {beginnings:#?}");
}

impl Lab {
    fn adapters_of(&self, host: &str) -> Vec<Guid> {
        let named = self.topology.nodes.iter().filter(|node| node.description.raw().starts_with(host));
        named.map(|node| node.guid).collect()
    }

    /// Port 0 of a switch.
    fn switch(&self, name: &str) -> PortId {
        self.port(name, 0)
    }
}
