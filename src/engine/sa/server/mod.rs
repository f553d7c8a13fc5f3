//! Runs the SA while we are the master: takes requests in, paces the work, and starts the tasks around it.

mod device_tables;
mod estate;
mod queue;
mod reports;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio::task::{JoinSet, spawn_blocking, yield_now};
use tokio::time::{Instant, MissedTickBehavior, interval, sleep};

use super::admin::{self, Admin, Outcome, Request};
use super::multicast;
use crate::engine::Context;
use crate::engine::subnet::Subnet;
use crate::model::event::{EventKind, Level};
use crate::transport::Packet;
use crate::wire::mad::{Class, Status};
use device_tables::Reader;
pub use estate::Estate;
use queue::{Desk, Ticket};

/// How long the SA works before the engine's other tasks get a turn.
const SLICE: Duration = Duration::from_micros(200);
/// During a sweep it then rests this many times as long as it has worked.
const SWEEP_SHARE: u32 = 5;
const TICK: Duration = Duration::from_millis(500);
/// How long a query from an unknown port waits for the sweep that finds the port.
const QUERY_WAIT: Duration = Duration::from_millis(500);
/// The same for a change. Hosts join again as soon as a new master asks, long before its first sweep ends.
const CHANGE_WAIT: Duration = Duration::from_secs(30);
/// By this time the sender of a slow request has given up.
const STALE: Duration = Duration::from_secs(10);

/// What the SA's tasks share during one time as master.
pub struct Term {
    pub cx: Arc<Context>,
    pub admin: RefCell<Admin>,
    /// The admin's revision.
    pub changes: watch::Sender<u64>,
    /// The end of the log of notices.
    pub notices: watch::Sender<u64>,
}

/// A term with its tasks, which end when this is dropped.
struct Office {
    term: Rc<Term>,
    searches: mpsc::UnboundedSender<(Ticket, Request)>,
    reads: mpsc::UnboundedSender<(Ticket, Request)>,
    couriers: reports::Couriers,
    _tasks: JoinSet<()>,
}

struct Server {
    cx: Arc<Context>,
    desk: Rc<Desk>,
    office: Option<Office>,
    waiting: VecDeque<(Ticket, Packet)>,
    /// Requests that the next subnet may be able to answer.
    parked: Vec<(Ticket, Packet)>,
    /// What the next term starts from.
    estate: Rc<RefCell<Estate>>,
}

/// Listens at once, so that no request is missed, and returns the task that serves.
pub fn serve(cx: &Arc<Context>) -> impl Future<Output = ()> + use<> {
    let (cx, requests) = (cx.clone(), cx.client.listen(&[Class::SA]));
    async move {
        let (estate, desk) = (Rc::new(RefCell::new(estate::load(&cx))), Rc::new(Desk::new(&cx)));
        crate::engine::runtime::tasks::spawn_local(estate::mirror(cx.clone(), estate.clone()));
        Server { cx, desk, office: None, waiting: VecDeque::new(), parked: Vec::new(), estate }.run(requests).await;
    }
}

/// Lets others run after this much work, as measured by the real clock: a paused one shows no work.
async fn give_way(cx: &Context, worked: Duration) {
    if cx.sweeps.is_sweeping() { sleep((worked * SWEEP_SHARE).min(TICK)).await } else { yield_now().await }
}

impl Server {
    async fn run(mut self, mut requests: mpsc::Receiver<Packet>) {
        let (mut subnets, mut notices) = (self.cx.subnet.subscribe(), self.cx.notices.subscribe());
        let (mut ticks, mut arrivals) = (interval(TICK), Vec::new());
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        subnets.mark_changed();
        // Work since the last rest. Many short turns add up as one long one does.
        let mut worked = Duration::ZERO;
        loop {
            tokio::select! {
                biased;
                Ok(()) = subnets.changed() => self.follow(subnets.borrow_and_update().clone()),
                _ = ticks.tick() => self.tick(),
                Ok((notice, issuer)) = notices.recv() => {
                    self.office.iter().for_each(|office| office.term.admin.borrow_mut().forward(notice, issuer));
                }
                count = requests.recv_many(&mut arrivals, usize::MAX) => if count == 0 { return },
                () = std::future::ready(()), if !self.waiting.is_empty() => {}
            }
            let (began, config) = (std::time::Instant::now(), self.cx.settings());
            let admitted =
                arrivals.drain(..).filter_map(|packet| Some((self.desk.admit(&packet, &config.sa)?, packet)));
            self.waiting.extend(admitted);
            self.cx.meter.peak("SA requests in progress", self.desk.open() as u64);
            self.office.iter().for_each(|office| office.term.admin.borrow_mut().config = config.clone());
            while let Some((ticket, packet)) = self.waiting.pop_front() {
                self.answer(ticket, packet);
                if worked + began.elapsed() >= SLICE {
                    break;
                }
            }
            self.office.iter_mut().for_each(Office::stir);
            worked += began.elapsed();
            if worked >= SLICE {
                give_way(&self.cx, std::mem::take(&mut worked)).await;
            }
        }
    }

