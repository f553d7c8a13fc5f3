//! The election between sweeps: polls the leader, and answers the managers that ask about us.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::sleep;

use super::census::Rank;
use super::leader::Leader;
use super::state::{Election, sender_state};
use crate::engine::driver::{ManagerInfo, ManagerQuery};
use crate::engine::runtime::tasks::spawn_local;
use crate::engine::runtime::triggers::Depth;
use crate::model::fabric::Fabric;
use crate::model::standing::Control;
use crate::types::SmState;

const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// A poll has one try, of this many times `transport.timeout`. A miss costs only a look at the leader's port.
const POLL_TIMEOUT_FACTOR: u32 = 3;
/// A query waits no longer for our check on the leader. OpenSM gives us 200 ms to answer.
const CHECK_TIMEOUT: Duration = Duration::from_millis(100);
/// A master that we outrank is reminded of us at every so many polls. OpenSM does it every 10 s.
const POLLS_PER_REMINDER: u32 = 10;
/// At this miss in a row every switch port is read, in case the break is further from the leader than its own link.
const MISSES_BEFORE_WIDE_LOOK: u32 = 2;

/// Runs for as long as the engine does.
pub async fn poll(election: Rc<Election>, fabric: watch::Receiver<Arc<Fabric>>) {
    let mut poller = Poller { election, fabric, misses: 0, polls_outranking: 0 };
    loop {
        sleep(POLL_INTERVAL).await;
        poller.poll_once().await;
    }
}

struct Poller {
    election: Rc<Election>,
    fabric: watch::Receiver<Arc<Fabric>>,
    misses: u32,
    /// How many polls in a row have found a master that should hand over to us.
    polls_outranking: u32,
}

impl Poller {
    async fn poll_once(&mut self) {
        let election = self.election.clone();
        let handles = &election.handles;
        if election.is_contesting() {
            handles.sweeps.light("election", None);
        }
        let timeout = handles.settings.get().transport.timeout * POLL_TIMEOUT_FACTOR;
        let leader = election.leader.borrow().clone();
        let Some(leader) = leader else {
            self.misses = 0;
            self.polls_outranking = 0;
            deposed_has_returned(&election, timeout).await;
            return;
        };
        match leader.ask_both_ways(&handles.driver, timeout).await {
            Some(info) => self.answered(&leader, info).await,
            None => self.missed(&leader),
        }
    }

    /// Only a sweep can find the evidence that it is gone, so every miss asks for one.
    fn missed(&mut self, leader: &Leader) {
        self.misses = self.misses.saturating_add(1);
        let sweeps = &self.election.handles.sweeps;
        sweeps.light("the master does not answer", leader.nodes());
        if self.misses == MISSES_BEFORE_WIDE_LOOK {
            sweeps.at_depth("the master does not answer", Depth::Ports);
        }
    }

    async fn answered(&mut self, leader: &Leader, info: ManagerInfo) {
        let election = &self.election;
        let handles = &election.handles;
        if let Some(current) = election.leader.borrow_mut().as_mut().filter(|current| current.lid == leader.lid) {
            current.heard(info);
        }
        let rank = Rank::new(info.priority, info.port_guid);
        if std::mem::take(&mut self.misses) > 0 || leader.last_answer != Some((info.state, rank)) {
            handles.sweeps.light("another SM has changed", None);
        }

        if election.handing_over.get() {
            match info.state {
                SmState::MASTER => election.handing_over.set(false),
                // It had seen us as master before our handover reached it, and now each would wait for the other.
                SmState::STANDBY => {
                    let us = election.info(sender_state(Control::Handover));
                    let _ = handles.driver.tell_manager(leader.agent(), Control::Handover, us).await;
                }
                _ => {}
            }
        }

        // A master holds an election only when it sweeps, and OpenSM may be set never to do that by the clock.
        let is_due_to_us =
            info.state == SmState::MASTER && rank < election.rank() && election.shown_state() != SmState::NOT_ACTIVE;
        if !is_due_to_us {
            self.polls_outranking = 0;
            return;
        }
        if self.polls_outranking.is_multiple_of(POLLS_PER_REMINDER) {
            let fabric = self.fabric.borrow().clone();
            if !fabric.is_empty() {
                handles.driver.report_priority(&fabric, leader.lid);
            }
        }
        self.polls_outranking = self.polls_outranking.wrapping_add(1);
    }
}

/// If the master that we deposed says that it is master, a sweep is started that gives the fabric back.
async fn deposed_has_returned(election: &Election, timeout: Duration) -> bool {
    let deposed = election.deposed.borrow().clone();
    let Some(deposed) = deposed else { return false };
    let answer = deposed.ask(&election.handles.driver, timeout).await;
    if answer.is_some() {
        election.handles.sweeps.at_depth("the old master is back", Depth::Ports);
    }
    answer.is_some_and(|info| info.state == SmState::MASTER)
}

pub fn answer_query(election: &Rc<Election>, query: ManagerQuery) {
    let driver = &election.handles.driver;
    if let Some(order) = query.order {
        let us = election.info(election.shown_state());
        let accepted = election.obey(order);
        return driver.answer_query(query, us, accepted);
    }
    if !needs_a_check(election) {
        return driver.answer_query(query, election.info(election.shown_state()), true);
    }
    // Only one check at a time, or two managers that each check on the other would never stop.
    if election.checking.replace(true) {
        let state = if election.state() == SmState::MASTER { SmState::MASTER } else { SmState::NOT_ACTIVE };
        return driver.answer_query(query, election.info(state), true);
    }
    let election = election.clone();
    spawn_local(async move {
        let state = state_after_check(&election).await;
        election.checking.set(false);
        election.handles.driver.answer_query(query, election.info(state), true);
    });
}

/// Whether the asker could be a living master that would hand over to us, though we displace nobody: the one that we
/// deposed, or a leader that outranks us only by a priority, which it may just have lowered.
fn needs_a_check(election: &Election) -> bool {
    if !election.defers() || election.shown_state() == SmState::NOT_ACTIVE {
        return false;
    }
    let leader_guid = election.leader.borrow().as_ref().map(Leader::port_guid);
    let leads_by_priority =
        leader_guid.is_some_and(|guid| guid.is_none_or(|guid| Rank::new(0, guid) < election.rank()));
    election.deposed.borrow().is_some() || (leads_by_priority && election.state() != SmState::MASTER)
}

async fn state_after_check(election: &Election) -> SmState {
    let leader = election.leader.borrow().clone();
    let is_safe = match leader {
        Some(leader) if election.state() != SmState::MASTER => {
            let answer = leader.ask(&election.handles.driver, CHECK_TIMEOUT).await;
            answer.is_some_and(|info| Rank::new(info.priority, info.port_guid) > election.rank())
        }
        _ => !deposed_has_returned(election, CHECK_TIMEOUT).await,
    };
    if is_safe { election.shown_state() } else { SmState::NOT_ACTIVE }
}
