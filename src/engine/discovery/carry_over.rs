//! What a new snapshot takes over from the last one, since a sweep cannot read it or does not read it every time.

use std::sync::Arc;
use std::time::Duration;

use crate::engine::driver::{Agent, Driver, OldSilence, Patience, Unanswered, each};
use crate::model::fabric::{Fabric, PortRef};

/// What asking for vendors' features may lose to timeouts, summed over the requests, before it retries no more.
const FEATURES_TIMEOUT_BUDGET: Duration = Duration::from_secs(10);

/// Notes which of a vendor's features each end port uses. Without `ask`, or without an answer, it is as before.
pub async fn find_features(driver: &Driver, fabric: &mut Fabric, previous: &Fabric, ask: bool) {
    if !ask && previous.features.is_empty() {
        return;
    }
    // An agent may drop an attribute that it does not know, as ibsim's do. The rest of the sweep must not pay for that.
    let patience = Patience::new(FEATURES_TIMEOUT_BUDGET, Unanswered::default(), OldSilence::Skip);
    let driver = driver.with_patience(Arc::new(patience));
    let ports: Vec<PortRef> = fabric.end_ports().filter(|(_, port)| port.known).map(|(at, _)| at).collect();
    let answers = each(&ports, async |&at| {
        if !ask || fabric[at.node].stale {
            return None;
        }
        driver.read_features(Agent::of_port(fabric, at)?, &fabric[at.node], at.number).await.ok()
    })
    .await;
    for (at, answer) in ports.into_iter().zip(answers) {
        let before = || previous.find(fabric.id(at)).map(|old| previous[old].features);
        fabric[at].features = answer.or_else(before).unwrap_or_default();
    }
    fabric.index_features();
}
