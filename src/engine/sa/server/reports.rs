//! Delivers notices to subscribers: to each in order, and each notice until it is answered.

use std::rc::Rc;
use std::time::Duration;

use rustc_hash::FxHashMap;
use tokio::sync::Semaphore;
use tokio::task::{AbortHandle, JoinSet, yield_now};
use tokio::time::sleep;

use super::Term;
use crate::engine::sa::admin::subscriptions::Delivery;
use crate::transport::Address;
use crate::transport::client::Policy;
use crate::types::{Guid, Key};
use crate::wire::mad::{Header, Method};
use crate::wire::sa::{self, Mask, Report};
use crate::wire::{Attribute, Layout};

/// Half of the client's window for the SA class, so that silent subscribers leave room for our own queries.
const IN_FLIGHT: usize = 16;
const TIMEOUT: Duration = Duration::from_millis(500);
/// The wait after a report goes unanswered doubles from the first of these to the second.
const BACK_OFF: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(30)];
/// How many notices are looked through before other tasks get a turn.
const NOTICES_PER_TURN: usize = 256;
/// The rest after catching up, so that a trap storm does not wake every courier for every trap.
const REST: Duration = Duration::from_millis(50);

/// One task for each subscriber.
pub struct Couriers {
    term: Rc<Term>,
    slots: Rc<Semaphore>,
    by_port: FxHashMap<Guid, AbortHandle>,
    tasks: JoinSet<()>,
}

impl Couriers {
    pub fn new(term: &Rc<Term>) -> Self {
        let slots = Rc::new(Semaphore::new(IN_FLIGHT));
        Self { term: term.clone(), slots, by_port: FxHashMap::default(), tasks: JoinSet::new() }
    }

    pub fn hire(&mut self, port: Guid) {
        while self.tasks.try_join_next().is_some() {}
        let courier = self.tasks.spawn_local(deliver(self.term.clone(), self.slots.clone(), port));
        self.by_port.insert(port, courier).iter().for_each(AbortHandle::abort);
    }
}

async fn deliver(term: Rc<Term>, slots: Rc<Semaphore>, port: Guid) {
    let (mut notices, mut back_off) = (term.notices.subscribe(), BACK_OFF[0]);
    while term.admin.borrow().subscriptions.has(port) {
        notices.mark_unchanged();
        let Some(delivery) = next(&term, port) else {
            let admin = || term.admin.borrow();
            if admin().subscriptions.is_behind(port) && admin().view.at_guid(port).is_some() {
                yield_now().await;
            } else {
                sleep(REST).await;
                let _ = notices.changed().await;
            }
            continue;
        };
        if send(&term, &slots, &delivery).await {
            term.admin.borrow_mut().subscriptions.answered(port, &delivery);
            back_off = BACK_OFF[0];
        } else {
            sleep(back_off).await;
            back_off = (back_off * 2).min(BACK_OFF[1]);
        }
    }
}

fn next(term: &Term, port: Guid) -> Option<Delivery> {
    let admin = &mut *term.admin.borrow_mut();
    admin.subscriptions.next_for(admin.view.at_guid(port)?, NOTICES_PER_TURN)
}

/// Returns whether the report was answered.
async fn send(term: &Term, slots: &Semaphore, delivery: &Delivery) -> bool {
    let (cx, _slot) = (&term.cx, slots.acquire().await);
    if delivery.missed > 0 {
        cx.meter.count("SA reports", "subscribers overtaken");
    }
    let usual = Address { qp: delivery.qp, ..cx.client.service(delivery.lid) };
    let to = delivery.address.map_or(usual, |from| Address { lid: delivery.lid, qkey: usual.qkey, ..from });
    let mad = sa::request(Method::REPORT, Report::ID, Mask::ANY, Key(0), &delivery.report.to_bytes());
    let reply = cx.client.request(to, mad, Some(Policy::once(TIMEOUT))).await;
    let answered = reply.is_ok_and(|reply| Header::decode(&reply).is_ok_and(|header| !header.status.is_busy()));
    cx.meter.count("SA reports", if answered { "answered" } else { "unanswered" });
    answered
}
