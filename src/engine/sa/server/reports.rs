//! Sends each subscriber its Reports, in order. One that does not answer holds up nobody else.

use std::rc::Rc;
use std::time::Duration;

use rustc_hash::FxHashMap;
use tokio::sync::Semaphore;
use tokio::task::{AbortHandle, JoinSet, yield_now};
use tokio::time::{Instant, sleep};

use super::term::Term;
use crate::engine::runtime::meter::Count;
use crate::engine::sa::admin::subscriptions::{Delivery, Subscriber};
use crate::model::event::{EventKind, Level, SaEvent};

/// Half of the client's window for the SA class, so that silent subscribers leave room for our own queries.
const MAX_IN_FLIGHT: usize = 16;
const REPLY_TIMEOUT: Duration = Duration::from_millis(500);
const TRIES_PER_REPORT: u32 = 5;
/// It doubles with each try.
const FIRST_RETRY_PAUSE: Duration = Duration::from_millis(250);
/// A program that has crashed never unsubscribes. It is taken to be gone once it has missed this many Reports in a
/// row, over at least this long.
const DEAD_AFTER_REPORTS: u32 = 3;
const DEAD_AFTER: Duration = Duration::from_secs(600);
/// How many notices are looked through before other tasks get a turn.
const NOTICES_PER_TURN: usize = 256;
/// After catching up, so that a trap storm does not wake every sender for every trap.
const IDLE_PAUSE: Duration = Duration::from_millis(50);

/// One task for each subscriber.
pub struct ReportSenders {
    term: Rc<Term>,
    in_flight: Rc<Semaphore>,
    tasks: FxHashMap<Subscriber, AbortHandle>,
}

struct ReportSender {
    term: Rc<Term>,
    in_flight: Rc<Semaphore>,
    subscriber: Subscriber,
    silence: Option<Silence>,
}

/// The Reports that were given up since the last answer.
struct Silence {
    since: Instant,
    reports: u32,
}

impl ReportSenders {
    pub fn new(term: Rc<Term>) -> Self {
        Self { term, in_flight: Rc::new(Semaphore::new(MAX_IN_FLIGHT)), tasks: FxHashMap::default() }
    }

    pub fn start(&mut self, subscriber: Subscriber, on: &mut JoinSet<()>) {
        let sender =
            ReportSender { term: self.term.clone(), in_flight: self.in_flight.clone(), subscriber, silence: None };
        if let Some(earlier) = self.tasks.insert(subscriber, on.spawn_local(sender.run())) {
            earlier.abort();
        }
    }

    /// Ends the tasks of those that have unsubscribed, which might otherwise wait for a notice for ever.
    pub fn forget_ended(&mut self) {
        let subscriptions = &self.term.admin.borrow().subscriptions;
        for (_, task) in self.tasks.extract_if(|&subscriber, _| !subscriptions.has(subscriber)) {
            task.abort();
        }
    }
}

impl ReportSender {
    async fn run(mut self) {
        let mut log_end = self.term.notice_log_end.subscribe();
        while self.is_subscribed() {
            log_end.mark_unchanged();
            if let Some(delivery) = self.next_delivery() {
                self.deliver(&delivery).await;
            } else if self.has_more_to_look_at() {
                yield_now().await;
            } else {
                sleep(IDLE_PAUSE).await;
                let _ = log_end.changed().await;
            }
        }
    }

    fn is_subscribed(&self) -> bool {
        self.term.admin.borrow().subscriptions.has(self.subscriber)
    }

    fn next_delivery(&self) -> Option<Delivery> {
        let admin = &mut *self.term.admin.borrow_mut();
        let port = admin.index.at_guid(self.subscriber.port)?;
        admin.subscriptions.next_delivery(port, self.subscriber.qp, NOTICES_PER_TURN)
    }

    fn has_more_to_look_at(&self) -> bool {
        let admin = self.term.admin.borrow();
        admin.subscriptions.is_behind(self.subscriber) && admin.index.at_guid(self.subscriber.port).is_some()
    }

    async fn deliver(&mut self, delivery: &Delivery) {
        if delivery.missed_some {
            self.term.handles.meter.add(Count::SubscribersOvertaken);
        }
        // One that was silent last time gets a single try, so that it takes little of the window.
        let tries = if self.silence.is_some() { 1 } else { TRIES_PER_REPORT };
        let mut answered = false;
        for earlier_tries in 0..tries {
            answered = self.send(delivery).await;
            if answered {
                break;
            }
            sleep(FIRST_RETRY_PAUSE * 2_u32.pow(earlier_tries)).await;
        }
        self.term.admin.borrow_mut().subscriptions.finish(self.subscriber, delivery);
        if answered {
            self.silence = None;
            return;
        }
        let silence = self.silence.get_or_insert(Silence { since: Instant::now(), reports: 0 });
        silence.reports += 1;
        if silence.reports >= DEAD_AFTER_REPORTS && silence.since.elapsed() >= DEAD_AFTER {
            self.end_subscriptions();
        }
    }

    /// Returns whether the Report was answered.
    async fn send(&self, delivery: &Delivery) -> bool {
        let handles = &self.term.handles;
        let _turn = self.in_flight.acquire().await;
        let answered = handles.driver.send_report(delivery.to, &delivery.report, REPLY_TIMEOUT).await;
        handles.meter.add(if answered { Count::ReportsAnswered } else { Count::ReportsUnanswered });
        answered
    }

    fn end_subscriptions(&self) {
        let mut admin = self.term.admin.borrow_mut();
        admin.subscriptions.forget_subscriber(self.subscriber);
        admin.note_change();
        if let Some(port) = admin.index.at_guid(self.subscriber.port) {
            let fabric = admin.index.fabric();
            let event = SaEvent::SubscriberDropped { port: fabric.label(port.at), qp: self.subscriber.qp };
            self.term.handles.events.emit(Level::Info, EventKind::Sa, event, vec![fabric.id(port.at)]);
        }
    }
}