    fn answer(&mut self, ticket: Ticket, packet: Packet) {
        let Some(office) = &self.office else { return self.parked.push((ticket, packet)) };
        let outcome = office.term.admin.borrow_mut().answer(packet);
        match outcome {
            Outcome::Reply(reply) => ticket.reply(reply),
            Outcome::Search(request) => drop(office.searches.send((ticket, request))),
            Outcome::Read(request) => drop(office.reads.send((ticket, request))),
            Outcome::Stranger(packet) => self.parked.push((ticket, packet)),
            Outcome::Ignored(why) => self.cx.meter.count_pair("SA", "dropped:", why),
        }
    }

    fn follow(&mut self, subnet: Option<Arc<Subnet>>) {
        let Some(subnet) = subnet else {
            self.office.take().into_iter().for_each(|old| *self.estate.borrow_mut() = old.term.admin.borrow().estate());
            return;
        };
        let left_out = |office: &Option<Office>| office.as_ref().map_or(0, |it| it.term.admin.borrow().left_out);
        let before = left_out(&self.office);
        match &self.office {
            Some(office) => office.term.admin.borrow_mut().follow(subnet),
            None => {
                self.office = Some(Office::open(&self.cx, Admin::new(subnet, self.cx.settings(), &self.estate.take())))
            }
        }
        if left_out(&self.office) > before {
            let message =
                format!("the switches have no room for {} configured multicast groups", left_out(&self.office));
            self.cx.event(Level::Warning, EventKind::Sa, message, Vec::new());
        }
        self.parked.drain(..).rev().for_each(|parked| self.waiting.push_front(parked));
    }

    fn tick(&mut self) {
        let now = Instant::now();
        let patience = |ticket: &Ticket| if ticket.header.method.is_read() { QUERY_WAIT } else { CHANGE_WAIT };
        let overdue = self.parked.extract_if(.., |(ticket, _)| ticket.arrived + patience(ticket) <= now);
        overdue.for_each(|(ticket, _)| ticket.finish(Err(Status::BUSY)));
        self.office.iter().for_each(|office| office.term.admin.borrow_mut().expire());
    }
}

impl Office {
    fn open(cx: &Arc<Context>, admin: Admin) -> Self {
        let (changes, notices) = (watch::Sender::new(admin.revision), watch::Sender::default());
        let term = Rc::new(Term { cx: cx.clone(), admin: admin.into(), changes, notices });
        let mut tasks = JoinSet::new();
        // A manager that is about to exit leaves the trees and the stored records as they are.
        if cx.options.continuous {
            tasks.spawn_local(multicast::program::run(term.clone()));
            tasks.spawn_local(estate::keep(term.clone()));
        }
        // The desk bounds what these hold.
        let ((searches, searched), (reads, read)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let (searcher, mut reader) = (term.clone(), Reader::new(cx));
        tasks.spawn_local(work_off(searched, async move |request| search(&searcher, request).await));
        tasks.spawn_local(work_off(read, async move |request| reader.answer(request).await));
        Self { couriers: reports::Couriers::new(&term), term, searches, reads, _tasks: tasks }
    }

    /// Wakes the tasks that the latest requests have made work for.
    fn stir(&mut self) {
        let mut admin = self.term.admin.borrow_mut();
        for (watch, now) in [(&self.term.changes, admin.revision), (&self.term.notices, admin.subscriptions.end())] {
            watch.send_if_modified(|known| std::mem::replace(known, now) != now);
        }
        admin.subscriptions.newcomers.drain(..).for_each(|port| self.couriers.hire(port));
    }
}

/// Answers slow requests one at a time, so that only one long reply is in memory.
async fn work_off(
    mut requests: mpsc::UnboundedReceiver<(Ticket, Request)>,
    mut answer: impl AsyncFnMut(Request) -> Result<Vec<u8>, Status>,
) {
    while let Some((ticket, request)) = requests.recv().await {
        let reply = if ticket.arrived.elapsed() < STALE { answer(request).await } else { Err(Status::BUSY) };
        ticket.finish(reply);
    }
}

async fn search(term: &Term, request: Request) -> Result<Vec<u8>, Status> {
    let (began, tables) = (std::time::Instant::now(), term.admin.borrow().tables.clone());
    let reply = spawn_blocking(move || admin::search(&request, &tables)).await;
    give_way(&term.cx, began.elapsed()).await;
    reply.unwrap_or(Err(Status::SA_NO_RESOURCES))
}
